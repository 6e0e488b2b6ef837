/* Keeping the newest schema of each of a channel's types. */
#include "ncservice/engine/channel/known_types.h"

#include <stdlib.h>
#include <string.h>

#include "ncservice/engine/backlog/source.h"
#include "schemas/type.h"

enum { MAX_TYPES = 4 * MAX_OFFERS };

known_type *known_types_find(const known_types *self, const char *name) {
    return table_find_text(&self->by_name, name);
}

static bool has_schema(const ncs_type *type, ProtobufCBinaryData schema) {
    size_t size = 0;
    const uint8_t *bytes = type_schema(type, &size);
    return size == schema.len && (!size || memcmp(bytes, schema.data, size) == 0);
}

ncs_status known_types_decode(const known_types *self, const char *name, ProtobufCBinaryData schema,
                              ncs_type **type) {
    const known_type *known = known_types_find(self, name);
    if (!known || !has_schema(known->newest, schema))
        return type_decode(name, schema.data, schema.len, type);
    *type = ncs_type_retain(known->newest);
    return NCS_OK;
}

Ncs__Type **known_types_to_wire(const known_types *self, size_t *count) {
    size_t most = table_count(&self->by_name) + 1;
    Ncs__Type **all = malloc(most * (sizeof(void *) + sizeof(Ncs__Type)));
    *count = 0;
    if (!all) return NULL;
    Ncs__Type *next = (Ncs__Type *)(all + most);
    TABLE_EACH (each, &self->by_name, const known_type, in_table) {
        type_to_wire(each->newest, next);
        all[(*count)++] = next++;
    }
    return all;
}

static void take_as_newest(known_types *self, known_type *known, const ncs_type *type,
                           size_t weight) {
    ncs_type_release(&known->newest);
    known->newest = ncs_type_retain(type);
    quota_set(self->backlog->service, &known->charge, weight);
    backlog_mark_record(self->backlog);
}

/* An older program's version, which lacks fields, does not push out a newer one's. */
static bool replaces_newest(const known_type *known, const ncs_type *type, bool supplies) {
    if (!supplies && known->supplied) return false;
    return (supplies && !known->supplied) || !type_is_more_complete(known->newest, type) ||
           type_check_compatible(type, known->newest) == NCS_CONFLICT;
}

ncs_status known_types_note(known_types *self, const ncs_type *type, bool supplies) {
    const char *name = ncs_type_name(type);
    known_type *known = known_types_find(self, name);
    size_t weight = 0;
    type_schema(type, &weight);
    weight += TYPE_WEIGHT;
    if (quota_check(self->backlog->service, NULL,
                    weight - MIN(weight, known ? known->charge.bytes : 0)))
        return NCS_LIMIT;
    if (!known) {
        if (table_count(&self->by_name) >= MAX_TYPES)
            return fail(NCS_LIMIT, "channel \"%s\" is at its limit of %d types", self->channel_name,
                        MAX_TYPES);
        size_t length = strlen(name);
        known = calloc(1, sizeof *known + length + 1);
        if (!known) return fail_memory();
        memcpy(known->name, name, length + 1);
        if (!table_add(&self->by_name, &known->in_table, known, known->name, length)) {
            free(known);
            return fail_memory();
        }
        take_as_newest(self, known, type, weight);
    }
    if (!ncs_type_has_schema(type)) return NCS_OK;
    if (known->newest != type) {
        known->varied = true;
        if (replaces_newest(known, type, supplies)) take_as_newest(self, known, type, weight);
    }
    known->supplied |= supplies;
    return NCS_OK;
}

ncs_status known_types_note_stored(known_types *self, const ncs_type *type) {
    known_type *known = known_types_find(self, ncs_type_name(type));
    if (!known ||
        (type_is_more_complete(type, known->newest) && !type_check_compatible(type, known->newest)))
        return known_types_note(self, type, true);
    known->varied |= known->newest != type;
    return NCS_OK;
}

void known_types_free(known_types *self) {
    TABLE_EACH (old, &self->by_name, known_type, in_table) {
        table_remove(&self->by_name, &old->in_table);
        ncs_type_release(&old->newest);
        quota_set(self->backlog->service, &old->charge, 0);
        free(old);
    }
}
