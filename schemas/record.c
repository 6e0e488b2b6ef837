/* Protobuf's encoding with no schema: writing records, and the rare path of reading them. */
#include "schemas/record.h"

#include "schemas/type_limits.h"

enum { LONGEST_VARINT = 10 };

const uint8_t *record_skip_group(const uint8_t *at, const uint8_t *end, uint32_t number) {
    uint32_t open[TYPE_MAX_DEPTH] = {number};
    for (size_t depth = 1; depth > 0;) {
        field_record record;
        if (!record_read_flat(&at, end, &record)) return NULL;
        if (record.kind == RECORD_GROUP_END && open[--depth] != record.number) return NULL;
        if (record.kind != RECORD_GROUP) continue;
        if (depth == TYPE_MAX_DEPTH) return NULL;
        open[depth++] = record.number;
    }
    return at;
}

static size_t encode_varint(uint8_t *bytes, uint64_t bits) {
    size_t size = 0;
    for (; bits >= 0x80; bits >>= 7) bytes[size++] = (uint8_t)(bits | 0x80);
    bytes[size++] = (uint8_t)bits;
    return size;
}

void record_put_number(buffer *out, record_kind kind, uint64_t bits) {
    if (kind == RECORD_VARINT) {
        uint8_t bytes[LONGEST_VARINT];
        buffer_append(out, bytes, encode_varint(bytes, bits));
    } else {
        uint64_t little = htole64(bits);
        buffer_append(out, &little, kind == RECORD_FIXED32 ? 4 : 8);
    }
}

void record_put_tag(buffer *out, uint32_t number, record_kind kind) {
    record_put_number(out, RECORD_VARINT, (uint64_t)number << 3 | kind);
}

/* One byte is kept for the length, and the payload moves up if it turns out to need more. */
size_t record_begin(buffer *out, uint32_t number) {
    record_put_tag(out, number, RECORD_BYTES);
    buffer_append(out, "", 1);
    return out->size;
}

void record_end(buffer *out, size_t begun) {
    uint8_t prefix[LONGEST_VARINT];
    size_t length = out->size - begun, size = encode_varint(prefix, length);
    if (!buffer_extend(out, size - 1)) return;
    if (size > 1) memmove(out->data + begun + size - 1, out->data + begun, length);
    memcpy(out->data + begun - 1, prefix, size);
}
