/* The suppliers whose events a consumer gets. */
#include "clients/c/consumer/sources.h"

#include <stdlib.h>

#include "schemas/type.h"

/* A supplier that vanished may yet return and resend. This many are remembered for it. */
enum { MAX_DORMANT = MAX_CONNECTIONS };

void origins_init(origins *self) {
    *self = (origins){0};
    list_init(&self->dormant);
}

origin *origins_find(const origins *self, uint32_t id) {
    return table_find(&self->by_id, &id, sizeof id);
}

static void clear_route(route *old) {
    free(old->domain);
    ncs_type_release(&old->type);
    *old = (route){0};
}

/* Leaves it neither dormant nor under an id. */
static void unlist(origins *self, origin *one) {
    table_remove(&self->by_id, &one->by_id);
    self->dormant_count -= list_is_linked(&one->in_dormant);
    list_remove(&one->in_dormant);
    for (size_t i = 0; i < one->route_count; i++) clear_route(&one->routes[i]);
    free(one->routes);
    one->routes = NULL;
    one->route_count = 0;
}

static void free_origin(origins *self, origin *old) {
    unlist(self, old);
    table_remove(&self->by_identity, &old->by_identity);
    seen_free(&old->handled);
    free(old->name);
    free(old);
}

static void put_to_sleep(origins *self, origin *one) {
    unlist(self, one);
    list_append(&self->dormant, &one->in_dormant);
    if (++self->dormant_count > MAX_DORMANT)
        free_origin(self, LIST_FRONT(&self->dormant, origin, in_dormant));
}

static ncs_status wake(origins *self, const Ncs__Source *source, origin **woken) {
    identity who;
    if (!identity_read(&who, source->identity.data, source->identity.len))
        return fail(NCS_PROTOCOL, "a supplier has no identity");
    origin *one = table_find(&self->by_identity, &who, sizeof who);
    if (!one) {
        one = calloc(1, sizeof *one);
        if (!one) return fail_memory();
        one->identity = who;
        one->name = strdup(source->name);
        if (one->name)
            table_add(&self->by_identity, &one->by_identity, one, &one->identity, sizeof who);
    }
    unlist(self, one);
    one->id = source->id;
    if (table_holds(&one->by_identity))
        table_add(&self->by_id, &one->by_id, one, &one->id, sizeof one->id);
    if (!table_holds(&one->by_id)) {
        free_origin(self, one);
        return fail_memory();
    }
    *woken = one;
    return NCS_OK;
}

static ncs_status add_route(origin *one, const Ncs__Offer *offer) {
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
    return type_decode(offer->type->name, offer->type->schema.data, offer->type->schema.len,
                       &added->type);
}

ncs_status origins_introduce(origins *self, const Ncs__Source *source) {
    origin *one = origins_find(self, source->id);
    ncs_status status = one ? NCS_OK : wake(self, source, &one);
    for (size_t i = 0; i < source->n_offers && !status; i++)
        status = add_route(one, source->offers[i]);
    return status;
}

void origins_forget(origins *self, const Ncs__Forget *forget) {
    origin *one = origins_find(self, forget->id);
    if (one && forget->finished)
        free_origin(self, one);
    else if (one)
        put_to_sleep(self, one);
}

void origins_reset(origins *self) {
    while (table_count(&self->by_id)) put_to_sleep(self, table_first(&self->by_id));
}

void origins_free(origins *self) {
    while (table_count(&self->by_identity)) free_origin(self, table_first(&self->by_identity));
}
