/* Timing a consumer's handlers against MaxProcessTime. Its own thread marks each call without the
 * lock, and the I/O thread looks in on one that is still running. */
#ifndef CLIENT_WATCH_H
#define CLIENT_WATCH_H

#include "clients/c/consumer/consumer.h"

/* The coarse clock is several times cheaper to read, and lags by up to this much. */
#define COARSE_LAG (10 * MILLISECOND)

static inline bool watch_is_coarse(const route *way) {
    return !way->max_process_time || way->max_process_time >= 20 * COARSE_LAG;
}

static inline int64_t watch_now(const route *way) {
    return clock_read(watch_is_coarse(way) ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC);
}

/* Returns the time past which the handler is slow. */
static inline int64_t watch_limit_from_now(const route *way) {
    int64_t start = watch_now(way) + (watch_is_coarse(way) ? COARSE_LAG : 0);
    return way->max_process_time ? clock_after(start, way->max_process_time) : NEVER;
}

static inline int64_t watch_begin(ncs_consumer *self, const route *way) {
    int64_t limit = watch_limit_from_now(way);
    atomic_store_explicit(&self->running, way, memory_order_release);
    atomic_store_explicit(&self->running_limit, limit, memory_order_release);
    return limit;
}

void watch_warn_late(ncs_consumer *self, const route *way, int64_t limit);

static inline void watch_end(ncs_consumer *self, const route *way, int64_t limit) {
    atomic_store_explicit(&self->running_limit, 0, memory_order_release);
    if (watch_now(way) > limit) watch_warn_late(self, way, limit);
}

/* With the lock: warns, once, if the handler under way has run past its limit. */
void watch_look(ncs_consumer *self);

/* The same for one ticket. `how` leads up to the time in the warning. */
void watch_look_at(struct ticket *held, const char *how);

/* The channel's limit for a type. */
int64_t watch_limit_for(const Ncs__ClientSettings *settings, const char *type);

#endif
