/* The store while etcd's members die, freeze, fill up, or ask for certificates. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "ncservice/etcd/grpc.h"
#include "ncservice/etcd/operation.h"
#include "tests/unit/store/etcd_fixture.h"

#define OWN_NODES_TEST(test) cmocka_unit_test_teardown(test, etcd_fixture_teardown)
#define QUICK_ELECTIONS "--heartbeat-interval=30", "--election-timeout=300"

/* Members that fail */

static void jobs_outlast_a_frozen_member_a_dead_leader_and_a_lost_majority(void **state) {
    static const char *const flags[] = {QUICK_ELECTIONS, NULL};
    etcd_nodes *nodes = etcd_nodes_start(3, flags);
    etcd_fixture *self = *state = etcd_fixture_new(nodes, NULL);
    backend *on = &self->on;
    kill(nodes->nodes[0].pid, SIGSTOP);
    assert_int_equal(write_batches(on, 0, 2, 2000), NCS_OK);
    kill(nodes->nodes[0].pid, SIGCONT);

    etcd_nodes_await(nodes);
    size_t leader = etcd_nodes_leader(nodes);
    etcd_nodes_kill(nodes, leader);
    assert_int_equal(write_batches(on, 2, 4, 2000), NCS_OK);

    etcd_nodes_kill(nodes, (leader + 1) % 3);
    storage_change change = put(batch_key(1, 4), 2000);
    storage_job job = {.changes = &change, .change_count = 1};
    on->storage->submit(on->storage, &job);
    /* By the time that an opening gives up, the job has tried for as long. */
    store *second = NULL;
    assert_int_equal(store_open_etcd(&self->options, self->term, &second), NCS_UNREACHABLE);
    assert_says(ncs_last_error(), "etcd at http://127.0.0.1:");
    assert_null(store_take(self->store, false));
    etcd_nodes_revive(nodes, leader);
    assert_ptr_equal(on->take(on), &job);
    assert_int_equal(job.outcome.status, NCS_OK);
    blob_release(change.row.value);
    blob_release(change.row.payload);
    assert_batches(on, 0, 5, 2000);
    assert_used_is_right(self);
}

/* Writes over gRPC. The store would hide their failure, as it then uses the gateway. */

static write_fence fence_of(etcd_fixture *self) {
    json_t *answer = keys_read(self, "serial");
    int64_t revision =
        gateway_read_integer(json_array_get(json_object_get(answer, "kvs"), 0), "mod_revision");
    json_decref(answer);
    return (write_fence){self->root, "serial", self->term, revision};
}

/* Each write puts a key of its own, and deletes another. Returns how many were made. */
static size_t write_directly(grpc_client *client, write_fence fence, int64_t patience) {
    static const char value[100000];
    buffer writes[GRPC_MAX_WRITES] = {0};
    int64_t revisions[GRPC_MAX_WRITES];
    for (size_t i = 0; i < GRPC_MAX_WRITES; i++) {
        operation_put(&writes[i], (char[]){'k', (char)('0' + i), '\0'}, value, sizeof value);
        operation_delete(&writes[i], "old", "older");
    }
    grpc_write(client, &fence, writes, GRPC_MAX_WRITES, clock_steady() + patience, revisions);
    size_t made = 0;
    for (size_t i = 0; i < GRPC_MAX_WRITES; i++) {
        made += revisions[i] > fence.revision;
        buffer_free(&writes[i]);
    }
    return made;
}

static void direct_writes_are_made_only_within_their_fence(void **state) {
    etcd_fixture *self = *state;
    grpc_client *client = NULL;
    assert_int_equal(grpc_open(self->direct, &client), NCS_OK);
    write_fence fence = fence_of(self);
    /* The second round uses the connections of the first. */
    for (int round = 0; round < 2; round++) {
        key_put(self, "old", "", 0);
        assert_int_equal(write_directly(client, fence, WAIT_LIMIT), GRPC_MAX_WRITES);
        assert_int_equal(keys_count(self, "k"), GRPC_MAX_WRITES);
        assert_int_equal(keys_count(self, "old"), 0);
        keys_delete(self, "k");
    }
    assert_int_equal(WRITE(&self->on, put(batch_key(2, 0), 10)), NCS_OK);
    assert_int_equal(write_directly(client, fence, WAIT_LIMIT), 0);
    fence = fence_of(self);
    etcd_fixture_elect(self);
    assert_int_equal(write_directly(client, fence, WAIT_LIMIT), 0);
    assert_int_equal(keys_count(self, "k"), 0);
    assert_int_equal(write_directly(client, fence_of(self), WAIT_LIMIT), GRPC_MAX_WRITES);
    grpc_close(&client);
}

static void direct_writes_leave_a_member_that_does_not_answer(void **state) {
    etcd_fixture *self = *state;
    char urls[2 * sizeof self->nodes->urls];
    snprintf(urls, sizeof urls, "%s,%s", self->nodes->urls, self->nodes->urls);
    gateway *members = NULL;
    grpc_client *client = NULL;
    assert_int_equal(gateway_open(&(etcd_options){.urls = urls}, &members), NCS_OK);
    assert_int_equal(grpc_open(members, &client), NCS_OK);
    const char *first = gateway_member(members);
    write_fence fence = fence_of(self);
    pid_t node = self->nodes->nodes[0].pid;
    kill(node, SIGSTOP);
    waitpid(node, NULL, WUNTRACED);
    size_t made = write_directly(client, fence, 50 * MILLISECOND);
    kill(node, SIGCONT);
    assert_int_equal(made, 0);
    assert_ptr_not_equal(gateway_member(members), first);
    assert_int_equal(write_directly(client, fence, WAIT_LIMIT), GRPC_MAX_WRITES);
    grpc_close(&client);
    gateway_close(&members);
}

/* Space */

static json_t *status_of(etcd_fixture *self) {
    return etcd_fixture_call(self, "maintenance/status", json_object());
}

static int64_t size_of(etcd_fixture *self, const char *field) {
    json_t *status = status_of(self);
    int64_t size = gateway_read_integer(status, field);
    json_decref(status);
    return size;
}

static int64_t revision_of(etcd_fixture *self) {
    json_t *status = status_of(self);
    int64_t revision = gateway_read_integer(json_object_get(status, "header"), "revision");
    json_decref(status);
    return revision;
}

static bool is_compacted(etcd_fixture *self, int64_t revision) {
    json_t *answer = NULL;
    ncs_status status = gateway_call(
        self->direct, "kv/range",
        json_pack("{so sI}", "key", gateway_bytes("k", 1), "revision", (json_int_t)revision), NEVER,
        &answer);
    json_decref(answer);
    return status == NCS_INVALID && strstr(ncs_last_error(), "compacted");
}

static void history_is_compacted_under_traffic_and_after_it(void **state) {
    enum { ROUNDS = 24, PER_ROUND = 8 };
    etcd_fixture *self = *state;
    for (size_t round = 0; round < ROUNDS; round++) {
        assert_int_equal(
            write_batches(&self->on, round * PER_ROUND, (round + 1) * PER_ROUND, BATCH_SIZE),
            NCS_OK);
        assert_int_equal(WRITE(&self->on, erase(batch_key(1, 0), ALL_IDS)), NCS_OK);
        /* It is six revisions a round, and 16 MiB are 17 rounds. */
        if (round >= 20) assert_true(is_compacted(self, revision_of(self) - 120));
    }
    assert_int_equal(keys_count(self, "pieces/"), 0);
    int64_t last = revision_of(self);
    AWAIT(is_compacted(self, last - 1));
    /* etcd frees pages, and measures itself, only as it commits. */
    AWAIT((key_put(self, "nudge", "", 0), size_of(self, "dbSizeInUse") < (int64_t)MIB));
}

static void at_the_quota_writes_fail_until_the_alarm_is_cleared(void **state) {
    static const char *const flags[] = {QUICK_ELECTIONS, "--quota-backend-bytes=2000000", NULL};
    etcd_fixture *self = *state = etcd_fixture_new(etcd_nodes_start(1, flags), NULL);
    uint64_t end = 0;
    ncs_status status = NCS_OK;
    while (end < 2000 && !(status = write_batches(&self->on, end, end + 1, BATCH_SIZE))) end++;
    assert_int_equal(status, NCS_FULL);
    assert_says(self->on.outcome.text, "etcdctl alarm disarm");
    /* etcd may make the write that it says it has no room for. */
    end = keys_count(self, "batches/");
    assert_batches(&self->on, 0, end, BATCH_SIZE);
    assert_used_is_right(self);

    json_t *alarms = NULL;
    AWAIT((json_decref(alarms),
           alarms = etcd_fixture_call(self, "maintenance/alarm", json_object()),
           json_object_get(alarms, "alarms")));
    json_t *alarm = json_deep_copy(json_array_get(json_object_get(alarms, "alarms"), 0));
    json_decref(alarms);
    json_object_set_new(alarm, "action", json_string("DEACTIVATE"));
    static const char *const roomier[] = {QUICK_ELECTIONS, NULL};
    etcd_nodes_kill(self->nodes, 0);
    self->nodes->flags = roomier;
    etcd_nodes_revive(self->nodes, 0);
    assert_int_equal(write_batches(&self->on, end, end + 1, BATCH_SIZE), NCS_FULL);
    json_decref(etcd_fixture_call(self, "maintenance/alarm", alarm));
    assert_int_equal(write_batches(&self->on, end, end + 1, BATCH_SIZE), NCS_OK);
    assert_batches(&self->on, 0, end + 1, BATCH_SIZE);
    assert_used_is_right(self);
}

static void a_request_above_a_lowered_limit_fails_and_is_not_sent_for_ever(void **state) {
    static const char *const flags[] = {QUICK_ELECTIONS, "--max-request-bytes=100000", NULL};
    etcd_fixture *self = *state = etcd_fixture_new(etcd_nodes_start(1, flags), NULL);
    assert_int_equal(write_batches(&self->on, 0, 1, BATCH_SIZE), NCS_INVALID);
    assert_says(self->on.outcome.text, "too large");
    assert_int_equal(write_batches(&self->on, 0, 8, BATCH_SIZE), NCS_INVALID);
    assert_says(self->on.outcome.text, "too large");
    assert_batches(&self->on, 0, 0, 0);
    /* Rows that replace others go in one larger request. */
    assert_int_equal(write_batches(&self->on, 0, 8, 10), NCS_OK);
    assert_int_equal(write_batches(&self->on, 0, 8, BATCH_SIZE), NCS_INVALID);
    assert_says(self->on.outcome.text, "larger than max");
    assert_batches(&self->on, 0, 8, 10);
}

/* TLS */

typedef struct certificate {
    char cert[300], key[300];
} certificate;

/* Without an issuer it is an authority. The gateway in etcd shows the server's as a client's too.
 */
static certificate make_certificate(const char *folder, const char *name,
                                    const certificate *issuer) {
    certificate made;
    char subject[64];
    snprintf(made.cert, sizeof made.cert, "%s/%s.pem", folder, name);
    snprintf(made.key, sizeof made.key, "%s/%s.key", folder, name);
    snprintf(subject, sizeof subject, "/CN=%s", name);
    pid_t child = fork();
    if (child == 0) {
        execlp("openssl", "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
               "ec_paramgen_curve:P-256", "-nodes", "-subj", subject, "-out", made.cert, "-keyout",
               made.key, "-addext", "subjectAltName=IP:127.0.0.1", issuer ? "-CA" : NULL,
               issuer ? issuer->cert : NULL, "-CAkey", issuer ? issuer->key : NULL, NULL);
        _exit(127);
    }
    int status = -1;
    assert_true(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    return made;
}

static void expect_denial(etcd_fixture *self, const char *ca, const certificate *shown) {
    self->options.ca = ca;
    self->options.cert = shown ? shown->cert : NULL;
    self->options.key = shown ? shown->key : NULL;
    /* Every call must say so, whichever of the refusal and the hang-up reaches it first. */
    gateway *refused = NULL;
    assert_int_equal(gateway_open(&self->options, &refused), NCS_OK);
    for (int i = 0; i < 8; i++) {
        json_t *answer = NULL;
        assert_int_equal(gateway_call(refused, "maintenance/status", json_object(), NEVER, &answer),
                         NCS_DENIED);
    }
    gateway_close(&refused);
    assert_int_equal(etcd_fixture_open(self), NCS_DENIED);
    assert_says(ncs_last_error(), "etcd at https://127.0.0.1:");
}

static void both_sides_must_trust_the_others_certificate(void **state) {
    /* The shared node's folder goes when the program ends. */
    etcd_fixture_setup(state);
    const char *folder = ((etcd_fixture *)*state)->nodes->folder;
    etcd_fixture_teardown(state);
    *state = NULL;
    certificate ours = make_certificate(folder, "ours", NULL),
                theirs = make_certificate(folder, "theirs", NULL),
                server = make_certificate(folder, "server", &ours),
                client = make_certificate(folder, "client", &ours),
                stranger = make_certificate(folder, "stranger", &theirs);
    const char *const flags[] = {QUICK_ELECTIONS, "--client-cert-auth", "--trusted-ca-file",
                                 ours.cert,       "--cert-file",        server.cert,
                                 "--key-file",    server.key,           NULL};
    etcd_fixture *self = *state =
        etcd_fixture_new(etcd_nodes_start(1, flags),
                         &(etcd_options){.ca = ours.cert, .cert = client.cert, .key = client.key});
    assert_int_equal(write_batches(&self->on, 0, 8, BATCH_SIZE), NCS_OK);
    assert_batches(&self->on, 0, 8, BATCH_SIZE);
    direct_writes_are_made_only_within_their_fence(state);

    expect_denial(self, ours.cert, &stranger);
    expect_denial(self, ours.cert, NULL);
    expect_denial(self, theirs.cert, &client);
    memcpy(client.key, stranger.key, sizeof client.key);
    expect_denial(self, ours.cert, &client);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        OWN_NODES_TEST(jobs_outlast_a_frozen_member_a_dead_leader_and_a_lost_majority),
        ETCD_TEST(direct_writes_are_made_only_within_their_fence),
        ETCD_TEST(direct_writes_leave_a_member_that_does_not_answer),
        ETCD_TEST(history_is_compacted_under_traffic_and_after_it),
        OWN_NODES_TEST(at_the_quota_writes_fail_until_the_alarm_is_cleared),
        OWN_NODES_TEST(a_request_above_a_lowered_limit_fails_and_is_not_sent_for_ever),
        OWN_NODES_TEST(both_sides_must_trust_the_others_certificate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
