/* A channel's ledger. */
#include "ncservice/engine/backlog/length_limit.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/queue.h"
#include "ncservice/engine/channel/back_pressure.h"

typedef struct tally {
    heap_node in_victims;
    const ledger *ledger;
    terms terms;
    uint64_t position;
    list claims;
    size_t in_flight;
} tally;

enum { TALLY_FOOTPRINT = sizeof(tally) + sizeof(void *) };

static bool discarded_before(const heap_node *one, const heap_node *other) {
    const tally *a = OWNER_OF(one, tally, in_victims), *b = OWNER_OF(other, tally, in_victims);
    return terms_discard_before(a->ledger->discard, &a->terms, a->position, &b->terms, b->position);
}

static channel *channel_of(const claim *one) {
    return one->queue->channel;
}

static tally **slot_of(const claim *one) {
    return &one->entry->tallies[one->events.first];
}

static void rank(ledger *self, tally *one) {
    if (one->in_flight)
        heap_remove(&self->victims, &one->in_victims);
    else if (!heap_is_linked(&one->in_victims))
        heap_add(&self->victims, &one->in_victims);
}

void ledger_add(claim *added) {
    channel *home = channel_of(added);
    if (!home->ledger.limit || !added->queue->consumer || added->queue->parked ||
        list_is_linked(&added->in_tally))
        return;
    /* What may have been handled must be neither discarded nor the cause of a discard. */
    if (added->maybe_handled && !home->ledger.rejects) return;
    /* It was staged, or folded, before the channel had the limit. */
    while (added->events.count > 1) {
        claim *first = claim_split(added, 1);
        if (!first) return;
        ledger_add(first);
    }
    entry *batch = added->entry;
    if (!batch->tallies) batch->tallies = calloc(batch->count, sizeof(void *));
    if (!batch->tallies) return;
    tally *own = *slot_of(added);
    if (!own) {
        own = *slot_of(added) = malloc(sizeof *own);
        if (!own) return;
        *own = (tally){
            .ledger = &home->ledger, .terms = added->terms, .position = claim_position(added)};
        list_init(&own->claims);
        budget_charge(home, TALLY_FOOTPRINT);
        home->ledger.length++;
    }
    list_append(&own->claims, &added->in_tally);
    own->in_flight += added->state == CLAIM_TAKEN;
    rank(&home->ledger, own);
}

void ledger_note_flight(claim *moved, bool taken) {
    if (!list_is_linked(&moved->in_tally)) return;
    tally *own = *slot_of(moved);
    own->in_flight = taken ? own->in_flight + 1 : own->in_flight - 1;
    rank(&channel_of(moved)->ledger, own);
}

void ledger_remove(claim *old) {
    if (!list_is_linked(&old->in_tally)) return;
    channel *home = channel_of(old);
    tally *own = *slot_of(old);
    list_remove(&old->in_tally);
    own->in_flight -= old->state == CLAIM_TAKEN;
    if (!list_is_empty(&own->claims)) {
        rank(&home->ledger, own);
        return;
    }
    heap_remove(&home->ledger.victims, &own->in_victims);
    home->ledger.length--;
    budget_refund(home, TALLY_FOOTPRINT);
    *slot_of(old) = NULL;
    free(own);
}

void ledger_retune(channel *home) {
    ledger *self = &home->ledger;
    uint64_t limit = (uint64_t)home->settings->max_queue_length;
    bool rebuilt = !limit != !self->limit || self->discard != home->settings->discard_policy ||
                   self->rejects != home->settings->reject_new_events;
    self->limit = limit;
    self->victims.before = discarded_before;
    if (!rebuilt) return;
    LIST_EACH (owner, &home->queues, queue, in_channel) ledger_remove_queue(owner);
    self->discard = home->settings->discard_policy;
    self->rejects = home->settings->reject_new_events;
    LIST_EACH (owner, &home->queues, queue, in_channel) ledger_add_queue(owner);
}

void ledger_add_queue(queue *owner) {
    if (!owner->channel->ledger.limit) return;
    LIST_EACH (each, &owner->claims, claim, in_queue)
        if (each->entry) ledger_add(each);
}

void ledger_remove_queue(queue *owner) {
    LIST_EACH (each, &owner->claims, claim, in_queue) ledger_remove(each);
}

/* Whether some consumer's events are still being read in. */
static bool is_incomplete(const channel *home) {
    if (!home->shelf.stretches) return false;
    LIST_EACH (each, &home->queues, queue, in_channel)
        if (each->consumer && !each->parked && !list_is_empty(&each->stretches)) return true;
    return false;
}

uint64_t ledger_room(const channel *home) {
    const ledger *self = &home->ledger;
    if (!self->limit || !self->rejects) return UINT64_MAX;
    if (is_incomplete(home)) return 0;
    return self->limit - MIN(self->length + (home->position - home->committed), self->limit);
}

void ledger_enforce(channel *home) {
    ledger *self = &home->ledger;
    if (!self->limit || self->rejects || self->length <= self->limit || is_incomplete(home)) return;
    LIST_EACH (each, &home->queues, queue, in_channel)
        if (discard_is_put_off(each)) return;
    /* The tally stays on top until its last claim takes it away. As at a consumer's own limit, the
     * events in flight never cost the last one that waits. */
    while (self->length > self->limit && self->victims.top &&
           (self->discard == POLICY_LIFO || !heap_has_one(&self->victims))) {
        const tally *victim = OWNER_OF(self->victims.top, tally, in_victims);
        claim_discard(LIST_FRONT(&victim->claims, claim, in_tally), 1, false, DISCARD_LIMIT);
    }
}
