/* A growing run of bytes. A failed allocation is remembered and later writes are dropped, so a
 * writer checks once, at the end. Start from {0}. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/status.h"

typedef struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
} buffer;

/* Adds `size` bytes for the caller to fill, and returns them; NULL once the buffer has failed. */
uint8_t *buffer_extend(buffer *out, size_t size);

void buffer_append(buffer *out, const void *data, size_t size);
void buffer_printf(buffer *out, const char *format, ...) PRINTF_LIKE(2);

/* Hands the bytes over with a NUL after them, for the caller to free, and empties the buffer.
 * NCS_NO_MEMORY if it had failed. `size` may be NULL. */
ncs_status buffer_finish(buffer *out, char **data, size_t *size);

void buffer_free(buffer *out);

#endif
