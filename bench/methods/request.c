/* The method that times the round trip of requests, made one at a time at a fixed pace. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/sort.h"
#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/harness/worker.h"
#include "bench/methods/methods.h"

static ncs_status respond(void *argument) {
    const bench_run *run = argument;
    ncs_status status = run->peer->open_responder(run);
    if (status) return status;
    sem_post(&run->shared->reported);
    worker_await_signal(&run->shared->leave);
    run->peer->close();
    return NCS_OK;
}

/* Counting the last reply reports that the run is done. */
static ncs_status make_requests(void *argument) {
    const bench_run *run = argument;
    const scenario *load = run->load;
    uint8_t *body = calloc(1, load->body_size);
    ncs_status status = body ? run->peer->open_supplier(run) : fail_memory();
    int64_t start = clock_steady();
    for (uint64_t i = 0; !status && i < run->shared->total; i++) {
        worker_sleep_until(start + (int64_t)(i * SECOND / load->rate));
        memcpy(body, &(stamp){i, clock_steady()}, sizeof(stamp));
        status = run->peer->request(body, load->body_size, run->shared->counts);
    }
    free(body);
    if (status) return status;
    worker_await_signal(&run->shared->leave);
    run->peer->close();
    return NCS_OK;
}

static ncs_status measure_round_trips(bench_run *run, sample *out) {
    supervisor *children = &run->children;
    machine_ticks ticks = machine_read_ticks();
    ncs_status status = supervisor_fork(children, "responder", ROLE_CONSUMER, respond, run);
    if (!status) status = worker_await_reports(run, 1);
    if (!status) status = supervisor_fork(children, "supplier", ROLE_SUPPLIER, make_requests, run);
    if (!status) status = worker_await_reports(run, 1);
    if (status) return status;
    *out = (sample){.stolen = machine_stolen_since(ticks)};
    sem_post(&run->shared->leave);
    sem_post(&run->shared->leave);
    status = supervisor_join_workers(children);
    if (status) return status;

    int64_t *delays = run->shared->delays;
    size_t count = run->load->events;
    sort_integers(delays, count);
    size_t median = (count * 50 + 99) / 100, tail = (count * 99 + 99) / 100;
    out->figures[0] = (double)delays[median - 1];
    out->figures[1] = (double)delays[tail - 1];
    return shared_check(run->shared);
}

/* For a case with a rate and one consumer. */
const method request_method = {
    measure_round_trips,
    {{"p50_ns", "p50 microseconds", 1e3}, {"p99_ns", "p99 microseconds", 1e3}, RUN_CPU_METRIC},
};
