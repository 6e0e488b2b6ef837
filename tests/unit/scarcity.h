/* Makes one allocation fail. A program that includes this once is linked with WRAP_ALLOCATORS, so
 * that the project's calls to the allocator come here first. */
#ifndef TESTS_UNIT_SCARCITY_H
#define TESTS_UNIT_SCARCITY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

/* Allocations are counted unless `exempt`. The one whose count is `failing` fails, and all do
 * while `exhausted`. */
static struct {
    atomic_size_t count, failing;
    atomic_bool exempt, exhausted;
} scarcity;

static bool scarcity_strikes(void) {
    return !scarcity.exempt && (++scarcity.count == scarcity.failing || scarcity.exhausted);
}

#define WRAP_ALLOCATOR(name, parameters, arguments)                                                \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters {                                                               \
        return scarcity_strikes() ? NULL : __real_##name arguments;                                \
    }

WRAP_ALLOCATOR(malloc, (size_t size), (size))
WRAP_ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
WRAP_ALLOCATOR(realloc, (void *old, size_t size), (old, size))
WRAP_ALLOCATOR(strdup, (const char *text), (text))

#endif
