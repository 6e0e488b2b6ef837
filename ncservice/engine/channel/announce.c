/* Tells a consumer or a watcher of a supplier's name and types, ahead of its first event. */
#include "ncservice/engine/channel/announce.h"

#include <stdlib.h>

typedef struct announced {
    table_node in_table;
    uint32_t source;
    uint32_t version; /* the member knows the offers up to this one */
} announced;

static void forget(table *told, announced *old) {
    table_remove(told, &old->in_table);
    free(old);
}

static bool send_offers(const member *reader, const source *from, uint32_t known_version) {
    Ncs__Source body;
    if (!source_to_wire(from, known_version, &body)) return false;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, source, SOURCE, &body);
    member_respond(reader, &notice);
    free(body.offers);
    return true;
}

bool announce_source(table *told, const member *reader, const source *from) {
    announced *known = table_find(told, &from->id, sizeof from->id);
    if (!known) {
        known = calloc(1, sizeof *known);
        if (!known) return false;
        known->source = from->id;
        if (!table_add(told, &known->in_table, known, &known->source, sizeof known->source)) {
            free(known);
            return false;
        }
    }
    if (known->version != from->version && !send_offers(reader, from, known->version)) return false;
    known->version = from->version;
    return true;
}

void announce_source_end(table *told, const member *reader, uint32_t source_id, bool finished) {
    announced *known = table_find(told, &source_id, sizeof source_id);
    if (!known) return;
    forget(told, known);
    Ncs__Forget body = NCS__FORGET__INIT;
    body.id = source_id;
    body.finished = finished;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, forget, FORGET, &body);
    member_respond(reader, &notice);
}

void announce_reset(table *told) {
    while (table_count(told)) forget(told, table_first(told));
}
