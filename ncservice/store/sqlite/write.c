/* Writing and erasing rows.
 *
 * SQLite cannot delete a row whose pages are damaged, and after meeting one it allows no
 * more writes in that transaction. So the transaction starts again, and this time buries the row:
 * lists it in a table that hides it from every cursor. Its space is lost.
 *
 * Erasing a whole backlog in one transaction would journal all of it, in memory or in a log for
 * which the disk may have no room. So past a number of rows, the rest of a range goes in small
 * transactions after the job's own; a channel's batches go likewise, but before its other rows. */
#include "ncservice/store/sqlite/write.h"

#include "base/buffer.h"
#include "ncservice/store/checksum.h"
#include "ncservice/store/sqlite/cursor.h"
#include "ncservice/store/sqlite/space.h"

enum { ERASURES_PER_TRANSACTION = 512 };

typedef struct damaged_row {
    const row_table *on;
    int64_t row;
} damaged_row;

typedef struct writer {
    database *to;
    buffer damaged; /* the rows that earlier attempts failed on */
    bool lost_index[TABLE_COUNT];
    bool learned;    /* this attempt found damage that the next will avoid */
    size_t erased;   /* rows of batches, in this transaction */
    buffer deferred; /* the changes to finish afterwards */
} writer;

/* What to do when a transaction has erased ERASURES_PER_TRANSACTION rows. */
typedef enum excess { EXCESS_GO_ON, EXCESS_STOP, EXCESS_COMMIT } excess;

static int commit_and_begin(writer *self) {
    self->erased = 0;
    int code = database_run(self->to->commit);
    if (code) return code;
    if (self->to->mode == STORE_DURABLE && self->to->log_size >= DATABASE_LOG_LIMIT)
        database_checkpoint(self->to, false);
    return database_run(self->to->begin);
}

static bool is_damaged(const writer *self, const row_table *on, int64_t row) {
    const damaged_row *all = (const damaged_row *)self->damaged.data;
    for (size_t i = 0; i < self->damaged.size / sizeof *all; i++)
        if (all[i].on == on && all[i].row == row) return true;
    return false;
}

static int note_damage(writer *self, const row_table *on, int64_t row, int code) {
    if (!database_is_damage(code)) return code;
    self->learned = true;
    buffer_append(&self->damaged, &(damaged_row){on, row}, sizeof(damaged_row));
    return self->damaged.failed ? SQLITE_NOMEM : code;
}

static int run_on_row(sqlite3_stmt *statement, int64_t row) {
    sqlite3_bind_int64(statement, 1, row);
    return database_run(statement);
}

/* SQLITE_DONE if it stopped early. */
static int erase_all(writer *self, key_cursor *keys, excess then) {
    const row_table *on = keys->on;
    bool *lost_index = &self->lost_index[on - self->to->tables];
    keys->unindexed = *lost_index;
    for (;;) {
        const cursor_entry *entry = cursor_next(keys);
        if (keys->unindexed && !*lost_index) {
            self->learned = *lost_index = true;
            return SQLITE_CORRUPT_INDEX;
        }
        if (!entry) return keys->code;
        bool full = then != EXCESS_GO_ON && self->erased++ >= ERASURES_PER_TRANSACTION;
        if (full && then == EXCESS_STOP) return SQLITE_DONE;
        int code = full ? commit_and_begin(self) : SQLITE_OK;
        if (code) return code;
        code = *lost_index || is_damaged(self, on, entry->row)
                   ? run_on_row(on->bury, entry->row)
                   : note_damage(self, on, entry->row, run_on_row(on->erase, entry->row));
        if (code) return code;
    }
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

/* Not an UPDATE, which overwrites the old row's pages without checking the links between them. */
static int put(writer *self, const row_table *on, const storage_row *row) {
    key_cursor keys;
    cursor_start(&keys, on, row->key, row->key);
    int code = erase_all(self, &keys, EXCESS_GO_ON);
    return code ? code : insert(on->insert, row);
}

static int erase(writer *self, const storage_change *change, excess then) {
    const storage_key *key = &change->row.key;
    const row_table *state = &self->to->tables[TABLE_STATE],
                    *batches = &self->to->tables[TABLE_BATCHES];
    key_cursor keys;
    if (key->kind != STORAGE_ANY) {
        cursor_start_ids(&keys, key->kind == STORAGE_BATCH ? batches : state, *key, change->until);
        return erase_all(self, &keys, key->kind == STORAGE_BATCH ? then : EXCESS_GO_ON);
    }
    cursor_start_channels(&keys, batches, key->channel, key->channel);
    int code = erase_all(self, &keys, EXCESS_COMMIT);
    cursor_start_channels(&keys, state, key->channel, key->channel);
    return code ? code : erase_all(self, &keys, EXCESS_GO_ON);
}

static bool is_written_again(const storage_change *erasure, const storage_change *end) {
    const storage_key *from = &erasure->row.key;
    for (const storage_change *each = erasure + 1; each < end; each++) {
        const storage_key *key = &each->row.key;
        if (each->row.value && key->channel == from->channel && key->kind == from->kind &&
            key->id >= from->id && key->id < erasure->until)
            return true;
    }
    return false;
}

static int apply(writer *self, const storage_change *change, const storage_change *end) {
    const storage_row *row = &change->row;
    if (row->value)
        return put(self,
                   &self->to->tables[row->key.kind == STORAGE_BATCH ? TABLE_BATCHES : TABLE_STATE],
                   row);
    int code = erase(self, change, EXCESS_STOP);
    if (code != SQLITE_DONE) return code;
    if (is_written_again(change, end)) return erase(self, change, EXCESS_GO_ON);
    buffer_append(&self->deferred, change, sizeof *change);
    return self->deferred.failed ? SQLITE_NOMEM : SQLITE_OK;
}

static int transact(writer *self, const storage_job *job) {
    const storage_change *end = job->changes + job->change_count;
    int code = SQLITE_OK;
    do {
        self->learned = false;
        self->erased = self->deferred.size = 0;
        code = database_run(self->to->begin);
        for (const storage_change *each = job->changes; !code && each < end; each++)
            code = apply(self, each, end);
        const storage_change *deferred = (const storage_change *)(const void *)self->deferred.data;
        for (size_t i = 0; !code && i < self->deferred.size / sizeof *deferred; i++)
            code = erase(self, &deferred[i], EXCESS_COMMIT);
        code = database_end(self->to, code);
    } while (database_is_damage(code) && self->learned);
    return code;
}

ncs_status sqlite_write(database *to, const storage_job *job) {
    uint64_t payloads = 0;
    for (size_t i = 0; i < job->change_count; i++) {
        const storage_row *row = &job->changes[i].row;
        if (row->value && row->payload) payloads += row->payload->size;
    }
    ncs_status status = payloads ? space_admit(to, payloads) : NCS_OK;
    if (status) return status;

    writer self = {.to = to};
    int code = transact(&self, job);
    status = code ? database_fail(to, code, "write to") : NCS_OK;
    /* After a checkpoint the log starts over, in blocks that it already has. */
    if (status == NCS_FULL && to->mode == STORE_DURABLE && !database_checkpoint(to, false)) {
        code = transact(&self, job);
        status = code ? database_fail(to, code, "write to") : NCS_OK;
    }
    buffer_free(&self.damaged);
    buffer_free(&self.deferred);
    return status;
}
