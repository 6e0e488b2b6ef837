/* Keeping set-aside jobs in order, by who can take them. */
#include "ncservice/engine/roles/group/set_aside.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/claim.h"

typedef struct job_heap {
    list in_set_aside;
    uint64_t takers;
    heap jobs;
} job_heap;

void set_aside_init(set_aside *self, queue *jobs) {
    self->queue = jobs;
    list_init(&self->heaps);
}

static void free_heap(job_heap *old) {
    list_remove(&old->in_set_aside);
    free(old);
}

/* NULL when out of memory. */
static job_heap *heap_for(set_aside *self, uint64_t takers) {
    LIST_EACH (each, &self->heaps, job_heap, in_set_aside)
        if (each->takers == takers) return each;
    job_heap *added = malloc(sizeof *added);
    if (!added) return NULL;
    *added = (job_heap){.takers = takers, .jobs.before = self->queue->waiting.before};
    list_append(&self->heaps, &added->in_set_aside);
    return added;
}

bool set_aside_add(set_aside *self, claim *next, uint32_t count, uint64_t takers) {
    uint64_t most = self->queue->backlog->memory.budget->size / 8 / (sizeof(claim) + sizeof(entry));
    job_heap *into = self->queue->claims_aside < most ? heap_for(self, takers) : NULL;
    if (into && count < next->events.count) next = claim_split(next, count);
    if (into && next) claim_set_aside(next, &into->jobs);
    return into && next;
}

void set_aside_recall_next(set_aside *self, uint64_t ready) {
    const heap *waiting = &self->queue->waiting;
    heap_node *first = waiting->top;
    LIST_EACH (each, &self->heaps, job_heap, in_set_aside) {
        if (!each->jobs.top)
            free_heap(each);
        else if (each->takers & ready && (!first || waiting->before(each->jobs.top, first)))
            first = each->jobs.top;
    }
    if (first != waiting->top) claim_recall(OWNER_OF(first, claim, in_order));
}

void set_aside_recall_all(set_aside *self) {
    LIST_EACH (each, &self->heaps, job_heap, in_set_aside) {
        while (each->jobs.top) claim_recall(OWNER_OF(each->jobs.top, claim, in_order));
        free_heap(each);
    }
}

uint64_t set_aside_takers(const claim *job) {
    return OWNER_OF(job->aside, job_heap, jobs)->takers;
}
