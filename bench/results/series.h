/* The runs of one case on one peer, and their statistics. */
#ifndef BENCH_RESULTS_SERIES_H
#define BENCH_RESULTS_SERIES_H

#include "bench/harness/run.h"

enum { MAX_RUNS = 100 };

/* A run with this share of its CPU time stolen, or more, is disturbed. */
#define STOLEN_LIMIT 0.10

typedef struct series {
    const peer *peer;
    scenario load; /* as this peer runs it */
    char version[VERSION_SIZE];
    sample runs[MAX_RUNS];
    size_t count;
} series;

typedef struct spread {
    double median;
    double least;
    double most;
} spread;

size_t series_undisturbed(const series *results);

/* Whether a run counts in the statistics: the undisturbed do, or all if there is no such run. */
bool series_counts(const series *results, size_t run);

/* Over the runs that count, of which there must be one. */
spread series_figure(const series *results, size_t figure);
spread series_stolen(const series *results);

#endif
