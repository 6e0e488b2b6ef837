/* Making and removing disk ranges, and folding claims into them. */
#include "ncservice/engine/backlog/disk_range.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/claim.h"

/* A range expires as a whole, so one of events with deadlines is kept short. */
enum { MAX_EXPIRING_EVENTS = 16384 };

/* `place` is among the queue's claims, and `range_place` among its ranges. */
static disk_range *insert(queue *owner, const disk_range *like, list *place, list *range_place) {
    backlog *home = owner->backlog;
    disk_range *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = *like;
    if (!like->since) self->since = home->service->now.steady;
    self->marker = (claim){.queue = owner, .state = CLAIM_ON_DISK, .qos.deadline = NEVER};
    list_insert_before(place, &self->marker.in_queue);
    batch_log_add_range(&home->log, &self->rows, range_place);
    memory_charge(&home->memory, sizeof *self);
    return self;
}

ncs_status disk_range_append(queue *owner, const disk_range *like) {
    if (like->position >= like->rows.until) return NCS_OK;
    if (!insert(owner, like, &owner->claims, &owner->on_disk.ranges)) return fail_memory();
    owner->pending += like->count;
    if (like->rows.is_replay) owner->replay_until = like->rows.until;
    queue_wake(owner);
    return NCS_OK;
}

ncs_status disk_range_append_replay(queue *owner, uint64_t from, uint64_t until) {
    return disk_range_append(
        owner,
        &(disk_range){.rows = {.from = from, .until = until, .is_replay = true}, .position = from});
}

void disk_range_take(disk_range *self, uint64_t count) {
    count = MIN(count, self->count);
    self->count -= count;
    self->marker.queue->pending -= count;
    queue_mark_changed(self->marker.queue);
}

/* Holes */

static hole *holes_of(const queue *owner, size_t *count) {
    *count = owner->holes.size / sizeof(hole);
    return (hole *)(void *)owner->holes.data;
}

void holes_add(queue *owner, hole added) {
    buffer_append(&owner->holes, &added, sizeof added);
    owner->holes.failed = false;
}

bool holes_cover(const queue *owner, uint64_t position) {
    size_t count = 0;
    const hole *all = holes_of(owner, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].from <= position && position < all[i].until) return true;
    return false;
}

void holes_drop_before(queue *owner, uint64_t position) {
    size_t count = 0, kept = 0;
    hole *all = holes_of(owner, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].until > position) all[kept++] = all[i];
    owner->holes.size = kept * sizeof *all;
}

/* The range is not first in its queue. Its hole joins the last if nothing is owed between them. */
static void leave_hole(const disk_range *self) {
    queue *owner = self->marker.queue;
    const claim *before = OWNER_OF(self->marker.in_queue.previous, claim, in_queue);
    uint64_t owed_until =
        before->entry ? entry_end(before->entry) : claim_range(before)->rows.until;
    size_t count = 0;
    hole *all = holes_of(owner, &count);
    if (count && owed_until <= all[count - 1].until && all[count - 1].until <= self->rows.from)
        all[count - 1].until = self->rows.until;
    else
        holes_add(owner, (hole){self->rows.from, self->rows.until});
}

/* Removing */

void disk_range_discard(disk_range *self, outcome reason) {
    queue *owner = self->marker.queue;
    if (&self->marker != LIST_FRONT(&owner->claims, claim, in_queue) &&
        (self->count || (self->rows.is_replay && reason == DISCARD_PURGED))) {
        owner->disturbed_until = MAX(owner->disturbed_until, self->rows.until);
        if (owner->backlog->keeps_events && self->rows.from < self->rows.until) leave_hole(self);
    }
    queue_record_outcome(owner, reason, self->count, NULL);
    queue_mark_changed(owner);
    disk_range_free(self);
    queue_wake(owner);
}

void disk_range_free(disk_range *self) {
    queue *owner = self->marker.queue;
    backlog *home = owner->backlog;
    heap_remove(&owner->expiring, &self->marker.in_expiring);
    list_remove(&self->marker.in_queue);
    batch_log_remove_range(&home->log, &self->rows);
    memory_refund(&home->memory, sizeof *self);
    free(self);
    backlog_sweep_soon(home);
}

/* Folding. A row keeps the shares that it was written with, so a range may not reach over a place
 * where an event was taken out of turn. */

static bool can_fold(const claim *one) {
    return one->state == CLAIM_WAITING && !one->redelivered && !one->maybe_handled;
}

static bool can_extend(const disk_range *self, int64_t deadline) {
    int64_t own = self->marker.qos.deadline;
    const queue *owner = self->marker.queue;
    if (self->rows.is_replay || self->rows.until < owner->disturbed_until ||
        self->position < owner->purged_until)
        return false;
    return deadline == NEVER ? own == NEVER : own != NEVER && self->count < MAX_EXPIRING_EVENTS;
}

static disk_range *range_for(claim *first, int64_t deadline) {
    queue *owner = first->queue;
    claim *before = list_owner(&owner->claims, first->in_queue.previous, offsetof(claim, in_queue));
    if (before && !before->entry && can_extend(claim_range(before), deadline))
        return claim_range(before);

    list *next = &owner->on_disk.ranges;
    while (next->previous != &owner->on_disk.ranges &&
           OWNER_OF(next->previous, disk_range, rows.in_reader)->position > claim_position(first))
        next = next->previous;
    disk_range like = {.rows.from = first->entry->position,
                       .position = claim_position(first),
                       .since = first->entry->accepted.steady};
    disk_range *added = insert(owner, &like, &first->in_queue, next);
    if (added) added->marker.qos.deadline = deadline;
    return added;
}

/* Folds all of one queue's claims on the entry or none, and returns the claim that follows them. */
static claim *fold_queue(entry *batch, claim *first) {
    queue *owner = first->queue;
    bool foldable = !queue_needs_index(owner) &&
                    batch->position >= MAX(owner->disturbed_until, owner->replay_until);
    int64_t deadline = INT64_MIN;
    claim *after = first;
    for (; after && after->queue == owner;
         after = LIST_AFTER(&batch->claims, after, claim, in_entry)) {
        foldable &= can_fold(after);
        deadline = MAX(deadline, after->qos.deadline);
    }
    disk_range *into = foldable ? range_for(first, deadline) : NULL;
    if (!into) return after;

    into->rows.until = entry_end(batch);
    queue_expire_at(into, MAX(deadline, into->marker.qos.deadline));
    for (claim *each = first, *next; each != after; each = next) {
        next = LIST_AFTER(&batch->claims, each, claim, in_entry);
        into->count += each->events.count;
        claim_dissolve(each);
    }
    batch->folded = true;
    return after;
}

void disk_range_fold(entry *batch) {
    for (claim *next = LIST_FRONT(&batch->claims, claim, in_entry); next;)
        next = fold_queue(batch, next);
}
