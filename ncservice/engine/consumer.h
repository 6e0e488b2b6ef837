/* A consumer as the service knows it: its queue, what it has in flight, and its requests. */
#ifndef ENGINE_CONSUMER_H
#define ENGINE_CONSUMER_H

#include "ncservice/engine/channel.h"
#include "ncservice/engine/queue.h"

/* A request that is answered once the queue has settled up to a position. */
typedef struct drain {
    list in_consumer;
    uint32_t request;
    uint64_t position;
} drain;

struct consumer {
    member member;
    queue queue;
    list in_due;
    bool has_attached;
    bool suspended;

    /* Events are numbered through the session in the order sent, and acknowledged in that order. */
    list flight;
    uint64_t sent, settled;
    uint64_t flight_bytes;
    uint64_t bytes_since_asking; /* for an acknowledgement */
    table introductions;         /* the sources it knows on this connection */

    uint64_t unreadable, slow_handlers;

    list drains;
    size_t drain_count;
};

extern const role consumer_role;

/* Has the next engine_advance look at what it can be sent. */
static inline void consumer_wake(consumer *self) {
    list_append(&self->member.channel->engine->consumers_due, &self->in_due);
}

/* Answers the drain requests that are fulfilled. */
void consumer_answer_drains(consumer *self);

#endif
