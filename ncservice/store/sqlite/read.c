/* Reading rows. Each blob is fetched by a statement of its own, so damage costs that blob alone. */
#include "ncservice/store/sqlite/read.h"

#include <stdlib.h>

#include "ncservice/store/checksum.h"
#include "ncservice/store/sqlite/cursor.h"

static int take_blob(sqlite3_stmt *query, const storage_key *key, checksum_role role, blob **out) {
    bool absent = sqlite3_column_type(query, 1) == SQLITE_NULL;
    if (absent && role == CHECKSUM_PAYLOAD) role = CHECKSUM_NO_PAYLOAD;
    const void *data = sqlite3_column_blob(query, 1);
    size_t size = (size_t)sqlite3_column_bytes(query, 1);
    if (size && !data) return SQLITE_NOMEM;
    if (checksum_of(key, role, data, size) != sqlite3_column_int64(query, 0)) return SQLITE_CORRUPT;
    if (role == CHECKSUM_NO_PAYLOAD) return SQLITE_OK;
    *out = blob_copy(data, size);
    return *out ? SQLITE_OK : SQLITE_NOMEM;
}

static int fetch_blob(const row_table *on, const cursor_entry *entry, checksum_role role,
                      storage_row *row) {
    sqlite3_stmt *query = role == CHECKSUM_VALUE ? on->value : on->payload;
    blob **out = role == CHECKSUM_VALUE ? &row->value : &row->payload;
    sqlite3_bind_int64(query, 1, entry->row);
    int code = sqlite3_step(query);
    if (code == SQLITE_ROW) code = take_blob(query, &entry->key, role, out);
    sqlite3_reset(query);
    /* SQLITE_DONE: the index names a row that the table lacks. */
    if (code != SQLITE_DONE && !database_is_damage(code)) return code;
    row->damaged = true;
    return SQLITE_OK;
}

static int fetch_row(const row_table *on, const cursor_entry *entry, storage_row *row) {
    *row = (storage_row){.key = entry->key};
    int code = fetch_blob(on, entry, CHECKSUM_VALUE, row);
    if (!code) code = fetch_blob(on, entry, CHECKSUM_PAYLOAD, row);
    if (code) backend_release_row(row);
    return code;
}

static bool make_room(storage_job *job, size_t *capacity) {
    if (job->row_count < *capacity) return true;
    size_t larger = MAX(2 * *capacity, 16);
    storage_row *rows = reallocarray(job->rows, larger, sizeof *rows);
    if (!rows) return false;
    job->rows = rows;
    *capacity = larger;
    return true;
}

ncs_status sqlite_read_batches(database *from, storage_job *job) {
    const row_table *on = &from->tables[TABLE_BATCHES];
    key_cursor keys;
    cursor_start_ids(&keys, on, (storage_key){job->from.channel, STORAGE_BATCH, job->from.id, 0},
                     job->until);
    size_t capacity = 0, ids = 0, bytes = 0;
    for (const cursor_entry *entry; (entry = cursor_next(&keys));) {
        if (ids == 0 || entry->key.id != job->rows[job->row_count - 1].key.id) {
            if (ids > 0 && (ids >= job->max_ids || bytes >= job->max_bytes)) return NCS_OK;
            ids++;
        }
        if (!make_room(job, &capacity)) return fail_memory();
        storage_row *row = &job->rows[job->row_count];
        int code = fetch_row(on, entry, row);
        if (code) return database_fail(from, code, "read");
        job->row_count++;
        bytes += (row->value ? row->value->size : 0) + (row->payload ? row->payload->size : 0);
    }
    if (keys.code) return database_fail(from, keys.code, "read");
    job->complete = true;
    return NCS_OK;
}

ncs_status sqlite_read_state(database *from,
                             ncs_status (*visit)(void *user, const storage_row *row), void *user) {
    const row_table *on = &from->tables[TABLE_STATE];
    key_cursor keys;
    cursor_start_channels(&keys, on, 0, INT64_MAX);
    for (const cursor_entry *entry; (entry = cursor_next(&keys));) {
        storage_row row;
        int code = fetch_row(on, entry, &row);
        if (code) return database_fail(from, code, "read");
        ncs_status status = visit(user, &row);
        backend_release_row(&row);
        if (status) return status;
    }
    return keys.code ? database_fail(from, keys.code, "read") : NCS_OK;
}
