/* The method that measures what a large history query costs others: the memory of the reader and of
 * the service, and the rate of live traffic with and without the query running beside it. */
#include <inttypes.h>
#include <ncs.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sort.h"
#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/harness/worker.h"
#include "bench/methods/methods.h"
#include "bench/peers/peers.h"

#define BEST_EFFORT_CHANNEL "live"

enum { SIZE_RATIO = 100, PAIRS = 5 };
enum { SMALL, LARGE, SIZES };

/* In memory that all of the run's processes share. */
typedef struct load_task {
    const bench_run *run;
    int64_t until[SIZES]; /* the ends of the two queries, which both start at the first event */
    uint64_t events[SIZES];
    int size; /* of the query that the next reader makes */
    double reader_peak[SIZES];
    double idle_rate; /* of the last such query */

    /* The live traffic posts `go` for each spell of queries, and clears `querying` to end it. The
     * reader posts `answered` as a spell begins and as it ends. `go` without `querying` ends it. */
    sem_t go, answered;
    atomic_bool querying;
    uint64_t read;
    int64_t reading_time;
    double stored_ratio, best_effort_ratio;
} load_task;

/* One supplier and one consumer, each with its own client. */
typedef struct live_traffic {
    ncs_client *sender, *receiver;
    ncs_supplier *supplier;
    ncs_consumer *consumer;
    ncs_type *type;
    uint8_t *body;
    size_t body_size;
    _Atomic uint64_t received;
} live_traffic;

static ncs_status fill(void *argument) {
    load_task *self = argument;
    const bench_run *run = self->run;
    uint8_t *body = calloc(1, run->load->body_size);
    ncs_status status = body ? run->peer->open_supplier(run) : fail_memory();
    uint64_t stored = 0;
    for (int size = SMALL; size < SIZES && !status; size++) {
        for (; stored < self->events[size] && !status; stored++)
            status = run->peer->publish(body, run->load->body_size);
        if (!status) status = run->peer->flush();
        self->until[size] = clock_utc();
    }
    free(body);
    if (!status) run->peer->close();
    return status;
}

/* Reads to the end of the query, or until `querying` is cleared. */
static ncs_status query(load_task *self, ncs_client *client, uint64_t *count) {
    ncs_history_options options = {.size = sizeof options, .until_time = self->until[self->size]};
    ncs_history *history = NULL;
    const ncs_event *event = NULL;
    *count = 0;
    ncs_status status = ncs_history_open(client, BENCH_CHANNEL, &options, &history);
    while (!status && !(status = ncs_history_next(history, &event)) && event && self->querying)
        ++*count;
    ncs_history_close(&history);
    if (status || event || *count == self->events[self->size]) return status;
    return fail(NCS_PROTOCOL, "the query gave %" PRIu64 " of %" PRIu64 " events", *count,
                self->events[self->size]);
}

static ncs_status query_once(void *argument) {
    load_task *self = argument;
    ncs_client *client = NULL;
    uint64_t count = 0;
    self->querying = true;
    ncs_status status = ncs_client_open(self->run->endpoint, NULL, &client);
    int64_t started = clock_steady();
    if (!status) status = query(self, client, &count);
    self->idle_rate = (double)count * SECOND / (double)(clock_steady() - started);
    if (!status) status = machine_peak_resident_bytes(getpid(), &self->reader_peak[self->size]);
    self->querying = false;
    return status ? status : ncs_client_close(&client);
}

/* After a failure it still answers, so that the live traffic ends and the failure is reported. */
static ncs_status query_in_spells(void *argument) {
    load_task *self = argument;
    ncs_client *client = NULL;
    ncs_status status = ncs_client_open(self->run->endpoint, NULL, &client);
    while (worker_await_signal(&self->go), self->querying) {
        int64_t started = clock_steady();
        sem_post(&self->answered);
        for (uint64_t count = 0; !status && self->querying; self->read += count)
            status = query(self, client, &count);
        self->reading_time += clock_steady() - started;
        sem_post(&self->answered);
    }
    return status ? status : ncs_client_close(&client);
}

static void on_event(const ncs_event *event, void *user) {
    (void)event;
    live_traffic *live = user;
    atomic_fetch_add_explicit(&live->received, 1, memory_order_relaxed);
}

static ncs_status open_traffic(live_traffic *live, const bench_run *run, const char *channel) {
    live->body_size = run->load->body_size;
    live->body = calloc(1, live->body_size);
    ncs_status status = live->body ? ncs_type_opaque("bench.Live", &live->type) : fail_memory();
    if (!status) status = ncs_client_open(run->endpoint, NULL, &live->sender);
    if (!status) status = ncs_client_open(run->endpoint, NULL, &live->receiver);
    if (!status) status = ncs_supplier_open(live->sender, channel, NULL, &live->supplier);
    if (!status) status = ncs_consumer_open(live->receiver, channel, NULL, &live->consumer);
    if (!status) status = ncs_subscribe_bytes(live->consumer, "*", on_event, live, NULL);
    return status ? status : ncs_consumer_ready(live->consumer);
}

static ncs_status time_traffic(live_traffic *live, uint64_t events, double *rate) {
    live->received = 0;
    int64_t started = clock_steady();
    ncs_status status = NCS_OK;
    for (uint64_t i = 0; i < events && !status; i++)
        status = ncs_publish_bytes(live->supplier, live->type, live->body, live->body_size, NULL);
    if (!status) status = ncs_flush(live->supplier, PEER_TIMEOUT_MS);
    if (!status) status = ncs_consumer_drain(live->consumer, PEER_TIMEOUT_MS);
    *rate = (double)events * SECOND / (double)(clock_steady() - started);
    if (status || live->received == events) return status;
    return fail(NCS_PROTOCOL, "live events were lost or repeated");
}

static ncs_status time_beside_queries(load_task *self, live_traffic *live, uint64_t events,
                                      double *rate) {
    self->querying = true;
    sem_post(&self->go);
    worker_await_signal(&self->answered);
    ncs_status status = time_traffic(live, events, rate);
    self->querying = false;
    worker_await_signal(&self->answered);
    return status;
}

/* Gives the median ratio of pairs of spells, so that a drift of the machine falls on both halves.
 */
static ncs_status compare(load_task *self, const char *channel, uint64_t events, double *ratio) {
    live_traffic live = {0};
    double ratios[PAIRS] = {0}, alone = 0, beside = 0;
    ncs_status status = open_traffic(&live, self->run, channel);
    if (!status) status = time_traffic(&live, events / 4, &beside); /* to warm up */
    for (size_t i = 0; i < PAIRS && !status; i++) {
        status = time_traffic(&live, events, &alone);
        if (!status) status = time_beside_queries(self, &live, events, &beside);
        ratios[i] = beside / alone;
    }
    failure outcome = failure_keep(status);
    ncs_client_close(&live.receiver);
    ncs_client_close(&live.sender);
    ncs_type_release(&live.type);
    free(live.body);
    sort_doubles(ratios, PAIRS);
    *ratio = ratios[PAIRS / 2];
    return status ? failure_restore(&outcome) : NCS_OK;
}

static ncs_status send_live(void *argument) {
    load_task *self = argument;
    uint64_t events = self->events[LARGE];
    ncs_status status = compare(self, BEST_EFFORT_CHANNEL, events, &self->best_effort_ratio);
    if (!status) status = compare(self, BENCH_CHANNEL, MAX(events / 4, 1), &self->stored_ratio);
    sem_post(&self->go);
    return status;
}

static ncs_status run_alone(bench_run *run, const char *name, ncs_status (*work)(void *argument),
                            load_task *task) {
    ncs_status status = supervisor_fork(&run->children, name, ROLE_CONSUMER, work, task);
    return status ? status : supervisor_join_workers(&run->children);
}

/* In a new service, as memory that the old one had freed would hide the growth. */
static ncs_status measure_memory(bench_run *run, load_task *task, double growth[SIZES]) {
    double before = 0;
    supervisor_kill(run->server);
    ncs_status status = ncs_peer_start_service(run);
    if (!status) status = machine_resident_bytes(run->server->pid, &before);
    for (int size = SMALL; size < SIZES && !status; size++) {
        task->size = size;
        status = run_alone(run, size == SMALL ? "small-query" : "large-query", query_once, task);
        if (!status) status = machine_peak_resident_bytes(run->server->pid, &growth[size]);
        growth[size] -= before;
    }
    return status;
}

static ncs_status measure_load(bench_run *run, sample *out) {
    load_task *task =
        mmap(NULL, sizeof *task, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (task == MAP_FAILED) return fail_memory();
    uint64_t events = run->load->events;
    *task = (load_task){run, .events = {MAX(events / SIZE_RATIO, 1), events}};
    sem_init(&task->go, true, 0);
    sem_init(&task->answered, true, 0);
    double growth[SIZES] = {0};
    ncs_status status = run_alone(run, "filler", fill, task);
    if (!status) status = measure_memory(run, task, growth);
    machine_ticks ticks = machine_read_ticks();
    if (!status)
        status = supervisor_fork(&run->children, "reader", ROLE_CONSUMER, query_in_spells, task);
    if (!status) status = run_alone(run, "live", send_live, task);
    if (!status)
        *out = (sample){{task->stored_ratio, task->best_effort_ratio, task->idle_rate,
                         (double)task->read * SECOND / (double)task->reading_time,
                         task->reader_peak[SMALL], task->reader_peak[LARGE], growth[SMALL],
                         growth[LARGE]},
                        machine_stolen_since(ticks)};
    munmap(task, sizeof *task);
    return status;
}

/* For ncservice alone, on a channel with Retention. */
const method history_load_method = {
    measure_load,
    {
        {"stored_rate_ratio", "of the stored live rate", 1},
        {"best_effort_rate_ratio", "of the best-effort rate", 1},
        {"queried_alone_per_second", "thousand queried/s alone", 1e3},
        {"queried_beside_per_second", "  beside live traffic", 1e3},
        {"small_reader_bytes", "MiB reader, small query", MIB},
        {"large_reader_bytes", "MiB reader, large query", MIB},
        {"small_growth_bytes", "MiB service growth, small", MIB},
        {"large_growth_bytes", "MiB service growth, large", MIB},
    },
};
