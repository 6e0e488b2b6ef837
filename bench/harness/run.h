/* The state of one run of one case on one peer, which the peer and the method of measuring
 * share. */
#ifndef BENCH_HARNESS_RUN_H
#define BENCH_HARNESS_RUN_H

#include "bench/harness/scenario.h"
#include "bench/harness/shared.h"
#include "bench/harness/supervisor.h"

enum { VERSION_SIZE = 96 };

typedef struct bench_options {
    const char *programs; /* the folder of ncnaming and ncservice */
    uint64_t runs;
    uint64_t retries; /* the most rounds added to make up for disturbed runs */
    uint64_t window;  /* bytes of bodies under way, for a peer that needs a window */
    int64_t timeout;  /* for one run */
} bench_options;

struct bench_run {
    const bench_options *options;
    const scenario *load;
    const peer *peer;
    supervisor children;
    shared_state *shared;
    process *server; /* the ncservice or nats-server that leads; other peers leave it NULL */
    process *naming; /* ncservice's alone */
    char endpoint[128];
    char etcd[96]; /* for --etcd, in a replicated case */
    char version[VERSION_SIZE];
};

#endif
