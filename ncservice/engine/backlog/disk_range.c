/* Stretches. */
#include "ncservice/engine/backlog/disk_range.h"

#include <stdlib.h>

#include "ncservice/engine/channel/back_pressure.h"
#include "ncservice/engine/roles/consumer/consumer.h"

/* A stretch expires as a whole, so one of events with deadlines is kept short. */
enum { MAX_EXPIRING_EVENTS = 16384 };

bool queue_needs_index(const queue *self) {
    return self->consumer && !self->parked &&
           (self->limit || self->channel->ledger.limit || self->order == POLICY_PRIORITY ||
            self->order == POLICY_DEADLINE);
}

/* `place` is among the queue's claims, and `stretch_place` among its stretches. */
static stretch *insert(queue *owner, const stretch *like, list *place, list *stretch_place) {
    stretch *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = *like;
    if (!like->since) self->since = owner->channel->engine->now.steady;
    self->marker = (claim){.queue = owner, .state = CLAIM_ON_DISK, .terms.deadline = NEVER};
    list_insert_before(place, &self->marker.in_queue);
    list_insert_before(stretch_place, &self->in_stretches);
    budget_charge(owner->channel, sizeof *self);
    owner->channel->shelf.stretches++;
    owner->channel->shelf.replays += self->unmatched;
    return self;
}

ncs_status stretch_append(queue *owner, const stretch *like) {
    if (like->position >= like->until) return NCS_OK;
    if (!insert(owner, like, &owner->claims, &owner->stretches)) return fail_memory();
    owner->pending += like->count;
    if (like->unmatched) owner->replay_until = like->until;
    consumer_wake(owner->consumer);
    return NCS_OK;
}

ncs_status stretch_append_replay(queue *owner, uint64_t from) {
    owner->rematch_from = owner->channel->position;
    return stretch_append(owner, &(stretch){.row = from,
                                            .position = from,
                                            .until = owner->channel->position,
                                            .unmatched = true});
}

void stretch_take(stretch *self, uint64_t count) {
    count = MIN(count, self->count);
    self->count -= count;
    self->marker.queue->pending -= count;
    queue_changed(self->marker.queue);
}

static hole *holes_of(const queue *owner, size_t *count) {
    *count = owner->holes.size / sizeof(hole);
    return (hole *)(void *)owner->holes.data;
}

void queue_add_hole(queue *self, hole added) {
    buffer_append(&self->holes, &added, sizeof added);
    self->holes.failed = false;
}

bool queue_has_hole_at(const queue *self, uint64_t position) {
    size_t count = 0;
    const hole *all = holes_of(self, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].from <= position && position < all[i].until) return true;
    return false;
}

void queue_pass_holes(queue *self, uint64_t position) {
    size_t count = 0, kept = 0;
    hole *all = holes_of(self, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].until > position) all[kept++] = all[i];
    self->holes.size = kept * sizeof *all;
}

/* The stretch is not first in its queue. Its hole joins the last if nothing is owed between them.
 */
static void leave_hole(const stretch *self) {
    queue *owner = self->marker.queue;
    const claim *before = OWNER_OF(self->marker.in_queue.previous, claim, in_queue);
    uint64_t owed_until = before->entry ? entry_end(before->entry) : stretch_of(before)->until;
    size_t count = 0;
    hole *all = holes_of(owner, &count);
    if (count && owed_until <= all[count - 1].until && all[count - 1].until <= self->row)
        all[count - 1].until = self->until;
    else
        queue_add_hole(owner, (hole){self->row, self->until});
}

void stretch_discard(stretch *self, outcome reason) {
    queue *owner = self->marker.queue;
    if (&self->marker != LIST_FRONT(&owner->claims, claim, in_queue) &&
        (self->count || (self->unmatched && reason == DISCARD_PURGED))) {
        owner->disturbed_until = MAX(owner->disturbed_until, self->until);
        if (owner->channel->keeps_events && self->row < self->until) leave_hole(self);
    }
    outcome_record(owner, reason, self->count, NULL);
    queue_changed(owner);
    stretch_free(self);
    if (owner->consumer) consumer_wake(owner->consumer);
}

void stretch_free(stretch *self) {
    queue *owner = self->marker.queue;
    channel *home = owner->channel;
    heap_remove(&owner->expiring, &self->marker.in_expiring);
    list_remove(&self->marker.in_queue);
    list_remove(&self->in_stretches);
    home->shelf.stretches--;
    home->shelf.replays -= self->unmatched;
    budget_refund(home, sizeof *self);
    free(self);
    shelf_sweep_soon(home);
}

/* Folding. A row keeps the shares that it was written with, so a stretch may not reach over a place
 * where an event was taken out of turn. */

static bool can_fold(const claim *one) {
    return one->state == CLAIM_WAITING && !one->redelivered && !one->maybe_handled;
}

static bool can_extend(const stretch *self, int64_t deadline) {
    int64_t own = self->marker.terms.deadline;
    const queue *owner = self->marker.queue;
    if (self->unmatched || self->until < owner->disturbed_until ||
        self->position < owner->purged_until)
        return false;
    return deadline == NEVER ? own == NEVER : own != NEVER && self->count < MAX_EXPIRING_EVENTS;
}

static stretch *stretch_for(claim *first, int64_t deadline) {
    queue *owner = first->queue;
    claim *before = list_owner(&owner->claims, first->in_queue.previous, offsetof(claim, in_queue));
    if (before && !before->entry && can_extend(stretch_of(before), deadline))
        return stretch_of(before);
    list *next = &owner->stretches;
    while (next->previous != &owner->stretches &&
           OWNER_OF(next->previous, stretch, in_stretches)->position > claim_position(first))
        next = next->previous;
    stretch *added = insert(owner,
                            &(stretch){.row = first->entry->position,
                                       .position = claim_position(first),
                                       .since = first->entry->accepted.steady},
                            &first->in_queue, next);
    if (added) added->marker.terms.deadline = deadline;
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
        deadline = MAX(deadline, after->terms.deadline);
    }
    stretch *into = foldable ? stretch_for(first, deadline) : NULL;
    if (!into) return after;
    into->until = entry_end(batch);
    queue_expire_at(&into->marker, MAX(deadline, into->marker.terms.deadline));
    for (claim *each = first, *next; each != after; each = next) {
        next = LIST_AFTER(&batch->claims, each, claim, in_entry);
        into->count += each->events.count;
        claim_dissolve(each);
    }
    batch->folded = true;
    return after;
}

void stretch_fold(entry *batch) {
    for (claim *next = LIST_FRONT(&batch->claims, claim, in_entry); next;)
        next = fold_queue(batch, next);
}
