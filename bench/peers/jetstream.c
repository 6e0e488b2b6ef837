/* NATS JetStream with file storage: asynchronous publishing, and a durable consumer that is pushed
 * its messages and acknowledges many at once. */
#include <stdio.h>

#include "bench/peers/nats.h"
#include "bench/peers/peers.h"

/* Windows a quarter as large, or several times larger, were no faster. */
enum { PUBLISH_WINDOW = 4096, DELIVERY_WINDOW = 8192, ACKNOWLEDGE_EVERY = 1024 };

static natsConnection *connection;
static jsCtx *context;
static natsSubscription *subscription;

static ncs_status start(bench_run *run) {
    char more[PATH_MAX];
    snprintf(more, sizeof more, "jetstream { store_dir: \"%s\" }\n", run->children.folder);
    return nats_start_server(run, more);
}

static void on_refusal(jsCtx *from, jsPubAckErr *error, void *shared) {
    (void)from;
    shared_fail(shared, "JetStream did not store a message: %s", error->ErrText);
}

static ncs_status open_context(const bench_run *run) {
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

static ncs_status publish(const void *body, size_t size) {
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
    count_body(counter, natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
    if (counter->received % ACKNOWLEDGE_EVERY == 0 || counter->received == counter->shared->total) {
        natsStatus status = natsMsg_Ack(message, NULL);
        if (status)
            shared_fail(counter->shared, "cannot acknowledge: %s", natsStatus_GetText(status));
    }
    natsMsg_Destroy(message);
}

static ncs_status add_stream(void) {
    jsStreamConfig stream;
    jsStreamConfig_Init(&stream);
    stream.Name = BENCH_CHANNEL; /* which is then its subject too */
    stream.Storage = js_FileStorage;
    return nats_checked(js_AddStream(NULL, context, &stream, NULL, NULL), "add the stream");
}

static ncs_status open_consumer(const bench_run *run, consumer_count *counter) {
    ncs_status status = open_context(run);
    if (!status) status = add_stream();
    if (status) return status;
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.ManualAck = true;
    options.Config.Durable = "consumer";
    options.Config.AckPolicy = js_AckAll;
    options.Config.MaxAckPending = DELIVERY_WINDOW;
    natsStatus result = js_Subscribe(&subscription, context, BENCH_CHANNEL, on_message, counter,
                                     NULL, &options, NULL);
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
