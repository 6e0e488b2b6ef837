/* The outcomes of a pending event: it is handled, becomes a dead letter, is superseded, or is
 * discarded for one of these reasons. They are counted in queue_record_outcome. */
#ifndef ENGINE_OUTCOME_H
#define ENGINE_OUTCOME_H

#include <stdint.h>

/* The numbers of the reasons are part of the stored format. */
typedef enum outcome {
    DISCARD_LIMIT,
    DISCARD_EXPIRED,
    DISCARD_PURGED,
    DISCARD_UNREADABLE, /* only a consumer itself finds that */
    DISCARD_DAMAGED,
    /* These two occur only in a group. */
    DISCARD_DISMISSED,
    DISCARD_UNDELIVERABLE, /* counted only by release 0.1.0, which kept no dead letters */
    /* These apply to a whole backlog, when its consumer goes or the service restarts. */
    DISCARD_LAPSED,
    DISCARD_TIMEOUT,
    DISCARD_KICKED,
    DISCARD_DENIED,
    DISCARD_RESTART,
    DISCARD_CLOSED, /* the consumer's own choice, and so no loss */
    DISCARD_FAILED, /* its program could not handle it, and it keeps no dead letters */
    DISCARD_REASONS,
    OUTCOME_HANDLED = DISCARD_REASONS,
    OUTCOME_DEAD,       /* the only one that is not final, so its count can fall */
    OUTCOME_SUPERSEDED, /* replaced by a newer event of its key, as the consumer asked; no loss */
    OUTCOME_COUNT,
} outcome;

/* As reports name it. */
const char *outcome_name(outcome reason);

/* The sum of the discards in an array of outcomes, less what consumers gave up by closing. */
uint64_t outcomes_lost(const uint64_t *outcomes);

#endif
