/* Plain TCP to and from a site's own endpoints, all of which are on loopback. Any thread may call.
 * Each gives a socket, or -1. */
#ifndef TESTS_SYSTEM_TCP_H
#define TESTS_SYSTEM_TCP_H

int tcp_connect(const char *endpoint);
int tcp_listen(const char *endpoint);

#endif
