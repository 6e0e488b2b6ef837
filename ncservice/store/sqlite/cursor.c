/* Listing keys. They come from the index alone, so a row is named even if its own page is lost; if
 * it is the index that is damaged, they come from a scan of the table. */
#include "ncservice/store/sqlite/cursor.h"

#include <string.h>

static void spread(const storage_key *key, int64_t fields[CURSOR_KEY_FIELDS]) {
    fields[0] = (int64_t)key->channel;
    fields[1] = key->kind;
    fields[2] = (int64_t)key->id;
    fields[3] = (int64_t)key->part;
}

static bool is_before(const int64_t *one, const int64_t *other) {
    for (int i = 0; i < CURSOR_KEY_FIELDS; i++)
        if (one[i] != other[i]) return one[i] < other[i];
    return false;
}

/* Both ends are included. */
static void cursor_start(key_cursor *self, const row_table *on, storage_key first,
                         storage_key last) {
    self->on = on;
    spread(&first, self->after);
    self->after[CURSOR_KEY_FIELDS - 1]--;
    spread(&last, self->last);
    self->count = self->next = 0;
    self->chunk = CURSOR_CHUNK;
    self->ended = self->unindexed = false;
    self->code = SQLITE_OK;
}

void cursor_start_span(key_cursor *self, const row_table *on, key_span span) {
    /* No row has the part -1, which comes before all of an id's. */
    storage_key last = span.until;
    last.part--;
    if (last.id > INT64_MAX) last.id = last.part = INT64_MAX;
    cursor_start(self, on, span.from, last);
    self->ended = key_span_is_empty(&span);
}

void cursor_start_channels(key_cursor *self, const row_table *on, uint64_t first, uint64_t last) {
    cursor_start(self, on, (storage_key){.channel = first}, (storage_key){.channel = last});
    self->last[1] = INT64_MAX;
}

static int list_chunk(key_cursor *self) {
    sqlite3_stmt *query = self->unindexed ? self->on->list_unindexed : self->on->list;
    for (int i = 0; i < CURSOR_KEY_FIELDS; i++) {
        sqlite3_bind_int64(query, 1 + i, self->after[i]);
        sqlite3_bind_int64(query, 1 + CURSOR_KEY_FIELDS + i, self->last[i]);
    }
    int64_t previous[CURSOR_KEY_FIELDS], key[CURSOR_KEY_FIELDS];
    memcpy(previous, self->after, sizeof previous);
    self->count = self->next = 0;
    int code = SQLITE_DONE;
    while (self->count < self->chunk && (code = sqlite3_step(query)) == SQLITE_ROW) {
        for (int i = 0; i < CURSOR_KEY_FIELDS; i++) key[i] = sqlite3_column_int64(query, i);
        if (!is_before(previous, key) || is_before(self->last, key)) {
            if (self->unindexed) continue;
            code = SQLITE_CORRUPT_INDEX;
            break;
        }
        memcpy(previous, key, sizeof previous);
        self->entries[self->count++] = (cursor_entry){
            {(uint64_t)key[0], (storage_kind)key[1], (uint64_t)key[2], (uint64_t)key[3]},
            sqlite3_column_int64(query, CURSOR_KEY_FIELDS)};
    }
    sqlite3_reset(query);
    if (code != SQLITE_ROW && code != SQLITE_DONE) return code;
    memcpy(self->after, previous, sizeof previous);
    self->ended = code == SQLITE_DONE;
    return SQLITE_OK;
}

const cursor_entry *cursor_next(key_cursor *self) {
    if (!self->code && self->next == self->count && !self->ended) {
        self->code = list_chunk(self);
        if (database_is_damage(self->code) && !self->unindexed) {
            self->unindexed = true;
            self->code = list_chunk(self);
        }
    }
    return !self->code && self->next < self->count ? &self->entries[self->next++] : NULL;
}
