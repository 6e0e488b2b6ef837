/* The method that sends a signal to the leading server under steady traffic, and times the longest
 * pause in delivery that follows. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/harness/worker.h"
#include "bench/methods/methods.h"

/* Goes on until it is killed. */
static ncs_status supply(void *argument) {
    const bench_run *run = argument;
    uint8_t *body = calloc(1, run->load->body_size);
    if (!body) return fail_memory();
    ncs_status status = run->peer->open_supplier(run);
    while (!status) {
        int64_t next = clock_steady() + (int64_t)(SECOND / run->load->pace);
        memcpy(body, &(stamp){.sequence = run->shared->published++}, sizeof(stamp));
        status = run->peer->publish(body, run->load->body_size);
        worker_sleep_until(next);
    }
    free(body);
    return status;
}

/* The consumer's count, as seen every millisecond. */
typedef struct progress {
    uint64_t received;
    int64_t changed, longest_pause;
} progress;

static ncs_status observe(bench_run *run, progress *seen) {
    worker_sleep_until(clock_steady() + MILLISECOND);
    uint64_t received = shared_least_received(run->shared);
    int64_t now = clock_steady();
    if (received != seen->received)
        *seen = (progress){received, now, MAX(seen->longest_pause, now - seen->changed)};
    ncs_status status = shared_check(run->shared);
    return status ? status : supervisor_check(&run->children);
}

static ncs_status observe_until(bench_run *run, progress *seen, uint64_t received) {
    ncs_status status = NCS_OK;
    while (!status && seen->received < received) status = observe(run, seen);
    return status;
}

static bool has_ended_or_stopped(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
}

/* The pause is over once events arrive that the old leader cannot have seen. */
static ncs_status observe_fault(bench_run *run, progress *seen) {
    pid_t victim = run->server->pid;
    run->server->pid = 0; /* so that the supervisor does not take its end for a failure */
    seen->longest_pause = 0;
    kill(victim, run->load->fault);
    ncs_status status = NCS_OK;
    while (!status && !has_ended_or_stopped(victim)) status = observe(run, seen);
    if (!status) status = observe_until(run, seen, run->shared->published + run->load->events);
    run->server->pid = victim;
    supervisor_kill(run->server);
    return status;
}

static ncs_status measure_pause(bench_run *run, sample *out) {
    run->shared->total = UINT64_MAX;
    ncs_status status = worker_start_consumer(run, 0);
    if (!status) status = worker_await_reports(run, 1);
    if (!status) status = supervisor_fork(&run->children, "supplier", ROLE_SUPPLIER, supply, run);
    /* Up to a second more, so that the fault falls anywhere between two renewals or heartbeats. */
    uint64_t lead = run->load->events + (uint64_t)clock_steady() / MICROSECOND % run->load->pace;
    progress seen = {0};
    if (!status) status = observe_until(run, &seen, lead);
    machine_ticks ticks = machine_read_ticks();
    if (!status) status = observe_fault(run, &seen);
    *out = (sample){{(double)seen.longest_pause}, machine_stolen_since(ticks)};
    return status;
}

/* For a replicated case with a fault, a pace and one consumer. */
const method fail_over_method = {measure_pause, {{"pause_ns", "seconds of pause", 1e9}}};
