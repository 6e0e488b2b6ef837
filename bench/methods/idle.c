/* The method that measures what a server and its clients cost while nothing is published. */
#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/harness/worker.h"
#include "bench/methods/methods.h"

#define SETTLING_TIME (250 * MILLISECOND)
/* Two of a client's checks for a restart, with their default interval. */
#define IDLE_TIME (4 * SECOND)

enum { CLIENTS_PER_PROCESS = 50 };
enum { SERVER, NAMING, CLIENTS, PARTS };

typedef struct task {
    const bench_run *run;
    size_t first;
} task;

/* Each call makes a new client. None is closed, so it does no harm that the peer forgets them. */
static ncs_status subscribe(void *argument) {
    const task *self = argument;
    const bench_run *run = self->run;
    size_t end = MIN(self->first + CLIENTS_PER_PROCESS, run->load->consumers);
    for (size_t i = self->first; i < end; i++) {
        ncs_status status = run->peer->open_consumer(run, &run->shared->counts[i]);
        if (status) return status;
        sem_post(&run->shared->reported);
    }
    worker_await_signal(&run->shared->leave);
    return NCS_OK;
}

static ncs_status start_clients(bench_run *run) {
    ncs_status status = NCS_OK;
    for (size_t i = 0; !status && i < run->load->consumers; i += CLIENTS_PER_PROCESS) {
        char name[32];
        snprintf(name, sizeof name, "consumer-%zu", i + 1);
        status = supervisor_fork(&run->children, name, ROLE_CONSUMER, subscribe, &(task){run, i});
    }
    return status ? status : worker_await_reports(run, run->load->consumers);
}

/* Rests, and then reads the CPU time so far. */
static ncs_status rest(bench_run *run, int64_t duration, int64_t used[PARTS]) {
    worker_sleep_until(clock_steady() + duration);
    int64_t roles[ROLE_COUNT] = {0};
    ncs_status status = supervisor_check(&run->children);
    if (!status) status = shared_check(run->shared);
    if (!status) status = supervisor_cpu_time(&run->children, roles);
    if (!status) status = supervisor_child_cpu_time(run->server, &used[SERVER]);
    if (!status && run->naming) status = supervisor_child_cpu_time(run->naming, &used[NAMING]);
    used[CLIENTS] = roles[ROLE_CONSUMER];
    return status;
}

static ncs_status measure_idle(bench_run *run, sample *out) {
    int64_t before[PARTS] = {0}, after[PARTS] = {0};
    double alone = 0, with_clients = 0;
    ncs_status status = rest(run, SETTLING_TIME, before);
    if (!status) status = machine_resident_bytes(run->server->pid, &alone);
    if (!status) status = start_clients(run);
    if (!status) status = rest(run, SETTLING_TIME, before);
    machine_ticks ticks = machine_read_ticks();
    int64_t start = clock_steady();
    if (!status) status = rest(run, IDLE_TIME, after);
    double elapsed = (double)(clock_steady() - start);
    if (!status) status = machine_resident_bytes(run->server->pid, &with_clients);
    *out = (sample){{alone, with_clients}, machine_stolen_since(ticks)};
    for (size_t part = 0; part < PARTS; part++) {
        out->figures[2 + part] = (double)(after[part] - before[part]) / elapsed;
        out->figures[2 + PARTS] += out->figures[2 + part];
    }
    return status;
}

const method idle_method = {
    measure_idle,
    {
        {"resident_bytes", "server MiB resident", MIB},
        {"resident_bytes_with_clients", "  with the clients", MIB},
        {"server_core_share", "server % of a core", 0.01},
        {"naming_core_share", "naming % of a core", 0.01},
        {"clients_core_share", "clients % of a core", 0.01},
        {"total_core_share", "total % of a core", 0.01},
    },
};
