/* Fetching a row. Each blob has a statement of its own, so damage costs that blob alone. */
#include "ncservice/store/sqlite/row.h"

#include "ncservice/store/checksum.h"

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

/* SQLITE_DONE means that the index names a row that the table lacks. */
static bool is_lost(int code) {
    return code == SQLITE_DONE || database_is_damage(code);
}

static int fetch_blob(const row_table *on, const cursor_entry *entry, checksum_role role,
                      unsigned *lost, storage_row *row) {
    bool is_value = role == CHECKSUM_VALUE;
    sqlite3_stmt *query = is_value ? on->value : on->payload;
    unsigned bit = is_value ? ROW_LOST_VALUE : ROW_LOST_PAYLOAD;
    sqlite3_bind_int64(query, 1, entry->row);
    int code = *lost & bit ? SQLITE_CORRUPT : sqlite3_step(query);
    if (is_lost(code)) *lost |= bit;
    if (code == SQLITE_ROW)
        code = take_blob(query, &entry->key, role, is_value ? &row->value : &row->payload);
    sqlite3_reset(query);
    if (!is_lost(code)) return code;
    row->damaged = true;
    return SQLITE_OK;
}

int row_fetch_value(const row_table *on, const cursor_entry *entry, unsigned *lost,
                    storage_row *row) {
    *row = (storage_row){.key = entry->key};
    return fetch_blob(on, entry, CHECKSUM_VALUE, lost, row);
}

int row_fetch(const row_table *on, const cursor_entry *entry, unsigned *lost, storage_row *row) {
    int code = row_fetch_value(on, entry, lost, row);
    if (!code) code = fetch_blob(on, entry, CHECKSUM_PAYLOAD, lost, row);
    if (code) backend_release_row(row);
    return code;
}

int row_fetch_size(const row_table *on, const cursor_entry *entry, unsigned *lost, uint64_t *size) {
    sqlite3_bind_int64(on->size, 1, entry->row);
    int code = *lost & ROW_LOST_SIZE ? SQLITE_CORRUPT : sqlite3_step(on->size);
    *size = code == SQLITE_ROW ? (uint64_t)sqlite3_column_int64(on->size, 0) : 0;
    sqlite3_reset(on->size);
    if (is_lost(code)) *lost |= ROW_LOST_SIZE;
    return code == SQLITE_ROW || is_lost(code) ? SQLITE_OK : code;
}

/* This follows "B-tree Pages" in SQLite's file format. A row's start shares a page with others, and
 * what does not fit there fills overflow pages. Accounts are sums of it, so it must not change. */
uint64_t row_weight(const database *in, uint64_t size) {
    enum { OTHER_COLUMNS = 32, CELL_HEADER = 8, INDEX_ENTRY = 20 };
    uint64_t page = in->page_size, record = size + OTHER_COLUMNS, local = record;
    uint64_t most = page - 35, least = (page - 12) * 32 / 255 - 23, overflow = page - 4;
    if (local > most) local = least + (record - least) % overflow;
    if (local > most) local = least;
    uint64_t overflow_pages = (record - local + overflow - 1) / overflow;
    return overflow_pages * page + page / (page / (local + CELL_HEADER)) + INDEX_ENTRY;
}
