/* Keeping the newest schema of each of a channel's types. */
#include "ncservice/engine/channel/known_types.h"

#include <stdlib.h>
#include <string.h>

#include "schemas/type.h"

enum { MAX_TYPES = 4 * MAX_OFFERS };

known_type *known_types_find(const known_types *self, const char *name) {
    return table_find_text(&self->by_name, name);
}

Ncs__Type **known_types_to_wire(const known_types *self, size_t *count) {
    size_t most = table_count(&self->by_name) + 1;
    Ncs__Type **all = malloc(most * (sizeof(void *) + sizeof(Ncs__Type)));
    *count = 0;
    if (!all) return NULL;
    Ncs__Type *next = (Ncs__Type *)(all + most);
    TABLE_EACH (each, &self->by_name, const known_type, in_table) {
        type_to_wire(each->newest->type, next);
        all[(*count)++] = next++;
    }
    return all;
}

static void set_newest(known_type *known, type_version *version) {
    type_version *old = known->newest;
    if (version == old) return;
    known->newest = type_version_retain(version);
    version->is_newest = true;
    type_version_mark_changed(version);
    if (!old) return;
    old->is_newest = false;
    type_version_mark_changed(old);
    type_version_release(old);
}

static ncs_status add(known_types *self, type_version *version, known_type **added) {
    if (table_count(&self->by_name) >= MAX_TYPES)
        return fail(NCS_LIMIT, "channel \"%s\" is at its limit of %d types", self->channel_name,
                    MAX_TYPES);
    const char *name = ncs_type_name(version->type);
    size_t length = strlen(name);
    known_type *known = calloc(1, sizeof *known + length + 1);
    if (!known) return fail_memory();
    memcpy(known->name, name, length + 1);
    if (!table_add(&self->by_name, &known->in_table, known, known->name, length)) {
        free(known);
        return fail_memory();
    }
    set_newest(known, version);
    *added = known;
    return NCS_OK;
}

/* An older program's version, which lacks fields, does not push out a newer one's. */
static bool replaces_newest(const known_type *known, const ncs_type *type, bool supplies) {
    if (!supplies && known->supplied) return false;
    const ncs_type *newest = known->newest->type;
    return (supplies && !known->supplied) || !type_is_more_complete(newest, type) ||
           type_check_compatible(type, newest) == NCS_CONFLICT;
}

ncs_status known_types_note(known_types *self, const ncs_type *type, bool supplies) {
    type_version *version = NULL;
    ncs_status status = type_version_open(self->backlog, type, 0, &version);
    if (status) return status;
    known_type *known = known_types_find(self, ncs_type_name(type));
    if (!known) status = add(self, version, &known);
    if (!status && ncs_type_has_schema(type)) {
        known->varied |= known->newest != version;
        if (known->newest != version && replaces_newest(known, type, supplies))
            set_newest(known, version);
        known->supplied |= supplies;
    }
    type_version_release(version);
    return status;
}

ncs_status known_types_restore(known_types *self, type_version *version, bool is_newest) {
    known_type *known = known_types_find(self, ncs_type_name(version->type));
    ncs_status status = known ? NCS_OK : add(self, version, &known);
    if (status) return status;
    known->varied |= known->newest != version;
    if (is_newest) set_newest(known, version);
    known->supplied = ncs_type_has_schema(known->newest->type);
    return NCS_OK;
}

void known_types_free(known_types *self) {
    TABLE_EACH (old, &self->by_name, known_type, in_table) {
        table_remove(&self->by_name, &old->in_table);
        type_version_release(old->newest);
        free(old);
    }
}
