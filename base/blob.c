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

void blob_release(blob *bytes) {
    if (bytes && atomic_fetch_sub_explicit(&bytes->references, 1, memory_order_acq_rel) == 1)
        bytes->destroy(bytes);
}
