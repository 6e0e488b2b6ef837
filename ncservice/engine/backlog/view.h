/* A view: one queue's dealings with one source. */
#ifndef ENGINE_VIEW_H
#define ENGINE_VIEW_H

#include "ncservice/engine/channel/selector.h"

typedef struct view {
    table_node in_table;
    queue *queue;
    source *source;
    routing routing;
    size_t claims;
    uint64_t floor; /* the queue holds no event of the source up to this sequence number */
    /* The floor as of the consumer's place in the write under way, and as of that on disk. */
    uint64_t floor_in_write, floor_stored;
} view;

/* Finds or makes it, with routes for all that the source has offered. NULL when out of memory. */
view *view_open(queue *owner, source *from);

void view_free(view *self);

#endif
