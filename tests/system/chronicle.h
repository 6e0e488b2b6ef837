/* Numbered traffic through a cluster, and a check of all that became of it.
 *
 * Several suppliers publish on the persistent channel "fridge", to a durable consumer, a plain one,
 * a durable one on a pattern, a durable one that retries some events and rejects others, and a
 * group of two that retries some jobs. One publishes on the best-effort channel "weather", and one
 * makes requests of a responder on the persistent channel "mount". Each has its own client.
 *
 * The lease is 2 s. With CLUSTER_DEFAULTS=1 it and the clients' checks are the defaults instead, so
 * that the times printed are those of a real site. */
#ifndef TESTS_SYSTEM_CHRONICLE_H
#define TESTS_SYSTEM_CHRONICLE_H

#include "tests/system/cluster.h"

typedef struct chronicle chronicle;

/* Configures and starts a new cluster, setting its flags, and returns once events flow. */
chronicle *chronicle_start(cluster *c);

/* Waits until every consumer has handled an event that each of its suppliers published after this
 * call and a new request has been answered, and prints how long after `since`, by now_ms, that was.
 */
void chronicle_await_flow(chronicle *log, const char *fault, int64_t since);

/* Checks that nothing published from now on is accepted on "fridge" while `over` is awaited, nor on
 * either channel for a while after that. */
void chronicle_expect_standstill(chronicle *log, bool (*over)(cluster *c));

/* Stops the suppliers, and checks the whole history. Others may have published only samples
 * numbered 0. */
void chronicle_finish(chronicle *log);

#endif
