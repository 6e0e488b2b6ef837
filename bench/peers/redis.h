/* What the Redis peers share. */
#ifndef BENCH_PEERS_REDIS_H
#define BENCH_PEERS_REDIS_H

#include <hiredis/hiredis.h>

#include "bench/harness/run.h"

/* The name of the peer that connects through a Unix socket. */
#define REDIS_UNIX "redis-unix"

/* As a peer's `start`, with more lines for the server's configuration. */
ncs_status redis_start_server(bench_run *run, const char *more);

ncs_status redis_connect(const bench_run *run, redisContext **opened);
ncs_status redis_checked(const redisContext *connection, int result);

/* The caller frees *reply, if it asked for it. */
ncs_status redis_take_reply(redisContext *connection, redisReply **reply);

/* NULL unless `list` is an array with such an item. */
const redisReply *redis_item(const redisReply *list, size_t index);

#endif
