/* The method that times a start after SIGKILL, up to the first event of a durable consumer, with
 * two sizes of stored backlog. */
#include <ncs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sort.h"
#include "bench/harness/machine.h"
#include "bench/methods/methods.h"
#include "bench/peers/peers.h"

#define TYPE_NAME "bench.Stored"

enum { SIZE_RATIO = 10, RESTARTS = 5 };

typedef struct fill_task {
    const bench_run *run;
    uint64_t first, end;
} fill_task;

/* Ends the process inside the handler, so that nothing is acknowledged and the backlog stays. */
static void on_first_event(const ncs_event *event, void *user) {
    consumer_count *counter = user;
    counter->finished = clock_steady();
    size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    count_body(counter, body, size);
    _exit(EXIT_SUCCESS);
}

static ncs_status open_durable(const bench_run *run, ncs_client **client, ncs_consumer **consumer) {
    ncs_consumer_options options = {.size = sizeof options, .durable = "absent"};
    ncs_status status = ncs_client_open(run->endpoint, NULL, client);
    if (!status) status = ncs_consumer_open(*client, BENCH_CHANNEL, &options, consumer);
    if (!status)
        status =
            ncs_subscribe_bytes(*consumer, TYPE_NAME, on_first_event, run->shared->counts, NULL);
    return status ? status : ncs_consumer_ready(*consumer);
}

static ncs_status publish_range(const fill_task *task, ncs_supplier *supplier) {
    size_t size = task->run->load->body_size;
    ncs_type *type = NULL;
    uint8_t *body = calloc(1, size);
    if (!body) return fail_memory();
    ncs_status status = ncs_type_opaque(TYPE_NAME, &type);
    for (stamp head = {.sequence = task->first}; !status && head.sequence < task->end;
         head.sequence++) {
        memcpy(body, &head, sizeof head);
        status = ncs_publish_bytes(supplier, type, body, size, NULL);
    }
    if (!status) status = ncs_flush(supplier, PEER_TIMEOUT_MS);
    ncs_type_release(&type);
    free(body);
    return status;
}

static ncs_status fill(void *argument) {
    const fill_task *task = argument;
    ncs_client *client = NULL;
    ncs_consumer *consumer = NULL;
    ncs_supplier *supplier = NULL;
    ncs_status status = task->first ? ncs_client_open(task->run->endpoint, NULL, &client)
                                    : open_durable(task->run, &client, &consumer);
    if (!status && consumer) status = ncs_consumer_close(&consumer);
    if (!status) status = ncs_supplier_open(client, BENCH_CHANNEL, NULL, &supplier);
    if (!status) status = publish_range(task, supplier);
    return status ? status : ncs_client_close(&client);
}

static ncs_status await_first_event(void *run) {
    ncs_client *client = NULL;
    ncs_consumer *consumer = NULL;
    ncs_status status = open_durable(run, &client, &consumer);
    if (!status) status = ncs_consumer_drain(consumer, PEER_TIMEOUT_MS);
    return status ? status : fail(NCS_PROTOCOL, "the stored events are gone");
}

static ncs_status time_restart(bench_run *run, double *seconds) {
    consumer_count *counter = run->shared->counts;
    counter->received = 0;
    supervisor_kill(run->server);
    int64_t started = clock_steady();
    ncs_status status = ncs_peer_start_service(run);
    if (!status)
        status = supervisor_fork(&run->children, "consumer", ROLE_CONSUMER, await_first_event, run);
    if (!status) status = supervisor_join_workers(&run->children);
    if (status) return status;
    if (run->shared->failed) return fail(NCS_PROTOCOL, "%s", run->shared->fault);
    *seconds = (double)(counter->finished - started) / SECOND;
    return NCS_OK;
}

/* Gives the times in rising order. */
static ncs_status fill_and_time(fill_task task, bench_run *run, double seconds[RESTARTS]) {
    ncs_status status = supervisor_fork(&run->children, "supplier", ROLE_SUPPLIER, fill, &task);
    if (!status) status = supervisor_join_workers(&run->children);
    for (size_t i = 0; !status && i < RESTARTS; i++) status = time_restart(run, &seconds[i]);
    if (!status) sort_doubles(seconds, RESTARTS);
    return status;
}

static ncs_status measure_restart(bench_run *run, sample *out) {
    uint64_t events = run->load->events, fewer = MAX(events / SIZE_RATIO, 1);
    double small[RESTARTS], large[RESTARTS];
    machine_ticks ticks = machine_read_ticks();
    ncs_status status = fill_and_time((fill_task){run, 0, fewer}, run, small);
    if (!status) status = fill_and_time((fill_task){run, fewer, events}, run, large);
    if (status) return status;
    *out = (sample){{large[RESTARTS / 2] / small[RESTARTS / 2], small[RESTARTS / 2],
                     large[RESTARTS / 2], large[RESTARTS - 1]},
                    machine_stolen_since(ticks)};
    return NCS_OK;
}

/* For ncservice alone, on a persistent channel. */
const method restart_method = {
    measure_restart,
    {
        {"time_ratio", "times as long for 10x", 1},
        {"small_restart_seconds", "ms with a tenth", 1e-3},
        {"large_restart_seconds", "ms with all", 1e-3},
        {"slowest_restart_seconds", "  the slowest", 1e-3},
        RUN_CPU_METRIC,
    },
};
