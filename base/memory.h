/* Tunes the C library's allocator for a program that allocates and frees many batches. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <malloc.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"

/* How often a daemon gives back the memory that it does not need. Steady traffic then spends no
 * noticeable time on taking it again. */
#define MEMORY_TRIM_INTERVAL (30 * SECOND)

/* glibc gives freed memory back to the kernel once 128 KiB of it lie together, and batches that
 * come and go then spend a seventh of all CPU time on page faults. It raises that mark to twice the
 * largest block that it has seen freed, unless the program has chosen one with mallopt. */
static inline void memory_expect_batches(void) {
    void *volatile block = malloc(4 * MIB);
    free(block);
}

/* The same marks for a daemon, but fixed. Left to rise with the first large event, they would have
 * each thread's arena keep as many large batches as it ever held at once. */
static inline void memory_bound_allocator(void) {
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);
#endif
}

/* These give the kernel all that is free. malloc_trim leaves the end of each thread's arena, which
 * only a call of free cuts back, so the mark for that is lowered between the two. */
static inline void memory_begin_trim(void) {
#ifdef M_TRIM_THRESHOLD
    mallopt(M_TRIM_THRESHOLD, 0);
#endif
}

static inline void memory_end_trim(void) {
#ifdef M_TRIM_THRESHOLD
    malloc_trim(0);
    memory_bound_allocator();
#endif
}

#endif
