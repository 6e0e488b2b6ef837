/* The election among a service's instances. The one that creates the leader key in etcd, under a
 * lease that it keeps alive, is active for a term: that key's create revision.
 *
 * A thread of its own talks to etcd. These calls are for the one that opened it. */
#ifndef ETCD_ELECTION_H
#define ETCD_ELECTION_H

#include "base/log.h"
#include "ncservice/etcd/gateway.h"
#include "ncservice/store/progress.h"

typedef struct election election;

/* All of it is borrowed for the election's life. */
typedef struct election_options {
    const etcd_options *etcd;
    const char *endpoint; /* by which the others' logs name this instance */
    int64_t lease;        /* whole seconds, in nanoseconds */
    const logger *log;
    /* Names a lock that this process holds until the election is closed, or is empty. An instance
     * that was elected with the same lock has therefore ended. */
    const char *lock;
    /* While either thread is hung, the instance neither renews its lease nor stands. */
    progress *loop, *disk;
} election_options;

typedef struct election_state {
    uint64_t term;  /* 0 unless this instance is elected */
    bool has_rival; /* it has seen another instance hold the key */
    size_t member;  /* the index of the URL at which etcd answered as the term began */
} election_state;

ncs_status election_open(const election_options *options, election **opened);

/* Gives up the lease if etcd answers soon, so that a standby need not wait for it to lapse. */
void election_close(election **self);

/* Readable from a change of its state until the next election_read_state. */
int election_descriptor(const election *self);

/* Fails if etcd has never answered and never will, as with a wrong certificate. Once it has given a
 * term, the instance does not stand again before election_resign. */
ncs_status election_read_state(election *self, election_state *now);

/* The nanoseconds for which no other instance can be elected, or 0 once the term is over. The lease
 * is counted from before it was asked for, so this runs out before etcd's count does. */
int64_t election_time_left(const election *self, uint64_t term);

/* The other instances that could take over, as standbys_report gives them. */
json_t *election_standbys(const election *self);

/* Ends the term, and stands for the next. */
void election_resign(election *self, uint64_t term);

#endif
