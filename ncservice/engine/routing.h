/* A routing: which subscription of one interest gets each type of one source. Patterns are matched
 * and filters are bound once for each type, never for each event. */
#ifndef ENGINE_ROUTING_H
#define ENGINE_ROUTING_H

#include "ncservice/engine/interest.h"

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

#endif
