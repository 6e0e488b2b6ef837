/* Choosing the worker for each job: the one that has been ready longest, of those that want it. */
#include "ncservice/engine/roles/group/jobs.h"

#include "ncservice/engine/backlog/claim.h"

uint64_t jobs_settled_position(const worker *asking) {
    const queue *own = group_queue(asking->group);
    LIST_EACH (each, &own->claims, claim, in_queue)
        if (each->state != CLAIM_SET_ASIDE || !asking->variant ||
            set_aside_takers(each) & asking->variant->bit)
            return claim_start(each);
    return own->backlog->committed;
}

static void recall_next(group *owner) {
    if (list_is_empty(&owner->set_aside.heaps)) return;
    uint64_t ready = 0;
    LIST_EACH (each, &owner->ready, worker, in_ready)
        if (worker_room(each)) ready |= each->variant->bit;
    set_aside_recall_next(&owner->set_aside, ready);
}

/* Gives up the claim's first jobs. A dead letter that was retried becomes one again, as only an
 * operator discards those. False when out of memory. */
static bool give_up(group *owner, claim *next, uint32_t count, outcome reason) {
    if (!next->entry->repeat) {
        claim_discard(next, count, false, reason);
        return true;
    }
    claim *revived = count < next->events.count ? claim_split(next, count) : next;
    if (revived)
        retries_give_up(&owner->consumer.retries, revived,
                        reason == DISCARD_DISMISSED ? "no worker was ready, and the group is lax"
                                                    : "no worker subscribes to it");
    return revived != NULL;
}

/* An event with a start time is judged when that comes. */
void jobs_dismiss(group *owner) {
    for (claim *each; (each = queue_top(group_queue(owner)));)
        give_up(owner, each, each->events.count, DISCARD_DISMISSED);
}

/* Takes the claim's first jobs, as far as they have these takers, out of the way. False if they
 * must stay. */
static bool pass_over(group *owner, claim *next, uint64_t takers) {
    uint32_t count = 1;
    for (uint64_t theirs = 0; count < next->events.count; count++)
        if (!variants_find_takers(owner, next->entry, next->events.first + count, &theirs) ||
            theirs != takers)
            break;
    if (takers && !owner->lax) return set_aside_add(&owner->set_aside, next, count, takers);
    outcome unwanted = group_keeps_place(owner) ? DISCARD_KICKED : DISCARD_LAPSED;
    return give_up(owner, next, count, takers ? DISCARD_DISMISSED : unwanted);
}

/* With one variant, every job is for it, unless it dates from when there were others. */
static bool find_takers(group *owner, claim *next, uint64_t *takers) {
    *takers = owner->variant_bits;
    if (!(*takers & (*takers - 1)) && claim_position(next) >= owner->unmatched_until) return true;
    return variants_find_takers(owner, next->entry, next->events.first, takers);
}

static worker *find_worker(group *owner, const claim *job, uint64_t takers) {
    LIST_EACH (each, &owner->ready, worker, in_ready) {
        if (worker_room(each) && each->variant->bit & takers &&
            flight_may_send(&each->consumer.flight, job))
            return each;
        if (!worker_room(each)) worker_review_room(each);
    }
    return NULL;
}

void jobs_assign(group *owner) {
    while (!list_is_empty(&owner->ready)) {
        recall_next(owner);
        claim *next = subscriber_next(group_subscriber(owner));
        uint64_t takers = 0;
        if (!next || !find_takers(owner, next, &takers)) return;
        worker *chosen = find_worker(owner, next, takers);
        if (chosen)
            worker_send_job(chosen);
        else if (list_is_empty(&owner->ready) || !pass_over(owner, next, takers))
            return;
    }
}
