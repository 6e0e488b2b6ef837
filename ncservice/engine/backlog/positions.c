/* Choosing a channel's offsets, and translating positions by them. */
#include "ncservice/engine/backlog/positions.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

/* An epoch starts at the number of these steps since 2026. No persistent channel takes events that
 * fast, and until 2054 the numbers stay below 2^53, where JSON readers begin to round. */
#define STEP 100
#define START_OF_2026 (1767225600 * SECOND)

/* An idle channel keeps this many, so that a program may return with a position from long ago. */
enum { KEPT_EPOCHS = 64 };

static position_epoch *earlier_of(const position_map *self, size_t *count) {
    *count = self->earlier.size / sizeof(position_epoch);
    return (position_epoch *)(void *)self->earlier.data;
}

void positions_begin_epoch(position_map *self, uint64_t next, int64_t utc, uint64_t least) {
    uint64_t start = MAX(least, (uint64_t)MAX(0, utc - START_OF_2026) / STEP);
    if (start <= next + self->current.offset) return;
    if (next > self->current.position)
        buffer_append(&self->earlier, &self->current, sizeof self->current);
    /* Without the memory the last epoch goes on, which is right unless this is a restored backup.
     */
    if (!self->earlier.failed) self->current = (position_epoch){next, start - next};
    self->earlier.failed = false;
}

void positions_forget_before(position_map *self, uint64_t position) {
    size_t count = 0, gone = 0;
    position_epoch *all = earlier_of(self, &count);
    while (count - gone > KEPT_EPOCHS && all[gone + 1].position <= position) gone++;
    if (!gone) return;
    memmove(all, all + gone, (count - gone) * sizeof *all);
    self->earlier.size -= gone * sizeof *all;
}

void positions_free(position_map *self) {
    buffer_free(&self->earlier);
}

uint64_t positions_to_public(const position_map *self, uint64_t position) {
    size_t count = 0;
    const position_epoch *all = earlier_of(self, &count), *epoch = &self->current;
    while (count && position < epoch->position) epoch = &all[--count];
    return position + epoch->offset;
}

bool positions_from_public(const position_map *self, uint64_t seen, uint64_t end,
                           uint64_t *position) {
    size_t count = 0;
    const position_epoch *all = earlier_of(self, &count), *epoch = &self->current;
    while (seen < epoch->position + epoch->offset) {
        if (!count) return false;
        end = epoch->position;
        epoch = &all[--count];
    }
    *position = seen - epoch->offset;
    return *position < end;
}

uint64_t positions_epoch_end(const position_map *self, uint64_t offset, uint64_t end) {
    size_t count = 0;
    const position_epoch *all = earlier_of(self, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].offset > offset) return all[i].position;
    return self->current.offset > offset ? self->current.position : end;
}

uint64_t *positions_to_store(const position_map *self, size_t *count) {
    uint8_t *pairs = malloc(self->earlier.size + sizeof self->current);
    *count = pairs ? (self->earlier.size + sizeof self->current) / sizeof(uint64_t) : 0;
    if (!pairs) return NULL;
    if (self->earlier.size) memcpy(pairs, self->earlier.data, self->earlier.size);
    memcpy(pairs + self->earlier.size, &self->current, sizeof self->current);
    return (uint64_t *)(void *)pairs;
}

ncs_status positions_restore(position_map *self, const uint64_t *pairs, size_t count) {
    positions_free(self);
    *self = (position_map)POSITIONS_INIT;
    for (size_t i = 0; i + 1 < count; i += 2) {
        if (i) buffer_append(&self->earlier, &self->current, sizeof self->current);
        self->current = (position_epoch){pairs[i], pairs[i + 1]};
    }
    return self->earlier.failed ? fail_memory() : NCS_OK;
}
