/* MaxQueueLength: the limit on the events that some consumer of a channel has yet to settle. At the
 * limit a channel either discards by its policy, or holds its suppliers back. tally.h counts them.
 */
#ifndef ENGINE_LENGTH_LIMIT_H
#define ENGINE_LENGTH_LIMIT_H

#include "ncservice/engine/backlog/queue.h"

/* Follows the channel's settings, taking in the claims that there already are. */
void length_limit_configure(backlog *home);

/* How many more events the channel accepts now. */
uint64_t length_limit_room(const backlog *home);
/* Discards by the policy what is over the limit, unless the channel holds suppliers back instead.
 */
void length_limit_enforce(backlog *home);
/* The same, after each queue has discarded for its own deadlines and limit. */
void length_limit_enforce_all(backlog *home);

/* The range that the queue must read before the next discard can be chosen, or NULL. */
disk_range *length_limit_range_to_read(const queue *owner);
/* Whether discards for this limit or a queue's own wait for the disk. Nothing more is accepted
 * meanwhile, so that they never fall far behind. */
bool length_limit_is_behind(const backlog *home);

/* Has a queue's events count towards the limit, and stops that. */
void length_limit_add_queue(queue *owner);
void length_limit_remove_queue(queue *owner);

#endif
