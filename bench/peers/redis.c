/* Starting Redis, and reading its replies. */
#include "bench/peers/redis.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/harness/peer.h"
#include "bench/harness/ports.h"

/* Snapshots are off, as they would only slow the run. */
#define CONFIGURATION "bind 127.0.0.1\nport %s\ndir \"%s\"\nsave \"\"\n%s%s"

/* It lies in the run's folder. */
#define SOCKET_FILE "redis.sock"

static bool uses_socket_file(const bench_run *run) {
    return strcmp(run->peer->name, REDIS_UNIX) == 0;
}

ncs_status redis_start_server(bench_run *run, const char *more) {
    char text[PATH_MAX], path[PATH_MAX], release[32];
    const char *arguments[] = {"redis-server", path, NULL};
    supervisor *children = &run->children;
    process *server = NULL;
    int port = 0;
    ncs_status status = ports_find(&port, 1);
    if (status) return status;
    snprintf(run->endpoint, sizeof run->endpoint, "%d", port);
    snprintf(text, sizeof text, CONFIGURATION, run->endpoint, children->folder, more,
             uses_socket_file(run) ? "unixsocket " SOCKET_FILE "\n" : "");
    status = supervisor_write_file(children, "redis.conf", text, path);
    if (!status) status = supervisor_exec(children, "redis-server", arguments, &server);
    if (!status) status = supervisor_await_output(children, server, "Ready to accept", NULL, 0);
    if (!status)
        status = supervisor_await_output(children, server, "version=", release, sizeof release);
    if (status) return status;
    snprintf(run->version, sizeof run->version, "redis-server %.*s, hiredis %d.%d.%d",
             (int)strcspn(release, ","), release, HIREDIS_MAJOR, HIREDIS_MINOR, HIREDIS_PATCH);
    return NCS_OK;
}

ncs_status redis_checked(const redisContext *connection, int result) {
    return result == REDIS_OK ? NCS_OK : fail(NCS_SYSTEM, "hiredis: %s", connection->errstr);
}

ncs_status redis_connect(const bench_run *run, redisContext **opened) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" SOCKET_FILE, run->children.folder);
    *opened = uses_socket_file(run)
                  ? redisConnectUnix(path)
                  : redisConnect("127.0.0.1", (int)strtol(run->endpoint, NULL, 10));
    if (!*opened) return fail_memory();
    if ((*opened)->err) return redis_checked(*opened, REDIS_ERR);
    (*opened)->reader->maxbuf = 0; /* keeps its buffer between large replies */
    return NCS_OK;
}

ncs_status redis_take_reply(redisContext *connection, redisReply **reply) {
    void *taken = NULL;
    ncs_status status = redis_checked(connection, redisGetReply(connection, &taken));
    if (status) return status;
    redisReply *answer = taken;
    if (answer->type == REDIS_REPLY_ERROR) status = fail(NCS_SYSTEM, "Redis: %s", answer->str);
    if (reply && !status)
        *reply = answer;
    else
        freeReplyObject(answer);
    return status;
}

const redisReply *redis_item(const redisReply *list, size_t index) {
    bool has = list && list->type == REDIS_REPLY_ARRAY && index < list->elements;
    return has ? list->element[index] : NULL;
}
