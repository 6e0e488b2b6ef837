/* A ring in shared memory, through which a busy stream's batches pass beside its socket. Copying
 * them there costs far less than the kernel's buffers do.
 *
 * The socket still carries a message for each frame, which says how many bytes to take. So the ring
 * wakes nobody, and a frame that finds no room simply goes through the socket. The reader copies
 * the bytes out before it looks at them, so either end can harm only its own messages. */
#ifndef TRANSPORT_SAME_HOST_BYTE_RING_H
#define TRANSPORT_SAME_HOST_BYTE_RING_H

#include "base/blob.h"
#include "base/status.h"

enum {
    /* It holds all that a supplier's credit or a consumer's window lets be under way. */
    BYTE_RING_SIZE = 2560 * 1024,
    /* Frames of other sizes go through the socket. */
    SMALLEST_IN_RING = 8 * 1024,
    LARGEST_IN_RING = 512 * 1024,
};

/* One end. It starts zeroed. */
typedef struct byte_ring {
    struct ring_memory *memory;
    uint64_t position; /* how many bytes this end has written, or read */
} byte_ring;

void byte_ring_close(byte_ring *self);

/* The reader's end */

/* Maps the ring that the writer has offered, and tells it so. If it cannot, the writer goes on
 * without. */
void byte_ring_accept(byte_ring *self, int memory);

ncs_status byte_ring_take(byte_ring *self, size_t size, blob **frame);

/* The writer's end */

/* It starts zeroed. The ring has pages only while the stream is busy. */
typedef struct ring_writer {
    byte_ring ring;
    size_t *allowance; /* if set, how many more rings of this process may have pages */
    bool is_offered, has_pages;
    /* The bytes that suited it in the second of that number, and in the one before. */
    int64_t second;
    uint64_t in_second, before_second;
} ring_writer;

/* Every frame that is sent must be shown to it. Returns whether the frame is now in the ring. Once
 * in its life it sets `*offer` to a descriptor, which the caller sends to the reader and closes. */
bool ring_writer_put(ring_writer *self, const blob *frame, int *offer);

void ring_writer_close(ring_writer *self);

#endif
