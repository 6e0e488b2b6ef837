/* Appends bytes and formatted text to a buffer that grows as needed. */
#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

uint8_t *buffer_extend(buffer *out, size_t size) {
    if (size > SIZE_MAX / 4 - out->size) out->failed = true;
    if (out->failed) return NULL;
    if (!out->data || out->size + size > out->capacity) {
        size_t capacity = MAX(out->size + size, MAX(out->capacity * 2, 64));
        uint8_t *data = realloc(out->data, capacity);
        if (!data) {
            out->failed = true;
            return NULL;
        }
        out->data = data;
        out->capacity = capacity;
    }
    out->size += size;
    return out->data + out->size - size;
}

void buffer_append(buffer *out, const void *data, size_t size) {
    uint8_t *space = buffer_extend(out, size);
    if (space && size) memcpy(space, data, size);
}

void buffer_printf(buffer *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        out->failed = true;
        return;
    }
    buffer_append(out, text, (size_t)length);
    free(text);
}

ncs_status buffer_finish(buffer *out, char **data, size_t *size) {
    buffer_append(out, "", 1);
    if (out->failed) {
        buffer_free(out);
        return fail_memory();
    }
    *data = (char *)out->data;
    if (size) *size = out->size - 1;
    *out = (buffer){0};
    return NCS_OK;
}

void buffer_free(buffer *out) {
    free(out->data);
    *out = (buffer){0};
}
