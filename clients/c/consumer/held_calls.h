/* Calling handlers on held events: where handlers overlap in a pool, acknowledge explicitly, or
 * wait for their batches to fill. Everything here needs the client's lock, which no handler runs
 * under. */
#ifndef CLIENT_HELD_CALLS_H
#define CLIENT_HELD_CALLS_H

#include "clients/c/consumer/held_event.h"

typedef struct held_calls {
    dispatch *from;
    list calls; /* under way */
    buffer
        gathered; /* pointers to the events of the next call, which are all of one subscription */
    int64_t due;  /* when that call waits no longer */
} held_calls;

void held_calls_init(held_calls *self, dispatch *from);

/* Whether the events of that subscription are for the calls here. */
bool held_calls_take(const held_calls *self, const subscription *chosen);

static inline size_t held_calls_gathered(const held_calls *self) {
    return self->gathered.size / sizeof(void *);
}

/* Whether a batch has waited long enough. */
bool held_calls_are_due(const held_calls *self);

/* Makes at most one handler call, and returns with how many events. Sets `*other_next` if instead
 * the next event is not for the calls here. Only one thread at a time may do this. */
size_t held_calls_run(held_calls *self, bool *other_next);
/* Calls the handler of an event that this thread has taken. Any number of threads may. */
void held_calls_run_one(held_calls *self, const ncs_event *event);

/* Whether a handler is running: on this thread, or on another. */
bool held_calls_are_running(const held_calls *self, bool on_this_thread);
/* Settles the events of the handler that is running on this thread, unless the program does that.
 */
void held_calls_settle_own(const held_calls *self);
/* Once the consumer has left its channel: frees the events that no handler got. It releases the
 * lock. */
void held_calls_free_gathered(held_calls *self);

#endif
