/* Protobuf's encoding with no schema: a message is a run of records, each a number and a payload.
 * Readers take the position and the end, never look past that end, and return false on malformed
 * bytes. */
#ifndef SCHEMAS_RECORD_H
#define SCHEMAS_RECORD_H

#include <endian.h>
#include <string.h>

#include "base/buffer.h"

enum { RECORD_MAX_NUMBER = (1 << 29) - 1 };

/* Protobuf's wire types. */
typedef enum record_kind {
    RECORD_VARINT = 0,
    RECORD_FIXED64 = 1,
    RECORD_BYTES = 2,
    RECORD_GROUP = 3,
    RECORD_GROUP_END = 4,
    RECORD_FIXED32 = 5,
} record_kind;

typedef struct field_record {
    uint32_t number;
    record_kind kind;
    uint64_t bits;       /* the number held, or for RECORD_BYTES the length */
    const uint8_t *data; /* where the payload starts, which also orders the records of a body */
} field_record;

static inline bool record_read_varint(const uint8_t **at, const uint8_t *end, uint64_t *bits) {
    const uint8_t *next = *at;
    uint64_t sum = 0;
    for (unsigned shift = 0; shift < 64 && next < end; shift += 7) {
        uint8_t byte = *next++;
        sum |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *at = next;
            *bits = sum;
            return true;
        }
    }
    return false;
}

/* A varint or fixed-width number with no tag, as in a packed list. */
static inline bool record_read_number(const uint8_t **at, const uint8_t *end, record_kind kind,
                                      uint64_t *bits) {
    if (kind == RECORD_VARINT) return record_read_varint(at, end, bits);
    if (kind == RECORD_FIXED64 && end - *at >= 8) {
        uint64_t wide = 0;
        memcpy(&wide, *at, 8);
        *bits = le64toh(wide);
        *at += 8;
        return true;
    }
    if (kind == RECORD_FIXED32 && end - *at >= 4) {
        uint32_t narrow = 0;
        memcpy(&narrow, *at, 4);
        *bits = le32toh(narrow);
        *at += 4;
        return true;
    }
    return false;
}

/* Like record_read, but the two ends of a group come as records of their own. */
static inline bool record_read_flat(const uint8_t **at, const uint8_t *end, field_record *record) {
    uint64_t tag = 0;
    if (!record_read_varint(at, end, &tag) || tag < 8 || tag > UINT32_MAX) return false;
    *record = (field_record){(uint32_t)(tag >> 3), (record_kind)(tag & 7), 0, *at};
    if (record->kind == RECORD_GROUP || record->kind == RECORD_GROUP_END) return true;
    if (record->kind != RECORD_BYTES)
        return record_read_number(at, end, record->kind, &record->bits);
    if (!record_read_varint(at, end, &record->bits) || record->bits > (uint64_t)(end - *at))
        return false;
    record->data = *at;
    *at += record->bits;
    return true;
}

/* Where the group with this number, whose contents start at `at`, ends; NULL if it is malformed. */
const uint8_t *record_skip_group(const uint8_t *at, const uint8_t *end, uint32_t number);

/* The next record. A whole group counts as one, which belongs to no field of any schema. */
static inline bool record_read(const uint8_t **at, const uint8_t *end, field_record *record) {
    if (!record_read_flat(at, end, record) || record->kind == RECORD_GROUP_END) return false;
    if (record->kind != RECORD_GROUP) return true;
    const uint8_t *after = record_skip_group(*at, end, record->number);
    if (after) *at = after;
    return after != NULL;
}

void record_put_tag(buffer *out, uint32_t number, record_kind kind);

/* A varint or fixed-width number with no tag. */
void record_put_number(buffer *out, record_kind kind, uint64_t bits);

/* A RECORD_BYTES record holds all that is appended between these two calls. */
size_t record_begin(buffer *out, uint32_t number);
void record_end(buffer *out, size_t begun);

#endif
