/* A store in a temporary folder. */
#include "tests/unit/store/fixture.h"

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static storage_job *take(backend *on) {
    return store_take(OWNER_OF(on, fixture, on)->store, true);
}

static ncs_status visit_rows(backend *on, visitor *visit, void *user) {
    return store_visit(OWNER_OF(on, fixture, on)->store, visit, user);
}

static void reopen(backend *on) {
    if (fixture_open(OWNER_OF(on, fixture, on))) fail_msg("%s", ncs_last_error());
}

ncs_status fixture_open(fixture *self) {
    store_close(&self->store);
    ncs_status status = store_open_sqlite(self->path, self->mode, &self->store);
    if (!status) self->on.storage = store_storage(self->store);
    return status;
}

static int set_up(void **state, store_mode mode) {
    fixture *self = *state = calloc(1, sizeof *self);
    if (!self) return -1;
    self->on = (backend){.take = take, .visit = visit_rows, .reopen = reopen};
    self->mode = mode;
    const char *parent = getenv("TMPDIR");
    snprintf(self->folder, sizeof self->folder, "%s/ncs-store-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(self->folder)) return -1;
    snprintf(self->path, sizeof self->path, "%s/store.db", self->folder);
    snprintf(self->log_path, sizeof self->log_path, "%s/store.db-wal", self->folder);
    reopen(&self->on);
    return 0;
}

int fixture_durable(void **state) {
    return set_up(state, STORE_DURABLE);
}

int fixture_scratch(void **state) {
    return set_up(state, STORE_SCRATCH);
}

int fixture_teardown(void **state) {
    fixture *self = *state;
    store_close(&self->store);
    unlink(self->path);
    unlink(self->log_path);
    int result = rmdir(self->folder);
    free(self);
    return result;
}

static int keep_first(void *result, int count, char **columns, char **names) {
    (void)count, (void)names;
    *(int64_t *)result = columns[0] ? strtoll(columns[0], NULL, 10) : 0;
    return 0;
}

int64_t fixture_sql(fixture *self, const char *sql, bool keep_log) {
    store_close(&self->store);
    sqlite3 *handle = NULL;
    int64_t result = 0;
    assert_int_equal(sqlite3_open(self->path, &handle), SQLITE_OK);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep_log, NULL);
    if (sqlite3_exec(handle, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL) ||
        sqlite3_exec(handle, sql, keep_first, &result, NULL))
        fail_msg("%s", sqlite3_errmsg(handle));
    sqlite3_close(handle);
    return result;
}

size_t file_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (size_t)status.st_size : 0;
}

blob *file_read(const char *path) {
    blob *bytes = blob_new(file_size(path));
    FILE *file = fopen(path, "re");
    assert_true(bytes && file && fread(bytes->data, 1, bytes->size, file) == bytes->size);
    if (file) fclose(file);
    return bytes;
}

void file_write(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "we");
    assert_true(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}
