/* Choosing what one queue discards. Events in flight count towards its limit, but are never chosen.
 */
#ifndef ENGINE_DISCARD_H
#define ENGINE_DISCARD_H

#include "ncservice/engine/backlog/queue.h"

/* Discards what has expired, and then by the policy what is over the limit. */
void discard_enforce(queue *target);

/* Whether discards for this queue must wait. On a persistent channel a consumer is sent nothing
 * until its last discards are stored, so if more could follow meanwhile, its turn might never come.
 */
bool discard_is_put_off(const queue *target);

/* Discards the events before a position, except those that only their consumer can judge. */
void discard_before(queue *target, uint64_t position, outcome reason);

#endif
