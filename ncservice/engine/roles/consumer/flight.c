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

/* A program that has not moved on for this long may be stuck, and newest values that were sent to
 * it would only grow stale. */
#define LATEST_PATIENCE (20 * MILLISECOND)

static backlog *backlog_of(const flight *self) {
    return self->owner->queue.backlog;
}

static memory_budget *budget_of(const flight *self) {
    return backlog_of(self)->memory.budget;
}

static void on_pause_over(timer *fired) {
    subscriber_wake(OWNER_OF(fired, flight, pause)->owner);
}

static void on_transport_ready(transfer_waiter *woken) {
    flight *self = OWNER_OF(woken, flight, waiter);
    self->was_woken = true;
    subscriber_wake(self->owner);
}

void flight_init(flight *self, subscriber *owner, const preferences *asked) {
    *self = (flight){.owner = owner,
                     .preferences = asked,
                     .pause.fire = on_pause_over,
                     .waiter.wake = on_transport_ready};
    list_init(&self->claims);
}

void flight_free(flight *self) {
    flight_stop_waiting(self);
    budget_of(self)->pinned -= self->pinned;
    timer_cancel(&backlog_of(self)->service->timers, &self->pause);
}

void flight_set_window(flight *self, window_bounds window) {
    self->window = window;
}

void flight_note_window(flight *self, uint32_t window) {
    self->asked_window = window;
}

void flight_begin_session(flight *self) {
    self->session_start = self->settled = self->taken = self->sent;
    self->purge_through = self->purge_told = 0;
    self->asked_window = 0;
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

static int64_t present_millisecond(const flight *self) {
    return backlog_of(self)->service->now.steady / MILLISECOND;
}

static uint64_t settled_in_last_millisecond(const flight *self) {
    int64_t age = present_millisecond(self) - self->millisecond;
    return age == 0 ? self->settled_before_it : age == 1 ? self->settled_in_it : 0;
}

static void note_pace(flight *self, uint64_t settled) {
    self->settled_before_it = settled_in_last_millisecond(self);
    if (self->millisecond != present_millisecond(self)) self->settled_in_it = 0;
    self->millisecond = present_millisecond(self);
    self->settled_in_it += settled;
}

/* A worker's window is how many jobs it holds, and any other's is how many wait for its program. */
static uint64_t count_in_window(const flight *self) {
    return self->owner->is_worker ? self->count : MIN(self->count, self->sent - self->taken);
}

static void note_movement(flight *self) {
    self->moved = backlog_of(self)->service->now.steady;
}

static uint64_t latest_window(const flight *self) {
    int64_t still = backlog_of(self)->service->now.steady - self->moved;
    return count_in_window(self) && still > LATEST_PATIENCE ? 0 : self->asked_window;
}

/* Beyond the usual, it holds no more than the program has just handled in a millisecond, or for
 * newest values than the client asks for. */
static uint64_t window_events(const flight *self) {
    uint64_t wanted = self->preferences->latest_capacity ? latest_window(self)
                                                         : settled_in_last_millisecond(self);
    return MAX(self->window.usual, MIN(self->window.widest, wanted));
}

uint64_t flight_largest_batch(const flight *self) {
    return self->preferences->latest_capacity ? window_events(self) : self->window.usual;
}

uint64_t flight_window_room(const flight *self) {
    if (!self->owner->member.connection || !self->preferences->listening ||
        preferences_suspended(self->preferences) || self->bytes >= window_bytes(self) ||
        self->pinned >= pin_limit(self) || flight_is_paused(self) ||
        list_is_linked(&self->waiter.in_connection))
        return 0;
    uint64_t window = window_events(self);
    return window - MIN(window, count_in_window(self));
}

bool flight_may_send(flight *self, const claim *next) {
    connection *to = self->owner->member.connection;
    if (transfer_may_send(to, next->entry->frame_size)) return true;
    transfer_wait(to, &self->waiter, next->entry->frame_size);
    return false;
}

void flight_pass_turn(flight *self) {
    if (!self->was_woken || self->owner->supply->read) return;
    self->was_woken = false;
    transfer_pass(self->owner->member.connection);
}

void flight_stop_waiting(flight *self) {
    self->was_woken = false;
    list_remove(&self->waiter.in_connection);
}

void flight_pause(flight *self, int64_t delay) {
    runtime *service = backlog_of(self)->service;
    if (!flight_is_paused(self) || self->pause.at < clock_after(service->now.steady, delay))
        runtime_set_timer(service, &self->pause, delay);
}

void flight_resume(flight *self) {
    timer_cancel(&backlog_of(self)->service->timers, &self->pause);
    subscriber_wake(self->owner);
}

/* Reading waits for a good part of the window, so that what is read can be sent at once. */
uint64_t flight_read_room(const flight *self) {
    uint64_t bytes = window_bytes(self) - MIN(self->bytes, window_bytes(self));
    return bytes >= ack_every_bytes(self) ? bytes : 0;
}

/* Sending */

static bool can_follow(const claim *last, const claim *next) {
    return next && next->entry == last->entry && next->events.first > last->events.first &&
           next->qos.deadline == last->qos.deadline && next->redelivered == last->redelivered &&
           next->failures == last->failures &&
           (entry_is_dense(last->entry) ||
            next->events.first == last->events.first + last->events.count);
}

claim *flight_take(flight *self, uint64_t *quota, span *spans, size_t *count) {
    const queue *supply = &self->owner->supply->queue;
    claim *last = NULL, *next = queue_next(supply);
    if (!count_in_window(self)) note_movement(self);
    do {
        if (next->events.count > *quota) next = claim_split(next, (uint32_t)*quota);
        if (!next) break;
        last = next;
        claim_take(last);
        send_limit_note_sent(&self->owner->supply->send_limit, last);
        list_append(&self->claims, &last->in_flight);
        last->number = self->sent;
        self->sent += last->events.count;
        self->count += last->events.count;
        /* Its delivery says that it is purged. */
        if (claim_position(last) < supply->purged_until &&
            last->number == MAX(self->settled, self->purge_told))
            self->purge_told = self->sent;
        *quota -= last->events.count;
        spans[(*count)++] = last->events;
        next = queue_next(supply);
    } while (*quota && can_follow(last, next));
    return last;
}

void flight_note_delivery(flight *self, claim *last, const blob *batch) {
    last->window_bytes = (uint32_t)batch->size + DELIVERY_COST;
    /* A large copy is gone once it has been read, and until then transfer.h counts it. */
    bool passing = batch->size > LARGE_BATCH && !backlog_of(self)->service->options.local;
    last->copy_bytes = batch == last->entry->frame || passing ? 0 : (uint32_t)batch->size;
    self->bytes += last->window_bytes;
    self->pinned += pinned_by(last);
    budget_of(self)->pinned += pinned_by(last);
    memory_charge(&backlog_of(self)->memory, last->copy_bytes);
}

/* Under any limit in events, a late acknowledgement would hold events up or have them discarded.
 * But events in priority order come nearly one to a delivery, which is too often to ask. */
bool flight_wants_ack(flight *self, const claim *last, bool more_follow) {
    const backlog *home = backlog_of(self);
    self->bytes_since_asking += last->window_bytes;
    if (more_follow && self->window.widest > self->window.usual &&
        self->sent - self->sent_at_asking < window_events(self) / 2)
        return false;
    if (self->bytes_since_asking < ack_every_bytes(self) && self->window.usual == UINT64_MAX &&
        !home->tallies.limit && !home->settings->pacing_interval &&
        !memory_is_tight(budget_of(self)) && self->pinned < pin_limit(self) / 2)
        return false;
    self->bytes_since_asking = 0;
    self->sent_at_asking = self->sent;
    return true;
}

/* Settling */

static void release_window(flight *self, claim *sent) {
    self->bytes -= sent->window_bytes;
    self->pinned -= pinned_by(sent);
    budget_of(self)->pinned -= pinned_by(sent);
    memory_refund(&backlog_of(self)->memory, sent->copy_bytes);
    sent->window_bytes = sent->copy_bytes = 0;
}

static void remove_claim(flight *self, claim *sent) {
    release_window(self, sent);
    list_remove(&sent->in_flight);
    self->count -= sent->events.count;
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

ncs_status flight_check_ack(const flight *self, const Ncs__Ack *ack, bool after_restart,
                            ack_totals *totals) {
    *totals = (ack_totals){.settled = self->session_start + ack->settled,
                           .reported = {[DISCARD_EXPIRED] = ack->expired,
                                        [DISCARD_PURGED] = ack->purged,
                                        [DISCARD_UNREADABLE] = ack->unreadable}};
    uint64_t sent = self->sent - self->session_start;
    bool fits = ack->settled >= self->settled - self->session_start && ack->settled <= sent &&
                ack->taken <= sent;
    uint64_t handled = after_restart ? UINT64_MAX / 2 : ack->settled;
    for (int i = 0; i < DISCARD_REASONS; i++) {
        fits &= totals->reported[i] <= handled;
        handled -= totals->reported[i];
        totals->reported[i] += self->reported_before[i];
    }
    return fits ? NCS_OK : fail(NCS_PROTOCOL, "an acknowledgement does not fit what was sent");
}

void flight_settle(flight *self, const ack_totals *totals, uint64_t until) {
    until = MIN(until, totals->settled);
    for (claim *oldest;
         (oldest = LIST_FRONT(&self->claims, claim, in_flight)) && oldest->number < until;) {
        uint32_t count = (uint32_t)MIN(until - oldest->number, oldest->events.count);
        outcome result = next_outcome(self, totals->reported, &count);
        if (count == oldest->events.count)
            remove_claim(self, oldest);
        else
            self->count -= count;
        claim_settle(oldest, count, result, &self->owner->queue);
    }
    if (until > self->settled) note_movement(self);
    note_pace(self, until - MIN(until, self->settled));
    self->settled = MAX(self->settled, until);
}

claim *flight_take_out(flight *self, claim **next, uint64_t first, uint64_t end,
                       ncs_status *status) {
    while (*next && (*next)->number + (*next)->events.count <= first)
        *next = LIST_AFTER(&self->claims, *next, claim, in_flight);
    claim *found = *next;
    if (!found || found->number >= end || first >= end) return NULL;
    if (found->number < first && !claim_split(found, (uint32_t)(first - found->number)))
        found = NULL;
    if (found && found->events.count > end - found->number)
        found = claim_split(found, (uint32_t)(end - found->number));
    if (!found) {
        *status = fail_memory();
        return NULL;
    }
    *next = LIST_AFTER(&self->claims, found, claim, in_flight);
    remove_claim(self, found);
    return found;
}

void flight_note_taken(flight *self, uint64_t taken) {
    uint64_t before = MAX(self->taken, self->settled);
    self->taken = MAX(before, self->session_start + taken);
    if (self->taken == before) return;
    note_movement(self);
    for (list *at = self->claims.previous; at != &self->claims; at = at->previous) {
        claim *each = OWNER_OF(at, claim, in_flight);
        if (each->number + each->events.count <= before) break;
        if (each->number + each->events.count <= self->taken) release_window(self, each);
    }
}

void flight_discard_taken(flight *self) {
    claim *next = LIST_FRONT(&self->claims, claim, in_flight);
    ncs_status status = NCS_OK;
    for (claim *each; (each = flight_take_out(self, &next, 0, self->taken, &status));)
        claim_settle(each, each->events.count, DISCARD_LIMIT, NULL);
}

/* Without the memory to split a claim, all of it waits again, and the client skips what it has
 * seen. */
void flight_return(flight *self, uint64_t first) {
    for (claim *last; (last = LIST_BACK(&self->claims, claim, in_flight)) &&
                      last->number + last->events.count > first;) {
        if (last->number < first) claim_split(last, (uint32_t)(first - last->number));
        remove_claim(self, last);
        claim_put_back(last);
    }
    discard_before(&self->owner->queue, self->owner->queue.purged_until, DISCARD_PURGED);
}

void flight_rewind(flight *self, uint64_t received) {
    flight_return(self, received);
    self->sent = received;
    self->taken = MIN(self->taken, received);
    self->purge_through = MIN(self->purge_through, received);
    self->purge_told = MIN(self->purge_told, received);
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
    self->purge_told = MAX(self->purge_told, self->purge_through);
}
