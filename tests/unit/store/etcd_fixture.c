/* A store in a real etcd. */
#include "tests/unit/store/etcd_fixture.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"

static etcd_nodes *shared;

/* Keys */

json_t *etcd_fixture_call(etcd_fixture *self, const char *path, json_t *request) {
    json_t *answer = NULL;
    int64_t deadline = clock_steady() + WAIT_LIMIT;
    while (gateway_call(self->direct, path, json_incref(request), deadline, &answer)) {
        if (clock_steady() > deadline) fail_msg("%s", ncs_last_error());
        poll(NULL, 0, 20);
    }
    json_decref(request);
    return answer;
}

static json_t *key_of(const etcd_fixture *self, const char *name, const char *ending) {
    char key[256];
    return gateway_bytes(key,
                         (size_t)snprintf(key, sizeof key, "%s%s%s", self->root, name, ending));
}

static json_t *range_of(const etcd_fixture *self, const char *prefix, bool count_only) {
    json_t *range = json_pack("{so so}", "key", key_of(self, prefix, ""), "range_end",
                              key_of(self, prefix, "\xff"));
    if (count_only) json_object_set_new(range, "count_only", json_true());
    return range;
}

void key_put(etcd_fixture *self, const char *name, const void *value, size_t size) {
    json_decref(etcd_fixture_call(
        self, "kv/put",
        json_pack("{so so}", "key", key_of(self, name, ""), "value", gateway_bytes(value, size))));
}

json_t *keys_read(etcd_fixture *self, const char *prefix) {
    return etcd_fixture_call(self, "kv/range", range_of(self, prefix, false));
}

buffer key_get(etcd_fixture *self, const char *name) {
    json_t *answer = keys_read(self, name);
    const json_t *found = json_object_get(answer, "kvs");
    buffer value = {0};
    assert_int_equal(json_array_size(found), 1);
    assert_true(gateway_read_bytes(json_array_get(found, 0), "value", &value));
    json_decref(answer);
    return value;
}

void keys_delete(etcd_fixture *self, const char *prefix) {
    json_decref(etcd_fixture_call(self, "kv/deleterange", range_of(self, prefix, false)));
}

size_t keys_count(etcd_fixture *self, const char *prefix) {
    json_t *answer = etcd_fixture_call(self, "kv/range", range_of(self, prefix, true));
    int64_t count = gateway_read_integer(answer, "count");
    json_decref(answer);
    return (size_t)count;
}

void assert_used_is_right(etcd_fixture *self) {
    static const char *const prefixes[] = {"state/", "batches/", "pieces/"};
    uint64_t used = 0;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        json_t *answer = keys_read(self, prefixes[i]);
        const json_t *found = json_object_get(answer, "kvs");
        for (size_t key = 0; key < json_array_size(found); key++) {
            buffer value = {0};
            assert_true(gateway_read_bytes(json_array_get(found, key), "value", &value));
            used += value.size + 192;
            buffer_free(&value);
        }
        json_decref(answer);
    }
    assert_int_equal(self->on.used, used);
    assert_int_equal(keys_count(self, "log/"), 0);
    assert_int_equal(keys_count(self, "staged/"), 0);
}

/* The store */

void etcd_fixture_elect(etcd_fixture *self) {
    keys_delete(self, ETCD_LEADER_KEY);
    key_put(self, ETCD_LEADER_KEY, "test", 4);
    json_t *answer = keys_read(self, ETCD_LEADER_KEY);
    self->term = (uint64_t)gateway_read_integer(json_array_get(json_object_get(answer, "kvs"), 0),
                                                "create_revision");
    json_decref(answer);
}

ncs_status etcd_fixture_open(etcd_fixture *self) {
    store_close(&self->store);
    ncs_status status = NCS_UNREACHABLE;
    /* On a busy machine etcd may be slower than an opening is patient. */
    for (int64_t end = clock_steady() + WAIT_LIMIT;
         status == NCS_UNREACHABLE && clock_steady() < end;)
        status = store_open_etcd(&self->options, self->term, &self->store);
    if (status) return status;
    self->on.storage = store_storage(self->store);
    self->on.used = store_used(self->store);
    return NCS_OK;
}

static storage_job *take(backend *on) {
    return store_take(OWNER_OF(on, etcd_fixture, on)->store, true);
}

static ncs_status visit_rows(backend *on, visitor *visit, void *user) {
    return store_visit(OWNER_OF(on, etcd_fixture, on)->store, visit, user);
}

static void fail_over(backend *on) {
    etcd_fixture *self = OWNER_OF(on, etcd_fixture, on);
    etcd_fixture_elect(self);
    if (etcd_fixture_open(self)) fail_msg("%s", ncs_last_error());
}

etcd_fixture *etcd_fixture_new(etcd_nodes *nodes, const etcd_options *tls) {
    static unsigned roots;
    etcd_fixture *self = calloc(1, sizeof *self);
    if (!self) abort();
    self->on = (backend){.take = take, .visit = visit_rows, .reopen = fail_over};
    self->nodes = nodes;
    snprintf(self->root, sizeof self->root, "/test/%u/", ++roots);
    if (tls) self->options = *tls;
    self->options.urls = nodes->urls;
    self->options.root = self->root;
    assert_int_equal(gateway_open(&self->options, &self->direct), NCS_OK);
    fail_over(&self->on);
    return self;
}

static void end_shared(void) {
    etcd_nodes_end(shared);
}

int etcd_fixture_setup(void **state) {
    /* A lone node has nobody to wait for. */
    static const char *const flags[] = {"--heartbeat-interval=10", "--election-timeout=100", NULL};
    if (!shared) {
        shared = etcd_nodes_start(1, flags);
        atexit(end_shared);
    }
    *state = etcd_fixture_new(shared, NULL);
    return 0;
}

int etcd_fixture_teardown(void **state) {
    etcd_fixture *self = *state;
    if (!self) return 0;
    store_close(&self->store);
    gateway_close(&self->direct);
    bool ended = self->nodes == shared || etcd_nodes_end(self->nodes);
    free(self);
    return ended ? 0 : -1;
}
