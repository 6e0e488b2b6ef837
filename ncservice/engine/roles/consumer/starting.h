/* Where a program starts when it becomes ready: with new events, at a durable consumer's place,
 * with earlier events that the channel keeps, or after a position. */
#ifndef ENGINE_STARTING_H
#define ENGINE_STARTING_H

#include "ncservice/engine/roles/consumer/notices.h"

/* The values of Interest.from. */
enum { FROM_START = 1, FROM_TIME, FROM_LAST, FROM_AFTER };

/* Whether the consumer may become ready as it asks to. A durable one may not drop a type or a
 * domain that its name has had, unless it says that it means to. */
ncs_status starting_check(const subscriber *base, const Ncs__Interest *sent,
                          const subscriptions *wanted);

/* Gives it the earlier events that it asks for. `had_place` if it was owed events already. */
ncs_status starting_begin(notices *telling, const Ncs__Interest *sent, bool had_place);

/* Has an empty queue owed the retained events from that position on, which may lie in a batch. */
ncs_status starting_replay(subscriber *base, uint64_t from);

#endif
