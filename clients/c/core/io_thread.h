/* The client's background thread: it reads the sockets and runs the timers, and never a user's
 * code. */
#ifndef CLIENT_PUMP_H
#define CLIENT_PUMP_H

#include "clients/c/core/client.h"

ncs_status pump_start(ncs_client *self);

/* Ends the thread, the connections, and every call that is still waiting. */
void pump_stop(ncs_client *self);
void pump_free(ncs_client *self);

/* Starts and stops waking for a descriptor. */
ncs_status pump_watch(const ncs_client *self, int fd);
void pump_unwatch(const ncs_client *self, int fd);

void pump_wake(ncs_client *self);

/* The same without the lock, and safe in a signal handler. */
void pump_signal(const ncs_client *self);

/* Sets a timer, which fires on the pump's thread. */
void pump_schedule(ncs_client *self, timer *one, int64_t at);

/* For a consumer's idle thread: reads the sockets until pump_recall, or until another consumer gets
 * an event. False, having done nothing, unless this one had the client's last. */
bool pump_stand_in(ncs_client *self, const attachment *reader);
void pump_recall(ncs_client *self, const attachment *reader);

#endif
