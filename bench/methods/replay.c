/* The method that times the start of a replay from a time, with two sizes of history. The replay
 * asks for the newest event alone. Meanwhile another thread times the service's writes. */
#include <errno.h>
#include <ncs.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sort.h"
#include "base/thread.h"
#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/methods/methods.h"

#define TYPE_NAME "bench.Retained"
#define PROBE_TYPE_NAME "bench.Probe"

enum { SIZE_RATIO = 100, REPLAYS = 9 };

typedef struct replay_task {
    const bench_run *run;
    sample *result; /* shared with the benchmark's own process */
    ncs_client *client;
    ncs_supplier *supplier;
    ncs_type *type, *probe_type;
    uint8_t *body;
    uint64_t received;
    int64_t arrived;

    atomic_bool probing;
    int64_t longest_write;
    failure probe_outcome;
} replay_task;

static void on_event(const ncs_event *event, void *user) {
    (void)event;
    replay_task *self = user;
    self->arrived = clock_steady();
    self->received++;
}

static ncs_status store(const replay_task *self, const ncs_type *type, uint64_t count) {
    ncs_status status = NCS_OK;
    while (!status && count--)
        status =
            ncs_publish_bytes(self->supplier, type, self->body, self->run->load->body_size, NULL);
    return status ? status : ncs_flush(self->supplier, PEER_TIMEOUT_MS);
}

/* All persistent channels share the store's thread, so a write waits alike on any of them. */
static void *probe(void *argument) {
    replay_task *self = argument;
    ncs_status status = NCS_OK;
    while (!status && self->probing) {
        int64_t started = clock_steady();
        status = store(self, self->probe_type, 1);
        self->longest_write = MAX(self->longest_write, clock_steady() - started);
    }
    self->probe_outcome = failure_keep(status);
    return NULL;
}

static ncs_status time_replay(replay_task *self, int64_t since, double *seconds) {
    ncs_consumer_options options = {
        .size = sizeof options, .from = NCS_FROM_TIME, .from_time = since};
    ncs_consumer *consumer = NULL;
    self->received = 0;
    int64_t started = clock_steady();
    ncs_status status = ncs_consumer_open(self->client, BENCH_CHANNEL, &options, &consumer);
    if (!status) status = ncs_subscribe_bytes(consumer, TYPE_NAME, on_event, self, NULL);
    if (!status) status = ncs_consumer_ready(consumer);
    if (!status) status = ncs_consumer_drain(consumer, PEER_TIMEOUT_MS);
    if (!status) status = ncs_consumer_close(&consumer);
    if (!status && self->received != 1)
        return fail(NCS_PROTOCOL, "the replay did not give just the newest event");
    *seconds = (double)(self->arrived - started) / SECOND;
    return status;
}

static ncs_status fill_and_time(replay_task *self, uint64_t more, double *median) {
    ncs_status status = store(self, self->type, more);
    int64_t since = clock_utc();
    if (!status) status = store(self, self->type, 1);
    pthread_t prober;
    self->probing = true;
    if (!status) status = thread_start(&prober, probe, self);
    if (status) return status;
    double seconds[REPLAYS] = {0};
    for (size_t i = 0; !status && i < REPLAYS; i++) status = time_replay(self, since, &seconds[i]);
    self->probing = false;
    pthread_join(prober, NULL);
    sort_doubles(seconds, REPLAYS);
    *median = seconds[REPLAYS / 2];
    return status || !self->probe_outcome.status ? status : failure_restore(&self->probe_outcome);
}

static ncs_status work(void *argument) {
    replay_task *self = argument;
    uint64_t events = self->run->load->events, fewer = events / SIZE_RATIO;
    double small = 0, large = 0;
    machine_ticks ticks = machine_read_ticks();
    self->body = calloc(1, self->run->load->body_size);
    ncs_status status = self->body ? ncs_type_opaque(TYPE_NAME, &self->type) : fail_memory();
    if (!status) status = ncs_type_opaque(PROBE_TYPE_NAME, &self->probe_type);
    if (!status) status = ncs_client_open(self->run->endpoint, NULL, &self->client);
    if (!status) status = ncs_supplier_open(self->client, BENCH_CHANNEL, NULL, &self->supplier);
    if (!status) status = fill_and_time(self, fewer, &small);
    if (!status) status = fill_and_time(self, events - fewer, &large);
    if (status) return status;
    *self->result = (sample){{large / small, small, large, (double)self->longest_write},
                             machine_stolen_since(ticks)};
    return ncs_client_close(&self->client);
}

static ncs_status measure_replay(bench_run *run, sample *out) {
    sample *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED) return fail(NCS_NO_MEMORY, "cannot map memory: %s", strerror(errno));
    replay_task task = {.run = run, .result = result};
    ncs_status status = supervisor_fork(&run->children, "replayer", ROLE_CONSUMER, work, &task);
    if (!status) status = supervisor_join_workers(&run->children);
    if (!status) *out = *result;
    munmap(result, sizeof *result);
    return status;
}

/* For ncservice alone, on a channel with Retention. */
const method replay_method = {
    measure_replay,
    {
        {"time_ratio", "times as long for 100x", 1},
        {"small_start_seconds", "ms with a hundredth", 1e-3},
        {"large_start_seconds", "ms with all", 1e-3},
        {"longest_write_ns", "ms for the slowest write", 1e6},
    },
};
