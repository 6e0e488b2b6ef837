/* An entry: one accepted batch, shared by every queue that has a claim on any of its events. */
#ifndef ENGINE_ENTRY_H
#define ENGINE_ENTRY_H

#include "ncservice/engine/state.h"

struct entry {
    size_t references;
    source *source;
    blob *frame;
    uint64_t position; /* of its first event in the channel */
    uint64_t sequence; /* of its first event; that of event i is at least this plus i */
    uint32_t count;
    moment accepted;
    struct tally **tallies; /* by event, where the channel's ledger counts them */
    uint32_t *offsets;      /* of its records, made when a part is first copied */
};

/* Consecutive events of an entry. */
typedef struct span {
    uint32_t first, count;
} span;

/* NULL when out of memory. */
entry *entry_new(source *from, blob *frame, const batch_map *map, uint64_t position);

static inline entry *entry_retain(entry *self) {
    self->references++;
    return self;
}

void entry_release(entry *self);

/* A batch of just these events, which are in rising order: the entry's own frame if they are all of
 * them, and otherwise a copy. NULL when out of memory. */
blob *entry_extract(entry *self, const span *spans, size_t count);

#endif
