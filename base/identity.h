/* The random id that names a supplier, a consumer or a service until it ends or restarts. */
#ifndef BASE_IDENTITY_H
#define BASE_IDENTITY_H

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "base/status.h"

typedef struct identity {
    uint8_t bytes[16];
} identity;

typedef struct identity_text {
    char text[2 * sizeof(identity) + 1];
} identity_text;

static inline ncs_status identity_new(identity *id) {
    if (getentropy(id->bytes, sizeof id->bytes) == 0) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot get random bytes: %s", strerror(errno));
}

/* False if the bytes are not an identity. */
static inline bool identity_read(identity *id, const uint8_t *data, size_t size) {
    if (size != sizeof id->bytes) return false;
    memcpy(id->bytes, data, size);
    return true;
}

static inline bool identity_equal(const identity *one, const identity *other) {
    return memcmp(one->bytes, other->bytes, sizeof one->bytes) == 0;
}

/* As users see it, in hex digits. */
static inline identity_text identity_format(const identity *id) {
    identity_text out;
    for (size_t i = 0; i < sizeof id->bytes; i++)
        snprintf(out.text + 2 * i, sizeof out.text - 2 * i, "%02x", id->bytes[i]);
    return out;
}

#endif
