/* Bringing a subscriber's events back from disk, one read at a time. */
#ifndef ENGINE_READING_H
#define ENGINE_READING_H

#include "ncservice/engine/channel/subscriber.h"

/* Starts a read if its next events are on disk and there is room for `events` and `bytes` of them,
 * if its queue needs all its claims in memory, or if a dying event is on disk. */
void reading_run(subscriber *reader, uint64_t events, uint64_t bytes);
/* Wakes it in a second, as something that it needs has failed. */
void reading_retry_later(subscriber *reader);
/* The subscriber is going, so its read is for nobody. */
void reading_cancel(subscriber *reader);

#endif
