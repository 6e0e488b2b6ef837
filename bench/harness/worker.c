/* The publishing loop and the consumer's life. No wait here has a limit of its own: the benchmark
 * kills its workers when a run fails or outlasts its time. */
#include "bench/harness/worker.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bench/harness/frame.h"
#include "bench/harness/mount.h"
#include "bench/harness/noise.h"
#include "bench/harness/peer.h"

/* Events that do not come within this time of the one before are taken as lost. */
#define STALL_LIMIT (10 * SECOND)

enum { LEAST_WINDOW = 16 };

typedef struct consumer_task {
    const bench_run *run;
    consumer_count *counter;
} consumer_task;

void worker_await_signal(sem_t *signal) {
    while (sem_wait(signal) != 0 && errno == EINTR) continue;
}

void worker_sleep_until(int64_t time) {
    struct timespec until = {.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) continue;
}

/* Sleeps rather than spins, to leave the cores to those it waits for. */
static uint64_t await_received(const shared_state *shared, uint64_t count) {
    for (;;) {
        uint64_t least = shared_least_received(shared);
        if (least >= count) return least;
        worker_sleep_until(clock_steady() + 500 * MICROSECOND);
    }
}

/* All but the sequence number. */
static void randomize(uint8_t *body, size_t size, uint64_t *noise) {
    for (size_t at = sizeof(uint64_t); at + sizeof *noise <= size; at += sizeof *noise)
        memcpy(body + at, &(uint64_t){noise_next(noise)}, sizeof *noise);
}

static ncs_status publish_mount(const bench_run *run, Bench__MountStatus *mount, uint64_t sequence,
                                uint64_t *noise) {
    const peer *system = run->peer;
    mount_number(mount, sequence);
    if (run->load->noisy) mount_measure(mount, noise);
    if (system->publish_typed) return system->publish_typed(&mount->base);
    uint8_t packed[MOUNT_MAX_SIZE];
    return system->publish(packed, bench__mount_status__pack(mount, packed));
}

/* Waits for room in the ring, as a camera does. `own` is for a peer that lends no memory. */
static ncs_status publish_frame(const bench_run *run, void *own, uint64_t sequence) {
    while (sequence >= shared_least_received(run->shared) + FRAME_RING)
        worker_await_signal(&run->shared->advanced);
    size_t size = run->load->body_size;
    void *frame = own;
    ncs_status status = run->peer->borrow ? run->peer->borrow(size, &frame) : NCS_OK;
    if (status) return status;
    frame_write(run->load->frames, frame, size, sequence);
    return run->peer->publish(frame, size);
}

/* Publishes the events from `first` up to `end`, all earlier ones having arrived. */
static ncs_status publish_range(const bench_run *run, uint8_t *body, uint64_t first, uint64_t end) {
    const scenario *load = run->load;
    uint64_t window = MAX(run->options->window / load->body_size, LEAST_WINDOW);
    uint64_t limit = run->peer->needs_window ? first + window : end;
    Bench__MountStatus mount = mount_sample();
    uint64_t noise = first;
    int64_t start = clock_steady();
    for (stamp head = {.sequence = first}; head.sequence < end; head.sequence++) {
        /* Waiting for a quarter of the window keeps the writes large and the pipeline full. */
        if (head.sequence == limit)
            limit = await_received(run->shared, limit - window + window / 4) + window;
        if (load->rate) {
            worker_sleep_until(start + (int64_t)((head.sequence - first) * SECOND / load->rate));
            head.sent = clock_steady();
        }
        memcpy(body, &head, sizeof head);
        if (load->noisy && !load->typed) randomize(body, load->body_size, &noise);
        ncs_status status = load->typed    ? publish_mount(run, &mount, head.sequence, &noise)
                            : load->frames ? publish_frame(run, body, head.sequence)
                                           : run->peer->publish(body, load->body_size);
        if (status) return status;
    }
    return run->peer->flush ? run->peer->flush() : NCS_OK;
}

static ncs_status publish_all(const bench_run *run, uint8_t *body) {
    shared_state *shared = run->shared;
    ncs_status status = publish_range(run, body, 0, shared->warm_up);
    if (status) return status;
    await_received(shared, shared->warm_up);
    sem_post(&shared->reported);

    worker_await_signal(&shared->go);
    shared->started = clock_steady();
    return publish_range(run, body, shared->warm_up, shared->total);
}

static ncs_status supply(void *argument) {
    const bench_run *run = argument;
    uint8_t *body = malloc(run->load->body_size);
    if (!body) return fail_memory();
    for (size_t i = 0; i < run->load->body_size; i++) body[i] = (uint8_t)i;
    ncs_status status = run->peer->open_supplier(run);
    if (!status) status = publish_all(run, body);
    free(body);
    if (status) return status;

    sem_post(&run->shared->reported);
    worker_await_signal(&run->shared->leave);
    if (run->peer->close) run->peer->close();
    return NCS_OK;
}

static ncs_status consume(void *argument) {
    const consumer_task *task = argument;
    const bench_run *run = task->run;
    ncs_status status = run->peer->open_consumer(run, task->counter);
    if (status) return status;

    sem_post(&run->shared->reported);
    worker_await_signal(&run->shared->leave);
    if (run->peer->close) run->peer->close();
    return NCS_OK;
}

ncs_status worker_start_supplier(bench_run *run) {
    return supervisor_fork(&run->children, "supplier", ROLE_SUPPLIER, supply, run);
}

ncs_status worker_start_consumer(bench_run *run, size_t index) {
    char name[32];
    snprintf(name, sizeof name, "consumer-%zu", index + 1);
    consumer_task task = {run, &run->shared->counts[index]};
    return supervisor_fork(&run->children, name, ROLE_CONSUMER, consume, &task);
}

ncs_status worker_await_reports(bench_run *run, size_t count) {
    shared_state *shared = run->shared;
    uint64_t seen = 0;
    int64_t progressed = clock_steady();
    while (count) {
        int64_t wake = clock_utc() + 100 * MILLISECOND;
        struct timespec until = {.tv_sec = wake / SECOND, .tv_nsec = wake % SECOND};
        bool reported = sem_timedwait(&shared->reported, &until) == 0;
        if (reported) count--;
        ncs_status status = shared_check(shared);
        if (!status) status = supervisor_check(&run->children);
        if (status) return status;

        uint64_t least = shared_least_received(shared);
        uint64_t progress = least + shared->delivered;
        if (reported || progress != seen) progressed = clock_steady();
        seen = progress;
        if (clock_steady() - progressed > STALL_LIMIT)
            return fail(NCS_TIMEOUT,
                        "lost or stalled: a consumer has %" PRIu64 " of %" PRIu64
                        " events, and no more come",
                        least, shared->total);
    }
    return NCS_OK;
}
