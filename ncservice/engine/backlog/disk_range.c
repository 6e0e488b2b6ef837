/* Making and removing disk ranges, and the holes that they leave. */
#include "ncservice/engine/backlog/disk_range.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/range_tally.h"

/* `place` is among the queue's claims, and `range_place` among its ranges. */
static disk_range *insert(queue *owner, const disk_range *like, list *place, list *range_place) {
    backlog *home = owner->backlog;
    disk_range *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = *like;
    if (!like->since) self->since = home->service->now.steady;
    self->marker = (claim){.queue = owner, .state = CLAIM_ON_DISK, .qos.deadline = NEVER};
    queue_line_up_range(self);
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

disk_range *disk_range_insert(claim *before, const disk_range *like) {
    queue *owner = before->queue;
    disk_range *near = queue_range_near(owner, like->rows.from);
    list *next = near ? &near->rows.in_reader : &owner->on_disk.ranges;
    if (near && near->rows.from < like->rows.from) next = next->next;
    return insert(owner, like, &before->in_queue, next);
}

void disk_range_take(disk_range *self, uint64_t count, uint64_t sendable) {
    count = MIN(count, self->count);
    queue_step_out_range(self);
    self->count -= count;
    self->summary.sendable -= MIN(sendable, self->summary.sendable);
    self->summary.sendable = MIN(self->summary.sendable, self->count);
    queue_line_up_range(self);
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
    if (owner->holes.failed) owner->disturbed_until = MAX(owner->disturbed_until, added.until);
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
    holes_drop_before(owner, queue_settled_position(owner));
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
        (self->count || (self->rows.is_replay && reason == DISCARD_PURGED)) &&
        self->rows.from < self->rows.until)
        leave_hole(self);
    queue_record_outcome(owner, reason, self->count, NULL);
    queue_mark_changed(owner);
    disk_range_free(self);
    queue_wake(owner);
}

void disk_range_free(disk_range *self) {
    queue *owner = self->marker.queue;
    backlog *home = owner->backlog;
    if (self->counted && self->count) range_tally_restart(home);
    queue_step_out_range(self);
    if (owner->ranges.last_found == self)
        owner->ranges.last_found =
            LIST_AFTER(&owner->on_disk.ranges, self, disk_range, rows.in_reader);
    list_remove(&self->marker.in_queue);
    batch_log_remove_range(&home->log, &self->rows);
    memory_refund(&home->memory, sizeof *self);
    free(self);
    backlog_sweep_soon(home);
}
