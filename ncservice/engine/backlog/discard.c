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

/* Newest values */

/* With no disk to move to, each rare key could keep a whole batch in memory. */
static bool must_copy_out(const claim *one) {
    const backlog *home = one->queue->backlog;
    const runtime *service = home->service;
    bool has_store = service->options.local ? home->keeps_events : service->host.durable != NULL;
    return one->entry->count > 1 && !has_store && !home->shared->scratch.storage &&
           !home->tallies.limit && home->memory.bytes > home->memory.budget->size / 16;
}

static void give_key(claim *one, latest_key *key) {
    if (must_copy_out(one)) claim_copy_out(one);
    queue_step_out(one);
    one->latest = latest_event_new(&one->queue->latest, key, one, claim_position(one));
    queue_line_up(one);
}

static latest_key *open_key(const claim *run, uint32_t index) {
    event_record event;
    key_buffer text;
    if (!entry_record(run->entry, run->events.first + index, &event)) return NULL;
    return latest_open_key(&run->queue->latest, source_key_of(run->entry->source, &event, &text));
}

/* Leaves a claim of its own to each event of the run that is the newest of its key. An event for
 * which there is no memory to do that is sent as in any other queue. */
static void sort_by_key(claim *run) {
    latest_keys *all = &run->queue->latest;
    latest_key *keys[BATCH_MAX_EVENTS];
    const uint32_t count = run->events.count;
    const uint64_t first = claim_position(run);
    for (uint32_t i = 0; i < count; i++) {
        keys[i] = open_key(run, i);
        if (keys[i] && run->state == CLAIM_WAITING)
            keys[i]->newest = MAX(keys[i]->newest, first + i);
    }
    for (uint32_t i = 0, superseded = 0; i < count; i++) {
        bool is_last = i + 1 == count;
        if (keys[i] && first + i < keys[i]->newest) {
            keys[i]->turn = MIN(keys[i]->turn, first + i);
            list_append(&all->changed, &keys[i]->in_changed);
            superseded++;
            if (is_last) claim_discard(run, superseded, false, OUTCOME_SUPERSEDED);
            continue;
        }
        if (superseded) claim_discard(run, superseded, false, OUTCOME_SUPERSEDED);
        superseded = 0;
        claim *own = is_last ? run : claim_split(run, 1);
        if (!own) break;
        if (keys[i]) give_key(own, keys[i]);
    }
    for (uint32_t i = 0; i < count; i++)
        if (keys[i]) latest_release_key(all, keys[i]);
}

/* A dead letter that an operator retries is old by nature, so it stays apart. */
void discard_note_new_claims(entry *batch, const queue *only) {
    if (!batch->source->backlog->latest_queues || (batch->repeat && !batch->original)) return;
    LIST_EACH (each, &batch->claims, claim, in_entry) {
        bool is_queued = each->state == CLAIM_WAITING || each->state == CLAIM_DELAYED;
        if (each->queue->latest.enabled && !each->latest && is_queued &&
            (!only || each->queue == only))
            sort_by_key(each);
    }
}

/* The newest event takes the place in line of those that it replaces, and waits for the rate. */
static void supersede(queue *target, latest_key *key) {
    latest_event *oldest = NULL;
    while ((oldest = LIST_FRONT(&key->unsent, latest_event, in_key)) &&
           oldest->position < key->newest) {
        key->turn = MIN(key->turn, oldest->turn);
        claim_discard(oldest->claim, 1, false, OUTCOME_SUPERSEDED);
    }
    if (oldest && oldest->position == key->newest) {
        claim *newest = oldest->claim;
        int64_t held_until = latest_held_until(&target->latest, key);
        queue_step_out(newest);
        oldest->turn = MIN(oldest->turn, key->turn);
        newest->qos.start = MAX(newest->qos.start, held_until);
        queue_line_up(newest);
    }
    key->turn = UINT64_MAX;
}

void discard_superseded(queue *target) {
    for (latest_key *key; (key = LIST_FRONT(&target->latest.changed, latest_key, in_changed));) {
        key->references++;
        supersede(target, key);
        list_remove(&key->in_changed);
        latest_release_key(&target->latest, key);
    }
}

/* Deadlines and limits */

bool discard_is_deferred(const queue *target) {
    return target->listener && target->listener->defers_discards(target);
}

/* The events in flight may take up the whole limit. Even then one waiting event stays, so that the
 * consumer ends on the one that the policy values most. Only discarding the newest spares none. */
static void discard_over_limit(queue *target, uint64_t limit) {
    bool newest_first = target->discard == POLICY_LIFO;
    while (target->victims.top && target->pending - target->maybe_handled > limit &&
           !queue_range_to_discard(target)) {
        claim *victim = OWNER_OF(target->victims.top, claim, in_victims);
        bool spares_one =
            !newest_first && heap_has_one(&target->victims) && !target->ranges.discarding.top;
        uint64_t excess = target->pending - target->maybe_handled - limit;
        uint32_t count = (uint32_t)MIN(victim->events.count - spares_one, excess);
        if (!count) return;
        claim_discard(victim, count, newest_first, DISCARD_LIMIT);
    }
}

static uint64_t count_on_disk(const queue *target) {
    uint64_t count = 0;
    LIST_EACH (each, &target->on_disk.ranges, disk_range, rows.in_reader) count += each->count;
    return count;
}

void discard_enforce(queue *target) {
    if (target->latest.enabled) discard_superseded(target);
    bool has_candidates = target->expiring.top || target->victims.top ||
                          target->ranges.expiring.top || target->ranges.discarding.top;
    if (!has_candidates || discard_is_deferred(target)) return;
    while (target->expiring.top) {
        claim *soonest = OWNER_OF(target->expiring.top, claim, in_expiring);
        if (soonest->qos.deadline > target->backlog->service->now.steady) break;
        discard_whole(soonest, DISCARD_EXPIRED);
    }
    /* The choice is put off while some of the candidates have no summary. A queue of newest values
     * makes none, and must keep within its limit while it reads. */
    if (target->latest.enabled)
        discard_over_limit(target, target->limit + count_on_disk(target));
    else if (!target->ranges.plain)
        discard_over_limit(target, target->limit);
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
