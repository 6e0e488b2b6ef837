/* A queue.
 *
 * The claims of one queue never overlap, so trimming one keeps its place in every heap. */
#include "ncservice/engine/backlog/queue.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/channel/back_pressure.h"
#include "ncservice/engine/channel/reading.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/group/variant.h"

/* Orders */

static queue *queue_of(const claim *one) {
    return one->queue;
}

static bool starts_before(const heap_node *one, const heap_node *other) {
    return OWNER_OF(one, claim, in_order)->terms.start <
           OWNER_OF(other, claim, in_order)->terms.start;
}

static bool expires_before(const heap_node *one, const heap_node *other) {
    return OWNER_OF(one, claim, in_expiring)->terms.deadline <
           OWNER_OF(other, claim, in_expiring)->terms.deadline;
}

static bool sent_before(const heap_node *one, const heap_node *other) {
    const claim *a = OWNER_OF(one, claim, in_order), *b = OWNER_OF(other, claim, in_order);
    return terms_send_before(queue_of(a)->order, &a->terms, claim_position(a), &b->terms,
                             claim_position(b));
}

static bool discarded_before(const heap_node *one, const heap_node *other) {
    const claim *a = OWNER_OF(one, claim, in_victims), *b = OWNER_OF(other, claim, in_victims);
    return terms_discard_before(queue_of(a)->discard, &a->terms, claim_position(a), &b->terms,
                                claim_position(b));
}

/* Places */

static void ring_by(queue *self, int64_t time) {
    if (!timer_is_set(&self->clock) || time < self->clock.at)
        timer_set(&self->channel->engine->timers, &self->clock, time);
}

/* Puts a claim that is in no heap among the delayed or the waiting. */
static void line_up(claim *one) {
    queue *self = queue_of(one);
    if (self->limit && !one->maybe_handled) heap_add(&self->victims, &one->in_victims);
    if (one->terms.deadline != NEVER && !one->maybe_handled) {
        heap_add(&self->expiring, &one->in_expiring);
        ring_by(self, one->terms.deadline);
    }
    if (one->terms.start > self->channel->engine->now.steady) {
        one->state = CLAIM_DELAYED;
        heap_add(&self->delayed, &one->in_order);
        ring_by(self, one->terms.start);
        return;
    }
    one->state = CLAIM_WAITING;
    heap_add(&self->waiting, &one->in_order);
    self->sendable += one->events.count;
    if (self->consumer) consumer_wake(self->consumer);
}

static void step_out(claim *one) {
    queue *self = queue_of(one);
    if (one->state == CLAIM_WAITING) self->sendable -= one->events.count;
    if (one->state == CLAIM_SET_ASIDE) {
        self->claims_aside--;
        heap_remove(one->aside, &one->in_order);
    }
    heap_remove(one->state == CLAIM_DELAYED ? &self->delayed : &self->waiting, &one->in_order);
    heap_remove(&self->victims, &one->in_victims);
    heap_remove(&self->expiring, &one->in_expiring);
    one->state = CLAIM_TAKEN;
}

static void on_clock(timer *fired) {
    queue *self = OWNER_OF(fired, queue, clock);
    discard_enforce(self);
    while (self->delayed.top) {
        claim *first = OWNER_OF(self->delayed.top, claim, in_order);
        if (first->terms.start > self->channel->engine->now.steady) {
            ring_by(self, first->terms.start);
            break;
        }
        step_out(first);
        line_up(first);
    }
}

void queue_watch_deadlines(queue *self) {
    if (self->expiring.top)
        ring_by(self, OWNER_OF(self->expiring.top, claim, in_expiring)->terms.deadline);
}

/* The queue's life */

void queue_init(queue *self, channel *home, consumer *reader) {
    *self = (queue){.channel = home,
                    .consumer = reader,
                    .ready = !reader,
                    .replay_since = INT64_MIN,
                    .order = home->settings->order_policy,
                    .delayed.before = starts_before,
                    .waiting.before = sent_before,
                    .victims.before = discarded_before,
                    .expiring.before = expires_before,
                    .clock.fire = on_clock};
    list_init(&self->claims);
    list_init(&self->staged);
    list_init(&self->stretches);
    list_append(&home->queues, &self->in_channel);
}

/* It must be in no heap that is still in use. */
static void free_claim(claim *old) {
    ledger_remove(old);
    budget_refund(queue_of(old)->channel, sizeof *old + old->copy_bytes);
    list_remove(&old->in_queue);
    list_remove(&old->in_flight);
    list_remove(&old->in_entry);
    entry_release(old->entry);
    free(old);
}

void queue_destroy(queue *self) {
    LIST_EACH (each, &self->stretches, stretch, in_stretches) stretch_free(each);
    reading_cancel(self);
    list_remove(&self->in_channel);
    timer_cancel(&self->channel->engine->timers, &self->clock);
    /* A view's filters point into its source's types, which may go with the last claim. */
    TABLE_EACH (each, &self->views, view, in_table) routing_clear(&each->routing);
    LIST_EACH (each, &self->claims, claim, in_queue) free_claim(each);
    LIST_EACH (each, &self->staged, claim, in_queue) free_claim(each);
    TABLE_EACH (each, &self->views, view, in_table) view_free(each);
    interest_free(&self->interest);
    buffer_free(&self->holes);
}

void queue_set_interest(queue *self, interest *wants, bool ready) {
    TABLE_EACH (each, &self->views, view, in_table) routing_clear(&each->routing);
    interest_free(&self->interest);
    self->interest = *wants;
    self->ready = ready;
    self->rematch_until = self->channel->position;
}

void queue_set_limit(queue *self, uint64_t limit, policy discard) {
    bool reordered = !limit != !self->limit || (limit && discard != self->discard);
    self->limit = limit;
    self->discard = discard;
    if (!reordered) return;
    self->victims.top = NULL;
    LIST_EACH (each, &self->claims, claim, in_queue) {
        each->in_victims = (heap_node){0};
        if (limit && each->entry && each->state != CLAIM_TAKEN && !each->maybe_handled)
            heap_add(&self->victims, &each->in_victims);
    }
}

void queue_forget(queue *self, const source *gone) {
    view_free(table_find(&self->views, &gone, sizeof(void *)));
    if (self->consumer && self->consumer->group) variants_forget(self->consumer->group, gone);
}

void queue_lower_sent_until(queue *self, uint64_t position) {
    if (position >= self->sent_until) return;
    self->sent_until = position;
    queue_changed(self);
    LIST_EACH (each, &self->claims, claim, in_queue) {
        if (!each->maybe_handled || claim_position(each) < position) continue;
        each->maybe_handled = false;
        self->maybe_handled -= each->events.count;
        if (each->state != CLAIM_TAKEN) claim_recall(each);
        ledger_add(each);
    }
}

uint64_t claim_start(const claim *self) {
    return self->entry ? claim_position(self) : stretch_of(self)->position;
}

uint64_t queue_settled_position(const queue *self) {
    const claim *oldest = LIST_FRONT(&self->claims, claim, in_queue);
    return oldest ? claim_start(oldest) : self->channel->committed;
}

int64_t queue_age(const queue *self) {
    const claim *oldest = LIST_FRONT(&self->claims, claim, in_queue);
    /* Any number may be delayed, so the next in line stands in for the oldest behind them. */
    if (oldest && oldest->state == CLAIM_DELAYED) {
        const claim *sent = LIST_FRONT(&self->consumer->flight, claim, in_flight);
        oldest = sent ? sent : queue_top(self);
    }
    if (!oldest || !self->pending) return 0;
    int64_t since = oldest->entry ? oldest->entry->accepted.steady : stretch_of(oldest)->since;
    if (oldest->terms.start) since = MAX(since, oldest->terms.start);
    return MAX(0, self->channel->engine->now.steady - since);
}

claim *queue_next(const queue *self) {
    claim *next = queue_top(self);
    const stretch *first = stretch_first(self);
    if (!next || !next->entry->frame) return NULL;
    return first && (queue_needs_index(self) || first->position < claim_position(next)) ? NULL
                                                                                        : next;
}

void queue_changed(queue *self) {
    if (self->consumer && self->channel->keeps_members)
        journal_mark_consumer(self->consumer, false);
}

void queue_expire_at(claim *marker, int64_t deadline) {
    queue *self = marker->queue;
    heap_remove(&self->expiring, &marker->in_expiring);
    marker->terms.deadline = deadline;
    if (deadline == NEVER) return;
    heap_add(&self->expiring, &marker->in_expiring);
    ring_by(self, deadline);
}

/* A claim's life */

claim *claim_new(view *from, entry *batch, span events, const terms *agreed) {
    claim *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (claim){.entry = entry_retain(batch),
                    .queue = from->queue,
                    .view = from,
                    .events = events,
                    .terms = *agreed};
    budget_charge(self->queue->channel, sizeof *self);
    list_append(&self->queue->staged, &self->in_queue);
    list_append(&batch->claims, &self->in_entry);
    queue_changed(self->queue);
    return self;
}

static bool is_staged_for(const claim *one, const queue *only) {
    return one->state == CLAIM_STAGED && (!only || one->queue == only);
}

void queue_commit(entry *batch, const queue *only, claim *before) {
    LIST_EACH (each, &batch->claims, claim, in_entry) {
        if (!is_staged_for(each, only)) continue;
        queue *self = each->queue;
        if (each->view->claims++ == 0 && list_is_empty(&self->stretches))
            each->view->floor = batch->sequence + each->events.first - 1;
        list_remove(&each->in_queue);
        list_insert_before(before ? &before->in_queue : &self->claims, &each->in_queue);
        self->pending += each->events.count;
        each->maybe_handled = claim_position(each) < self->sent_until;
        if (each->maybe_handled) self->maybe_handled += each->events.count;
        line_up(each);
        ledger_add(each);
    }
}

void queue_withdraw(entry *batch, const queue *only) {
    LIST_EACH (each, &batch->claims, claim, in_entry)
        if (is_staged_for(each, only)) free_claim(each);
}

void claim_withdraw(claim *self) {
    free_claim(self);
}

static void trim(claim *self, uint32_t count, bool last) {
    if (self->state == CLAIM_WAITING) queue_of(self)->sendable -= count;
    if (!last) self->events.first += count;
    self->events.count -= count;
}

claim *claim_split(claim *whole, uint32_t count) {
    claim *front =
        claim_new(whole->view, whole->entry, (span){whole->events.first, count}, &whole->terms);
    if (!front) return NULL;
    list_remove(&front->in_queue);
    list_remove(&front->in_entry);
    list_insert_before(&whole->in_queue, &front->in_queue);
    list_insert_before(&whole->in_entry, &front->in_entry);
    front->redelivered = whole->redelivered;
    front->maybe_handled = whole->maybe_handled;
    whole->view->claims++;
    trim(whole, count, false);
    front->state = whole->state;
    if (whole->state != CLAIM_TAKEN) line_up(front);
    if (list_is_linked(&whole->in_flight)) list_insert_before(&whole->in_flight, &front->in_flight);
    return front;
}

void claim_dissolve(claim *self) {
    step_out(self);
    self->view->claims--;
    free_claim(self);
}

void claim_take(claim *self) {
    step_out(self);
    ledger_note_flight(self, true);
}

void claim_put_back(claim *self) {
    line_up(self);
    ledger_note_flight(self, false);
}

void claim_set_aside(claim *self, heap *line) {
    queue *owner = queue_of(self);
    owner->sendable -= self->events.count;
    owner->claims_aside++;
    heap_remove(&owner->waiting, &self->in_order);
    self->state = CLAIM_SET_ASIDE;
    self->aside = line;
    heap_add(line, &self->in_order);
}

void claim_recall(claim *self) {
    step_out(self);
    line_up(self);
}

static void remove_events(claim *self, uint32_t count, bool last) {
    view *from = self->view;
    bool all = count == self->events.count;
    if (self->maybe_handled) from->queue->maybe_handled -= count;
    /* Only the oldest claim of all is known to be its source's oldest. Leaving the floor alone
     * otherwise is safe: it only makes the consumer remember a little more. */
    if ((all || !last) && self == LIST_FRONT(&from->queue->claims, claim, in_queue)) {
        from->floor = self->entry->sequence + self->events.first + count - 1;
    } else {
        from->queue->disturbed_until = MAX(from->queue->disturbed_until, entry_end(self->entry));
        journal_mark_share(from->queue, self->entry);
    }
    if (!all) {
        trim(self, count, last);
        return;
    }
    claim_state state = self->state;
    step_out(self);
    self->state = state; /* for the ledger */
    from->claims--;
    free_claim(self);
}

void claim_settle(claim *self, uint32_t count, outcome result, consumer *reporter) {
    outcome_record(queue_of(self), result, count, reporter);
    remove_events(self, count, false);
}

void claim_discard(claim *self, uint32_t count, bool last, outcome reason) {
    outcome_record(queue_of(self), reason, count, NULL);
    remove_events(self, count, last);
}
