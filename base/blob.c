/* Allocates and frees reference-counted byte buffers. */
#include "base/blob.h"

#include <stdlib.h>
#include <string.h>

static void free_blob(blob *dead) {
    free(dead);
}

blob *blob_new(size_t size) {
    blob *bytes = malloc(sizeof *bytes + size);
    if (!bytes) return NULL;
    *bytes = (blob){.references = 1, .size = size, .data = (uint8_t *)(bytes + 1), free_blob};
    return bytes;
}

blob *blob_copy(const void *data, size_t size) {
    blob *bytes = blob_new(size);
    if (bytes && size) memcpy(bytes->data, data, size);
    return bytes;
}

typedef struct slice {
    blob bytes;
    blob *whole;
} slice;

static void free_slice(blob *dead) {
    blob_release(((slice *)dead)->whole);
    free(dead);
}

blob *blob_slice(blob *whole, size_t offset, size_t size) {
    slice *part = malloc(sizeof *part);
    if (!part) return NULL;
    *part = (slice){{1, size, whole->data + offset, free_slice, NULL}, blob_retain(whole)};
    return &part->bytes;
}

void blob_release(blob *bytes) {
    if (bytes && atomic_fetch_sub_explicit(&bytes->references, 1, memory_order_acq_rel) == 1)
        bytes->destroy(bytes);
}
