/* Computes rates from successive readings of a counter, and notes when each last changed. */
#include "clients/monitor/trend.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "clients/monitor/figures.h"

static const char *const incident_keys[INCIDENT_KINDS] = {
    [INCIDENT_DISCARD] = "discarded",
    [INCIDENT_SLOW] = "slow_handlers",
    [INCIDENT_FILTER] = "filter_errors",
    [INCIDENT_FAILURE] = "failed",
};

/* A group dismisses events because an operator stopped the run, so those do not count as
 * incidents. */
static int64_t incident_count(const json_t *report, size_t kind) {
    if (kind == INCIDENT_UNANSWERED) {
        const json_t *requests = json_object_get(report, "requests");
        return figure_count(requests, "not_begun") + figure_count(requests, "maybe_begun");
    }
    if (kind == INCIDENT_FAILURE) report = json_object_get(report, "discards");
    int64_t count = figure_count(report, incident_keys[kind]);
    return kind == INCIDENT_DISCARD ? count - figure_count(report, "dismissed") : count;
}

int64_t trend_due(const json_t *report) {
    return figure_count(report, "pending") - figure_count(report, "paced") -
           figure_count(report, "retrying");
}

/* Whether half as long again as the usual interval has passed with no event. */
static bool has_stopped(const trend_step steps[TREND_STEPS]) {
    size_t first = 0, end = TREND_STEPS;
    double quiet = 0, seconds = 0, events = 0;
    while (first < end && steps[first].events == 0) quiet += steps[first++].seconds;
    while (first < end && steps[end - 1].events == 0) end--;
    for (size_t i = first; i < end; i++) {
        seconds += steps[i].seconds;
        events += steps[i].events;
    }
    return quiet * events >= 1.5 * seconds;
}

static double rate_over(const trend_step steps[TREND_STEPS]) {
    if (has_stopped(steps)) return 0;
    double seconds = steps[0].seconds, events = steps[0].events;
    for (size_t i = 1; i < TREND_STEPS && MAX(steps[0].events, steps[i].events) < TREND_BUSY; i++) {
        seconds += steps[i].seconds;
        events += steps[i].events;
    }
    return events / seconds;
}

trend trend_start(const json_t *report, const char *key, int64_t now, bool newcomer) {
    trend self = {
        .read_at = now,
        .events = figure_count(report, key),
        .rate = NAN,
        .waiting_since = trend_due(report) > 0 ? now : NEVER,
    };
    for (size_t i = 0; i < INCIDENT_KINDS; i++) {
        self.incidents[i].count = incident_count(report, i);
        self.incidents[i].rose_at = newcomer && self.incidents[i].count > 0 ? now : NEVER;
    }
    return self;
}

void trend_update(trend *self, const json_t *report, const char *key, int64_t now) {
    trend next = trend_start(report, key, now, false);
    if (next.events >= self->events && now > self->read_at) {
        memcpy(next.steps + 1, self->steps, sizeof next.steps - sizeof *next.steps);
        next.steps[0] = (trend_step){(double)(now - self->read_at) / SECOND,
                                     (double)(next.events - self->events)};
        next.rate = rate_over(next.steps);
        if (next.events == self->events && next.waiting_since != NEVER)
            next.waiting_since = MIN(now, self->waiting_since);
        for (size_t i = 0; i < INCIDENT_KINDS; i++) {
            bool rose = next.incidents[i].count > self->incidents[i].count;
            next.incidents[i].rose_at = rose ? now : self->incidents[i].rose_at;
        }
    }
    *self = next;
}
