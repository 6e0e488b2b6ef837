/* The publishing loop and the consumer's life. No wait here has a limit of its own: the benchmark
 * kills its workers when a run fails or outlasts its time. */
#include "bench/worker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bench/peer.h"

enum { LEAST_WINDOW = 16 };

typedef struct consumer_task {
    const trial *run;
    tally *counter;
} consumer_task;

static void await_signal(sem_t *signal) {
    while (sem_wait(signal) != 0 && errno == EINTR) continue;
}

static void sleep_until(int64_t time) {
    struct timespec until = {.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) continue;
}

/* Sleeps rather than spins, to leave the cores to those it waits for. */
static uint64_t await_received(const board *shared, uint64_t count) {
    for (;;) {
        uint64_t least = board_least_received(shared);
        if (least >= count) return least;
        sleep_until(clock_steady() + 500 * MICROSECOND);
    }
}

/* Publishes the events from `first` up to `end`, all earlier ones having arrived. */
static ncs_status publish_range(const trial *run, uint8_t *body, uint64_t first, uint64_t end) {
    const scenario *load = run->load;
    uint64_t window = MAX(run->options->window / load->body_size, LEAST_WINDOW);
    uint64_t limit = run->peer->needs_window ? first + window : end;
    int64_t start = clock_steady();
    for (stamp head = {.sequence = first}; head.sequence < end; head.sequence++) {
        /* Waiting for a quarter of the window keeps the writes large and the pipeline full. */
        if (head.sequence == limit)
            limit = await_received(run->board, limit - window + window / 4) + window;
        if (load->rate) {
            sleep_until(start + (int64_t)((head.sequence - first) * SECOND / load->rate));
            head.sent = clock_steady();
        }
        memcpy(body, &head, sizeof head);
        ncs_status status = run->peer->publish(body, load->body_size);
        if (status) return status;
    }
    return run->peer->flush();
}

static ncs_status publish_all(const trial *run, uint8_t *body) {
    board *shared = run->board;
    ncs_status status = publish_range(run, body, 0, shared->warm_up);
    if (status) return status;
    await_received(shared, shared->warm_up);
    sem_post(&shared->reported);

    await_signal(&shared->go);
    shared->started = clock_steady();
    return publish_range(run, body, shared->warm_up, shared->total);
}

static ncs_status supply(void *argument) {
    const trial *run = argument;
    uint8_t *body = malloc(run->load->body_size);
    if (!body) return fail_memory();
    for (size_t i = 0; i < run->load->body_size; i++) body[i] = (uint8_t)i;
    ncs_status status = run->peer->open_supplier(run);
    if (!status) status = publish_all(run, body);
    free(body);
    if (status) return status;

    sem_post(&run->board->reported);
    await_signal(&run->board->leave);
    run->peer->close();
    return NCS_OK;
}

static ncs_status consume(void *argument) {
    const consumer_task *task = argument;
    const trial *run = task->run;
    ncs_status status = run->peer->open_consumer(run, task->counter);
    if (status) return status;

    sem_post(&run->board->reported);
    await_signal(&run->board->leave);
    run->peer->close();
    return NCS_OK;
}

ncs_status worker_start_supplier(trial *run) {
    return crew_fork(&run->crew, "supplier", ROLE_SUPPLIER, supply, run);
}

ncs_status worker_start_consumer(trial *run, size_t index) {
    char name[32];
    snprintf(name, sizeof name, "consumer-%zu", index + 1);
    consumer_task task = {run, &run->board->tallies[index]};
    return crew_fork(&run->crew, name, ROLE_CONSUMER, consume, &task);
}
