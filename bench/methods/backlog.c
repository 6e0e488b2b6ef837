/* The method that times the draining of a backlog in priority order, at two sizes. One process
 * fills the backlog of a suspended consumer, and then resumes it. */
#include <errno.h>
#include <inttypes.h>
#include <ncs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/methods/methods.h"

#define TYPE_NAME "bench.Ranked"
#define SEED UINT64_C(0x9e3779b97f4a7c15)

enum { HIGHEST_PRIORITY = 32767, SIZE_RATIO = 10 };

/* How each body starts. */
typedef struct rank {
    int64_t priority;
    uint64_t sequence;
} rank;

typedef struct backlog_task {
    const bench_run *run;
    sample *result; /* shared with the benchmark's own process */
    ncs_supplier *supplier;
    ncs_consumer *consumer;
    ncs_type *type;
    uint8_t *body;
    uint64_t random;

    /* Of the backlog under way. The handler has them from the resume to the end of the drain. */
    uint64_t size, received;
    rank last;
    int64_t finished;
} backlog_task;

/* xorshift64, so that every run on every machine has the same priorities. */
static int64_t draw_priority(uint64_t *state) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return (int64_t)(*state % (2 * HIGHEST_PRIORITY + 1)) - HIGHEST_PRIORITY;
}

/* The order is strict, so no event passes twice, and the right count means that none is lost. */
static bool precedes(rank one, rank other) {
    if (one.priority != other.priority) return one.priority > other.priority;
    return one.sequence < other.sequence;
}

static void on_event(const ncs_event *event, void *user) {
    backlog_task *self = user;
    size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    if (size != self->run->load->body_size) {
        shared_fail(self->run->shared, "the consumer got a body of %zu bytes", size);
        return;
    }
    rank now;
    memcpy(&now, body, sizeof now);
    if (self->received && !precedes(self->last, now))
        shared_fail(self->run->shared,
                    "event %" PRIu64 " of priority %" PRId64 " came after event %" PRIu64
                    " of priority %" PRId64,
                    now.sequence, now.priority, self->last.sequence, self->last.priority);
    self->last = now;
    if (++self->received == self->size) self->finished = clock_steady();
}

static ncs_status fill(backlog_task *self) {
    ncs_property priority = {.name = NCS_HEADER_PRIORITY, .kind = NCS_INTEGER};
    ncs_publish_options options = {.size = sizeof options, .header = &priority, .header_count = 1};
    ncs_status status = ncs_consumer_suspend(self->consumer);
    for (rank next = {0}; next.sequence < self->size && !status; next.sequence++) {
        priority.value.integer = next.priority = draw_priority(&self->random);
        memcpy(self->body, &next, sizeof next);
        status = ncs_publish_bytes(self->supplier, self->type, self->body,
                                   self->run->load->body_size, &options);
    }
    return status ? status : ncs_flush(self->supplier, PEER_TIMEOUT_MS);
}

static ncs_status time_backlog(backlog_task *self, uint64_t size, double *seconds) {
    self->size = size;
    self->received = 0;
    ncs_status status = fill(self);
    if (status) return status;
    int64_t started = clock_steady();
    status = ncs_consumer_resume(self->consumer);
    if (!status) status = ncs_consumer_drain(self->consumer, NCS_FOREVER);
    if (status) return status;
    if (self->run->shared->failed) return fail(NCS_PROTOCOL, "%s", self->run->shared->fault);
    if (self->received != size)
        return fail(NCS_PROTOCOL, "the consumer got %" PRIu64 " of %" PRIu64 " events",
                    self->received, size);
    *seconds = (double)(self->finished - started) / SECOND;
    return NCS_OK;
}

static ncs_status time_both(backlog_task *self) {
    uint64_t events = self->run->load->events, fewer = MAX(events / SIZE_RATIO, 1);
    double warm_up = 0, small = 0, large = 0;
    ncs_status status = time_backlog(self, MAX(fewer / SIZE_RATIO, 1), &warm_up);
    machine_ticks ticks = machine_read_ticks();
    if (!status) status = time_backlog(self, fewer, &small);
    if (!status) status = time_backlog(self, events, &large);
    if (status) return status;
    *self->result = (sample){{large / small, small, large, (double)events / large},
                             machine_stolen_since(ticks)};
    return NCS_OK;
}

static ncs_status work(void *argument) {
    backlog_task *self = argument;
    ncs_client *client = NULL;
    self->body = calloc(1, self->run->load->body_size);
    ncs_status status = self->body ? ncs_type_opaque(TYPE_NAME, &self->type) : fail_memory();
    if (!status) status = ncs_client_open(self->run->endpoint, NULL, &client);
    if (!status) status = ncs_consumer_open(client, BENCH_CHANNEL, NULL, &self->consumer);
    if (!status) status = ncs_subscribe_bytes(self->consumer, TYPE_NAME, on_event, self, NULL);
    if (!status) status = ncs_consumer_ready(self->consumer);
    if (!status) status = ncs_supplier_open(client, BENCH_CHANNEL, NULL, &self->supplier);
    if (!status) status = time_both(self);
    failure outcome = failure_keep(status);
    ncs_client_close(&client);
    ncs_type_release(&self->type);
    free(self->body);
    return status ? failure_restore(&outcome) : NCS_OK;
}

static ncs_status measure_backlog(bench_run *run, sample *out) {
    sample *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED) return fail(NCS_NO_MEMORY, "cannot map memory: %s", strerror(errno));
    backlog_task task = {.run = run, .result = result, .random = SEED};
    ncs_status status = supervisor_fork(&run->children, "drainer", ROLE_CONSUMER, work, &task);
    if (!status) status = supervisor_join_workers(&run->children);
    if (!status) *out = *result;
    munmap(result, sizeof *result);
    return status;
}

/* For ncservice alone, on a channel with PriorityOrder. */
const method backlog_method = {
    measure_backlog,
    {
        {"time_ratio", "times as long for 10x", 1},
        {"small_drain_seconds", "ms for a tenth", 1e-3},
        {"large_drain_seconds", "ms for all", 1e-3},
        {"deliveries_per_second", "thousand deliveries/s", 1e3},
        RUN_CPU_METRIC,
    },
};
