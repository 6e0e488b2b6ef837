/* Keeping the periods of a channel's Retention, also when the date is changed. */
#include "ncservice/engine/backlog/retention.h"

#include <string.h>

#include "base/clock.h"

enum {
    PERIODS_PER_RETENTION = 128,
    /* A period is also a small part of all that is retained, since a reload may bring a limit on
     * bytes. Below this size it is not worth ending for that. */
    PERIODS_PER_HISTORY = 32,
    SMALL_PERIOD = 256 * 1024,
    /* About what a batch's row takes besides the batch. */
    ROW_OVERHEAD = 64,
};

/* A smaller change of the date may be only the time between reading one clock and the other. */
#define LEAST_STEP (100 * MILLISECOND)

void retention_set_limits(retention *self, int64_t duration, uint64_t bytes) {
    self->duration = !duration && bytes ? NEVER : duration;
    self->limit = bytes;
}

bool retention_restore_period(retention *self, retention_period stored) {
    buffer_append(&self->periods, &stored, sizeof stored);
    self->bytes += stored.bytes;
    return !self->periods.failed;
}

retention_period *retention_periods(const retention *self, size_t *count) {
    *count = self->periods.size / sizeof(retention_period);
    return (retention_period *)(void *)self->periods.data;
}

void retention_restore_growth(retention *self, uint64_t bytes, int64_t last) {
    size_t count = 0;
    retention_period *all = retention_periods(self, &count);
    if (count && all[count - 1].first) all[count - 1].last = MAX(all[count - 1].last, last);
    if (!count || bytes <= self->bytes) return;
    all[count - 1].bytes += bytes - self->bytes;
    self->bytes = bytes;
}

void retention_guess_bytes(retention *self, uint64_t bytes, uint64_t end) {
    size_t count = 0;
    retention_period *all = retention_periods(self, &count);
    if (self->bytes || !count || end <= all->position) return;
    double each = (double)bytes / (double)(end - all->position);
    for (size_t i = 0; i < count; i++) {
        uint64_t until = retention_period_until(self, all[i].position, end);
        all[i].bytes = (uint64_t)(each * (double)(until - MIN(until, all[i].position)));
        self->bytes += all[i].bytes;
    }
    self->changed = true;
}

uint64_t retention_start(const retention *self, int64_t since, uint64_t end) {
    size_t count = 0;
    const retention_period *all = retention_periods(self, &count);
    for (size_t i = 0; i < count; i++)
        if (retention_period_overlaps(&all[i], since, INT64_MAX)) return all[i].position;
    return end;
}

const retention_period *retention_period_at(const retention *self, uint64_t position) {
    size_t count = 0;
    const retention_period *all = retention_periods(self, &count);
    while (count && all[count - 1].position > position) count--;
    return count ? &all[count - 1] : NULL;
}

uint64_t retention_period_until(const retention *self, uint64_t position, uint64_t end) {
    size_t count = 0;
    const retention_period *all = retention_periods(self, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].position > position) return MIN(all[i].position, end);
    return end;
}

static uint64_t period_bytes(const retention *self) {
    uint64_t part = MAX(self->bytes / PERIODS_PER_HISTORY, SMALL_PERIOD);
    return self->limit ? MIN(part, self->limit / PERIODS_PER_RETENTION) : part;
}

static bool is_over_limit(const retention *self) {
    return self->limit && self->bytes > self->limit;
}

static int64_t period_length(const retention *self) {
    return MAX(self->duration / PERIODS_PER_RETENTION, 10 * MILLISECOND);
}

int64_t retention_longest(const retention *self) {
    return self->duration == NEVER ? 0 : clock_after(self->duration, period_length(self));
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
    if (self->latest) self->latest += step;
    self->is_open &= !step;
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
    if (!self->duration) return false;
    return !count || !self->is_open || now.utc < self->latest || now.utc >= all[count - 1].end ||
           all[count - 1].bytes >= period_bytes(self);
}

bool retention_add_batch(retention *self, moment now, size_t size) {
    size_t count = 0;
    retention_period *all = retention_periods(self, &count);
    if (!count) return false;
    all[count - 1].bytes += size + ROW_OVERHEAD;
    self->bytes += size + ROW_OVERHEAD;
    self->latest = all[count - 1].last = now.utc;
    return count > 1 && is_over_limit(self);
}

/* Its end becomes the start of the history when it goes, so that must not lie ahead. A date from
 * before the period began tells nothing about its events. */
static void end_last_period(retention *self, moment now) {
    size_t count = 0;
    retention_period *all = retention_periods(self, &count);
    if (!count || now.utc >= all[count - 1].end) return;
    if (self->latest)
        all[count - 1].end = self->latest + 1;
    else if (now.utc >= all[count - 1].end - period_length(self))
        all[count - 1].end = now.utc + 1;
}

bool retention_begin_period(retention *self, moment now, uint64_t end) {
    find_history_start(self, now, end);
    end_last_period(self, now);
    retention_period added = {
        .position = end, .end = now.utc + period_length(self), .first = now.utc, .last = now.utc};
    buffer_append(&self->periods, &added, sizeof added);
    bool appended = !self->periods.failed;
    self->periods.failed = false;
    self->is_open = appended;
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
    /* The newest period stays whatever its size. */
    while (over < count &&
           (!self->duration || clock_after(all[over].end, self->duration) <= now.utc ||
            (over + 1 < count && is_over_limit(self))))
        self->bytes -= all[over++].bytes;
    *left = over < count ? clock_after(all[over].end, self->duration) - now.utc : NEVER;
    if (!over) return false;
    if (self->duration) self->history_start = all[over - 1].end;
    memmove(all, all + over, (count - over) * sizeof *all);
    self->periods.size -= over * sizeof *all;
    self->changed = true;
    return true;
}
