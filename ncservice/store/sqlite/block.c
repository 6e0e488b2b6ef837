/* Packing and unpacking blocks. The values are compressed into the stored row's value, and the
 * payloads into its payload. Each has the ids too, so either alone can name the rows. */
#include "ncservice/store/sqlite/block.h"

#include <endian.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#define MAX_UNPACKED_SIZE (4 * MIB)
enum { COMPRESSION_LEVEL = 3 };

/* Before each blob come the step from the previous id, and its size or one of these marks. */
enum { STEP_SIZE = 8, HEADER_SIZE = STEP_SIZE + 4 };
#define MARK_ABSENT UINT32_MAX
#define MARK_DAMAGED (UINT32_MAX - 1)

storage_row *block_row(const block *self, size_t index) {
    if (index >= self->rows.size / sizeof(storage_row)) return NULL;
    return (storage_row *)(void *)self->rows.data + index;
}

bool block_append(block *self, const storage_row *row) {
    buffer_append(&self->rows, row, sizeof *row);
    if (self->rows.failed) backend_release_row(row);
    return !self->rows.failed;
}

bool block_erase(block *self, const key_span *span) {
    size_t count = 0, kept = 0;
    for (const storage_row *each; (each = block_row(self, count)); count++) {
        if (key_span_has(span, &each->key))
            backend_release_row(each);
        else
            *block_row(self, kept++) = *each;
    }
    self->rows.size = kept * sizeof(storage_row);
    return kept < count;
}

void block_free(block *self) {
    const storage_row *each;
    for (size_t i = 0; (each = block_row(self, i)); i++) backend_release_row(each);
    buffer_free(&self->rows);
}

void block_seek(key_cursor *keys, const database *in, const storage_key *from) {
    cursor_start_span(
        keys, &in->tables[TABLE_BATCHES],
        key_span_of_ids((storage_key){from->channel, ROW_OWN_KIND, from->id, 0}, UINT64_MAX));
    keys->chunk = 1;
}

key_span block_span(const storage_key *stored) {
    return (key_span){{stored->channel, STORAGE_BATCH, stored->part, 0},
                      {stored->channel, STORAGE_BATCH, stored->id, 1}};
}

/* Packing */

static blob *pack_column(const block *self, bool payloads) {
    buffer plain = {0};
    uint64_t previous = block_row(self, 0)->key.id;
    const storage_row *each;
    for (size_t i = 0; (each = block_row(self, i)); i++) {
        const blob *bytes = payloads ? each->payload : each->value;
        uint32_t mark = each->damaged ? MARK_DAMAGED : MARK_ABSENT;
        uint32_t size = htole32(bytes ? (uint32_t)bytes->size : mark);
        buffer_append(&plain, &(uint64_t){htole64(each->key.id - previous)}, STEP_SIZE);
        buffer_append(&plain, &size, sizeof size);
        if (bytes) buffer_append(&plain, bytes->data, bytes->size);
        previous = each->key.id;
    }
    blob *packed = plain.failed ? NULL : blob_new(ZSTD_compressBound(plain.size));
    if (packed)
        packed->size =
            ZSTD_compress(packed->data, packed->size, plain.data, plain.size, COMPRESSION_LEVEL);
    buffer_free(&plain);
    if (!packed || !ZSTD_isError(packed->size)) return packed;
    blob_release(packed);
    return NULL;
}

int block_pack(const block *self, storage_row *stored) {
    const storage_key *first = &block_row(self, 0)->key,
                      *last = &block_row(self, self->rows.size / sizeof(storage_row) - 1)->key;
    *stored = (storage_row){.key = {first->channel, ROW_OWN_KIND, last->id, first->id},
                            .value = pack_column(self, false),
                            .payload = pack_column(self, true)};
    return stored->value && stored->payload ? SQLITE_OK : SQLITE_NOMEM;
}

/* Unpacking */

/* Adds the rows that the block does not have yet. */
static int take_column(block *self, storage_key key, const blob *plain, bool payloads) {
    for (size_t at = 0, index = 0; at < plain->size; index++) {
        uint64_t step = 0;
        uint32_t size = 0;
        if (plain->size - at < HEADER_SIZE) return SQLITE_CORRUPT;
        memcpy(&step, plain->data + at, STEP_SIZE);
        memcpy(&size, plain->data + at + STEP_SIZE, sizeof size);
        at += HEADER_SIZE;
        key.id += le64toh(step);
        size = le32toh(size);
        if (!block_row(self, index) && !block_append(self, &(storage_row){.key = key}))
            return SQLITE_NOMEM;
        storage_row *row = block_row(self, index);
        row->damaged |= size == MARK_DAMAGED;
        if (size >= MARK_DAMAGED) continue;
        if (size > plain->size - at) return SQLITE_CORRUPT;
        blob **out = payloads ? &row->payload : &row->value;
        *out = blob_copy(plain->data + at, size);
        if (!*out) return SQLITE_NOMEM;
        at += size;
    }
    return SQLITE_OK;
}

static int unpack_column(block *self, const storage_row *stored, bool payloads) {
    const blob *packed = payloads ? stored->payload : stored->value;
    if (!packed) return SQLITE_CORRUPT;
    /* Its codes for errors are larger than any size. */
    unsigned long long size = ZSTD_getFrameContentSize(packed->data, packed->size);
    if (size > MAX_UNPACKED_SIZE) return SQLITE_CORRUPT;
    blob *plain = blob_new((size_t)size);
    if (!plain) return SQLITE_NOMEM;
    size_t result = ZSTD_decompress(plain->data, plain->size, packed->data, packed->size);
    int code =
        ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation ? SQLITE_NOMEM : SQLITE_CORRUPT;
    if (result == size) code = take_column(self, block_span(&stored->key).from, plain, payloads);
    blob_release(plain);
    return code;
}

int block_unpack(block *self, const storage_row *stored) {
    int values = unpack_column(self, stored, false), payloads = unpack_column(self, stored, true);
    if (values == SQLITE_NOMEM || payloads == SQLITE_NOMEM) return SQLITE_NOMEM;
    if (!block_row(self, 0)) {
        /* Only the key is left, which names the first row and the last. */
        storage_row row = {.key = block_span(&stored->key).from};
        block_append(self, &row);
        row.key.id = stored->key.id;
        if (row.key.id > stored->key.part) block_append(self, &row);
    }
    storage_row *each;
    for (size_t i = 0; (values || payloads) && (each = block_row(self, i)); i++)
        each->damaged = true;
    return self->rows.failed ? SQLITE_NOMEM : SQLITE_OK;
}
