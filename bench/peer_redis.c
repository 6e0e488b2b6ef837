/* Redis Streams with a sync before every reply, through hiredis. Commands go in long pipelines, so
 * that one sync covers many. */
#include <errno.h>
#include <hiredis/hiredis.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "bench/peer.h"
#include "bench/ports.h"

#define GROUP "group"

enum { PIPELINE = 2048, READ_COUNT = 8192, ACK_WORDS = 3 };

/* Snapshots and rewrites of the log are off, as they would only slow the run. */
#define CONFIGURATION                                                                              \
    "bind 127.0.0.1\n"                                                                             \
    "port %s\n"                                                                                    \
    "dir \"%s\"\n"                                                                                 \
    "appendonly yes\n"                                                                             \
    "appendfsync always\n"                                                                         \
    "auto-aof-rewrite-percentage 0\n"                                                              \
    "save \"\"\n"

static redisContext *connection;
static size_t unanswered, in_pipeline;
static pthread_t reader;
static bool has_reader;
static atomic_bool closing;

static ncs_status start(trial *run) {
    char text[PATH_MAX], path[PATH_MAX], release[32];
    const char *arguments[] = {"redis-server", path, NULL};
    crew *team = &run->crew;
    process *server = NULL;
    int port = 0;
    ncs_status status = ports_find(&port, 1);
    if (status) return status;
    snprintf(run->endpoint, sizeof run->endpoint, "%d", port);
    snprintf(text, sizeof text, CONFIGURATION, run->endpoint, team->folder);
    status = crew_write_file(team, "redis.conf", text, path);
    if (!status) status = crew_exec(team, "redis-server", arguments, &server);
    if (!status) status = crew_await_output(team, server, "Ready to accept", NULL, 0);
    if (!status) status = crew_await_output(team, server, "version=", release, sizeof release);
    if (status) return status;
    snprintf(run->version, sizeof run->version, "redis-server %.*s, hiredis %d.%d.%d",
             (int)strcspn(release, ","), release, HIREDIS_MAJOR, HIREDIS_MINOR, HIREDIS_PATCH);
    return NCS_OK;
}

static ncs_status checked(int result) {
    return result == REDIS_OK ? NCS_OK : fail(NCS_SYSTEM, "hiredis: %s", connection->errstr);
}

static ncs_status open_connection(const trial *run) {
    connection = redisConnect("127.0.0.1", (int)strtol(run->endpoint, NULL, 10));
    return connection ? checked(connection->err) : fail_memory();
}

/* The caller frees *reply, if it asked for it. */
static ncs_status take_reply(redisReply **reply) {
    void *taken = NULL;
    ncs_status status = checked(redisGetReply(connection, &taken));
    if (status) return status;
    redisReply *answer = taken;
    if (answer->type == REDIS_REPLY_ERROR) status = fail(NCS_SYSTEM, "Redis: %s", answer->str);
    if (reply && !status)
        *reply = answer;
    else
        freeReplyObject(answer);
    return status;
}

/* Sends what is queued, and takes replies until only `left` are owed. */
static ncs_status settle(size_t left) {
    ncs_status status = NCS_OK;
    for (int sent = 0; !status && !sent;) status = checked(redisBufferWrite(connection, &sent));
    for (; !status && unanswered > left; unanswered--) status = take_reply(NULL);
    return status;
}

static ncs_status queue_word(const char *word) {
    unanswered++;
    return checked(redisAppendCommandArgv(connection, 1, &word, NULL));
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
        status = checked(redisAppendCommandArgv(connection, COUNT_OF(words), words, sizes));
    if (status) return status;
    unanswered++;
    return ++in_pipeline < PIPELINE ? NCS_OK : end_pipeline(3 * (size_t)PIPELINE);
}

static ncs_status flush(void) {
    return end_pipeline(0);
}

static const redisReply *item(const redisReply *list, size_t index) {
    bool has = list && list->type == REDIS_REPLY_ARRAY && index < list->elements;
    return has ? list->element[index] : NULL;
}

/* The reply is [[stream, [[id, [field, body]], ...]]]. One XACK covers it all, and leaves with the
 * next read. */
static ncs_status handle_entries(const redisReply *reply, tally *counter) {
    static const char *words[ACK_WORDS + READ_COUNT] = {"XACK", BENCH_CHANNEL, GROUP};
    const redisReply *entries = item(item(reply, 0), 1);
    int count = 0;
    for (const redisReply *entry; (entry = item(entries, (size_t)count)); count++) {
        const redisReply *id = item(entry, 0), *body = item(item(entry, 1), 1);
        if (!id || !body || count == READ_COUNT)
            return fail(NCS_PROTOCOL, "XREADGROUP gave a reply of another shape");
        tally_count(counter, body->str, body->len);
        words[ACK_WORDS + count] = id->str;
    }
    if (count == 0) return NCS_OK;
    unanswered++;
    return checked(redisAppendCommandArgv(connection, ACK_WORDS + count, words, NULL));
}

static void *read_entries(void *user) {
    tally *counter = user;
    ncs_status status = NCS_OK;
    while (!status && !closing) {
        redisReply *reply = NULL;
        status = checked(redisAppendCommand(
            connection,
            "XREADGROUP GROUP " GROUP " consumer COUNT %d BLOCK 100 STREAMS " BENCH_CHANNEL " >",
            READ_COUNT));
        if (!status) status = settle(0);
        if (!status) status = take_reply(&reply);
        if (!status) status = handle_entries(reply, counter);
        freeReplyObject(reply);
    }
    if (status) board_fail(counter->board, "%s", ncs_last_error());
    return NULL;
}

static ncs_status open_consumer(const trial *run, tally *counter) {
    ncs_status status = open_connection(run);
    if (!status)
        status = checked(
            redisAppendCommand(connection, "XGROUP CREATE " BENCH_CHANNEL " " GROUP " $ MKSTREAM"));
    if (!status) status = take_reply(NULL);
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

const peer redis_peer = {
    .name = "redis",
    .suits = peer_suits_stores,
    .shortened_by = 16,
    .start = start,
    .open_supplier = open_connection,
    .publish = publish,
    .flush = flush,
    .open_consumer = open_consumer,
    .close = close_connection,
};
