/* An arena allocator: its allocations are all freed together. */
#include "schemas/pool.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef union pool_block {
    union pool_block *older;
    max_align_t alignment;
} pool_block;

void *pool_array(memory_pool *pool, size_t count, size_t size) {
    if (count > SIZE_MAX / 2 / size) return NULL;
    pool_block *block = calloc(1, sizeof *block + count * size);
    if (!block) return NULL;
    block->older = pool->newest;
    pool->newest = block;
    return block + 1;
}

char *pool_text(memory_pool *pool, const void *text, size_t length) {
    char *copy = pool_array(pool, length + 1, 1);
    if (copy && length) memcpy(copy, text, length);
    return copy;
}

void pool_free(memory_pool *pool) {
    while (pool->newest) {
        pool_block *block = pool->newest;
        pool->newest = block->older;
        free(block);
    }
}
