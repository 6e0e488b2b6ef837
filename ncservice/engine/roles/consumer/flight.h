/* The events in flight to one consumer or worker: sent, and not yet acknowledged. Only the
 * functions here change it.
 *
 * Events are numbered in the order sent. An acknowledgement settles all before some number, and may
 * take single events out of flight beyond that. So the claims lie between `settled` and `sent`, in
 * rising order. The numbers run on from one session to the next, while those on the wire start
 * again from 0. */
#ifndef ENGINE_FLIGHT_H
#define ENGINE_FLIGHT_H

#include "ncservice/engine/channel/subscriber.h"
#include "ncservice/engine/core/transfer.h"
#include "ncservice/engine/roles/consumer/preferences.h"

typedef struct flight {
    subscriber *owner;
    const preferences *preferences;

    list claims; /* of the queue of the owner's `supply`, in the order sent */
    uint64_t session_start, settled, sent; /* in rising order */
    uint64_t count;                        /* of the events that the claims hold */
    uint64_t taken; /* the program has those before this number, and may hold them for long */
    timer pause;    /* nothing is sent while it is set */
    transfer_waiter waiter; /* nor while this waits */
    bool was_woken;         /* from that wait, so its connection may have a turn for it */
    uint64_t reported_before[DISCARD_REASONS]; /* the owner's own discards, as this session began */

    window_bounds window;
    /* How many events were settled in the millisecond of that number, and in the one before. */
    int64_t millisecond;
    uint64_t settled_in_it, settled_before_it;
    /* For newest values: the window that the client asks for, and when its program last moved on or
     * had nothing to do. */
    uint64_t asked_window;
    int64_t moved;

    uint64_t bytes;              /* that they take of the window */
    uint64_t pinned;             /* its share of the memory budget's */
    uint64_t bytes_since_asking; /* for an acknowledgement */
    uint64_t sent_at_asking;

    /* The events up to the first number are purged, and the client was sent word up to the second.
     */
    uint64_t purge_through, purge_told;
} flight;

void flight_init(flight *self, subscriber *owner, const preferences *asked);
/* Gives its share of the memory budget back. The claims go with their queue. */
void flight_free(flight *self);
void flight_set_window(flight *self, window_bounds window);
/* The client's program can take that many newest values at its present pace. */
void flight_note_window(flight *self, uint32_t window);
/* The totals on the wire start again from 0. Nothing may be in flight. */
void flight_begin_session(flight *self);

/* Sending */

/* How many more events the client can take, if it is not waiting for a write. */
uint64_t flight_window_room(const flight *self);

/* The most events that a paced batch should wait to send together. */
uint64_t flight_largest_batch(const flight *self);

/* How many it can take now. */
static inline uint64_t flight_room(const flight *self) {
    return member_is_awaiting(&self->owner->member) ? 0 : flight_window_room(self);
}

/* Whether the transport has room for the claim's batch. If not, the window closes until it may. */
bool flight_may_send(flight *self, const claim *next);
/* It has been sent all that it can be. Gives up a turn that is left over, unless a read may need
 * it. */
void flight_pass_turn(flight *self);
/* Ends a wait, as the connection has. */
void flight_stop_waiting(flight *self);

/* Sends nothing for that long, or for longer if a pause is under way. */
void flight_pause(flight *self, int64_t delay);
void flight_resume(flight *self);

static inline bool flight_is_paused(const flight *self) {
    return timer_is_set(&self->pause);
}

/* How many bytes are worth reading from disk for it now. */
uint64_t flight_read_room(const flight *self);

/* Takes the next claims that can travel together, with at most `*quota` events, and lowers that.
 * Returns the last of them, or NULL when out of memory. */
claim *flight_take(flight *self, uint64_t *quota, span *spans, size_t *count);
/* Those claims are being sent as `batch`. */
void flight_note_delivery(flight *self, claim *last, const blob *batch);
/* Whether the delivery that ends with that claim should ask to be acknowledged at once. */
bool flight_wants_ack(flight *self, const claim *last, bool more_follow);

/* Settling */

/* The totals of an acknowledgement, counted over all sessions. */
typedef struct ack_totals {
    uint64_t settled, reported[DISCARD_REASONS];
} ack_totals;

/* NCS_PROTOCOL if it does not fit what was sent. After a restart, it may also report discards that
 * the service had not stored. */
ncs_status flight_check_ack(const flight *self, const Ncs__Ack *ack, bool after_restart,
                            ack_totals *totals);
/* Settles what those totals cover, but stops before that number. */
void flight_settle(flight *self, const ack_totals *totals, uint64_t until);
/* Takes out of flight the next claim that lies between two numbers, split to fit, and moves `*next`
 * past it. That is where the search begins. NULL if there is none, or with a `*status` when out of
 * memory. */
claim *flight_take_out(flight *self, claim **next, uint64_t first, uint64_t end,
                       ncs_status *status);
/* The program has taken that many events of the session, so they leave the window. */
void flight_note_taken(flight *self, uint64_t taken);
/* Discards the events that the program has taken and not settled, so that it can retry none. */
void flight_discard_taken(flight *self);
/* The events from that number on wait again. Their numbers are not used again. */
void flight_return(flight *self, uint64_t first);
/* The client received only the events up to that number, so the rest wait again. */
void flight_rewind(flight *self, uint64_t received);
/* The program may have handled any of what is in flight, so it counts as a repeat from now on. */
void flight_mark_redelivered(flight *self);

/* What is in flight now has been purged; and the client is being told. */
void flight_note_purge(flight *self);
void flight_note_purge_told(flight *self);

#endif
