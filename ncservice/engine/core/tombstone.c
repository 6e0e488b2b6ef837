/* Tombstones. */
#include "ncservice/engine/core/tombstone.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "ncservice/engine/roles/consumer/consumer.h"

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

static void free_tombstone(engine *owner, tombstone *old) {
    table_remove(&owner->tombstones.by_key, &old->in_table);
    list_remove(&old->in_order);
    free(old);
}

static void erase(engine *owner, tombstone *old) {
    archive_erase(&owner->archives[ARCHIVE_DURABLE], row_key(old), old->generation + 1);
    free_tombstone(owner, old);
}

static ncs_status put(engine *owner, const char *key, const char *reason, uint64_t generation) {
    tombstones *all = &owner->tombstones;
    size_t length = strlen(key), reason_size = strlen(reason) + 1;
    tombstone *earlier = table_find_text(&all->by_key, key);
    tombstone *added = calloc(1, sizeof *added + length + 1 + reason_size);
    if (!added) return fail_memory();
    memcpy(added->key, key, length + 1);
    added->reason = memcpy(added->key + length + 1, reason, reason_size);
    added->generation = generation;
    if (!table_add(&all->by_key, &added->in_table, added, added->key, length)) {
        free(added);
        return fail_memory();
    }
    list_append(&all->in_order, &added->in_order);
    all->generation = generation;
    if (earlier) erase(owner, earlier);
    if (table_count(&all->by_key) > MAX_TOMBSTONES)
        erase(owner, LIST_FRONT(&all->in_order, tombstone, in_order));
    return NCS_OK;
}

static void add(engine *owner, tombstone_key key, const char *reason) {
    archive *durable = &owner->archives[ARCHIVE_DURABLE];
    if (put(owner, key.text, reason, owner->tombstones.generation + 1))
        log_write(owner->host.log, NCS_LOG_ERROR,
                  "%s, but with no memory to record that, a client that is away may return",
                  reason);
    else if (durable->storage)
        archive_hurry(durable);
}

void tombstone_add_client(const member *removed, const char *reason) {
    add(removed->channel->engine, key_of_client(&removed->identity), reason);
}

void tombstone_add_place(const consumer *removed, const char *reason) {
    const member *base = &removed->member;
    const char *kind = removed->group ? "group" : "durable";
    add(base->channel->engine, key_of(kind, base->channel->name, base->durable), reason);
}

void tombstone_add_channel(const channel *removed, const char *reason) {
    add(removed->engine, key_of("channel", removed->name, ""), reason);
}

static const tombstone *find_since(const engine *owner, tombstone_key key, uint64_t generation) {
    const tombstone *found = table_find_text(&owner->tombstones.by_key, key.text);
    return found && found->generation > generation ? found : NULL;
}

ncs_status tombstones_check(const engine *owner, const Ncs__Attach *attach, const identity *who) {
    const tombstone *found = find_since(owner, key_of_client(who), 0);
    const char *name = attach->channel;
    uint64_t seen = attach->generation ? attach->generation : UINT64_MAX;
    if (!found) found = find_since(owner, key_of("channel", name, ""), seen);
    if (!found && attach->role_case == NCS__ATTACH__ROLE_CONSUMER) {
        found = find_since(owner, key_of("durable", name, attach->consumer->durable), seen);
        if (!found) found = find_since(owner, key_of("group", name, attach->consumer->group), seen);
    }
    return found ? fail(NCS_CLOSED, "%s", found->reason) : NCS_OK;
}

/* Storing */

void tombstones_collect(engine *owner, buffer *changes) {
    tombstones *all = &owner->tombstones;
    all->generation_in_write = all->generation;
    for (list *at = all->in_order.previous; at != &all->in_order; at = at->previous) {
        tombstone *each = OWNER_OF(at, tombstone, in_order);
        if (each->generation <= all->generation_stored) break;
        Ncs__StoredTombstone record = NCS__STORED_TOMBSTONE__INIT;
        record.key = each->key;
        record.reason = each->reason;
        changes_put(changes, row_key(each), &record.base, NULL);
    }
}

void tombstones_written(engine *owner) {
    owner->tombstones.generation_stored = owner->tombstones.generation_in_write;
}

ncs_status tombstone_restore(engine *owner, const storage_row *row) {
    Ncs__StoredTombstone *record =
        ncs__stored_tombstone__unpack(NULL, row->value->size, row->value->data);
    if (!record) return fail(NCS_INVALID, "it is malformed");
    ncs_status status = put(owner, record->key, record->reason, row->key.id);
    owner->tombstones.generation_stored = owner->tombstones.generation;
    ncs__stored_tombstone__free_unpacked(record, NULL);
    return status;
}

void tombstones_init(engine *owner) {
    list_init(&owner->tombstones.in_order);
    owner->tombstones.generation = 1;
}

void tombstones_free(engine *owner) {
    LIST_EACH (each, &owner->tombstones.in_order, tombstone, in_order) free_tombstone(owner, each);
}
