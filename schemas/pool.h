/* An arena allocator: its allocations are all freed together. Start from {0}. */
#ifndef SCHEMAS_POOL_H
#define SCHEMAS_POOL_H

#include <stddef.h>

typedef struct memory_pool {
    union pool_block *newest;
} memory_pool;

/* Zeroed room for `count` items, which may be 0. NULL when memory runs out. */
void *pool_array(memory_pool *pool, size_t count, size_t size);

/* A copy of `length` bytes with a NUL after them. NULL when memory runs out. */
char *pool_text(memory_pool *pool, const void *text, size_t length);

void pool_free(memory_pool *pool);

#endif
