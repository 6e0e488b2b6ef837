/* The client's background thread: it reads the sockets and runs the timers, and never a user's
 * code. */
#ifndef CLIENT_PUMP_H
#define CLIENT_PUMP_H

#include "clients/c/core/client.h"

ncs_status io_start(ncs_client *self);

/* Ends the thread, the connections, and every call that is still waiting. */
void io_stop(ncs_client *self);
void io_free(ncs_client *self);

/* Starts and stops waking for a descriptor. */
ncs_status io_watch(const ncs_client *self, int fd);
void io_unwatch(const ncs_client *self, int fd);

void io_wake(ncs_client *self);

/* The same without the lock, and safe in a signal handler. */
void io_signal(const ncs_client *self);

/* For a consumer's idle thread: reads the sockets until pump_recall, or until another consumer gets
 * an event. False, having done nothing, unless this one had the client's last. */
bool io_stand_in(ncs_client *self, const attachment *reader);
void io_recall(ncs_client *self, const attachment *reader);

#endif
