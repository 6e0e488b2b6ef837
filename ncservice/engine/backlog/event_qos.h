/* The terms on which an event is queued, and the orders that policies make of them. */
#ifndef ENGINE_TERMS_H
#define ENGINE_TERMS_H

#include "ncservice/engine/engine.h"
#include "schemas/batch.h"

typedef struct channel channel;
struct entry;

/* Times are on the steady clock, so a change of the date after acceptance moves none. */
typedef struct terms {
    int64_t start;    /* 0 for at once */
    int64_t deadline; /* NEVER for none */
    int32_t priority;
} terms;

/* From the event's header where it has one, and otherwise as its batch was accepted. */
terms terms_read(const event_record *event, const struct entry *batch);

static inline bool terms_equal(const terms *one, const terms *other) {
    return one->start == other->start && one->deadline == other->deadline &&
           one->priority == other->priority;
}

/* Whether the first event is discarded before the second. Ties go to the older. */
static inline bool terms_discard_before(policy rule, const terms *one, uint64_t one_position,
                                        const terms *other, uint64_t other_position) {
    if (rule == POLICY_LIFO) return one_position > other_position;
    if (rule == POLICY_PRIORITY && one->priority != other->priority)
        return one->priority < other->priority;
    if (rule == POLICY_DEADLINE && one->deadline != other->deadline)
        return one->deadline < other->deadline;
    return one_position < other_position;
}

/* Whether the first event is sent before the second. Ties go to the older. */
static inline bool terms_send_before(policy rule, const terms *one, uint64_t one_position,
                                     const terms *other, uint64_t other_position) {
    if (rule == POLICY_PRIORITY && one->priority != other->priority)
        return one->priority > other->priority;
    if (rule == POLICY_DEADLINE && one->deadline != other->deadline)
        return one->deadline < other->deadline;
    return one_position < other_position;
}

#endif
