/* A view. */
#include "ncservice/engine/view.h"

#include <stdlib.h>

#include "ncservice/engine/queue.h"
#include "ncservice/engine/source.h"

void view_unroute(view *self) {
    for (size_t i = 0; i < self->route_count; i++) {
        route *old = &self->routes[i];
        for (size_t j = 0; old->filters && j < old->subscription->condition_count; j++)
            filter_unbind(&old->filters[j]);
        free(old->filters);
    }
    free(self->routes);
    self->routes = NULL;
    self->route_count = self->routed_version = 0;
}

/* Each supplier's events are read by the schema that it offered. */
static bool make_route(const interest *wants, const offer *offered, route *out) {
    const subscription *chosen =
        interest_route(wants, offered->domain, ncs_type_name(offered->type));
    out->subscription = chosen;
    if (!chosen || !chosen->condition_count) return true;
    out->filters = calloc(chosen->condition_count, sizeof(void *));
    for (size_t i = 0; out->filters && i < chosen->condition_count; i++)
        if (filter_bind(chosen->conditions[i]->compiled, offered->domain, offered->type,
                        &out->filters[i]))
            return false;
    return out->filters != NULL;
}

static bool update_routes(view *self) {
    const source *from = self->source;
    if (self->routed_version == from->version) return true;
    route *routes = realloc(self->routes, from->offer_count * sizeof *routes);
    if (!routes) return false;
    self->routes = routes;
    while (self->route_count < from->offer_count) routes[self->route_count++] = (route){0};
    for (size_t i = 0; i < from->offer_count; i++) {
        if (from->offers[i].version <= self->routed_version) continue;
        if (make_route(&self->queue->interest, &from->offers[i], &routes[i])) continue;
        view_unroute(self);
        return false;
    }
    self->routed_version = from->version;
    return true;
}

view *view_open(queue *owner, source *from) {
    view *self = table_find(&owner->views, &from, sizeof(void *));
    if (!self) {
        self = calloc(1, sizeof *self);
        if (!self) return NULL;
        self->queue = owner;
        self->source = from;
        if (!table_add(&owner->views, &self->in_table, self, &self->source, sizeof(void *))) {
            free(self);
            return NULL;
        }
    }
    return update_routes(self) ? self : NULL;
}

void view_free(view *self) {
    if (!self) return;
    view_unroute(self);
    table_remove(&self->queue->views, &self->in_table);
    free(self);
}
