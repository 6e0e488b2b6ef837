/* The store on a disk that fails. SQLite is given a file system layer that counts the calls to the
 * real one, and fails those that a test picks. */
#include <errno.h>
#include <sqlite3.h>
#include <string.h>

#include "tests/unit/store/fixture.h"

typedef enum call { CALL_READ, CALL_WRITE, CALL_SYNC, CALL_COUNT } call;

/* Calls of one kind fail from the `from`th on. */
static struct {
    atomic_int made, from, error;
    atomic_bool spares_log;
} faults[CALL_COUNT];

static sqlite3_vfs *real_system;

/* The store's file and the others, as the real layer gives them different methods. */
static struct {
    sqlite3_io_methods faulty;
    const sqlite3_io_methods *real;
} methods[2];

static void start_fault(call kind, int from, int error) {
    faults[kind].made = 0;
    faults[kind].from = from;
    faults[kind].error = error;
}

static void end_faults(void) {
    for (call kind = 0; kind < CALL_COUNT; kind++) {
        faults[kind].error = 0;
        faults[kind].spares_log = false;
    }
}

static bool is_log(const sqlite3_file *file) {
    return file->pMethods == &methods[1].faulty;
}

static bool strikes(call kind, const sqlite3_file *file) {
    if (faults[kind].spares_log && is_log(file)) return false;
    int error = faults[kind].made++ >= faults[kind].from ? faults[kind].error : 0;
    if (error) errno = error;
    return error != 0;
}

static int read_file(sqlite3_file *file, void *data, int size, sqlite3_int64 offset) {
    if (strikes(CALL_READ, file)) return SQLITE_IOERR_READ;
    return methods[is_log(file)].real->xRead(file, data, size, offset);
}

static int write_file(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset) {
    if (strikes(CALL_WRITE, file)) return errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
    return methods[is_log(file)].real->xWrite(file, data, size, offset);
}

/* No test here cuts the power, so none need wait for the disk. */
static int sync_file(sqlite3_file *file, int flags) {
    (void)flags;
    return strikes(CALL_SYNC, file) ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int open_file(sqlite3_vfs *system, const char *name, sqlite3_file *file, int flags,
                     int *opened_as) {
    (void)system;
    int code = real_system->xOpen(real_system, name, file, flags, opened_as);
    if (code) return code;
    size_t which = !(flags & SQLITE_OPEN_MAIN_DB);
    if (!methods[which].real) {
        methods[which].real = file->pMethods;
        methods[which].faulty = *file->pMethods;
        methods[which].faulty.xRead = read_file;
        methods[which].faulty.xWrite = write_file;
        methods[which].faulty.xSync = sync_file;
    }
    file->pMethods = &methods[which].faulty;
    return SQLITE_OK;
}

/* Fails a write at each of its calls in turn, until it makes too few to be hit. */
static void fail_at_each_call(backend *on, call kind, int error, ncs_status expected) {
    enum { SIZE = 40000 };
    assert_int_equal(write_batches(on, 0, 3, SIZE), NCS_OK);
    int from = 0;
    for (;; from++) {
        start_fault(kind, from, error);
        ncs_status status = WRITE(on, erase(batch_key(1, 0), 2), put(batch_key(1, 3), SIZE),
                                  put(batch_key(1, 4), SIZE), put(batch_key(1, 5), SIZE));
        end_faults();
        if (!status) break;
        assert_int_equal(status, expected);
        assert_non_null(strstr(on->outcome.text, status == NCS_FULL ? "full" : strerror(error)));
        assert_batches(on, 0, 3, SIZE);
    }
    assert_true(from > 0);
    assert_batches(on, 2, 6, SIZE);
    if (!on->reopen) return;
    on->reopen(on);
    assert_batches(on, 2, 6, SIZE);
}

static void a_failed_write_changes_nothing(void **state) {
    fail_at_each_call(*state, CALL_WRITE, EIO, NCS_SYSTEM);
}

static void a_full_disk_changes_nothing(void **state) {
    fail_at_each_call(*state, CALL_WRITE, ENOSPC, NCS_FULL);
}

static void a_failed_sync_fails_the_write(void **state) {
    fail_at_each_call(*state, CALL_SYNC, EIO, NCS_SYSTEM);
}

static void a_sync_that_finds_no_room_means_full(void **state) {
    fail_at_each_call(*state, CALL_SYNC, ENOSPC, NCS_FULL);
}

static void each_write_is_synced_unless_the_store_is_scratch(void **state) {
    fixture *self = *state;
    for (uint64_t id = 0; id < 5; id++) {
        start_fault(CALL_SYNC, 0, 0);
        assert_int_equal(write_batches(&self->on, id, id + 1, 200), NCS_OK);
        assert_int_equal(faults[CALL_SYNC].made > 0, self->mode == STORE_DURABLE);
    }
}

static void the_log_stays_bounded_while_checkpoints_fail(void **state) {
    fixture *self = *state;
    faults[CALL_WRITE].spares_log = true;
    start_fault(CALL_WRITE, 0, EIO);
    uint64_t end = 0;
    while (end < 1000 && write_batches(&self->on, end, end + 16, BATCH_SIZE) == NCS_OK) end += 16;
    assert_int_equal(self->on.outcome.status, NCS_SYSTEM);
    assert_in_range(file_size(self->log_path), MIB, 40 * MIB);
    end_faults();
    assert_int_equal(write_batches(&self->on, end, end + 1, BATCH_SIZE), NCS_OK);
    self->on.reopen(&self->on);
    assert_batches(&self->on, 0, end + 1, BATCH_SIZE);
}

static void a_failed_read_is_not_damage(void **state) {
    backend *on = *state;
    assert_int_equal(write_batches(on, 0, 8, BATCH_SIZE), NCS_OK);
    on->reopen(on);
    start_fault(CALL_READ, 30, ESTALE);
    storage_job job = {.from = batch_key(1, 0), .until = 8, .max_ids = 8, .max_bytes = SIZE_MAX};
    on->storage->submit(on->storage, &job);
    assert_ptr_equal(on->take(on), &job);
    end_faults();
    assert_int_equal(job.outcome.status, NCS_SYSTEM);
    assert_false(job.complete);
    release_rows(&job);
    assert_batches(on, 0, 8, BATCH_SIZE);
}

static ncs_status count_row(void *count, const storage_row *row) {
    (void)row;
    ++*(int *)count;
    return NCS_OK;
}

static int reads_to_start(backend *on) {
    start_fault(CALL_READ, 0, 0);
    on->reopen(on);
    int rows = 0;
    assert_int_equal(on->visit(on, count_row, &rows), NCS_OK);
    assert_int_equal(rows, 1);
    return faults[CALL_READ].made;
}

static void starting_reads_no_more_when_there_are_more_batches(void **state) {
    backend *on = *state;
    assert_int_equal(WRITE(on, put((storage_key){1, STORAGE_CHANNEL, 0, 0}, NO_PAYLOAD)), NCS_OK);
    on->reopen(on);
    int reads = reads_to_start(on);
    assert_int_equal(write_batches(on, 0, 5000, 500), NCS_OK);
    on->reopen(on);
    assert_int_equal(reads_to_start(on), reads);
}

static void a_creation_that_fails_can_be_tried_again(void **state) {
    fixture *self = *state;
    int from = 0;
    for (ncs_status status = NCS_SYSTEM; status; from++) {
        store_close(&self->store);
        file_write(self->path, "", 0);
        start_fault(CALL_WRITE, from, EIO);
        status = fixture_open(self);
        end_faults();
        self->on.reopen(&self->on);
        assert_int_equal(write_batches(&self->on, 0, 1, 10), NCS_OK);
    }
    assert_true(from > 1);
}

/* Fails the migration from each of its calls on, and takes the files as a crash would leave them.
 */
static void cut_migration_at_each_call(fixture *self, call kind, int error) {
    backend *on = &self->on;
    assert_int_equal(write_batches(on, 0, 5, 40000), NCS_OK);
    uint64_t bytes = used_by(on, 1);
    int from = 0;
    for (bool struck = true; struck; from++) {
        /* A file of format 1 has no accounts, and is marked for a log even at rest. */
        fixture_sql(self,
                    "PRAGMA journal_mode = WAL; DELETE FROM state WHERE kind = 17;"
                    " PRAGMA user_version = 1",
                    false);
        start_fault(kind, from, error);
        ncs_status status = fixture_open(self);
        struck = faults[kind].made > from;
        end_faults();
        assert_int_equal(status, NCS_OK);
        assert_int_equal(used_by(on, 1), bytes);
        assert_batches(on, 0, 5, 40000);
        blob *file = file_read(self->path), *log = file_read(self->log_path);

        assert_int_equal(WRITE(on, erase(batch_key(2, 0), 1)), NCS_OK);
        assert_int_equal(fixture_sql(self, "PRAGMA user_version", false), 2);
        on->reopen(on);
        assert_int_equal(used_by(on, 1), bytes);

        store_close(&self->store);
        file_write(self->path, file->data, file->size);
        file_write(self->log_path, log->data, log->size);
        blob_release(file);
        blob_release(log);
        on->reopen(on);
        assert_int_equal(used_by(on, 1), bytes);
        assert_batches(on, 0, 5, 40000);
        assert_int_equal(fixture_sql(self, "PRAGMA user_version", false), 2);
    }
    assert_true(from > 1);
}

static void format_1_opens_whole_wherever_its_migration_finds_the_disk_full(void **state) {
    cut_migration_at_each_call(*state, CALL_WRITE, ENOSPC);
}

static void format_1_opens_whole_whichever_sync_of_its_migration_fails(void **state) {
    cut_migration_at_each_call(*state, CALL_SYNC, EIO);
}

static void a_large_erasure_that_cannot_go_on_is_resumed_after_a_crash(void **state) {
    fixture *self = *state;
    backend *on = &self->on;
    assert_int_equal(write_batches(on, 0, 100, BATCH_SIZE), NCS_OK);
    on->reopen(on);
    /* The new log's header takes one sync, and the erasure's commit another. */
    start_fault(CALL_SYNC, 2, EIO);
    assert_int_equal(WRITE(on, erase((storage_key){.channel = 1}, 0)), NCS_OK);
    assert_batches(on, 0, 0, 0);
    store_close(&self->store);
    end_faults();
    on->reopen(on);
    assert_true(on->storage->starts_freeing);
    assert_batches(on, 0, 0, 0);
    settle(on);
    assert_int_equal(on->used, 0);
}

int main(void) {
    static sqlite3_vfs faulty_system;
    real_system = sqlite3_vfs_find(NULL);
    faulty_system = *real_system;
    faulty_system.zName = "faulty";
    faulty_system.xOpen = open_file;
    sqlite3_vfs_register(&faulty_system, true);
    const struct CMUnitTest tests[] = {
        DURABLE_TEST(a_failed_write_changes_nothing),
        SCRATCH_TEST(a_failed_write_changes_nothing),
        DURABLE_TEST(a_full_disk_changes_nothing),
        SCRATCH_TEST(a_full_disk_changes_nothing),
        DURABLE_TEST(a_failed_sync_fails_the_write),
        DURABLE_TEST(a_sync_that_finds_no_room_means_full),
        DURABLE_TEST(each_write_is_synced_unless_the_store_is_scratch),
        SCRATCH_TEST(each_write_is_synced_unless_the_store_is_scratch),
        DURABLE_TEST(the_log_stays_bounded_while_checkpoints_fail),
        DURABLE_TEST(a_failed_read_is_not_damage),
        DURABLE_TEST(starting_reads_no_more_when_there_are_more_batches),
        DURABLE_TEST(a_creation_that_fails_can_be_tried_again),
        DURABLE_TEST(format_1_opens_whole_wherever_its_migration_finds_the_disk_full),
        DURABLE_TEST(format_1_opens_whole_whichever_sync_of_its_migration_fails),
        DURABLE_TEST(a_large_erasure_that_cannot_go_on_is_resumed_after_a_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
