/* A stretch: a part of a queue that is on disk alone. It stands in the queue in place of any number
 * of claims, so a backlog costs no memory for its length, and a restart no time.
 *
 * Only a queue that sends in order of arrival, with no limit, has its claims folded into stretches.
 * Any other needs them all at hand, and reads its stretches in at once. */
#ifndef ENGINE_STRETCH_H
#define ENGINE_STRETCH_H

#include "ncservice/engine/backlog/queue.h"

typedef struct stretch {
    claim marker; /* with no entry; its deadline is the last of its events' */
    list in_stretches;
    uint64_t row;             /* the next to read */
    uint64_t position, until; /* the first may lie inside that row */
    uint64_t count;           /* of the queue's pending events */
    int64_t since;            /* steady; none of them was accepted earlier */
    bool unmatched; /* a replay: what is owed is decided as it is read, so the count is 0 */
} stretch;

static inline stretch *stretch_of(const claim *marker) {
    return OWNER_OF(marker, stretch, marker);
}

static inline stretch *stretch_first(const queue *owner) {
    return LIST_FRONT(&owner->stretches, stretch, in_stretches);
}

/* Adds a copy of the bounds, count, age and kind in `like` at the end of the queue. With no
 * `since`, its events have waited from now. */
ncs_status stretch_append(queue *owner, const stretch *like);
/* Adds a replay of the channel's events from that position up to now. */
ncs_status stretch_append_replay(queue *owner, uint64_t from);

/* Folds the claims on a stored entry into stretches, for the queues where that can be done. */
void stretch_fold(entry *batch);

/* Takes events off it that are about to be queued as claims, or counted as damaged. */
void stretch_take(stretch *self, uint64_t count);
/* Both remove it. The first counts what it still holds as discarded. */
void stretch_discard(stretch *self, outcome reason);
void stretch_free(stretch *self);

/* Positions at which the rows still show shares that a queue is no longer owed. */
typedef struct hole {
    uint64_t from, until;
} hole;

/* Without the memory for it, those events are counted again after a crash. */
void queue_add_hole(queue *self, hole added);
bool queue_has_hole_at(const queue *self, uint64_t position);

/* Forgets the holes that end by `position`. */
void queue_pass_holes(queue *self, uint64_t position);

bool queue_needs_index(const queue *self);

#endif
