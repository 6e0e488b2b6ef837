/* A subscriber: a member with a queue, and with selectors that say which events that queue is owed.
 * Every member of the kind KIND_CONSUMER is one: consumers, groups and workers. A worker is never
 * ready, so its own queue stays empty, and it is sent its group's events. */
#ifndef ENGINE_SUBSCRIBER_H
#define ENGINE_SUBSCRIBER_H

#include "ncservice/engine/backlog/bisection.h"
#include "ncservice/engine/channel/selector.h"
#include "ncservice/engine/channel/send_limit.h"

/* Which of the pending events a program may already have handled, and must get marked as repeats.
 */
typedef struct doubts {
    bool inherited; /* the present program is not the first to hold this place */
    uint64_t until; /* events before this position may have been handled before the restart */
    uint64_t
        marked_until; /* likewise in this run, but the claims concerned are marked themselves */
    /* Its record was written while it was connected, so until it returns, any event from before the
     * restart may have reached it. */
    bool unheard_from;
} doubts;

typedef struct subscriber {
    member member;
    queue queue;
    bool is_worker;
    struct subscriber *supply; /* whose queue it is sent events from: itself, or a worker's group */

    /* Which events it is owed. */
    selector own;   /* what its client stated; a group's is empty */
    list selectors; /* an event is owed if any of these wants it: `own`, or a group's variants */
    bool ready;     /* until then it is owed nothing */
    bool dismisses; /* a stopped group discards new events at once */
    /* The events between these positions were matched before its subscriptions last changed. */
    uint64_t rematch_from, rematch_until;
    int64_t replay_since; /* a replay leaves out the events accepted earlier */
    bool replay_owed;     /* so the expired events of its replay count as discarded */

    uint64_t filter_errors;
    bool has_warnings; /* a filter has failed, and the client is yet to hear of it */

    list dying; /* claims that are about to be copied into its dead letters */
    doubts doubts;
    send_limit send_limit;
    bool definition_changed; /* since its record was last written */

    /* For reading.c. */
    engine_read *read; /* under way, or NULL */
    timer read_retry;

    /* For seeking.c. */
    bisection search; /* for the row at which the replay begins */
    bool has_sought;
} subscriber;

static inline subscriber *subscriber_of(const member *base) {
    return OWNER_OF(base, subscriber, member);
}

/* NULL for the queue that holds every event after a restart. */
static inline subscriber *subscriber_of_queue(const queue *own) {
    return own->listener ? OWNER_OF(own, subscriber, queue) : NULL;
}

void subscriber_init(subscriber *self, const queue_listener *listener, bool is_worker);
/* Frees its queue, and counts nothing. */
void subscriber_free(subscriber *self);

static inline void subscriber_wake(subscriber *self) {
    queue_wake(&self->queue);
}

/* The claim to send next, or NULL if there is none that may be sent now. */
static inline claim *subscriber_next(subscriber *self) {
    claim *next = queue_next(&self->queue);
    return next && send_limit_allows(&self->send_limit, next) ? next : NULL;
}

/* One of its filters has failed for the first time. */
static inline void subscriber_warn(subscriber *self) {
    self->has_warnings = true;
    subscriber_wake(self);
}

/* Its selectors have changed. Events that are already claimed stay owed. */
void subscriber_set_ready(subscriber *self, bool ready);
/* Has it owed the channel's events from that position up to now, as far as it wants them. */
ncs_status subscriber_replay(subscriber *self, uint64_t from);
void subscriber_forget_source(subscriber *self, uint32_t source_id);

/* These do nothing for one that has no record. The first has all of that record written again.
 * The second also holds back what is sent to the client until then. */
void subscriber_mark_changed(subscriber *self);
void subscriber_await_record(subscriber *self);
/* The same after a discard or a gap. If the client heard of that, or got later events, and a crash
 * then undid it, the service would count as handled what the client has lost. */
void subscriber_await_loss(subscriber *self);

/* Fills in OUTCOME_COUNT totals over the channel's consumers and groups, present and past. */
void subscribers_count_outcomes(const channel *home, uint64_t *outcomes);
/* The pending events that are purged, unless their consumers turn out to have handled them. */
uint64_t subscribers_count_purging(const channel *home);

#endif
