/* Tunes the C library's allocator for a program that allocates and frees many batches. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stdlib.h>

#include "base/macros.h"

/* glibc gives freed memory back to the kernel once 128 KiB of it lie together, and batches that
 * come and go then spend a seventh of all CPU time on page faults. It raises that mark to twice the
 * largest block that it has seen freed, unless the program has chosen one with mallopt. */
static inline void memory_expect_batches(void) {
    void *volatile block = malloc(4 * MIB);
    free(block);
}

#endif
