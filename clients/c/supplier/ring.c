/* The bounded lock-free queue that real-time suppliers publish into. */
#include "clients/c/supplier/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "the ring needs 64-bit atomics that take no lock");

/* A cell, like the top of the stack, is a slot's index under a version that rises with each write.
 * That makes a thread's exchange fail if the word changed and changed back while it slept. A cell's
 * version is the number of laps in which it has been filled. */
enum { INDEX_BITS = 24, NO_SLOT = (1 << INDEX_BITS) - 1, CACHE_LINE = 64 };

static uint32_t index_in(uint64_t word) {
    return (uint32_t)(word & NO_SLOT);
}

static uint64_t successor(uint64_t word, uint32_t index) {
    return ((word | NO_SLOT) + 1) | index;
}

static uint32_t index_of(const ring *self, const void *slot) {
    return (uint32_t)((size_t)((const uint8_t *)slot - self->slots) / self->stride);
}

static void *slot_at(const ring *self, uint32_t index) {
    return self->slots + index * self->stride;
}

ncs_status ring_init(ring *self, size_t capacity, size_t slot_size) {
    self->stride = (slot_size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    /* One more than there are slots, so the cell at the tail is never in use, even for the seal. */
    self->cell_count = capacity + 1;
    size_t each = self->stride + sizeof *self->cells + sizeof *self->below;
    if (__builtin_mul_overflow(self->cell_count, each, &self->mapped_size)) return fail_memory();
    void *memory = mmap(NULL, self->mapped_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED)
        return fail(NCS_NO_MEMORY, "cannot allocate a ring of %zu bytes: %s", self->mapped_size,
                    strerror(errno));
    self->slots = memory;
    self->cells = slot_at(self, (uint32_t)capacity);
    self->below = (void *)(self->cells + self->cell_count);
    for (uint32_t i = 0; i < capacity; i++)
        atomic_init(&self->below[i], i + 1 < capacity ? i + 1 : NO_SLOT);
    return NCS_OK;
}

void ring_free(ring *self) {
    if (self->slots) munmap(self->slots, self->mapped_size);
}

void *ring_claim(ring *self, bool evict) {
    for (;;) {
        uint64_t top = atomic_load(&self->top);
        uint32_t index = index_in(top);
        if (index != NO_SLOT) {
            uint64_t next = successor(top, atomic_load(&self->below[index]));
            if (atomic_compare_exchange_weak(&self->top, &top, next)) return slot_at(self, index);
            continue;
        }
        if (!evict) return NULL;
        uint64_t number = 0;
        void *oldest = ring_pop(self, &number);
        /* An empty queue may mean that its slots were freed since the look at the stack. */
        if (oldest || atomic_load(&self->top) == top) return oldest;
    }
}

void ring_release(ring *self, void *slot) {
    uint32_t index = index_of(self, slot);
    uint64_t top = atomic_load(&self->top);
    do atomic_store(&self->below[index], index_in(top));
    while (!atomic_compare_exchange_weak(&self->top, &top, successor(top, index)));
}

/* Filling the cell decides the order. Moving the tail past it is then anybody's job, except that
 * the seal, a cell with no slot, is never passed. */
static uint64_t append(ring *self, uint32_t index) {
    for (;;) {
        uint64_t position = atomic_load(&self->tail);
        _Atomic uint64_t *cell = &self->cells[position % self->cell_count];
        uint64_t word = atomic_load(cell);
        bool vacant = word - index_in(word) == (position / self->cell_count) << INDEX_BITS;
        bool ours = vacant && atomic_compare_exchange_strong(cell, &word, successor(word, index));
        if ((ours ? index : index_in(word)) == NO_SLOT) return 0;
        uint64_t number = position + 1;
        atomic_compare_exchange_strong(&self->tail, &position, number);
        if (ours) return number;
    }
}

uint64_t ring_push(ring *self, void *slot) {
    return append(self, index_of(self, slot));
}

void ring_seal(ring *self) {
    append(self, NO_SLOT);
}

void *ring_pop(ring *self, uint64_t *number) {
    uint64_t position = atomic_load(&self->head);
    while (position < atomic_load(&self->tail)) {
        uint64_t word = atomic_load(&self->cells[position % self->cell_count]);
        if (!atomic_compare_exchange_weak(&self->head, &position, position + 1)) continue;
        *number = position + 1;
        return slot_at(self, index_in(word));
    }
    return NULL;
}

size_t ring_length(const ring *self) {
    /* In this order, a pause between the two cannot give more than the capacity. */
    uint64_t tail = atomic_load(&self->tail);
    uint64_t head = atomic_load(&self->head);
    return head < tail ? (size_t)(tail - head) : 0;
}
