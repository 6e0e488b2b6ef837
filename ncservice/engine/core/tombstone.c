/* Keeping, checking and storing tombstones. */
#include "ncservice/engine/core/tombstone.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/name.h"
#include "ncservice/engine/core/stored_message.h"
#include "schemas/stored.pb-c.h"

/* Past this many, the oldest is forgotten. */
enum { MAX_TOMBSTONES = 4 * MAX_CONNECTIONS };

typedef struct tombstone {
    table_node in_table;
    list in_order;
    uint64_t generation;
    char *reason;
    char key[];
} tombstone;

typedef struct tombstone_key {
    char text[NAME_MAX_CHANNEL + NAME_MAX_WORD + 16];
} tombstone_key;

/* No name has a space in it, so keys of different kinds never collide. */
static tombstone_key key_of(const char *kind, const char *channel_name, const char *name) {
    tombstone_key key;
    snprintf(key.text, sizeof key.text, "%s %s %s", kind, channel_name, name);
    return key;
}

static tombstone_key key_of_client(const identity *who) {
    tombstone_key key;
    snprintf(key.text, sizeof key.text, "client %016" PRIx64 "%016" PRIx64, get64(who->bytes),
             get64(who->bytes + 8));
    return key;
}

static storage_key row_key(const tombstone *one) {
    return (storage_key){0, STORAGE_TOMBSTONE, one->generation, 0};
}

static void free_tombstone(tombstones *self, tombstone *old) {
    table_remove(&self->by_key, &old->in_table);
    list_remove(&old->in_order);
    free(old);
}

static void erase(tombstones *self, tombstone *old) {
    store_writer_erase(self->writer, row_key(old), old->generation + 1);
    free_tombstone(self, old);
}

static ncs_status put(tombstones *self, const char *key, const char *reason, uint64_t generation) {
    size_t length = strlen(key), reason_size = strlen(reason) + 1;
    tombstone *earlier = table_find_text(&self->by_key, key);
    tombstone *added = calloc(1, sizeof *added + length + 1 + reason_size);
    if (!added) return fail_memory();
    memcpy(added->key, key, length + 1);
    added->reason = memcpy(added->key + length + 1, reason, reason_size);
    added->generation = generation;
    if (!table_add(&self->by_key, &added->in_table, added, added->key, length)) {
        free(added);
        return fail_memory();
    }
    list_append(&self->in_order, &added->in_order);
    self->generation = generation;
    if (earlier) erase(self, earlier);
    if (table_count(&self->by_key) > MAX_TOMBSTONES)
        erase(self, LIST_FRONT(&self->in_order, tombstone, in_order));
    return NCS_OK;
}

static void add(tombstones *self, tombstone_key key, const char *reason) {
    if (put(self, key.text, reason, self->generation + 1))
        log_write(self->writer->service->host.log, NCS_LOG_ERROR,
                  "%s, but with no memory to record that, a client that is away may return",
                  reason);
    else if (self->writer->storage)
        store_writer_mark(self->writer, &self->writes, true);
}

void tombstones_add_client(tombstones *self, const identity *who, const char *reason) {
    add(self, key_of_client(who), reason);
}

void tombstones_add_name(tombstones *self, const char *channel_name, const char *name,
                         bool is_group, const char *reason) {
    add(self, key_of(is_group ? "group" : "durable", channel_name, name), reason);
}

void tombstones_add_channel(tombstones *self, const char *channel_name, const char *reason) {
    add(self, key_of("channel", channel_name, ""), reason);
}

static const tombstone *find_since(const tombstones *self, tombstone_key key, uint64_t generation) {
    const tombstone *found = table_find_text(&self->by_key, key.text);
    return found && found->generation > generation ? found : NULL;
}

ncs_status tombstones_check(const tombstones *self, const Ncs__Attach *attach,
                            const identity *who) {
    const tombstone *found = find_since(self, key_of_client(who), 0);
    const char *name = attach->channel;
    uint64_t seen = attach->generation ? attach->generation : UINT64_MAX;
    if (!found) found = find_since(self, key_of("channel", name, ""), seen);
    if (!found && attach->role_case == NCS__ATTACH__ROLE_CONSUMER) {
        found = find_since(self, key_of("durable", name, attach->consumer->durable), seen);
        if (!found) found = find_since(self, key_of("group", name, attach->consumer->group), seen);
    }
    return found ? fail(NCS_CLOSED, "%s", found->reason) : NCS_OK;
}

bool tombstones_refuse_client(const tombstones *self, const identity *who) {
    return find_since(self, key_of_client(who), 0);
}

uint64_t tombstones_of_channel(const tombstones *self, const char *channel_name) {
    const tombstone *found = find_since(self, key_of("channel", channel_name, ""), 0);
    return found ? found->generation : 0;
}

bool tombstones_may_have_forgotten(const tombstones *self) {
    return table_count(&self->by_key) >= MAX_TOMBSTONES;
}

/* Storing */

static void collect(store_client *writes, buffer *changes, bool partial) {
    (void)partial;
    tombstones *self = OWNER_OF(writes, tombstones, writes);
    self->generation_in_write = self->generation;
    for (list *at = self->in_order.previous; at != &self->in_order; at = at->previous) {
        tombstone *each = OWNER_OF(at, tombstone, in_order);
        if (each->generation <= self->generation_stored) break;
        Ncs__StoredTombstone record = NCS__STORED_TOMBSTONE__INIT;
        record.key = each->key;
        record.reason = each->reason;
        changes_put(changes, row_key(each), &record.base, NULL);
    }
}

static void written(store_client *writes, bool succeeded, bool partial) {
    (void)partial;
    tombstones *self = OWNER_OF(writes, tombstones, writes);
    if (succeeded) self->generation_stored = self->generation_in_write;
}

ncs_status tombstones_restore(tombstones *self, const storage_row *row) {
    ncs_status status = NCS_OK;
    Ncs__StoredTombstone *record = stored_message_unpack(
        &ncs__stored_tombstone__descriptor, row->value->data, row->value->size, &status);
    if (status) return status;
    status = put(self, record->key, record->reason, row->key.id);
    self->generation_stored = self->generation;
    ncs__stored_tombstone__free_unpacked(record, NULL);
    return status;
}

void tombstones_init(tombstones *self, store_writer *durable) {
    static const store_client_calls calls = {collect, written};
    *self = (tombstones){.writer = durable, .writes.calls = &calls, .generation = 1};
    list_init(&self->in_order);
}

void tombstones_free(tombstones *self) {
    LIST_EACH (each, &self->in_order, tombstone, in_order) free_tombstone(self, each);
}
