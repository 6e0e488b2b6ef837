/* Making a ring when a stream gets busy, and copying frames in and out. */
#include "transport/same_host/byte_ring.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/shared_memory.h"

enum { SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL, BUSY_BYTES_PER_SECOND = 1024 * 1024 };

/* Only the reader sets the last two. */
typedef struct ring_memory {
    uint8_t bytes[BYTE_RING_SIZE];
    _Atomic uint64_t read, accepted;
} ring_memory;

static bool map(byte_ring *self, int memory) {
    void *at = mmap(NULL, sizeof *self->memory, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (at != MAP_FAILED) self->memory = at;
    return self->memory;
}

void byte_ring_close(byte_ring *self) {
    if (self->memory) munmap(self->memory, sizeof *self->memory);
}

/* Reading */

void byte_ring_accept(byte_ring *self, int memory) {
    struct stat facts;
    if (!self->memory && shared_memory_is_safe(memory, SEALS, &facts) &&
        facts.st_size == sizeof *self->memory && map(self, memory))
        atomic_store(&self->memory->accepted, 1);
}

ncs_status byte_ring_take(byte_ring *self, size_t size, blob **frame) {
    if (!self->memory || size > LARGEST_IN_RING)
        return fail(NCS_PROTOCOL, "it sent a frame that its ring cannot hold");
    blob *taken = *frame = blob_new(size);
    if (!taken) return fail_memory();
    size_t at = self->position % BYTE_RING_SIZE, first = MIN(size, BYTE_RING_SIZE - at);
    memcpy(taken->data, self->memory->bytes + at, first);
    memcpy(taken->data + first, self->memory->bytes, size - first);
    atomic_store_explicit(&self->memory->read, self->position += size, memory_order_release);
    return NCS_OK;
}

/* Writing */

static bool is_busy(ring_writer *self, size_t added) {
    int64_t second = clock_read(CLOCK_MONOTONIC_COARSE) / SECOND;
    if (second != self->second) {
        self->before_second = second == self->second + 1 ? self->in_second : 0;
        self->in_second = 0;
        self->second = second;
    }
    self->in_second += added;
    return MAX(self->in_second, self->before_second) >= BUSY_BYTES_PER_SECOND;
}

static int make_offer(byte_ring *ring) {
    int memory = shared_memory_new("ncs-ring", sizeof *ring->memory);
    if (memory < 0 || (fcntl(memory, F_ADD_SEALS, SEALS) == 0 && map(ring, memory))) return memory;
    close(memory);
    return -1;
}

static void set_has_pages(ring_writer *self, bool has_pages) {
    if (self->allowance) *self->allowance += (size_t)self->has_pages - has_pages;
    self->has_pages = has_pages;
}

static uint64_t unread(const byte_ring *ring) {
    return ring->position - atomic_load_explicit(&ring->memory->read, memory_order_acquire);
}

/* Heartbeats bring an idle stream here, to give its pages back. */
bool ring_writer_put(ring_writer *self, const blob *frame, int *offer) {
    byte_ring *ring = &self->ring;
    bool suits = frame->size >= SMALLEST_IN_RING && frame->size <= LARGEST_IN_RING;
    if (!suits && !self->has_pages) return false;
    if (!is_busy(self, suits ? frame->size : 0)) {
        if (self->has_pages && !unread(ring) && !madvise(ring->memory, BYTE_RING_SIZE, MADV_REMOVE))
            set_has_pages(self, false);
        return false;
    }
    if (!suits || (!self->has_pages && self->allowance && !*self->allowance)) return false;
    if (!self->is_offered) *offer = make_offer(ring);
    self->is_offered = true;
    if (!ring->memory || !atomic_load(&ring->memory->accepted) ||
        unread(ring) > BYTE_RING_SIZE - frame->size)
        return false;
    set_has_pages(self, true);
    size_t at = ring->position % BYTE_RING_SIZE, first = MIN(frame->size, BYTE_RING_SIZE - at);
    memcpy(ring->memory->bytes + at, frame->data, first);
    memcpy(ring->memory->bytes, frame->data + first, frame->size - first);
    ring->position += frame->size;
    return true;
}

void ring_writer_close(ring_writer *self) {
    set_has_pages(self, false);
    byte_ring_close(&self->ring);
}
