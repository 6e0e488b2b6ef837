/* Counting a consumer's settled events, and acknowledging them to the service. */
#include "clients/c/consumer/acks.h"

#include <stdlib.h>

/* More unsent outcomes than this do not wait for the next acknowledgement. */
enum { MAX_UNSENT = 256 };

void acks_init(acks *self, attachment *base, const losses *lost, const timing *times) {
    self->base = base;
    self->losses = lost;
    self->timing = times;
    self->limit = UINT64_MAX;
    list_init(&self->holds);
}

void acks_free(acks *self) {
    outcomes_free(&self->outcomes);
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

/* Holds */

void acks_hold(acks *self, ack_hold *hold, const event_key *key, bool urgent) {
    *hold = (ack_hold){.number = acks_settled(self),
                       .unreadable = self->dropped[NCS_LOSS_UNREADABLE],
                       .expired = self->dropped[NCS_LOSS_EXPIRED],
                       .purged = self->dropped[NCS_LOSS_PURGED],
                       .key = *key,
                       .urgent = urgent};
    list_append(&self->holds, &hold->in_acks);
    acks_add(&self->settled, 1);
}

bool acks_move_hold(acks *self, const event_key *key, bool urgent) {
    LIST_EACH (each, &self->holds, ack_hold, in_acks) {
        if (each->number >= self->session_start) break;
        if (each->key.sequence != key->sequence || !identity_equal(&each->key.source, &key->source))
            continue;
        list_remove(&each->in_acks);
        acks_hold(self, each, key, urgent);
        return true;
    }
    return false;
}

/* A worker gets its next job only once the service has heard of this one. */
bool acks_release(acks *self, ack_hold *hold, bool handled) {
    list_remove(&hold->in_acks);
    self->handled_after_hold += handled;
    ack_hold *oldest = LIST_FRONT(&self->holds, ack_hold, in_acks);
    if (!oldest || oldest->number > hold->number) return hold->urgent || self->drains;
    if (handled) acks_add_outcome(self, NCS__OUTCOME__KIND__HANDLED, hold->number, 1, NULL, 0);
    oldest->urgent |= hold->urgent;
    return hold->urgent && self->is_worker;
}

void acks_count_unreadable(acks *self, const ack_hold *hold) {
    if (hold->number < self->session_start && !self->place_was_kept) return;
    self->dropped[NCS_LOSS_UNREADABLE]++;
    self->dropped_in_place[NCS_LOSS_UNREADABLE]++;
    LIST_EACH (each, &self->holds, ack_hold, in_acks)
        each->unreadable += each->number > hold->number;
}

/* Outcomes */

void acks_fail_for_memory(acks *self, uint64_t number) {
    self->limit = MIN(self->limit, number);
    attachment_end_for_memory(self->base);
}

void acks_add_outcome(acks *self, Ncs__Outcome__Kind kind, uint64_t number, uint64_t count,
                      const char *reason, int64_t delay) {
    uint64_t earlier = self->session_start - MIN(self->session_start, number);
    if (!self->takes_outcomes || (earlier && earlier >= count)) return;
    if (self->outcomes.unsent >= MAX_UNSENT) acks_send(self);
    if (!outcomes_add(&self->outcomes, kind, number + earlier - self->session_start,
                      count - earlier, reason, delay) &&
        kind != NCS__OUTCOME__KIND__HANDLED)
        acks_fail_for_memory(self, number);
}

/* A return that is under way does not do instead: what the service sends after that one passes over
 * the events that have been retried since. */
void acks_return_rest(acks *self) {
    acks_add_outcome(self, NCS__OUTCOME__KIND__RETURN, acks_settled(self), 0, NULL, 0);
    self->return_serial = self->outcomes.serial;
}

void acks_confirm(acks *self, uint64_t serial) {
    outcomes_confirm(&self->outcomes, serial);
    if (serial >= self->return_serial) self->return_serial = 0;
}

/* Sending */

/* Events left in the inbox from an earlier session are handled, but mean nothing to this one. */
static Ncs__Ack totals_of(const acks *self) {
    const ack_hold *oldest = LIST_FRONT(&self->holds, ack_hold, in_acks);
    uint64_t taken = acks_settled(self), settled = oldest ? oldest->number : taken;
    Ncs__Ack ack = NCS__ACK__INIT;
    ack.slow_handlers = self->timing->slow_handlers;
    ack.abandons = self->abandons;
    ack.window = pace_window(&self->pace, taken);
    losses_to_wire(self->losses, &ack);
    if (oldest && taken > self->session_start) ack.taken = taken - self->session_start;
    if (settled > self->limit) ack.settled = self->acknowledged;
    if (settled <= self->session_start || settled > self->limit) return ack;
    ack.settled = settled - self->session_start;
    ack.unreadable = oldest ? oldest->unreadable : self->dropped[NCS_LOSS_UNREADABLE];
    ack.expired = oldest ? oldest->expired : self->dropped[NCS_LOSS_EXPIRED];
    ack.purged = oldest ? oldest->purged : self->dropped[NCS_LOSS_PURGED];
    return ack;
}

bool acks_for_attach(acks *self, Ncs__Ack *ack) {
    *ack = totals_of(self);
    self->serial_in_attach = self->outcomes.serial;
    return outcomes_to_wire(&self->outcomes, true, ack);
}

void acks_send(acks *self) {
    if (self->base->phase != PHASE_ATTACHED) return;
    Ncs__Ack ack = totals_of(self);
    if (!outcomes_to_wire(&self->outcomes, false, &ack)) {
        connection_break(self->base->connection, fail_memory());
        return;
    }
    if (ack.settled == self->acknowledged && ack.taken <= self->taken_acknowledged &&
        ack.slow_handlers == self->slow_acknowledged && !ack.n_outcomes && !ack.abandons &&
        !self->more_losses_reported)
        return;
    self->more_losses_reported = false;
    self->acknowledged = ack.settled;
    self->taken_acknowledged = ack.taken;
    self->slow_acknowledged = ack.slow_handlers;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base->handle;
    SET_REQUEST(request, ack, ACK, &ack);
    connection_tell(self->base->connection, &request);
    free(ack.outcomes);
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
    self->takes_outcomes = answer->takes_outcomes;
    self->takes_latest = answer->superseded != NULL;
    acks_confirm(self, new_session ? UINT64_MAX : self->serial_in_attach);
    if (new_session) {
        self->session_start = received;
        self->slow_acknowledged = 0;
        carry_drops(self, answer);
    }
    /* The last acknowledgement may have been lost with its connection, or been held back since. */
    self->acknowledged = self->taken_acknowledged = 0;
    self->more_losses_reported = self->losses->gaps || self->losses->discarded;
    acks_send(self);
}

/* A restarted service sends again what it had not stored as handled, and learns better only as
 * those events are skipped. In arrival order they all come before the first new one. */
bool acks_may_await_repeats(const acks *self) {
    uint64_t last_old = MAX(self->session_start, atomic_load(&self->repeats_until));
    return self->session_start &&
           (self->base->settings->reorders || self->takes_latest || acks_settled(self) <= last_old);
}
