/* NATS core, through libnats, tuned for the case at hand. */
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "bench/harness/mount.h"
#include "bench/peers/nats.h"
#include "bench/peers/peers.h"

enum { IO_BUFFER_SIZE = 256 * 1024, BATCH_SIZE = 64 * 1024 };

/* Port -1 is any free one. max_pending is raised so that the server neither stalls the supplier nor
 * drops a consumer as slow. */
static const char configuration[] = "host: 127.0.0.1\n"
                                    "port: -1\n"
                                    "max_payload: 8MB\n"
                                    "max_pending: 1GB\n";

static natsConnection *connection;
static natsSubscription *subscription;
static uint8_t batch[BATCH_SIZE];
static size_t batched;

ncs_status nats_checked(natsStatus status, const char *action) {
    if (status == NATS_OK) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot %s: %s", action, natsStatus_GetText(status));
}

ncs_status nats_start_server(bench_run *run, const char *more) {
    char text[sizeof configuration + PATH_MAX];
    snprintf(text, sizeof text, "%s%s", configuration, more);
    char path[PATH_MAX];
    char release[32];
    char port[8];
    const char *arguments[] = {"nats-server", "--config", path, NULL};
    supervisor *children = &run->children;
    char name[32];
    snprintf(name, sizeof name, "nats-server-%zu", children->count);
    ncs_status status = supervisor_write_file(children, name, text, path);
    if (!status) status = supervisor_exec(children, name, arguments, &run->server);
    if (!status)
        status = supervisor_await_output(children, run->server, "Server is ready", NULL, 0);
    if (!status)
        status =
            supervisor_await_output(children, run->server, "Version:", release, sizeof release);
    if (!status)
        status = supervisor_await_output(children, run->server, "on 127.0.0.1:", port, sizeof port);
    if (status) return status;
    snprintf(run->endpoint, sizeof run->endpoint, "nats://127.0.0.1:%s", port);
    snprintf(run->version, sizeof run->version, "nats-server %s, libnats %s", release,
             nats_GetVersion());
    return NCS_OK;
}

static ncs_status start(bench_run *run) {
    return nats_start_server(run, "");
}

static void on_error(natsConnection *from, natsSubscription *on, natsStatus status, void *shared) {
    (void)from;
    (void)on;
    shared_fail(shared, "libnats reports: %s", natsStatus_GetText(status));
}

ncs_status nats_connect(const bench_run *run, natsConnection **opened) {
    natsOptions *options = NULL;
    natsStatus status = natsOptions_Create(&options);
    if (!status) status = natsOptions_SetURL(options, run->endpoint);
    if (!status) status = natsOptions_SetIOBufSize(options, IO_BUFFER_SIZE);
    if (!status) status = natsOptions_SetSendAsap(options, run->load->rate != 0);
    if (!status && run->shared)
        status = natsOptions_SetErrorHandler(options, on_error, run->shared);
    if (!status) status = natsConnection_Connect(opened, options);
    natsOptions_Destroy(options);
    return nats_checked(status, "connect");
}

static ncs_status open_connection(const bench_run *run) {
    return nats_connect(run, &connection);
}

static ncs_status publish(const void *body, size_t size) {
    return nats_checked(natsConnection_Publish(connection, BENCH_CHANNEL, body, (int)size),
                        "publish");
}

static ncs_status flush(void) {
    return nats_checked(natsConnection_FlushTimeout(connection, PEER_TIMEOUT_MS), "flush");
}

static void on_message(natsConnection *from, natsSubscription *on, natsMsg *message,
                       void *counter) {
    (void)from;
    (void)on;
    count_body(counter, natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
    natsMsg_Destroy(message);
}

static void on_mount(natsConnection *from, natsSubscription *on, natsMsg *message, void *counter) {
    (void)from;
    (void)on;
    mount_take(counter, natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
    natsMsg_Destroy(message);
}

/* A batch is bodies end to end, as they all have one size. */
static void on_batch(natsConnection *from, natsSubscription *on, natsMsg *message, void *user) {
    (void)from;
    (void)on;
    consumer_count *counter = user;
    const char *bodies = natsMsg_GetData(message);
    size_t size = (size_t)natsMsg_GetDataLength(message), each = counter->shared->body_size;
    for (size_t at = 0; at < size; at += each)
        count_body(counter, bodies + at, MIN(each, size - at));
    natsMsg_Destroy(message);
}

static ncs_status open_consumer(const bench_run *run, consumer_count *counter) {
    ncs_status status = open_connection(run);
    if (status) return status;
    natsMsgHandler handler = run->peer == &nats_batched_peer ? on_batch
                             : run->load->typed              ? on_mount
                                                             : on_message;
    natsStatus result =
        natsConnection_Subscribe(&subscription, connection, BENCH_CHANNEL, handler, counter);
    if (!result)
        result = natsSubscription_SetPendingLimits(subscription, NATS_NO_LIMIT, NATS_NO_LIMIT);
    return result ? nats_checked(result, "subscribe") : flush();
}

static void on_request(natsConnection *from, natsSubscription *on, natsMsg *message, void *shared) {
    (void)on;
    natsStatus status = natsConnection_Publish(
        from, natsMsg_GetReply(message), natsMsg_GetData(message), natsMsg_GetDataLength(message));
    if (status) shared_fail(shared, "cannot reply: %s", natsStatus_GetText(status));
    natsMsg_Destroy(message);
}

static ncs_status open_responder(const bench_run *run) {
    ncs_status status = open_connection(run);
    if (status) return status;
    natsStatus result =
        natsConnection_Subscribe(&subscription, connection, BENCH_CHANNEL, on_request, run->shared);
    return result ? nats_checked(result, "subscribe") : flush();
}

static ncs_status request(const void *body, size_t size, consumer_count *counter) {
    natsMsg *reply = NULL;
    natsStatus status =
        natsConnection_Request(&reply, connection, BENCH_CHANNEL, body, (int)size, PEER_TIMEOUT_MS);
    if (!status) on_message(connection, NULL, reply, counter);
    return nats_checked(status, "make a request");
}

static void close_connection(void) {
    natsSubscription_Destroy(subscription);
    natsConnection_Destroy(connection);
}

const peer nats_peer = {
    .name = "nats",
    .needs_window = true,
    .start = start,
    .open_supplier = open_connection,
    .publish = publish,
    .flush = flush,
    .open_consumer = open_consumer,
    .open_responder = open_responder,
    .request = request,
    .close = close_connection,
};

static ncs_status send_batch(void) {
    size_t size = batched;
    batched = 0;
    return size ? publish(batch, size) : NCS_OK;
}

/* For bodies no larger than a batch. */
static ncs_status add_to_batch(const void *body, size_t size) {
    memcpy(batch + batched, body, size);
    batched += size;
    return batched + size > BATCH_SIZE ? send_batch() : NCS_OK;
}

static ncs_status flush_batch(void) {
    ncs_status status = send_batch();
    return status ? status : flush();
}

/* The control: what NATS does when the program batches by hand. */
const peer nats_batched_peer = {
    .name = "nats-batched",
    .needs_window = true,
    .start = start,
    .open_supplier = open_connection,
    .publish = add_to_batch,
    .flush = flush_batch,
    .open_consumer = open_consumer,
    .close = close_connection,
};
