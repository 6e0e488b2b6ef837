/* A consumer's window, and following each event from its sending to its acknowledgement. */
#include "ncservice/engine/roles/consumer/flight.h"

#include <string.h>

#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/discard.h"

enum {
    MAX_WINDOW_BYTES = 2 * 1024 * 1024,
    /* What a delivery takes of the window besides its bytes, which bounds their number too. */
    DELIVERY_COST = 512,
    /* What a consumer may pin however many others have stalled. */
    PIN_ALLOWANCE = 16 * 1024,
};

static backlog *backlog_of(const flight *self) {
    return self->owner->queue.backlog;
}

static memory_budget *budget_of(const flight *self) {
    return backlog_of(self)->memory.budget;
}

void flight_init(flight *self, subscriber *owner, const preferences *asked) {
    *self = (flight){.owner = owner, .preferences = asked};
    list_init(&self->claims);
}

void flight_free(flight *self) {
    budget_of(self)->pinned -= self->pinned;
}

void flight_set_window(flight *self, uint64_t window) {
    self->window = window;
}

void flight_begin_session(flight *self) {
    self->session_start = self->settled;
    self->purge_through = self->purge_told = 0;
    memcpy(self->reported_before, self->owner->queue.reported, sizeof self->reported_before);
}

/* The window */

/* The claims and copies of what is in flight cannot move to disk, so a stalled consumer's window
 * must leave most of a small budget to the others. */
static uint64_t window_bytes(const flight *self) {
    return MIN(MAX_WINDOW_BYTES, budget_of(self)->size / 8);
}

/* So must all such windows together. Each may pin half of what the others have left of a quarter.
 */
static uint64_t pin_limit(const flight *self) {
    uint64_t pool = budget_of(self)->size / 4, others = budget_of(self)->pinned - self->pinned;
    return MAX(PIN_ALLOWANCE, (pool - MIN(pool, others)) / 2);
}

static uint64_t pinned_by(const claim *sent) {
    return sent->window_bytes ? sent->copy_bytes + DELIVERY_COST : 0;
}

/* A consumer may put off acknowledging until this much has been sent. */
static uint64_t ack_every_bytes(const flight *self) {
    return window_bytes(self) / 4;
}

uint64_t flight_window_room(const flight *self) {
    if (!self->owner->member.connection || !self->preferences->listening ||
        preferences_suspended(self->preferences) || self->bytes >= window_bytes(self) ||
        self->pinned >= pin_limit(self))
        return 0;
    return self->window - MIN(self->window, self->sent - self->settled);
}

/* Reading waits for a good part of the window, so that what is read can be sent at once. */
uint64_t flight_read_room(const flight *self) {
    uint64_t bytes = window_bytes(self) - MIN(self->bytes, window_bytes(self));
    return bytes >= ack_every_bytes(self) ? bytes : 0;
}

/* Sending */

static bool can_follow(const claim *last, const claim *next) {
    return next && next->entry == last->entry && next->events.first > last->events.first &&
           next->qos.deadline == last->qos.deadline && next->redelivered == last->redelivered;
}

claim *flight_take(flight *self, uint64_t *quota, span *spans, size_t *count) {
    const queue *supply = &self->owner->supply->queue;
    claim *last = NULL, *next = queue_next(supply);
    do {
        if (next->events.count > *quota) next = claim_split(next, (uint32_t)*quota);
        if (!next) break;
        last = next;
        claim_take(last);
        list_append(&self->claims, &last->in_flight);
        self->sent += last->events.count;
        *quota -= last->events.count;
        spans[(*count)++] = last->events;
        next = queue_next(supply);
    } while (*quota && can_follow(last, next));
    return last;
}

void flight_note_delivery(flight *self, claim *last, const blob *batch) {
    last->window_bytes = (uint32_t)batch->size + DELIVERY_COST;
    last->copy_bytes = batch == last->entry->frame ? 0 : (uint32_t)batch->size;
    self->bytes += last->window_bytes;
    self->pinned += pinned_by(last);
    budget_of(self)->pinned += pinned_by(last);
    memory_charge(&backlog_of(self)->memory, last->copy_bytes);
}

/* Under any limit in events, a late acknowledgement would hold events up or have them discarded. */
bool flight_wants_ack(flight *self, const claim *last) {
    const backlog *home = backlog_of(self);
    self->bytes_since_asking += last->window_bytes;
    if (self->bytes_since_asking < ack_every_bytes(self) && self->window == UINT64_MAX &&
        !home->tallies.limit && !home->settings->pacing_interval &&
        !memory_is_tight(budget_of(self)) && self->pinned < pin_limit(self) / 2)
        return false;
    self->bytes_since_asking = 0;
    return true;
}

/* Settling */

static void remove_claim(flight *self, claim *sent) {
    self->bytes -= sent->window_bytes;
    self->pinned -= pinned_by(sent);
    budget_of(self)->pinned -= pinned_by(sent);
    memory_refund(&backlog_of(self)->memory, sent->copy_bytes);
    sent->window_bytes = sent->copy_bytes = 0;
    list_remove(&sent->in_flight);
}

/* An acknowledgement has only totals, so the discards that are new in it go to its first events.
 * Some may be left over: they are of events from before a restart, and wait for those to be
 * repeated. */
static outcome next_outcome(const flight *self, const uint64_t *reported, uint32_t *count) {
    const uint64_t *counted = self->owner->queue.reported;
    for (outcome reason = DISCARD_EXPIRED; reason <= DISCARD_UNREADABLE; reason++) {
        if (reported[reason] <= counted[reason]) continue;
        *count = (uint32_t)MIN(*count, reported[reason] - counted[reason]);
        return reason;
    }
    return OUTCOME_HANDLED;
}

ncs_status flight_take_ack(flight *self, const Ncs__Ack *ack, bool after_restart) {
    uint64_t reported[DISCARD_REASONS] = {
        [DISCARD_EXPIRED] = ack->expired,
        [DISCARD_PURGED] = ack->purged,
        [DISCARD_UNREADABLE] = ack->unreadable,
    };
    bool fits = ack->settled >= self->settled - self->session_start &&
                ack->settled <= self->sent - self->session_start;
    uint64_t handled = after_restart ? UINT64_MAX / 2 : ack->settled;
    for (int i = 0; i < DISCARD_REASONS; i++) {
        fits &= reported[i] <= handled;
        handled -= reported[i];
        reported[i] += self->reported_before[i];
    }
    if (!fits) return fail(NCS_PROTOCOL, "an acknowledgement does not fit what was sent");

    for (uint64_t total = self->session_start + ack->settled; self->settled < total;) {
        claim *oldest = LIST_FRONT(&self->claims, claim, in_flight);
        uint32_t count = (uint32_t)MIN(total - self->settled, oldest->events.count);
        outcome result = next_outcome(self, reported, &count);
        if (count == oldest->events.count) remove_claim(self, oldest);
        self->settled += count;
        claim_settle(oldest, count, result, &self->owner->queue);
    }
    return NCS_OK;
}

void flight_rewind(flight *self, uint64_t received) {
    while (self->sent > received) {
        claim *last = LIST_BACK(&self->claims, claim, in_flight);
        self->sent -= last->events.count;
        remove_claim(self, last);
        claim_put_back(last);
    }
    self->purge_through = MIN(self->purge_through, self->sent);
    self->purge_told = MIN(self->purge_told, self->sent);
    discard_before(&self->owner->queue, self->owner->queue.purged_until, DISCARD_PURGED);
}

void flight_mark_redelivered(flight *self) {
    doubts *own = &self->owner->supply->doubts;
    LIST_EACH (each, &self->claims, claim, in_flight) {
        each->redelivered = true;
        own->marked_until = MAX(own->marked_until, entry_end(each->entry));
    }
}

void flight_note_purge(flight *self) {
    if (self->sent > self->settled) self->purge_through = self->sent;
}

void flight_note_purge_told(flight *self) {
    self->purge_told = self->purge_through;
}
