/* The types that a channel has seen, found by full or short name. */
#include "clients/cli/support/catalog.h"

#include <string.h>

#include "base/name.h"
#include "base/status.h"
#include "base/text.h"

ncs_status catalog_load(catalog *known, ncs_client *client, const char *channel) {
    return ncs_admin_types(client, channel, &known->types, &known->count);
}

void catalog_free(catalog *known) {
    for (size_t i = 0; i < known->count; i++) ncs_type_release(&known->types[i]);
    ncs_free((void *)known->types);
    *known = (catalog){0};
}

ncs_status catalog_find(const catalog *known, const char *name, const ncs_type **type) {
    const ncs_type *first = NULL, *second = NULL;
    for (size_t i = 0; i < known->count; i++) {
        const char *full = ncs_type_name(known->types[i]);
        if (!strcmp(full, name)) {
            *type = known->types[i];
            return NCS_OK;
        }
        if (!strcmp(name_last_part(full), name)) *(first ? &second : &first) = known->types[i];
    }
    if (second)
        return fail(NCS_INVALID, "\"%s\" could be %s or %s; give the full name", name,
                    ncs_type_name(first), ncs_type_name(second));
    if (first) {
        *type = first;
        return NCS_OK;
    }
    const char *nearest = catalog_nearest(known, name);
    if (!nearest) return fail(NCS_NOT_FOUND, "the channel has not seen type \"%s\"", name);
    return fail(NCS_NOT_FOUND, "the channel has not seen type \"%s\"; did you mean \"%s\"?", name,
                nearest);
}

const char *catalog_nearest(const catalog *known, const char *name) {
    spelling search = {.word = name};
    const char *nearest = NULL;
    for (size_t i = 0; i < known->count; i++) {
        const char *full = ncs_type_name(known->types[i]);
        const char *candidate = strchr(name, '.') ? full : name_last_part(full);
        spelling_offer(&search, candidate);
        if (search.best == candidate) nearest = full;
    }
    return nearest;
}
