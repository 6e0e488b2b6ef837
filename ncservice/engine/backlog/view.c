/* A view. */
#include "ncservice/engine/backlog/view.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/queue.h"
#include "ncservice/engine/backlog/source.h"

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
    return routing_update(&self->routing, &owner->interest, from) ? self : NULL;
}

void view_free(view *self) {
    if (!self) return;
    routing_clear(&self->routing);
    table_remove(&self->queue->views, &self->in_table);
    free(self);
}
