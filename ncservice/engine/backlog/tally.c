/* Counts the queues that still hold each event, and keeps those events in DiscardPolicy order. */
#include "ncservice/engine/backlog/tally.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/policy.h"

enum { TALLY_FOOTPRINT = sizeof(tally) + sizeof(void *) };

static bool discarded_before(const heap_node *one, const heap_node *other) {
    const tally *a = OWNER_OF(one, tally, in_victims), *b = OWNER_OF(other, tally, in_victims);
    return policy_discards_before(a->all->discard, &a->qos, a->position, &b->qos, b->position);
}

void tallies_init(tallies *self, memory_account *memory) {
    *self = (tallies){.memory = memory, .victims.before = discarded_before};
}

static void rank(tally *self) {
    if (self->in_flight)
        heap_remove(&self->all->victims, &self->in_victims);
    else if (!heap_is_linked(&self->in_victims))
        heap_add(&self->all->victims, &self->in_victims);
}

void tally_add(tallies *all, tally **slot, list *node, bool in_flight, bool on_disk,
               const event_qos *qos, uint64_t position) {
    tally *self = *slot;
    if (!self) {
        self = *slot = malloc(sizeof *self);
        if (!self) return;
        *self = (tally){.all = all, .qos = *qos, .position = position};
        list_init(&self->claims);
        memory_charge(all->memory, TALLY_FOOTPRINT);
        all->count++;
        all->length += !on_disk;
    }
    list_append(&self->claims, node);
    self->in_flight += in_flight;
    rank(self);
}

void tally_note_flight(tally *self, bool in_flight) {
    self->in_flight = in_flight ? self->in_flight + 1 : self->in_flight - 1;
    rank(self);
}

void tally_remove(tally **slot, list *node, bool in_flight, bool on_disk) {
    tally *self = *slot;
    list_remove(node);
    self->in_flight -= in_flight;
    if (!list_is_empty(&self->claims)) {
        rank(self);
        return;
    }
    heap_remove(&self->all->victims, &self->in_victims);
    self->all->count--;
    self->all->length -= !on_disk;
    memory_refund(self->all->memory, TALLY_FOOTPRINT);
    *slot = NULL;
    free(self);
}
