/* A queue: the events owed to one consumer, as claims on the channel's entries.
 *
 * A claim is a run of consecutive events, so a consumer that takes whole batches costs one claim a
 * batch. It waits, is taken for sending, and is settled when the consumer acknowledges it. */
#ifndef ENGINE_QUEUE_H
#define ENGINE_QUEUE_H

#include "ncservice/engine/entry.h"
#include "ncservice/engine/interest.h"

/* A queue's dealings with one source. */
typedef struct view {
    table_node in_table;
    queue *queue;
    source *source;
    const subscription **routes; /* by offer */
    uint32_t routed_version;     /* of the source; 0 once the interest has changed */
    size_t claims;
    uint64_t floor; /* the queue holds no event of the source up to this sequence number */
} view;

typedef struct claim {
    list in_queue;        /* in order of arrival, until settled */
    heap_node in_waiting; /* in order of sending */
    list in_flight;       /* its consumer's, once sent */
    entry *entry;
    view *view;
    span events;
    /* On the last claim of a delivery: what that takes of the window, and of memory as a copy. */
    uint32_t window_bytes, copy_bytes;
} claim;

struct queue {
    list in_channel;
    channel *channel;
    consumer *consumer; /* NULL for the queue that holds every event after a restart */
    interest interest;
    bool ready;
    table views; /* by source */

    list claims;
    heap waiting;

    /* owed = delivered + pending + discarded */
    uint64_t delivered, pending, discarded;
};

void queue_init(queue *self, channel *home, consumer *reader);
void queue_destroy(queue *self);

/* Takes over the interest. Events already claimed stay owed. */
void queue_set_interest(queue *self, interest *wants, bool ready);

/* NULL when out of memory. */
view *queue_view(queue *self, source *from);
void queue_forget(queue *self, const source *gone);

/* Adds a claim to `made`, a list that is then given to queue_commit. NULL when out of memory. */
claim *claim_new(view *from, entry *batch, span events, list *made);

/* Puts each claim at the end of its queue, or if not `keep` frees them. */
void queue_commit(list *made, bool keep);

static inline uint64_t claim_position(const claim *self) {
    return self->entry->position + self->events.first;
}

/* The claim to send next, or NULL. */
static inline claim *queue_next(const queue *self) {
    return self->waiting.top ? OWNER_OF(self->waiting.top, claim, in_waiting) : NULL;
}

/* Takes the next claim out of waiting, and puts one back. */
claim *queue_take(queue *self);
void queue_put_back(claim *taken);

/* Counts the first events of a taken claim as delivered, and frees it if they are its last. */
void queue_settle(claim *taken, uint32_t count);

/* Every event before this position that the queue was owed has been settled. */
uint64_t queue_settled_position(const queue *self);

#endif
