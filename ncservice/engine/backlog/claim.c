/* Moves pending events through their queue, keeping the channel's length and the stored state in
 * step. */
#include "ncservice/engine/backlog/claim.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/amendment.h"

/* Tallies */

static tally **tally_slot(const claim *self) {
    return &self->entry->tallies[self->events.first];
}

static bool is_also_on_disk(const claim *self) {
    return self->entry->on_disk && self->entry->on_disk[self->events.first];
}

void claim_add_to_tally(claim *self) {
    tallies *all = &self->queue->backlog->tallies;
    if (!queue_is_counted(self->queue, self->maybe_handled) || list_is_linked(&self->in_tally))
        return;
    /* A claim has several events if it was made before the channel had the limit. */
    while (self->events.count > 1) {
        claim *first = claim_split(self, 1);
        if (!first) return;
        claim_add_to_tally(first);
    }
    entry *batch = self->entry;
    if (!batch->tallies) batch->tallies = calloc(batch->count, sizeof(void *));
    if (batch->tallies)
        tally_add(all, tally_slot(self), &self->in_tally, self->state == CLAIM_TAKEN,
                  is_also_on_disk(self), &self->qos, claim_position(self));
}

void claim_remove_from_tally(claim *self) {
    if (list_is_linked(&self->in_tally))
        tally_remove(tally_slot(self), &self->in_tally, self->state == CLAIM_TAKEN,
                     is_also_on_disk(self));
}

/* Making and freeing */

claim *claim_new(queue_source *from, entry *batch, span events, const event_qos *qos) {
    claim *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (claim){.entry = entry_retain(batch),
                    .queue = from->queue,
                    .from = from,
                    .events = events,
                    .qos = *qos};
    memory_charge(&self->queue->backlog->memory, sizeof *self);
    self->queue->backlog->shared->claims++;
    list_append(&self->queue->staged, &self->in_queue);
    list_append(&batch->claims, &self->in_entry);
    queue_mark_changed(self->queue);
    return self;
}

/* The claim may have been what kept the others on its entry from folding. */
static void offer_to_fold(const claim *self) {
    if (!self->entry->frame)
        list_append(&self->queue->backlog->shared->evicted, &self->entry->in_line);
}

void claim_free(claim *self) {
    if (self->latest) latest_event_free(&self->queue->latest, self->latest);
    claim_remove_from_tally(self);
    memory_refund(&self->queue->backlog->memory, sizeof *self + self->copy_bytes);
    self->queue->backlog->shared->claims--;
    offer_to_fold(self);
    list_remove(&self->in_queue);
    list_remove(&self->in_flight);
    list_remove(&self->in_entry);
    entry_release(self->entry);
    blob_release(self->reason);
    free(self);
}

static bool is_staged_for(const claim *one, const queue *only) {
    return one->state == CLAIM_STAGED && (!only || one->queue == only);
}

void claims_commit(entry *batch, const queue *only, claim *before) {
    LIST_EACH (each, &batch->claims, claim, in_entry) {
        if (!is_staged_for(each, only)) continue;
        queue *owner = each->queue;
        if (each->from->claims++ == 0 && !queue_first_range(owner))
            each->from->floor = batch->sequence + each->events.first - 1;
        list_remove(&each->in_queue);
        list_insert_before(before ? &before->in_queue : &owner->claims, &each->in_queue);
        owner->pending += each->events.count;
        each->maybe_handled = claim_position(each) < owner->sent_until;
        if (each->maybe_handled) owner->maybe_handled += each->events.count;
        queue_line_up(each);
        claim_add_to_tally(each);
    }
}

void claims_withdraw(entry *batch, const queue *only) {
    LIST_EACH (each, &batch->claims, claim, in_entry)
        if (is_staged_for(each, only)) claim_free(each);
}

static void trim(claim *self, uint32_t count, bool last) {
    if (self->state == CLAIM_WAITING) self->queue->sendable -= count;
    if (!last) self->events.first += count;
    if (!last) self->number += count;
    self->events.count -= count;
}

claim *claim_split(claim *whole, uint32_t count) {
    claim *front =
        claim_new(whole->from, whole->entry, (span){whole->events.first, count}, &whole->qos);
    if (!front) return NULL;
    list_remove(&front->in_queue);
    list_remove(&front->in_entry);
    list_insert_before(&whole->in_queue, &front->in_queue);
    list_insert_before(&whole->in_entry, &front->in_entry);
    front->redelivered = whole->redelivered;
    front->maybe_handled = whole->maybe_handled;
    front->last_try = whole->last_try;
    front->dying = whole->dying;
    front->failures = whole->failures;
    front->reason = whole->reason ? blob_retain(whole->reason) : NULL;
    front->number = whole->number;
    whole->from->claims++;
    trim(whole, count, false);
    front->state = whole->state;
    if (whole->state != CLAIM_TAKEN) queue_line_up(front);
    if (list_is_linked(&whole->in_flight)) list_insert_before(&whole->in_flight, &front->in_flight);
    return front;
}

void claim_copy_out(claim *self) {
    entry *whole = self->entry, *own = entry_copy_event(whole, self->events.first);
    if (!own) return;
    list_remove(&self->in_entry);
    list_append(&own->claims, &self->in_entry);
    self->entry = own;
    self->events.first = 0;
    entry_release(whole);
}

void claim_dissolve(claim *self) {
    queue_step_out(self);
    self->from->claims--;
    claim_free(self);
}

/* Sending */

void claim_take(claim *self) {
    queue_step_out(self);
    if (self->latest) latest_note_sent(&self->queue->latest, self->latest);
    if (list_is_linked(&self->in_tally)) tally_note_flight(*tally_slot(self), true);
}

void claim_put_back(claim *self) {
    offer_to_fold(self);
    queue_line_up(self);
    if (list_is_linked(&self->in_tally)) tally_note_flight(*tally_slot(self), false);
}

void claim_set_aside(claim *self, heap *aside) {
    queue *owner = self->queue;
    owner->sendable -= self->events.count;
    owner->claims_aside++;
    heap_remove(&owner->waiting, &self->in_order);
    self->state = CLAIM_SET_ASIDE;
    self->aside = aside;
    heap_add(aside, &self->in_order);
}

void claim_recall(claim *self) {
    queue_step_out(self);
    queue_line_up(self);
}

/* How many of its events lie before `sent_until` is unknown if that is inside it. Then the range
 * becomes a plain one, so that it is read again. */
static void review_range(disk_range *range, uint64_t sent_until) {
    if (!range->marker.maybe_handled || range->rows.until <= sent_until) return;
    queue_step_out_range(range);
    range->marker.maybe_handled = false;
    if (range->position < sent_until) range->summary = (summary){0};
    queue_line_up_range(range);
}

void claims_lower_sent_until(queue *owner, uint64_t position) {
    if (position >= owner->sent_until) return;
    owner->sent_until = position;
    queue_mark_changed(owner);
    LIST_EACH (each, &owner->claims, claim, in_queue) {
        if (!each->entry) review_range(claim_range(each), position);
        if (!each->entry || !each->maybe_handled || claim_position(each) < position) continue;
        each->maybe_handled = false;
        owner->maybe_handled -= each->events.count;
        if (each->state != CLAIM_TAKEN) claim_recall(each);
        claim_add_to_tally(each);
    }
}

/* Failures */

void claim_set_failures(claim *self, uint32_t failures) {
    if (failures && !self->failures) self->queue->retrying += self->events.count;
    self->failures = failures;
    self->redelivered = true;
}

void claim_store_failures(claim *self) {
    if (self->queue->backlog->keeps_events) amend_share(self->queue, self->entry);
}

/* Ending */

static bool is_whole_share(const claim *self) {
    const list *all = &self->entry->claims;
    const claim *before = list_owner(all, self->in_entry.previous, offsetof(claim, in_entry));
    const claim *after = LIST_AFTER(all, self, claim, in_entry);
    return (!before || before->queue != self->queue) && (!after || after->queue != self->queue);
}

static void remove_events(claim *self, uint32_t count, bool last) {
    queue *owner = self->queue;
    bool all = count == self->events.count;
    if (self->maybe_handled) owner->maybe_handled -= count;
    if (self->failures) owner->retrying -= count;
    /* Only the oldest claim of all is known to be its source's oldest. Leaving the floor alone
     * otherwise is safe: it only makes the consumer remember a little more. */
    if ((all || !last) && self == LIST_FRONT(&owner->claims, claim, in_queue)) {
        self->from->floor = self->entry->sequence + self->events.first + count - 1;
    } else if (all && is_whole_share(self)) {
        amend_emptied_share(owner, self->entry);
    } else {
        amend_share(owner, self->entry);
    }
    if (!all) {
        trim(self, count, last);
        return;
    }
    claim_remove_from_tally(self);
    claim_dissolve(self);
}

void claim_settle(claim *self, uint32_t count, outcome result, queue *reporter) {
    queue *owner = self->queue;
    if (result == OUTCOME_HANDLED)
        owner->passed_until = MAX(owner->passed_until, claim_position(self) + count);
    queue_record_outcome(owner, result, count, reporter);
    remove_events(self, count, false);
}

void claim_discard(claim *self, uint32_t count, bool last, outcome reason) {
    queue_record_outcome(self->queue, reason, count, NULL);
    remove_events(self, count, last);
}
