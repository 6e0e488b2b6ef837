/* What the store keeps in etcd, and what it makes of keys that are damaged or not its own. */
#include <stdio.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/macros.h"
#include "tests/unit/store/etcd_fixture.h"

enum { COUNT = 4, VICTIM = 2, PAYLOAD_SIZE = 5000 };
#define VICTIM_HEAD "batches/0000000000000001/10/0000000000000002/0000000000000000"
#define VICTIM_PIECE "pieces/" VICTIM_HEAD "/0000"

/* Format 1, written by hand from docs/internals/stored-format.md. Every later release must read all
 * of this. */

static void put_number(buffer *out, uint64_t number, size_t size) {
    for (size_t i = 0; i < size; i++) buffer_append(out, &(uint8_t){(uint8_t)(number >> 8 * i)}, 1);
}

static void put_sum(buffer *out, storage_key key, uint8_t role, const void *data, size_t size) {
    uint8_t words[40] = {[0] = (uint8_t)key.channel,
                         [8] = (uint8_t)key.kind,
                         [16] = (uint8_t)key.id,
                         [24] = (uint8_t)key.part,
                         [32] = role};
    put_number(out, XXH3_64bits_withSeed(data, size, XXH3_64bits(words, sizeof words)), 8);
}

static buffer record_of(storage_key key, size_t payload_size) {
    storage_row row = put(key, payload_size).row;
    const void *payload = row.payload ? row.payload->data : NULL;
    size_t size = row.payload ? row.payload->size : 0;
    buffer record = {0};
    put_number(&record, row.value->size, 4);
    put_number(&record, size, 4);
    put_sum(&record, key, 3, record.data, 8);
    put_sum(&record, key, 0, row.value->data, row.value->size);
    put_sum(&record, key, row.payload ? 1 : 2, payload, size);
    buffer_append(&record, row.value->data, row.value->size);
    buffer_append(&record, payload, size);
    blob_release(row.value);
    blob_release(row.payload);
    return record;
}

static void log_operation(buffer *log, char letter, const char *name, const void *bytes,
                          size_t size) {
    buffer_printf(log, "%c%s%c", letter, name, '\0');
    put_number(log, size, 4);
    buffer_append(log, bytes, size);
}

static ncs_status expect_record(void *seen, const storage_row *row) {
    assert_row(row, (storage_key){1, STORAGE_CONSUMER, 0xab, 1}, NO_PAYLOAD);
    ++*(size_t *)seen;
    return NCS_OK;
}

static void format_1_is_read_with_its_unfinished_log(void **state) {
    etcd_fixture *self = *state;
    enum { SIZE = 300000, SECOND_PIECE = 1024 + 256 * 1024 };
    buffer batch = record_of(batch_key(1, VICTIM), SIZE), log = {0}, serial = {0},
           record = record_of((storage_key){1, STORAGE_CONSUMER, 0xab, 1}, NO_PAYLOAD);
    key_put(self, VICTIM_HEAD, batch.data, 1024);
    key_put(self, VICTIM_PIECE, batch.data + 1024, SECOND_PIECE - 1024);
    key_put(self, "pieces/" VICTIM_HEAD "/0001", batch.data + SECOND_PIECE,
            batch.size - SECOND_PIECE);
    key_put(self, "batches/0000000000000001/10/0000000000000000/0000000000000000", "old", 3);
    log_operation(&log, 'D', "batches/", VICTIM_HEAD, sizeof VICTIM_HEAD);
    log_operation(&log, 'P', "state/0000000000000001/03/00000000000000ab/0000000000000001",
                  record.data, record.size);
    key_put(self, "log/00000000", log.data, log.size);
    buffer_printf(&serial, "77 %zu 1 %llu", batch.size + record.size + (size_t)4 * 192,
                  (unsigned long long)(XXH3_64bits(log.data, log.size) | 1));
    key_put(self, "serial", serial.data, serial.size);
    key_put(self, "format", "1", 1);

    self->on.reopen(&self->on);
    size_t seen = 0;
    assert_int_equal(store_visit(self->store, expect_record, &seen), NCS_OK);
    assert_int_equal(seen, 1);
    assert_batches(&self->on, VICTIM, VICTIM + 1, SIZE);
    assert_used_is_right(self);
    assert_int_equal(used_by(&self->on, 1), self->on.used);
    buffer_free(&batch);
    buffer_free(&record);
    buffer_free(&log);
    buffer_free(&serial);
}

static void assert_key(etcd_fixture *self, const char *name, const void *value, size_t size) {
    buffer found = key_get(self, name);
    assert_int_equal(found.size, size);
    assert_memory_equal(found.data, value, size);
    buffer_free(&found);
}

static void format_2_is_written(void **state) {
    assert_int_equal(write_batches(*state, VICTIM, VICTIM + 1, PAYLOAD_SIZE), NCS_OK);
    buffer record = record_of(batch_key(1, VICTIM), PAYLOAD_SIZE);
    assert_key(*state, "format", "2", 1);
    assert_key(*state, VICTIM_HEAD, record.data, 1024);
    assert_key(*state, VICTIM_PIECE, record.data + 1024, record.size - 1024);
    /* With the serial key, the leader's and the account. */
    assert_int_equal(keys_count(*state, ""), 6);
    buffer_free(&record);
}

/* Compressed payloads */

enum { TEXT_SIZE = 300000 };

static storage_change put_text(uint64_t id) {
    storage_change change = put(batch_key(1, id), TEXT_SIZE);
    for (size_t i = 0; i < TEXT_SIZE; i++) change.row.payload->data[i] = "0123"[i * i / 7919 % 4];
    return change;
}

static void assert_text(const storage_row *row) {
    storage_row wanted = put_text(row->key.id).row;
    assert_false(row->damaged);
    assert_int_equal(row->payload->size, TEXT_SIZE);
    assert_memory_equal(row->payload->data, wanted.payload->data, TEXT_SIZE);
    backend_release_row(&wanted);
}

static void the_bytes_used_are_compressed_and_those_of_a_read_are_not(void **state) {
    etcd_fixture *self = *state;
    assert_int_equal(WRITE(&self->on, put_text(0), put_text(1), put_text(2)), NCS_OK);
    assert_true(self->on.used < TEXT_SIZE);
    assert_used_is_right(self);
    self->on.reopen(&self->on);
    storage_job job = read_batches(&self->on, batch_key(1, 0), ALL_IDS, 9, TEXT_SIZE + 1000);
    assert_int_equal(job.row_count, 2);
    for (size_t i = 0; i < job.row_count; i++) assert_text(&job.rows[i]);
    release_rows(&job);
    assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), ALL_IDS)), NCS_OK);
    assert_int_equal(self->on.used, 0);
}

/* Stores by hand a record with sound checksums, which says that it has these sizes. */
static storage_job read_frame(etcd_fixture *self, const void *frame, size_t size,
                              uint32_t stored_size, uint32_t plain_size) {
    storage_key key = batch_key(1, VICTIM);
    buffer sizes = {0}, record = {0};
    put_number(&sizes, 1, 4);
    put_number(&sizes, stored_size | UINT32_C(1) << 31, 4);
    put_number(&sizes, plain_size, 4);
    buffer_append(&record, sizes.data, 8);
    put_sum(&record, key, 3, sizes.data, 12);
    put_sum(&record, key, 0, "v", 1);
    put_sum(&record, key, 1, frame, size);
    put_number(&record, plain_size, 4);
    buffer_append(&record, "v", 1);
    buffer_append(&record, frame, size);
    key_put(self, VICTIM_HEAD, record.data, record.size);
    buffer_free(&sizes);
    buffer_free(&record);
    storage_job job = read_channel(&self->on, 1);
    assert_int_equal(job.row_count, 1);
    return job;
}

static void a_compressed_payload_is_read_only_if_its_sizes_are_true(void **state) {
    static const char plain[2000] = "text";
    uint8_t frame[100];
    uint32_t size = (uint32_t)ZSTD_compress(frame, sizeof frame, plain, sizeof plain, 1);
    storage_job job = read_frame(*state, frame, size, size, sizeof plain);
    assert_false(job.rows[0].damaged);
    assert_int_equal(job.rows[0].payload->size, sizeof plain);
    assert_memory_equal(job.rows[0].payload->data, plain, sizeof plain);
    release_rows(&job);

    const struct {
        uint32_t size, stored_size, plain_size;
        bool has_value;
    } lies[] = {{size, size, sizeof plain - 1, true},
                {size, size, sizeof plain + 1, true},
                {size - 1, size - 1, sizeof plain, true},
                {size, size, UINT32_MAX, false},
                {size, INT32_MAX, sizeof plain, false}};
    for (size_t i = 0; i < COUNT_OF(lies); i++) {
        job = read_frame(*state, frame, lies[i].size, lies[i].stored_size, lies[i].plain_size);
        assert_true(job.rows[0].damaged);
        assert_null(job.rows[0].payload);
        assert_int_equal(job.rows[0].value != NULL, lies[i].has_value);
        release_rows(&job);
    }
}

/* Refusals */

static void expect_refusal(etcd_fixture *self, ncs_status status, const char *words) {
    json_t *before = keys_read(self, "");
    assert_int_equal(etcd_fixture_open(self), status);
    assert_null(self->store);
    assert_says(ncs_last_error(), self->root);
    assert_says(ncs_last_error(), words);
    json_t *after = keys_read(self, "");
    assert_true(json_equal(json_object_get(before, "kvs"), json_object_get(after, "kvs")));
    json_decref(before);
    json_decref(after);
}

static void a_newer_format_is_refused_by_name(void **state) {
    key_put(*state, "format", "12", 2);
    expect_refusal(*state, NCS_UNSUPPORTED, "format version 12");
    keys_delete(*state, "serial");
    expect_refusal(*state, NCS_UNSUPPORTED, "up to version 2");
}

static void a_damaged_format_or_serial_key_is_refused_and_left_alone(void **state) {
    key_put(*state, "serial", "1 2 x 4", 7);
    expect_refusal(*state, NCS_INVALID, "serial");
    keys_delete(*state, "serial");
    expect_refusal(*state, NCS_INVALID, "serial");
    key_put(*state, "format", "yaml", 4);
    expect_refusal(*state, NCS_INVALID, "format");
}

static void a_foreign_key_among_the_markers_is_named(void **state) {
    key_put(*state, "staged/notes", "x", 1);
    assert_int_equal(etcd_fixture_open(*state), NCS_INVALID);
    assert_says(ncs_last_error(), "staged/notes");
}

static void a_foreign_key_among_the_rows_is_named(void **state) {
    etcd_fixture *self = *state;
    key_put(self, "state/0000000000000001/notes", "x", 1);
    size_t seen = 0;
    assert_int_equal(store_visit(self->store, expect_record, &seen), NCS_INVALID);
    assert_says(ncs_last_error(), "state/0000000000000001/notes");
}

/* Damage */

typedef enum harm { FLIP, CUT_SHORT, REMOVE } harm;

static void expect_damage(etcd_fixture *self, const char *name, harm done, size_t at,
                          bool has_value, bool has_payload) {
    assert_int_equal(write_batches(&self->on, 0, COUNT, PAYLOAD_SIZE), NCS_OK);
    buffer bytes = key_get(self, name);
    bytes.data[at] ^= 0x40;
    key_put(self, name, bytes.data, done == CUT_SHORT ? at : bytes.size);
    if (done == REMOVE) keys_delete(self, name);
    buffer_free(&bytes);

    storage_job job = read_channel(&self->on, 1);
    assert_int_equal(job.row_count, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        if (i != VICTIM) assert_row(&job.rows[i], batch_key(1, i), PAYLOAD_SIZE);
    assert_true(job.rows[VICTIM].damaged);
    assert_int_equal(job.rows[VICTIM].key.id, VICTIM);
    assert_int_equal(job.rows[VICTIM].value != NULL, has_value);
    assert_int_equal(job.rows[VICTIM].payload != NULL, has_payload);
    release_rows(&job);

    assert_int_equal(WRITE(&self->on, erase(batch_key(1, VICTIM), VICTIM + 1)), NCS_OK);
    assert_int_equal(keys_count(self, "batches/"), COUNT - 1);
    assert_int_equal(keys_count(self, "pieces/"), COUNT - 1);
}

static void damage_to_a_payload_leaves_the_value(void **state) {
    expect_damage(*state, VICTIM_PIECE, FLIP, 100, true, false);
    expect_damage(*state, VICTIM_PIECE, CUT_SHORT, 100, true, false);
    expect_damage(*state, VICTIM_PIECE, REMOVE, 0, true, false);
    expect_damage(*state, VICTIM_HEAD, CUT_SHORT, 500, true, false);
    expect_damage(*state, VICTIM_HEAD, FLIP, 24, true, false);
    assert_used_is_right(*state);
}

static void damage_to_a_value_leaves_the_payload(void **state) {
    expect_damage(*state, VICTIM_HEAD, FLIP, 40, false, true);
    expect_damage(*state, VICTIM_HEAD, FLIP, 16, false, true);
    assert_used_is_right(*state);
}

static void damage_to_the_sizes_costs_only_that_row(void **state) {
    expect_damage(*state, VICTIM_HEAD, FLIP, 7, false, false);
    expect_damage(*state, VICTIM_HEAD, CUT_SHORT, 9, false, false);
    expect_damage(*state, VICTIM_HEAD, CUT_SHORT, 0, false, false);
}

static void a_damaged_account_is_counted_again(void **state) {
    etcd_fixture *self = *state;
    assert_int_equal(WRITE(&self->on, put((storage_key){1, STORAGE_CHANNEL, 0, 0}, NO_PAYLOAD)),
                     NCS_OK);
    assert_int_equal(write_batches(&self->on, 0, COUNT, PAYLOAD_SIZE), NCS_OK);
    key_put(self, "accounts/0000000000000001", "not what it was", 15);
    self->on.reopen(&self->on);
    assert_batches(&self->on, 0, COUNT, PAYLOAD_SIZE);
    assert_int_equal(used_by(&self->on, 1), self->on.used);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ETCD_TEST(format_1_is_read_with_its_unfinished_log),
        ETCD_TEST(format_2_is_written),
        ETCD_TEST(the_bytes_used_are_compressed_and_those_of_a_read_are_not),
        ETCD_TEST(a_compressed_payload_is_read_only_if_its_sizes_are_true),
        ETCD_TEST(a_newer_format_is_refused_by_name),
        ETCD_TEST(a_damaged_format_or_serial_key_is_refused_and_left_alone),
        ETCD_TEST(a_foreign_key_among_the_markers_is_named),
        ETCD_TEST(a_foreign_key_among_the_rows_is_named),
        ETCD_TEST(a_damaged_account_is_counted_again),
        ETCD_TEST(damage_to_a_payload_leaves_the_value),
        ETCD_TEST(damage_to_a_value_leaves_the_payload),
        ETCD_TEST(damage_to_the_sizes_costs_only_that_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
