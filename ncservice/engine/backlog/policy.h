/* OrderPolicy and DiscardPolicy: which of two events a policy sends first, and which it discards
 * first.
 *
 * To add a policy, give it a value in cdb/settings.h and a name in cdb/settings.c, and compare by
 * it here. For a consumer to choose it as its own, also add it to ncs_discard in <ncs/consumer.h>,
 * and raise the last policy that roles/consumer/consumer.c accepts. */
#ifndef ENGINE_POLICY_H
#define ENGINE_POLICY_H

#include "cdb/settings.h"
#include "ncservice/engine/backlog/event_qos.h"

/* Whether the first event is discarded before the second. Ties go to the older. */
static inline bool policy_discards_before(policy rule, const event_qos *one, uint64_t one_position,
                                          const event_qos *other, uint64_t other_position) {
    if (rule == POLICY_LIFO) return one_position > other_position;
    if (rule == POLICY_PRIORITY && one->priority != other->priority)
        return one->priority < other->priority;
    if (rule == POLICY_DEADLINE && one->deadline != other->deadline)
        return one->deadline < other->deadline;
    return one_position < other_position;
}

/* Whether the first event is sent before the second. Ties go to the older. */
static inline bool policy_sends_before(policy rule, const event_qos *one, uint64_t one_position,
                                       const event_qos *other, uint64_t other_position) {
    if (rule == POLICY_PRIORITY && one->priority != other->priority)
        return one->priority > other->priority;
    if (rule == POLICY_DEADLINE && one->deadline != other->deadline)
        return one->deadline < other->deadline;
    return one_position < other_position;
}

/* Whether this order policy may send events in another order than they arrived in. */
static inline bool policy_reorders(policy rule) {
    return rule == POLICY_PRIORITY || rule == POLICY_DEADLINE;
}

#endif
