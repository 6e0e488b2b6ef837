/* Timing a consumer's handlers against MaxProcessTime, and warning of slow ones.
 *
 * The thread that calls a handler marks its start and end without the client's lock. The I/O thread
 * checks on one that is still running. Each slow call is counted and logged once. */
#ifndef CLIENT_TIMING_H
#define CLIENT_TIMING_H

#include "clients/c/consumer/sources.h"
#include "clients/c/core/attachment.h"

typedef struct timing {
    attachment *base; /* set by the consumer when it opens */

    /* The handler under way, and the time past which it is slow. That is 0 between handlers. */
    _Atomic(const route *) running;
    atomic_int_fast64_t running_limit;

    int64_t warned_limit; /* of the last call that was warned of */
    uint64_t slow_handlers;
} timing;

/* The coarse clock is several times cheaper to read, and lags by up to this much. */
#define COARSE_LAG (10 * MILLISECOND)

static inline bool timing_is_coarse(const route *way) {
    return !way->max_process_time || way->max_process_time >= 20 * COARSE_LAG;
}

static inline int64_t timing_now(const route *way) {
    return clock_read(timing_is_coarse(way) ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC);
}

/* The time past which a handler that starts now is slow. */
static inline int64_t timing_limit_from_now(const route *way) {
    int64_t start = timing_now(way) + (timing_is_coarse(way) ? COARSE_LAG : 0);
    return way->max_process_time ? clock_after(start, way->max_process_time) : NEVER;
}

/* Says which type of event the handler under way has. */
static inline void timing_set_route(timing *self, const route *way) {
    atomic_store_explicit(&self->running, way, memory_order_release);
}

/* Returns the limit, for timing_end. */
static inline int64_t timing_begin(timing *self, const route *way) {
    int64_t limit = timing_limit_from_now(way);
    timing_set_route(self, way);
    atomic_store_explicit(&self->running_limit, limit, memory_order_release);
    return limit;
}

/* Takes the lock itself. */
void timing_warn_late(timing *self, const route *way, int64_t limit);

/* Call it without the lock. */
static inline void timing_end(timing *self, const route *way, int64_t limit) {
    atomic_store_explicit(&self->running_limit, 0, memory_order_release);
    if (timing_now(way) > limit) timing_warn_late(self, way, limit);
}

/* With the lock: warns if the handler under way has run past its limit. */
void timing_check(timing *self);

/* The same for a held event, which keeps its own limit. After a warning that is NEVER. */
void timing_check_held(timing *self, const route *way, int64_t *limit, bool finished);

/* The channel's MaxProcessTime for a type. */
int64_t timing_max_process_time(const Ncs__ClientSettings *settings, const char *type);

#endif
