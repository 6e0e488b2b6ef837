/* A queue's heaps and counters.
 *
 * The claims of one queue never overlap, so trimming one keeps its place in every heap. */
#include "ncservice/engine/backlog/queue.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/policy.h"

static bool starts_before(const heap_node *one, const heap_node *other) {
    return OWNER_OF(one, claim, in_order)->qos.start < OWNER_OF(other, claim, in_order)->qos.start;
}

static bool expires_before(const heap_node *one, const heap_node *other) {
    return OWNER_OF(one, claim, in_expiring)->qos.deadline <
           OWNER_OF(other, claim, in_expiring)->qos.deadline;
}

static bool sent_before(const heap_node *one, const heap_node *other) {
    const claim *a = OWNER_OF(one, claim, in_order), *b = OWNER_OF(other, claim, in_order);
    return policy_sends_before(a->queue->order, &a->qos, claim_position(a), &b->qos,
                               claim_position(b));
}

static bool discarded_before(const heap_node *one, const heap_node *other) {
    const claim *a = OWNER_OF(one, claim, in_victims), *b = OWNER_OF(other, claim, in_victims);
    return policy_discards_before(a->queue->discard, &a->qos, claim_position(a), &b->qos,
                                  claim_position(b));
}

/* Life */

void queue_init(queue *self, backlog *home, uint64_t id, const queue_listener *listener) {
    *self = (queue){.backlog = home,
                    .listener = listener,
                    .id = id,
                    .order = home->settings->order_policy,
                    .delayed.before = starts_before,
                    .waiting.before = sent_before,
                    .victims.before = discarded_before,
                    .expiring.before = expires_before,
                    .timer.fire = listener ? listener->time_due : NULL};
    list_init(&self->claims);
    list_init(&self->staged);
    list_append(&home->queues, &self->in_backlog);
    batch_log_add_reader(&home->log, &self->on_disk);
}

void queue_free(queue *self) {
    list_remove(&self->in_backlog);
    list_remove(&self->in_due);
    list_remove(&self->on_disk.in_log);
    timer_cancel(&self->backlog->service->timers, &self->timer);
    TABLE_EACH (each, &self->sources, queue_source, in_table) queue_forget_source(self, each->id);
    buffer_free(&self->holes);
}

queue_source *queue_find_source(const queue *self, uint32_t source_id) {
    return table_find(&self->sources, &source_id, sizeof source_id);
}

queue_source *queue_open_source(queue *self, uint32_t source_id) {
    queue_source *found = queue_find_source(self, source_id);
    if (found) return found;
    found = malloc(sizeof *found);
    if (!found) return NULL;
    *found = (queue_source){.queue = self, .id = source_id};
    if (table_add(&self->sources, &found->in_table, found, &found->id, sizeof found->id))
        return found;
    free(found);
    return NULL;
}

void queue_forget_source(queue *self, uint32_t source_id) {
    queue_source *old = queue_find_source(self, source_id);
    if (old) table_remove(&self->sources, &old->in_table);
    free(old);
}

/* Outcomes */

void queue_record_outcome(queue *self, outcome result, uint64_t count, queue *reporter) {
    self->pending -= count;
    if (!self->listener || !count) return;
    bool discarded = result < DISCARD_REASONS;
    if (discarded) self->listener->discarding(self, result, reporter != NULL);
    self->outcomes[result] += count;
    queue_mark_changed(self);
    if (!reporter) {
        queue_wake(self);
        return;
    }
    if (discarded) self->reported[result] += count;
    if (reporter == self) return;
    /* A worker has figures of its own beside its group's. */
    reporter->outcomes[result] += count;
    if (discarded) reporter->reported[result] += count;
}

void queue_record_unqueued(queue *self, outcome reason, uint64_t count) {
    self->pending += count;
    queue_record_outcome(self, reason, count, NULL);
}

/* Order */

static void fire_by(queue *self, int64_t time) {
    if (!timer_is_set(&self->timer) || time < self->timer.at)
        timer_set(&self->backlog->service->timers, &self->timer, time);
}

void queue_line_up(claim *one) {
    queue *self = one->queue;
    if (self->limit && !one->maybe_handled) heap_add(&self->victims, &one->in_victims);
    if (one->qos.deadline != NEVER && !one->maybe_handled) {
        heap_add(&self->expiring, &one->in_expiring);
        fire_by(self, one->qos.deadline);
    }
    if (one->qos.start > self->backlog->service->now.steady) {
        one->state = CLAIM_DELAYED;
        heap_add(&self->delayed, &one->in_order);
        fire_by(self, one->qos.start);
        return;
    }
    one->state = CLAIM_WAITING;
    heap_add(&self->waiting, &one->in_order);
    self->sendable += one->events.count;
    queue_wake(self);
}

void queue_step_out(claim *one) {
    queue *self = one->queue;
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

void queue_start_due(queue *self) {
    while (self->delayed.top) {
        claim *first = OWNER_OF(self->delayed.top, claim, in_order);
        if (first->qos.start > self->backlog->service->now.steady) {
            fire_by(self, first->qos.start);
            break;
        }
        queue_step_out(first);
        queue_line_up(first);
    }
}

void queue_watch_deadlines(queue *self) {
    if (self->expiring.top)
        fire_by(self, OWNER_OF(self->expiring.top, claim, in_expiring)->qos.deadline);
}

void queue_expire_at(disk_range *range, int64_t deadline) {
    claim *marker = &range->marker;
    queue *self = marker->queue;
    heap_remove(&self->expiring, &marker->in_expiring);
    marker->qos.deadline = deadline;
    if (deadline == NEVER) return;
    heap_add(&self->expiring, &marker->in_expiring);
    fire_by(self, deadline);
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

/* Looking */

bool queue_needs_index(const queue *self) {
    return self->listener && !self->parked &&
           (self->limit || self->backlog->tallies.limit || policy_reorders(self->order));
}

claim *queue_next(const queue *self) {
    claim *next = queue_top(self);
    const disk_range *first = queue_first_range(self);
    if (!next || !next->entry->frame) return NULL;
    if (first && (queue_needs_index(self) || first->position < claim_position(next))) return NULL;
    return next;
}

uint64_t queue_settled_position(const queue *self) {
    const claim *oldest = LIST_FRONT(&self->claims, claim, in_queue);
    return oldest ? claim_start(oldest) : self->backlog->committed;
}

uint64_t queue_count_before(const queue *self, uint64_t position) {
    uint64_t count = 0;
    LIST_EACH (each, &self->claims, claim, in_queue) {
        if (claim_start(each) >= position) break;
        count += claim_count(each);
    }
    return count;
}

int64_t queue_age(const queue *self, const claim *first_sent) {
    const claim *oldest = LIST_FRONT(&self->claims, claim, in_queue);
    /* Any number may be delayed, so the next in line stands in for the oldest behind them. */
    if (oldest && oldest->state == CLAIM_DELAYED)
        oldest = first_sent ? first_sent : queue_top(self);
    if (!oldest || !self->pending) return 0;
    int64_t since = oldest->entry ? oldest->entry->accepted.steady : claim_range(oldest)->since;
    if (oldest->qos.start) since = MAX(since, oldest->qos.start);
    return MAX(0, self->backlog->service->now.steady - since);
}
