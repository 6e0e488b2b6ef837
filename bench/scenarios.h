/* The cases that the benchmark runs, and the peers that it runs them on. */
#ifndef BENCH_SCENARIOS_H
#define BENCH_SCENARIOS_H

#include "bench/harness/scenario.h"

/* Ends with a NULL name. */
extern const scenario scenarios[];
extern const size_t scenario_count;

/* The systems that --peer can name. Ends with NULL. */
extern const peer *const peers[];

#endif
