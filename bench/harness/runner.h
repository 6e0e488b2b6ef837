/* Runs one case once on one peer: starts its servers, measures, and cleans up. */
#ifndef BENCH_HARNESS_RUNNER_H
#define BENCH_HARNESS_RUNNER_H

#include "bench/harness/run.h"

/* Leaves no process or file behind. On a failure it shows what the processes printed. */
ncs_status runner_run(const bench_options *options, const scenario *load, const peer *system,
                      sample *out, char version[VERSION_SIZE]);

#endif
