/* A configuration tree in a temporary folder, and what came of loading it. */
#ifndef TESTS_UNIT_CDB_FIXTURE_H
#define TESTS_UNIT_CDB_FIXTURE_H

#include "tests/unit/unit.h"

#include "base/buffer.h"
#include "cdb/cdb.h"

typedef struct fixture {
    char folder[256];
    char path[512];
    cdb *tree;
    buffer problems; /* one a line, with paths relative to the folder */
    size_t problem_count;
} fixture;

int fixture_setup(void **state);
int fixture_teardown(void **state);

#define TREE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

/* The full path of `name`, valid until the next call. The folders above it are made. */
const char *fixture_path(fixture *f, const char *name);

void put_bytes(fixture *f, const char *name, const void *bytes, size_t size);
void put(fixture *f, const char *name, const char *text);

/* Empties the folder. */
void wipe(fixture *f);

ncs_status load(fixture *f);
void assert_loads(fixture *f);

/* Loading fails, and one of the problems contains `text`. */
void assert_problem(fixture *f, const char *text);

#endif
