/* Reference-counted bytes. References may be taken and dropped on any thread; the bytes do not
 * change once they are shared. */
#ifndef BASE_BLOB_H
#define BASE_BLOB_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef struct blob {
    atomic_uint references;
    size_t size;
    uint8_t *data;
    void (*destroy)(struct blob *dead);
    const struct shared_part *shared; /* NULL, unless it ends in memory of shared_memory.h */
} blob;

/* Both give NULL when out of memory. The maker may lower `size` before sharing it. */
blob *blob_new(size_t size);
blob *blob_copy(const void *data, size_t size);

/* Some of the bytes of `whole`, which it keeps alive. NULL when out of memory. */
blob *blob_slice(blob *whole, size_t offset, size_t size);

static inline blob *blob_retain(blob *bytes) {
    /* Release order shows ThreadSanitizer the hand-over to libzmq's thread, which it cannot see. */
    atomic_fetch_add_explicit(&bytes->references, 1, memory_order_release);
    return bytes;
}

/* NULL is allowed. */
void blob_release(blob *bytes);

#endif
