/* The cases that the benchmark runs. */
#ifndef BENCH_SCENARIOS_H
#define BENCH_SCENARIOS_H

#include "bench/harness/scenario.h"

/* Ends with a NULL name. */
extern const scenario scenarios[];
extern const size_t scenario_count;

#endif
