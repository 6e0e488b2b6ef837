/* A queue: the events owed to one consumer, as claims on the channel's entries.
 *
 * A claim is a run of consecutive events with the same terms, so a consumer that takes whole
 * batches costs one claim a batch. It is delayed until its start time, waits, is taken for sending,
 * and is settled when the consumer acknowledges it. Until it is taken it may be discarded. */
#ifndef ENGINE_QUEUE_H
#define ENGINE_QUEUE_H

#include "ncservice/engine/backlog/entry.h"
#include "ncservice/engine/backlog/outcome.h"
#include "ncservice/engine/backlog/view.h"

typedef enum claim_state {
    CLAIM_STAGED, /* made, but its entry is not yet accepted */
    CLAIM_DELAYED,
    CLAIM_WAITING,
    CLAIM_SET_ASIDE, /* a job that no ready worker takes */
    CLAIM_TAKEN,
    CLAIM_ON_DISK, /* the marker of a stretch */
} claim_state;

typedef struct claim {
    entry *entry;
    queue *queue;
    view *view;
    list in_entry;
    bool redelivered;
    bool maybe_handled;  /* see `sent_until` */
    uint32_t deliveries; /* to workers that died */
    span events;
    terms terms;
    claim_state state;
    heap_node in_order; /* among the delayed, the waiting, or the jobs in `aside` */
    heap *aside;
    list in_queue; /* in order of arrival, until it is settled or discarded */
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
    bool parked; /* it takes no new events; see returning.h */
    /* The events between these positions were matched before its interest last changed. */
    uint64_t rematch_from, rematch_until;
    table views; /* by source */

    policy order, discard;
    uint64_t limit; /* on pending events, or 0 */

    list claims, staged;
    list stretches;
    uint64_t disturbed_until; /* no event from here on has been taken out of turn */
    uint64_t replay_until;    /* what it is owed before here is in no row's shares */
    int64_t replay_since;
    bool replay_owed; /* so the expired events of its replay count as discarded */
    buffer holes;     /* where stretches of a persistent channel went out of turn */
    struct reading *reading;
    timer read_retry;
    heap delayed, waiting;
    heap victims;  /* with a limit: all that are not taken, in order of discarding */
    heap expiring; /* those of them that have a deadline */
    timer clock;   /* no later than the next start or deadline */

    uint64_t purged_until; /* what is pending before this position has been purged */
    /* After a restart, the events before this position may have been handled with no record of it.
     * Only the consumer knows, so the service discards none of them, and sends them all again. */
    uint64_t sent_until;
    uint64_t maybe_handled; /* how many of the pending those are, of the ones in memory */

    uint64_t pending, outcomes[OUTCOME_COUNT]; /* see outcome_record */
    uint64_t sendable;                         /* the pending that are waiting */
    size_t claims_aside;
};

void queue_init(queue *self, channel *home, consumer *reader);
/* Frees its claims, and counts nothing. */
void queue_destroy(queue *self);

/* Takes over the interest. Events already claimed stay owed. */
void queue_set_interest(queue *self, interest *wants, bool ready);

/* It is for discard_enforce to bring the queue within the limit. */
void queue_set_limit(queue *self, uint64_t limit, policy discard);

void queue_forget(queue *self, const source *gone);
/* Brings `sent_until` down to that position. */
void queue_lower_sent_until(queue *self, uint64_t position);
/* Sets its clock for the next deadline. */
void queue_watch_deadlines(queue *self);

/* Stages a claim. NULL when out of memory. */
claim *claim_new(view *from, entry *batch, span events, const terms *agreed);

/* Both act on the staged claims on an entry: all, or those of `only` one queue. The first queues
 * them, at the end or `before` a marker, and the second frees them. */
void queue_commit(entry *batch, const queue *only, claim *before);
void queue_withdraw(entry *batch, const queue *only);
/* Frees one staged claim. */
void claim_withdraw(claim *self);

static inline uint64_t claim_position(const claim *self) {
    return self->entry->position + self->events.first;
}

/* The same for a claim or the marker of a stretch. */
uint64_t claim_start(const claim *self);

/* Makes the claim's first events a claim of their own, and returns it; NULL when out of memory. */
claim *claim_split(claim *whole, uint32_t count);

/* The first waiting claim in memory, or NULL. */
static inline claim *queue_top(const queue *self) {
    return self->waiting.top ? OWNER_OF(self->waiting.top, claim, in_order) : NULL;
}

/* The claim to send next; NULL if there is none, or something must first be read from disk. */
claim *queue_next(const queue *self);

/* Frees a waiting claim whose events stay pending, in a stretch. */
void claim_dissolve(claim *self);

/* Sets the deadline of a stretch's marker. */
void queue_expire_at(claim *marker, int64_t deadline);

/* Has the consumer's place stored again, where it is stored at all. */
void queue_changed(queue *self);

/* Takes a claim for sending, and puts one back. */
void claim_take(claim *self);
void claim_put_back(claim *self);

/* Moves a waiting claim to a heap that has the order of `waiting`, and back. */
void claim_set_aside(claim *self, heap *line);
void claim_recall(claim *self);

/* Both remove events from a claim, and free it with its last. The first takes the first events of
 * a claim in flight, as `reporter` has acknowledged them. The second takes the first or the last of
 * one that is not. */
void claim_settle(claim *self, uint32_t count, outcome result, consumer *reporter);
void claim_discard(claim *self, uint32_t count, bool last, outcome reason);

/* The nanoseconds for which its oldest pending event has waited, not counting a start time. */
int64_t queue_age(const queue *self);

/* Every event before this position that the queue was owed is settled or discarded. */
uint64_t queue_settled_position(const queue *self);

#endif
