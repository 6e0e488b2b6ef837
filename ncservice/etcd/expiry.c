/* Judges a series of readings of a lease's time to live. */
#include "ncservice/etcd/expiry.h"

#include "base/clock.h"
#include "base/macros.h"

/* Near the end of a lease. The expiry is found at most this late. */
#define READING_INTERVAL (100 * MILLISECOND)

/* For clocks that run at different rates. */
#define MARGIN (20 * MILLISECOND)

int64_t expiry_note(expiry *self, const lease_reading *reading) {
    /* After a renewal, a lease of two seconds or more reads above 0 for a second. */
    bool follows = self->expired_by && reading->lease_id == self->last.lease_id &&
                   reading->raft_term == self->last.raft_term &&
                   reading->answered - self->last.asked < SECOND - MARGIN;
    if (reading->seconds_left != 0 || reading->seconds_granted < 2)
        self->expired_by = 0;
    else if (!follows)
        self->expired_by = reading->answered + SECOND + MARGIN;
    self->last = *reading;
    if (self->expired_by)
        return MIN(READING_INTERVAL, MAX(0, self->expired_by - reading->answered));
    return reading->seconds_left == 1 ? READING_INTERVAL : SECOND;
}

bool expiry_is_proven(const expiry *self, int64_t lease_id, int64_t raft_term) {
    return self->expired_by && self->last.asked >= self->expired_by &&
           self->last.lease_id == lease_id && self->last.raft_term == raft_term;
}
