/* ncservice, through the public API with the defaults for all that a case does not set. */
#include <errno.h>
#include <inttypes.h>
#include <ncs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "bench/harness/mount.h"
#include "bench/peers/etcd.h"
#include "bench/peers/peers.h"
#include "transport/czmq/keygen.h"

#define TYPE_NAME "bench.Opaque"

/* Twice what the service needs for an event in an ordered backlog, besides its body. */
enum { EVENT_ALLOWANCE = 512 };

/* Where the service's command line may be cut short. */
enum { CDB_ARGUMENT = 5, MEMORY_ARGUMENT = 7 };

static ncs_client *client;
static ncs_supplier *supplier;
static ncs_type *type;
static ncs_buffer *borrowed;

static ncs_status start_daemon(bench_run *run, const char *name, const char *const *arguments,
                               process **daemon) {
    ncs_status status = supervisor_exec(&run->children, name, arguments, daemon);
    return status ? status : supervisor_await_output(&run->children, *daemon, "\nready", NULL, 0);
}

static ncs_status write_tree(const bench_run *run) {
    char tree[PATH_MAX], path[PATH_MAX];
    snprintf(tree, PATH_MAX, "%s/cdb", run->children.folder);
    snprintf(path, sizeof path, "%s/cdb/channels", run->children.folder);
    if (mkdir(tree, 0700) != 0 || mkdir(path, 0700) != 0)
        return fail(NCS_SYSTEM, "cannot make %s: %s", path, strerror(errno));
    return supervisor_write_file(&run->children, "cdb/channels/" BENCH_CHANNEL ".yaml",
                                 run->load->settings, path);
}

/* One pair serves every process, which costs the same as one each. The processes inherit it. */
static ncs_status use_keys(const bench_run *run) {
    char public[PATH_MAX], secret[PATH_MAX], path[PATH_MAX], access[256];
    snprintf(public, sizeof public, "%s/bench" KEY_ENDING, run->children.folder);
    snprintf(secret, sizeof secret, "%s/bench" SECRET_KEY_ENDING, run->children.folder);
    snprintf(path, sizeof path, "%s/cdb", run->children.folder);
    if (mkdir(path, 0700) != 0)
        return fail(NCS_SYSTEM, "cannot make %s: %s", path, strerror(errno));
    key_text key;
    ncs_status status = key_files_create(public, secret, &key);
    if (status) return status;
    setenv("NCS_CDB", path, 1);
    setenv("NCS_KEY", secret, 1);
    setenv("NCS_SERVER_KEY", public, 1);
    snprintf(access, sizeof access,
             "Keys:\n  bench: {PublicKey: \"%s\", Register: default, Publish: " BENCH_CHANNEL
             ", Subscribe: " BENCH_CHANNEL "}\n",
             key.text);
    return supervisor_write_file(&run->children, "cdb/access.yaml", access, path);
}

static ncs_status start_instance(bench_run *run, const char *folder, process **started) {
    const scenario *load = run->load;
    char program[PATH_MAX], data[PATH_MAX], tree[PATH_MAX], memory[32], name[32];
    snprintf(program, sizeof program, "%s/ncservice", run->options->programs);
    snprintf(data, sizeof data, "%s/%s", run->children.folder, folder);
    snprintf(tree, sizeof tree, "%s/cdb", run->children.folder);
    snprintf(memory, sizeof memory, "%" PRIu64,
             256 * MIB + load->events * (load->body_size + EVENT_ALLOWANCE));
    const char *arguments[] = {program, "--naming", run->endpoint, "--data", data,
                               "--cdb", tree,       "--memory",    memory,   NULL};
    if (!load->settings) arguments[CDB_ARGUMENT] = NULL;
    if (load->persistent) arguments[MEMORY_ARGUMENT] = load->replicated ? "--etcd" : NULL;
    if (load->replicated) arguments[MEMORY_ARGUMENT + 1] = run->etcd;
    /* Each start of the service has its own output file, in which to look for "ready". */
    snprintf(name, sizeof name, run->server ? "ncservice-%zu" : "ncservice", run->children.count);
    return start_daemon(run, name, arguments, started);
}

ncs_status ncs_peer_start_service(bench_run *run) {
    return start_instance(run, "data", &run->server);
}

static ncs_status start(bench_run *run) {
    char naming_path[PATH_MAX];
    snprintf(naming_path, sizeof naming_path, "%s/ncnaming", run->options->programs);
    snprintf(run->version, sizeof run->version, "ncservice %s", ncs_version());
    /* Neither the user's own settings nor those of the last run are the defaults. */
    unsetenv("NCS_CDB");
    unsetenv("NCS_KEY");
    unsetenv("NCS_SERVER_KEY");
    bool tcp = run->peer == &ncs_tcp_peer || run->peer == &ncs_curve_tcp_peer;
    bool keys = run->peer == &ncs_curve_peer || run->peer == &ncs_curve_tcp_peer;
    setenv("NCS_TRANSPORT", tcp ? "tcp" : "auto", 1);
    ncs_status status = keys ? use_keys(run) : NCS_OK;
    if (status) return status;

    const char *naming[] = {naming_path, "--listen", "tcp://127.0.0.1:*", NULL};
    status = start_daemon(run, "ncnaming", naming, &run->naming);
    if (status) return status;
    status = supervisor_await_output(&run->children, run->naming, "listening on ", run->endpoint,
                                     sizeof run->endpoint);
    if (!status && run->load->settings) status = write_tree(run);
    if (!status && run->load->replicated) status = etcd_start(run);
    if (!status) status = ncs_peer_start_service(run);
    process *standby = NULL;
    return !status && run->load->fault ? start_instance(run, "standby", &standby) : status;
}

static ncs_status open_supplier(const bench_run *run) {
    ncs_status status = ncs_client_open(run->endpoint, NULL, &client);
    if (!status) status = ncs_type_opaque(TYPE_NAME, &type);
    return status ? status : ncs_supplier_open(client, BENCH_CHANNEL, NULL, &supplier);
}

static ncs_status publish(const void *body, size_t size) {
    return ncs_publish_bytes(supplier, type, body, size, NULL);
}

static ncs_status borrow(size_t size, void **frame) {
    ncs_status status = ncs_supplier_borrow(supplier, size, &borrowed);
    if (!status) *frame = ncs_buffer_data(borrowed);
    return status;
}

static ncs_status publish_borrowed(const void *frame, size_t size) {
    (void)frame;
    (void)size;
    ncs_status status = ncs_publish_buffer(supplier, type, borrowed, NULL);
    ncs_buffer_release(&borrowed);
    return status;
}

static ncs_status publish_typed(const ProtobufCMessage *message) {
    return ncs_publish(supplier, message, NULL);
}

static ncs_status flush(void) {
    return ncs_flush(supplier, PEER_TIMEOUT_MS);
}

static void on_event(const ncs_event *event, void *counter) {
    size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    count_body(counter, body, size);
}

static void on_mount(const ncs_event *event, void *counter) {
    const Bench__MountStatus *mount = ncs_event_body(event);
    count_sequence(counter, mount->sequence);
}

static ncs_status subscribe(const scenario *load, ncs_consumer *consumer, consumer_count *counter) {
    if (!load->typed) return ncs_subscribe_bytes(consumer, TYPE_NAME, on_event, counter, NULL);
    ncs_subscribe_options options = {.size = sizeof options,
                                     .filter = load->filtered ? MOUNT_FILTER : NULL};
    return ncs_subscribe(consumer, &bench__mount_status__descriptor, on_mount, counter, &options);
}

static void on_loss(const ncs_loss *loss, void *shared) {
    shared_fail(shared, "a consumer was told of a loss: %s", loss->message);
}

static ncs_status open_consumer(const bench_run *run, consumer_count *counter) {
    ncs_consumer_options options = {
        .size = sizeof options, .on_loss = on_loss, .user = counter->shared};
    ncs_consumer *consumer = NULL;
    ncs_status status = ncs_client_open(run->endpoint, NULL, &client);
    if (!status) status = ncs_consumer_open(client, BENCH_CHANNEL, &options, &consumer);
    if (!status) status = subscribe(run->load, consumer, counter);
    return status ? status : ncs_consumer_ready(consumer);
}

/* A reply that cannot be set reaches the requester as an error. */
static void on_request(const ncs_event *event, void *user) {
    (void)user;
    size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    ncs_event_reply_bytes(event, ncs_event_type(event), body, size);
}

static ncs_status open_responder(const bench_run *run) {
    ncs_consumer_options options = {.size = sizeof options, .respond = true};
    ncs_consumer *responder = NULL;
    ncs_status status = ncs_client_open(run->endpoint, NULL, &client);
    if (!status) status = ncs_consumer_open(client, BENCH_CHANNEL, &options, &responder);
    if (!status) status = ncs_subscribe_bytes(responder, TYPE_NAME, on_request, NULL, NULL);
    return status ? status : ncs_consumer_ready(responder);
}

static ncs_status request(const void *body, size_t size, consumer_count *counter) {
    const ncs_event *reply = NULL;
    ncs_status status =
        ncs_request_bytes(supplier, type, body, size, NULL, PEER_TIMEOUT_MS, &reply);
    if (!status) on_event(reply, counter);
    ncs_event_release(&reply);
    return status;
}

static void close_client(void) {
    ncs_client_close(&client);
    ncs_type_release(&type);
}

#define CLIENT_CALLS                                                                               \
    .start = start, .open_supplier = open_supplier, .publish_typed = publish_typed,                \
    .flush = flush, .open_consumer = open_consumer, .close = close_client,                         \
    .open_responder = open_responder, .request = request

const peer ncs_peer = {"ncs", CLIENT_CALLS, .publish = publish};
const peer ncs_one_peer = {"ncs-one", CLIENT_CALLS, .publish = publish};
const peer ncs_record_peer = {"ncs-record", CLIENT_CALLS, .publish = publish};
const peer ncs_tcp_peer = {"ncs-tcp", CLIENT_CALLS, .publish = publish};
const peer ncs_curve_peer = {"ncs-curve", CLIENT_CALLS, .publish = publish};
const peer ncs_curve_tcp_peer = {"ncs-curve-tcp", CLIENT_CALLS, .publish = publish};
const peer ncs_borrowed_peer = {"ncs-borrowed", CLIENT_CALLS, .borrow = borrow,
                                .publish = publish_borrowed};
const peer ncs_borrowed_one_peer = {"ncs-borrowed-one", CLIENT_CALLS, .borrow = borrow,
                                    .publish = publish_borrowed};

const peer ncs_few_peer = {.name = "ncs-few", .start = start};
const peer c_peer = {.name = "c", .start = start};
const peer cpp_peer = {.name = "cpp", .start = start};
const peer python_peer = {.name = "python", .start = start};
const peer python_batch_peer = {.name = "python-batch", .start = start};
const peer java_peer = {.name = "java", .start = start};
