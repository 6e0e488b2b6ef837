/* Names the etcd keys of a row, and packs and unpacks the record that they hold. */
#include "ncservice/etcd/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
} header;
_Static_assert(sizeof(header) == LAYOUT_HEADER_SIZE, "the header has no padding");

static uint64_t sum(const storage_key *key, checksum_role role, const void *data, size_t size) {
    return htole64((uint64_t)checksum_of(key, role, data, size));
}

void layout_pack(const storage_row *row, buffer *record) {
    const blob *value = row->value, *payload = row->payload;
    header head = {
        .sizes = {htole32((uint32_t)value->size), htole32(payload ? (uint32_t)payload->size : 0)},
        .value_sum = sum(&row->key, CHECKSUM_VALUE, value->data, value->size),
        .payload_sum = payload ? sum(&row->key, CHECKSUM_PAYLOAD, payload->data, payload->size)
                               : sum(&row->key, CHECKSUM_NO_PAYLOAD, NULL, 0)};
    head.sizes_sum = sum(&row->key, CHECKSUM_SIZES, head.sizes, sizeof head.sizes);
    buffer_append(record, &head, sizeof head);
    buffer_append(record, value->data, value->size);
    if (payload) buffer_append(record, payload->data, payload->size);
}

static bool read_header(const storage_key *key, const buffer *record, header *head) {
    if (record->size < sizeof *head) return false;
    memcpy(head, record->data, sizeof *head);
    return head->sizes_sum == sum(key, CHECKSUM_SIZES, head->sizes, sizeof head->sizes);
}

size_t layout_record_size(const storage_key *key, const buffer *head) {
    header read;
    if (!read_header(key, head, &read)) return head->size;
    return sizeof read + le32toh(read.sizes[0]) + le32toh(read.sizes[1]);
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

ncs_status layout_unpack(const storage_key *key, const buffer *record, storage_row *row) {
    header head;
    *row = (storage_row){.key = *key};
    if (!read_header(key, record, &head) || layout_record_size(key, record) > record->size) {
        row->damaged = true;
        return NCS_OK;
    }
    const uint8_t *value = record->data + sizeof head;
    size_t value_size = le32toh(head.sizes[0]);
    bool taken = take_blob(row, CHECKSUM_VALUE, value, value_size, head.value_sum);
    if (taken && head.payload_sum != sum(key, CHECKSUM_NO_PAYLOAD, NULL, 0))
        taken = take_blob(row, CHECKSUM_PAYLOAD, value + value_size, le32toh(head.sizes[1]),
                          head.payload_sum);
    return taken ? NCS_OK : fail_memory();
}
