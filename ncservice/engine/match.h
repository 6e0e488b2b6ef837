/* Deciding which events a queue is owed. */
#ifndef ENGINE_MATCH_H
#define ENGINE_MATCH_H

#include "ncservice/engine/queue.h"

/* Adds to `made` the queue's claims on an entry, which `map` describes. */
ncs_status match_entry(queue *target, entry *batch, const batch_map *map, list *made);

/* Gives a queue that is still empty its share of what `held` holds, or fails adding nothing. */
ncs_status match_held(queue *target, const queue *held);

#endif
