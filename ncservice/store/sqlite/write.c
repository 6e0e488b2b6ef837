/* Writing and erasing rows.
 *
 * Deleting a whole backlog in one transaction would hold up every other job, and journal all of it.
 * So a transaction has an allowance for deleting events, in bytes. A job's also grows with what it
 * writes, so that steady traffic leaves nothing for later. */
#include "ncservice/store/sqlite/write.h"

#include "ncservice/store/sqlite/block.h"
#include "ncservice/store/sqlite/edit.h"
#include "ncservice/store/sqlite/packing.h"
#include "ncservice/store/sqlite/space.h"

#define ALLOWANCE (4 * MIB)

/* Work that does not depend on a size, as the bytes that could be deleted in that time. */
#define ROW_COST (4 * KIB)
#define UNPACKING_COST (128 * KIB)

typedef struct writer {
    edit *change;
    const row_table *batches;
    uint64_t allowance;

    /* The last block that lost rows stays unpacked, as the next change often hits it too. */
    bool has_block, block_changed;
    cursor_entry block_entry;
    block open;
} writer;

static writer start(edit *change, uint64_t allowance) {
    return (writer){
        .change = change, .batches = &change->to->tables[TABLE_BATCHES], .allowance = allowance};
}

static void spend(writer *self, uint64_t cost) {
    self->allowance -= MIN(self->allowance, cost);
}

static const row_table *table_of(const writer *self, const storage_key *key) {
    return key->kind < STORAGE_BATCH ? &self->change->to->tables[TABLE_STATE] : self->batches;
}

static int delete_row(writer *self, const row_table *on, const cursor_entry *entry) {
    uint64_t size = 0;
    int code = edit_delete(self->change, on, entry, &size);
    spend(self, ROW_COST + size);
    return code;
}

/* Blocks */

/* Stores what is left of the open block, unless `code` is a failure, which it passes on. */
static int close_block(writer *self, int code) {
    if (!code && self->block_changed) code = delete_row(self, self->batches, &self->block_entry);
    if (!code && self->block_changed) code = packing_insert(self->change, &self->open);
    block_free(&self->open);
    self->has_block = self->block_changed = false;
    return code;
}

static int open_block(writer *self, const cursor_entry *entry) {
    storage_row stored;
    int code = close_block(self, SQLITE_OK);
    if (!code) code = edit_fetch(self->change, self->batches, entry, &stored);
    if (code) return code;
    spend(self, UNPACKING_COST);
    self->has_block = true;
    self->block_entry = *entry;
    code = block_unpack(&self->open, &stored);
    backend_release_row(&stored);
    return code;
}

/* With `may_stop`, SQLITE_DONE if the allowance ran out first. */
static int delete_in_blocks(writer *self, const key_span *span, bool may_stop) {
    key_cursor keys;
    block_seek(&keys, self->change->to, &span->from);
    for (const cursor_entry *entry; (entry = edit_next(self->change, &keys));) {
        key_span held = block_span(&entry->key);
        if (key_compare(&held.from, &span->until) >= 0) break;
        if (key_compare(&held.until, &span->from) <= 0) continue;
        bool is_open = self->has_block && self->block_entry.row == entry->row;
        bool is_covered =
            key_span_has(span, &held.from) && key_compare(&held.until, &span->until) <= 0;
        if (may_stop && !self->allowance && !is_open) return SQLITE_DONE;
        int code = SQLITE_OK;
        if (!is_open)
            code = is_covered ? delete_row(self, self->batches, entry) : open_block(self, entry);
        if (code) return code;
        if (is_open || !is_covered) self->block_changed |= block_erase(&self->open, span);
    }
    return keys.code;
}

/* Changes */

/* SQLITE_DONE if the allowance ran out first. */
static int delete_events(writer *self, const key_span *span) {
    const row_table *on = table_of(self, &span->from);
    int code = on == self->batches ? delete_in_blocks(self, span, true) : SQLITE_OK;
    key_cursor keys;
    cursor_start_span(&keys, on, *span);
    for (const cursor_entry *entry; !code && (entry = edit_next(self->change, &keys));)
        code = self->allowance ? delete_row(self, on, entry) : SQLITE_DONE;
    return code ? code : keys.code;
}

static int erase_events(writer *self, key_span span) {
    accounts *all = &self->change->to->accounts;
    int code = key_span_is_empty(&span) ? SQLITE_OK : delete_events(self, &span);
    if (code == SQLITE_OK) accounts_unhide(all, span);
    if (code == SQLITE_DONE) accounts_hide(all, span);
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

static int erase_span(writer *self, key_span span) {
    return key_span_is_sliced(&span)
               ? erase_events(self, span)
               : edit_delete_span(self->change, table_of(self, &span.from), span);
}

static int erase(writer *self, const storage_change *change) {
    const storage_key *key = &change->row.key;
    if (key->kind != STORAGE_ANY) return erase_span(self, key_span_of_ids(*key, change->until));
    int code = SQLITE_OK;
    for (size_t i = 0; !code && i < CHANNEL_SPANS; i++)
        code = erase_span(self, key_span_of_channel(key->channel, i));
    return code;
}

/* Not an UPDATE, which overwrites the old row's pages without checking the links between them. */
static int put(writer *self, const storage_row *row) {
    database *to = self->change->to;
    bool is_batch = row->key.kind == STORAGE_BATCH;
    const row_table *on = table_of(self, &row->key);
    key_span old = key_span_of_row(row->key);
    int code = is_batch && row->key.part == 0 ? delete_in_blocks(self, &old, false) : SQLITE_OK;
    if (!code) code = edit_delete_span(self->change, on, old);
    if (!code) code = edit_insert(self->change, on, row);
    if (code) return code;
    accounts_unhide(&to->accounts, old);
    if (is_batch) packing_note(to, row);
    return SQLITE_OK;
}

static uint64_t payloads_of(const storage_job *job) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < job->change_count; i++) {
        const storage_row *row = &job->changes[i].row;
        if (row->value && row->payload) bytes += row->payload->size;
    }
    return bytes;
}

static int apply(edit *change, void *user) {
    const storage_job *job = *(const storage_job **)user;
    writer self = start(change, ALLOWANCE + 2 * payloads_of(job));
    int code = SQLITE_OK;
    for (size_t i = 0; !code && i < job->change_count; i++) {
        const storage_change *each = &job->changes[i];
        code = each->row.value ? put(&self, &each->row) : erase(&self, each);
    }
    return close_block(&self, code);
}

ncs_status sqlite_write(database *to, const storage_job *job) {
    uint64_t payloads = payloads_of(job);
    ncs_status status = payloads ? space_admit(to, payloads) : NCS_OK;
    return status ? status : edit_run(to, apply, &job);
}

static int delete_erased(edit *change, void *user) {
    (void)user;
    accounts *all = &change->to->accounts;
    writer self = start(change, ALLOWANCE);
    int code = SQLITE_OK;
    for (key_span span; !code && self.allowance && accounts_next_erased(all, &span);) {
        code = erase_events(&self, span);
        spend(&self, ROW_COST);
    }
    return close_block(&self, code);
}

ncs_status sqlite_delete_erased(database *to) {
    return edit_run(to, delete_erased, NULL);
}
