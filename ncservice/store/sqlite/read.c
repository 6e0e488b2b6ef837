/* Reading rows. Batches come from blocks and from rows of their own, merged in key order. */
#include "ncservice/store/sqlite/read.h"

#include <stdlib.h>

#include "ncservice/store/sqlite/block.h"

typedef struct reader {
    database *from;
    storage_job *job;
    size_t capacity, ids, bytes;

    key_cursor blocks;
    block open; /* the last that was unpacked */
    size_t next;
    bool blocks_ended;
} reader;

/* Makes room for a row with that key. SQLITE_DONE if the job has all that it wants. */
static int admit(reader *self, const storage_key *key) {
    storage_job *job = self->job;
    if (self->ids == 0 || key->id != job->rows[job->row_count - 1].key.id) {
        if (self->ids > 0 && (self->ids >= job->max_ids || self->bytes >= job->max_bytes))
            return SQLITE_DONE;
        self->ids++;
    }
    if (job->row_count < self->capacity) return SQLITE_OK;
    size_t larger = MAX(2 * self->capacity, 16);
    storage_row *rows = reallocarray(job->rows, larger, sizeof *rows);
    if (!rows) return SQLITE_NOMEM;
    job->rows = rows;
    self->capacity = larger;
    return SQLITE_OK;
}

static void keep(reader *self, const storage_row *row) {
    self->job->rows[self->job->row_count++] = *row;
    self->bytes += row_size(row);
}

static int open_next_block(reader *self, const key_span *span) {
    block_free(&self->open);
    self->next = 0;
    const cursor_entry *entry = cursor_next(&self->blocks);
    self->blocks_ended = !entry || entry->key.part > span->until.id;
    if (self->blocks_ended) return self->blocks.code;
    storage_row stored;
    int code = row_fetch(self->blocks.on, entry, &(unsigned){0}, &stored);
    if (code) return code;
    code = block_unpack(&self->open, &stored);
    backend_release_row(&stored);
    return code;
}

/* Takes the span's rows that are in blocks, up to a key. */
static int read_blocks(reader *self, const key_span *span, const storage_key *until) {
    int code = SQLITE_OK;
    while (!code && !self->blocks_ended) {
        storage_row *row = block_row(&self->open, self->next);
        if (!row) {
            code = open_next_block(self, span);
            continue;
        }
        if (key_compare(&row->key, until) >= 0) break;
        self->next++;
        if (!key_span_has(span, &row->key)) continue;
        code = admit(self, &row->key);
        if (code) break;
        keep(self, row);
        row->value = row->payload = NULL;
    }
    return code;
}

static int read_span(reader *self, const key_span *span) {
    key_cursor keys;
    cursor_start_span(&keys, &self->from->tables[TABLE_BATCHES], *span);
    block_seek(&self->blocks, self->from, &span->from);
    block_free(&self->open);
    self->blocks_ended = false;
    for (const cursor_entry *entry; (entry = cursor_next(&keys));) {
        storage_row row;
        int code = read_blocks(self, span, &entry->key);
        if (!code) code = admit(self, &entry->key);
        if (!code)
            code = (self->job->only_values ? row_fetch_value : row_fetch)(keys.on, entry,
                                                                          &(unsigned){0}, &row);
        if (code) return code;
        keep(self, &row);
    }
    return keys.code ? keys.code : read_blocks(self, span, &span->until);
}

ncs_status sqlite_read_batches(database *from, storage_job *job) {
    reader self = {.from = from, .job = job};
    key_span span,
        rest = key_span_of_ids((storage_key){job->from.channel, STORAGE_BATCH, job->from.id, 0},
                               job->until);
    int code = SQLITE_OK;
    while (!code && accounts_next_visible(&from->accounts, &rest, &span))
        code = read_span(&self, &span);
    job->complete = !code;
    ncs_status status = code && code != SQLITE_DONE ? database_fail(from, code, "read") : NCS_OK;
    block_free(&self.open);
    return status;
}

ncs_status sqlite_read_state(database *from,
                             ncs_status (*visit)(void *user, const storage_row *row), void *user) {
    const row_table *on = &from->tables[TABLE_STATE];
    key_cursor keys;
    cursor_start_channels(&keys, on, 0, INT64_MAX);
    for (const cursor_entry *entry; (entry = cursor_next(&keys));) {
        if (entry->key.kind == ROW_OWN_KIND) continue;
        storage_row row;
        int code = row_fetch(on, entry, &(unsigned){0}, &row);
        if (code) return database_fail(from, code, "read");
        ncs_status status = visit(user, &row);
        backend_release_row(&row);
        if (status) return status;
    }
    return keys.code ? database_fail(from, keys.code, "read") : NCS_OK;
}
