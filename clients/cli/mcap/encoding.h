/* Appends MCAP's records and their fields to a buffer. */
#ifndef CLI_MCAP_ENCODING_H
#define CLI_MCAP_ENCODING_H

#include <endian.h>
#include <string.h>

#include "base/buffer.h"
#include "clients/cli/mcap/format.h"

/* Stores the low `size` bytes of a number, and returns where they end. */
static inline uint8_t *mcap_store(uint8_t *at, uint64_t value, size_t size) {
    value = htole64(value);
    memcpy(at, &value, size);
    return at + size;
}

static inline void mcap_put_number(buffer *out, uint64_t value, size_t size) {
    uint8_t *at = buffer_extend(out, size);
    if (at) mcap_store(at, value, size);
}

static inline void mcap_put_bytes(buffer *out, const void *bytes, size_t size) {
    mcap_put_number(out, size, 4);
    buffer_append(out, bytes, size);
}

static inline void mcap_put_string(buffer *out, const char *text) {
    mcap_put_bytes(out, text, strlen(text));
}

/* A record holds all that is appended between these two calls. */
static inline size_t mcap_begin_record(buffer *out, mcap_opcode opcode) {
    mcap_put_number(out, opcode, 1);
    mcap_put_number(out, 0, 8);
    return out->size;
}

static inline void mcap_end_record(buffer *out, size_t begun) {
    if (!out->failed) mcap_store(out->data + begun - 8, out->size - begun, 8);
}

/* The same for an array or a map. */
static inline size_t mcap_begin_array(buffer *out) {
    mcap_put_number(out, 0, 4);
    return out->size;
}

static inline void mcap_end_array(buffer *out, size_t begun) {
    if (!out->failed) mcap_store(out->data + begun - 4, out->size - begun, 4);
}

#endif
