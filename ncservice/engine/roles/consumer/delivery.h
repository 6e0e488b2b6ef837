/* Sending a consumer its events: at once, or in batches under a PacingInterval. Only the functions
 * here change it. */
#ifndef ENGINE_DELIVERY_H
#define ENGINE_DELIVERY_H

#include "ncservice/engine/channel/announce.h"
#include "ncservice/engine/roles/consumer/notices.h"
#include "ncservice/engine/roles/consumer/supplier_notices.h"

typedef struct delivery {
    flight *flight;
    notices *notices;
    announcements announced;

    /* Under a PacingInterval, events are held until a batch is full or the timer fires. */
    timer pace;
    uint64_t released; /* how many of the waiting events are no longer held */
    bool overdue;      /* that goes for all that wait, and for those on disk as they are read */

    supplier_notices suppliers; /* which go between the events */
} delivery;

void delivery_init(delivery *self, flight *sending, notices *telling);
/* The connection is gone, and the next must be told each source anew. */
void delivery_stop(delivery *self);
void delivery_forget_source(delivery *self, uint32_t source_id, bool finished);

/* Sends all that the consumer can take now, and has more read from disk. False when out of memory.
 */
bool delivery_run(delivery *self);
/* Sends the next event alone, and returns the size of the batch; or 0 when out of memory. */
size_t delivery_send_one(delivery *self);

/* How many pending events wait for a batch to fill, or for the PacingInterval to end. */
uint64_t delivery_paced(const delivery *self);

#endif
