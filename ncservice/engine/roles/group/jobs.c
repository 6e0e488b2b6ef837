/* Giving a group's jobs to its workers. */
#include "ncservice/engine/roles/group/jobs.h"

#include <stdlib.h>

#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/delivery.h"
#include "ncservice/engine/roles/group/variant.h"

/* The jobs set aside for one set of variants. */
typedef struct job_line {
    list in_group;
    uint64_t takers;
    heap jobs;
} job_line;

static void free_line(job_line *old) {
    list_remove(&old->in_group);
    free(old);
}

void jobs_recall_all(group *team) {
    LIST_EACH (each, &team->lines, job_line, in_group) {
        while (each->jobs.top) claim_recall(OWNER_OF(each->jobs.top, claim, in_order));
        free_line(each);
    }
}

uint64_t jobs_settled_position(const consumer *worker) {
    const queue *own = &worker->team->holder->queue;
    LIST_EACH (each, &own->claims, claim, in_queue)
        if (each->state != CLAIM_SET_ASIDE || !worker->variant ||
            OWNER_OF(each->aside, job_line, jobs)->takers & worker->variant->bit)
            return claim_start(each);
    return own->channel->committed;
}

/* Of the jobs set aside that a ready worker takes, brings back the first if it is its turn. */
static void recall_next(group *team) {
    const heap *waiting = &team->holder->queue.waiting;
    heap_node *first = waiting->top;
    uint64_t ready = 0;
    if (list_is_empty(&team->lines)) return;
    LIST_EACH (each, &team->ready, consumer, in_ready)
        if (delivery_room(each)) ready |= each->variant->bit;
    LIST_EACH (each, &team->lines, job_line, in_group) {
        if (!each->jobs.top)
            free_line(each);
        else if (each->takers & ready && (!first || waiting->before(each->jobs.top, first)))
            first = each->jobs.top;
    }
    if (first != waiting->top) claim_recall(OWNER_OF(first, claim, in_order));
}

/* NULL when out of memory. */
static job_line *line_for(group *team, uint64_t takers) {
    LIST_EACH (each, &team->lines, job_line, in_group)
        if (each->takers == takers) return each;
    job_line *added = calloc(1, sizeof *added);
    if (!added) return NULL;
    *added = (job_line){.takers = takers, .jobs.before = team->holder->queue.waiting.before};
    list_append(&team->lines, &added->in_group);
    return added;
}

/* Takes the claim's first jobs, as far as they have these takers, out of the way. False if they
 * must stay: what is set aside cannot move to disk, and may take only a part of the memory. */
static bool pass_over(group *team, claim *next, uint64_t takers) {
    const queue *own = &team->holder->queue;
    uint32_t count = 1;
    for (uint64_t theirs = 0; count < next->events.count; count++)
        if (!variants_find_takers(team, next->entry, next->events.first + count, &theirs) ||
            theirs != takers)
            break;
    if (!takers || team->lax) {
        outcome unwanted = group_keeps_place(team) ? DISCARD_KICKED : DISCARD_LAPSED;
        claim_discard(next, count, false, takers ? DISCARD_DISMISSED : unwanted);
        return true;
    }
    uint64_t most = own->channel->engine->options.memory / 8 / (sizeof(claim) + sizeof(entry));
    job_line *line = own->claims_aside < most ? line_for(team, takers) : NULL;
    if (line && count < next->events.count) next = claim_split(next, count);
    if (line && next) claim_set_aside(next, &line->jobs);
    return line && next;
}

/* With one variant, every job is for it, unless it dates from when there were others. */
static bool find_takers(group *team, claim *next, uint64_t *takers) {
    *takers = team->variant_bits;
    if (!(*takers & (*takers - 1)) && claim_position(next) >= team->unmatched_until) return true;
    return variants_find_takers(team, next->entry, next->events.first, takers);
}

/* The one of those variants that has been ready longest. */
static consumer *find_worker(group *team, uint64_t takers) {
    LIST_EACH (each, &team->ready, consumer, in_ready) {
        if (!delivery_room(each))
            list_remove(&each->in_ready);
        else if (each->variant->bit & takers)
            return each;
    }
    return NULL;
}

void jobs_assign(group *team) {
    while (!list_is_empty(&team->ready)) {
        recall_next(team);
        claim *next = queue_next(&team->holder->queue);
        uint64_t takers = 0;
        if (!next || !find_takers(team, next, &takers)) return;
        consumer *worker = find_worker(team, takers);
        if (!worker) {
            if (list_is_empty(&team->ready) || !pass_over(team, next, takers)) return;
            continue;
        }
        list_remove(&worker->in_ready);
        if (delivery_send_one(worker) && delivery_room(worker))
            list_append(&team->ready, &worker->in_ready);
    }
}
