/* Choosing what one queue discards. */
#include "ncservice/engine/discard.h"

#include "ncservice/engine/channel.h"

void discard_enforce(queue *target) {
    while (target->expiring.top) {
        claim *soonest = OWNER_OF(target->expiring.top, claim, in_expiring);
        if (soonest->terms.deadline > target->channel->engine->now.steady) break;
        claim_discard(soonest, soonest->events.count, false, DISCARD_EXPIRED);
    }
    while (target->victims.top && target->pending > target->limit) {
        claim *victim = OWNER_OF(target->victims.top, claim, in_victims);
        uint32_t count = (uint32_t)MIN(victim->events.count, target->pending - target->limit);
        claim_discard(victim, count, target->discard == POLICY_LIFO, DISCARD_LIMIT);
    }
}

void discard_waiting(queue *target, discard_reason reason) {
    LIST_EACH (each, &target->claims, claim, in_queue)
        if (each->state != CLAIM_TAKEN) claim_discard(each, each->events.count, false, reason);
}
