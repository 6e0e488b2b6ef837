/* The methods that send a stream of events from one supplier to its consumers: throughput and
 * latency. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sort.h"
#include "bench/harness/machine.h"
#include "bench/harness/worker.h"
#include "bench/methods/methods.h"

typedef struct cost {
    double seconds;         /* from the first publish call to the last handler */
    double cpu[ROLE_COUNT]; /* nanoseconds for each event published */
    double total_cpu;
    double stolen;
} cost;

static ncs_status start_workers(bench_run *run) {
    ncs_status status = NCS_OK;
    for (size_t i = 0; !status && i < run->load->consumers; i++)
        status = worker_start_consumer(run, i);
    if (!status) status = worker_await_reports(run, run->load->consumers);
    if (!status) status = worker_start_supplier(run);
    return status ? status : worker_await_reports(run, 1);
}

static ncs_status time_events(bench_run *run, cost *out) {
    shared_state *shared = run->shared;
    int64_t before[ROLE_COUNT];
    int64_t after[ROLE_COUNT];
    machine_ticks ticks = machine_read_ticks();
    ncs_status status = supervisor_cpu_time(&run->children, before);
    if (status) return status;
    sem_post(&shared->go);
    status = worker_await_reports(run, shared->consumers + 1);
    if (!status) status = supervisor_cpu_time(&run->children, after);
    if (status) return status;

    int64_t finished = 0;
    for (size_t i = 0; i < shared->consumers; i++)
        finished = MAX(finished, shared->counts[i].finished);
    *out = (cost){.seconds = (double)(finished - shared->started) / SECOND,
                  .stolen = machine_stolen_since(ticks)};
    for (size_t part = 0; part < ROLE_COUNT; part++) {
        out->cpu[part] = (double)(after[part] - before[part]) / (double)run->load->events;
        out->total_cpu += out->cpu[part];
    }
    return NCS_OK;
}

static ncs_status run_stream(bench_run *run, cost *out) {
    ncs_status status = start_workers(run);
    if (!status) status = time_events(run, out);
    if (status) return status;
    for (size_t i = 0; i <= run->load->consumers; i++) sem_post(&run->shared->leave);
    status = supervisor_join_workers(&run->children);
    return status ? status : shared_check(run->shared); /* a repeat may follow the last event */
}

#define CPU_METRICS                                                                                \
    {"cpu_ns_per_event", "CPU ns/event", 1},                                                       \
        {"supplier_cpu_ns_per_event", "  in the supplier", 1},                                     \
        {"server_cpu_ns_per_event", "  in the servers", 1}, {                                      \
        "consumer_cpu_ns_per_event", "  in the consumers", 1                                       \
    }

/* The headline is `amount` for each event published, over the time. */
static ncs_status measure_rate(bench_run *run, size_t amount, sample *out) {
    cost used;
    ncs_status status = run_stream(run, &used);
    if (status) return status;
    *out = (sample){{(double)(run->load->events * amount) / used.seconds, used.total_cpu,
                     used.cpu[ROLE_SUPPLIER], used.cpu[ROLE_SERVER], used.cpu[ROLE_CONSUMER]},
                    used.stolen};
    return NCS_OK;
}

static ncs_status measure_throughput(bench_run *run, sample *out) {
    return measure_rate(run, run->load->consumers, out);
}

static ncs_status measure_published(bench_run *run, sample *out) {
    return measure_rate(run, 1, out);
}

static ncs_status measure_bandwidth(bench_run *run, sample *out) {
    return measure_rate(run, run->load->consumers * run->load->body_size, out);
}

const method throughput_method = {
    measure_throughput,
    {{"deliveries_per_second", "million deliveries/s", 1e6}, CPU_METRICS},
};

const method filter_method = {
    measure_published,
    {{"published_per_second", "million published/s", 1e6}, CPU_METRICS},
};

const method frames_method = {
    measure_published,
    {
        {"frames_per_second", "frames/s", 1},
        {"cpu_ns_per_event", "CPU microseconds/frame", 1e3},
        {"supplier_cpu_ns_per_event", "  in the supplier", 1e3},
        {"server_cpu_ns_per_event", "  in the servers", 1e3},
        {"consumer_cpu_ns_per_event", "  in the consumers", 1e3},
    },
};

const method bandwidth_method = {
    measure_bandwidth,
    {{"bytes_per_second", "MB/s", 1e6}, CPU_METRICS},
};

/* Throughput in a unit that suits etcd. */
const method replication_method = {
    measure_throughput,
    {
        {"deliveries_per_second", "thousand deliveries/s", 1e3},
        CPU_METRICS,
    },
};

/* By nearest rank. */
static double percentile(const int64_t *sorted, size_t count, size_t percent) {
    size_t rank = (count * percent + 99) / 100;
    return (double)sorted[rank - 1];
}

static ncs_status measure_latency(bench_run *run, sample *out) {
    cost used;
    ncs_status status = run_stream(run, &used);
    if (status) return status;
    int64_t *delays = run->shared->delays;
    size_t count = run->load->events * run->load->consumers;
    sort_integers(delays, count);
    *out = (sample){{percentile(delays, count, 50), percentile(delays, count, 99), used.total_cpu},
                    used.stolen};
    return NCS_OK;
}

/* For cases with a rate. */
const method latency_method = {
    measure_latency,
    {
        {"p50_ns", "p50 microseconds", 1e3},
        {"p99_ns", "p99 microseconds", 1e3},
        {"cpu_ns_per_event", "CPU ns/event", 1},
    },
};
