/* A summary of the events in a disk range: which of them is sent first, which each policy discards
 * first, and when the next one starts. With it a queue knows which range to read, and when.
 *
 * Reading the first part of a range leaves its summary as it is. So a summary is a bound: no event
 * of the range comes earlier than it says, but the event that it names may be gone. */
#ifndef ENGINE_SUMMARY_H
#define ENGINE_SUMMARY_H

#include "ncservice/engine/backlog/policy.h"

/* All that a policy sees of an event. */
typedef struct policy_key {
    event_qos qos;
    uint64_t position;
} policy_key;

/* Zeroed, it is of no events. */
typedef struct summary {
    bool has_events;
    uint64_t sendable;     /* the events that are not delayed */
    policy_key first_sent; /* of those */
    policy_key first_sent_once_started;
    int64_t start; /* the earliest of the delayed events, or 0 */
    policy_key first_discarded[POLICY_COUNT];
} summary;

/* Adds a run of events, whose first is `added`. `order` is the same each time. */
void summary_add(summary *self, policy order, policy_key added, uint32_t count, bool delayed);
/* Its start time has come, so any of its `count` events may be sendable. */
void summary_start(summary *self, uint64_t count);

static inline int64_t summary_deadline(const summary *self) {
    return self->first_discarded[POLICY_DEADLINE].qos.deadline;
}

static inline bool key_sent_before(policy rule, policy_key one, policy_key other) {
    return policy_sends_before(rule, &one.qos, one.position, &other.qos, other.position);
}

static inline bool key_discarded_before(policy rule, policy_key one, policy_key other) {
    return policy_discards_before(rule, &one.qos, one.position, &other.qos, other.position);
}

#endif
