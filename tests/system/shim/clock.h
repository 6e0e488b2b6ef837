/* A library that a test preloads to step the date of its own processes, and never the machine's.
 * They share the step, an atomic_llong of seconds, by mapping the file that CLOCK_CONTROL names. */
#ifndef TESTS_SYSTEM_SHIM_CLOCK_H
#define TESTS_SYSTEM_SHIM_CLOCK_H

#include <stdatomic.h>

#define CLOCK_CONTROL "NCS_TEST_CLOCK_CONTROL"

#endif
