/* KeepLast: a copy of the newest event of each domain, type and event name, for late joiners. */
#ifndef ENGINE_KEEP_LAST_H
#define ENGINE_KEEP_LAST_H

#include "ncservice/engine/backlog/entry.h"

typedef struct last_events {
    backlog *backlog;
    const char *channel_name;
    table by_key;  /* least recently renewed first */
    list changed;  /* since the last write */
    list replaced; /* by events that are not yet accepted, in the order of those */
    uint64_t last_number;
    bool overflowed;
} last_events;

void keep_last_init(last_events *self, backlog *home, const char *channel_name);

/* Takes note of a batch that the channel has taken. */
void keep_last_note(last_events *self, const entry *batch, const batch_map *map);
/* More events have been accepted, so those that they replace can go. */
void keep_last_note_accepted(last_events *self);

/* The kept events that are accepted, oldest first, in an array to free(); NULL when out of memory.
 */
entry **keep_last_list(const last_events *self, size_t *count);
/* A new entry at that position that repeats `earlier`, and its map; NULL when out of memory. */
entry *keep_last_repeat(const entry *earlier, uint64_t position, batch_map *map);

/* Shows the type of each kept event. */
void keep_last_visit(const last_events *self, void (*visit)(const ncs_type *type, void *user),
                     void *user);
/* Forgets the kept events of types for which `choose` is true, or with NULL all, and returns how
 * many that is. */
uint64_t keep_last_forget(last_events *self, bool (*choose)(const ncs_type *type, void *user),
                          void *user);

/* Adds those that have changed to a write, and marks them all as changed. */
void keep_last_collect(last_events *self, buffer *changes);
void keep_last_mark_all(last_events *self);
/* A row at or after position `end` is from a write that failed, and is erased. */
ncs_status keep_last_restore(last_events *self, const storage_row *row, uint64_t end);

#endif
