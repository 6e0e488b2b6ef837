/* Sending a consumer its events, within its window, and following them until they are settled. */
#ifndef ENGINE_DELIVERY_H
#define ENGINE_DELIVERY_H

#include "ncservice/engine/state.h"

void delivery_init(consumer *reader);

/* How many more events it can take now. */
uint64_t delivery_room(const consumer *reader);
/* The same, were it not waiting for a write. */
uint64_t delivery_window_room(const consumer *reader);

/* How many of its pending events wait for a batch to fill, or for the PacingInterval to end. */
uint64_t delivery_paced(const consumer *reader);

/* Sends a worker its group's next event. False when out of memory. */
bool delivery_send_one(consumer *worker);

/* Sends all that the consumer can take now. */
void delivery_run(consumer *reader);

/* The consumer is done with the first `total` events that it was sent. `dropped` has its totals, by
 * reason, of those that it did not handle. */
void delivery_settle(consumer *reader, uint64_t total, const uint64_t *dropped);
/* It received only the first `total`, so the rest wait again. */
void delivery_rewind(consumer *reader, uint64_t total);

/* Its program is gone, and may have handled any of what is in flight, which waits again. */
void delivery_recall(consumer *reader);

/* Only marks them. */
void delivery_mark_flight(consumer *reader);

/* The connection is gone, and the next must be told each source anew. */
void delivery_stop(consumer *reader);

#endif
