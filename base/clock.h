/* Time, in nanoseconds. Timeouts use the steady clock, which no change of the date moves. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

static inline int64_t clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_steady(void) {
    return clock_read(CLOCK_MONOTONIC);
}

/* As steady, but it goes on while the host is suspended. */
static inline int64_t clock_since_boot(void) {
    return clock_read(CLOCK_BOOTTIME);
}

static inline int64_t clock_utc(void) {
    return clock_read(CLOCK_REALTIME);
}

/* time + duration, stopping at NEVER. */
static inline int64_t clock_after(int64_t time, int64_t duration) {
    int64_t sum = 0;
    return __builtin_add_overflow(time, duration, &sum) ? NEVER : sum;
}

/* The first multiple of `step` after `now`. Timers that are set so fall due together, and share the
 * wake-up that is most of their cost. */
static inline int64_t clock_next_step(int64_t now, int64_t step) {
    return now - now % step + step;
}

/* The timeout for poll that ends no earlier than `deadline`. */
static inline int clock_poll_timeout(int64_t deadline, int64_t now) {
    if (deadline == NEVER) return -1;
    if (deadline <= now) return 0;
    int64_t milliseconds = (deadline - now - 1) / MILLISECOND + 1;
    return milliseconds < INT32_MAX ? (int)milliseconds : INT32_MAX;
}

#endif
