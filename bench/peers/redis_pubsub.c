/* Redis pub/sub, through hiredis. The supplier turns replies off, and pipelines unless the case has
 * a rate. */
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "base/macros.h"
#include "bench/peers/peers.h"
#include "bench/peers/redis.h"

enum { PIPELINE_SIZE = 64 * 1024 };

static redisContext *connection;
static size_t queued, pipeline_size;
static pthread_t reader;
static bool has_reader;
static atomic_bool closing;

static ncs_status start(bench_run *run) {
    return redis_start_server(run, "client-output-buffer-limit pubsub 0 0 0\n");
}

static ncs_status queue(const char *command) {
    return redis_checked(connection, redisAppendCommand(connection, command));
}

static ncs_status open_supplier(const bench_run *run) {
    pipeline_size = run->load->rate ? 0 : PIPELINE_SIZE;
    ncs_status status = redis_connect(run, &connection);
    return status ? status : queue("CLIENT REPLY OFF");
}

static ncs_status publish(const void *body, size_t size) {
    const char *words[] = {"PUBLISH", BENCH_CHANNEL, body};
    const size_t sizes[] = {sizeof "PUBLISH" - 1, sizeof BENCH_CHANNEL - 1, size};
    int result = redisAppendCommandArgv(connection, COUNT_OF(words), words, sizes);
    queued += size;
    if (queued >= pipeline_size) {
        for (int sent = 0; result == REDIS_OK && !sent;)
            result = redisBufferWrite(connection, &sent);
        queued = 0;
    }
    return redis_checked(connection, result);
}

static ncs_status flush(void) {
    ncs_status status = queue("CLIENT REPLY ON");
    if (!status) status = queue("CLIENT REPLY OFF");
    return status ? status : redis_take_reply(connection, NULL);
}

/* Each is ["message", channel, body]. */
static void *read_messages(void *user) {
    consumer_count *counter = user;
    redisReply *reply = NULL;
    while (!redis_take_reply(connection, &reply)) {
        const redisReply *body = redis_item(reply, 2);
        count_body(counter, body ? body->str : "", body ? body->len : 0);
        freeReplyObject(reply);
    }
    if (!closing) shared_fail(counter->shared, "%s", ncs_last_error());
    return NULL;
}

static ncs_status open_consumer(const bench_run *run, consumer_count *counter) {
    ncs_status status = redis_connect(run, &connection);
    if (!status) status = queue("SUBSCRIBE " BENCH_CHANNEL);
    if (!status) status = redis_take_reply(connection, NULL);
    if (status) return status;
    int error = pthread_create(&reader, NULL, read_messages, counter);
    has_reader = error == 0;
    return error ? fail(NCS_SYSTEM, "cannot start a thread: %s", strerror(error)) : NCS_OK;
}

static void close_connection(void) {
    closing = true;
    shutdown(connection->fd, SHUT_RDWR);
    if (has_reader) pthread_join(reader, NULL);
    redisFree(connection);
}

const peer redis_peer = {
    .name = "redis",
    .needs_window = true,
    .start = start,
    .open_supplier = open_supplier,
    .publish = publish,
    .flush = flush,
    .open_consumer = open_consumer,
    .close = close_connection,
};

const peer redis_unix_peer = {
    .name = REDIS_UNIX,
    .needs_window = true,
    .start = start,
    .open_supplier = open_supplier,
    .publish = publish,
    .flush = flush,
    .open_consumer = open_consumer,
    .close = close_connection,
};
