/* The method that times a group of workers, each half as fast as the one before. */
#include <errno.h>
#include <inttypes.h>
#include <ncs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/harness/worker.h"
#include "bench/methods/methods.h"

#define TYPE_NAME "bench.Job"
#define FASTEST_JOB (2 * MILLISECOND)

enum { MAX_WORKERS = 16 };

/* What the workers did, in memory that all the run's processes share. */
typedef struct job_times {
    int64_t busy[MAX_WORKERS]; /* each one's time in its handler */
    atomic_uint times_done[];  /* of each job */
} job_times;

/* Each process has its own copy. */
typedef struct worker_task {
    const bench_run *run;
    job_times *times;
    size_t worker;
} worker_task;

static int64_t job_time(size_t worker) {
    return FASTEST_JOB << worker;
}

static void on_job(const ncs_event *event, void *user) {
    const worker_task *self = user;
    shared_state *shared = self->run->shared;
    int64_t began = clock_steady(), due = began + job_time(self->worker);
    size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    stamp head = {.sequence = UINT64_MAX};
    if (size == shared->body_size) memcpy(&head, body, sizeof head);
    if (head.sequence >= self->run->load->events) {
        shared_fail(shared, "worker %zu got a job that was not published", self->worker + 1);
        return;
    }
    struct timespec until = {due / SECOND, due % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) continue;
    consumer_count *own = &shared->counts[self->worker];
    own->finished = clock_steady();
    own->received++;
    self->times->busy[self->worker] += own->finished - began;
    self->times->times_done[head.sequence]++;
}

static void on_run(ncs_run run, const char *channel, void *terminated) {
    (void)channel;
    if (run == NCS_RUN_TERMINATE) sem_post(terminated);
}

static ncs_status work(void *argument) {
    const worker_task *self = argument;
    /* The handler's thread inherits this. By default each sleep may overrun by 50 microseconds. */
    if (prctl(PR_SET_TIMERSLACK, 1UL) != 0)
        return fail(NCS_SYSTEM, "cannot set the timer slack: %s", strerror(errno));
    sem_t terminated;
    sem_init(&terminated, false, 0);
    const ncs_consumer_options options = {
        .size = sizeof options, .group = "workers", .on_run = on_run, .user = &terminated};
    ncs_client *client = NULL;
    ncs_consumer *consumer = NULL;
    ncs_status status = ncs_client_open(self->run->endpoint, NULL, &client);
    if (!status) status = ncs_consumer_open(client, BENCH_CHANNEL, &options, &consumer);
    if (!status) status = ncs_subscribe_bytes(consumer, TYPE_NAME, on_job, argument, NULL);
    if (!status) status = ncs_consumer_ready(consumer);
    if (!status) {
        sem_post(&self->run->shared->go);
        worker_await_signal(&terminated);
    }
    failure outcome = failure_keep(status);
    ncs_client_close(&client);
    return status ? failure_restore(&outcome) : NCS_OK;
}

static ncs_status supply(void *argument) {
    const bench_run *run = argument;
    const scenario *load = run->load;
    for (size_t i = 0; i < load->consumers; i++) worker_await_signal(&run->shared->go);
    uint8_t *body = calloc(1, load->body_size);
    if (!body) return fail_memory();
    ncs_client *client = NULL;
    ncs_supplier *supplier = NULL;
    ncs_type *type = NULL;
    ncs_status status = ncs_type_opaque(TYPE_NAME, &type);
    if (!status) status = ncs_client_open(run->endpoint, NULL, &client);
    if (!status) status = ncs_supplier_open(client, BENCH_CHANNEL, NULL, &supplier);
    run->shared->started = clock_steady();
    for (uint64_t i = 0; !status && i < load->events; i++) {
        memcpy(body, &(stamp){.sequence = i}, sizeof(stamp));
        status = ncs_publish_bytes(supplier, type, body, load->body_size, NULL);
    }
    if (!status) status = ncs_flush(supplier, PEER_TIMEOUT_MS);
    int limit_ms = clock_poll_timeout(run->options->timeout, 0);
    if (!status) status = ncs_run_terminate(client, BENCH_CHANNEL, limit_ms, NULL);
    failure outcome = failure_keep(status);
    ncs_client_close(&client);
    ncs_type_release(&type);
    free(body);
    return status ? failure_restore(&outcome) : NCS_OK;
}

static ncs_status run_workers(bench_run *run, job_times *times) {
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < run->load->consumers && !status; i++) {
        char name[32];
        snprintf(name, sizeof name, "worker-%zu", i + 1);
        status = supervisor_fork(&run->children, name, ROLE_CONSUMER, work,
                                 &(worker_task){run, times, i});
    }
    if (!status) status = supervisor_fork(&run->children, "supplier", ROLE_SUPPLIER, supply, run);
    if (!status) status = supervisor_join_workers(&run->children);
    if (run->shared->failed) return fail(NCS_PROTOCOL, "%s", run->shared->fault);
    for (uint64_t i = 0; i < run->load->events && !status; i++) {
        unsigned done = times->times_done[i];
        if (done != 1) status = fail(NCS_PROTOCOL, "job %" PRIu64 " was done %u times", i, done);
    }
    return status;
}

/* An ideal time is the number of jobs over the sum of the workers' speeds. */
static void compute_figures(const bench_run *run, const job_times *times, sample *out) {
    double nominal_speed = 0, real_speed = 0;
    int64_t finished = 0;
    for (size_t i = 0; i < run->load->consumers; i++) {
        const consumer_count *own = &run->shared->counts[i];
        double nominal = 1 / (double)job_time(i);
        nominal_speed += nominal;
        real_speed += own->received ? (double)own->received / (double)times->busy[i] : nominal;
        finished = MAX(finished, own->finished);
    }
    double jobs = (double)run->load->events, elapsed = (double)(finished - run->shared->started);
    out->figures[0] = elapsed / (jobs / nominal_speed);
    out->figures[1] = elapsed / (jobs / real_speed);
    out->figures[2] = elapsed;
    out->figures[3] = jobs / nominal_speed;
}

static ncs_status measure_group(bench_run *run, sample *out) {
    if (run->load->consumers > MAX_WORKERS)
        return fail(NCS_LIMIT, "more than %d workers", MAX_WORKERS);
    size_t size = sizeof(job_times) + run->load->events * sizeof(atomic_uint);
    job_times *times = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (times == MAP_FAILED)
        return fail(NCS_NO_MEMORY, "cannot map %zu bytes: %s", size, strerror(errno));
    machine_ticks ticks = machine_read_ticks();
    ncs_status status = run_workers(run, times);
    if (!status) {
        *out = (sample){.stolen = machine_stolen_since(ticks)};
        compute_figures(run, times, out);
    }
    munmap(times, size);
    return status;
}

/* For ncservice alone. */
const method group_method = {
    measure_group,
    {
        {"time_over_ideal", "time over the ideal", 1},
        {"time_over_ideal_as_slept", "the same, as slept", 1},
        {"time_ns", "milliseconds", 1e6},
        {"ideal_ns", "ideal milliseconds", 1e6},
        RUN_CPU_METRIC,
    },
};
