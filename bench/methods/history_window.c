/* The method that times a history query for a window of the same number of events, on two services
 * with different sizes of history. Each window lies in the middle of its history. The two are asked
 * in turn, as the machine's speed changes from one second to the next. */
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
#include "bench/methods/methods.h"

enum { SIZE_RATIO = 100, QUERIES = 201, WINDOW_PERCENT = 6 /* of the smaller history */ };
enum { SMALL, LARGE, SIZES };

typedef struct window_task {
    const bench_run *runs[SIZES];
    sample *result;  /* shared with the benchmark's own process */
    uint64_t window; /* how many events it holds */
    ncs_client *clients[SIZES];
    ncs_history_options options[SIZES];
} window_task;

static ncs_status store(const bench_run *run, uint64_t count) {
    uint8_t *body = calloc(1, run->load->body_size);
    ncs_status status = body ? NCS_OK : fail_memory();
    while (!status && count--) status = run->peer->publish(body, run->load->body_size);
    free(body);
    return status ? status : run->peer->flush();
}

static ncs_status fill(window_task *self, int size, uint64_t events) {
    const bench_run *run = self->runs[size];
    uint64_t others = events - MIN(events, self->window);
    ncs_status status = run->peer->open_supplier(run);
    if (!status) status = store(run, others / 2);
    int64_t from = clock_utc();
    if (!status) status = store(run, self->window);
    self->options[size] =
        (ncs_history_options){sizeof *self->options, from, clock_utc(), .last = 0};
    if (!status) status = store(run, others - others / 2);
    if (status) return status;
    run->peer->close();
    return ncs_client_open(run->endpoint, NULL, &self->clients[size]);
}

static ncs_status time_query(const window_task *self, int size, double *seconds) {
    ncs_history *history = NULL;
    const ncs_event *event = NULL;
    uint64_t count = 0;
    int64_t started = clock_steady();
    ncs_status status =
        ncs_history_open(self->clients[size], BENCH_CHANNEL, &self->options[size], &history);
    while (!status && !(status = ncs_history_next(history, &event)) && event) count++;
    *seconds = (double)(clock_steady() - started) / SECOND;
    ncs_history_close(&history);
    if (status || count == self->window) return status;
    return fail(NCS_PROTOCOL, "the query gave %" PRIu64 " of the window's %" PRIu64 " events",
                count, self->window);
}

static ncs_status work(void *argument) {
    window_task *self = argument;
    uint64_t events = self->runs[LARGE]->load->events, fewer = events / SIZE_RATIO;
    self->window = MAX(fewer * WINDOW_PERCENT / 100, 1);
    ncs_status status = fill(self, LARGE, events);
    if (!status) status = fill(self, SMALL, fewer);
    /* The disk is still busy with what was just stored, which is no cost of the query. */
    sync();
    machine_ticks ticks = machine_read_ticks();
    double seconds[SIZES][QUERIES] = {{0}};
    for (int i = 0; !status && i < SIZES * QUERIES; i++)
        status = time_query(self, i % SIZES, &seconds[i % SIZES][i / SIZES]);
    for (int size = SMALL; size < SIZES; size++) {
        sort_doubles(seconds[size], QUERIES);
        ncs_client_close(&self->clients[size]);
    }
    double small = seconds[SMALL][QUERIES / 2], large = seconds[LARGE][QUERIES / 2];
    *self->result = (sample){{large / small, small, large}, machine_stolen_since(ticks)};
    return status;
}

static ncs_status compare(bench_run *run, const bench_run *second, sample *out) {
    sample *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED) return fail_memory();
    window_task task = {.runs = {[SMALL] = second, [LARGE] = run}, .result = result};
    ncs_status status = supervisor_fork(&run->children, "reader", ROLE_CONSUMER, work, &task);
    if (!status) status = supervisor_join_workers(&run->children);
    if (!status) *out = *result;
    munmap(result, sizeof *result);
    return status;
}

static ncs_status measure_window(bench_run *run, sample *out) {
    bench_run second = {.options = run->options, .load = run->load, .peer = run->peer};
    ncs_status status = supervisor_open(&second.children, run->children.deadline - clock_steady());
    if (status) return status;
    status = run->peer->start(&second);
    if (!status) status = compare(run, &second, out);
    supervisor_close(&second.children);
    return status;
}

/* For ncservice alone, on a channel with Retention. */
const method history_window_method = {
    measure_window,
    {
        {"time_ratio", "times as long for 100x", 1},
        {"small_query_seconds", "ms with a hundredth", 1e-3},
        {"large_query_seconds", "ms with all", 1e-3},
    },
};
