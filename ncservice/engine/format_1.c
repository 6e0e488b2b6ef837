/* Turning the records of format 1 into versions of types, and sources that outlast their rows. */
#include "ncservice/engine/format_1.h"

#include "schemas/type.h"

/* Gives a reference. */
static ncs_status open_version(channel *home, const Ncs__Type *stored, type_version **version) {
    ncs_type *type = NULL;
    ncs_status status = type_version_decode(&home->backlog, stored->name, stored->schema, &type);
    if (!status) status = type_version_open(&home->backlog, type, 0, version);
    ncs_type_release(&type);
    return status;
}

ncs_status format_1_restore_types(channel *home, const Ncs__StoredChannel *record) {
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < record->n_types && !status; i++) {
        type_version *version = NULL;
        status = open_version(home, record->types[i], &version);
        if (!status) status = known_types_restore(&home->types, version, true);
        if (version) type_version_release(version);
    }
    return status;
}

static ncs_status restore_offer(channel *home, source *from, const Ncs__Offer *stored) {
    if (!stored->type || stored->id >= MAX_OFFERS) return fail(NCS_INVALID, "it is malformed");
    type_version *version = NULL;
    ncs_status status = open_version(home, stored->type, &version);
    if (status) return status;
    const known_type *known = known_types_find(&home->types, stored->type->name);
    bool is_newest = known && type_is_more_complete(version->type, known->newest->type) &&
                     !type_check_compatible(version->type, known->newest->type);
    status = known_types_restore(&home->types, version, is_newest);
    if (!status) status = source_add_offer(from, stored->id, stored->domain, version);
    type_version_release(version);
    return status;
}

ncs_status format_1_restore_source(channel *home, uint32_t id, const Ncs__StoredSource *record) {
    identity who;
    if (!identity_read(&who, record->identity.data, record->identity.len))
        return fail(NCS_INVALID, "it is malformed");
    source *from = NULL;
    ncs_status status = source_open(&home->backlog, &who, record->name, id, &from);
    if (status) return status;
    /* Until its progress says where its rows end, they may be anywhere. */
    from->end = home->backlog.position;
    source_keep_for_old_rows(from);
    for (size_t i = 0; i < record->n_offers && !status; i++)
        status = restore_offer(home, from, record->offers[i]);
    source_release(from);
    return status;
}

void format_1_restore_offers(const source *from, const Ncs__StoredSourceProgress *record) {
    for (size_t i = 0; i < from->offer_count && !record->identity.len; i++) {
        type_version *version = from->offers[i].version;
        if (!version) continue;
        type_version_note_event(
            version, i < record->n_offer_ends ? MIN(record->offer_ends[i], from->end) : from->end);
        if (i < record->n_offer_purges)
            version->purged_until = MAX(version->purged_until, record->offer_purges[i]);
        from->backlog->has_purged |= version->purged_until > 0;
    }
}
