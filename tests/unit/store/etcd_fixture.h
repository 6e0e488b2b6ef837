/* The store in etcd as a backend, under a root of its own, and ways to get at its keys. */
#ifndef TESTS_STORE_ETCD_FIXTURE_H
#define TESTS_STORE_ETCD_FIXTURE_H

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "ncservice/etcd/etcd_store.h"
#include "tests/system/etcd_nodes.h"
#include "tests/unit/store/jobs.h"

/* How long a test waits for what must happen. It is spent only when the test fails. */
#define WAIT_LIMIT (60 * SECOND)

#define AWAIT(condition)                                                                           \
    for (int64_t await_end = clock_steady() + WAIT_LIMIT; !(condition); poll(NULL, 0, 5))          \
    assert_true(clock_steady() < await_end)

#define assert_says(text, words) assert_non_null(strstr(text, words))

typedef struct etcd_fixture {
    backend on; /* first, so that the state points to both */
    store *store;
    etcd_nodes *nodes;
    etcd_options options;     /* the store's */
    gateway *direct;          /* the test's own way to etcd */
    struct etcd_relay *relay; /* if the store goes through one */
    uint64_t term;
    char root[32];
} etcd_fixture;

/* On one node, which the cases of a program share, and which ends with the program. */
int etcd_fixture_setup(void **state);
int etcd_fixture_teardown(void **state);
#define ETCD_TEST(test)                                                                            \
    cmocka_unit_test_setup_teardown(test, etcd_fixture_setup, etcd_fixture_teardown)

/* On other nodes, which the teardown ends. `tls` may be NULL. The store is open, in a first term.
 */
etcd_fixture *etcd_fixture_new(etcd_nodes *nodes, const etcd_options *tls);

/* Ends the term by making the leader key anew. */
void etcd_fixture_elect(etcd_fixture *self);

/* For the current term. Closes the store first if it is open. */
ncs_status etcd_fixture_open(etcd_fixture *self);

/* Takes the request over and tries until it succeeds. The caller releases the answer. */
json_t *etcd_fixture_call(etcd_fixture *self, const char *path, json_t *request);

/* Names are under the root. The last two take all keys that begin so. */
void key_put(etcd_fixture *self, const char *name, const void *value, size_t size);
buffer key_get(etcd_fixture *self, const char *name);
void keys_delete(etcd_fixture *self, const char *prefix);
size_t keys_count(etcd_fixture *self, const char *prefix);

/* The keys with their values, as the gateway gives them. The caller releases the answer. */
json_t *keys_read(etcd_fixture *self, const char *prefix);

/* The last bytes used that the store gave are those of the keys that are there, and no log is. */
void assert_used_is_right(etcd_fixture *self);

#endif
