/* Runs one case once on one peer: starts its servers, measures, and cleans up. */
#include "bench/harness/runner.h"

#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "bench/harness/peer.h"

/* Of those that have been reaped. */
static int64_t children_cpu_time(void) {
    struct rusage used = {0};
    getrusage(RUSAGE_CHILDREN, &used);
    return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * SECOND +
           (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * MICROSECOND;
}

ncs_status runner_run(const bench_options *options, const scenario *load, const peer *system,
                      sample *out, char version[VERSION_SIZE]) {
    int64_t cpu_before = children_cpu_time();
    bench_run run = {.options = options, .load = load, .peer = system};
    ncs_status status = supervisor_open(&run.children, options->timeout);
    if (status) return status;

    status = system->start(&run);
    if (!status) status = shared_open(load, &run.shared);
    if (!status) status = load->method->run(&run, out);
    if (!status) memcpy(version, run.version, VERSION_SIZE);
    if (status && status != NCS_INTERRUPTED) supervisor_show_output(&run.children);
    supervisor_close(&run.children);
    shared_close(&run.shared);
    size_t figure = scenario_figure(load, RUN_CPU_KEY);
    if (figure < MAX_METRICS)
        out->figures[figure] = (double)(children_cpu_time() - cpu_before) / (double)load->events;
    return status;
}
