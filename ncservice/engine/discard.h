/* Choosing what one queue discards. Events in flight count towards its limit, but are never chosen.
 */
#ifndef ENGINE_DISCARD_H
#define ENGINE_DISCARD_H

#include "ncservice/engine/queue.h"

/* Discards what has expired, and then by the policy what is over the limit. */
void discard_enforce(queue *target);

/* Discards all that is not in flight. */
void discard_waiting(queue *target, discard_reason reason);

#endif
