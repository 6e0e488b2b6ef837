/* An entry: one accepted batch, shared by every queue that has a claim on any of its events. */
#ifndef ENGINE_ENTRY_H
#define ENGINE_ENTRY_H

#include "ncservice/engine/backlog/source.h"

typedef struct entry {
    size_t references;
    source *source;
    blob *frame; /* NULL while it is on disk alone */
    uint32_t frame_size;
    uint32_t count;
    uint64_t position; /* of its first event in the channel */
    uint64_t sequence; /* of its first event; that of event i is at least this plus i */
    uint64_t last_sequence;
    moment accepted;
    qos_defaults defaults;
    /* It repeats earlier events for one consumer: those that KeepLast holds, which programs see at
     * their `original` position, or else dead letters that are retried. */
    bool repeat;
    uint64_t original;
    bool resent; /* so it may have been handled through a service that has no record of it */

    list claims;       /* those of one queue stand together, in order */
    tally **tallies;   /* by event, where the channel counts its length */
    uint32_t *on_disk; /* by event, how many counted ranges have it; NULL for none */
    uint32_t *offsets; /* of its records, made when a part is first copied */

    list in_line; /* to be written, or to leave memory */
    table_node in_log;
    bool stored;       /* it has a row */
    bool write_failed; /* so it may have a row all the same */
    bool folded;       /* a disk range may stand for claims on it */
} entry;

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

/* With the last reference its row goes too, unless somebody may still read that. */
void entry_release(entry *self);

static inline uint64_t entry_end(const entry *self) {
    return self->position + self->count;
}

/* The position of its first event, as programs see it. */
static inline uint64_t entry_public_position(const entry *self) {
    return self->original ? self->original
                          : positions_to_public(&self->source->backlog->positions, self->position);
}

/* Whether its sequence numbers rise by 1, as its positions do. */
static inline bool entry_is_dense(const entry *self) {
    return self->last_sequence - self->sequence == self->count - 1;
}

/* What it is charged with its frame in memory. */
size_t entry_footprint(const entry *self);

/* Lists it in the batch log, as it has a row or is about to. False when out of memory. */
bool entry_add_to_log(entry *self);
/* Puts it in line to leave memory, as it was just accepted or just read back. */
void entry_line_up_to_spill(entry *self);
/* Lets go of the frame of a stored entry, and takes it back. */
void entry_evict(entry *self);
void entry_restore(entry *self, blob *frame);

/* Reads one event of an entry whose frame is in memory. False when out of memory. */
bool entry_record(entry *self, uint32_t index, event_record *event);
/* A batch of just these events, which are in rising order: the entry's own frame if they are all of
 * them, and otherwise a copy. NULL when out of memory. */
blob *entry_extract(entry *self, const span *spans, size_t count);
/* An entry of just that event, at the same position. NULL when out of memory. */
entry *entry_copy_event(entry *self, uint32_t index);

#endif
