/* Keeps the records of events that left a queue out of order, until they are written to disk. */
#include "ncservice/engine/backlog/amendment.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/row.h"
#include "ncservice/engine/core/stored_message.h"

/* With this many waiting, they are written at once. */
enum { MANY_AMENDMENTS = 1024 };

typedef struct amendment {
    table_node in_table;
    struct share {
        const queue *queue;
        uint64_t position;
    } share;
    /* What is left is the claims on `entry`, or else `packed`, or else nothing. */
    entry *entry; /* with a reference */
    blob *packed;
    uint64_t write; /* the number of the last write that had it as it stands, or 0 */
} amendment;

static amendment *find(const queue *owner, uint64_t position) {
    struct share key = {owner, position};
    return table_find(&owner->backlog->amendments, &key, sizeof key);
}

/* NULL when out of memory. */
static amendment *add(const queue *owner, uint64_t position) {
    amendment *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->share = (struct share){owner, position};
    if (table_add(&owner->backlog->amendments, &self->in_table, self, &self->share,
                  sizeof self->share))
        return self;
    free(self);
    return NULL;
}

static void set_contents(amendment *self, entry *batch, blob *packed) {
    entry *old = self->entry;
    blob_release(self->packed);
    self->entry = batch ? entry_retain(batch) : NULL;
    self->packed = packed;
    if (old) entry_release(old);
}

/* The queue that is nobody's has no id to store one under. Without the memory for one, these events
 * come again after a crash. */
static void amend(queue *owner, uint64_t position, uint64_t end, entry *batch) {
    backlog *home = owner->backlog;
    amendment *self = find(owner, position);
    if (!self && owner->listener) self = add(owner, position);
    if (!self) {
        owner->disturbed_until = MAX(owner->disturbed_until, end);
        return;
    }
    if (!batch || self->entry != batch) set_contents(self, batch, NULL);
    self->write = 0;
    backlog_mark_batches(home, table_count(&home->amendments) >= MANY_AMENDMENTS);
}

/* A row that is written later has the shares as they then are. */
static bool may_have_row(const entry *batch) {
    return batch->stored || batch->write_failed;
}

void amend_share(queue *owner, entry *batch) {
    if (may_have_row(batch)) amend(owner, batch->position, entry_end(batch), batch);
}

void amend_marks(queue *owner, entry *batch) {
    amend(owner, batch->position, entry_end(batch), batch);
}

void amend_emptied_share(queue *owner, entry *batch) {
    if (may_have_row(batch)) amend(owner, batch->position, entry_end(batch), NULL);
}

void amend_lost_share(queue *owner, uint64_t position) {
    amend(owner, position, position + 1, NULL);
}

bool amendment_pack(queue *owner, const entry *batch) {
    amendment *self = find(owner, batch->position);
    if (!self || !self->entry) return true;
    blob *packed = row_pack_share(batch, owner);
    if (packed) set_contents(self, NULL, packed);
    return packed != NULL;
}

/* A reference; NULL when out of memory. */
static blob *contents_of(const amendment *self) {
    return self->packed ? blob_retain(self->packed)
                        : row_pack_share(self->entry, self->share.queue);
}

/* A storage finishes its jobs in order, so a read has every amendment that no longer waits here. */
ncs_status amendment_read(const queue *owner, const storage_row *rows, size_t count,
                          Ncs__StoredShares **found) {
    const amendment *waiting = find(owner, rows->key.id);
    blob *value = waiting ? contents_of(waiting) : NULL;
    for (size_t i = 0; i < count && !waiting && !value; i++)
        if (rows[i].key.part == owner->id && rows[i].value) value = blob_retain(rows[i].value);
    ncs_status status = waiting && !value ? fail_memory() : NCS_OK;
    *found = value ? stored_message_unpack(&ncs__stored_shares__descriptor, value->data,
                                           value->size, &status)
                   : NULL;
    blob_release(value);
    if (*found && (*found)->rewinds != owner->rewinds) {
        ncs__stored_shares__free_unpacked(*found, NULL);
        *found = NULL;
    }
    /* One that is malformed is as good as lost. */
    return status == NCS_INVALID ? NCS_OK : status;
}

static void free_amendment(backlog *home, amendment *old) {
    table_remove(&home->amendments, &old->in_table);
    set_contents(old, NULL, NULL);
    free(old);
}

void amendments_forget(const queue *owner) {
    TABLE_EACH (each, &owner->backlog->amendments, amendment, in_table)
        if (each->share.queue == owner) free_amendment(owner->backlog, each);
}

/* One write may collect a channel twice, and a second copy would outlive the erasure of its row. */
void amendments_collect(backlog *home, buffer *changes) {
    uint64_t write = backlog_writer(home)->started + 1;
    TABLE_EACH (each, &home->amendments, amendment, in_table) {
        if (each->write == write) continue;
        storage_key key = {home->id, STORAGE_BATCH, each->share.position, each->share.queue->id};
        blob *value = contents_of(each);
        changes->failed |= !value;
        if (value) changes_put_packed(changes, key, value, NULL);
        blob_release(value);
        each->write = write;
    }
}

void amendments_written(backlog *home) {
    TABLE_EACH (each, &home->amendments, amendment, in_table)
        if (each->write) free_amendment(home, each);
}
