/* Lets a long-running command stop cleanly, on SIGINT or SIGTERM or when one of its threads
 * asks. */
#ifndef CLI_SUPPORT_STOP_H
#define CLI_SUPPORT_STOP_H

#include <ncs.h>

/* From now on, those signals request a stop and interrupt the calls that wait on `client`, and a
 * closed pipe gives EPIPE instead of ending the process. It may be called with NULL before there is
 * a client. */
ncs_status stop_on_signals(ncs_client *client);

/* Closes the client, which may be NULL, out of the signals' reach. */
void stop_close_client(ncs_client **client);

/* Any thread may call these two. */
void stop_request(void);
bool stop_requested(void);

/* The signal that requested the stop, or SIGTERM if none did. */
int stop_signal(void);

/* Waits until `descriptor`, if it is not -1, has one of poll's `events` or an error. NCS_TIMEOUT
 * at `deadline` on the steady clock, and NCS_INTERRUPTED once a stop is requested. */
ncs_status stop_wait(int descriptor, short events, int64_t deadline);

#endif
