/* Going through a range of a shelf's keys, in order. No statement stays open between steps, so the
 * caller may change the rows that it has been given. */
#ifndef STORE_SQLITE_CURSOR_H
#define STORE_SQLITE_CURSOR_H

#include "ncservice/store/sqlite/database.h"

enum { WALK_KEY_FIELDS = 4, WALK_CHUNK = 128 };

typedef struct walk_entry {
    storage_key key;
    int64_t row;
} walk_entry;

typedef struct walk {
    const shelf *on;
    int64_t after[WALK_KEY_FIELDS], last[WALK_KEY_FIELDS];
    walk_entry entries[WALK_CHUNK];
    size_t count, next;
    bool ended;
    bool unindexed; /* the index proved damaged; may also be set before the first step */
    int code;       /* SQLITE_OK, or why the walk stopped early */
} walk;

/* Both ends are included. */
void walk_start(walk *self, const shelf *on, storage_key first, storage_key last);

/* All parts of the ids from first.id up to but not including `until`. */
void walk_start_ids(walk *self, const shelf *on, storage_key first, uint64_t until);

/* All keys of the channels from `first` to `last`. */
void walk_start_channels(walk *self, const shelf *on, uint64_t first, uint64_t last);

/* Valid until the next call. NULL at the end or on a failure. */
const walk_entry *walk_next(walk *self);

#endif
