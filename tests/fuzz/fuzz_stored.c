/* What the service reads from etcd and from its files: the engine's rows, the records and the names
 * of keys in etcd, the answers of etcd's gRPC interface, and the compressed blocks of the SQLite
 * file. script.proto has the form of an input. */
#include <stdlib.h>
#include <zstd.h>

#include "base/clock.h"
#include "ncservice/etcd/grpc.h"
#include "ncservice/etcd/layout.h"
#include "ncservice/store/checksum.h"
#include "ncservice/store/sqlite/block.h"
#include "schemas/batch.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/patch.h"
#include "tests/fuzz/script.h"

/* The engine's rows. After any damage it refuses to start and says why, or serves a newcomer. */

static void check_script(const Fuzz__Script *script) {
    host_start(script);
    for (size_t i = 0; i < script->n_steps && host_is_running(); i++) {
        const Fuzz__Step *step = script->steps[i];
        if (step->action_case == FUZZ__STEP__ACTION_DAMAGE)
            host_damage(step->damage);
        else
            script_take_step(script, step);
    }
    if (host_is_running()) {
        script_require_listing(script);
        host_wait(MOST_WAIT_MS * MILLISECOND);
        script_destroy_channels(script);
        host_wait(MOST_WAIT_MS * MILLISECOND);
    }
    host_stop();
}

/* Records in etcd. The offsets are those of docs/internals/stored-format.md. */

enum { SIZES_SUM_AT = 8, VALUE_SUM_AT = 16, PAYLOAD_SUM_AT = 24, PLAIN_SIZE_AT = 32 };
enum { MOST_COPIES = 256 };
#define COMPRESSED (UINT32_C(1) << 31)

static const storage_key record_key = {1, STORAGE_BATCH, 2, 0};

static void put_sum(uint8_t *at, checksum_role role, const uint8_t *data, size_t size) {
    put64(at, (uint64_t)checksum_of(&record_key, role, data, size));
}

static void reseal(blob *record) {
    uint8_t *at = record->data, sizes[12];
    if (record->size < PLAIN_SIZE_AT + 4) return;
    size_t extra = get32(at + 4) & COMPRESSED ? 4 : 0, start = PLAIN_SIZE_AT + extra;
    size_t value = get32(at), payload = get32(at + 4) & ~COMPRESSED;
    memcpy(mempcpy(sizes, at, 8), at + PLAIN_SIZE_AT, 4);
    put_sum(at + SIZES_SUM_AT, CHECKSUM_SIZES, sizes, 8 + extra);
    if (start + value + payload > record->size) return;
    put_sum(at + VALUE_SUM_AT, CHECKSUM_VALUE, at + start, value);
    put_sum(at + PAYLOAD_SUM_AT, CHECKSUM_PAYLOAD, at + start + value, payload);
}

static storage_row make_row(const Fuzz__EtcdRecord *given) {
    size_t copies = given->copies % MOST_COPIES, size = given->payload.len;
    storage_row row = {.key = record_key,
                       .value = blob_copy(given->value.data, given->value.len),
                       .payload = copies ? blob_new(copies * size) : NULL};
    require(row.value && (row.payload || !copies));
    for (size_t i = 0; size && i < copies; i++)
        memcpy(row.payload->data + i * size, given->payload.data, size);
    return row;
}

/* A reader gets what was written, or is told of the damage. */
static void check_record(const Fuzz__EtcdRecord *given) {
    storage_row written = make_row(given), read = {0};
    buffer packed = {0};
    layout_pack(&written, &packed);
    blob *bytes = patch_apply(given->patch, &(blob){.data = packed.data, .size = packed.size});
    if (given->resealed) reseal(bytes);
    const buffer record = {.data = bytes->data, .size = bytes->size};
    size_t size = layout_row_size(&record_key, &record);
    /* A sound header may ask for more memory than a fuzz target is allowed. */
    if (size <= 16 * MIB) {
        require(!layout_unpack(&record_key, &record, &read));
        require(read.damaged || (read.value && row_size(&read) <= size));
        require(!read.damaged || given->patch);
    }
    if (!given->resealed) {
        require(same_bytes(read.value, written.value) || (read.damaged && !read.value));
        require(same_bytes(read.payload, written.payload) || (read.damaged && !read.payload));
    }
    backend_release_row(&written);
    backend_release_row(&read);
    blob_release(bytes);
    buffer_free(&packed);
}

/* No key has two names. */
static void check_key_name(ProtobufCBinaryData given) {
    char *name = strndup(given.len ? (const char *)given.data : "", given.len);
    storage_key key;
    size_t index = 0;
    require(name);
    bool is_head = layout_parse(name, &key, NULL);
    require(!is_head || strcmp(layout_head(key).text, name) == 0);
    if (layout_parse(name, &key, &index))
        require(!is_head && strcmp(layout_piece(key, index).text, name) == 0);
    free(name);
}

/* An answer that was cut short must not pass for a write that was made. */
static void check_grpc_answer(ProtobufCBinaryData given) {
    buffer answer = {.data = copy_exactly(given.data, given.len), .size = given.len};
    int64_t revision = grpc_read_revision(&answer);
    require(revision >= 0);
    while (revision && answer.size--) require(!grpc_read_revision(&answer));
    free(answer.data);
}

/* Blocks */

static blob *make_column(const Fuzz__Column *given) {
    if (!given) return NULL;
    blob *packed = blob_new(ZSTD_compressBound(given->plain.len));
    require(packed);
    packed->size =
        ZSTD_compress(packed->data, packed->size, given->plain.data, given->plain.len, 1);
    require(!ZSTD_isError(packed->size));
    blob *column = patch_apply(given->patch, packed);
    blob_release(packed);
    return column;
}

/* Erasing a row rewrites its block, which must keep the others as they are. */
static void require_repacks(const block *rows) {
    storage_row stored;
    block again = {0};
    require(!block_pack(rows, &stored) && !block_unpack(&again, &stored));
    require(again.rows.size == rows->rows.size);
    const storage_row *one;
    for (size_t i = 0; (one = block_row(rows, i)); i++) {
        const storage_row *other = block_row(&again, i);
        require(one->key.id == other->key.id && same_bytes(one->value, other->value) &&
                same_bytes(one->payload, other->payload));
        require(other->damaged == one->damaged || (one->value && one->payload));
    }
    backend_release_row(&stored);
    block_free(&again);
}

static void check_block(const Fuzz__Block *given) {
    storage_row stored = {.key = {1, ROW_OWN_KIND, given->last, given->first},
                          .value = make_column(given->values),
                          .payload = make_column(given->payloads)};
    block rows = {0};
    require(!block_unpack(&rows, &stored) && block_row(&rows, 0));
    const storage_row *each;
    for (size_t i = 0; (each = block_row(&rows, i)); i++)
        require(each->damaged || (stored.value && stored.payload));
    require_repacks(&rows);
    backend_release_row(&stored);
    block_free(&rows);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Fuzz__Stored *stored = fuzz__stored__unpack(NULL, size, data);
    if (!stored) return 0;
    if (stored->input_case == FUZZ__STORED__INPUT_SCRIPT) check_script(stored->script);
    if (stored->input_case == FUZZ__STORED__INPUT_RECORD) check_record(stored->record);
    if (stored->input_case == FUZZ__STORED__INPUT_KEY_NAME) check_key_name(stored->key_name);
    if (stored->input_case == FUZZ__STORED__INPUT_GRPC_ANSWER)
        check_grpc_answer(stored->grpc_answer);
    if (stored->input_case == FUZZ__STORED__INPUT_BLOCK) check_block(stored->block);
    fuzz__stored__free_unpacked(stored, NULL);
    return 0;
}
