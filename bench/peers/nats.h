/* What the two NATS peers share. */
#ifndef BENCH_PEERS_NATS_H
#define BENCH_PEERS_NATS_H

#include <nats/nats.h>

#include "bench/harness/run.h"

enum { NATS_NO_LIMIT = -1 };

ncs_status nats_checked(natsStatus status, const char *action);

/* As a peer's `start`, with more lines for the server's configuration. */
ncs_status nats_start_server(bench_run *run, const char *more);

ncs_status nats_connect(const bench_run *run, natsConnection **opened);

#endif
