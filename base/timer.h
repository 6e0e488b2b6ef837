/* Timers that live inside their owners and are driven by whatever time the caller supplies. */
#ifndef BASE_TIMER_H
#define BASE_TIMER_H

#include "base/clock.h"
#include "base/heap.h"

/* Start from {.fire = ...}. */
typedef struct timer {
    heap_node node;
    int64_t at;
    void (*fire)(struct timer *fired);
} timer;

typedef struct timers {
    heap due;
} timers;

void timers_init(timers *set);

/* Sets or moves the timer; NEVER cancels it. */
void timer_set(timers *set, timer *one, int64_t at);
void timer_cancel(timers *set, timer *one);

static inline bool timer_is_set(const timer *one) {
    return heap_is_linked(&one->node);
}

/* When the earliest is due, or NEVER. */
int64_t timers_next(const timers *set);

/* Fires, earliest first, each timer that is due. It is cancelled first, and keeps its `at`. */
void timers_run(timers *set, int64_t now);

/* Whether the timer fired so late that this process itself must have been paused. A peer's silence
 * then proves nothing, as its messages may not have been read yet. */
static inline bool timer_overslept(const timer *fired, int64_t now) {
    return now - fired->at > SECOND;
}

#endif
