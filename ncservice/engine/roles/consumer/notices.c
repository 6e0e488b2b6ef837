/* Counting what a consumer has been told of its losses, and sending it the rest. */
#include "ncservice/engine/roles/consumer/notices.h"

#include <stdlib.h>
#include <string.h>

#define LOSS_INTERVAL (100 * MILLISECOND)
#define SUPERSEDED_INTERVAL SECOND

/* A consumer finds the other reasons itself, or is no longer there to hear of them. */
static const bool is_told[LOSS_KINDS] = {
    [DISCARD_LIMIT] = true,   [DISCARD_EXPIRED] = true, [DISCARD_PURGED] = true,
    [DISCARD_DAMAGED] = true, [DISCARD_LAPSED] = true,  [LOSS_GAPS] = true,
};

static void on_pause_over(timer *fired) {
    subscriber_wake(OWNER_OF(fired, notices, pause)->owner);
}

static void on_superseded_pause_over(timer *fired) {
    subscriber_wake(OWNER_OF(fired, notices, superseded_pause)->owner);
}

void notices_init(notices *self, subscriber *owner, flight *sending) {
    *self = (notices){
        .owner = owner, .flight = sending, .filters = &owner->own, .pause.fire = on_pause_over};
    self->superseded_pause.fire = on_superseded_pause_over;
}

void notices_free(notices *self) {
    timer_cancel(&self->owner->member.channel->service->timers, &self->superseded_pause);
    free(self->gap_cause);
}

/* Totals */

static Ncs__Losses to_wire(const uint64_t *totals) {
    Ncs__Losses losses = NCS__LOSSES__INIT;
    losses.limit = totals[DISCARD_LIMIT];
    losses.expired = totals[DISCARD_EXPIRED];
    losses.purged = totals[DISCARD_PURGED];
    losses.damaged = totals[DISCARD_DAMAGED];
    losses.lapsed = totals[DISCARD_LAPSED];
    losses.gaps = totals[LOSS_GAPS];
    return losses;
}

static void from_ack(const Ncs__Ack *ack, uint64_t *totals) {
    memset(totals, 0, LOSS_KINDS * sizeof *totals);
    if (!ack) return;
    totals[DISCARD_LIMIT] = ack->told_limit;
    totals[DISCARD_EXPIRED] = ack->told_expired;
    totals[DISCARD_PURGED] = ack->told_purged;
    totals[DISCARD_DAMAGED] = ack->told_damaged;
    totals[DISCARD_LAPSED] = ack->told_lapsed;
    totals[LOSS_GAPS] = ack->told_gaps;
}

/* All that it has to be told, over its life. */
static uint64_t total_of(const notices *self, int kind) {
    const queue *own = &self->owner->queue;
    if (!is_told[kind]) return 0;
    if (self->owner->is_worker) return self->assigned[kind];
    return kind == LOSS_GAPS ? self->gaps : own->outcomes[kind] - own->reported[kind];
}

Ncs__Losses notices_told(const notices *self) {
    return to_wire(self->told);
}

uint64_t notices_untold(const notices *self, int kind) {
    return is_told[kind] ? total_of(self, kind) - self->told[kind] : 0;
}

void notices_add_gap(notices *self, const char *cause) {
    free(self->gap_cause);
    self->gap_cause = strdup(cause);
    self->gaps++;
    subscriber_await_loss(self->owner);
    queue_mark_changed(&self->owner->queue);
    subscriber_wake(self->owner);
}

void notices_set_lost_place(notices *self, bool lost) {
    self->lost_place = lost;
}

void notices_take_ack(notices *self, const Ncs__Ack *ack) {
    uint64_t confirmed[LOSS_KINDS];
    from_ack(ack, confirmed);
    self->lost_place &= !ack->told_gap;
    for (int kind = 0; kind < LOSS_KINDS; kind++) {
        if (confirmed[kind] <= self->told[kind]) continue;
        /* It may know of discards that a restored backup has undone. */
        uint64_t total = MIN(confirmed[kind], total_of(self, kind));
        if (total <= self->told[kind]) continue;
        if (self->group) self->group->told[kind] += total - self->told[kind];
        self->told[kind] = total;
        queue_mark_changed(&self->owner->supply->queue);
    }
}

/* Groups */

void notices_join_group(notices *self, notices *group, const Ncs__Ack *ack) {
    self->group = group;
    from_ack(ack, self->told);
    from_ack(ack, self->assigned);
}

void notices_follow_filters(notices *self, const selector *filters) {
    self->filters = filters ? filters : &self->owner->own;
}

void notices_assign_new(notices *self) {
    for (int kind = 0; kind < LOSS_KINDS; kind++) {
        uint64_t count =
            is_told[kind] ? total_of(self->group, kind) - self->group->assigned[kind] : 0;
        if (!count) continue;
        self->group->assigned[kind] += count;
        self->assigned[kind] += count;
        notices_send(self, false);
    }
}

void notices_leave_group(notices *self) {
    for (int kind = 0; kind < LOSS_KINDS; kind++) {
        self->group->assigned[kind] -= notices_untold(self, kind);
        self->assigned[kind] = self->told[kind];
    }
    self->group = NULL;
}

/* Sending */

/* A loss is told only once it is stored, as a crash would otherwise undo it. A worker's notice must
 * be held back for that here; any other consumer's waits by itself, with its events. */
static void respond_when_stored(const notices *self, Ncs__Response *notice) {
    const member *base = &self->owner->member;
    const backlog *home = &base->channel->backlog;
    store_writer *durable = &home->shared->durable;
    notice->handle = base->handle;
    if (self->owner->is_worker && home->keeps_events)
        store_writer_defer_reply(durable, store_writer_hurry(durable), base->connection, notice);
    else
        member_respond(base, notice);
}

static void send_losses(notices *self, bool urgent) {
    const flight *sending = self->flight;
    uint64_t totals[LOSS_KINDS];
    uint64_t through = sending->purge_through - MIN(sending->purge_through, sending->session_start);
    uint64_t sum = through, told = 0;
    for (int kind = 0; kind < LOSS_KINDS; kind++) {
        totals[kind] = total_of(self, kind);
        sum += totals[kind];
        told += is_told[kind] ? self->told[kind] : 0;
    }
    if (sum == self->last_sum || sum == told || (!urgent && timer_is_set(&self->pause))) return;
    self->last_sum = sum;
    flight_note_purge_told(self->flight);
    runtime_set_timer(self->owner->member.channel->service, &self->pause, LOSS_INTERVAL);

    Ncs__Losses losses = to_wire(totals);
    losses.purge_through = through;
    char *cause = self->group ? self->group->gap_cause : self->gap_cause;
    if (cause && notices_untold(self, LOSS_GAPS)) losses.gap_cause = cause;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, losses, LOSSES, &losses);
    respond_when_stored(self, &notice);
}

static void send_order(const notices *self) {
    Ncs__Suspension order = NCS__SUSPENSION__INIT;
    order.suspended = self->flight->preferences->ordered_suspended;
    order.order = self->flight->preferences->order;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, suspension, SUSPENSION, &order);
    member_respond(&self->owner->member, &notice);
}

static void send_warnings(const notices *self) {
    const subscriptions *wanted = &self->filters->subscriptions;
    for (size_t i = 0; i < wanted->count; i++) {
        for (size_t j = 0; j < wanted->items[i].filter_count; j++) {
            subscription_filter *each = wanted->items[i].filters[j];
            if (each->last_error && !each->warned)
                subscription_filter_warn(each, &self->owner->member, each->last_error);
        }
    }
}

void notices_send_superseded(notices *self) {
    Ncs__Superseded count = NCS__SUPERSEDED__INIT;
    count.total = self->owner->queue.outcomes[OUTCOME_SUPERSEDED];
    if (count.total == self->superseded_told) return;
    self->superseded_told = count.total;
    runtime_set_timer(self->owner->member.channel->service, &self->superseded_pause,
                      SUPERSEDED_INTERVAL);
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, superseded, SUPERSEDED, &count);
    member_respond(&self->owner->member, &notice);
}

void notices_send(notices *self, bool urgent) {
    if (!self->owner->member.connection) return;
    if (self->order_untold && self->flight->preferences->order) send_order(self);
    if (self->owner->has_warnings) send_warnings(self);
    self->order_untold = self->owner->has_warnings = false;
    send_losses(self, urgent);
    if (self->owner->queue.latest.enabled && !timer_is_set(&self->superseded_pause))
        notices_send_superseded(self);
}

void notices_send_order(notices *self) {
    self->order_untold = true;
    notices_send(self, false);
}

void notices_reset(notices *self) {
    timer_cancel(&self->owner->member.channel->service->timers, &self->pause);
    self->last_sum = self->superseded_told = 0;
    self->order_untold = true;
}

/* Storing */

void notices_store(notices *self, Ncs__StoredConsumerProgress *record) {
    record->told = self->told;
    record->n_told = DISCARD_REASONS;
    record->gaps = self->gaps;
    record->gaps_told = self->told[LOSS_GAPS];
    if (self->gap_cause && record->gaps_told < record->gaps) record->gap_cause = self->gap_cause;
}

void notices_restore(notices *self, const Ncs__StoredConsumerProgress *record) {
    for (size_t i = 0; i < MIN(record->n_told, DISCARD_REASONS); i++)
        self->told[i] = record->told[i];
    self->gaps = record->gaps;
    self->told[LOSS_GAPS] = record->gaps_told;
    if (*record->gap_cause) self->gap_cause = strdup(record->gap_cause);
    memcpy(self->assigned, self->told, sizeof self->told);
}
