/* The results as a table on standard output. */
#ifndef BENCH_TABLE_H
#define BENCH_TABLE_H

#include "bench/comparison.h"
#include "bench/machine.h"

void table_print_machine(const machine *host);
void table_print_case(const comparison *contest);
void table_print_targets(const comparison *contests, size_t count);

#endif
