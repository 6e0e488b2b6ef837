/* Introductions. */
#include "ncservice/engine/channel/announce.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/source.h"

typedef struct introduction {
    table_node in_table;
    uint32_t source;
    uint32_t version; /* the member knows the offers up to this one */
} introduction;

static void free_introduction(table *all, introduction *old) {
    table_remove(all, &old->in_table);
    free(old);
}

static bool send_offers(const member *reader, const source *from, uint32_t known_version) {
    Ncs__Source body = NCS__SOURCE__INIT;
    body.id = from->id;
    body.identity = WIRE_IDENTITY(from->identity);
    body.name = from->name;
    body.offers = source_offers_to_wire(from, known_version, &body.n_offers);
    if (!body.offers) return false;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, source, SOURCE, &body);
    member_respond(reader, &notice);
    free(body.offers);
    return true;
}

bool introduction_make(table *all, const member *reader, const source *from) {
    introduction *known = table_find(all, &from->id, sizeof from->id);
    if (!known) {
        known = calloc(1, sizeof *known);
        if (!known) return false;
        known->source = from->id;
        if (!table_add(all, &known->in_table, known, &known->source, sizeof known->source)) {
            free(known);
            return false;
        }
    }
    if (known->version != from->version && !send_offers(reader, from, known->version)) return false;
    known->version = from->version;
    return true;
}

void introduction_end(table *all, const member *reader, const source *gone) {
    introduction *known = table_find(all, &gone->id, sizeof gone->id);
    if (!known) return;
    free_introduction(all, known);
    Ncs__Forget body = NCS__FORGET__INIT;
    body.id = gone->id;
    body.finished = gone->finished;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, forget, FORGET, &body);
    member_respond(reader, &notice);
}

void introductions_clear(table *all) {
    while (table_count(all)) free_introduction(all, table_first(all));
}
