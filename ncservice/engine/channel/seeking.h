/* Finding the row at which a replay from a time begins, without reading the rows before it. */
#ifndef ENGINE_SEEKING_H
#define ENGINE_SEEKING_H

#include "ncservice/engine/channel/subscriber.h"

/* Moves the start of the subscriber's first disk range past the rows that were accepted before
 * `replay_since`, one read at a time, and wakes the subscriber after each. Returns whether it has
 * started a read. None may be under way. */
bool seeking_run(subscriber *reader);

#endif
