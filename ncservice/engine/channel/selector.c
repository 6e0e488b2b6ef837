/* A routing. */
#include "ncservice/engine/channel/selector.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/source.h"

void routing_clear(routing *self) {
    for (size_t i = 0; i < self->count; i++) {
        route *old = &self->routes[i];
        for (size_t j = 0; old->filters && j < old->subscription->condition_count; j++)
            filter_unbind(&old->filters[j]);
        free(old->filters);
    }
    free(self->routes);
    *self = (routing){0};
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

bool routing_update(routing *self, const interest *wants, const source *from) {
    if (self->version == from->version) return true;
    route *routes = realloc(self->routes, from->offer_count * sizeof *routes);
    if (!routes) return false;
    self->routes = routes;
    while (self->count < from->offer_count) routes[self->count++] = (route){0};
    for (size_t i = 0; i < from->offer_count; i++) {
        if (from->offers[i].version <= self->version) continue;
        if (make_route(wants, &from->offers[i], &routes[i])) continue;
        routing_clear(self);
        return false;
    }
    self->version = from->version;
    return true;
}

typedef struct source_routing {
    table_node in_table;
    uint32_t source;
    routing routing;
} source_routing;

const routing *routings_open(table *all, const interest *wants, const source *from) {
    source_routing *found = table_find(all, &from->id, sizeof from->id);
    if (!found) {
        found = calloc(1, sizeof *found);
        if (!found) return NULL;
        found->source = from->id;
        if (!table_add(all, &found->in_table, found, &found->source, sizeof from->id)) {
            free(found);
            return NULL;
        }
    }
    return routing_update(&found->routing, wants, from) ? &found->routing : NULL;
}

static void free_source_routing(table *all, source_routing *old) {
    if (!old) return;
    routing_clear(&old->routing);
    table_remove(all, &old->in_table);
    free(old);
}

void routings_forget(table *all, const source *gone) {
    free_source_routing(all, table_find(all, &gone->id, sizeof gone->id));
}

void routings_clear(table *all) {
    while (table_count(all)) free_source_routing(all, table_first(all));
}
