/* Writing a channel's batches to its batch log, and erasing the rows that nobody needs. */
#ifndef ENGINE_BATCH_WRITES_H
#define ENGINE_BATCH_WRITES_H

#include "ncservice/engine/backlog/entry.h"

/* Has the entry written. False when out of memory. */
bool batch_writes_add(entry *batch);

/* Adds erasures to a write that is starting, and unless it is `partial` the new batches. */
void batch_writes_collect(backlog *home, buffer *changes, bool partial);
/* That write has failed. */
void batch_writes_failed(backlog *home);
/* It has succeeded. Call this until it gives NULL: it gives each batch of the write in order, with
 * a reference for the caller. */
entry *batch_writes_next_written(backlog *home);

/* Drops the batches that are not yet written. Call it once the channel's queues are gone. */
void batch_writes_free(backlog *home);

#endif
