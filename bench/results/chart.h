/* The results as a picture: a panel for each case, with its headline and its targets. */
#ifndef BENCH_RESULTS_CHART_H
#define BENCH_RESULTS_CHART_H

#include "bench/harness/machine.h"
#include "bench/results/comparison.h"

ncs_status chart_write(const machine *host, const comparison *contests, size_t count,
                       const char *path);

#endif
