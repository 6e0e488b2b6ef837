/* KeepLast: a copy of the newest event of each domain, type and event name, for late joiners. */
#ifndef ENGINE_KEEP_LAST_H
#define ENGINE_KEEP_LAST_H

#include "ncservice/engine/state.h"

typedef struct last_events {
    table by_key; /* least recently renewed first */
    list changed;
    list replaced; /* by events that are not yet accepted, in the order of those */
    uint64_t last_number;
    bool overflowed;
} last_events;

void keep_last_init(channel *home);
/* Shows the type of each kept event. */
void keep_last_visit(const channel *home, void (*visit)(const ncs_type *type, void *user),
                     void *user);
/* Forgets the kept events of types for which `choose` is true, or with NULL all, and returns how
 * many that is. */
uint64_t keep_last_forget(channel *home, bool (*choose)(const ncs_type *type, void *user),
                          void *user);

/* Takes note of a batch that the channel has taken. */
void keep_last_note(const entry *batch, const batch_map *map);

/* More events have been accepted, so those that they replace can go. */
void keep_last_note_accepted(channel *home);
/* Has the channel repeat the kept events, oldest first, for one queue alone; and then the events
 * that are still being stored, as those may be accepted only after the joiner is ready. */
ncs_status keep_last_repeat(queue *joiner);

/* For the journal and for recovery. */
void keep_last_collect(channel *home, buffer *changes);
void keep_last_mark_all(channel *home);
ncs_status keep_last_restore(channel *home, const storage_row *row);

#endif
