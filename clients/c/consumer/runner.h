/* Calling a consumer's handlers: on a thread of its own, on a pool's threads, or on the program's
 * thread for a poller. Everything here needs the client's lock, which no handler runs under. */
#ifndef CLIENT_RUNNER_H
#define CLIENT_RUNNER_H

#include "clients/c/consumer/held_calls.h"
#include "clients/c/consumer/pool.h"

typedef struct runner {
    dispatch *from;

    /* At most one of these is in use, and it holds references to the consumer and its client. */
    client_thread thread;
    pool_member member;

    held_calls held;

    /* The events of the call that the turn is making, or NULL. */
    ncs_event *calling;
    size_t calling_count;
    struct event_array *batch; /* room for a batch handler's events; used during a turn */
} runner;

void runner_init(runner *self, dispatch *from);
ncs_status runner_start(runner *self);
void runner_free(runner *self);

/* Wakes whoever gets the consumer's events, as there may be something new to do. */
void runner_wake(runner *self);

/* For a poller: makes at most one handler call, and returns how many events that handled. Sets
 * `no_handler` if instead the next event's subscription has none. */
size_t runner_call_once(runner *self, bool *no_handler);

/* For a poller: whether an event or a batch waits for the program. */
bool runner_has_event(runner *self);

/* Whether this thread is inside one of the consumer's handlers or its loss callback. */
bool runner_is_current(const runner *self);

/* A handler that closes its own consumer has finished with its events. */
void runner_settle_own(runner *self);

/* For a consumer that is stopping: waits for the handlers on other threads. */
ncs_status runner_finish(runner *self, const call_deadline *deadline);

#endif
