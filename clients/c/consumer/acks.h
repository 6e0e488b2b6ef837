/* How far a consumer has come, and the acknowledgements that tell the service.
 *
 * Events are counted over the consumer's whole life, and are settled in the order they came, so one
 * number says how far it is. An event that the program holds for later counts in that number too,
 * but the count in an acknowledgement stops at the oldest such event. What else became of events is
 * in outcomes.h.
 *
 * Everything here needs the client's lock, except acks_count_handled and acks_count_repeat. Only
 * the thread whose turn it is (see dispatch.h) calls those, or raises `settled` in any way. */
#ifndef CLIENT_ACKS_H
#define CLIENT_ACKS_H

#include "clients/c/consumer/losses.h"
#include "clients/c/consumer/outcomes.h"
#include "clients/c/consumer/pace.h"
#include "clients/c/consumer/timing.h"

/* Keeps acknowledgements from passing one event. */
typedef struct ack_hold {
    list in_acks;
    uint64_t number;                      /* how many events came before it */
    uint64_t unreadable, expired, purged; /* how many of those were dropped */
    event_key key;
    bool urgent; /* the service waits for its acknowledgement */
} ack_hold;

typedef struct acks {
    attachment *base;
    const losses *losses;
    const timing *timing;
    bool is_worker; /* set by the consumer when it opens */

    atomic_uint_fast64_t settled, handled;
    atomic_uint_fast64_t repeats_until; /* `settled` after the last event that was skipped */
    list holds;                         /* oldest first */
    uint64_t handled_after_hold;        /* these are not in `handled` */
    uint64_t failed;
    pace pace; /* for newest values */

    bool takes_outcomes; /* the service does */
    bool takes_latest;   /* it has granted newest values */
    outcomes outcomes;
    uint64_t serial_in_attach;
    uint64_t return_serial; /* of a return that is not yet confirmed, or 0 */
    uint64_t limit; /* no acknowledgement may pass this number, as an outcome was lost for want of
                       memory */

    /* A session is the service's memory of the consumer, and outlasts a broken connection. The
     * place is its position in the channel, which may outlast a restart too. */
    uint64_t session_start;                  /* how many events came in earlier sessions */
    uint64_t dropped[LOSS_REASONS];          /* settled without being handled, in this session */
    uint64_t dropped_in_place[LOSS_REASONS]; /* the same in all sessions of this place */
    bool place_was_kept;                     /* so drops of the last session's events count too */

    /* What the last acknowledgement on this connection said, and what it did not. */
    uint64_t acknowledged, taken_acknowledged, slow_acknowledged;
    bool more_losses_reported;

    size_t drains; /* calls under way, during which no acknowledgement is delayed */
    bool abandons; /* the consumer is closing with events begun and not finished */
} acks;

void acks_init(acks *self, attachment *base, const losses *lost, const timing *times);
void acks_free(acks *self);

/* Counting */

static inline uint64_t acks_settled(const acks *self) {
    return atomic_load_explicit(&self->settled, memory_order_acquire);
}

static inline uint64_t acks_handled(const acks *self) {
    return atomic_load(&self->handled) + self->handled_after_hold;
}

/* There is one writer, so this needs no atomic addition, which would be slow. */
static inline void acks_add(atomic_uint_fast64_t *counter, uint64_t count) {
    uint64_t before = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, before + count, memory_order_release);
}

static inline void acks_count_handled(acks *self, uint64_t count) {
    acks_add(&self->handled, count);
    acks_add(&self->settled, count);
}

static inline void acks_count_repeat(acks *self) {
    atomic_store(&self->repeats_until, acks_settled(self) + 1);
    acks_add(&self->settled, 1);
}

void acks_count_dropped(acks *self, ncs_loss_reason reason, uint64_t count);

/* Counts the next event as held. */
void acks_hold(acks *self, ack_hold *hold, const event_key *key, bool urgent);
/* If the next event repeats one that is held from an earlier session, that hold stands for it from
 * now on, and this returns true. */
bool acks_move_hold(acks *self, const event_key *key, bool urgent);
/* Ends a hold, and returns whether an acknowledgement is due at once. With `handled` it counts the
 * event as that; otherwise the caller has noted what became of it. */
bool acks_release(acks *self, ack_hold *hold, bool handled);
/* A held event is dropped as unreadable. */
void acks_count_unreadable(acks *self, const ack_hold *hold);

/* Notes the outcome of events from that number on, which are settled or about to be. It means
 * nothing for those of an earlier session. */
void acks_add_outcome(acks *self, Ncs__Outcome__Kind kind, uint64_t number, uint64_t count,
                      const char *reason, int64_t delay);
/* The consumer cannot go on without passing that event off as handled. */
void acks_fail_for_memory(acks *self, uint64_t number);
/* Gives back to the service all the events that are not yet settled or held, also those on their
 * way. */
void acks_return_rest(acks *self);

/* Whether deliveries that arrive now have been given back. */
static inline bool acks_is_returning(const acks *self) {
    return self->return_serial != 0;
}

/* Counts events that have an outcome of their own, or were given back. */
static inline void acks_count_unhandled(acks *self, uint64_t count) {
    acks_add(&self->settled, count);
}

void acks_confirm(acks *self, uint64_t serial);

/* Sending */

/* The acknowledgement that goes into an attach request. The caller frees its `outcomes`. False when
 * out of memory. */
bool acks_for_attach(acks *self, Ncs__Ack *ack);

/* Sends an acknowledgement, unless it would say nothing new. */
void acks_send(acks *self);

/* The service waits to hear of all that is settled: sends now, and when the last hold goes. */
void acks_send_urgently(acks *self);

/* The program has heard of more losses. */
void acks_send_losses(acks *self);

/* A connection begins. `received` is how many events came before it. */
void acks_note_attached(acks *self, const Ncs__Attached *answer, bool new_session,
                        uint64_t received);

static inline void acks_begin_drain(acks *self) {
    self->drains++;
}

static inline void acks_end_drain(acks *self) {
    self->drains--;
}

/* Has the service mark what is unacknowledged as redelivered, when it sends that again. */
static inline void acks_abandon(acks *self) {
    self->abandons = true;
}

/* Whether a restarted service may still be about to send events that were handled before. */
bool acks_may_await_repeats(const acks *self);

#endif
