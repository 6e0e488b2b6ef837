/* Enforcing MaxQueueLength across a channel's queues. */
#include "ncservice/engine/backlog/length_limit.h"

#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/discard.h"

void length_limit_add_queue(queue *owner) {
    if (!owner->backlog->tallies.limit) return;
    LIST_EACH (each, &owner->claims, claim, in_queue)
        if (each->entry) claim_add_to_tally(each);
}

void length_limit_remove_queue(queue *owner) {
    LIST_EACH (each, &owner->claims, claim, in_queue) claim_remove_from_tally(each);
}

void length_limit_configure(backlog *home) {
    tallies *all = &home->tallies;
    const settings *values = home->settings;
    uint64_t limit = (uint64_t)values->max_queue_length;
    bool rebuilt = !limit != !all->limit || all->discard != values->discard_policy ||
                   all->rejects != values->reject_new_events;
    all->limit = limit;
    if (!rebuilt) return;
    LIST_EACH (each, &home->queues, queue, in_backlog) length_limit_remove_queue(each);
    all->discard = values->discard_policy;
    all->rejects = values->reject_new_events;
    LIST_EACH (each, &home->queues, queue, in_backlog) length_limit_add_queue(each);
}

/* Whether some consumer's events are still being read in, and so are not yet counted. */
static bool is_incomplete(const backlog *home) {
    if (!home->log.ranges) return false;
    LIST_EACH (each, &home->queues, queue, in_backlog)
        if (each->listener && !each->parked && queue_first_range(each)) return true;
    return false;
}

uint64_t length_limit_room(const backlog *home) {
    const tallies *all = &home->tallies;
    if (!all->limit || !all->rejects) return UINT64_MAX;
    if (is_incomplete(home)) return 0;
    return all->limit - MIN(all->length + (home->position - home->committed), all->limit);
}

void length_limit_enforce(backlog *home) {
    tallies *all = &home->tallies;
    if (!all->limit || all->rejects || all->length <= all->limit || is_incomplete(home)) return;
    LIST_EACH (each, &home->queues, queue, in_backlog)
        if (discard_is_deferred(each)) return;
    /* The tally stays on top until its last claim takes it away. As at a consumer's own limit, the
     * events in flight never cost the last one that waits. */
    while (all->length > all->limit && all->victims.top &&
           (all->discard == POLICY_LIFO || !heap_has_one(&all->victims))) {
        const tally *victim = OWNER_OF(all->victims.top, tally, in_victims);
        claim_discard(LIST_FRONT(&victim->claims, claim, in_tally), 1, false, DISCARD_LIMIT);
    }
}

void length_limit_enforce_all(backlog *home) {
    LIST_EACH (each, &home->queues, queue, in_backlog) discard_enforce(each);
    length_limit_enforce(home);
}
