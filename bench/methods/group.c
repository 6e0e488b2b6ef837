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
typedef struct timesheet {
    int64_t busy[MAX_WORKERS]; /* each one's time in its handler */
    atomic_uint times_done[];  /* of each job */
} timesheet;

/* Each process has its own copy. */
typedef struct shift {
    const trial *run;
    timesheet *sheet;
    size_t worker;
} shift;

static int64_t job_time(size_t worker) {
    return FASTEST_JOB << worker;
}

static void on_job(const ncs_event *event, void *user) {
    const shift *self = user;
    board *shared = self->run->board;
    int64_t began = clock_steady(), due = began + job_time(self->worker);
    size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    stamp head = {.sequence = UINT64_MAX};
    if (size == shared->body_size) memcpy(&head, body, sizeof head);
    if (head.sequence >= self->run->load->events) {
        board_fail(shared, "worker %zu got a job that was not published", self->worker + 1);
        return;
    }
    struct timespec until = {due / SECOND, due % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) continue;
    tally *own = &shared->tallies[self->worker];
    own->finished = clock_steady();
    own->received++;
    self->sheet->busy[self->worker] += own->finished - began;
    self->sheet->times_done[head.sequence]++;
}

static void on_run(ncs_run run, const char *channel, void *terminated) {
    (void)channel;
    if (run == NCS_RUN_TERMINATE) sem_post(terminated);
}

static ncs_status work(void *argument) {
    const shift *self = argument;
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
        sem_post(&self->run->board->go);
        worker_await_signal(&terminated);
    }
    failure outcome = failure_keep(status);
    ncs_client_close(&client);
    return status ? failure_restore(&outcome) : NCS_OK;
}

static ncs_status supply(void *argument) {
    const trial *run = argument;
    const scenario *load = run->load;
    for (size_t i = 0; i < load->consumers; i++) worker_await_signal(&run->board->go);
    uint8_t *body = calloc(1, load->body_size);
    if (!body) return fail_memory();
    ncs_client *client = NULL;
    ncs_supplier *supplier = NULL;
    ncs_type *type = NULL;
    ncs_status status = ncs_type_opaque(TYPE_NAME, &type);
    if (!status) status = ncs_client_open(run->endpoint, NULL, &client);
    if (!status) status = ncs_supplier_open(client, BENCH_CHANNEL, NULL, &supplier);
    run->board->started = clock_steady();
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

static ncs_status run_shift(trial *run, timesheet *sheet) {
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < run->load->consumers && !status; i++) {
        char name[32];
        snprintf(name, sizeof name, "worker-%zu", i + 1);
        status = crew_fork(&run->crew, name, ROLE_CONSUMER, work, &(shift){run, sheet, i});
    }
    if (!status) status = crew_fork(&run->crew, "supplier", ROLE_SUPPLIER, supply, run);
    if (!status) status = crew_join_workers(&run->crew);
    if (run->board->failed) return fail(NCS_PROTOCOL, "%s", run->board->fault);
    for (uint64_t i = 0; i < run->load->events && !status; i++) {
        unsigned times = sheet->times_done[i];
        if (times != 1) status = fail(NCS_PROTOCOL, "job %" PRIu64 " was done %u times", i, times);
    }
    return status;
}

/* An ideal time is the number of jobs over the sum of the workers' speeds. */
static void compute_figures(const trial *run, const timesheet *sheet, sample *out) {
    double nominal_speed = 0, real_speed = 0;
    int64_t finished = 0;
    for (size_t i = 0; i < run->load->consumers; i++) {
        const tally *own = &run->board->tallies[i];
        double nominal = 1 / (double)job_time(i);
        nominal_speed += nominal;
        real_speed += own->received ? (double)own->received / (double)sheet->busy[i] : nominal;
        finished = MAX(finished, own->finished);
    }
    double jobs = (double)run->load->events, elapsed = (double)(finished - run->board->started);
    out->figures[0] = elapsed / (jobs / nominal_speed);
    out->figures[1] = elapsed / (jobs / real_speed);
    out->figures[2] = elapsed;
    out->figures[3] = jobs / nominal_speed;
}

static ncs_status measure_group(trial *run, sample *out) {
    if (run->load->consumers > MAX_WORKERS)
        return fail(NCS_LIMIT, "more than %d workers", MAX_WORKERS);
    size_t size = sizeof(timesheet) + run->load->events * sizeof(atomic_uint);
    timesheet *sheet = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (sheet == MAP_FAILED)
        return fail(NCS_NO_MEMORY, "cannot map %zu bytes: %s", size, strerror(errno));
    machine_ticks ticks = machine_read_ticks();
    ncs_status status = run_shift(run, sheet);
    if (!status) {
        *out = (sample){.stolen = machine_stolen_since(ticks)};
        compute_figures(run, sheet, out);
    }
    munmap(sheet, size);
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
