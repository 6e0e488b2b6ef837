/* What the tests of load-balanced groups share. */
#include "tests/system/farm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

ncs_supplier *farm_start(site *s, const char *yaml, const char *const *flags) {
    site_configure(s, "jobs", yaml);
    if (flags) {
        site_start_naming(s, NULL);
        site_start_service(s, flags);
    } else {
        site_start(s);
    }
    ncs_supplier_options options = {.size = sizeof options, .name = "source", .group = "farm"};
    ncs_supplier *supplier = NULL;
    assert_ok(ncs_supplier_open(site_client(s, NULL), "jobs", &options, &supplier));
    return supplier;
}

/* Workers */

worker farm_hire_with(site *s, ncs_consumer_options own, const char *filter) {
    worker w = {.seen = recorder_new(s)};
    ncs_client_options client_options = recorder_client_options(w.seen);
    ncs_consumer_options options = recorder_consumer_options(w.seen, own.name);
    options.group = own.group ? own.group : "farm";
    options.prefetch = own.prefetch;
    options.max_events = own.max_events;
    options.polled = own.polled;
    ncs_subscribe_options narrowed = {.size = sizeof narrowed, .filter = filter};
    assert_ok(ncs_consumer_open(site_client(s, &client_options), "jobs", &options, &w.consumer));
    assert_ok(ncs_subscribe(w.consumer, SAMPLE, record_event, w.seen, &narrowed));
    assert_ok(ncs_consumer_ready(w.consumer));
    return w;
}

worker farm_hire(site *s, const char *name, uint32_t capacity) {
    return farm_hire_with(s, (ncs_consumer_options){.name = name, .prefetch = capacity}, NULL);
}

worker farm_hire_polled(site *s, const char *name, uint32_t capacity) {
    return farm_hire_with(
        s, (ncs_consumer_options){.name = name, .prefetch = capacity, .polled = true}, NULL);
}

static bool release_job(void *slot) {
    ncs_event_release(slot);
    return true;
}

const ncs_event **worker_take(site *s, worker w, int64_t number) {
    const ncs_event **job = site_alloc(s, sizeof(void *));
    site_defer(s, STAGE_UNBLOCK, release_job, job);
    assert_ok(ncs_receive(w.consumer, PATIENCE_MS, job));
    assert_int_equal(((const Probe__Sample *)ncs_event_body(*job))->number, number);
    return job;
}

void worker_finish(const ncs_event **job) {
    ncs_event_release(job);
}

void worker_catch_up(worker w) {
    drain_consumer(w.consumer);
}

/* Reports */

json_t *farm_info(site *s) {
    return report_find(json_object_get(site_info(s, "jobs"), "groups"), "name", "farm");
}

json_t *farm_worker_info(site *s, const char *name) {
    return report_find(json_object_get(farm_info(s), "workers"), "name", name);
}

int64_t farm_count(site *s, const char *key) {
    return report_integer(farm_info(s), key);
}

int64_t farm_discards(site *s, const char *reason) {
    return report_integer(json_object_get(farm_info(s), "discards"), reason);
}

void farm_await_workers(site *s, size_t count) {
    WAIT_UNTIL(farm_info(s) && report_length(farm_info(s), "workers") == count);
}

void assert_shared(site *s, const worker *workers, size_t count, int64_t first, int64_t last) {
    size_t *times = site_alloc(s, (size_t)(last + 1) * sizeof *times);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < recorder_count(workers[i].seen); j++) {
            int64_t number = recorder_event(workers[i].seen, j).number;
            assert_in_range(number, first, last);
            times[number]++;
        }
    }
    for (int64_t number = first; number <= last; number++)
        if (times[number] != 1) FAIL("job %" PRId64 " was done %zu times", number, times[number]);
}

/* A worker in another process */

process *farm_hire_stuck(site *s, const char *name, uint32_t capacity) {
    process *stuck = process_start(s, ARGS(THIS_PROGRAM, name, site_format(s, "%u", capacity)));
    process_await_ready(stuck);
    return stuck;
}

int stuck_worker_main(char **argv) {
    ncs_consumer_options options = {.size = sizeof options,
                                    .name = argv[1],
                                    .group = "farm",
                                    .prefetch = (uint32_t)strtoul(argv[2], NULL, 10),
                                    .polled = true};
    ncs_client *client = NULL;
    ncs_consumer *consumer = NULL;
    const ncs_event *job = NULL;
    bool failed = ncs_client_open(NULL, NULL, &client) ||
                  ncs_consumer_open(client, "jobs", &options, &consumer) ||
                  ncs_subscribe(consumer, SAMPLE, NULL, NULL, NULL) || ncs_consumer_ready(consumer);
    if (!failed) fprintf(stderr, "ready\n");
    if (failed || ncs_receive(consumer, PATIENCE_MS, &job)) {
        fprintf(stderr, "%s\n", ncs_last_error());
    } else {
        printf("took %" PRId64 "\n", ((const Probe__Sample *)ncs_event_body(job))->number);
        fflush(stdout);
        getchar(); /* until it is killed */
    }
    ncs_event_release(&job);
    (void)ncs_client_close(&client);
    return EXIT_FAILURE;
}
