/* The Retention setting: which positions of a channel are still kept for replay.
 *
 * Events are let go in periods, each a small fraction of the Retention, so that no time has to be
 * kept for each event. `end` below is the position that the channel's next event will have. */
#ifndef ENGINE_RETENTION_H
#define ENGINE_RETENTION_H

#include "base/buffer.h"
#include "ncservice/engine/core/host.h"

/* The events from `position` to the next period's were all accepted before `end`, in UTC. */
typedef struct retention_period {
    uint64_t position;
    int64_t end;
} retention_period;

/* Zeroed, it retains nothing. */
typedef struct retention {
    int64_t duration; /* the setting */
    buffer periods;   /* the oldest first */
    /* Every event accepted from this time on is retained. It is INT64_MIN if none was ever let go,
     * and 0 without Retention. */
    int64_t history_start;
    int64_t clock_offset; /* UTC less steady time, as the periods count it; 0 until it is known */
    bool changed;         /* so it must be stored again; whoever sees to that clears this */
} retention;

static inline bool retention_holds_events(const retention *self) {
    return self->periods.size > 0;
}

retention_period *retention_periods(const retention *self, size_t *count);
/* The first retained position of the events accepted at `since` or later, or else `end`. */
uint64_t retention_start(const retention *self, int64_t since, uint64_t end);
/* By this long after its acceptance, an event has been let go. */
int64_t retention_longest(const retention *self);

/* Whether an event that is accepted now needs a new period. */
bool retention_needs_period(retention *self, moment now);
/* False when out of memory. */
bool retention_begin_period(retention *self, moment now, uint64_t end);
/* The duration has changed. A shorter one also cuts short the period under way. */
void retention_shorten_period(retention *self, moment now);

/* Lets go of the periods that are over, and returns whether there were any. `*left` is then the
 * time until the next is over, or NEVER. */
bool retention_expire(retention *self, moment now, uint64_t end, int64_t *left);

#endif
