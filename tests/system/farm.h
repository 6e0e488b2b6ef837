/* What the tests of load-balanced groups share. Their channel is "jobs", their group is "farm", and
 * a job is a sample. */
#ifndef TESTS_SYSTEM_FARM_H
#define TESTS_SYSTEM_FARM_H

#include "tests/system/harness.h"

#define STRICT_FARM "Groups:\n  farm: {}\n"
#define LAX_FARM "Groups:\n  farm:\n    Lax: true\n"

/* Each has a client of its own. */
typedef struct worker {
    ncs_consumer *consumer;
    recorder *seen; /* with its client's log */
} worker;

/* Configures the channel, starts the site, and gives a supplier that can await the group's workers.
 * `flags` are the service's, and NULL on a local site. */
ncs_supplier *farm_start(site *s, const char *yaml, const char *const *flags);

/* A ready worker that records its jobs. A `capacity` of 0 is the default. */
worker farm_hire(site *s, const char *name, uint32_t capacity);

/* The same, but its jobs are taken with worker_take. */
worker farm_hire_polled(site *s, const char *name, uint32_t capacity);

/* The same with the name, group, prefetch, max_events and polled of `own`. `filter` may be NULL. */
worker farm_hire_with(site *s, ncs_consumer_options own, const char *filter);

/* Receives the next job, which must have that number. It is unfinished until worker_finish. */
const ncs_event **worker_take(site *s, worker w, int64_t number);
void worker_finish(const ncs_event **job);

/* Returns once the worker has been told all that the service sent it before the call. It waits for
 * the group's jobs too. */
void worker_catch_up(worker w);

/* The group's part of the channel's info, or NULL; and a worker's part of that. */
json_t *farm_info(site *s);
json_t *farm_worker_info(site *s, const char *name);

/* One of the group's counts, and one of its "discards". */
int64_t farm_count(site *s, const char *key);
int64_t farm_discards(site *s, const char *reason);

void farm_await_workers(site *s, size_t count);

/* Between them, the workers handled the jobs `first` to `last` once each, and no others. */
void assert_shared(site *s, const worker *workers, size_t count, int64_t first, int64_t last);

/* A ready worker in a process of its own, which prints "took NUMBER" for its first job and never
 * finishes it. It is the test program run again, so that program's main begins:
 *
 *     if (argc > 1) return stuck_worker_main(argv); */
process *farm_hire_stuck(site *s, const char *name, uint32_t capacity);
int stuck_worker_main(char **argv);

#endif
