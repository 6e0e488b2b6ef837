/* The SQLite store as a backend, in a temporary folder, and ways to get at its file. */
#ifndef TESTS_STORE_FIXTURE_H
#define TESTS_STORE_FIXTURE_H

#include "ncservice/store/sqlite/sqlite_store.h"
#include "tests/unit/store/jobs.h"

typedef struct fixture {
    backend on; /* first, so that the state points to both */
    store *store;
    store_mode mode;
    char folder[256], path[300], log_path[320];
} fixture;

int fixture_durable(void **state);
int fixture_scratch(void **state);
int fixture_teardown(void **state);

#define DURABLE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_durable, fixture_teardown)
#define SCRATCH_TEST(test)                                                                         \
    { #test " (scratch)", test, fixture_scratch, fixture_teardown, NULL }

/* Closes the store first if it is open. */
ncs_status fixture_open(fixture *self);

/* Closes the store and runs SQL on its file, leaving any changes in the log if asked to. Gives the
 * first column of the last row. */
int64_t fixture_sql(fixture *self, const char *sql, bool keep_log);

/* 0 if there is no such file. */
size_t file_size(const char *path);
blob *file_read(const char *path);
void file_write(const char *path, const void *data, size_t size);

#endif
