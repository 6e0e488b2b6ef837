/* Accepting a batch into a channel: every subscriber gets its claims, and once the batch is stored,
 * where the channel stores events, they become pending. */
#ifndef ENGINE_ACCEPTANCE_H
#define ENGINE_ACCEPTANCE_H

#include "ncservice/engine/channel/subscriber.h"

/* Takes over a new entry, which `map` describes and whose position is the channel's next; or fails
 * having changed nothing. */
ncs_status acceptance_take(channel *home, entry *added, const batch_map *map);

/* Has the channel repeat the events that KeepLast holds, oldest first, for one subscriber alone;
 * and then the events that are still being stored, as those may be accepted only after it is ready.
 */
ncs_status acceptance_repeat_last(subscriber *joiner);
/* The same, but for those that were accepted before that position. */
ncs_status acceptance_repeat_last_from(subscriber *joiner, uint64_t position);

/* Accepts a batch of dead letters as new events for that subscriber alone, whatever it subscribes
 * to. */
ncs_status acceptance_give(subscriber *target, source *from, blob *frame);

/* The part that the channel's batches have in a write, as it starts and when it has ended. */
void acceptance_collect(channel *home, buffer *changes, bool partial);
void acceptance_written(channel *home, bool succeeded);

#endif
