/* Deciding which events a queue is owed. */
#ifndef ENGINE_MATCH_H
#define ENGINE_MATCH_H

#include "ncservice/engine/queue.h"

/* An entry, read once for all the queues. It borrows the engine's scratch space. */
typedef struct candidates {
    entry *entry;
    const batch_map *map;
    const terms *terms; /* by event, or just one if they are `alike` */
    bool alike;
} candidates;

candidates match_prepare(entry *batch, const batch_map *map);

/* Adds the queue's claims on them to `made`. */
ncs_status match_entry(queue *target, const candidates *events, list *made);

/* Gives a queue that is still empty its share of what `held` holds, or fails adding nothing. */
ncs_status match_held(queue *target, const queue *held);

#endif
