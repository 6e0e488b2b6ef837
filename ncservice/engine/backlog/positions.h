/* The positions that programs see. Inside the engine a channel's events are numbered from 0, and a
 * channel that is destroyed or restored from a backup uses those numbers again for other events. So
 * programs see them with an offset added, which is chosen by the date each time that the channel is
 * created or loaded. A position from a history that is gone then names no event at all. */
#ifndef ENGINE_POSITIONS_H
#define ENGINE_POSITIONS_H

#include "base/buffer.h"

/* From this position on, until the next epoch, this offset is added. */
typedef struct position_epoch {
    uint64_t position, offset;
} position_epoch;

typedef struct position_map {
    position_epoch current;
    buffer earlier; /* epochs, the oldest first */
} position_map;

/* As for a store that has no epochs. */
#define POSITIONS_INIT                                                                             \
    { .current.offset = 1 }

/* Begins an epoch at the channel's next position, which programs will see as at least `least`. */
void positions_begin_epoch(position_map *self, uint64_t next, int64_t utc, uint64_t least);
/* Forgets the epochs before that position, but for the latest few. */
void positions_forget_before(position_map *self, uint64_t position);
void positions_free(position_map *self);

uint64_t positions_to_public(const position_map *self, uint64_t position);
/* False unless it is that of an event before `end`. */
bool positions_from_public(const position_map *self, uint64_t seen, uint64_t end,
                           uint64_t *position);

/* The position at which the first epoch after the one with that offset began, or `end` if none has.
 * That epoch need not be known. */
uint64_t positions_epoch_end(const position_map *self, uint64_t offset, uint64_t end);

/* As pairs of numbers, in an array to free(); NULL when out of memory. */
uint64_t *positions_to_store(const position_map *self, size_t *count);
ncs_status positions_restore(position_map *self, const uint64_t *pairs, size_t count);

#endif
