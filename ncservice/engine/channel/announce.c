/* Tells a consumer or a watcher of a supplier's name and types, ahead of its first event. */
#include "ncservice/engine/channel/announce.h"

#include <stdlib.h>

typedef struct announced {
    table_node in_table;
    uint32_t id;
    uint32_t
        revision; /* of a source, up to which the client knows its offers; 1 for a known version */
} announced;

/* NULL when out of memory. */
static announced *open_item(table *all, uint32_t id) {
    announced *known = table_find(all, &id, sizeof id);
    if (known) return known;
    known = calloc(1, sizeof *known);
    if (!known) return NULL;
    known->id = id;
    if (table_add(all, &known->in_table, known, &known->id, sizeof id)) return known;
    free(known);
    return NULL;
}

static void forget(table *all, announced *old) {
    table_remove(all, &old->in_table);
    free(old);
}

bool announce_describe(announcements *told, const source *from, uint32_t after, bool keeps_types,
                       Ncs__Source *out) {
    if (!source_describe(from, after, out)) return false;
    for (size_t i = 0; i < out->n_offers; i++) {
        Ncs__Type *type = out->offers[i]->type;
        const type_version *version = from->offers[out->offers[i]->id].version;
        announced *known = keeps_types ? open_item(&told->versions, version->id) : NULL;
        if (known && known->revision) continue;
        type_to_wire(version->type, type);
        type->id = version->id;
        told->schema_bytes += type->schema.len;
        if (known) known->revision = 1;
    }
    return true;
}

bool announce_source(announcements *told, const member *reader, const source *from) {
    announced *known = open_item(&told->sources, from->id);
    if (!known || known->revision == from->revision) return known;
    Ncs__Source body;
    if (!announce_describe(told, from, known->revision, reader->keeps_types, &body)) return false;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, source, SOURCE, &body);
    member_respond(reader, &notice);
    free(body.offers);
    known->revision = from->revision;
    return true;
}

void announce_source_end(announcements *told, const member *reader, uint32_t source_id,
                         bool finished) {
    announced *known = table_find(&told->sources, &source_id, sizeof source_id);
    if (!known) return;
    forget(&told->sources, known);
    Ncs__Forget body = NCS__FORGET__INIT;
    body.id = source_id;
    body.finished = finished;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, forget, FORGET, &body);
    member_respond(reader, &notice);
}

void announce_reset(announcements *told) {
    while (table_count(&told->sources)) forget(&told->sources, table_first(&told->sources));
    while (table_count(&told->versions)) forget(&told->versions, table_first(&told->versions));
}
