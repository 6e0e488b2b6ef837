/* What becomes of an event that a queue is owed. */
#ifndef ENGINE_OUTCOME_H
#define ENGINE_OUTCOME_H

#include "ncservice/engine/state.h"

/* The numbers of the reasons are part of the stored format. */
typedef enum outcome {
    DISCARD_LIMIT,
    DISCARD_EXPIRED,
    DISCARD_PURGED,
    DISCARD_UNREADABLE, /* only a consumer itself finds that */
    DISCARD_DAMAGED,
    /* These two only in a group. */
    DISCARD_DISMISSED,
    DISCARD_UNDELIVERABLE,
    /* These befall a whole backlog, when its consumer goes or the service restarts. */
    DISCARD_LAPSED,
    DISCARD_TIMEOUT,
    DISCARD_KICKED,
    DISCARD_DENIED,
    DISCARD_RESTART,
    DISCARD_CLOSED, /* the consumer's own choice, and so no loss */
    DISCARD_REASONS,
    OUTCOME_HANDLED = DISCARD_REASONS,
    OUTCOME_COUNT,
} outcome;

/* As reports name it. */
const char *outcome_name(outcome reason);

/* Ends `count` of the queue's pending events. Nothing else lowers `pending`, so always
 * owed = pending + the sum of the outcomes. The counters, the consumer's notices, the log and the
 * stored record all follow from here.
 *
 * `reporter` is the consumer or worker that acknowledged the events, or NULL if the service decided
 * their outcome. */
void outcome_record(queue *owner, outcome result, uint64_t count, consumer *reporter);
/* The same for events that are discarded in the moment they become owed. */
void outcome_record_unqueued(queue *owner, outcome reason, uint64_t count);

/* The sum of the discards in an array of outcomes, less what consumers gave up by closing. */
uint64_t outcomes_lost(const uint64_t *outcomes);
/* Fills in OUTCOME_COUNT totals over the channel's consumers and groups, present and past. */
void outcomes_of_channel(const channel *home, uint64_t *outcomes);

#endif
