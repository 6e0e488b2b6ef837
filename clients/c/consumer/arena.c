/* An arena allocator for protobuf-c, which holds unpacked event bodies and frees them all at
 * once. */
#include "clients/c/consumer/arena.h"

#include <stdlib.h>

#include "base/macros.h"

typedef struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char space[];
} arena_block;

static void *allocate(void *user, size_t size) {
    arena *self = user;
    size = roundup(size, alignof(max_align_t));
    if (size > (size_t)(self->end - self->next)) {
        size_t capacity = MAX(size, 64 * KIB);
        arena_block *added = malloc(sizeof *added + capacity);
        if (!added) return NULL;
        added->next = self->blocks;
        self->blocks = added;
        self->next = added->space;
        self->end = added->space + capacity;
    }
    self->next += size;
    return self->next - size;
}

static void leave(void *user, void *pointer) {
    (void)user, (void)pointer;
}

void arena_init(arena *self) {
    self->allocator = (ProtobufCAllocator){allocate, leave, self};
    self->blocks = NULL;
    arena_reset(self);
}

void arena_reset(arena *self) {
    while (self->blocks) {
        arena_block *old = self->blocks;
        self->blocks = old->next;
        free(old);
    }
    self->next = self->space;
    self->end = self->space + sizeof self->space;
}
