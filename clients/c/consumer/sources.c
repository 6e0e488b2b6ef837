/* Keeping what the service has told a consumer about the suppliers of its events. */
#include "clients/c/consumer/sources.h"

#include <stdlib.h>

#include "schemas/type.h"

/* A supplier that vanished may yet return and resend, so this many are remembered. They come on top
 * of those that had ids when a connection was lost, as the next may repeat any of their events. */
enum { MAX_DORMANT = MAX_CONNECTIONS };

typedef struct numbered_type {
    table_node in_table;
    uint32_t id;
    ncs_type *type;
} numbered_type;

void event_sources_init(event_sources *self) {
    *self = (event_sources){0};
    list_init(&self->dormant);
}

event_source *event_sources_find(const event_sources *self, uint32_t id) {
    return table_find(&self->by_id, &id, sizeof id);
}

bool event_sources_reopen(event_sources *self, const event_key *key) {
    event_source *one = table_find(&self->by_identity, &key->source, sizeof key->source);
    if (!one) return true;
    seen_forget(&one->unhandled, key->floor);
    return seen_add(&one->unhandled, key->sequence);
}

static void clear_route(route *old) {
    free(old->domain);
    ncs_type_release(&old->type);
    *old = (route){0};
}

/* Leaves it neither dormant nor under an id. */
static void unlist(event_sources *self, event_source *one) {
    table_remove(&self->by_id, &one->by_id);
    self->dormant_count -= list_is_linked(&one->in_dormant);
    list_remove(&one->in_dormant);
    for (size_t i = 0; i < one->route_count; i++) clear_route(&one->routes[i]);
    free(one->routes);
    one->routes = NULL;
    one->route_count = 0;
}

static void free_source(event_sources *self, event_source *old) {
    unlist(self, old);
    table_remove(&self->by_identity, &old->by_identity);
    seen_free(&old->seen);
    seen_free(&old->unhandled);
    free(old->name);
    free(old);
}

static void make_dormant(event_sources *self, event_source *one) {
    unlist(self, one);
    list_append(&self->dormant, &one->in_dormant);
    if (++self->dormant_count > MAX_DORMANT + self->most_reset)
        free_source(self, LIST_FRONT(&self->dormant, event_source, in_dormant));
}

static ncs_status find_or_add(event_sources *self, const Ncs__Source *source,
                              event_source **found) {
    identity who;
    if (!identity_read(&who, source->identity.data, source->identity.len))
        return fail(NCS_PROTOCOL, "a supplier has no identity");
    event_source *one = table_find(&self->by_identity, &who, sizeof who);
    if (!one) {
        one = calloc(1, sizeof *one);
        if (!one) return fail_memory();
        one->identity = who;
        one->identity_text = identity_format(&who);
        one->name = strdup(source->name);
        if (one->name)
            table_add(&self->by_identity, &one->by_identity, one, &one->identity, sizeof who);
    }
    unlist(self, one);
    one->id = source->id;
    if (table_holds(&one->by_identity))
        table_add(&self->by_id, &one->by_id, one, &one->id, sizeof one->id);
    if (!table_holds(&one->by_id)) {
        free_source(self, one);
        return fail_memory();
    }
    *found = one;
    return NCS_OK;
}

/* Gives a reference. */
static ncs_status open_type(event_sources *self, const Ncs__Type *sent, ncs_type **type) {
    numbered_type *known = table_find(&self->types, &sent->id, sizeof sent->id);
    if (known) {
        *type = ncs_type_retain(known->type);
        return NCS_OK;
    }
    ncs_status status = type_decode(sent->name, sent->schema.data, sent->schema.len, type);
    if (status || !sent->id) return status;
    known = calloc(1, sizeof *known);
    if (known) known->id = sent->id;
    if (!known || !table_add(&self->types, &known->in_table, known, &known->id, sizeof known->id)) {
        free(known);
        return fail_memory();
    }
    known->type = ncs_type_retain(*type);
    return NCS_OK;
}

static void forget_types(event_sources *self) {
    TABLE_EACH (old, &self->types, numbered_type, in_table) {
        table_remove(&self->types, &old->in_table);
        ncs_type_release(&old->type);
        free(old);
    }
}

static ncs_status add_route(event_sources *self, event_source *one, const Ncs__Offer *offer) {
    if (!offer->type || offer->id >= MAX_OFFERS) return fail(NCS_PROTOCOL, "a malformed offer");
    if (offer->id >= one->route_count) {
        route *routes = realloc(one->routes, (offer->id + 1) * sizeof *routes);
        if (!routes) return fail_memory();
        one->routes = routes;
        while (one->route_count <= offer->id) routes[one->route_count++] = (route){0};
    }
    route *added = &one->routes[offer->id];
    clear_route(added);
    added->domain = strdup(offer->domain);
    if (!added->domain) return fail_memory();
    return open_type(self, offer->type, &added->type);
}

ncs_status event_sources_add(event_sources *self, const Ncs__Source *source) {
    event_source *one = event_sources_find(self, source->id);
    ncs_status status = one ? NCS_OK : find_or_add(self, source, &one);
    if (status) return status;
    /* A failure must not cost the other offers, whose schemas will not be sent again. */
    for (size_t i = 0; i < source->n_offers; i++) {
        ncs_status failed = add_route(self, one, source->offers[i]);
        if (failed) status = failed;
    }
    return status;
}

void event_sources_forget(event_sources *self, const Ncs__Forget *forget) {
    event_source *one = event_sources_find(self, forget->id);
    if (one && forget->finished)
        free_source(self, one);
    else if (one)
        make_dormant(self, one);
}

void event_sources_reset(event_sources *self) {
    forget_types(self);
    self->most_reset = MAX(self->most_reset, table_count(&self->by_id));
    while (table_count(&self->by_id)) make_dormant(self, table_first(&self->by_id));
}

void event_sources_forget_seen(event_sources *self) {
    TABLE_EACH (each, &self->by_identity, event_source, by_identity) {
        seen_free(&each->seen);
        seen_free(&each->unhandled);
    }
}

void event_sources_free(event_sources *self) {
    forget_types(self);
    while (table_count(&self->by_identity)) free_source(self, table_first(&self->by_identity));
}
