/* OrderPolicy and DiscardPolicy: which of two events a policy sends first, and which it discards
 * first.
 *
 * To add a policy:
 *  1. Give it the next value in cdb/settings.h and a name in cdb/settings.c, and compare by it
 *     here. Raise POLICY_COUNT. An order policy also belongs in policy_reorders.
 *  2. A policy sees only an event's position and its event_qos. To compare by anything else, such
 *     as size, add that to event_qos.h and event_qos.c. Add it to event_qos_equal too, or unlike
 *     events are queued and discarded as one run.
 *  3. Describe it in docs/reference/configuration.md and docs/reference/quality-of-service.md.
 *
 * For a consumer to choose a discard policy as its own:
 *  4. Add it to ncs_discard in <ncs/consumer.h>. It must have the same number as in cdb/settings.h,
 *     as that number is sent unchanged in `discard_policy` of schemas/wire.proto.
 *  5. Raise the last value accepted, both in clients/c/consume.c and in roles/consumer/consumer.c.
 *  6. Append it to Discard in options.hpp, _records.py and Discard.java, and to the choices, the
 *     error and the help of --discard in clients/cli/commands/sub_options.c. */
#ifndef ENGINE_POLICY_H
#define ENGINE_POLICY_H

#include "cdb/settings.h"
#include "ncservice/engine/backlog/event_qos.h"

enum { POLICY_COUNT = POLICY_DEADLINE + 1 };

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
