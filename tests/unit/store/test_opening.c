/* Which files the store opens, what it leaves of them, and how its host hears from it. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "tests/unit/store/fixture.h"

static void assert_unchanged(const char *path, blob *before) {
    blob *after = file_read(path);
    assert_int_equal(after->size, before->size);
    assert_memory_equal(after->data, before->data, before->size);
    blob_release(before);
    blob_release(after);
}

static void expect_refusal(fixture *self, ncs_status status, const char *words) {
    blob *before = file_read(self->path);
    assert_int_equal(fixture_open(self), status);
    assert_null(self->store);
    assert_non_null(strstr(ncs_last_error(), self->path));
    assert_non_null(strstr(ncs_last_error(), words));
    assert_unchanged(self->path, before);
}

static void a_newer_format_is_refused_by_name(void **state) {
    fixture *self = *state;
    fixture_sql(self, "PRAGMA user_version = 7", false);
    expect_refusal(self, NCS_UNSUPPORTED, "format version 7");
    assert_non_null(strstr(ncs_last_error(), "up to version 2"));
    assert_int_not_equal(access(self->log_path, F_OK), 0);
}

static void a_newer_format_that_is_only_in_the_log_is_refused(void **state) {
    fixture *self = *state;
    fixture_sql(self, "PRAGMA journal_mode = WAL; PRAGMA user_version = 3", true);
    blob *log = file_read(self->log_path);
    assert_true(log->size > 0);
    expect_refusal(self, NCS_UNSUPPORTED, "format version 3");
    assert_unchanged(self->log_path, log);
}

static void other_files_are_refused_and_left_alone(void **state) {
    fixture *self = *state;
    store_close(&self->store);
    file_write(self->path, "x", 1);
    expect_refusal(self, NCS_INVALID, "not a store");
    file_write(self->path, "my notes\n", 9);
    expect_refusal(self, NCS_INVALID, "move it away");
    unlink(self->path);
    fixture_sql(self, "CREATE TABLE recipes (name); PRAGMA user_version = 1", false);
    expect_refusal(self, NCS_INVALID, "not a store");
}

static void a_store_that_is_cut_short_is_refused_and_left_alone(void **state) {
    fixture *self = *state;
    store_close(&self->store);
    assert_int_equal(truncate(self->path, 200), 0);
    expect_refusal(self, NCS_INVALID, "damaged");
}

static void a_missing_folder_is_named(void **state) {
    char path[400];
    snprintf(path, sizeof path, "%s/missing/store.db", ((fixture *)*state)->folder);
    store *opened = NULL;
    assert_int_equal(store_open_sqlite(path, STORE_DURABLE, &opened), NCS_SYSTEM);
    assert_non_null(strstr(ncs_last_error(), "missing/store.db: No such file"));
}

static void a_store_in_use_is_refused(void **state) {
    fixture *self = *state;
    for (int life = 0; life < 2; life++) {
        store *second = NULL;
        assert_int_equal(store_open_sqlite(self->path, STORE_DURABLE, &second), NCS_CONFLICT);
        assert_int_equal(write_batches(&self->on, 0, 2, 10), NCS_OK);
        self->on.reopen(&self->on);
    }
}

static void a_scratch_store_that_was_closed_opens_whole(void **state) {
    fixture *self = *state;
    assert_int_equal(write_batches(&self->on, 0, 9, BATCH_SIZE), NCS_OK);
    store_close(&self->store);
    assert_int_equal(fixture_open(self), NCS_OK);
    assert_batches(&self->on, 0, 9, BATCH_SIZE);
}

static void the_files_as_a_crash_leaves_them_hold_all_that_was_written(void **state) {
    fixture *self = *state;
    assert_int_equal(write_batches(&self->on, 0, 9, BATCH_SIZE), NCS_OK);
    blob *file = file_read(self->path), *log = file_read(self->log_path);
    store_close(&self->store);
    file_write(self->path, file->data, file->size);
    file_write(self->log_path, log->data, log->size);
    blob_release(file);
    blob_release(log);
    assert_int_equal(fixture_open(self), NCS_OK);
    assert_int_equal(store_used(self->store), self->on.used);
    assert_batches(&self->on, 0, 9, BATCH_SIZE);
}

static void the_format_is_as_documented(void **state) {
    fixture *self = *state;
    storage_row row = {{1, STORAGE_BATCH, 2, 3}, blob_copy("v", 1), blob_copy("p", 1), false};
    assert_int_equal(WRITE(&self->on, {.row = row}), NCS_OK);
    assert_int_equal(fixture_sql(self, "PRAGMA application_id", false), 0x4e435354);
    assert_int_equal(fixture_sql(self, "PRAGMA user_version", false), 2);
    uint8_t key[40] = {[0] = 1, [8] = 16, [16] = 2, [24] = 3};
    assert_int_equal(fixture_sql(self, "SELECT value_sum FROM batches", false),
                     XXH3_64bits_withSeed("v", 1, XXH3_64bits(key, sizeof key)));
    key[32] = 1;
    assert_int_equal(fixture_sql(self, "SELECT payload_sum FROM batches", false),
                     XXH3_64bits_withSeed("p", 1, XXH3_64bits(key, sizeof key)));
}

static void the_descriptor_is_readable_just_while_a_job_is_finished(void **state) {
    fixture *self = *state;
    struct pollfd watch = {store_descriptor(self->store), POLLIN, 0};
    assert_int_equal(poll(&watch, 1, 0), 0);
    storage_job jobs[3] = {0};
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        self->on.storage->submit(self->on.storage, &jobs[i]);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_int_equal(poll(&watch, 1, 30000), 1);
        assert_ptr_equal(store_take(self->store, false), &jobs[i]);
    }
    assert_int_equal(poll(&watch, 1, 0), 0);
    assert_null(store_take(self->store, false));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DURABLE_TEST(a_newer_format_is_refused_by_name),
        DURABLE_TEST(a_newer_format_that_is_only_in_the_log_is_refused),
        DURABLE_TEST(other_files_are_refused_and_left_alone),
        DURABLE_TEST(a_store_that_is_cut_short_is_refused_and_left_alone),
        DURABLE_TEST(a_missing_folder_is_named),
        DURABLE_TEST(a_store_in_use_is_refused),
        SCRATCH_TEST(a_scratch_store_that_was_closed_opens_whole),
        DURABLE_TEST(the_files_as_a_crash_leaves_them_hold_all_that_was_written),
        DURABLE_TEST(the_format_is_as_documented),
        DURABLE_TEST(the_descriptor_is_readable_just_while_a_job_is_finished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
