/* Sharing, storing and freeing the versions of a channel's types. */
#include "ncservice/engine/backlog/type_version.h"

#include <stdlib.h>
#include <string.h>

#include "schemas/stored.pb-c.h"
#include "schemas/type.h"

static ProtobufCBinaryData schema_of(const ncs_type *type) {
    ProtobufCBinaryData schema = {0};
    schema.data = (uint8_t *)type_schema(type, &schema.len);
    return schema;
}

/* A schema holds its type's name, so it is key enough. An opaque type has only the name. */
static ProtobufCBinaryData key_of(const char *name, ProtobufCBinaryData schema) {
    return schema.len ? schema : WIRE_BYTES(name, strlen(name));
}

type_version *type_version_find(const backlog *home, const char *name, ProtobufCBinaryData schema) {
    ProtobufCBinaryData key = key_of(name, schema);
    type_version *found = table_find(&home->versions, key.data, key.len);
    return found && schema_of(found->type).len == schema.len &&
                   strcmp(ncs_type_name(found->type), name) == 0
               ? found
               : NULL;
}

type_version *type_version_numbered(const backlog *home, uint32_t id) {
    return table_find(&home->versions_by_id, &id, sizeof id);
}

ncs_status type_version_decode(const backlog *home, const char *name, ProtobufCBinaryData schema,
                               ncs_type **type) {
    const type_version *known = type_version_find(home, name, schema);
    if (!known) return type_decode(name, schema.data, schema.len, type);
    *type = ncs_type_retain(known->type);
    return NCS_OK;
}

ncs_status type_version_open(backlog *home, const ncs_type *type, uint32_t id,
                             type_version **opened) {
    ProtobufCBinaryData schema = schema_of(type), key = key_of(ncs_type_name(type), schema);
    type_version *self = type_version_find(home, ncs_type_name(type), schema);
    if (self && (!id || id == self->id)) {
        *opened = type_version_retain(self);
        return NCS_OK;
    }
    if (quota_check(home->service, NULL, TYPE_WEIGHT + schema.len)) return NCS_LIMIT;
    self = malloc(sizeof *self);
    if (!self) return fail_memory();
    *self =
        (type_version){.backlog = home, .references = 1, .id = id ? id : home->last_version + 1};
    if (!table_add(&home->versions, &self->by_content, self, key.data, key.len) ||
        !table_add(&home->versions_by_id, &self->by_id, self, &self->id, sizeof self->id)) {
        table_remove(&home->versions, &self->by_content);
        free(self);
        return fail_memory();
    }
    self->type = ncs_type_retain(type);
    home->last_version = MAX(home->last_version, self->id);
    quota_set(home->service, &self->charge, TYPE_WEIGHT + schema.len);
    type_version_mark_changed(self);
    *opened = self;
    return NCS_OK;
}

void type_version_release(type_version *self) {
    backlog *home = self->backlog;
    if (--self->references == 1 && self->has_rows) backlog_sweep_soon(home);
    if (self->references > 0) return;
    if (home->keeps_members) backlog_erase_record(home, STORAGE_CHANNEL, self->id);
    table_remove(&home->versions, &self->by_content);
    table_remove(&home->versions_by_id, &self->by_id);
    list_remove(&self->in_changed);
    quota_set(home->service, &self->charge, 0);
    ncs_type_release(&self->type);
    free(self);
}

void type_version_mark_changed(type_version *self) {
    backlog *home = self->backlog;
    if (!home->keeps_members || home->closing) return;
    list_append(&home->changed_versions, &self->in_changed);
    backlog_mark_progress(home);
}

void type_version_note_event(type_version *self, uint64_t end) {
    if (self->end >= end) return;
    self->end = end;
    if (self->backlog->keeps_events) type_version_mark_changed(self);
}

/* Rows */

void type_version_keep_for_rows(type_version *self) {
    if (!self->has_rows) type_version_retain(self);
    self->has_rows = true;
}

void type_versions_sweep(backlog *home, uint64_t first_needed) {
    TABLE_EACH (each, &home->versions, type_version, by_content) {
        if (!each->has_rows || each->end > first_needed || (each->references > 1 && !home->closing))
            continue;
        each->has_rows = false;
        type_version_release(each);
    }
}

/* Storing */

void type_versions_collect(backlog *home, buffer *changes) {
    for (type_version *each;
         (each = LIST_POP(&home->changed_versions, type_version, in_changed));) {
        storage_key key = backlog_key(home, STORAGE_CHANNEL, each->id);
        Ncs__Type definition;
        type_to_wire(each->type, &definition);
        if (!each->is_written) changes_put(changes, key, &definition.base, NULL);
        each->is_written = true;

        Ncs__StoredVersionProgress progress = NCS__STORED_VERSION_PROGRESS__INIT;
        progress.end = each->end;
        progress.purged_until = each->purged_until;
        progress.newest = each->is_newest;
        key.part = PART_PROGRESS;
        changes_put(changes, key, &progress.base, NULL);
    }
}

void type_versions_mark_all(backlog *home) {
    TABLE_EACH (each, &home->versions, type_version, by_content) {
        each->is_written = false;
        type_version_mark_changed(each);
    }
}
