/* The memory budget: what channels hold, and the pool from which suppliers get their credit. */
#ifndef ENGINE_BUDGET_H
#define ENGINE_BUDGET_H

#include "ncservice/engine/channel/channel.h"

static inline void budget_charge(channel *home, size_t bytes) {
    home->bytes += bytes;
    home->engine->used += bytes;
}

static inline void budget_refund(channel *home, size_t bytes) {
    home->bytes -= bytes;
    home->engine->used -= bytes;
    home->engine->room_was_made = true;
}

/* Whether a supplier of this channel may be given `bytes` more credit. */
bool budget_has_room(const channel *home, uint64_t bytes);

/* Whether the channel can take what it gave credit for. Credit covers a batch's bytes, but its
 * claims can take more than those, and on a persistent channel it needs room on disk too. */
bool budget_lets_in(const channel *home);

/* How much of `wanted` a busy supplier may have ahead of its need. */
uint64_t budget_spare(const engine *owner, uint64_t wanted);

/* Whether consumers should acknowledge without delay, to free memory. */
bool budget_is_tight(const engine *owner);

/* Sets the last error to why the channel takes no more, for want of memory or under its limit. */
void budget_explain(const channel *home);

/* The bytes that count against --disk. */
uint64_t budget_disk_used(const engine *owner);

uint64_t budget_max_event_size(const channel *home);

#endif
