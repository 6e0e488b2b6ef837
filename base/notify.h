/* Telling a service manager that a program has started, as sd_notify(3) does. */
#ifndef BASE_NOTIFY_H
#define BASE_NOTIFY_H

/* It does nothing without NOTIFY_SOCKET, and never waits. It is for programs, and not for libncs.
 */
void notify_ready(void);

#endif
