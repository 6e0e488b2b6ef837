/* Choosing what one queue discards. */
#include "ncservice/engine/discard.h"

#include "ncservice/engine/channel.h"
#include "ncservice/engine/stretch.h"

static void discard_whole(claim *victim, discard_reason reason) {
    if (victim->entry)
        claim_discard(victim, victim->events.count, false, reason);
    else
        stretch_discard(stretch_of(victim), reason);
}

void discard_enforce(queue *target) {
    while (target->expiring.top) {
        claim *soonest = OWNER_OF(target->expiring.top, claim, in_expiring);
        if (soonest->terms.deadline > target->channel->engine->now.steady) break;
        discard_whole(soonest, DISCARD_EXPIRED);
    }
    /* The choice is put off while some of the candidates are still being read in. */
    while (target->victims.top && !stretch_first(target) && target->pending > target->limit) {
        claim *victim = OWNER_OF(target->victims.top, claim, in_victims);
        uint32_t count = (uint32_t)MIN(victim->events.count, target->pending - target->limit);
        claim_discard(victim, count, target->discard == POLICY_LIFO, DISCARD_LIMIT);
    }
}

void discard_waiting(queue *target, discard_reason reason) {
    LIST_EACH (each, &target->claims, claim, in_queue)
        if (each->state != CLAIM_TAKEN) discard_whole(each, reason);
}
