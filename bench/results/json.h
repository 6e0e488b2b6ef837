/* The results as a JSON document, with every run in it. */
#ifndef BENCH_RESULTS_JSON_H
#define BENCH_RESULTS_JSON_H

#include <jansson.h>

#include "bench/harness/machine.h"
#include "bench/results/comparison.h"

/* The caller drops it with json_decref. NULL if memory ran out. */
json_t *results_json_new(const machine *host, const bench_options *options);

ncs_status results_json_add_case(json_t *record, const comparison *contest);

/* `error` says why the benchmark stopped early, or is NULL. */
ncs_status results_json_write(json_t *record, const char *error, const char *path);

#endif
