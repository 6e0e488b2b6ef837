/* ncservice, through the public API with the defaults for all that a case does not set. */
#include <errno.h>
#include <inttypes.h>
#include <ncs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "bench/peer.h"

#define TYPE_NAME "bench.Opaque"

/* Twice what the service needs for an event in an ordered backlog, besides its body. */
enum { EVENT_ALLOWANCE = 512 };

static ncs_client *client;
static ncs_supplier *supplier;
static ncs_type *type;

static ncs_status start_daemon(trial *run, const char *name, const char *const *arguments,
                               process **daemon) {
    ncs_status status = crew_exec(&run->crew, name, arguments, daemon);
    return status ? status : crew_await_output(&run->crew, *daemon, "\nready", NULL, 0);
}

static ncs_status write_tree(const trial *run, char tree[PATH_MAX]) {
    char path[PATH_MAX];
    snprintf(tree, PATH_MAX, "%s/cdb", run->crew.folder);
    snprintf(path, sizeof path, "%s/cdb/channels", run->crew.folder);
    if (mkdir(tree, 0700) != 0 || mkdir(path, 0700) != 0)
        return fail(NCS_SYSTEM, "cannot make %s: %s", path, strerror(errno));
    return crew_write_file(&run->crew, "cdb/channels/" BENCH_CHANNEL ".yaml", run->load->settings,
                           path);
}

static ncs_status start_service(trial *run) {
    const scenario *load = run->load;
    char program[PATH_MAX], data[PATH_MAX], tree[PATH_MAX], memory[32];
    snprintf(program, sizeof program, "%s/ncservice", run->options->programs);
    snprintf(data, sizeof data, "%s/data", run->crew.folder);
    snprintf(memory, sizeof memory, "%" PRIu64,
             256 * MIB + load->events * (load->body_size + EVENT_ALLOWANCE));
    const char *plain[] = {program, "--naming", run->endpoint, "--data", data, NULL};
    const char *configured[] = {program, "--naming", run->endpoint, "--data", data,
                                "--cdb", tree,       "--memory",    memory,   NULL};
    ncs_status status = load->settings ? write_tree(run, tree) : NCS_OK;
    process *daemon = NULL;
    return status ? status
                  : start_daemon(run, "ncservice", load->settings ? configured : plain, &daemon);
}

static ncs_status start(trial *run) {
    char naming_path[PATH_MAX];
    snprintf(naming_path, sizeof naming_path, "%s/ncnaming", run->options->programs);
    snprintf(run->version, sizeof run->version, "ncservice %s", ncs_version());
    unsetenv("NCS_CDB"); /* the user's own settings are not the defaults */

    const char *naming[] = {naming_path, "--listen", "tcp://127.0.0.1:*", NULL};
    process *daemon = NULL;
    ncs_status status = start_daemon(run, "ncnaming", naming, &daemon);
    if (status) return status;
    status =
        crew_await_output(&run->crew, daemon, "listening on ", run->endpoint, sizeof run->endpoint);
    return status ? status : start_service(run);
}

static ncs_status open_supplier(const trial *run) {
    ncs_status status = ncs_client_open(run->endpoint, NULL, &client);
    if (!status) status = ncs_type_opaque(TYPE_NAME, &type);
    return status ? status : ncs_supplier_open(client, BENCH_CHANNEL, NULL, &supplier);
}

static ncs_status publish(const void *body, size_t size) {
    return ncs_publish_bytes(supplier, type, body, size, NULL);
}

static ncs_status flush(void) {
    return ncs_flush(supplier, PEER_TIMEOUT_MS);
}

static void on_event(const ncs_event *event, void *counter) {
    size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    tally_count(counter, body, size);
}

static void on_loss(const ncs_loss *loss, void *shared) {
    board_fail(shared, "a consumer was told of a loss: %s", loss->message);
}

static ncs_status open_consumer(const trial *run, tally *counter) {
    ncs_consumer_options options = {
        .size = sizeof options, .on_loss = on_loss, .user = counter->board};
    ncs_consumer *consumer = NULL;
    ncs_status status = ncs_client_open(run->endpoint, NULL, &client);
    if (!status) status = ncs_consumer_open(client, BENCH_CHANNEL, &options, &consumer);
    if (!status) status = ncs_subscribe_bytes(consumer, TYPE_NAME, on_event, counter, NULL);
    return status ? status : ncs_consumer_ready(consumer);
}

static void close_client(void) {
    ncs_client_close(&client);
    ncs_type_release(&type);
}

const peer ncs_peer = {
    .name = "ncs",
    .start = start,
    .open_supplier = open_supplier,
    .publish = publish,
    .flush = flush,
    .open_consumer = open_consumer,
    .close = close_client,
};
