/* Choosing what one queue discards. */
#include "ncservice/engine/backlog/discard.h"

#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/delivery.h"

static void discard_whole(claim *victim, outcome reason) {
    if (victim->entry)
        claim_discard(victim, victim->events.count, false, reason);
    else
        stretch_discard(stretch_of(victim), reason);
}

bool discard_is_put_off(const queue *target) {
    const consumer *reader = target->consumer;
    return reader && target->channel->keeps_events && member_is_awaiting(&reader->member) &&
           delivery_window_room(reader);
}

/* The events in flight may take up the whole limit. Even then one waiting event stays, so that the
 * consumer ends on the one that the policy values most. Only discarding the newest spares none. */
static void discard_over_limit(queue *target) {
    bool newest_first = target->discard == POLICY_LIFO;
    while (target->victims.top && target->pending - target->maybe_handled > target->limit) {
        claim *victim = OWNER_OF(target->victims.top, claim, in_victims);
        bool spares_one = !newest_first && heap_has_one(&target->victims);
        uint64_t excess = target->pending - target->maybe_handled - target->limit;
        uint32_t count = (uint32_t)MIN(victim->events.count - spares_one, excess);
        if (!count) return;
        claim_discard(victim, count, newest_first, DISCARD_LIMIT);
    }
}

void discard_enforce(queue *target) {
    if ((!target->expiring.top && !target->victims.top) || discard_is_put_off(target)) return;
    while (target->expiring.top) {
        claim *soonest = OWNER_OF(target->expiring.top, claim, in_expiring);
        if (soonest->terms.deadline > target->channel->engine->now.steady) break;
        discard_whole(soonest, DISCARD_EXPIRED);
    }
    /* The choice is put off while some of the candidates are still being read in. */
    if (!stretch_first(target)) discard_over_limit(target);
    queue_watch_deadlines(target);
}

static bool can_discard_before(const claim *one, uint64_t position) {
    if (one->entry) return one->state != CLAIM_TAKEN && !one->maybe_handled;
    const stretch *range = stretch_of(one);
    return !range->unmatched && range->until <= position &&
           range->position >= one->queue->sent_until;
}

void discard_before(queue *target, uint64_t position, outcome reason) {
    LIST_EACH (each, &target->claims, claim, in_queue) {
        if (claim_start(each) >= position) break;
        if (can_discard_before(each, position)) discard_whole(each, reason);
    }
}
