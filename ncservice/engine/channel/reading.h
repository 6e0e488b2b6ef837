/* Bringing a queue's events back from disk, one read at a time. */
#ifndef ENGINE_READING_H
#define ENGINE_READING_H

#include "ncservice/engine/backlog/queue.h"

/* Starts a read if the queue's next events are on disk and there is room for `events` and `bytes`
 * of them, or if it needs its index. */
void reading_run(queue *owner, uint64_t events, uint64_t bytes);

void reading_finish(engine *owner, storage_job *job);

/* The queue is going, so its read is for nobody. */
void reading_cancel(queue *owner);

#endif
