/* A disk range: a part of a queue that is on disk alone. It stands in the queue in place of any
 * number of claims, so a backlog costs no memory for its length, and a restart no time.
 *
 * A queue that sends in order of arrival, with no limit, has plain ranges of any length, and reads
 * them in turn. Any other queue chooses among its events, so its ranges are short and have
 * summaries (summary.h), and it reads the one that has its next choice. When such a queue has a
 * plain range, as after a restart, it first reads that through to make summaries. */
#ifndef ENGINE_DISK_RANGE_H
#define ENGINE_DISK_RANGE_H

#include "ncservice/engine/backlog/queue.h"

/* Adds a copy of the rows, position, count and age in `like` at the end of the queue. With no
 * `since`, its events have waited from now. */
ncs_status disk_range_append(queue *owner, const disk_range *like);
/* Adds a replay of the channel's events between two positions. */
ncs_status disk_range_append_replay(queue *owner, uint64_t from, uint64_t until);

/* Adds a copy of `like` before a claim that is to fold into it. NULL when out of memory. */
disk_range *disk_range_insert(claim *before, const disk_range *like);

/* Takes off it events that have been queued as claims or counted as damaged. `sendable` of them are
 * not delayed. */
void disk_range_take(disk_range *self, uint64_t count, uint64_t sendable);
/* Both remove it. The first counts what it still holds as discarded. */
void disk_range_discard(disk_range *self, outcome reason);
void disk_range_free(disk_range *self);

/* Positions at which the rows still show shares that a queue is no longer owed, because a range was
 * discarded out of turn. */
typedef struct hole {
    uint64_t from, until;
} hole;

/* Without the memory for it, those events are counted again after a crash. */
void holes_add(queue *owner, hole added);
bool holes_cover(const queue *owner, uint64_t position);
/* Forgets the holes that end by `position`. */
void holes_drop_before(queue *owner, uint64_t position);

#endif
