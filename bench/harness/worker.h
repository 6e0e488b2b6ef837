/* What the supplier's process and each consumer's process do. Each reports through shared memory
 * twice: when it is ready, and when it is done. It then stays until told to leave, so that its CPU
 * time can be read and its closing is not measured. */
#ifndef BENCH_HARNESS_WORKER_H
#define BENCH_HARNESS_WORKER_H

#include "bench/harness/run.h"

/* The supplier is ready once every consumer has the warm-up events. */
ncs_status worker_start_supplier(bench_run *run);

ncs_status worker_start_consumer(bench_run *run, size_t index);

/* In the benchmark's process: waits for so many reports, and fails if the run does. */
ncs_status worker_await_reports(bench_run *run, size_t count);

void worker_await_signal(sem_t *signal);

/* On the steady clock. */
void worker_sleep_until(int64_t time);

#endif
