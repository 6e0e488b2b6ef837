/* The method that times each publish call of a real-time supplier, in a loop with a fixed pace. */
#include <errno.h>
#include <inttypes.h>
#include <ncs.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/sort.h"
#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/methods/methods.h"

#define TYPE_NAME "bench.Reading"

static void on_event(const ncs_event *event, void *counter) {
    size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    count_body(counter, body, size);
}

/* The first call is timed like the others: a control loop has no warm-up. */
static ncs_status time_calls(const bench_run *run, ncs_realtime *supplier, const ncs_type *type,
                             int64_t *durations) {
    const scenario *load = run->load;
    uint8_t *body = calloc(1, load->body_size);
    if (!body) return fail_memory();
    ncs_status status = NCS_OK;
    int64_t start = clock_steady();
    for (uint64_t i = 0; !status && i < load->events; i++) {
        int64_t due = start + (int64_t)(i * SECOND / load->rate);
        struct timespec until = {due / SECOND, due % SECOND};
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) continue;
        memcpy(body, &(stamp){.sequence = i}, sizeof(stamp));
        int64_t before = clock_steady();
        status = ncs_realtime_publish_bytes(supplier, type, body, load->body_size, NULL);
        durations[i] = clock_steady() - before;
    }
    free(body);
    return status;
}

static ncs_status work(void *argument) {
    const bench_run *run = argument;
    ncs_client *publishing = NULL, *consuming = NULL;
    ncs_consumer *consumer = NULL;
    ncs_realtime *supplier = NULL;
    ncs_type *type = NULL;
    consumer_count *counter = run->shared->counts;
    /* The shared delays are for the calls here, so the consumer must record none. */
    counter->delays = NULL;
    ncs_status status = ncs_type_opaque(TYPE_NAME, &type);
    if (!status) status = ncs_client_open(run->endpoint, NULL, &consuming);
    if (!status) status = ncs_consumer_open(consuming, BENCH_CHANNEL, NULL, &consumer);
    if (!status) status = ncs_subscribe_bytes(consumer, TYPE_NAME, on_event, counter, NULL);
    if (!status) status = ncs_consumer_ready(consumer);
    if (!status) status = ncs_client_open(run->endpoint, NULL, &publishing);
    if (!status) status = ncs_realtime_open(publishing, BENCH_CHANNEL, NULL, &supplier);
    if (!status) status = ncs_realtime_declare_bytes(supplier, type, NULL);
    if (!status) status = time_calls(run, supplier, type, run->shared->delays);
    if (!status) status = ncs_realtime_flush(supplier, PEER_TIMEOUT_MS);
    if (!status) status = ncs_consumer_drain(consumer, PEER_TIMEOUT_MS);
    if (!status && counter->received != run->load->events)
        status = fail(NCS_PROTOCOL, "only %" PRIu64 " events arrived", (uint64_t)counter->received);
    failure outcome = failure_keep(status);
    ncs_client_close(&publishing);
    ncs_client_close(&consuming);
    ncs_type_release(&type);
    return status ? failure_restore(&outcome) : NCS_OK;
}

static ncs_status measure_calls(bench_run *run, sample *out) {
    machine_ticks ticks = machine_read_ticks();
    ncs_status status = supervisor_fork(&run->children, "supplier", ROLE_SUPPLIER, work, run);
    if (!status) status = supervisor_join_workers(&run->children);
    if (run->shared->failed) return fail(NCS_PROTOCOL, "%s", run->shared->fault);
    if (status) return status;
    *out = (sample){.stolen = machine_stolen_since(ticks)};
    int64_t *durations = run->shared->delays;
    size_t count = run->load->events;
    sort_integers(durations, count);
    static const size_t thousandths[] = {999, 500, 990, 1000};
    for (size_t i = 0; i < sizeof thousandths / sizeof *thousandths; i++) {
        size_t rank = (count * thousandths[i] + 999) / 1000;
        out->figures[i] = (double)durations[rank - 1];
    }
    return NCS_OK;
}

/* For ncservice alone, in a case with a rate and one consumer. */
const method realtime_method = {
    measure_calls,
    {
        {"call_p999_ns", "p99.9 microseconds", 1e3},
        {"call_p50_ns", "p50 microseconds", 1e3},
        {"call_p99_ns", "p99 microseconds", 1e3},
        {"slowest_call_ns", "the slowest", 1e3},
        RUN_CPU_METRIC,
    },
};
