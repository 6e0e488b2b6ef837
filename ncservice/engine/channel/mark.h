/* A mark says how far the store had come. Clients are given one, and show it when they return. It
 * names only what was stored, so no crash leaves a client with a mark that is beyond the store. */
#ifndef ENGINE_MARK_H
#define ENGINE_MARK_H

#include "ncservice/engine/channel/channel.h"

/* `after_write` if the client will get it only once all that is marked now has been stored. */
Ncs__Mark mark_now(const channel *home, bool after_write);

/* Whether the store lacks something that it had at that mark, which may be NULL. */
bool mark_is_beyond(const channel *home, const Ncs__Mark *mark);

/* Whether the store is known to have gone back since the client got that mark. */
bool mark_predates_going_back(const channel *home, const Ncs__Mark *mark);

/* When a program became ready, in UTC, from the `ready_for` of its Interest. INT64_MIN if the
 * client does not say. */
int64_t ready_time(const channel *home, int64_t ready_for);

/* Whether the store is known to have gone back since then. True if it ever has, and the client does
 * not say. */
bool was_ready_before_going_back(const channel *home, int64_t ready_for);

#endif
