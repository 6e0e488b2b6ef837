/* The cases whose peers are the clients. In "languages" each sends typed events to itself. In
 * "batches" the C client sends them, so that the consumer is the slower side.
 *
 * A client's worker is a program, `worker-NAME supply|consume WARM COUNT`, on the benchmark's
 * channel at $NCS_NAMING. The supplier publishes WARM events of bench/languages/status.proto,
 * flushes, rests for 0.3 s, and publishes COUNT more, one call each. The consumer prints "ready",
 * and fails unless every event comes in order. It then prints "rate N": COUNT over the seconds from
 * the publish time of the first timed event until it has handled the last. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/harness/machine.h"
#include "bench/harness/peer.h"
#include "bench/methods/methods.h"
#include "bench/peers/peers.h"

typedef struct worker_command {
    const bench_run *run;
    const char *client, *part;
} worker_command;

static ncs_status become_worker(void *argument) {
    const worker_command *self = argument;
    const bench_run *run = self->run;
    char program[PATH_MAX], warm[24], count[24];
    snprintf(program, sizeof program, "%s/../bench/worker-%s", run->options->programs,
             self->client);
    snprintf(warm, sizeof warm, "%" PRIu64, run->load->events / 5);
    snprintf(count, sizeof count, "%" PRIu64, run->load->events);
    setenv("NCS_NAMING", run->endpoint, 1);
    execl(program, program, self->part, warm, count, NULL);
    return fail(NCS_SYSTEM, "cannot run %s: %s; make bench builds it", program, strerror(errno));
}

static ncs_status measure(bench_run *run, const peer *supplier, sample *out) {
    supervisor *children = &run->children;
    const process *consumer = &children->members[children->count];
    ncs_status status = supervisor_fork(children, "consumer", ROLE_CONSUMER, become_worker,
                                        &(worker_command){run, run->peer->name, "consume"});
    if (!status) status = supervisor_await_output(children, consumer, "ready", NULL, 0);
    machine_ticks ticks = machine_read_ticks();
    if (!status)
        status = supervisor_fork(children, "supplier", ROLE_SUPPLIER, become_worker,
                                 &(worker_command){run, supplier->name, "supply"});
    if (!status) status = supervisor_join_workers(children);
    char rate[32];
    if (!status) status = supervisor_await_output(children, consumer, "\nrate ", rate, sizeof rate);
    if (status) return status;
    *out = (sample){.figures = {strtod(rate, NULL)}, .stolen = machine_stolen_since(ticks)};
    return out->figures[0] > 0 ? NCS_OK : fail(NCS_PROTOCOL, "the consumer gave \"rate %s\"", rate);
}

static ncs_status measure_language(bench_run *run, sample *out) {
    return measure(run, run->peer, out);
}

static ncs_status measure_consumer(bench_run *run, sample *out) {
    return measure(run, &c_peer, out);
}

const method batches_method = {
    measure_consumer,
    {{"events_per_second", "thousand events/s", 1e3}, RUN_CPU_METRIC},
};

const method languages_method = {
    measure_language,
    {{"events_per_second", "thousand events/s", 1e3}, RUN_CPU_METRIC},
};
