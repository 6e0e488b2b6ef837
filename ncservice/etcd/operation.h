/* Puts and deletions of etcd's keys, one after another in a buffer. This is also the stored form of
 * the intent log.
 *
 * An operation is its letter, a name with a NUL, a little-endian 32-bit size, and that many bytes:
 * the value, or the name that ends the range, with a NUL. Names are under the root. */
#ifndef ETCD_OPERATION_H
#define ETCD_OPERATION_H

#include "base/buffer.h"

enum { OPERATION_PUT = 'P', OPERATION_DELETE = 'D' };

typedef struct operation {
    uint8_t letter;
    const char *name;
    const uint8_t *bytes;
    size_t size;
    size_t next; /* the offset of the following operation */
} operation;

void operation_put(buffer *all, const char *name, const void *value, size_t size);

/* `until` is not included. */
void operation_delete(buffer *all, const char *from, const char *until);

/* The result points into the buffer, which must be well formed. */
operation operation_at(const buffer *all, size_t at);

#endif
