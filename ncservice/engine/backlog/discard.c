/* Finds the pending events, in memory or on disk, that a queue must discard. */
#include "ncservice/engine/backlog/discard.h"

#include "ncservice/engine/backlog/amendment.h"
#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/disk_range.h"

static void discard_whole(claim *victim, outcome reason) {
    if (victim->entry)
        claim_discard(victim, victim->events.count, false, reason);
    else
        disk_range_discard(claim_range(victim), reason);
}

/* Deadlines and limits */

bool discard_is_deferred(const queue *target) {
    return target->listener && target->listener->defers_discards(target);
}

/* The events in flight may take up the whole limit. Even then one waiting event stays, so that the
 * consumer ends on the one that the policy values most. Only discarding the newest spares none. */
static void discard_over_limit(queue *target) {
    bool newest_first = target->discard == POLICY_LIFO;
    while (target->victims.top && target->pending - target->maybe_handled > target->limit &&
           !queue_range_to_discard(target)) {
        claim *victim = OWNER_OF(target->victims.top, claim, in_victims);
        bool spares_one =
            !newest_first && heap_has_one(&target->victims) && !target->ranges.discarding.top;
        uint64_t excess = target->pending - target->maybe_handled - target->limit;
        uint32_t count = (uint32_t)MIN(victim->events.count - spares_one, excess);
        if (!count) return;
        claim_discard(victim, count, newest_first, DISCARD_LIMIT);
    }
}

void discard_enforce(queue *target) {
    bool has_candidates = target->expiring.top || target->victims.top ||
                          target->ranges.expiring.top || target->ranges.discarding.top;
    if (!has_candidates || discard_is_deferred(target)) return;
    while (target->expiring.top) {
        claim *soonest = OWNER_OF(target->expiring.top, claim, in_expiring);
        if (soonest->qos.deadline > target->backlog->service->now.steady) break;
        discard_whole(soonest, DISCARD_EXPIRED);
    }
    /* The choice is put off while some of the candidates have no summary. */
    if (!target->ranges.plain) discard_over_limit(target);
    if (queue_range_to_discard(target)) queue_wake(target);
    queue_watch_deadlines(target);
}

/* Purges */

static bool can_discard_before(const claim *one, uint64_t position) {
    if (one->entry) return one->state != CLAIM_TAKEN && !one->maybe_handled;
    const disk_range *range = claim_range(one);
    return !range->rows.is_replay && range->rows.until <= position &&
           range->position >= one->queue->sent_until;
}

void discard_before(queue *target, uint64_t position, outcome reason) {
    LIST_EACH (each, &target->claims, claim, in_queue) {
        if (claim_start(each) >= position) break;
        if (can_discard_before(each, position)) discard_whole(each, reason);
    }
}

/* Out of memory an event stays, and a consumer that would misread it finds it unreadable. */
static bool is_purged(entry *batch, uint32_t index) {
    event_record event;
    return entry_record(batch, index, &event) &&
           source_is_purged(batch->source, event.offer, batch->position);
}

void discard_purged_of_claim(claim *target) {
    if (target->state == CLAIM_STAGED || target->state == CLAIM_TAKEN || target->maybe_handled)
        return;
    for (bool is_last = false; !is_last;) {
        bool purged = is_purged(target->entry, target->events.first);
        uint32_t count = 1;
        while (count < target->events.count &&
               is_purged(target->entry, target->events.first + count) == purged)
            count++;
        is_last = count == target->events.count;
        if (purged)
            claim_discard(target, count, false, DISCARD_PURGED);
        else if (!is_last && !claim_split(target, count))
            return;
    }
}

void discard_purged_of_entry(entry *batch) {
    if (!batch->source->backlog->has_purged) return;
    LIST_EACH (each, &batch->claims, claim, in_entry) discard_purged_of_claim(each);
}

/* A whole queue */

ncs_status discard_for_replay(queue *target, const disk_range *replay) {
    const claim *last = LIST_BACK(&target->claims, claim, in_queue);
    ncs_status status = disk_range_append(target, replay);
    if (status) return status;
    amendments_forget(target);
    for (bool done = !last; !done;) {
        claim *each = LIST_FRONT(&target->claims, claim, in_queue);
        done = each == last;
        if (each->entry) {
            claim_remove_from_tally(each);
            claim_dissolve(each);
        } else {
            disk_range_free(claim_range(each));
        }
    }
    target->pending = target->retrying = target->maybe_handled = target->purged_until = 0;
    target->holes.size = 0;
    target->rewinds++;
    TABLE_EACH (each, &target->sources, queue_source, in_table)
        each->floor = each->floor_in_write = each->floor_stored = 0;
    queue_mark_changed(target);
    return NCS_OK;
}

void discard_queue(queue *target) {
    amendments_forget(target);
    for (disk_range *each; (each = queue_first_range(target));) disk_range_free(each);
    LIST_EACH (each, &target->claims, claim, in_queue) claim_free(each);
    LIST_EACH (each, &target->staged, claim, in_queue) claim_free(each);
    queue_free(target);
}
