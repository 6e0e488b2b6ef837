/* One case, run in turns on several peers. */
#ifndef BENCH_RESULTS_COMPARISON_H
#define BENCH_RESULTS_COMPARISON_H

#include "bench/results/series.h"

typedef struct comparison {
    scenario load;
    series entries[MAX_PEERS];
    size_t count;
} comparison;

/* Runs the entries' peers, telling each run on standard error. Stops at the first that fails. */
ncs_status comparison_run(comparison *contest, const bench_options *options);

/* The median of ncservice divided by that of the entry. False for ncservice itself, and when it was
 * not run or the divisor is 0. */
bool comparison_ratio(const comparison *contest, size_t entry, size_t figure, double *ratio);

typedef struct verdict {
    bool judged; /* false if a peer that the target names was not run, or it has no bound */
    bool met;
    bool reliable; /* each of those peers had an undisturbed run */
    double value;  /* the median, or its ratio to that of the best rival */
    char text[200];
} verdict;

verdict comparison_judge(const comparison *contest, const target *goal);

#endif
