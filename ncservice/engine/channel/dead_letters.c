/* Copying dying events into rows, and storing those. */
#include "ncservice/engine/channel/dead_letters.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/disk_share.h"
#include "ncservice/engine/channel/reading.h"

/* Deaths go into even a write that is made to free space, so only this much of them waits for one.
 */
enum { MAX_NEW_BYTES = 1024 * 1024 };

typedef struct changed_row {
    table_node in_table;
    uint64_t id;
    blob *value; /* NULL if it is erased */
    bool in_write;
} changed_row;

typedef struct used_version {
    table_node in_table;
    type_version *version;
} used_version;

static backlog *backlog_of(const dead_letters *self) {
    return self->owner->queue.backlog;
}

void dead_letters_mark(dead_letters *self) {
    backlog *home = backlog_of(self);
    store_writer *writer = backlog_writer(home);
    if (writer->storage && !home->closing)
        store_writer_mark(writer, &self->writes, home->keeps_events);
    queue_mark_changed(&self->owner->queue);
}

/* Rows */

static size_t footprint(const blob *value) {
    return sizeof(changed_row) + (value ? sizeof *value + value->size : 0);
}

static void free_row(dead_letters *self, changed_row *old) {
    memory_refund(&backlog_of(self)->memory, footprint(old->value));
    table_remove(&self->changed, &old->in_table);
    blob_release(old->value);
    free(old);
}

/* One that is not yet among the changed, with no value. NULL when out of memory. */
static changed_row *add_row(dead_letters *self, uint64_t id) {
    changed_row *added = calloc(1, sizeof *added);
    if (!added) return NULL;
    added->id = id;
    if (!table_add(&self->changed, &added->in_table, added, &added->id, sizeof id)) {
        free(added);
        return NULL;
    }
    memory_charge(&backlog_of(self)->memory, footprint(NULL));
    return added;
}

static void set_row(dead_letters *self, changed_row *row, blob *value) {
    memory_account *memory = &backlog_of(self)->memory;
    memory_charge(memory, footprint(value));
    memory_refund(memory, footprint(row->value));
    blob_release(row->value);
    row->value = value ? blob_retain(value) : NULL;
    row->in_write = false;
    /* What never reached the disk needs no erasing. */
    if (!value && !backlog_of(self)->keeps_events &&
        row->id >= MAX(self->stored_until, self->until_in_write))
        free_row(self, row);
    dead_letters_mark(self);
}

bool dead_letters_find_changed(const dead_letters *self, uint64_t id, blob **value) {
    const changed_row *row = table_find(&self->changed, &id, sizeof id);
    if (row) *value = row->value;
    return row != NULL;
}

blob *dead_letters_pack(Ncs__DeadLetters letters, const blob *batch, uint64_t *positions,
                        size_t count) {
    if (!batch) return NULL;
    letters.batch = WIRE_BYTES(batch->data, batch->size);
    letters.positions = positions;
    letters.n_positions = count;
    blob *packed = blob_new(ncs__dead_letters__get_packed_size(&letters));
    if (packed) ncs__dead_letters__pack(&letters, packed->data);
    return packed;
}

/* Types */

/* False when out of memory. */
static bool keep_version(dead_letters *self, type_version *version) {
    if (table_find(&self->versions, &version->id, sizeof version->id)) return true;
    used_version *added = calloc(1, sizeof *added);
    if (!added ||
        !table_add(&self->versions, &added->in_table, added, &version->id, sizeof version->id)) {
        free(added);
        return false;
    }
    added->version = type_version_retain(version);
    return true;
}

static void release_versions(dead_letters *self) {
    TABLE_EACH (each, &self->versions, used_version, in_table) {
        table_remove(&self->versions, &each->in_table);
        type_version_release(each->version);
        free(each);
    }
}

/* Dying */

/* The lowest range of ids that no other consumer of the channel has. */
static void take_ids(dead_letters *self) {
    list *all = &self->owner->member.channel->dead_letters, *place = all->next;
    uint64_t id = DEAD_FIRST_ID;
    for (; place != all && OWNER_OF(place, dead_letters, in_channel)->first_id < id + DEAD_IDS_EACH;
         place = place->next)
        id += DEAD_IDS_EACH;
    list_insert_before(place, &self->in_channel);
    self->first_id = self->next_id = self->stored_until = id;
}

static blob *row_for(dead_letters *self, const claim *dying) {
    entry *batch = dying->entry;
    uint64_t positions[BATCH_MAX_EVENTS],
        first = entry_public_position(batch) + dying->events.first;
    for (uint32_t i = 0; i < dying->events.count; i++) positions[i] = first + i;
    Ncs__DeadLetters letters = NCS__DEAD_LETTERS__INIT;

    if (dying->reason) letters.reason = (char *)dying->reason->data;
    letters.deliveries = dying->failures;
    letters.accepted = batch->accepted.utc;
    letters.died = backlog_of(self)->service->now.utc;
    blob *events = entry_extract(batch, &dying->events, 1);
    Ncs__Source supplier = NCS__SOURCE__INIT;
    letters.supplier = &supplier;
    bool described = events && source_describe_for_row(batch->source, events, &supplier);
    for (size_t i = 0; i < supplier.n_offers; i++)
        described &= keep_version(self, batch->source->offers[supplier.offers[i]->id].version);
    blob *row =
        described ? dead_letters_pack(letters, events, positions, dying->events.count) : NULL;
    free(supplier.offers);
    blob_release(events);
    return row;
}

/* False when out of memory. */
static bool copy(dead_letters *self, claim *dying) {
    if (!self->next_id) take_ids(self);
    blob *value = row_for(self, dying);
    changed_row *row = value ? add_row(self, self->next_id) : NULL;
    if (row) {
        self->next_id++;
        self->new_bytes += value->size;
        set_row(self, row, value);
        claim_discard(dying, dying->events.count, false, OUTCOME_DEAD);
    }
    blob_release(value);
    return row;
}

static bool may_copy(const dead_letters *self) {
    const backlog *home = backlog_of(self);
    const store_writer *writer = backlog_writer(home);
    if (!home->keeps_events) return true;
    size_t most = writer->storage->write_bytes ? writer->storage->write_bytes : MAX_NEW_BYTES;
    return !self->read && !self->reviving && !writer->trouble.status && self->new_bytes < most;
}

void dead_letters_run(dead_letters *self) {
    for (claim *next; (next = LIST_FRONT(&self->owner->dying, claim, in_flight)) &&
                      next->entry->frame && may_copy(self);) {
        if (copy(self, next)) continue;
        reading_retry_later(self->owner);
        return;
    }
    /* The write that ends a trouble wakes only those that had a part in it. */
    if (!list_is_empty(&self->owner->dying) && backlog_of(self)->keeps_events &&
        backlog_writer(backlog_of(self))->trouble.status)
        dead_letters_mark(self);
}

void dead_letters_add(dead_letters *self, claim *dying, blob *reason) {
    const member *owner = &self->owner->member;
    if (!dead_letters_count(self) && list_is_empty(&self->owner->dying))
        log_write(owner->channel->service->host.log, NCS_LOG_WARNING,
                  "%s of channel \"%s\" has a dead letter: %s", member_describe(owner).text,
                  owner->channel->name, reason ? (const char *)reason->data : "");
    dying->dying = true;
    dying->reason = reason ? blob_retain(reason) : NULL;
    list_append(&self->owner->dying, &dying->in_flight);
    dead_letters_run(self);
    subscriber_wake(self->owner);
}

/* Removing */

ncs_status dead_letters_remove(dead_letters *self, uint64_t id, blob *rest, uint64_t count,
                               ncs_status (*use)(void *user), void *user) {
    if (dead_letters_count(self) < count)
        return fail(NCS_INVALID, "it does not fit the record of its consumer");
    changed_row *known = table_find(&self->changed, &id, sizeof id),
                *row = known ? known : add_row(self, id);
    ncs_status status = row ? use(user) : fail_memory();
    if (status && row && !known) free_row(self, row);
    if (status) return status;
    set_row(self, row, rest);

    self->owner->queue.outcomes[OUTCOME_DEAD] -= count;
    if (!rest && id == self->first_id) self->first_id++;
    if (dead_letters_count(self)) return NCS_OK;
    self->first_id = self->next_id;
    release_versions(self);
    return NCS_OK;
}

void dead_letters_note_revived(dead_letters *self) {
    self->reviving = backlog_of(self)->keeps_events;
    self->reviving_in_write = false;
}

uint64_t dead_letters_discard(dead_letters *self, outcome reason) {
    backlog *home = backlog_of(self);
    uint64_t count = dead_letters_count(self),
             own_ids = self->next_id / DEAD_IDS_EACH * DEAD_IDS_EACH;
    if (!self->next_id) return 0;
    if (!home->closing)
        store_writer_erase(backlog_writer(home), backlog_key(home, STORAGE_BATCH, own_ids),
                           self->next_id);
    TABLE_EACH (each, &self->changed, changed_row, in_table) free_row(self, each);
    release_versions(self);
    self->first_id = self->stored_until = self->next_id;
    self->new_bytes = 0;
    self->owner->queue.outcomes[OUTCOME_DEAD] = 0;
    queue_record_unqueued(&self->owner->queue, reason, count);
    dead_letters_mark(self);
    return count;
}

/* Storing */

void dead_letters_put_record(const dead_letters *self, buffer *changes) {
    Ncs__StoredDeadLetters record = NCS__STORED_DEAD_LETTERS__INIT;
    record.first_id = self->first_id;
    record.next_id = self->next_id;
    record.count = dead_letters_count(self);
    record.versions = calloc(table_count(&self->versions) + 1, sizeof *record.versions);
    changes->failed |= !record.versions;
    if (!record.versions) return;
    TABLE_EACH (each, &self->versions, used_version, in_table)
        record.versions[record.n_versions++] = each->version->id;
    changes_put(changes,
                (storage_key){backlog_of(self)->id, STORAGE_CONSUMER, self->owner->member.number,
                              PART_DEAD_LETTERS},
                &record.base, NULL);
    free(record.versions);
}

static void collect(store_client *writes, buffer *changes, bool partial) {
    dead_letters *self = OWNER_OF(writes, dead_letters, writes);
    const backlog *home = backlog_of(self);
    if (!self->next_id || (partial && self->reviving)) return;
    /* A best-effort channel's stay in memory while the disk has no room, as its backlogs do. */
    bool holds_back = !backlog_stores_events(home) && (partial || disk_share_is_spent(home));
    self->until_in_write = holds_back ? self->stored_until : self->next_id;
    self->reviving_in_write = self->reviving;
    self->new_bytes = 0;
    TABLE_EACH (each, &self->changed, changed_row, in_table) {
        storage_key key = backlog_key(home, STORAGE_BATCH, each->id);
        each->in_write = each->id < self->until_in_write;
        if (each->in_write && each->value) changes_put_packed(changes, key, each->value, NULL);
        if (each->in_write && !each->value) changes_erase(changes, key, each->id + 1);
    }
    if (home->keeps_events) dead_letters_put_record(self, changes);
}

static void written(store_client *writes, bool succeeded, bool partial) {
    (void)partial;
    dead_letters *self = OWNER_OF(writes, dead_letters, writes);
    if (succeeded && self->until_in_write) {
        TABLE_EACH (each, &self->changed, changed_row, in_table)
            if (each->in_write) free_row(self, each);
        self->stored_until = MAX(self->stored_until, self->until_in_write);
        self->reviving &= !self->reviving_in_write;
    }
    self->until_in_write = 0;
    subscriber_wake(self->owner);
}

ncs_status dead_letters_restore(dead_letters *self, const Ncs__StoredDeadLetters *record) {
    if (record->first_id < DEAD_FIRST_ID || record->next_id < record->first_id ||
        record->next_id > INT64_MAX)
        return fail(NCS_INVALID, "it is malformed");
    list *all = &self->owner->member.channel->dead_letters, *place = all->next;
    while (place != all && OWNER_OF(place, dead_letters, in_channel)->first_id < record->first_id)
        place = place->next;
    list_insert_before(place, &self->in_channel);
    self->first_id = record->first_id;
    self->next_id = self->stored_until = record->next_id;

    queue *own = &self->owner->queue;
    queue_record_unqueued(own, OUTCOME_DEAD, record->count);
    for (size_t i = 0; i < record->n_versions; i++) {
        type_version *version = type_version_numbered(own->backlog, record->versions[i]);
        if (version && !keep_version(self, version)) return fail_memory();
    }
    return NCS_OK;
}

void dead_letters_erase_strays(channel *home) {
    backlog *events = &home->backlog;
    uint64_t from = DEAD_FIRST_ID;
    LIST_EACH (each, &home->dead_letters, dead_letters, in_channel) {
        if (from < each->first_id)
            store_writer_erase(backlog_writer(events), backlog_key(events, STORAGE_BATCH, from),
                               each->first_id);
        from = each->next_id;
    }
    store_writer_erase(backlog_writer(events), backlog_key(events, STORAGE_BATCH, from), INT64_MAX);
}

/* Life */

void dead_letters_init(dead_letters *self, subscriber *owner) {
    static const store_client_calls calls = {collect, written};
    *self = (dead_letters){.owner = owner, .writes.calls = &calls};
}

void dead_letters_free(dead_letters *self) {
    if (self->read) self->read->owner = NULL;
    store_writer_forget(&self->writes);
    list_remove(&self->in_channel);
    release_versions(self);
}
