/* Small rows that stay are packed into blocks, which nobody who reads them can tell. */
#include "tests/unit/store/fixture.h"

enum { COUNT = 1000, SIZE = 25 };

/* The store's own rows have the kind 17. */
#define FIRST_BLOCK " WHERE kind = 17 AND part = 0"

/* Gives the number of rows in the first block, and leaves the store closed. */
static size_t fill(fixture *self) {
    assert_int_equal(write_batches(&self->on, 0, COUNT, SIZE), NCS_OK);
    settle(&self->on);
    return (size_t)fixture_sql(self, "SELECT id + 1 FROM batches" FIRST_BLOCK, false);
}

static void small_rows_are_packed_and_large_ones_are_not(void **state) {
    fixture *self = *state;
    assert_int_equal(WRITE(&self->on, put(batch_key(1, COUNT), BATCH_SIZE)), NCS_OK);
    assert_in_range(fill(self), 100, COUNT / 2);
    assert_in_range(fixture_sql(self, "SELECT count(*) FROM batches", false), 2, COUNT / 4);
    assert_int_equal(fixture_sql(self, "SELECT kind FROM batches WHERE id = 1000", false),
                     STORAGE_BATCH);
}

static void expect_damage(backend *on, size_t from, size_t until, bool values, bool payloads) {
    storage_job job = read_channel(on, 1);
    assert_int_equal(job.row_count, COUNT - from);
    for (size_t id = from; id < COUNT; id++) {
        const storage_row *row = &job.rows[id - from];
        assert_int_equal(row->key.id, id);
        assert_int_equal(row->damaged, id < until);
        if (id >= until) assert_row(row, batch_key(1, id), SIZE);
        assert_int_equal(row->value != NULL, id >= until || values);
        assert_int_equal(row->payload != NULL, id >= until || payloads);
    }
    release_rows(&job);
}

static void check_damage(fixture *self, const char *sql, bool values, bool payloads) {
    size_t held = fill(self);
    fixture_sql(self, sql, false);
    self->on.reopen(&self->on);
    expect_damage(&self->on, 0, held, values, payloads);
    assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), 10)), NCS_OK);
    expect_damage(&self->on, 10, held, values, payloads);
    assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), held)), NCS_OK);
    assert_batches(&self->on, held, COUNT, SIZE);
}

static void damage_to_a_blocks_payloads_leaves_its_values(void **state) {
    check_damage(*state, "UPDATE batches SET payload = zeroblob(length(payload))" FIRST_BLOCK, true,
                 false);
}

static void damage_to_a_blocks_values_leaves_its_payloads(void **state) {
    check_damage(*state, "UPDATE batches SET value_sum = 1" FIRST_BLOCK, false, true);
}

static void a_block_that_is_lost_whole_shows_as_its_first_and_last_rows(void **state) {
    fixture *self = *state;
    size_t held = fill(self);
    fixture_sql(self, "UPDATE batches SET value_sum = 1, payload_sum = 1" FIRST_BLOCK, false);
    self->on.reopen(&self->on);
    storage_job job = read_channel(&self->on, 1);
    assert_int_equal(job.row_count, COUNT - held + 2);
    assert_true(job.rows[0].damaged && job.rows[1].damaged);
    assert_int_equal(job.rows[1].key.id, held - 1);
    assert_row(&job.rows[2], batch_key(1, held), SIZE);
    release_rows(&job);
}

static void a_damaged_account_is_counted_again(void **state) {
    fixture *self = *state;
    backend *on = &self->on;
    assert_int_equal(WRITE(on, put((storage_key){1, STORAGE_CHANNEL, 0, 0}, NO_PAYLOAD)), NCS_OK);
    fill(self);
    on->reopen(on);
    uint64_t before = used_by(on, 1);
    fixture_sql(self, "UPDATE state SET value_sum = 1 WHERE kind = 17", false);
    on->reopen(on);
    assert_int_equal(used_by(on, 1), before);
    assert_batches(on, 0, COUNT, SIZE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DURABLE_TEST(small_rows_are_packed_and_large_ones_are_not),
        DURABLE_TEST(damage_to_a_blocks_payloads_leaves_its_values),
        DURABLE_TEST(damage_to_a_blocks_values_leaves_its_payloads),
        DURABLE_TEST(a_block_that_is_lost_whole_shows_as_its_first_and_last_rows),
        DURABLE_TEST(a_damaged_account_is_counted_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
