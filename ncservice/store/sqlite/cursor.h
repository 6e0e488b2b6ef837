/* Iterates over a range of a table's keys, in order. No statement stays open between steps, so the
 * caller may change the rows that it has been given. */
#ifndef STORE_SQLITE_CURSOR_H
#define STORE_SQLITE_CURSOR_H

#include "ncservice/store/sqlite/database.h"

enum { CURSOR_KEY_FIELDS = 4, CURSOR_CHUNK = 128 };

typedef struct cursor_entry {
    storage_key key;
    int64_t row;
} cursor_entry;

typedef struct key_cursor {
    const row_table *on;
    int64_t after[CURSOR_KEY_FIELDS], last[CURSOR_KEY_FIELDS];
    cursor_entry entries[CURSOR_CHUNK];
    size_t count, next;
    size_t chunk; /* how many keys it lists at a time; may be lowered before the first step */
    bool ended;
    bool unindexed; /* the index proved damaged; may also be set before the first step */
    int code;       /* SQLITE_OK, or why it stopped early */
} key_cursor;

void cursor_start_span(key_cursor *self, const row_table *on, key_span span);

/* All keys of the channels from `first` to `last`. */
void cursor_start_channels(key_cursor *self, const row_table *on, uint64_t first, uint64_t last);

/* Valid until the next call. NULL at the end or on a failure. */
const cursor_entry *cursor_next(key_cursor *self);

#endif
