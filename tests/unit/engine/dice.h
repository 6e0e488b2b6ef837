/* Seeded choices for the property tests, and the trace of a run that shows how it failed. */
#ifndef TESTS_UNIT_ENGINE_DICE_H
#define TESTS_UNIT_ENGINE_DICE_H

#include "tests/unit/engine/rig.h"

/* Make each choice a statement of its own, so that a seed means the same under any compiler. */
int below(int bound);

static inline bool one_in(int count) {
    return below(count) == 0;
}

void trace(const char *format, ...) PRINTF_LIKE(1);

/* Calls `run` for each seed. ENGINE_SEED is the first, and ENGINE_RUNS replaces `count`. */
void try_seeds(unsigned long count, void (*run)(void));

/* The teardown for such a test. */
int print_failed_trace(void **state);

#endif
