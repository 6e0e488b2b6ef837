/* A view: one queue's dealings with one source. Patterns are matched and filters are bound once for
 * each of the source's types, never for each event. */
#ifndef ENGINE_VIEW_H
#define ENGINE_VIEW_H

#include "ncservice/engine/interest.h"

typedef struct route {
    const subscription *subscription; /* NULL if the queue does not want the type */
    bound_filter **filters;           /* one for each of its conditions */
} route;

typedef struct view {
    table_node in_table;
    queue *queue;
    source *source;
    route *routes; /* by offer */
    size_t route_count;
    uint32_t routed_version; /* of the source; 0 while there are no routes */
    size_t claims;
    uint64_t floor; /* the queue holds no event of the source up to this sequence number */
    /* The floor as of the consumer's place in the write under way, and as of that on disk. */
    uint64_t floor_in_write, floor_stored;
} view;

/* Finds or makes it, with routes for all that the source has offered. NULL when out of memory. */
view *view_open(queue *owner, source *from);

/* Call before the interest that the routes point into goes. */
void view_unroute(view *self);

void view_free(view *self);

#endif
