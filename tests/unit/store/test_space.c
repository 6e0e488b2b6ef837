/* How much of the disk the store takes, keeps spare and gives back. */
#include <poll.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "tests/unit/store/fixture.h"

static _Atomic size_t available; /* 0 for the truth */

int __real_statvfs(const char *path, struct statvfs *disk);
int __wrap_statvfs(const char *path, struct statvfs *disk);

int __wrap_statvfs(const char *path, struct statvfs *disk) {
    int result = __real_statvfs(path, disk);
    if (result == 0 && available) disk->f_bavail = available / disk->f_frsize;
    return result;
}

static size_t on_disk(const fixture *self) {
    return file_size(self->path) + file_size(self->log_path);
}

static void await_size(const fixture *self, size_t most) {
    int64_t deadline = clock_steady() + 30 * SECOND;
    while (on_disk(self) > most && clock_steady() < deadline) poll(NULL, 0, 10);
    assert_in_range(on_disk(self), 0, most);
}

static void payloads_are_refused_at_the_reserve_but_erasing_works(void **state) {
    backend *on = *state;
    assert_int_equal(write_batches(on, 0, 12, BATCH_SIZE), NCS_OK);
    if (on->reopen) on->reopen(on);
    available = 16 * MIB;
    assert_int_equal(write_batches(on, 12, 13, BATCH_SIZE), NCS_FULL);
    assert_non_null(strstr(on->outcome.text, "the disk is full"));
    assert_batches(on, 0, 12, BATCH_SIZE);
    assert_int_equal(WRITE(on, put((storage_key){1, STORAGE_CONSUMER, 1, 0}, NO_PAYLOAD),
                           erase(batch_key(1, 0), 8)),
                     NCS_OK);
    /* The pages that this freed are room. */
    assert_int_equal(write_batches(on, 12, 13, BATCH_SIZE), NCS_OK);
    assert_int_equal(write_batches(on, 13, 30, BATCH_SIZE), NCS_FULL);
    available = 0;
    assert_int_equal(write_batches(on, 13, 30, BATCH_SIZE), NCS_OK);
    assert_batches(on, 8, 30, BATCH_SIZE);
}

static void erasing_a_long_backlog_keeps_the_log_short(void **state) {
    enum { ROWS = 24000, SIZE = 3000 };
    fixture *self = *state;
    for (int whole_channel = 0; whole_channel <= 1; whole_channel++) {
        for (uint64_t id = 0; id < ROWS; id += 1000)
            assert_int_equal(write_batches(&self->on, id, id + 1000, SIZE), NCS_OK);
        storage_key from = whole_channel ? (storage_key){.channel = 1} : batch_key(1, 0);
        assert_int_equal(WRITE(&self->on, erase(from, ROWS)), NCS_OK);
        settle(&self->on);
        assert_in_range(file_size(self->log_path), 0, (size_t)ROWS * SIZE / 2);
        assert_batches(&self->on, 0, 0, SIZE);
    }
}

static void a_row_written_after_a_long_erasure_stays(void **state) {
    fixture *self = *state;
    assert_int_equal(write_batches(&self->on, 0, 2000, 10), NCS_OK);
    assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), 2000), put(batch_key(1, 1999), 10)),
                     NCS_OK);
    assert_batches(&self->on, 1999, 2000, 10);
}

static void a_long_erasure_goes_on_while_jobs_always_wait(void **state) {
    backend *on = *state;
    assert_int_equal(write_batches(on, 0, 160, BATCH_SIZE), NCS_OK);
    assert_int_equal(WRITE(on, erase(batch_key(1, 0), ALL_IDS), put(batch_key(2, 0), MIB)), NCS_OK);
    assert_true(on->used > 8 * MIB);
    storage_job reads[16], *done = NULL;
    const storage_job read = {.from = batch_key(2, 0), .until = 1};
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        reads[i] = read;
        on->storage->submit(on->storage, &reads[i]);
    }
    int64_t deadline = clock_steady() + 30 * SECOND;
    while ((done = on->take(on))) {
        release_rows(done);
        if (!done->freeing || clock_steady() > deadline) continue;
        *done = read;
        on->storage->submit(on->storage, done);
    }
    assert_int_equal(used_by(on, 1), 0);
}

static void an_idle_store_gives_space_back(void **state) {
    fixture *self = *state;
    assert_int_equal(write_batches(&self->on, 0, 100, BATCH_SIZE), NCS_OK);
    assert_true(on_disk(self) > 100 * (size_t)BATCH_SIZE);
    assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), 96)), NCS_OK);
    await_size(self, MIB);
    assert_batches(&self->on, 96, 100, BATCH_SIZE);
}

static void a_busy_store_that_is_mostly_free_gives_space_back(void **state) {
    fixture *self = *state;
    for (uint64_t id = 0; id < 800; id += 20)
        assert_int_equal(write_batches(&self->on, id, id + 20, BATCH_SIZE), NCS_OK);
    size_t full = on_disk(self);
    for (uint64_t id = 800; id < 900; id++) {
        assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), id)), NCS_OK);
        assert_int_equal(write_batches(&self->on, id, id + 1, BATCH_SIZE), NCS_OK);
    }
    assert_in_range(on_disk(self), 0, full - 20 * MIB);
    assert_batches(&self->on, 899, 900, BATCH_SIZE);
}

static void steady_traffic_takes_bounded_space(void **state) {
    fixture *self = *state;
    for (uint64_t id = 0; id < 480; id += 16) {
        assert_int_equal(write_batches(&self->on, id, id + 16, BATCH_SIZE), NCS_OK);
        assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), id)), NCS_OK);
        assert_in_range(on_disk(self), 0, 26 * MIB);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DURABLE_TEST(payloads_are_refused_at_the_reserve_but_erasing_works),
        SCRATCH_TEST(payloads_are_refused_at_the_reserve_but_erasing_works),
        DURABLE_TEST(an_idle_store_gives_space_back),
        SCRATCH_TEST(an_idle_store_gives_space_back),
        SCRATCH_TEST(a_busy_store_that_is_mostly_free_gives_space_back),
        DURABLE_TEST(a_long_erasure_goes_on_while_jobs_always_wait),
        DURABLE_TEST(steady_traffic_takes_bounded_space),
        DURABLE_TEST(erasing_a_long_backlog_keeps_the_log_short),
        DURABLE_TEST(a_row_written_after_a_long_erasure_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
