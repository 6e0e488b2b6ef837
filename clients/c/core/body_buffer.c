/* Making, reading and releasing an ncs_buffer. */
#include "clients/c/core/body_buffer.h"

#include <stdlib.h>

#include "base/status.h"

ncs_status body_buffer_new(blob *frame, const void *data, size_t size, ncs_buffer **made) {
    *made = frame ? malloc(sizeof **made) : NULL;
    if (!*made) return fail_memory();
    **made = (ncs_buffer){.frame = blob_retain(frame), .data = (uint8_t *)data, .size = size};
    return NCS_OK;
}

ncs_status body_buffer_keep(blob *batch, const void *body, size_t size, ncs_buffer **made) {
    if (batch && size >= batch->size / 2) return body_buffer_new(batch, body, size, made);
    blob *copy = blob_copy(body, size);
    ncs_status status = body_buffer_new(copy, copy ? copy->data : NULL, size, made);
    blob_release(copy);
    return status;
}

void *ncs_buffer_data(const ncs_buffer *buffer) {
    return buffer->data;
}

size_t ncs_buffer_size(const ncs_buffer *buffer) {
    return buffer->size;
}

void ncs_buffer_release(ncs_buffer **buffer) {
    if (!buffer || !*buffer) return;
    blob_release((*buffer)->frame);
    free(*buffer);
    *buffer = NULL;
}
