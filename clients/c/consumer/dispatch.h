/* The one way out of a consumer's inbox. Handlers, pools, pollers, ncs_receive and the bindings'
 * bundles all get their events like this:
 *
 *     while (dispatch_begin(d)) {                       with the client's lock
 *         unlock
 *         while ((event = dispatch_peek(d))) {
 *             dispatch_take(d);
 *             ...the program handles it...
 *             dispatch_settle(d, 1); or dispatch_fail
 *         }
 *         lock
 *         dispatch_end(d);                              what is not settled goes back
 *     }
 *
 * From dispatch_begin to dispatch_end it is that thread's turn, and no other gets events.
 * Everything that is not an event for the program is dealt with on the way: notices, losses,
 * repeats, and events that are expired or purged.
 *
 * Events are settled strictly in the order they came. A thread may take several before it settles
 * any, but dispatch_peek stops at an event to be skipped or dropped until they are all settled. */
#ifndef CLIENT_DISPATCH_H
#define CLIENT_DISPATCH_H

#include "clients/c/consumer/acks.h"
#include "clients/c/consumer/answers.h"
#include "clients/c/consumer/failures.h"
#include "clients/c/consumer/inbox.h"
#include "clients/c/consumer/roster.h"
#include "clients/c/consumer/selection.h"

/* For the thread whose turn it is, which needs no lock for it. */
typedef struct dispatch_turn {
    /* Copied when the turn began. It gives no more events once the version has changed. */
    uint64_t version;
    subscription_table *subscriptions;
    bool suspended;
    bool is_over;
    uint64_t purge_through; /* 0 if no purged event is left */
    const inbox_item *last; /* of the deliveries that it covers */

    inbox_item *delivery; /* the one being read */
    event_source *source; /* its supplier; NULL if the service never introduced that */
    ncs_event event;      /* what dispatch_peek found */
    bool reopened;        /* that event has been here before, and was not handled */
    bool skips_early; /* the delivery begins at or before the position that the program starts after
                       */
    const uint8_t *after; /* where that event's record ends */

    size_t taken;                /* and not settled */
    const inbox_item *unexpired; /* the last delivery that was found not to have expired */

    /* Consecutive dropped events, which will be reported as one loss. They count as settled only
     * then. */
    uint32_t dropped;
    ncs_loss_reason drop_reason;
    const route *drop_route; /* of the last of them */
    const char *drop_detail; /* or NULL; with one, no more events join them */
} dispatch_turn;

/* Both ends are in it. It is empty if they are 0. */
typedef struct position_range {
    uint64_t first, last;
} position_range;

typedef struct dispatch {
    attachment *base;
    const ncs_consumer_options *options;
    void (*wake)(attachment *base); /* there is something new for a turn to do */
    inbox *inbox;
    const selection *selection;
    losses *losses;
    roster *roster;
    timing *timing;
    acks *acks;

    /* Rises with each change that must take effect before the next event. */
    atomic_uint_fast64_t version;
    bool stopping; /* no further turn begins, and no loss is reported */

    bool in_turn;
    pthread_t thread;     /* whose turn it is */
    bool turned_away;     /* another thread came during this turn */
    pthread_cond_t woken; /* dispatch_begin may succeed now */

    dispatch_turn turn;
    event_sources sources;
    /* A store that has gone back in time can send events of suppliers that are long forgotten here.
     * Those are known as repeats if they lie among the positions that were taken with no gap. */
    position_range taken, repeats;
    failures failures;
    answers answers;    /* of a responder */
    list timed;         /* the held events to which MaxProcessTime applies */
    uint64_t last_kind; /* see route.kind */

    /* A consumer of several channels is a parent, with an empty inbox and a child for each channel.
     * A child's turn is its parent's too, so that only one child has a turn at a time. */
    bool is_parent;
    list due; /* the children that may have something to do, in the order they are served */
    atomic_size_t due_count;
    struct dispatch *parent; /* of a child, which holds a reference to it; otherwise NULL */
    list in_due;
    struct runner *runner; /* by which the parent's runner finds the child's */

} dispatch;

/* Takes a struct that is zeroed but for the pointers at its top. */
void dispatch_init(dispatch *self);
void dispatch_free(dispatch *self);

/* A turn */

/* Acts on the notices at the front of the inbox, releasing the lock for the program's callbacks.
 * Then begins a turn, unless no event can be had for now or it is another thread's turn. */
bool dispatch_begin(dispatch *self);

/* Without the lock: the next event for the program, which stays in the inbox until it is taken. It
 * is valid until the next peek, and its body is not unpacked. NULL if the turn has no more, or none
 * before the taken ones are settled. If none are taken, it may run the loss callback. */
ncs_event *dispatch_peek(dispatch *self);

/* For dispatch_take. */
void dispatch_close_reopened(dispatch *self);

/* Takes the event that dispatch_peek found. If the service sends it again, it is a repeat. Its
 * bytes stay valid until the turn ends. */
static inline void dispatch_take(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    event_source_note(turn->source, turn->delivery->base + turn->event.record.index);
    if (!self->taken.first) self->taken.first = turn->event.position;
    self->taken.last = MAX(self->taken.last, turn->event.position);
    inbox_advance(turn->delivery, turn->after, 1);
    turn->taken++;
    if (turn->reopened) dispatch_close_reopened(self);
}

/* Settles the oldest `count` of the taken events as handled, or all if they are fewer. It may be
 * called with or without the lock. */
static inline void dispatch_settle(dispatch *self, size_t count) {
    count = MIN(count, self->turn.taken);
    self->turn.taken -= count;
    acks_count_handled(self->acks, count);
}

/* With the lock: settles the oldest of the taken events, if there is one, as the program says. It
 * runs none of the program's code, and the turn may give no more events afterwards. A responder
 * settles every request so, handled or not. */
void dispatch_fail(dispatch *self, const event_key *key, const verdict *said);

/* With the lock, in place of settling the oldest of the taken events: lets later events go ahead of
 * it. */
void dispatch_defer(dispatch *self, ack_hold *hold, const event_key *key);
/* With the lock, on any thread and in or out of a turn: settles such an event, unless it is settled
 * already. Follow one or more of these with dispatch_end_deferred, passing on whether any gave
 * true. */
bool dispatch_settle_deferred(dispatch *self, ack_hold *hold, const verdict *said);
void dispatch_end_deferred(dispatch *self, bool acknowledge);

/* Returns the taken events to the front of the inbox, where the next peek finds them. */
void dispatch_put_back(dispatch *self);

/* With the lock: puts back what is still taken, and ends the turn. It may release the lock, for the
 * loss callback or a subscription's `release`. */
void dispatch_end(dispatch *self);

/* Has the turn give no more events. Unlike dispatch_invalidate, it leaves the routes as they are.
 */
static inline void dispatch_cut_short(dispatch *self) {
    self->turn.is_over = true;
}

/* Whether the turn began before a change that must take effect before the next event. */
static inline bool dispatch_is_outdated(const dispatch *self) {
    return atomic_load_explicit(&self->version, memory_order_relaxed) != self->turn.version;
}

/* The rest needs the lock. */

static inline bool dispatch_is_own_turn(const dispatch *self) {
    return self->in_turn && pthread_equal(self->thread, pthread_self());
}

/* Makes the turn this thread's, which another thread began and has handed over. */
static inline void dispatch_take_over(dispatch *self) {
    self->thread = pthread_self();
    if (self->parent) self->parent->thread = self->thread;
}

/* Has the turn under way end before its next event, as what the consumer wants has changed. */
static inline void dispatch_invalidate(dispatch *self) {
    atomic_fetch_add(&self->version, 1);
}

static inline void dispatch_stop(dispatch *self) {
    self->stopping = true;
}

/* A child that is stopping is served no more. */
static inline void dispatch_unqueue_child(dispatch *child) {
    if (list_is_linked(&child->in_due)) atomic_fetch_sub(&child->parent->due_count, 1);
    list_remove(&child->in_due);
}

/* Whether deliveries must wait. Purged events are dropped even while the consumer is suspended. */
static inline bool dispatch_is_paused(const dispatch *self) {
    return self->selection->suspended && acks_settled(self->acks) >= self->inbox->purge_through;
}

/* Has a child served after its siblings, or with `first` before them. */
void dispatch_queue_child(dispatch *child, bool first);

/* The child to serve next, with a reference for attachment_release. NULL if none is due, or if it
 * is another thread's turn. Whoever leaves it with more to do queues it again. */
dispatch *dispatch_next_child(dispatch *parent);

/* Whether an event waits for the program. It takes a turn to find out. */
bool dispatch_has_event(dispatch *self);

/* Whether an inbox item up to that number still has something for the program to hear of. */
bool dispatch_has_work_up_to(const dispatch *self, uint64_t last);

/* For a call that found no event: waits until there may be one, or fails with why there is none. */
ncs_status dispatch_await(dispatch *self, const call_deadline *deadline);

#endif
