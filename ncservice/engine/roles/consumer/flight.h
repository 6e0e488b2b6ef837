/* The events in flight to one consumer or worker: sent, and not yet acknowledged. Only the
 * functions here change it.
 *
 * Events are numbered in the order sent, and are acknowledged in that order, so the claims hold
 * exactly the events from `settled` to `sent`. The numbers run on from one session to the next,
 * while those on the wire start again from 0. */
#ifndef ENGINE_FLIGHT_H
#define ENGINE_FLIGHT_H

#include "ncservice/engine/channel/subscriber.h"
#include "ncservice/engine/roles/consumer/preferences.h"

typedef struct flight {
    subscriber *owner;
    const preferences *preferences;

    list claims; /* of the queue of the owner's `supply`, in the order sent */
    uint64_t session_start, settled, sent;     /* in rising order */
    uint64_t reported_before[DISCARD_REASONS]; /* the owner's own discards, as this session began */

    uint64_t window;             /* the most events in flight */
    uint64_t bytes;              /* that they take of the window */
    uint64_t pinned;             /* its share of the memory budget's */
    uint64_t bytes_since_asking; /* for an acknowledgement */

    /* The events up to the first number are purged, and the client was sent word up to the second.
     */
    uint64_t purge_through, purge_told;
} flight;

void flight_init(flight *self, subscriber *owner, const preferences *asked);
/* Gives its share of the memory budget back. The claims go with their queue. */
void flight_free(flight *self);
void flight_set_window(flight *self, uint64_t window);
/* The totals on the wire start again from 0. Nothing may be in flight. */
void flight_begin_session(flight *self);

/* Sending */

/* How many more events the client can take, if it is not waiting for a write. */
uint64_t flight_window_room(const flight *self);

/* How many it can take now. */
static inline uint64_t flight_room(const flight *self) {
    return member_is_awaiting(&self->owner->member) ? 0 : flight_window_room(self);
}

/* How many bytes are worth reading from disk for it now. */
uint64_t flight_read_room(const flight *self);

/* Takes the next claims that can travel together, with at most `*quota` events, and lowers that.
 * Returns the last of them, or NULL when out of memory. */
claim *flight_take(flight *self, uint64_t *quota, span *spans, size_t *count);
/* Those claims are being sent as `batch`. */
void flight_note_delivery(flight *self, claim *last, const blob *batch);
/* Whether the delivery that ends with that claim should ask to be acknowledged at once. */
bool flight_wants_ack(flight *self, const claim *last);

/* Settling */

/* Settles what the acknowledgement covers. NCS_PROTOCOL if it does not fit what was sent. After a
 * restart, it may also report discards that the service had not stored. */
ncs_status flight_take_ack(flight *self, const Ncs__Ack *ack, bool after_restart);
/* The client received only the events up to that number, so the rest wait again. */
void flight_rewind(flight *self, uint64_t received);
/* The program may have handled any of what is in flight, so it counts as a repeat from now on. */
void flight_mark_redelivered(flight *self);

/* What is in flight now has been purged; and the client is being told. */
void flight_note_purge(flight *self);
void flight_note_purge_told(flight *self);

#endif
