/* A queue: the events owed to one consumer, as claims on the channel's entries.
 *
 * A claim is a run of consecutive events with the same terms, so a consumer that takes whole
 * batches costs one claim a batch. It is delayed until its start time, waits, is taken for sending,
 * and is settled when the consumer acknowledges it. Until it is taken it may be discarded. */
#ifndef ENGINE_QUEUE_H
#define ENGINE_QUEUE_H

#include "ncservice/engine/entry.h"
#include "ncservice/engine/view.h"

typedef enum discard_reason {
    DISCARD_LIMIT,
    DISCARD_EXPIRED,
    DISCARD_PURGED,
    DISCARD_UNREADABLE, /* only a consumer itself finds that */
    DISCARD_REASONS,
} discard_reason;

typedef enum claim_state { CLAIM_NEW, CLAIM_DELAYED, CLAIM_WAITING, CLAIM_TAKEN } claim_state;

typedef struct claim {
    entry *entry;
    view *view;
    span events;
    terms terms;
    claim_state state;
    heap_node in_order; /* among the delayed or the waiting */
    list in_queue;      /* in order of arrival, until it is settled or discarded */
    heap_node in_victims, in_expiring;
    list in_flight; /* its consumer's, once sent */
    list in_tally;  /* where the channel's ledger counts its event */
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

    policy order, discard;
    uint64_t limit; /* on pending events, or 0 */

    list claims;
    heap delayed, waiting;
    heap victims;  /* with a limit: all that are not taken, in order of discarding */
    heap expiring; /* those of them that have a deadline */
    timer clock;   /* no later than the next start or deadline */

    /* owed = settled + pending + discarded */
    uint64_t settled, pending, discarded[DISCARD_REASONS];
    uint64_t sendable; /* the pending that are waiting */
};

void queue_init(queue *self, channel *home, consumer *reader);
void queue_destroy(queue *self);

/* Takes over the interest. Events already claimed stay owed. */
void queue_set_interest(queue *self, interest *wants, bool ready);

/* It is for discard_enforce to bring the queue within the limit. */
void queue_set_limit(queue *self, uint64_t limit, policy discard);

void queue_forget(queue *self, const source *gone);

/* Adds a claim to `made`, a list that is then given to queue_commit. NULL when out of memory. */
claim *claim_new(view *from, entry *batch, span events, const terms *agreed, list *made);

/* Puts each claim at the end of its queue, or frees them all if `status` or the ledger fails. */
ncs_status queue_commit(list *made, ncs_status status);

static inline uint64_t claim_position(const claim *self) {
    return self->entry->position + self->events.first;
}

/* Makes the claim's first events a claim of their own, and returns it; NULL when out of memory. */
claim *claim_split(claim *whole, uint32_t count);

/* The claim to send next, or NULL. */
static inline claim *queue_next(const queue *self) {
    return self->waiting.top ? OWNER_OF(self->waiting.top, claim, in_order) : NULL;
}

/* Takes a claim for sending, and puts one back. */
void claim_take(claim *self);
void claim_put_back(claim *self);

/* Both remove events from a claim, and free it with its last. Settling takes the first of a claim
 * that was taken; discarding takes the first or the last of one that was not. */
void claim_settle(claim *self, uint32_t count);
void claim_discard(claim *self, uint32_t count, bool last, discard_reason reason);

/* Every event before this position that the queue was owed is settled or discarded. */
uint64_t queue_settled_position(const queue *self);

#endif
