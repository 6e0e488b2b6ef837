/* Redis Streams with a sync before every reply, through hiredis. Commands go in long pipelines, so
 * that one sync covers many. */
#include <pthread.h>
#include <string.h>

#include "base/macros.h"
#include "bench/peers/peers.h"
#include "bench/peers/redis.h"

#define GROUP "group"

enum { PIPELINE = 2048, READ_COUNT = 8192, ACK_WORDS = 3 };

/* Rewrites of the log are off, as they would only slow the run. */
static const char configuration[] = "appendonly yes\n"
                                    "appendfsync always\n"
                                    "auto-aof-rewrite-percentage 0\n";

static redisContext *connection;
static size_t unanswered, in_pipeline;
static pthread_t reader;
static bool has_reader;
static atomic_bool closing;

static ncs_status start(bench_run *run) {
    return redis_start_server(run, configuration);
}

static ncs_status open_connection(const bench_run *run) {
    return redis_connect(run, &connection);
}

/* Sends what is queued, and takes replies until only `left` are owed. */
static ncs_status settle(size_t left) {
    ncs_status status = NCS_OK;
    for (int sent = 0; !status && !sent;)
        status = redis_checked(connection, redisBufferWrite(connection, &sent));
    for (; !status && unanswered > left; unanswered--) status = redis_take_reply(connection, NULL);
    return status;
}

static ncs_status queue_word(const char *word) {
    unanswered++;
    return redis_checked(connection, redisAppendCommandArgv(connection, 1, &word, NULL));
}

static ncs_status end_pipeline(size_t left) {
    ncs_status status = in_pipeline ? queue_word("EXEC") : NCS_OK;
    in_pipeline = 0;
    return status ? status : settle(left);
}

/* Each pipeline is a transaction: without that Redis syncs after each 16 KiB that it reads. Several
 * are under way, so the server never waits for the supplier. */
static ncs_status publish(const void *body, size_t size) {
    const char *words[] = {"XADD", BENCH_CHANNEL, "*", "b", body};
    const size_t sizes[] = {4, sizeof BENCH_CHANNEL - 1, 1, 1, size};
    ncs_status status = in_pipeline ? NCS_OK : queue_word("MULTI");
    if (!status)
        status = redis_checked(connection,
                               redisAppendCommandArgv(connection, COUNT_OF(words), words, sizes));
    if (status) return status;
    unanswered++;
    return ++in_pipeline < PIPELINE ? NCS_OK : end_pipeline(3 * (size_t)PIPELINE);
}

static ncs_status flush(void) {
    return end_pipeline(0);
}

/* The reply is [[stream, [[id, [field, body]], ...]]]. One XACK covers it all, and leaves with the
 * next read. */
static ncs_status handle_entries(const redisReply *reply, consumer_count *counter) {
    static const char *words[ACK_WORDS + READ_COUNT] = {"XACK", BENCH_CHANNEL, GROUP};
    const redisReply *entries = redis_item(redis_item(reply, 0), 1);
    int count = 0;
    for (const redisReply *entry; (entry = redis_item(entries, (size_t)count)); count++) {
        const redisReply *id = redis_item(entry, 0), *body = redis_item(redis_item(entry, 1), 1);
        if (!id || !body || count == READ_COUNT)
            return fail(NCS_PROTOCOL, "XREADGROUP gave a reply of another shape");
        count_body(counter, body->str, body->len);
        words[ACK_WORDS + count] = id->str;
    }
    if (count == 0) return NCS_OK;
    unanswered++;
    return redis_checked(connection,
                         redisAppendCommandArgv(connection, ACK_WORDS + count, words, NULL));
}

static void *read_entries(void *user) {
    consumer_count *counter = user;
    ncs_status status = NCS_OK;
    while (!status && !closing) {
        redisReply *reply = NULL;
        status = redis_checked(
            connection,
            redisAppendCommand(connection,
                               "XREADGROUP GROUP " GROUP
                               " consumer COUNT %d BLOCK 100 STREAMS " BENCH_CHANNEL " >",
                               READ_COUNT));
        if (!status) status = settle(0);
        if (!status) status = redis_take_reply(connection, &reply);
        if (!status) status = handle_entries(reply, counter);
        freeReplyObject(reply);
    }
    if (status) shared_fail(counter->shared, "%s", ncs_last_error());
    return NULL;
}

static ncs_status open_consumer(const bench_run *run, consumer_count *counter) {
    ncs_status status = open_connection(run);
    if (!status)
        status =
            redis_checked(connection, redisAppendCommand(connection, "XGROUP CREATE " BENCH_CHANNEL
                                                                     " " GROUP " $ MKSTREAM"));
    if (!status) status = redis_take_reply(connection, NULL);
    if (status) return status;
    int error = pthread_create(&reader, NULL, read_entries, counter);
    has_reader = error == 0;
    return error ? fail(NCS_SYSTEM, "cannot start a thread: %s", strerror(error)) : NCS_OK;
}

static void close_connection(void) {
    closing = true;
    if (has_reader) pthread_join(reader, NULL);
    redisFree(connection);
}

const peer redis_streams_peer = {
    .name = "redis-streams",
    .start = start,
    .open_supplier = open_connection,
    .publish = publish,
    .flush = flush,
    .open_consumer = open_consumer,
    .close = close_connection,
};
