/* The methods that measure what destroyed channels and short-lived suppliers leave behind: the
 * daemons' memory, and the time that the service takes to start. */
#include <inttypes.h>
#include <ncs.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sort.h"
#include "bench/harness/machine.h"
#include "bench/methods/methods.h"
#include "bench/peers/peers.h"

enum { SIZE_RATIO = 10, RESTARTS = 5, PROCESSES = 4, SUPPLIERS_AT_ONCE = 100 };

typedef struct growth_task {
    const bench_run *run;
    uint64_t first, end;
} growth_task;

typedef struct footprint {
    double service_bytes, naming_bytes, start_seconds;
} footprint;

static ncs_status use_and_destroy(void *argument) {
    const growth_task *task = argument;
    ncs_client *client = NULL;
    ncs_status status = ncs_client_open(task->run->endpoint, NULL, &client);
    for (uint64_t i = task->first; !status && i < task->end; i += PROCESSES) {
        char name[32];
        snprintf(name, sizeof name, "brief-%" PRIu64, i);
        ncs_supplier *supplier = NULL;
        status = ncs_supplier_open(client, name, NULL, &supplier);
        if (!status) status = ncs_supplier_close(&supplier);
        if (!status) status = ncs_admin_destroy(client, name);
    }
    return status ? status : ncs_client_close(&client);
}

/* Many are open at a time, so that their events share the syncs. */
static ncs_status publish_once_each(void *argument) {
    const growth_task *task = argument;
    ncs_client *client = NULL;
    ncs_type *type = NULL;
    ncs_status status = ncs_client_open(task->run->endpoint, NULL, &client);
    if (!status) status = ncs_type_opaque("bench.Brief", &type);
    for (uint64_t next = task->first; !status && next < task->end;) {
        ncs_supplier *suppliers[SUPPLIERS_AT_ONCE] = {NULL};
        for (size_t i = 0; !status && i < SUPPLIERS_AT_ONCE && next < task->end;
             i++, next += PROCESSES) {
            status = ncs_supplier_open(client, BENCH_CHANNEL, NULL, &suppliers[i]);
            if (!status) status = ncs_publish_bytes(suppliers[i], type, &next, sizeof next, NULL);
        }
        for (size_t i = 0; !status && i < SUPPLIERS_AT_ONCE; i++)
            status = ncs_supplier_close(&suppliers[i]);
    }
    ncs_type_release(&type);
    return status ? status : ncs_client_close(&client);
}

typedef ncs_status growth_fn(void *task);

static ncs_status measure_after(bench_run *run, growth_fn *work, uint64_t first, uint64_t end,
                                footprint *out) {
    ncs_status status = NCS_OK;
    for (uint64_t i = 0; !status && i < PROCESSES; i++) {
        char name[32];
        snprintf(name, sizeof name, "supplier-%" PRIu64, i + 1);
        status = supervisor_fork(&run->children, name, ROLE_SUPPLIER, work,
                                 &(growth_task){run, first + i, end});
    }
    if (!status) status = supervisor_join_workers(&run->children);
    if (!status) status = machine_resident_bytes(run->server->pid, &out->service_bytes);
    if (!status) status = machine_resident_bytes(run->naming->pid, &out->naming_bytes);
    double seconds[RESTARTS] = {0};
    for (size_t i = 0; !status && i < RESTARTS; i++) {
        supervisor_kill(run->server);
        int64_t started = clock_steady();
        status = ncs_peer_start_service(run);
        seconds[i] = (double)(clock_steady() - started) / SECOND;
    }
    sort_doubles(seconds, RESTARTS);
    out->start_seconds = seconds[RESTARTS / 2];
    return status;
}

static ncs_status measure_growth(bench_run *run, growth_fn *work, sample *out) {
    uint64_t count = run->load->events, fewer = MAX(count / SIZE_RATIO, 1);
    footprint few, all;
    machine_ticks ticks = machine_read_ticks();
    ncs_status status = measure_after(run, work, 0, fewer, &few);
    if (!status) status = measure_after(run, work, fewer, count, &all);
    if (status) return status;
    *out = (sample){{all.service_bytes / few.service_bytes, all.naming_bytes / few.naming_bytes,
                     all.start_seconds / few.start_seconds, all.service_bytes, all.start_seconds},
                    machine_stolen_since(ticks)};
    return NCS_OK;
}

static ncs_status measure_names(bench_run *run, sample *out) {
    return measure_growth(run, use_and_destroy, out);
}

static ncs_status measure_suppliers(bench_run *run, sample *out) {
    return measure_growth(run, publish_once_each, out);
}

#define GROWTH_METRICS                                                                             \
    {"memory_ratio", "times the memory for 10x", 1}, {"naming_memory_ratio", "  naming's", 1},     \
        {"time_ratio", "times as long to start", 1},                                               \
        {"resident_bytes", "server MiB resident", MIB}, {"start_seconds", "ms to start", 1e-3},    \
        RUN_CPU_METRIC

/* For ncservice alone. The case's events are its channel names, or its suppliers. */
const method channel_names_method = {measure_names, {GROWTH_METRICS}};
const method short_suppliers_method = {measure_suppliers, {GROWTH_METRICS}};
