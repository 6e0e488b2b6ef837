/* Whose thread runs a consumer's handlers: its own, a pool's, or the program's through a poller. */
#ifndef CLIENT_RUNNER_H
#define CLIENT_RUNNER_H

#include "clients/c/consumer/consumer.h"

ncs_status runner_start(ncs_consumer *self);

/* There may be something new to do. */
void runner_wake(ncs_consumer *self);

/* Whether this thread is inside one of the consumer's handlers or its loss callback. */
bool runner_is_current(const ncs_consumer *self);

/* For a consumer that is stopping: waits for the handlers on other threads. One on this thread,
 * which is closing its own consumer, counts as having dealt with its events. */
ncs_status runner_finish(ncs_consumer *self, const call_deadline *deadline);

#endif
