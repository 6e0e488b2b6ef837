/* Rates, and the times at which counters last moved. */
#include "clients/monitor/trend.h"

#include "base/clock.h"
#include "base/macros.h"
#include "clients/monitor/figures.h"

static const char *const mishap_keys[MISHAP_KINDS] = {
    [MISHAP_DISCARD] = "discarded",
    [MISHAP_SLOW] = "slow_handlers",
    [MISHAP_FILTER] = "filter_errors",
};

/* A group dismisses events because an operator stopped the run, which is no mishap. */
static int64_t mishap_count(const json_t *report, size_t kind) {
    int64_t count = figure_count(report, mishap_keys[kind]);
    return kind == MISHAP_DISCARD ? count - figure_count(report, "dismissed") : count;
}

trend trend_start(const json_t *report, const char *key, int64_t now, bool newcomer) {
    trend self = {
        .read_at = now,
        .events = figure_count(report, key),
        .rate = NAN,
        .waiting_since = figure_count(report, "pending") > 0 ? now : NEVER,
    };
    for (size_t i = 0; i < MISHAP_KINDS; i++) {
        self.mishaps[i].count = mishap_count(report, i);
        self.mishaps[i].rose_at = newcomer && self.mishaps[i].count > 0 ? now : NEVER;
    }
    return self;
}

void trend_update(trend *self, const json_t *report, const char *key, int64_t now) {
    trend next = trend_start(report, key, now, false);
    if (next.events >= self->events && now > self->read_at) {
        next.rate = (double)(next.events - self->events) * SECOND / (double)(now - self->read_at);
        if (next.events == self->events && next.waiting_since != NEVER)
            next.waiting_since = MIN(now, self->waiting_since);
        for (size_t i = 0; i < MISHAP_KINDS; i++) {
            bool rose = next.mishaps[i].count > self->mishaps[i].count;
            next.mishaps[i].rose_at = rose ? now : self->mishaps[i].rose_at;
        }
    }
    *self = next;
}
