/* The memory that the processes of a run share: each consumer's count, the signals between the
 * benchmark and its workers, and the first fault. No event passes through it. */
#ifndef BENCH_HARNESS_SHARED_H
#define BENCH_HARNESS_SHARED_H

#include <semaphore.h>
#include <stdatomic.h>

#include "bench/harness/scenario.h"

typedef struct shared_state shared_state;

/* How each body starts. */
typedef struct stamp {
    uint64_t sequence; /* from 0 */
    int64_t sent;      /* the steady clock before the publish call, in cases with a rate */
} stamp;

/* One consumer's count, on a cache line of its own. */
typedef struct consumer_count {
    _Alignas(64) _Atomic uint64_t received;
    int64_t finished; /* when the last event came */
    int64_t worst;    /* the longest delay, in the methods of methods/scale.c */
    int64_t *delays;  /* this consumer's part of the shared ones */
    int port;         /* on which it listens, for a peer with no server */
    shared_state *shared;
} consumer_count;

struct shared_state {
    size_t mapped_size;
    size_t consumers;
    size_t body_size;
    frame_use frames;
    uint64_t stride;  /* a consumer is owed the last of every so many events */
    uint64_t warm_up; /* events before the timed ones */
    uint64_t total;   /* events with those */
    int64_t *delays;  /* of each timed event at each consumer; NULL in a case with no rate */
    int64_t started;  /* when the first timed event was published */
    _Atomic uint64_t published; /* in a case of fail-over */
    _Alignas(
        64) _Atomic uint64_t delivered; /* to all consumers, in the methods of methods/scale.c */

    sem_t reported; /* a worker is ready, is done, or has failed */
    sem_t go;       /* the supplier may start on the timed events */
    sem_t leave;    /* a worker may close */
    sem_t advanced; /* the slowest consumer has finished with a frame */

    atomic_flag fault_claimed;
    atomic_bool failed; /* set once `fault` is written */
    char fault[ERROR_SIZE];

    consumer_count counts[];
};

/* Children forked afterwards see the memory at the same address. */
ncs_status shared_open(const scenario *load, shared_state **shared);
void shared_close(shared_state **shared);

/* Fails the run. Any thread of any process may call it, and the first message stays. */
void shared_fail(shared_state *shared, const char *format, ...) PRINTF_LIKE(2);

/* Fails with the fault, if there is one. */
ncs_status shared_check(const shared_state *shared);

/* The count of the consumer that is furthest behind. */
uint64_t shared_least_received(const shared_state *shared);

/* Checks that an event is the next that is owed, counts it, and reports the last. */
void count_sequence(consumer_count *counter, uint64_t sequence);

/* Checks that a body is whole, notes its delay, and does the same. */
void count_body(consumer_count *counter, const void *body, size_t size);

#endif
