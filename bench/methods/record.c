/* The method of the case "record": ncs record as the consumer of a stream, against a handler. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "bench/harness/machine.h"
#include "bench/harness/worker.h"
#include "bench/methods/methods.h"
#include "bench/peers/peers.h"

static ncs_status start_recorder(bench_run *run) {
    char program[PATH_MAX], file[PATH_MAX], count[24];
    snprintf(program, sizeof program, "%s/ncs", run->options->programs);
    snprintf(file, sizeof file, "%s/bench.mcap", run->children.folder);
    snprintf(count, sizeof count, "%" PRIu64, run->shared->total);
    const char *arguments[] = {program,   "record", BENCH_CHANNEL, "-o",          file,
                               "--count", count,    "--naming",    run->endpoint, NULL};
    process *recorder = NULL;
    ncs_status status = supervisor_exec(&run->children, "recorder", arguments, &recorder);
    if (status) return status;
    recorder->role = ROLE_CONSUMER;
    return supervisor_await_output(&run->children, recorder, "ready", NULL, 0);
}

/* The recorder ends only once it has every event, and its file is complete and synced. */
static ncs_status measure_recorder(bench_run *run, sample *out) {
    shared_state *shared = run->shared;
    /* The recorder tells of no progress, so the supplier must not wait for its warm-up. */
    shared->counts[0].received = shared->warm_up;
    ncs_status status = start_recorder(run);
    if (!status) status = worker_start_supplier(run);
    if (!status) status = worker_await_reports(run, 1);
    if (status) return status;
    machine_ticks ticks = machine_read_ticks();
    sem_post(&shared->go);
    sem_post(&shared->leave);
    status = supervisor_join_workers(&run->children);
    double seconds = (double)(clock_steady() - shared->started) / SECOND;
    *out = (sample){{(double)run->load->events / seconds}, machine_stolen_since(ticks)};
    return status;
}

static ncs_status measure(bench_run *run, sample *out) {
    return run->peer == &ncs_record_peer ? measure_recorder(run, out)
                                         : throughput_method.run(run, out);
}

const method record_method = {
    measure,
    {{"deliveries_per_second", "million deliveries/s", 1e6}, RUN_CPU_METRIC},
};
