/* The method that measures the service's peak resident memory while consumers freeze. One more is
 * stopped before each event, so that each is owed another event first. A healthy one gets all. */
#include <ncs.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/methods/methods.h"

#define TYPE_NAME "bench.Frame"
#define DEFAULT_MEMORY (256 * MIB)

enum { POLL_MICROSECONDS = 1000 };

static void on_event(const ncs_event *event, void *user) {
    (void)event;
    ((consumer_count *)user)->received++;
}

static ncs_status open_consumer(const bench_run *run, ncs_client **client) {
    ncs_consumer *consumer = NULL;
    ncs_status status = ncs_client_open(run->endpoint, NULL, client);
    if (!status) status = ncs_consumer_open(*client, BENCH_CHANNEL, NULL, &consumer);
    if (!status)
        status = ncs_subscribe_bytes(consumer, TYPE_NAME, on_event, run->shared->counts, NULL);
    return status ? status : ncs_consumer_ready(consumer);
}

static ncs_status freeze(void *run) {
    ncs_client *client = NULL;
    ncs_status status = open_consumer(run, &client);
    if (!status) raise(SIGSTOP);
    return status;
}

/* Publishes an event to itself at each `go`, until it is killed. */
static ncs_status supply(void *argument) {
    const bench_run *run = argument;
    ncs_client *client = NULL;
    ncs_supplier *supplier = NULL;
    ncs_type *type = NULL;
    void *body = calloc(1, run->load->body_size);
    ncs_status status = body ? ncs_type_opaque(TYPE_NAME, &type) : fail_memory();
    if (!status) status = open_consumer(run, &client);
    if (!status) status = ncs_supplier_open(client, BENCH_CHANNEL, NULL, &supplier);
    while (!status)
        if (sem_wait(&run->shared->go) == 0)
            status = ncs_publish_bytes(supplier, type, body, run->load->body_size, NULL);
    free(body);
    return status;
}

static bool is_stopped(const process *child) {
    siginfo_t state = {0};
    return waitid(P_PID, (id_t)child->pid, &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           state.si_pid;
}

static ncs_status freeze_and_publish(bench_run *run, uint64_t number) {
    supervisor *children = &run->children;
    ncs_status status = supervisor_fork(children, "frozen", ROLE_CONSUMER, freeze, run);
    while (!status && !is_stopped(&children->members[children->count - 1])) {
        usleep(POLL_MICROSECONDS);
        status = supervisor_check(children);
    }
    sem_post(&run->shared->go);
    while (!status && run->shared->counts->received < number) {
        usleep(POLL_MICROSECONDS);
        status = supervisor_check(children);
    }
    return status;
}

static ncs_status measure_frozen(bench_run *run, sample *out) {
    supervisor *children = &run->children;
    size_t first = children->count;
    machine_ticks ticks = machine_read_ticks();
    ncs_status status = supervisor_fork(children, "supplier", ROLE_SUPPLIER, supply, run);
    for (uint64_t i = 1; !status && i <= run->load->events; i++)
        status = freeze_and_publish(run, i);
    double peak = 0;
    if (!status) status = machine_peak_resident_bytes(run->server->pid, &peak);
    for (size_t i = first; i < children->count; i++)
        if (children->members[i].pid) supervisor_kill(&children->members[i]);
    *out = (sample){{peak / DEFAULT_MEMORY, peak}, machine_stolen_since(ticks)};
    return status;
}

/* For ncservice alone. */
const method frozen_method = {
    measure_frozen,
    {
        {"resident_over_budget", "times --memory", 1},
        {"peak_resident_bytes", "service MiB at most", MIB},
    },
};
