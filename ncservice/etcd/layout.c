/* Names the etcd keys of a row, and packs and unpacks the record that they hold. */
#include "ncservice/etcd/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/macros.h"
#include "ncservice/store/checksum.h"

/* Names */

#define PIECES "pieces/"
#define ROW_FORMAT "%s/%016" PRIx64 "/%02x/%016" PRIx64 "/%016" PRIx64
#define ROW_FIELDS(key)                                                                            \
    (key).kind == STORAGE_BATCH ? "batches" : "state", (key).channel, (key).kind, (key).id,        \
        (key).part

key_name layout_head(storage_key key) {
    key_name name;
    snprintf(name.text, sizeof name.text, ROW_FORMAT, ROW_FIELDS(key));
    return name;
}

key_name layout_piece(storage_key key, size_t index) {
    key_name name;
    snprintf(name.text, sizeof name.text, PIECES ROW_FORMAT "/%04x", ROW_FIELDS(key),
             (unsigned)index);
    return name;
}

bool layout_parse(const char *name, storage_key *key, size_t *index) {
    uint64_t fields[5] = {0};
    const char *at = strchr(name, '/');
    if (at && index) at = strchr(at + 1, '/');
    for (size_t i = 0; at && i < COUNT_OF(fields); i++, at = strchr(at + 1, '/'))
        fields[i] = strtoull(at + 1, NULL, 16);
    *key = (storage_key){fields[0], (storage_kind)fields[1], fields[2], fields[3]};
    if (index) *index = fields[4];
    return key->id <= INT64_MAX && key->part <= INT64_MAX &&
           strcmp(name, (index ? layout_piece(*key, *index) : layout_head(*key)).text) == 0;
}

/* Records */

/* Little-endian. The value and the payload follow. */
typedef struct header {
    uint32_t sizes[2];
    uint64_t sizes_sum, value_sum, payload_sum;
    uint32_t plain_size; /* of a compressed payload; other records lack this field */
} header;
enum { PLAIN_HEADER_SIZE = 32, COMPRESSED_HEADER_SIZE = 36 };
_Static_assert(offsetof(header, plain_size) == PLAIN_HEADER_SIZE, "the header has no padding");

/* In the payload's size, it says that the payload is a zstd frame. */
#define COMPRESSED (UINT32_C(1) << 31)
enum { COMPRESSION_LEVEL = 1, LEAST_COMPRESSED_SIZE = 512 };

/* No row is larger, so a header that says otherwise is damaged. */
#define MAX_ROW_SIZE (NCS_MAX_EVENT_SIZE + 16 * MIB)

/* What a sound header says. */
typedef struct record_sizes {
    size_t header, value, payload, plain_payload;
} record_sizes;

static uint64_t sum(const storage_key *key, checksum_role role, const void *data, size_t size) {
    return htole64((uint64_t)checksum_of(key, role, data, size));
}

static bool is_compressed(const header *head) {
    return le32toh(head->sizes[1]) & COMPRESSED;
}

static uint64_t sum_of_sizes(const storage_key *key, const header *head) {
    const uint32_t sizes[] = {head->sizes[0], head->sizes[1], head->plain_size};
    return sum(key, CHECKSUM_SIZES, sizes, is_compressed(head) ? sizeof sizes : sizeof head->sizes);
}

/* NULL unless that saves an eighth. */
static blob *compress(const blob *plain) {
    if (!plain || plain->size < LEAST_COMPRESSED_SIZE) return NULL;
    blob *frame = blob_new(plain->size - plain->size / 8);
    if (!frame) return NULL;
    size_t size =
        ZSTD_compress(frame->data, frame->size, plain->data, plain->size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size)) {
        blob_release(frame);
        return NULL;
    }
    frame->size = size;
    return frame;
}

void layout_pack(const storage_row *row, buffer *record) {
    blob *frame = compress(row->payload);
    const blob *value = row->value, *payload = frame ? frame : row->payload;
    uint32_t payload_size = payload ? (uint32_t)payload->size : 0;
    header head = {
        .sizes = {htole32((uint32_t)value->size), htole32(payload_size | (frame ? COMPRESSED : 0))},
        .value_sum = sum(&row->key, CHECKSUM_VALUE, value->data, value->size),
        .payload_sum = payload ? sum(&row->key, CHECKSUM_PAYLOAD, payload->data, payload->size)
                               : sum(&row->key, CHECKSUM_NO_PAYLOAD, NULL, 0),
        .plain_size = htole32(frame ? (uint32_t)row->payload->size : 0)};
    head.sizes_sum = sum_of_sizes(&row->key, &head);
    buffer_append(record, &head, frame ? COMPRESSED_HEADER_SIZE : PLAIN_HEADER_SIZE);
    buffer_append(record, value->data, value->size);
    if (payload) buffer_append(record, payload->data, payload->size);
    blob_release(frame);
}

static bool read_header(const storage_key *key, const buffer *record, header *head,
                        record_sizes *sizes) {
    if (record->size < PLAIN_HEADER_SIZE) return false;
    *head = (header){0};
    memcpy(head, record->data, MIN(record->size, COMPRESSED_HEADER_SIZE));
    bool compressed = is_compressed(head);
    size_t payload = le32toh(head->sizes[1]) & ~COMPRESSED;
    *sizes = (record_sizes){compressed ? COMPRESSED_HEADER_SIZE : PLAIN_HEADER_SIZE,
                            le32toh(head->sizes[0]), payload,
                            compressed ? le32toh(head->plain_size) : payload};
    return head->sizes_sum == sum_of_sizes(key, head) &&
           (uint64_t)sizes->value + MAX(payload, sizes->plain_payload) <= MAX_ROW_SIZE;
}

size_t layout_record_size(const storage_key *key, const buffer *head) {
    header read;
    record_sizes sizes;
    if (!read_header(key, head, &read, &sizes)) return head->size;
    return sizes.header + sizes.value + sizes.payload;
}

size_t layout_row_size(const storage_key *key, const buffer *head) {
    header read;
    record_sizes sizes;
    return read_header(key, head, &read, &sizes) ? sizes.value + sizes.plain_payload : head->size;
}

size_t layout_piece_count(size_t record_size) {
    return (record_size + LAYOUT_PIECE_SIZE - LAYOUT_HEAD_SIZE - 1) / LAYOUT_PIECE_SIZE;
}

uint64_t layout_weight(size_t record_size) {
    return record_size + (1 + layout_piece_count(record_size)) * LAYOUT_KEY_WEIGHT;
}

/* False when out of memory. */
static bool take_blob(storage_row *row, checksum_role role, const uint8_t *data, size_t size,
                      uint64_t expected) {
    if (sum(&row->key, role, data, size) != expected) {
        row->damaged = true;
        return true;
    }
    blob **out = role == CHECKSUM_VALUE ? &row->value : &row->payload;
    *out = blob_copy(data, size);
    return *out != NULL;
}

/* Replaces the payload with what its frame holds. False when out of memory. */
static bool decompress(storage_row *row, size_t size) {
    blob *frame = row->payload;
    bool agrees = ZSTD_getFrameContentSize(frame->data, frame->size) == size;
    blob *plain = agrees ? blob_new(size) : NULL;
    size_t result = plain ? ZSTD_decompress(plain->data, size, frame->data, frame->size) : 0;
    bool has_memory =
        !agrees || (plain && ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation);
    bool is_whole = plain && result == size;
    row->payload = is_whole ? plain : NULL;
    row->damaged |= !is_whole;
    if (!is_whole) blob_release(plain);
    blob_release(frame);
    return has_memory;
}

ncs_status layout_unpack(const storage_key *key, const buffer *record, storage_row *row) {
    header head;
    record_sizes sizes;
    *row = (storage_row){.key = *key};
    if (!read_header(key, record, &head, &sizes) ||
        layout_record_size(key, record) > record->size) {
        row->damaged = true;
        return NCS_OK;
    }
    const uint8_t *value = record->data + sizes.header;
    bool taken = take_blob(row, CHECKSUM_VALUE, value, sizes.value, head.value_sum);
    if (taken && head.payload_sum != sum(key, CHECKSUM_NO_PAYLOAD, NULL, 0))
        taken =
            take_blob(row, CHECKSUM_PAYLOAD, value + sizes.value, sizes.payload, head.payload_sum);
    if (row->payload && is_compressed(&head)) taken = decompress(row, sizes.plain_payload);
    return taken ? NCS_OK : fail_memory();
}
