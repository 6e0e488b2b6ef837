/* A mutator for inputs that are protobuf. Changing bytes blindly breaks the lengths around them, so
 * this goes down into a record, changes that, and writes the lengths afresh. */
#include <stdlib.h>

#include "schemas/record.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

enum { MOST_GROWTH = 32, MOST_NEW_NUMBER = 40 };

typedef struct span {
    const uint8_t *start, *end;
    field_record record;
} span;

static unsigned below(unsigned *seed, unsigned bound) {
    return (unsigned)rand_r(seed) % bound;
}

/* Any one of the records; false if the bytes are no message. */
static bool pick(const uint8_t *at, const uint8_t *end, unsigned *seed, span *chosen) {
    unsigned count = 0;
    while (at < end) {
        span each = {.start = at};
        if (!record_read(&at, end, &each.record)) return false;
        each.end = at;
        if (!below(seed, ++count)) *chosen = each;
    }
    return count > 0;
}

static void put_range(buffer *out, const uint8_t *start, const uint8_t *end) {
    buffer_append(out, start, (size_t)(end - start));
}

static void put_scrambled(buffer *out, const uint8_t *start, const uint8_t *end) {
    size_t size = (size_t)(end - start);
    uint8_t *room = buffer_extend(out, size + MOST_GROWTH);
    if (!room) return;
    memcpy(room, start, size);
    out->size -= size + MOST_GROWTH - LLVMFuzzerMutate(room, size, size + MOST_GROWTH);
}

static void put_number(buffer *out, field_record old, unsigned *seed) {
    if (below(seed, 2))
        old.bits = below(seed, 12);
    else
        LLVMFuzzerMutate((uint8_t *)&old.bits, sizeof old.bits, sizeof old.bits);
    record_put_tag(out, old.number, old.kind);
    record_put_number(out, old.kind, old.bits);
}

/* A small number, or empty bytes. */
static void put_new_field(buffer *out, unsigned *seed) {
    record_kind kind = below(seed, 2) ? RECORD_VARINT : RECORD_BYTES;
    record_put_tag(out, 1 + below(seed, 1 + below(seed, MOST_NEW_NUMBER)), kind);
    record_put_number(out, RECORD_VARINT, kind == RECORD_VARINT ? below(seed, 4) : 0);
}

static void put_mutant(buffer *out, const uint8_t *start, const uint8_t *end, unsigned *seed) {
    span one, other;
    if (!below(seed, 16) || !pick(start, end, seed, &one) || !pick(start, end, seed, &other)) {
        put_scrambled(out, start, end);
        return;
    }
    put_range(out, start, one.start);
    switch (below(seed, 12)) {
    case 0: /* the record is dropped */
        break;
    case 1:
    case 2:
        put_range(out, other.start, other.end);
        put_range(out, one.start, one.end);
        break;
    case 3:
        put_new_field(out, seed);
        put_range(out, one.start, one.end);
        break;
    default:
        if (one.record.kind == RECORD_BYTES) {
            size_t begun = record_begin(out, one.record.number);
            put_mutant(out, one.record.data, one.end, seed);
            record_end(out, begun);
        } else if (one.record.kind != RECORD_GROUP) {
            put_number(out, one.record, seed);
        }
    }
    put_range(out, one.end, end);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    buffer out = {0};
    put_mutant(&out, data, data + size, &seed);
    if (!out.failed && out.size && out.size <= most)
        memcpy(data, out.data, size = out.size);
    else
        size = LLVMFuzzerMutate(data, size, most);
    buffer_free(&out);
    return size;
}
