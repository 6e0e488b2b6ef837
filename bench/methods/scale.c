/* The methods with many channels, suppliers or consumers, for ncservice alone. One process
 * publishes in steps on a fixed schedule, each step one event from each of several suppliers.
 *
 * With one channel, every supplier and consumer has a client, and so connections, of its own. With
 * more, each channel has one of each; the suppliers share a client, and so do the consumers. The
 * workers never close, as that is slow and not measured. */
#include <inttypes.h>
#include <ncs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/harness/worker.h"
#include "bench/methods/methods.h"

#define TYPE_NAME "bench.Status"

enum {
    CHANNELS_PER_STEP = 10,
    CLIENTS_PER_PROCESS = 50,
    MAX_SUPPLIERS = 66,
    MAX_BODY = 256,
    STALLED_PREFETCH = 16
};

typedef struct supplier_stamp {
    stamp head;        /* its sequence is the supplier's own */
    uint64_t supplier; /* within the channel */
    bool timed;
} supplier_stamp;

typedef struct plan {
    bench_run *run;
    size_t step_size; /* events */
    size_t fan_out;   /* deliveries of each event */
    uint64_t steps;
    int64_t interval;
    bool lockstep; /* a step waits for the deliveries of the one before, so no two share a batch */
    bool stalls;   /* the first consumer's handler never returns */
    size_t first, end; /* the consumers of the process being started */
} plan;

typedef struct listener {
    consumer_count *counter;
    uint64_t due[MAX_SUPPLIERS];
} listener;

typedef struct source {
    ncs_supplier *supplier;
    uint64_t sequence;
} source;

typedef struct usage_totals {
    int64_t service, all;
} usage_totals;

static void on_event(const ncs_event *event, void *user) {
    int64_t now = clock_steady();
    listener *self = user;
    shared_state *shared = self->counter->shared;
    size_t size = 0;
    const void *body = ncs_event_bytes(event, &size);
    supplier_stamp mark = {.supplier = MAX_SUPPLIERS};
    if (size == shared->body_size) memcpy(&mark, body, sizeof mark);
    if (mark.supplier >= MAX_SUPPLIERS || mark.head.sequence != self->due[mark.supplier]++) {
        shared_fail(shared, "consumer %td got event %" PRIu64 ", of %zu bytes, out of turn",
                    self->counter - shared->counts + 1, mark.head.sequence, size);
        return;
    }
    if (mark.timed) self->counter->worst = MAX(self->counter->worst, now - mark.head.sent);
    self->counter->received++;
    shared->delivered++;
}

static void stall(const ncs_event *event, void *user) {
    (void)event;
    (void)user;
    for (;;) pause();
}

static void name_channel(char name[32], size_t number) {
    snprintf(name, 32, BENCH_CHANNEL "-%zu", number);
}

static ncs_status open_consumer(const plan *self, size_t index, ncs_client *client, ncs_pool *pool,
                                listener *state) {
    bool stalled = self->stalls && index == 0;
    /* The small prefetch makes the backlog build up in the service within a short run. */
    ncs_consumer_options options = {
        .size = sizeof options, .pool = pool, .prefetch = stalled ? STALLED_PREFETCH : 0};
    ncs_consumer *consumer = NULL;
    char channel[32];
    name_channel(channel, index % self->run->load->channels);
    state->counter = &self->run->shared->counts[index];
    ncs_status status = ncs_consumer_open(client, channel, &options, &consumer);
    if (!status)
        status = ncs_subscribe_bytes(consumer, TYPE_NAME, stalled ? stall : on_event, state, NULL);
    return status ? status : ncs_consumer_ready(consumer);
}

static ncs_status consume(void *argument) {
    const plan *self = argument;
    const bench_run *run = self->run;
    static listener *listeners; /* handlers use them until the process ends */
    listeners = calloc(self->end - self->first, sizeof *listeners);
    if (!listeners) return fail_memory();
    ncs_client *client = NULL;
    ncs_pool *pool = NULL;
    bool shares = run->load->channels > 1;
    ncs_status status = shares ? ncs_pool_open(NULL, &pool) : NCS_OK;
    for (size_t i = self->first; !status && i < self->end; i++) {
        if (!client || !shares) status = ncs_client_open(run->endpoint, NULL, &client);
        if (!status) status = open_consumer(self, i, client, pool, &listeners[i - self->first]);
        if (!status) sem_post(&run->shared->reported);
    }
    if (!status) worker_await_signal(&run->shared->leave);
    return status;
}

static ncs_status publish(const scenario *load, const ncs_type *type, source *sources, size_t index,
                          bool timed) {
    uint8_t body[MAX_BODY] = {0};
    supplier_stamp mark = {
        {sources[index].sequence++, clock_steady()}, index % load->suppliers, timed};
    memcpy(body, &mark, sizeof mark);
    return ncs_publish_bytes(sources[index].supplier, type, body, load->body_size, NULL);
}

static void await_delivered(const shared_state *shared, uint64_t count) {
    while (shared->delivered < count) worker_sleep_until(clock_steady() + 200 * MICROSECOND);
}

static ncs_status publish_steps(const plan *self, const ncs_type *type, source *sources,
                                size_t count) {
    shared_state *shared = self->run->shared;
    uint64_t published = count; /* the warm-up */
    await_delivered(shared, published * self->fan_out);
    sem_post(&shared->reported);
    worker_await_signal(&shared->go);

    ncs_status status = NCS_OK;
    int64_t start = clock_steady();
    for (uint64_t step = 0; !status && step < self->steps; step++) {
        if (self->lockstep) await_delivered(shared, published * self->fan_out);
        for (size_t i = 0; !status && i < self->step_size; i++)
            status = publish(self->run->load, type, sources, published++ % count, true);
        worker_sleep_until(start + (int64_t)(step + 1) * self->interval);
    }
    if (status) return status;
    await_delivered(shared, published * self->fan_out);
    sem_post(&shared->reported);
    worker_await_signal(&shared->leave);
    return NCS_OK;
}

static ncs_status supply(void *argument) {
    const plan *self = argument;
    const scenario *load = self->run->load;
    size_t count = load->channels * load->suppliers;
    source *sources = calloc(count, sizeof *sources);
    if (!sources) return fail_memory();
    ncs_client *client = NULL;
    ncs_type *type = NULL;
    ncs_status status = ncs_type_opaque(TYPE_NAME, &type);
    for (size_t i = 0; !status && i < count; i++) {
        char channel[32];
        name_channel(channel, i / load->suppliers);
        if (!client || load->channels == 1)
            status = ncs_client_open(self->run->endpoint, NULL, &client);
        if (!status) status = ncs_supplier_open(client, channel, NULL, &sources[i].supplier);
        if (!status) status = publish(load, type, sources, i, false);
    }
    if (!status) status = publish_steps(self, type, sources, count);
    free(sources);
    return status;
}

static ncs_status start_workers(plan *self) {
    bench_run *run = self->run;
    size_t consumers = run->load->consumers;
    size_t each = run->load->channels > 1 ? consumers : CLIENTS_PER_PROCESS;
    /* The stalled consumer's neighbours in an array are other programs. */
    if (self->stalls) each = 1;
    ncs_status status = NCS_OK;
    for (self->first = 0; !status && self->first < consumers; self->first = self->end) {
        char name[32];
        snprintf(name, sizeof name, "consumer-%zu", self->first + 1);
        self->end = MIN(self->first + each, consumers);
        status = supervisor_fork(&run->children, name, ROLE_CONSUMER, consume, self);
    }
    if (!status) status = worker_await_reports(run, consumers);
    if (!status) status = supervisor_fork(&run->children, "supplier", ROLE_SUPPLIER, supply, self);
    return status ? status : worker_await_reports(run, 1);
}

static ncs_status read_usage(const bench_run *run, usage_totals *out) {
    int64_t used[ROLE_COUNT];
    ncs_status status = supervisor_cpu_time(&run->children, used);
    out->all = used[ROLE_SERVER] + used[ROLE_SUPPLIER] + used[ROLE_CONSUMER];
    return status ? status : supervisor_child_cpu_time(run->server, &out->service);
}

/* Gives the CPU time of the steps, and how long they took. */
static ncs_status run_plan(plan *self, usage_totals *used, double *seconds, double *stolen) {
    bench_run *run = self->run;
    usage_totals before = {0};
    ncs_status status = start_workers(self);
    if (!status) status = read_usage(run, &before);
    if (status) return status;
    machine_ticks ticks = machine_read_ticks();
    int64_t start = clock_steady();
    sem_post(&run->shared->go);
    status = worker_await_reports(run, 1);
    if (!status) status = read_usage(run, used);
    *seconds = (double)(clock_steady() - start) / SECOND;
    *stolen = machine_stolen_since(ticks);
    used->service -= before.service;
    used->all -= before.all;
    return status;
}

/* The case's events and pace count deliveries, so that both of its sides make as many. */
static ncs_status measure_scale(bench_run *run, sample *out) {
    const scenario *load = run->load;
    plan self = {run, MIN(load->channels, CHANNELS_PER_STEP), load->consumers / load->channels,
                 .lockstep = true};
    uint64_t per_step = self.step_size * self.fan_out;
    self.steps = howmany(load->events, per_step);
    self.interval = (int64_t)(per_step * SECOND / load->pace);
    usage_totals used = {0};
    double seconds = 0, stolen = 0, resident = 0, deliveries = (double)(self.steps * per_step);
    ncs_status status = run_plan(&self, &used, &seconds, &stolen);
    if (!status) status = machine_resident_bytes(run->server->pid, &resident);
    if (status) return status;
    *out = (sample){{(double)used.service / deliveries, (double)used.all / deliveries,
                     deliveries / seconds, resident},
                    stolen};
    return NCS_OK;
}

const method scale_method = {
    measure_scale,
    {
        {"service_cpu_ns_per_delivery", "service CPU ns/delivery", 1},
        {"cpu_ns_per_delivery", "all CPU ns/delivery", 1},
        {"deliveries_per_second", "deliveries/s", 1},
        {"resident_bytes", "service MiB resident", MIB},
    },
};

static ncs_status measure_array(bench_run *run, sample *out) {
    const scenario *load = run->load;
    plan self = {run,
                 load->suppliers,
                 load->consumers - 1,
                 howmany(load->events, load->suppliers),
                 (int64_t)(load->suppliers * SECOND / load->pace),
                 .stalls = true};
    usage_totals used = {0};
    double seconds = 0, stolen = 0, events = (double)(self.steps * self.step_size);
    ncs_status status = run_plan(&self, &used, &seconds, &stolen);
    if (status) return status;
    int64_t worst = 0;
    for (size_t i = 0; i < load->consumers; i++) worst = MAX(worst, run->shared->counts[i].worst);
    *out =
        (sample){{(double)worst, (double)used.all / events, (double)used.service / events}, stolen};
    return NCS_OK;
}

const method array_method = {
    measure_array,
    {
        {"worst_ns", "worst latency in ms", 1e6},
        {"cpu_ns_per_event", "CPU ns/event", 1},
        {"service_cpu_ns_per_event", "  in the service", 1},
    },
};
