/* Keeping the periods of a channel's Retention, also when the date is changed. */
#include "ncservice/engine/backlog/retention.h"

#include <string.h>

#include "base/clock.h"

enum { PERIODS_PER_RETENTION = 128 };

/* A smaller change of the date may be only the time between reading one clock and the other. */
#define LEAST_STEP (100 * MILLISECOND)

retention_period *retention_periods(const retention *self, size_t *count) {
    *count = self->periods.size / sizeof(retention_period);
    return (retention_period *)(void *)self->periods.data;
}

uint64_t retention_start(const retention *self, int64_t since, uint64_t end) {
    size_t count = 0;
    const retention_period *all = retention_periods(self, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].end > since) return all[i].position;
    return end;
}

static int64_t period_length(const retention *self) {
    return MAX(self->duration / PERIODS_PER_RETENTION, 10 * MILLISECOND);
}

int64_t retention_longest(const retention *self) {
    return clock_after(self->duration, period_length(self));
}

/* The ends are dates, so as to outlast a restart. When the clock is set they move with it, and
 * each period keeps the time that it had left. */
static void follow_clock(retention *self, moment now) {
    int64_t offset = now.utc - now.steady;
    int64_t step = self->clock_offset ? offset - self->clock_offset : 0;
    if (self->clock_offset && step > -LEAST_STEP && step < LEAST_STEP) return;
    self->clock_offset = offset;
    size_t count = 0;
    retention_period *all = retention_periods(self, &count);
    for (size_t i = 0; i < count; i++) all[i].end += step;
    if (self->history_start > 0) self->history_start += step;
    self->changed |= step != 0;
}

/* Where Retention has just been turned on, the events before the first retained one are gone. */
static void find_history_start(retention *self, moment now, uint64_t end) {
    if (!self->duration == !self->history_start) return;
    size_t count = 0;
    const retention_period *all = retention_periods(self, &count);
    if (!self->duration)
        self->history_start = 0;
    else if (retention_start(self, INT64_MIN, end) == 0)
        self->history_start = INT64_MIN;
    else
        self->history_start = count ? all->end - period_length(self) : now.utc;
    self->changed = true;
}

bool retention_needs_period(retention *self, moment now) {
    follow_clock(self, now);
    size_t count = 0;
    const retention_period *all = retention_periods(self, &count);
    return self->duration && (!count || now.utc >= all[count - 1].end);
}

bool retention_begin_period(retention *self, moment now, uint64_t end) {
    find_history_start(self, now, end);
    retention_period added = {end, now.utc + period_length(self)};
    buffer_append(&self->periods, &added, sizeof added);
    bool appended = !self->periods.failed;
    self->periods.failed = false;
    self->changed = true;
    return appended;
}

void retention_shorten_period(retention *self, moment now) {
    follow_clock(self, now);
    size_t count = 0;
    retention_period *all = retention_periods(self, &count);
    if (!count || all[count - 1].end <= now.utc + period_length(self)) return;
    all[count - 1].end = now.utc + period_length(self);
    self->changed = true;
}

bool retention_expire(retention *self, moment now, uint64_t end, int64_t *left) {
    follow_clock(self, now);
    find_history_start(self, now, end);
    size_t count = 0, over = 0;
    retention_period *all = retention_periods(self, &count);
    while (over < count &&
           (!self->duration || clock_after(all[over].end, self->duration) <= now.utc))
        over++;
    *left = over < count ? clock_after(all[over].end, self->duration) - now.utc : NEVER;
    if (!over) return false;
    if (self->duration) self->history_start = all[over - 1].end;
    memmove(all, all + over, (count - over) * sizeof *all);
    self->periods.size -= over * sizeof *all;
    self->changed = true;
    return true;
}
