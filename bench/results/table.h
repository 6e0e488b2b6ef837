/* The results as a table on standard output. */
#ifndef BENCH_RESULTS_TABLE_H
#define BENCH_RESULTS_TABLE_H

#include "bench/harness/machine.h"
#include "bench/results/comparison.h"

void table_print_machine(const machine *host);
void table_print_case(const comparison *contest);
void table_print_targets(const comparison *contests, size_t count);

#endif
