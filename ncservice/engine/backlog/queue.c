/* A queue's heaps and counters.
 *
 * The claims of one queue never overlap, so trimming one keeps its place in every heap. */
#include "ncservice/engine/backlog/queue.h"

#include <stdlib.h>

static bool starts_before(const heap_node *one, const heap_node *other) {
    return OWNER_OF(one, claim, in_order)->qos.start < OWNER_OF(other, claim, in_order)->qos.start;
}

static bool expires_before(const heap_node *one, const heap_node *other) {
    return OWNER_OF(one, claim, in_expiring)->qos.deadline <
           OWNER_OF(other, claim, in_expiring)->qos.deadline;
}

static bool sent_before(const heap_node *one, const heap_node *other) {
    const claim *a = OWNER_OF(one, claim, in_order), *b = OWNER_OF(other, claim, in_order);
    return policy_sends_before(a->queue->order, &a->qos, claim_turn(a), &b->qos, claim_turn(b));
}

static bool discarded_before(const heap_node *one, const heap_node *other) {
    const claim *a = OWNER_OF(one, claim, in_victims), *b = OWNER_OF(other, claim, in_victims);
    return policy_discards_before(a->queue->discard, &a->qos, claim_position(a), &b->qos,
                                  claim_position(b));
}

/* The events before a range's position have been read. */
static policy_key within(const disk_range *self, policy_key named) {
    named.position = MAX(named.position, self->position);
    return named;
}

static policy_key range_first_sent(const disk_range *self) {
    return within(self, self->summary.first_sent);
}

policy_key range_first_discarded(const disk_range *self, policy rule) {
    return within(self, self->summary.first_discarded[rule]);
}

static policy_key claim_key(const claim *self) {
    return (policy_key){self->qos, claim_position(self)};
}

static bool range_sent_before(const heap_node *one, const heap_node *other) {
    const disk_range *a = OWNER_OF(one, disk_range, in_sending);
    const disk_range *b = OWNER_OF(other, disk_range, in_sending);
    return key_sent_before(a->marker.queue->order, range_first_sent(a), range_first_sent(b));
}

static bool range_goes_before(policy rule, const disk_range *one, const disk_range *other) {
    return key_discarded_before(rule, range_first_discarded(one, rule),
                                range_first_discarded(other, rule));
}

static bool range_discarded_before(const heap_node *one, const heap_node *other) {
    const disk_range *a = OWNER_OF(one, disk_range, in_discarding);
    return range_goes_before(a->marker.queue->discard, a,
                             OWNER_OF(other, disk_range, in_discarding));
}

static bool range_shortened_before(const heap_node *one, const heap_node *other) {
    const disk_range *a = OWNER_OF(one, disk_range, in_shortening);
    return range_goes_before(a->marker.queue->backlog->tallies.discard, a,
                             OWNER_OF(other, disk_range, in_shortening));
}

static bool range_expires_before(const heap_node *one, const heap_node *other) {
    return summary_deadline(&OWNER_OF(one, disk_range, in_expiring)->summary) <
           summary_deadline(&OWNER_OF(other, disk_range, in_expiring)->summary);
}

static bool range_starts_before(const heap_node *one, const heap_node *other) {
    return OWNER_OF(one, disk_range, in_starting)->summary.start <
           OWNER_OF(other, disk_range, in_starting)->summary.start;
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
                    .ranges = {.sending.before = range_sent_before,
                               .discarding.before = range_discarded_before,
                               .shortening.before = range_shortened_before,
                               .expiring.before = range_expires_before,
                               .starting.before = range_starts_before},
                    .timer.fire = listener ? listener->time_due : NULL};
    list_init(&self->claims);
    list_init(&self->staged);
    latest_init(&self->latest, home);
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
    latest_free(&self->latest);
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
    bool started = one->qos.start <= self->backlog->service->now.steady;
    if (one->latest) latest_note_unsent(&self->latest, one->latest, started);
    if (!started) {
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

void queue_line_up_range(disk_range *range) {
    claim *marker = &range->marker;
    queue *self = marker->queue;
    range_heaps *all = &self->ranges;
    const summary *events = &range->summary;
    range->uncounted = !range->counted && queue_is_counted(self, marker->maybe_handled);
    all->uncounted += range->uncounted;
    if (range->uncounted) all->uncounted_events += range->count;
    if (range_is_plain(range)) {
        all->plain++;
        heap_add(&all->sending, &range->in_sending);
        if (marker->qos.deadline == NEVER) return;
        heap_add(&self->expiring, &marker->in_expiring);
        fire_by(self, marker->qos.deadline);
        return;
    }

    self->sendable += events->sendable;
    /* Damage can use up its count early, and the rest of its rows must still be read. */
    if (events->sendable || !events->start) heap_add(&all->sending, &range->in_sending);
    if (events->start) {
        heap_add(&all->starting, &range->in_starting);
        fire_by(self, events->start);
    }
    if (marker->maybe_handled) {
        self->maybe_handled += range->count;
        return;
    }
    if (self->limit) heap_add(&all->discarding, &range->in_discarding);
    if (range->counted) heap_add(&all->shortening, &range->in_shortening);
    if (summary_deadline(events) != NEVER) heap_add(&all->expiring, &range->in_expiring);
    if (all->expiring.top) queue_watch_deadlines(self);
}

void queue_step_out_range(disk_range *range) {
    queue *self = range->marker.queue;
    range_heaps *all = &self->ranges;
    all->plain -= range_is_plain(range);
    all->uncounted -= range->uncounted;
    if (range->uncounted) all->uncounted_events -= range->count;
    if (range->marker.maybe_handled) self->maybe_handled -= range->count;
    self->sendable -= range->summary.sendable;
    heap_remove(&self->expiring, &range->marker.in_expiring);
    heap_remove(&all->sending, &range->in_sending);
    heap_remove(&all->discarding, &range->in_discarding);
    heap_remove(&all->shortening, &range->in_shortening);
    heap_remove(&all->expiring, &range->in_expiring);
    heap_remove(&all->starting, &range->in_starting);
}

void queue_line_up_ranges(queue *self) {
    LIST_EACH (each, &self->on_disk.ranges, disk_range, rows.in_reader) queue_step_out_range(each);
    LIST_EACH (each, &self->on_disk.ranges, disk_range, rows.in_reader) queue_line_up_range(each);
    if (queue_first_range(self)) queue_wake(self);
}

static void start_ranges(queue *self) {
    while (self->ranges.starting.top) {
        disk_range *first = OWNER_OF(self->ranges.starting.top, disk_range, in_starting);
        if (first->summary.start > self->backlog->service->now.steady) {
            fire_by(self, first->summary.start);
            break;
        }
        queue_step_out_range(first);
        summary_start(&first->summary, first->count);
        queue_line_up_range(first);
        queue_wake(self);
    }
}

void queue_start_due(queue *self) {
    start_ranges(self);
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
    if (!self->ranges.expiring.top) return;
    const disk_range *soonest = OWNER_OF(self->ranges.expiring.top, disk_range, in_expiring);
    if (queue_range_to_expire(self))
        queue_wake(self);
    else
        fire_by(self, summary_deadline(&soonest->summary));
}

void queue_set_limit(queue *self, uint64_t limit, policy discard) {
    bool reordered = !limit != !self->limit || (limit && discard != self->discard);
    self->limit = limit;
    self->discard = discard;
    /* Suppliers may have been waiting for discards that are no longer needed. */
    if (queue_first_range(self)) self->backlog->service->memory.room_was_made = true;
    if (!reordered) return;
    queue_line_up_ranges(self);
    self->victims.top = NULL;
    LIST_EACH (each, &self->claims, claim, in_queue) {
        each->in_victims = (heap_node){0};
        if (limit && each->entry && each->state != CLAIM_TAKEN && !each->maybe_handled)
            heap_add(&self->victims, &each->in_victims);
    }
}

/* Looking */

disk_range *queue_range_near(queue *self, uint64_t position) {
    const list *all = &self->on_disk.ranges;
    disk_range *at = self->ranges.last_found ? self->ranges.last_found : queue_first_range(self);
    if (!at) return NULL;
    while (position < at->rows.from && at->rows.in_reader.previous != all)
        at = OWNER_OF(at->rows.in_reader.previous, disk_range, rows.in_reader);
    while (position >= at->rows.until && at->rows.in_reader.next != all)
        at = OWNER_OF(at->rows.in_reader.next, disk_range, rows.in_reader);
    self->ranges.last_found = at;
    return at;
}

disk_range *queue_range_at(queue *self, uint64_t position) {
    disk_range *at = queue_range_near(self, position);
    return at && at->rows.from <= position && position < at->rows.until ? at : NULL;
}

bool queue_needs_summaries(const queue *self) {
    return self->listener && !self->parked &&
           (self->limit || self->backlog->tallies.limit || policy_reorders(self->order));
}

/* What may have been handled must be neither discarded nor the cause of a discard. */
bool queue_is_counted(const queue *self, bool maybe_handled) {
    const tallies *all = &self->backlog->tallies;
    return all->limit && self->listener && !self->parked && !self->read_only &&
           (!maybe_handled || all->rejects);
}

disk_range *queue_range_to_send(const queue *self) {
    if (!self->ranges.sending.top) return NULL;
    disk_range *first = OWNER_OF(self->ranges.sending.top, disk_range, in_sending);
    const claim *next = queue_top(self);
    return next && key_sent_before(self->order, claim_key(next), range_first_sent(first)) ? NULL
                                                                                          : first;
}

disk_range *queue_range_to_expire(const queue *self) {
    if (!self->ranges.expiring.top) return NULL;
    disk_range *first = OWNER_OF(self->ranges.expiring.top, disk_range, in_expiring);
    return summary_deadline(&first->summary) <= self->backlog->service->now.steady ? first : NULL;
}

disk_range *queue_range_to_discard(const queue *self) {
    if (!self->ranges.discarding.top || self->ranges.plain ||
        self->pending - self->maybe_handled <= self->limit)
        return NULL;
    /* Events that have expired go first, and may leave nothing over the limit. */
    disk_range *first = queue_range_to_expire(self);
    if (first) return first;
    first = OWNER_OF(self->ranges.discarding.top, disk_range, in_discarding);
    if (!self->victims.top) return first;
    policy_key victim = claim_key(OWNER_OF(self->victims.top, claim, in_victims));
    return key_discarded_before(self->discard, victim, range_first_discarded(first, self->discard))
               ? NULL
               : first;
}

claim *queue_next(const queue *self) {
    claim *next = queue_top(self);
    if (!next || !next->entry->frame || self->backlog->tallies.awaited) return NULL;
    if (!queue_first_range(self)) return next;
    if (self->ranges.plain && queue_needs_summaries(self)) return NULL;
    return queue_range_to_send(self) || queue_range_to_discard(self) ? NULL : next;
}

uint64_t queue_settled_position(const queue *self) {
    const claim *oldest = LIST_FRONT(&self->claims, claim, in_queue);
    return oldest ? claim_start(oldest) : self->backlog->committed;
}

uint64_t queue_settled_row(const queue *self) {
    const claim *oldest = LIST_FRONT(&self->claims, claim, in_queue);
    if (!oldest) return self->backlog->committed;
    return oldest->entry ? oldest->entry->position : claim_range(oldest)->rows.from;
}

bool queue_has_replacement(const queue *self, uint64_t position) {
    if (!self->latest.enabled) return false;
    LIST_EACH (each, &self->claims, claim, in_queue)
        if (each->latest && each->latest->turn < position) return true;
    return false;
}

uint64_t queue_count_before(const queue *self, uint64_t position) {
    uint64_t count = 0;
    LIST_EACH (each, &self->claims, claim, in_queue) {
        if (claim_start(each) >= position) break;
        count += claim_count(each);
    }
    return count;
}

static bool is_delayed(const claim *one) {
    return one->entry ? one->state == CLAIM_DELAYED
                      : !heap_is_linked(&claim_range(one)->in_sending);
}

int64_t queue_age(const queue *self, const claim *first_sent) {
    const claim *oldest = LIST_FRONT(&self->claims, claim, in_queue);
    /* Any number may be delayed, so the next in line stands in for the oldest behind them. */
    if (oldest && is_delayed(oldest)) {
        const disk_range *next = queue_range_to_send(self);
        oldest = first_sent ? first_sent : next ? &next->marker : queue_top(self);
    }
    if (!oldest || !self->pending) return 0;
    int64_t since = oldest->entry ? oldest->entry->accepted.steady : claim_range(oldest)->since;
    if (oldest->qos.start) since = MAX(since, oldest->qos.start);
    return MAX(0, self->backlog->service->now.steady - since);
}
