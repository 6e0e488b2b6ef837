/* NATS JetStream with file storage: asynchronous publishing, and a durable consumer that is pushed
 * its messages and acknowledges many at once. A replicated case has three servers. In a case of
 * fail-over, both sides confirm each message and try again soon. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "bench/harness/mount.h"
#include "bench/harness/ports.h"
#include "bench/peers/nats.h"
#include "bench/peers/peers.h"

/* Windows a quarter as large, or several times larger, were no faster. */
enum { PUBLISH_WINDOW = 4096, DELIVERY_WINDOW = 8192, ACKNOWLEDGE_EVERY = 1024 };

enum { REPLICAS = 3, ATTEMPT_MS = 50, RETRY_MS = 10, SETUP_ATTEMPT_MS = 1000 };

#define ROUTE "\"nats://127.0.0.1:%d\""
#define MEMBER                                                                                     \
    "server_name: n%d\n"                                                                           \
    "jetstream { store_dir: \"%s/%d\" }\n"                                                         \
    "cluster { name: bench, listen: \"127.0.0.1:%d\", routes: [" ROUTE ", " ROUTE "] }\n"

static const scenario *load;
static natsConnection *connection;
static jsCtx *context;
static natsSubscription *subscription;

static void on_refusal(jsCtx *from, jsPubAckErr *error, void *shared) {
    (void)from;
    shared_fail(shared, "JetStream did not store a message: %s", error->ErrText);
}

static ncs_status open_context(const bench_run *run) {
    load = run->load;
    ncs_status status = nats_connect(run, &connection);
    if (status) return status;
    jsOptions options;
    jsOptions_Init(&options);
    options.PublishAsync.MaxPending = PUBLISH_WINDOW;
    options.PublishAsync.StallWait = PEER_TIMEOUT_MS;
    options.PublishAsync.ErrHandler = on_refusal;
    options.PublishAsync.ErrHandlerClosure = run->shared;
    return nats_checked(natsConnection_JetStream(&context, connection, &options), "use JetStream");
}

/* The id lets the server drop a message that it has already stored. */
static ncs_status publish_until_stored(const void *body, size_t size) {
    static uint64_t count;
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, ++count);
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.MsgId = id;
    options.MaxWait = ATTEMPT_MS;
    while (js_Publish(NULL, context, BENCH_CHANNEL, body, (int)size, &options, NULL))
        nats_Sleep(RETRY_MS);
    return NCS_OK;
}

static ncs_status publish(const void *body, size_t size) {
    if (load->fault) return publish_until_stored(body, size);
    return nats_checked(js_PublishAsync(context, BENCH_CHANNEL, body, (int)size, NULL), "publish");
}

static ncs_status flush(void) {
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.MaxWait = PEER_TIMEOUT_MS;
    return nats_checked(js_PublishAsyncComplete(context, &options), "flush");
}

static void on_message(natsConnection *from, natsSubscription *on, natsMsg *message, void *user) {
    (void)from;
    (void)on;
    consumer_count *counter = user;
    (load->typed ? mount_take : count_body)(counter, natsMsg_GetData(message),
                                            (size_t)natsMsg_GetDataLength(message));
    if (counter->received % ACKNOWLEDGE_EVERY == 0 || counter->received == counter->shared->total) {
        natsStatus status = natsMsg_Ack(message, NULL);
        if (status)
            shared_fail(counter->shared, "cannot acknowledge: %s", natsStatus_GetText(status));
    }
    natsMsg_Destroy(message);
}

/* A new leader may repeat messages, or send some before an earlier one that was lost on its way.
 * Those that come too early are left to come again. */
static void on_message_in_any_order(natsConnection *from, natsSubscription *on, natsMsg *message,
                                    void *user) {
    (void)from;
    (void)on;
    consumer_count *counter = user;
    stamp head;
    memcpy(&head, natsMsg_GetData(message), sizeof head);
    if (head.sequence == counter->received) count_sequence(counter, head.sequence);
    if (head.sequence < counter->received) natsMsg_Ack(message, NULL);
    natsMsg_Destroy(message);
}

static ncs_status add_stream(jsStreamInfo **added) {
    jsStreamConfig stream;
    jsStreamConfig_Init(&stream);
    stream.Name = BENCH_CHANNEL; /* which is then its subject too */
    stream.Storage = js_FileStorage;
    stream.Replicas = load->replicated ? REPLICAS : 1;
    jsOptions options;
    jsOptions_Init(&options);
    if (load->replicated) options.Wait = SETUP_ATTEMPT_MS;
    return nats_checked(js_AddStream(added, context, &stream, &options, NULL), "add the stream");
}

/* In a process of its own, as libnats starts threads. It tries until the servers have elected their
 * leaders, and then sleeps until the run is over. */
static ncs_status report_leader(void *run) {
    ncs_status status = open_context(run);
    if (status) return status;
    jsStreamInfo *stream = NULL;
    while (add_stream(&stream) || !stream->Cluster || !stream->Cluster->Leader) {
        jsStreamInfo_Destroy(stream);
        stream = NULL;
        nats_Sleep(ATTEMPT_MS);
    }
    natsConnection_Close(connection);
    dprintf(STDOUT_FILENO, "led by %s\n", stream->Cluster->Leader);
    for (;;) pause();
}

/* Clients use the stream's leader, which saves a hop. If that is to fail they use another server,
 * which saves them noticing and reconnecting. */
static ncs_status start_cluster(bench_run *run) {
    int ports[REPLICAS];
    process *servers[REPLICAS];
    char endpoints[REPLICAS][sizeof run->endpoint], more[PATH_MAX], name[8];
    ncs_status status = ports_find(ports, REPLICAS);
    for (int i = 0; !status && i < REPLICAS; i++) {
        snprintf(more, sizeof more, MEMBER, i, run->children.folder, i, ports[i],
                 ports[(i + 1) % REPLICAS], ports[(i + 2) % REPLICAS]);
        status = nats_start_server(run, more);
        servers[i] = run->server;
        memcpy(endpoints[i], run->endpoint, sizeof run->endpoint);
    }
    const process *reporter = &run->children.members[run->children.count];
    if (!status)
        status = supervisor_fork(&run->children, "stream", ROLE_SERVER, report_leader, run);
    if (!status)
        status = supervisor_await_output(&run->children, reporter, "led by n", name, sizeof name);
    if (status) return status;
    int leader = name[0] - '0';
    run->server = servers[leader];
    memcpy(run->endpoint, endpoints[(leader + (run->load->fault != 0)) % REPLICAS],
           sizeof run->endpoint);
    return NCS_OK;
}

static ncs_status start(bench_run *run) {
    if (run->load->replicated) return start_cluster(run);
    char more[PATH_MAX];
    snprintf(more, sizeof more, "jetstream { store_dir: \"%s\" }\n", run->children.folder);
    return nats_start_server(run, more);
}

static ncs_status open_consumer(const bench_run *run, consumer_count *counter) {
    ncs_status status = open_context(run);
    if (!status && !load->replicated) status = add_stream(NULL);
    if (status) return status;
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.ManualAck = true;
    options.Config.Durable = "consumer";
    options.Config.AckPolicy = js_AckAll;
    options.Config.MaxAckPending = DELIVERY_WINDOW;
    if (load->fault) options.Config.AckWait = ATTEMPT_MS * MILLISECOND;
    natsMsgHandler handler = load->fault ? on_message_in_any_order : on_message;
    natsStatus result =
        js_Subscribe(&subscription, context, BENCH_CHANNEL, handler, counter, NULL, &options, NULL);
    if (!result)
        result = natsSubscription_SetPendingLimits(subscription, NATS_NO_LIMIT, NATS_NO_LIMIT);
    return nats_checked(result, "subscribe");
}

static void close_context(void) {
    natsSubscription_Destroy(subscription);
    jsCtx_Destroy(context);
    natsConnection_Destroy(connection);
}

const peer jetstream_peer = {
    .name = "jetstream",
    .start = start,
    .open_supplier = open_context,
    .publish = publish,
    .flush = flush,
    .open_consumer = open_consumer,
    .close = close_context,
};
