/* Choosing the claims that can fold, and the range that they join.
 *
 * A range reaches over rows, so each row within it must give exactly what the queue is still owed:
 * by the shares that it was written with, by an amendment, or by a hole. */
#include "ncservice/engine/backlog/folding.h"

#include "ncservice/engine/backlog/amendment.h"
#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/range_tally.h"

enum {
    /* A plain range expires as a whole, so one of events with deadlines is kept short. */
    MAX_EXPIRING_EVENTS = 16384,
    /* See summarized_length. */
    SHORTEST_RANGE = 256,
    LONGEST_FIRST_RANGE = 4096,
    MOST_RANGES_OF_A_LENGTH = 1024,
};

/* One queue's claims on one entry, which fold all together or not at all. */
typedef struct share {
    queue *queue;
    entry *entry;
    claim *first, *after;
    bool summarized, counted, from_replay;
    int64_t deadline; /* the last */
} share;

static claim *next_on_entry(const claim *one) {
    return LIST_AFTER(&one->entry->claims, one, claim, in_entry);
}

static share share_from(claim *first) {
    queue *owner = first->queue;
    share self = {.queue = owner,
                  .entry = first->entry,
                  .first = first,
                  .after = first,
                  .summarized = queue_needs_summaries(owner),
                  .counted = queue_is_counted(owner, first->maybe_handled),
                  .from_replay = first->entry->position < owner->replay_until,
                  .deadline = INT64_MIN};
    for (; self.after && self.after->queue == owner; self.after = next_on_entry(self.after))
        self.deadline = MAX(self.deadline, self.after->qos.deadline);
    return self;
}

/* Which claims */

/* A summary cannot tell that an event is in flight to another consumer, and so cannot be discarded
 * for MaxQueueLength. Its range would be read for it again and again. */
static bool is_in_flight_elsewhere(const claim *one) {
    return list_is_linked(&one->in_tally) && !one->queue->backlog->tallies.rejects &&
           one->entry->tallies[one->events.first]->in_flight;
}

static bool can_fold_claim(const share *self, const claim *one) {
    if (one->redelivered) return false;
    if (!self->summarized) return one->state == CLAIM_WAITING && !one->maybe_handled;
    return (one->state == CLAIM_WAITING || one->state == CLAIM_DELAYED) &&
           one->maybe_handled == self->first->maybe_handled && !is_in_flight_elsewhere(one);
}

static bool can_fold(const share *self) {
    if (self->entry->position < self->queue->disturbed_until || self->queue->latest.enabled)
        return false;
    if (self->from_replay && !self->summarized) return false;
    for (const claim *each = self->first; each != self->after; each = next_on_entry(each))
        if (!can_fold_claim(self, each)) return false;
    return true;
}

/* Over a limit, the next event to be discarded stays in memory. It may be waiting for other ranges
 * to be read, and if it folded meanwhile the choice would never be made. */
static bool has_next_victim(const entry *batch) {
    const tallies *all = &batch->source->backlog->tallies;
    if (!all->rejects && all->length > all->limit && all->victims.top) {
        uint64_t position = OWNER_OF(all->victims.top, tally, in_victims)->position;
        if (batch->position <= position && position < entry_end(batch)) return true;
    }
    LIST_EACH (each, &batch->claims, claim, in_entry) {
        const queue *owner = each->queue;
        if (owner->victims.top == &each->in_victims &&
            owner->pending - owner->maybe_handled > owner->limit)
            return true;
    }
    return false;
}

/* Which range */

/* A short range is quick to read for one event, and a long one saves reads for many. Ranges double
 * in length as a channel gets more of them, so their memory grows only with the logarithm of the
 * backlog. */
static uint64_t summarized_length(const backlog *home) {
    uint64_t affordable = home->memory.budget->size / 128 / sizeof(disk_range);
    uint64_t doublings = home->log.ranges / MAX(1, MIN(affordable, MOST_RANGES_OF_A_LENGTH));
    uint64_t first = MIN(home->memory.budget->size / 64 / sizeof(claim), LONGEST_FIRST_RANGE);
    return MAX(first, SHORTEST_RANGE) << MIN(doublings, 32);
}

static bool can_extend(const disk_range *range, const share *added) {
    const queue *owner = added->queue;
    if (range->rows.is_replay || range->rows.until < owner->disturbed_until ||
        (range->position < owner->purged_until && entry_end(added->entry) > owner->purged_until) ||
        (range->position < owner->replay_until && !added->from_replay))
        return false;
    if (range_is_plain(range) == added->summarized || range->counted != added->counted ||
        range->amended_only != added->from_replay ||
        range->marker.maybe_handled != added->first->maybe_handled)
        return false;
    if (added->summarized) return range->count < summarized_length(owner->backlog);
    int64_t own = range->marker.qos.deadline;
    return added->deadline == NEVER ? own == NEVER
                                    : own != NEVER && range->count < MAX_EXPIRING_EVENTS;
}

/* NULL when out of memory. */
static disk_range *range_for(const share *added) {
    claim *first = added->first;
    claim *before =
        list_owner(&added->queue->claims, first->in_queue.previous, offsetof(claim, in_queue));
    if (before && !before->entry && can_extend(claim_range(before), added))
        return claim_range(before);
    return disk_range_insert(first, &(disk_range){.rows.from = added->entry->position,
                                                  .position = claim_position(first),
                                                  .since = added->entry->accepted.steady,
                                                  .amended_only = added->from_replay,
                                                  .counted = added->counted});
}

/* Folding */

static void fold_claim(claim *one, disk_range *into, const share *whole) {
    into->count += one->events.count;
    if (whole->summarized)
        summary_add(&into->summary, one->queue->order, (policy_key){one->qos, claim_position(one)},
                    one->events.count, one->state == CLAIM_DELAYED);
    if (whole->counted) range_tally_add(one);
    if (one->maybe_handled) one->queue->maybe_handled -= one->events.count;
    claim_remove_from_tally(one);
    claim_dissolve(one);
}

static void fold(const share *self) {
    if (!can_fold(self)) return;
    if (self->from_replay) amend_share(self->queue, self->entry);
    if (self->entry->position < self->queue->disturbed_until ||
        !amendment_pack(self->queue, self->entry) ||
        (self->counted && !range_tally_prepare(self->entry)))
        return;
    disk_range *into = range_for(self);
    if (!into) return;

    queue_step_out_range(into);
    int64_t *deadline = &into->marker.qos.deadline;
    if (!self->summarized)
        *deadline = into->count ? MAX(*deadline, self->deadline) : self->deadline;
    into->marker.maybe_handled = self->first->maybe_handled;
    into->rows.until = entry_end(self->entry);
    for (claim *each = self->first, *next; each != self->after; each = next) {
        next = next_on_entry(each);
        fold_claim(each, into, self);
    }
    queue_line_up_range(into);
    self->entry->folded = true;
}

/* Returns whether it has passed over a queue that needs summaries. */
static bool fold_entry(entry *batch, bool only_plain) {
    bool passed = false;
    for (claim *next = LIST_FRONT(&batch->claims, claim, in_entry); next;) {
        share each = share_from(next);
        next = each.after;
        if (only_plain && each.summarized)
            passed = true;
        else
            fold(&each);
    }
    return passed;
}

bool folding_fold_plain(entry *batch) {
    return fold_entry(batch, true);
}

bool folding_is_due(const backlogs *all) {
    return all->claims * sizeof(claim) > all->service->memory.size / 8;
}

bool folding_fold_oldest(backlogs *all, bool *read_back) {
    LIST_EACH (each, &all->evicted, entry, in_line) {
        if (has_next_victim(each)) continue;
        *read_back |= each->folded;
        fold_entry(entry_retain(each), false);
        list_remove(&each->in_line);
        entry_release(each);
        return true;
    }
    return false;
}
