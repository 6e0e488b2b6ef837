/* What the supplier's process and each consumer's process do. Each reports on the board twice: when
 * it is ready, and when it is done. It then stays until told to leave, so that its CPU time can be
 * read and its closing is not measured. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include "bench/trial.h"

/* The supplier is ready once every consumer has the warm-up events. */
ncs_status worker_start_supplier(trial *run);

ncs_status worker_start_consumer(trial *run, size_t index);

#endif
