/* Memory for one unpacked body at a time, which is faster than malloc and freed all at once. */
#ifndef CLIENT_ARENA_H
#define CLIENT_ARENA_H

#include <protobuf-c/protobuf-c.h>
#include <stdalign.h>
#include <stddef.h>

typedef struct arena {
    ProtobufCAllocator allocator;
    char *next, *end;
    struct arena_block *blocks; /* for a body that outgrows `space` */
    alignas(max_align_t) char space[8192];
} arena;

void arena_init(arena *self);
void arena_reset(arena *self);

#endif
