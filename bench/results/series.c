/* Computes the median and the range of a figure over a case's runs. */
#include "bench/results/series.h"

#include <stdlib.h>

#include "base/sort.h"

size_t series_undisturbed(const series *results) {
    size_t count = 0;
    for (size_t i = 0; i < results->count; i++) count += results->runs[i].stolen < STOLEN_LIMIT;
    return count;
}

bool series_counts(const series *results, size_t run) {
    return results->runs[run].stolen < STOLEN_LIMIT || series_undisturbed(results) == 0;
}

static spread summarize(double *values, size_t count) {
    if (!count) return (spread){0};
    sort_doubles(values, count);
    double median = (values[(count - 1) / 2] + values[count / 2]) / 2;
    return (spread){median, values[0], values[count - 1]};
}

spread series_figure(const series *results, size_t figure) {
    double values[MAX_RUNS];
    size_t count = 0;
    for (size_t i = 0; i < results->count; i++)
        if (series_counts(results, i)) values[count++] = results->runs[i].figures[figure];
    return summarize(values, count);
}

spread series_stolen(const series *results) {
    double values[MAX_RUNS];
    size_t count = 0;
    for (size_t i = 0; i < results->count; i++)
        if (series_counts(results, i)) values[count++] = results->runs[i].stolen;
    return summarize(values, count);
}
