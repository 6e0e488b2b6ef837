/* The settings Retention and RetentionBytes: which positions of a channel are still kept for
 * replay.
 *
 * Events are let go in periods, each a small fraction of both limits, so that no time has to be
 * kept for each event. Within a period, the times of acceptance never fall. `end` below is the
 * position that the channel's next event will have. */
#ifndef ENGINE_RETENTION_H
#define ENGINE_RETENTION_H

#include "base/buffer.h"
#include "ncservice/engine/core/host.h"

/* The events from `position` to the next period's were all accepted before `end`, in UTC. */
typedef struct retention_period {
    uint64_t position;
    int64_t end;
    uint64_t bytes;
    /* When its first and last batch were accepted, or 0 if that is not known. Unlike `end`, these
     * do not move when the date is set, so they agree with the rows. */
    int64_t first, last;
} retention_period;

/* Whether it may have events accepted from `from` up to but not including `until`. */
static inline bool retention_period_overlaps(const retention_period *self, int64_t from,
                                             int64_t until) {
    return (self->last ? self->last >= from : self->end > from) && self->first < until;
}

/* Zeroed, it retains nothing. */
typedef struct retention {
    int64_t duration; /* Retention; NEVER with RetentionBytes alone */
    uint64_t limit;   /* RetentionBytes, or 0 */
    uint64_t bytes;   /* of all the periods */
    bool is_open;     /* the last period began in this run, and the date has not been set since */
    int64_t latest;   /* when its last batch was accepted, in UTC; 0 if that is not known */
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

/* Either may be 0, for no such setting. */
void retention_set_limits(retention *self, int64_t duration, uint64_t bytes);
/* Adds a stored period. False when out of memory. */
bool retention_restore_period(retention *self, retention_period stored);
/* The last period may have grown since it was stored: these are the sum of all their bytes, and
 * its `last`. */
void retention_restore_growth(retention *self, uint64_t bytes, int64_t last);
/* Periods of format 1 have no sizes. This spreads `bytes` over them, by their numbers of events. */
void retention_guess_bytes(retention *self, uint64_t bytes, uint64_t end);

retention_period *retention_periods(const retention *self, size_t *count);
/* The first retained position of the events accepted at `since` or later, or else `end`. */
uint64_t retention_start(const retention *self, int64_t since, uint64_t end);
/* The period that has that position, or NULL if it lies before them all. */
const retention_period *retention_period_at(const retention *self, uint64_t position);
/* Where the period that has that position ends, or `end` if that comes first. */
uint64_t retention_period_until(const retention *self, uint64_t position, uint64_t end);
/* By this long after its acceptance, an event is too old to be retained. 0 if age does not count.
 */
int64_t retention_longest(const retention *self);

/* Whether a batch that is accepted now needs a new period. */
bool retention_needs_period(retention *self, moment now);
/* Counts that batch into the last period. Returns whether RetentionBytes is now exceeded. */
bool retention_add_batch(retention *self, moment now, size_t size);
/* False when out of memory. */
bool retention_begin_period(retention *self, moment now, uint64_t end);
/* The duration has changed. A shorter one also cuts short the period under way. */
void retention_shorten_period(retention *self, moment now);

/* Lets go of the periods that are over, and returns whether there were any. `*left` is then the
 * time until the next is over, or NEVER. */
bool retention_expire(retention *self, moment now, uint64_t end, int64_t *left);

#endif
