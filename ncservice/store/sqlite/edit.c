/* Transactions.
 *
 * SQLite cannot delete a row whose pages are damaged, and after meeting one it allows no
 * more writes in that transaction. So the transaction starts again, and this time leaves those
 * pages alone. In place of deleting the row it buries it: lists it in a table that hides it from
 * every cursor. Its space is lost. */
#include "ncservice/store/sqlite/edit.h"

#include "ncservice/store/checksum.h"

/* Damage */

typedef struct damaged_row {
    const row_table *on;
    int64_t row;
    unsigned lost;
} damaged_row;

/* Beside the bits of row.h, for a row that could not be deleted. */
enum { LOST_LINKS = 8 };

static unsigned known_loss(const edit *self, const row_table *on, int64_t row) {
    const damaged_row *all = (const damaged_row *)self->damaged.data;
    unsigned lost = 0;
    for (size_t i = 0; i < self->damaged.size / sizeof *all; i++)
        if (all[i].on == on && all[i].row == row) lost |= all[i].lost;
    return lost;
}

/* Ends the attempt if the loss is news. */
static int note_loss(edit *self, const row_table *on, int64_t row, unsigned lost) {
    if (lost == known_loss(self, on, row)) return SQLITE_OK;
    self->learned = true;
    buffer_append(&self->damaged, &(damaged_row){on, row, lost}, sizeof(damaged_row));
    return self->damaged.failed ? SQLITE_NOMEM : SQLITE_CORRUPT;
}

const cursor_entry *edit_next(edit *self, key_cursor *keys) {
    bool *lost_index = &self->lost_index[keys->on - self->to->tables];
    keys->unindexed = *lost_index;
    const cursor_entry *entry = cursor_next(keys);
    if (keys->unindexed == *lost_index) return entry;
    self->learned = *lost_index = true;
    keys->code = SQLITE_CORRUPT_INDEX;
    return NULL;
}

int edit_fetch(edit *self, const row_table *on, const cursor_entry *entry, storage_row *row) {
    unsigned lost = known_loss(self, on, entry->row);
    int code = row_fetch(on, entry, &lost, row);
    if (code) return code;
    code = note_loss(self, on, entry->row, lost);
    if (code) backend_release_row(row);
    return code;
}

int edit_fetch_size(edit *self, const row_table *on, const cursor_entry *entry, uint64_t *size) {
    unsigned lost = known_loss(self, on, entry->row);
    int code = row_fetch_size(on, entry, &lost, size);
    return code ? code : note_loss(self, on, entry->row, lost);
}

/* Rows */

static bool is_account(const edit *self, const row_table *on, const storage_key *key) {
    return on == &self->to->tables[TABLE_STATE] && key->kind == ROW_OWN_KIND;
}

static int run_on_row(sqlite3_stmt *statement, int64_t row) {
    sqlite3_bind_int64(statement, 1, row);
    return database_run(statement);
}

int edit_delete(edit *self, const row_table *on, const cursor_entry *entry, uint64_t *size) {
    uint64_t found = 0;
    int code = edit_fetch_size(self, on, entry, &found);
    if (code) return code;
    if (size) *size = found;
    if (!is_account(self, on, &entry->key))
        accounts_count(&self->to->accounts, entry->key.channel, 0, row_weight(self->to, found));
    if (self->lost_index[on - self->to->tables] || known_loss(self, on, entry->row))
        return run_on_row(on->bury, entry->row);
    code = run_on_row(on->erase, entry->row);
    return database_is_damage(code) ? note_loss(self, on, entry->row, LOST_LINKS) : code;
}

int edit_delete_span(edit *self, const row_table *on, key_span span) {
    key_cursor keys;
    cursor_start_span(&keys, on, span);
    for (const cursor_entry *entry; (entry = edit_next(self, &keys));) {
        int code = edit_delete(self, on, entry, NULL);
        if (code) return code;
    }
    return keys.code;
}

static int bind_blob(sqlite3_stmt *statement, int index, const blob *bytes) {
    if (!bytes) return sqlite3_bind_null(statement, index);
    /* A null pointer would bind NULL, not an empty blob. */
    const void *data = bytes->size ? (const void *)bytes->data : "";
    return sqlite3_bind_blob64(statement, index, data, bytes->size, SQLITE_STATIC);
}

static int insert(sqlite3_stmt *statement, const storage_row *row) {
    const storage_key *key = &row->key;
    const blob *value = row->value, *payload = row->payload;
    sqlite3_bind_int64(statement, 1, (int64_t)key->channel);
    sqlite3_bind_int64(statement, 2, key->kind);
    sqlite3_bind_int64(statement, 3, (int64_t)key->id);
    sqlite3_bind_int64(statement, 4, (int64_t)key->part);
    sqlite3_bind_int64(statement, 5, checksum_of(key, CHECKSUM_VALUE, value->data, value->size));
    sqlite3_bind_int64(statement, 6,
                       payload ? checksum_of(key, CHECKSUM_PAYLOAD, payload->data, payload->size)
                               : checksum_of(key, CHECKSUM_NO_PAYLOAD, NULL, 0));
    int code = bind_blob(statement, 7, value);
    if (!code) code = bind_blob(statement, 8, payload);
    if (!code) code = database_run(statement);
    sqlite3_clear_bindings(statement);
    return code;
}

int edit_insert(edit *self, const row_table *on, const storage_row *row) {
    if (!is_account(self, on, &row->key))
        accounts_count(&self->to->accounts, row->key.channel, row_weight(self->to, row_size(row)),
                       0);
    return insert(on->insert, row);
}

/* Committing */

static int save_account(edit *self, const account *changed) {
    const row_table *on = &self->to->tables[TABLE_STATE];
    storage_key key = {changed->channel, ROW_OWN_KIND, 0, 0};
    int code = edit_delete_span(self, on, key_span_of_row(key));
    if (code || account_is_empty(changed)) return code;
    buffer record = {0};
    account_pack(changed, &record);
    blob value = {.data = record.data, .size = record.size};
    code = record.failed ? SQLITE_NOMEM
                         : edit_insert(self, on, &(storage_row){.key = key, .value = &value});
    buffer_free(&record);
    return code;
}

/* A file of an older format gets all its accounts and the new version in one transaction. */
static int save_accounts(edit *self) {
    database *to = self->to;
    int code = SQLITE_OK;
    if (to->is_outdated) {
        accounts_change_all(&to->accounts);
        code = database_set_version(to);
    }
    if (to->accounts.failed) return SQLITE_NOMEM;
    LIST_EACH (each, &to->accounts.changed, const account, in_changed)
        if (!code) code = save_account(self, each);
    return code;
}

static ncs_status attempt(edit *self, int (*work)(edit *self, void *user), void *user) {
    database *to = self->to;
    int code = SQLITE_OK;
    ncs_status status = NCS_OK;
    do {
        self->learned = false;
        code = database_run(to->begin);
        if (!code) code = work(self, user);
        if (!code) code = save_accounts(self);
        code = database_end(to, code);
        status = code ? database_fail(to, code, "write to") : NCS_OK;
        if (code) accounts_roll_back(&to->accounts);
    } while (database_is_damage(code) && self->learned);
    if (status) return status;
    accounts_commit(&to->accounts);
    to->is_outdated = false;
    return NCS_OK;
}

ncs_status edit_run(database *to, int (*work)(edit *self, void *user), void *user) {
    edit self = {.to = to};
    ncs_status status = attempt(&self, work, user);
    /* After a checkpoint the log starts over, in blocks that it already has. */
    if (status == NCS_FULL && to->mode == STORE_DURABLE && !database_checkpoint(to, false))
        status = attempt(&self, work, user);
    buffer_free(&self.damaged);
    database_measure(to);
    return status;
}
