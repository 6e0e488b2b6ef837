/* What follows when a program could not handle an event: it is tried again after a pause, becomes a
 * dead letter, or is discarded. Only the functions here change it.
 *
 * A consumer pauses as a whole, and its client gives back the later events too, so they keep their
 * order. In a group only the job waits, unless its worker seems to fail at every job. */
#ifndef ENGINE_RETRIES_H
#define ENGINE_RETRIES_H

#include "ncservice/engine/channel/dead_letters.h"
#include "ncservice/engine/roles/consumer/flight.h"

enum { FAILING_STREAK = 3 };

typedef struct retries {
    flight *flight;
    dead_letters *dead;
    struct retries
        *shared; /* of the consumer whose queue the events are in: itself, or a worker's group */
    uint32_t max_deliveries; /* a group's, or 0; the clients of other consumers apply their own */

    /* The last try that failed. */
    blob *reason; /* text with its NUL, or NULL */
    int64_t time; /* UTC */
    uint32_t deliveries;

    /* A worker's failures since it last handled a job. */
    uint64_t handled;                /* its count then */
    uint64_t failed[FAILING_STREAK]; /* the positions of the first different jobs */
    size_t failed_count;
    uint32_t pauses;
} retries;

void retries_init(retries *self, flight *sending, dead_letters *dead);
void retries_free(retries *self);
/* A worker's failures count for that group from now on, or with NULL for none. */
void retries_follow(retries *self, retries *shared);
void retries_set_limit(retries *self, uint32_t max_deliveries);

/* Settles what an acknowledgement covers. With `after_restart`, as for flight_check_ack. */
ncs_status retries_take_ack(retries *self, const Ncs__Ack *ack, bool after_restart);
/* A worker has gone with its jobs unfinished, which counts as a try of each. */
void retries_abandon_jobs(retries *self);
/* Makes a dead letter of a claim in this consumer's queue that is neither staged nor taken. */
void retries_give_up(retries *self, claim *failed, const char *reason);

/* An operator ends the tries of the events that have failed. Returns how many there are. */
uint64_t retries_set_aside(retries *self);
/* Those that a program may have, even one that is away, become dead letters only if it fails at
 * them again. Call this once another program has taken its place. */
void retries_end_set_aside(retries *self);

/* Its part of a consumer's stored record. The first borrows from it. */
void retries_store(const retries *self, Ncs__StoredConsumerProgress *record);
void retries_restore(retries *self, const Ncs__StoredConsumerProgress *record);

#endif
