/* Counts the allocations and locks of the calling thread, in a test that links usage.c. */
#ifndef TESTS_SYSTEM_SHIM_USAGE_H
#define TESTS_SYSTEM_SHIM_USAGE_H

#include <stddef.h>

typedef struct usage {
    size_t allocations, locks;
} usage;

usage usage_now(void);
usage usage_since(usage before);

#endif
