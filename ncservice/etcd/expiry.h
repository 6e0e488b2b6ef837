/* Finds the moment at which another instance's lease has expired.
 *
 * etcd looks for expired leases only every 500 ms, but refuses to renew one from the moment that it
 * expires. It tells a lease's time to live without the fraction of a second. So a lease that reads
 * 0 for a whole second has expired, provided that no renewal fits between two readings, and that
 * all come from one leader of etcd. */
#ifndef ETCD_EXPIRY_H
#define ETCD_EXPIRY_H

#include <stdbool.h>
#include <stdint.h>

typedef struct lease_reading {
    int64_t lease_id, raft_term;
    int64_t seconds_left, seconds_granted;
    int64_t asked, answered; /* by our clock */
} lease_reading;

/* Start from zeros. */
typedef struct expiry {
    lease_reading last;
    int64_t expired_by; /* 0 unless the last reading was of the lease's last second */
} expiry;

/* Takes in a reading, and returns the time from its answer until the next is due. */
int64_t expiry_note(expiry *self, const lease_reading *reading);

/* Whether the readings prove it. `raft_term` is that of a quorum read made after them, as a deposed
 * leader of etcd knows nothing of later renewals. */
bool expiry_is_proven(const expiry *self, int64_t lease_id, int64_t raft_term);

#endif
