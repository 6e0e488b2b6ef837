/* When the store compacts an etcd that it does not have to itself. */
#include <stdio.h>

#include "base/macros.h"
#include "ncservice/etcd/compaction.h"
#include "tests/unit/store/etcd_fixture.h"

/* Each case has an etcd of its own, as any key counts. */
static int setup(void **state) {
    static const char *const flags[] = {"--heartbeat-interval=20", "--election-timeout=200", NULL};
    *state = etcd_fixture_new(etcd_nodes_start(1, flags), NULL);
    return 0;
}

#define SHARING_TEST(test) cmocka_unit_test_setup_teardown(test, setup, etcd_fixture_teardown)

/* Returns etcd's revision after the call. */
static int64_t on_key(etcd_fixture *self, const char *path, const char *key, const char *value) {
    json_t *answer =
        etcd_fixture_call(self, path,
                          json_pack("{so so*}", "key", gateway_bytes(key, strlen(key)), "value",
                                    value ? gateway_bytes(value, strlen(value)) : NULL));
    int64_t revision = gateway_read_integer(json_object_get(answer, "header"), "revision");
    json_decref(answer);
    return revision;
}

static bool can_read_at(etcd_fixture *self, int64_t revision) {
    json_t *answer = NULL;
    ncs_status status = gateway_call(
        self->direct, "kv/range",
        json_pack("{so sI}", "key", gateway_bytes("k", 1), "revision", (json_int_t)revision), NEVER,
        &answer);
    json_decref(answer);
    if (status) assert_says(ncs_last_error(), "compacted");
    return !status;
}

/* Whether the compactor drops a revision that has just been passed. */
static bool compacts(etcd_fixture *self, compactor *one) {
    int64_t old = on_key(self, "kv/range", "k", NULL);
    key_put(self, "nudge", "", 0);
    compactor_maintain(one);
    return !can_read_at(self, old);
}

static compactor *open_compactor(etcd_fixture *self) {
    compactor *one = NULL;
    assert_int_equal(compactor_open(&self->options, &one), NCS_OK);
    return one;
}

static void other_services_and_prefixes_are_not_foreign(void **state) {
    etcd_fixture *self = *state;
    compactor *one = open_compactor(self);
    static const char *const roots[] = {"/a/", "/test/other/", "site/two/default/"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        char leader[64];
        snprintf(leader, sizeof leader, "%s" ETCD_LEADER_KEY, roots[i]);
        uint64_t term = (uint64_t)on_key(self, "kv/put", leader, "test");
        assert_false(compacts(self, one));
        etcd_options options = {.urls = self->options.urls, .root = roots[i]};
        store *other = NULL;
        AWAIT(!store_open_etcd(&options, term, &other));
        store_close(&other);
        AWAIT(compacts(self, one));
    }
    compactor_close(&one);
}

static void a_foreign_key_counts_until_its_history_is_gone(void **state) {
    etcd_fixture *self = *state;
    compactor *one = open_compactor(self);
    static const char *const keys[] = {"\1", "/test/format", "/test/zone", "\xff\xff"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        AWAIT(compacts(self, one));
        on_key(self, "kv/put", keys[i], "2");
        assert_false(compacts(self, one));
        json_int_t deleted = on_key(self, "kv/deleterange", keys[i], NULL);
        assert_false(compacts(self, one));
        json_decref(
            etcd_fixture_call(self, "kv/compaction", json_pack("{sI}", "revision", deleted)));
    }
    AWAIT(compacts(self, one));
    compactor_close(&one);
}

static void the_flag_permits_it_beside_a_foreign_key(void **state) {
    etcd_fixture *self = *state;
    self->options.compacts_shared = true;
    compactor *one = open_compactor(self);
    on_key(self, "kv/put", "/registry/pods/a", "");
    AWAIT(compacts(self, one));
    compactor_close(&one);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SHARING_TEST(other_services_and_prefixes_are_not_foreign),
        SHARING_TEST(a_foreign_key_counts_until_its_history_is_gone),
        SHARING_TEST(the_flag_permits_it_beside_a_foreign_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
