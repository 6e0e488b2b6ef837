/* Deciding which events a queue is owed. */
#include "ncservice/engine/match.h"

#include <stdlib.h>

#include "ncservice/engine/channel.h"
#include "ncservice/engine/source.h"

/* Patterns are matched once for each type of a source, never for each event. */
static bool update_routes(view *self) {
    const source *from = self->source;
    if (self->routed_version == from->version) return true;
    const subscription **routes = realloc(self->routes, from->offer_count * sizeof(void *));
    if (!routes) return false;
    for (size_t i = 0; i < from->offer_count; i++) {
        const offer *each = &from->offers[i];
        routes[i] = each->type ? interest_route(&self->queue->interest, each->domain,
                                                ncs_type_name(each->type))
                               : NULL;
    }
    self->routes = routes;
    self->routed_version = from->version;
    return true;
}

static ncs_status claim_span(view *from, entry *batch, uint32_t first, uint32_t end, list *made) {
    if (first == end || claim_new(from, batch, (span){first, end - first}, made)) return NCS_OK;
    return fail_memory();
}

ncs_status match_entry(queue *target, entry *batch, const batch_map *map, list *made) {
    if (!target->ready) return NCS_OK;
    view *from = queue_view(target, batch->source);
    if (!from || !update_routes(from)) return fail_memory();
    if (!target->consumer) return claim_span(from, batch, 0, batch->count, made);
    if (map->one_offer)
        return claim_span(from, batch, 0, from->routes[map->offers[0]] ? batch->count : 0, made);
    uint32_t first = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        if (from->routes[map->offers[i]]) continue;
        ncs_status status = claim_span(from, batch, first, i, made);
        if (status) return status;
        first = i + 1;
    }
    return claim_span(from, batch, first, batch->count, made);
}

ncs_status match_held(queue *target, const queue *held) {
    batch_map *map = &target->channel->engine->map;
    list made;
    list_init(&made);
    ncs_status status = NCS_OK;
    LIST_EACH (each, &held->claims, claim, in_queue) {
        status = batch_scan(each->entry->frame, map);
        if (!status) status = match_entry(target, each->entry, map, &made);
        if (status) break;
    }
    queue_commit(&made, status == NCS_OK);
    return status;
}
