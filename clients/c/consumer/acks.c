/* Counting a consumer's settled events, and acknowledging them to the service. */
#include "clients/c/consumer/acks.h"

void acks_init(acks *self, attachment *base, const losses *lost, const timing *times) {
    self->base = base;
    self->losses = lost;
    self->timing = times;
    list_init(&self->holds);
}

/* Counting */

/* The lock keeps any acknowledgement from having one of the two counts without the other. */
void acks_count_dropped(acks *self, ncs_loss_reason reason, uint64_t count) {
    if (acks_settled(self) >= self->session_start || self->place_was_kept) {
        self->dropped[reason] += count;
        self->dropped_in_place[reason] += count;
    }
    acks_add(&self->settled, count);
}

void acks_hold(acks *self, ack_hold *hold, bool urgent) {
    *hold = (ack_hold){.number = acks_settled(self), .urgent = urgent};
    memcpy(hold->dropped, self->dropped, sizeof hold->dropped);
    list_append(&self->holds, &hold->in_acks);
    acks_add(&self->settled, 1);
}

void acks_release(acks *self, ack_hold *hold) {
    if (!list_is_linked(&hold->in_acks)) return;
    list_remove(&hold->in_acks);
    self->handled_after_hold++;
    ack_hold *oldest = LIST_FRONT(&self->holds, ack_hold, in_acks);
    if (oldest && oldest->number < hold->number)
        oldest->urgent |= hold->urgent;
    else if (hold->urgent || self->drains)
        acks_send(self);
}

/* Sending */

/* Events left in the inbox from an earlier session are handled, but mean nothing to this one. */
Ncs__Ack acks_to_wire(const acks *self) {
    const ack_hold *oldest = LIST_FRONT(&self->holds, ack_hold, in_acks);
    uint64_t settled = oldest ? oldest->number : acks_settled(self);
    const uint64_t *dropped = oldest ? oldest->dropped : self->dropped;
    Ncs__Ack ack = NCS__ACK__INIT;
    ack.slow_handlers = self->timing->slow_handlers;
    ack.abandons = self->abandons;
    losses_to_wire(self->losses, &ack);
    if (settled <= self->session_start) return ack;
    ack.settled = settled - self->session_start;
    ack.unreadable = dropped[NCS_LOSS_UNREADABLE];
    ack.expired = dropped[NCS_LOSS_EXPIRED];
    ack.purged = dropped[NCS_LOSS_PURGED];
    return ack;
}

void acks_send(acks *self) {
    Ncs__Ack ack = acks_to_wire(self);
    if (self->base->phase != PHASE_ATTACHED ||
        (ack.settled == self->acknowledged && ack.slow_handlers == self->slow_acknowledged &&
         !ack.abandons && !self->more_losses_reported))
        return;
    self->more_losses_reported = false;
    self->acknowledged = ack.settled;
    self->slow_acknowledged = ack.slow_handlers;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base->handle;
    SET_REQUEST(request, ack, ACK, &ack);
    connection_tell(self->base->connection, &request);
}

void acks_send_urgently(acks *self) {
    ack_hold *newest = LIST_BACK(&self->holds, ack_hold, in_acks);
    if (newest) newest->urgent = true;
    acks_send(self);
}

void acks_send_losses(acks *self) {
    self->more_losses_reported = true;
    acks_send(self);
}

/* Sessions */

/* A service that has restarted may not have stored the last drops. It sends those events again, and
 * they are skipped as repeats, so the new session begins with the difference. A worker's may go to
 * another worker instead. */
static void carry_drops(acks *self, const Ncs__Attached *answer) {
    uint64_t counted[LOSS_REASONS] = {0};
    if (answer->dropped) {
        counted[NCS_LOSS_UNREADABLE] = answer->dropped->unreadable;
        counted[NCS_LOSS_EXPIRED] = answer->dropped->expired;
        counted[NCS_LOSS_PURGED] = answer->dropped->purged;
    }
    self->place_was_kept = answer->kept && answer->dropped && self->base->session;
    for (int i = 0; i < LOSS_REASONS; i++) {
        uint64_t *total = &self->dropped_in_place[i];
        *total = self->place_was_kept ? MAX(*total, counted[i]) : counted[i];
        self->dropped[i] = *total - counted[i];
    }
}

void acks_note_attached(acks *self, const Ncs__Attached *answer, bool new_session,
                        uint64_t received) {
    if (new_session) {
        self->session_start = received;
        self->slow_acknowledged = 0;
        carry_drops(self, answer);
    }
    /* The last acknowledgement may have been lost with its connection, or been held back since. */
    self->acknowledged = 0;
    self->more_losses_reported = self->losses->gaps || self->losses->discarded;
    acks_send(self);
}

/* A restarted service sends again what it had not stored as handled, and learns better only as
 * those events are skipped. In arrival order they all come before the first new one. */
bool acks_may_await_repeats(const acks *self) {
    uint64_t last_old = MAX(self->session_start, atomic_load(&self->repeats_until));
    return self->session_start &&
           (self->base->settings->reorders || acks_settled(self) <= last_old);
}
