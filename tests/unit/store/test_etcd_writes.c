/* A write to etcd is made once, whole, and only within its term. */
#include "base/macros.h"
#include "tests/unit/store/etcd_relay.h"

static const storage_key record_key = {1, STORAGE_CONSUMER, 1, 0};

static void release_changes(const storage_job *job) {
    for (size_t i = 0; i < job->change_count; i++) {
        blob_release(job->changes[i].row.value);
        blob_release(job->changes[i].row.payload);
    }
}

static ncs_status try_reading(backend *on) {
    storage_job job = {.from = batch_key(1, 0), .until = 9, .max_ids = 9, .max_bytes = MIB};
    on->storage->submit(on->storage, &job);
    assert_ptr_equal(on->take(on), &job);
    release_rows(&job);
    return job.outcome.status;
}

static ncs_status count_row(void *count, const storage_row *row) {
    assert_false(row->damaged);
    ++*(size_t *)count;
    return NCS_OK;
}

static size_t count_records(backend *on) {
    size_t count = 0;
    assert_int_equal(on->visit(on, count_row, &count), NCS_OK);
    return count;
}

/* Fencing */

static void nothing_works_once_the_term_is_over(void **state) {
    etcd_fixture *self = *state;
    backend *on = &self->on;
    uint64_t term = self->term;
    assert_int_equal(write_batches(on, 0, 2, 10), NCS_OK);
    on->reopen(on);
    keys_delete(self, ETCD_LEADER_KEY);
    size_t count = 0;
    assert_int_equal(on->visit(on, count_row, &count), NCS_CLOSED);
    for (int has_successor = 0; has_successor < 2; has_successor++) {
        assert_int_equal(write_batches(on, 2, 3, 10), NCS_CLOSED);
        assert_int_equal(try_reading(on), NCS_CLOSED);
        store *late = NULL;
        assert_int_equal(store_open_etcd(&self->options, term, &late), NCS_CLOSED);
        assert_int_equal(store_open_etcd(&self->options, 0, &late), NCS_CLOSED);
        assert_null(late);
        etcd_fixture_elect(self);
    }
    on->reopen(on);
    assert_batches(on, 0, 2, 10);
}

/* Leaves the job with a store that has reached the cut, or has finished without coming to it. */
static bool run_until_cut(etcd_fixture *self, storage_job *job, size_t passing) {
    etcd_relay_plan(self, passing, FATE_CUT);
    self->on.storage->submit(self->on.storage, job);
    struct pollfd finished = {store_descriptor(self->store), POLLIN, 0};
    AWAIT(etcd_relay_counts(self).struck || poll(&finished, 1, 0) == 1);
    bool struck = etcd_relay_counts(self).struck;
    store_abort(self->store);
    assert_ptr_equal(self->on.take(&self->on), job);
    assert_int_equal(job->outcome.status, struck ? NCS_CLOSED : NCS_OK);
    release_changes(job);
    etcd_relay_plan(self, 0, FATE_PASS);
    return struck;
}

static void cut_off_a_write(etcd_fixture *self) {
    storage_change change = put(batch_key(1, 0), 10);
    assert_true(run_until_cut(self, &(storage_job){.changes = &change, .change_count = 1}, 0));
}

static void a_write_that_arrives_after_its_term_is_not_made(void **state) {
    cut_off_a_write(*state);
    etcd_fixture_elect(*state);
    assert_false(etcd_relay_deliver(*state));
}

static void a_write_that_arrives_after_the_next_opening_is_not_made(void **state) {
    cut_off_a_write(*state);
    assert_int_equal(etcd_fixture_open(*state), NCS_OK);
    assert_false(etcd_relay_deliver(*state));
}

static void after_an_abort_every_job_fails(void **state) {
    etcd_fixture *self = *state;
    cut_off_a_write(self);
    assert_int_equal(write_batches(&self->on, 0, 1, 10), NCS_CLOSED);
    assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), 0)), NCS_CLOSED);
    assert_int_equal(try_reading(&self->on), NCS_CLOSED);
    assert_int_equal(keys_count(self, "batches/"), 0);
}

/* Lost answers and late copies */

static void a_write_that_is_sent_twice_is_made_once(void **state) {
    etcd_fixture *self = *state;
    const fate fates[] = {FATE_LOSE_ANSWER, FATE_DELAY};
    for (size_t i = 0; i < COUNT_OF(fates); i++) {
        etcd_relay_plan(self, 0, fates[i]);
        assert_int_equal(write_batches(&self->on, 0, 3, 2000), NCS_OK);
        assert_true(etcd_relay_counts(self).writes >= 2);
        assert_int_equal(etcd_relay_counts(self).writes_made, 1);
        assert_used_is_right(self);
        assert_false(etcd_relay_deliver(self));

        assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), 3)), NCS_OK);
        assert_false(etcd_relay_deliver(self));
        assert_batches(&self->on, 0, 0, 0);
    }
}

static void a_failed_write_that_is_made_after_all_is_counted(void **state) {
    etcd_fixture *self = *state;
    for (uint64_t id = 0; id < 2; id++) {
        etcd_relay_plan(self, 0, FATE_REFUSE);
        assert_int_equal(write_batches(&self->on, id, id + 1, 2000), NCS_FULL);
        assert_true(etcd_relay_deliver(self));
        if (id) assert_int_equal(write_batches(&self->on, 2, 3, 2000), NCS_OK);
        assert_batches(&self->on, 0, id ? 3 : 1, 2000);
        assert_used_is_right(self);
        assert_int_equal(used_by(&self->on, 1), self->on.used);
    }
}

/* Large writes */

enum { OLD_END = 20, NEW_FIRST = 10, NEW_END = 160, HUGE_SIZE = 1600 * 1024 };

/* A new row of this size sends its pieces ahead, in so many transactions. */
enum { STAGED_SIZE = 400 * 1024, STAGES = 2 };

static void write_old_rows(backend *on) {
    assert_int_equal(WRITE(on, erase((storage_key){1, STORAGE_ANY, 0, 0}, 0),
                           erase((storage_key){2, STORAGE_ANY, 0, 0}, 0)),
                     NCS_OK);
    assert_int_equal(write_batches(on, 0, OLD_END, 3000), NCS_OK);
    assert_int_equal(WRITE(on, put(batch_key(2, 0), 10)), NCS_OK);
}

/* It has too many changes, too large a row in place of another, a large new row, and puts within
 * an erasure. */
static storage_job large_write(void) {
    static storage_change changes[NEW_END];
    size_t count = 0;
    changes[count++] = erase(batch_key(1, 0), ALL_IDS);
    for (size_t id = NEW_FIRST; id < NEW_END; id++) changes[count++] = put(batch_key(1, id), 50);
    changes[count++] = put(batch_key(2, 0), HUGE_SIZE);
    changes[count++] = put(batch_key(2, 1), STAGED_SIZE);
    changes[count++] = put(record_key, NO_PAYLOAD);
    return (storage_job){.changes = changes, .change_count = count};
}

/* Tells which. */
static bool assert_all_or_none(etcd_fixture *self) {
    storage_job huge = read_channel(&self->on, 2);
    bool made = huge.row_count > 1;
    assert_row(&huge.rows[0], batch_key(2, 0), made ? HUGE_SIZE : 10);
    if (made) assert_row(&huge.rows[1], batch_key(2, 1), STAGED_SIZE);
    release_rows(&huge);
    assert_batches(&self->on, made ? NEW_FIRST : 0, made ? NEW_END : OLD_END, made ? 50 : 3000);
    assert_int_equal(keys_count(self, "state/"), made);
    assert_used_is_right(self);
    return made;
}

static void a_large_write_cut_at_any_step_is_made_whole_or_not_at_all(void **state) {
    etcd_fixture *self = *state;
    size_t outcomes[2] = {0};
    for (size_t passing = 0;; passing++) {
        write_old_rows(&self->on);
        storage_job job = large_write();
        bool cut = run_until_cut(self, &job, passing);
        self->on.reopen(&self->on);
        size_t records = count_records(&self->on);
        bool made = assert_all_or_none(self);
        assert_int_equal(records, made);
        assert_true(made || cut);
        if (!cut) break;
        outcomes[made]++;
    }
    assert_true(outcomes[false] >= STAGES + 2 && outcomes[true] >= 2);
}

static void a_large_write_that_fails_midway_is_settled_by_the_next_job(void **state) {
    etcd_fixture *self = *state;
    /* Two transactions write its log. */
    for (size_t passing = STAGES + 1; passing <= STAGES + 3; passing += 2) {
        write_old_rows(&self->on);
        etcd_relay_plan(self, passing, FATE_REFUSE);
        storage_job job = large_write();
        assert_int_equal(write_changes(&self->on, job.changes, job.change_count), NCS_FULL);
        assert_int_equal(assert_all_or_none(self), passing == STAGES + 3);
        assert_false(etcd_relay_deliver(self));
    }
}

static void an_opening_that_fails_midway_leaves_the_log_to_the_next(void **state) {
    etcd_fixture *self = *state;
    write_old_rows(&self->on);
    storage_job job = large_write();
    assert_true(run_until_cut(self, &job, STAGES + 2));
    etcd_relay_plan(self, 2, FATE_REFUSE);
    assert_int_equal(etcd_fixture_open(self), NCS_FULL);
    self->on.reopen(&self->on);
    assert_true(assert_all_or_none(self));
}

static void a_damaged_log_is_not_carried_out(void **state) {
    etcd_fixture *self = *state;
    write_old_rows(&self->on);
    storage_job job = large_write();
    assert_true(run_until_cut(self, &job, STAGES + 2));
    key_put(self, "log/00000001", "x", 1);
    assert_int_equal(etcd_fixture_open(self), NCS_INVALID);
    assert_says(ncs_last_error(), "log/");
    assert_int_equal(keys_count(self, "batches/"), OLD_END + 1);
}

static void a_piece_that_arrives_after_its_term_or_the_next_opening_is_not_kept(void **state) {
    etcd_fixture *self = *state;
    for (int same_term = 0; same_term < 2; same_term++) {
        storage_change change = put(batch_key(1, 0), STAGED_SIZE);
        assert_true(run_until_cut(self, &(storage_job){.changes = &change, .change_count = 1}, 1));
        assert_int_equal(keys_count(self, "pieces/"), 1);
        if (same_term)
            assert_int_equal(etcd_fixture_open(self), NCS_OK);
        else
            etcd_fixture_elect(self);
        assert_false(etcd_relay_deliver(self));
        self->on.reopen(&self->on);
        assert_int_equal(keys_count(self, "pieces/"), 0);
        assert_used_is_right(self);
    }
}

static void a_piece_that_is_sent_twice_does_not_outlive_its_row(void **state) {
    etcd_fixture *self = *state;
    const fate fates[] = {FATE_LOSE_ANSWER, FATE_DELAY};
    for (size_t i = 0; i < COUNT_OF(fates); i++) {
        etcd_relay_plan(self, 1, fates[i]);
        assert_int_equal(write_batches(&self->on, 0, 1, STAGED_SIZE), NCS_OK);
        assert_batches(&self->on, 0, 1, STAGED_SIZE);
        assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), 1)), NCS_OK);
        assert_false(etcd_relay_deliver(self));
        assert_used_is_right(self);
    }
}

/* The step is refused, and reaches etcd before the next job or after it. */
static void a_failed_write_keeps_its_pieces_only_if_it_is_made_after_all(void **state) {
    etcd_fixture *self = *state;
    for (size_t step = 1; step <= STAGES; step++) {
        for (int comes_first = 0; comes_first < 2; comes_first++) {
            etcd_relay_plan(self, step, FATE_REFUSE);
            assert_int_equal(write_batches(&self->on, 0, 1, STAGED_SIZE), NCS_FULL);
            if (comes_first) assert_true(etcd_relay_deliver(self));
            assert_batches(&self->on, 0, comes_first && step == STAGES, STAGED_SIZE);
            assert_false(etcd_relay_deliver(self));
            assert_used_is_right(self);
        }
    }
}

static void a_large_erasure_that_is_cut_short_is_whole_and_goes_on_later(void **state) {
    enum { COUNT = 1100 };
    etcd_fixture *self = *state;
    backend *on = &self->on;
    for (size_t whole_channel = 0; whole_channel <= 1; whole_channel++) {
        assert_int_equal(write_batches(on, 0, COUNT, NO_PAYLOAD), NCS_OK);
        etcd_relay_plan(self, 1, FATE_CUT);
        storage_key from = whole_channel ? (storage_key){.channel = 1} : batch_key(1, 0);
        assert_int_equal(WRITE(on, put(record_key, NO_PAYLOAD), erase(from, COUNT)), NCS_OK);
        AWAIT(etcd_relay_counts(self).struck);
        store_close(&self->store);
        etcd_relay_plan(self, 0, FATE_PASS);
        on->reopen(on);
        assert_int_equal(count_records(on), !whole_channel);
        assert_in_range(keys_count(self, "batches/"), 1, COUNT - 1);
        assert_batches(on, 0, 0, 0);
        settle(on);
        assert_int_equal(keys_count(self, "batches/"), 0);
        assert_used_is_right(self);
        assert_int_equal(used_by(on, 1), on->used);
    }
    assert_int_equal(keys_count(self, "accounts/"), 0);
}

/* Migration */

static void format_1_opens_whole_wherever_its_migration_stops(void **state) {
    enum { CHANNELS = 130, SIZE = 2000 };
    etcd_fixture *self = *state;
    backend *on = &self->on;
    storage_change records[CHANNELS];
    for (size_t i = 0; i < CHANNELS; i++)
        records[i] = put((storage_key){i + 1, STORAGE_CHANNEL, 0, 0}, NO_PAYLOAD);
    assert_int_equal(write_changes(on, records, CHANNELS), NCS_OK);
    assert_int_equal(write_batches(on, 0, 5, SIZE), NCS_OK);
    assert_int_equal(WRITE(on, put(batch_key(7, 0), SIZE)), NCS_OK);
    size_t passing = 0;
    for (ncs_status status = NCS_FULL; status; passing++) {
        store_close(&self->store);
        keys_delete(self, "accounts/");
        key_put(self, "format", "1", 1);
        etcd_relay_plan(self, passing, FATE_REFUSE);
        status = etcd_fixture_open(self);
        buffer format = key_get(self, "format");
        assert_int_equal(format.data[0], status ? '1' : '2');
        buffer_free(&format);
        etcd_relay_plan(self, 0, FATE_PASS);
        on->reopen(on);
        assert_int_equal(count_records(on), CHANNELS);
        assert_batches(on, 0, 5, SIZE);
        uint64_t sum = 0;
        for (uint64_t channel = 1; channel <= CHANNELS; channel++) sum += used_by(on, channel);
        assert_int_equal(sum, on->used);
    }
    assert_true(passing > 4);
}

/* Costs */

static void a_write_of_256_kib_is_one_transaction_with_each_payload_once(void **state) {
    etcd_fixture *self = *state;
    const storage *limits = self->on.storage;
    const size_t counts[] = {limits->write_batches, 2};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        storage_change changes[128] = {erase(batch_key(1, 0), 1000 * i)};
        size_t count = 1, size = i ? BATCH_SIZE : 256 * KIB / counts[i];
        for (size_t id = 0; id < counts[i]; id++)
            changes[count++] = put(batch_key(1, 1000 * i + id), size);
        for (size_t id = 0; id < 20; id++)
            changes[count++] = put((storage_key){1, STORAGE_CONSUMER, id, 1}, NO_PAYLOAD);
        etcd_relay_plan(self, 0, FATE_PASS);
        assert_int_equal(write_changes(&self->on, changes, count), NCS_OK);
        relay_counts seen = etcd_relay_counts(self);
        assert_int_equal(seen.writes_made, 1);
        /* Base64 adds a third. A busy machine may have made it resend. */
        assert_true(seen.request_bytes / seen.writes < counts[i] * size * 3 / 2);
        assert_true(seen.largest_answer < 100 * KIB);
    }
}

static void writing_new_batches_and_erasing_recent_ones_needs_no_read(void **state) {
    etcd_fixture *self = *state;
    for (uint64_t id = 0; id < 60; id += 10) {
        if (id == 20) etcd_relay_plan(self, 0, FATE_PASS);
        assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), id), put(batch_key(1, id), 2000),
                               put(batch_key(1, id + 5), 10), put(record_key, 3000 - 50 * id)),
                         NCS_OK);
    }
    assert_int_equal(etcd_relay_counts(self).reads, 0);
    assert_int_equal(keys_count(self, "batches/"), 2);
    assert_used_is_right(self);
}

static void a_large_new_row_is_sent_once_in_small_transactions(void **state) {
    etcd_fixture *self = *state;
    etcd_relay_plan(self, 0, FATE_PASS);
    assert_int_equal(write_batches(&self->on, 0, 1, HUGE_SIZE), NCS_OK);
    relay_counts seen = etcd_relay_counts(self);
    /* A busy machine may have made it resend. */
    size_t needed = HUGE_SIZE / (256 * KIB) + 2;
    assert_true(seen.writes_made >= needed);
    assert_true(seen.request_bytes < HUGE_SIZE * 3 / 2 + (seen.writes - needed) * 350 * KIB);
}

static void an_opening_reads_no_batches_and_a_read_takes_them_in_pages(void **state) {
    etcd_fixture *self = *state;
    assert_int_equal(write_batches(&self->on, 0, 40, BATCH_SIZE), NCS_OK);
    uint64_t used = self->on.used;
    etcd_relay_plan(self, 0, FATE_PASS);
    self->on.reopen(&self->on);
    assert_int_equal(count_records(&self->on), 0);
    assert_int_equal(store_used(self->store), used);
    assert_true(etcd_relay_counts(self).largest_answer < 4 * KIB);
    assert_batches(&self->on, 0, 40, BATCH_SIZE);
    assert_true(etcd_relay_counts(self).largest_answer < 3 * MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ETCD_TEST(nothing_works_once_the_term_is_over),
        RELAY_TEST(a_write_that_arrives_after_its_term_is_not_made),
        RELAY_TEST(a_write_that_arrives_after_the_next_opening_is_not_made),
        RELAY_TEST(after_an_abort_every_job_fails),
        RELAY_TEST(a_write_that_is_sent_twice_is_made_once),
        RELAY_TEST(a_failed_write_that_is_made_after_all_is_counted),
        RELAY_TEST(a_large_write_cut_at_any_step_is_made_whole_or_not_at_all),
        RELAY_TEST(a_large_write_that_fails_midway_is_settled_by_the_next_job),
        RELAY_TEST(an_opening_that_fails_midway_leaves_the_log_to_the_next),
        RELAY_TEST(a_damaged_log_is_not_carried_out),
        RELAY_TEST(a_piece_that_arrives_after_its_term_or_the_next_opening_is_not_kept),
        RELAY_TEST(a_piece_that_is_sent_twice_does_not_outlive_its_row),
        RELAY_TEST(a_failed_write_keeps_its_pieces_only_if_it_is_made_after_all),
        RELAY_TEST(a_large_erasure_that_is_cut_short_is_whole_and_goes_on_later),
        RELAY_TEST(format_1_opens_whole_wherever_its_migration_stops),
        RELAY_TEST(a_write_of_256_kib_is_one_transaction_with_each_payload_once),
        RELAY_TEST(writing_new_batches_and_erasing_recent_ones_needs_no_read),
        RELAY_TEST(a_large_new_row_is_sent_once_in_small_transactions),
        RELAY_TEST(an_opening_reads_no_batches_and_a_read_takes_them_in_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
