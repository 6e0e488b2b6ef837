/* A routing: which subscription of one interest gets each type of one source. Patterns are matched
 * and filters are bound once for each type, never for each event. */
#ifndef ENGINE_ROUTING_H
#define ENGINE_ROUTING_H

#include "ncservice/engine/channel/subscriptions.h"

typedef struct route {
    const subscription *subscription; /* NULL if the type is not wanted */
    bound_filter **filters;           /* one for each of its conditions */
    int64_t next_look;                /* from when a watcher is due an event of the type again */
} route;

/* Zeroed, it is empty. */
typedef struct routing {
    route *routes; /* by offer */
    size_t count;
    uint32_t version; /* of the source; 0 while there are no routes */
} routing;

/* Adds routes for what the source has offered since. False when out of memory. */
bool routing_update(routing *self, const interest *wants, const source *from);

/* Call before the interest or the source that the routes point into goes. */
void routing_clear(routing *self);

/* Is told of each filter that fails on an event. */
typedef void filter_failure_fn(void *user, condition *failed, const bound_filter *bound,
                               const filter_fault *fault);

/* Whether an event of the route's type is wanted. `on_failure` may be NULL. */
static inline bool route_passes(const route *way, const event_record *raw, int64_t accepted,
                                filter_failure_fn *on_failure, void *user) {
    if (!way->filters) return way->subscription != NULL;
    filter_event event = {raw->envelope, raw->envelope_size, raw->body, raw->body_size, accepted};
    uint64_t steps = 0;
    for (size_t i = 0; i < way->subscription->condition_count; i++) {
        filter_fault fault;
        filter_result result = filter_run_shared(way->filters[i], &event, &steps, &fault);
        if (result == FILTER_MATCH) return true;
        if (result == FILTER_FAILED && on_failure)
            on_failure(user, way->subscription->conditions[i], way->filters[i], &fault);
    }
    return false;
}

/* These keep a table of one interest's routings, by source. The first finds or makes one and brings
 * it up to date, or gives NULL when out of memory. */
const routing *routings_open(table *all, const interest *wants, const source *from);
void routings_forget(table *all, const source *gone);
void routings_clear(table *all);

#endif
