/* Loading accounts, and counting rows where there is no account to load. */
#include "ncservice/store/sqlite/accounting.h"

#include "ncservice/store/sqlite/edit.h"

/* Damage ends the count early. It then shows when the rows are read. */
static int count_table(database *in, table_id table, uint64_t first, uint64_t last) {
    key_cursor keys;
    cursor_start_channels(&keys, &in->tables[table], first, last);
    for (const cursor_entry *entry; (entry = cursor_next(&keys));) {
        if (table == TABLE_STATE && entry->key.kind == ROW_OWN_KIND) continue;
        uint64_t size = 0;
        int code = row_fetch_size(keys.on, entry, &(unsigned){0}, &size);
        if (code) return code;
        accounts_count(&in->accounts, entry->key.channel, row_weight(in, size), 0);
    }
    return database_is_damage(keys.code) ? SQLITE_OK : keys.code;
}

/* A channel that has batches and no other rows was being erased. A scratch store has no records of
 * channels, so it cannot tell. */
static int count_again(database *in, uint64_t channel) {
    int code = count_table(in, TABLE_STATE, channel, channel);
    if (in->mode == STORE_DURABLE && !accounts_find(&in->accounts, channel))
        accounts_hide(&in->accounts, key_span_of_batches(channel));
    return code ? code : count_table(in, TABLE_BATCHES, channel, channel);
}

static int load(database *in) {
    key_cursor keys;
    cursor_start_channels(&keys, &in->tables[TABLE_STATE], 0, INT64_MAX);
    for (const cursor_entry *entry; (entry = cursor_next(&keys));) {
        if (entry->key.kind != ROW_OWN_KIND) continue;
        storage_row row;
        int code = row_fetch(keys.on, entry, &(unsigned){0}, &row);
        if (code) return code;
        if (!row.value ||
            !accounts_unpack(&in->accounts, row.key.channel, row.value->data, row.value->size))
            code = count_again(in, row.key.channel);
        backend_release_row(&row);
        if (code) return code;
    }
    return keys.code;
}

static int change_nothing(edit *change, void *user) {
    (void)change, (void)user;
    return SQLITE_OK;
}

ncs_status accounting_open(database *in) {
    int code = in->is_outdated ? count_table(in, TABLE_STATE, 0, INT64_MAX) : load(in);
    if (!code && in->is_outdated) code = count_table(in, TABLE_BATCHES, 0, INT64_MAX);
    if (!code && in->accounts.failed) code = SQLITE_NOMEM;
    if (code) return database_fail(in, code, "open");
    accounts_commit(&in->accounts);
    /* If this fails, as on a full disk, the first write that succeeds does it. */
    if (in->is_outdated) edit_run(in, change_nothing, NULL);
    return NCS_OK;
}
