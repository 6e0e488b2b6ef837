/* Writing and erasing rows.
 *
 * SQLite cannot delete a row whose pages are damaged, and after meeting one it allows no
 * more writes in that transaction. So the transaction starts again, and this time buries the row:
 * lists it in a table that hides it from every walk. Its space is lost. */
#include "ncservice/store/writing.h"

#include "base/buffer.h"
#include "ncservice/store/checksum.h"
#include "ncservice/store/space.h"
#include "ncservice/store/walk.h"

typedef struct casualty {
    const shelf *on;
    int64_t row;
} casualty;

typedef struct writer {
    database *to;
    buffer casualties; /* the rows that earlier attempts failed on */
    bool lost_index[SHELF_COUNT];
    bool learned; /* this attempt found damage that the next will avoid */
} writer;

static bool is_casualty(const writer *self, const shelf *on, int64_t row) {
    const casualty *all = (const casualty *)self->casualties.data;
    for (size_t i = 0; i < self->casualties.size / sizeof *all; i++)
        if (all[i].on == on && all[i].row == row) return true;
    return false;
}

static int note_damage(writer *self, const shelf *on, int64_t row, int code) {
    if (!database_is_damage(code)) return code;
    self->learned = true;
    buffer_append(&self->casualties, &(casualty){on, row}, sizeof(casualty));
    return self->casualties.failed ? SQLITE_NOMEM : code;
}

static int run_on_row(sqlite3_stmt *statement, int64_t row) {
    sqlite3_bind_int64(statement, 1, row);
    return database_run(statement);
}

static int erase_all(writer *self, walk *keys) {
    const shelf *on = keys->on;
    bool *lost_index = &self->lost_index[on - self->to->shelves];
    keys->unindexed = *lost_index;
    for (;;) {
        const walk_entry *entry = walk_next(keys);
        if (keys->unindexed && !*lost_index) {
            self->learned = *lost_index = true;
            return SQLITE_CORRUPT_INDEX;
        }
        if (!entry) return keys->code;
        int code = *lost_index || is_casualty(self, on, entry->row)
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
static int put(writer *self, const shelf *on, const storage_row *row) {
    walk keys;
    walk_start(&keys, on, row->key, row->key);
    int code = erase_all(self, &keys);
    return code ? code : insert(on->insert, row);
}

static int apply(writer *self, const storage_change *change) {
    const storage_key *key = &change->row.key;
    const shelf *shelves = self->to->shelves;
    const shelf *on = &shelves[key->kind == STORAGE_BATCH ? SHELF_BATCHES : SHELF_STATE];
    if (change->row.value) return put(self, on, &change->row);
    walk keys;
    if (key->kind != STORAGE_ANY) {
        walk_start_ids(&keys, on, *key, change->until);
        return erase_all(self, &keys);
    }
    int code = SQLITE_OK;
    for (int i = 0; !code && i < SHELF_COUNT; i++) {
        walk_start_channels(&keys, &shelves[i], key->channel, key->channel);
        code = erase_all(self, &keys);
    }
    return code;
}

static int transact(writer *self, const storage_job *job) {
    int code = SQLITE_OK;
    do {
        self->learned = false;
        code = database_run(self->to->begin);
        for (size_t i = 0; !code && i < job->change_count; i++)
            code = apply(self, &job->changes[i]);
        code = database_end(self->to, code);
    } while (database_is_damage(code) && self->learned);
    return code;
}

ncs_status writing_apply(database *to, const storage_job *job) {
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
    buffer_free(&self.casualties);
    return status;
}
