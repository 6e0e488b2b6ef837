/* The store after its file was damaged. */
#include <string.h>

#include "tests/unit/store/fixture.h"

enum { COUNT = 6, VICTIM = 2, PROBE = 24 };

/* Fills channel 1, closes the store and gives its file's bytes. */
static blob *fill(fixture *self) {
    assert_int_equal(write_batches(&self->on, 0, COUNT, BATCH_SIZE), NCS_OK);
    store_close(&self->store);
    return file_read(self->path);
}

static void open_as(fixture *self, blob *file) {
    store_close(&self->store);
    file_write(self->path, file->data, file->size);
    blob_release(file);
    self->on.reopen(&self->on);
}

/* Where in the file a row's value is, or the middle of its payload. */
static size_t locate(const blob *file, storage_key key, bool in_payload) {
    storage_row row = put(key, BATCH_SIZE).row;
    const uint8_t *wanted = in_payload ? row.payload->data + BATCH_SIZE / 2 : row.value->data;
    const uint8_t *found = memmem(file->data, file->size, wanted, PROBE);
    assert_non_null(found);
    blob_release(row.value);
    blob_release(row.payload);
    return (size_t)(found - file->data);
}

static uint8_t *page_around(const blob *file, size_t offset) {
    size_t page_size = (size_t)file->data[16] << 8;
    return file->data + offset - offset % page_size;
}

static void expect_victim(backend *on, bool has_value, bool has_payload) {
    storage_job job = read_channel(on, 1);
    assert_int_equal(job.row_count, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        if (i != VICTIM) assert_row(&job.rows[i], batch_key(1, i), BATCH_SIZE);
    assert_true(job.rows[VICTIM].damaged);
    assert_int_equal(job.rows[VICTIM].key.id, VICTIM);
    assert_int_equal(job.rows[VICTIM].value != NULL, has_value);
    assert_int_equal(job.rows[VICTIM].payload != NULL, has_payload);
    release_rows(&job);
}

static void expect_erasing_to_work(backend *on) {
    assert_int_equal(WRITE(on, erase(batch_key(1, 0), COUNT), put(batch_key(1, COUNT), 10)),
                     NCS_OK);
    on->reopen(on);
    assert_batches(on, COUNT, COUNT + 1, 10);
}

static void a_flipped_bit_in_a_payload_leaves_the_value(void **state) {
    blob *file = fill(*state);
    file->data[locate(file, batch_key(1, VICTIM), true)] ^= 4;
    open_as(*state, file);
    expect_victim(*state, true, false);
    expect_erasing_to_work(*state);
}

static void a_flipped_bit_in_a_value_leaves_the_payload(void **state) {
    blob *file = fill(*state);
    file->data[locate(file, batch_key(1, VICTIM), false)] ^= 1;
    open_as(*state, file);
    expect_victim(*state, false, true);
}

static void a_lost_payload_is_not_taken_for_none(void **state) {
    blob_release(fill(*state));
    fixture_sql(*state, "UPDATE batches SET payload = NULL WHERE id = 2", false);
    assert_int_equal(fixture_open(*state), NCS_OK);
    expect_victim(*state, true, false);
}

static void a_row_under_another_key_is_damaged(void **state) {
    blob_release(fill(*state));
    fixture_sql(*state, "UPDATE batches SET part = 1 WHERE id = 2", false);
    assert_int_equal(fixture_open(*state), NCS_OK);
    expect_victim(*state, false, false);
}

/* Each page of a payload starts with the number of the next. */
static void break_chain(fixture *self) {
    blob *file = fill(self);
    page_around(file, locate(file, batch_key(1, VICTIM), true))[0] ^= 0x40;
    open_as(self, file);
    expect_victim(&self->on, true, false);
}

static void a_row_that_sqlite_cannot_read_can_be_erased(void **state) {
    break_chain(*state);
    expect_erasing_to_work(*state);
}

static void a_row_that_sqlite_cannot_read_can_be_replaced(void **state) {
    break_chain(*state);
    assert_int_equal(write_batches(*state, VICTIM, VICTIM + 1, BATCH_SIZE), NCS_OK);
    assert_batches(*state, 0, COUNT, BATCH_SIZE);
}

static void the_rows_of_a_lost_page_are_named_and_can_be_erased(void **state) {
    blob *file = fill(*state);
    memset(page_around(file, locate(file, batch_key(1, VICTIM), false)), 0xff, 512);
    open_as(*state, file);
    storage_job job = read_channel(*state, 1);
    assert_int_equal(job.row_count, COUNT);
    assert_true(job.rows[VICTIM].damaged);
    assert_int_equal(job.rows[VICTIM].key.id, VICTIM);
    assert_row(&job.rows[COUNT - 1], batch_key(1, COUNT - 1), BATCH_SIZE);
    release_rows(&job);
    expect_erasing_to_work(*state);
}

static void a_lost_index_loses_no_row(void **state) {
    blob *file = fill(*state);
    int64_t offset = fixture_sql(*state,
                                 "SELECT (rootpage - 1) * page_size FROM sqlite_schema,"
                                 " pragma_page_size WHERE name = 'batches_by_key'",
                                 false);
    memset(file->data + offset, 0xff, 512);
    open_as(*state, file);
    assert_batches(*state, 0, COUNT, BATCH_SIZE);
    assert_int_equal(WRITE(*state, erase(batch_key(1, 0), 4)), NCS_OK);
    assert_batches(*state, 4, COUNT, BATCH_SIZE);
}

static ncs_status note_damage(void *damaged, const storage_row *row) {
    ((int *)damaged)[row->key.id] = row->damaged;
    return NCS_OK;
}

static void a_visit_goes_on_past_damage(void **state) {
    backend *on = *state;
    for (uint64_t id = 0; id < 3; id++)
        assert_int_equal(WRITE(on, put((storage_key){1, STORAGE_CONSUMER, id, 0}, 5)), NCS_OK);
    blob *file = fill(*state);
    file->data[locate(file, (storage_key){1, STORAGE_CONSUMER, 1, 0}, false)] ^= 0x80;
    open_as(*state, file);
    int damaged[] = {-1, -1, -1};
    assert_int_equal(on->visit(on, note_damage, damaged), NCS_OK);
    assert_memory_equal(damaged, ((int[]){0, 1, 0}), sizeof damaged);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DURABLE_TEST(a_flipped_bit_in_a_payload_leaves_the_value),
        DURABLE_TEST(a_flipped_bit_in_a_value_leaves_the_payload),
        DURABLE_TEST(a_lost_payload_is_not_taken_for_none),
        DURABLE_TEST(a_row_under_another_key_is_damaged),
        DURABLE_TEST(a_row_that_sqlite_cannot_read_can_be_erased),
        DURABLE_TEST(a_row_that_sqlite_cannot_read_can_be_replaced),
        DURABLE_TEST(the_rows_of_a_lost_page_are_named_and_can_be_erased),
        DURABLE_TEST(a_lost_index_loses_no_row),
        DURABLE_TEST(a_visit_goes_on_past_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
