/* Setting a run up and taking it down. */
#include "bench/trial.h"

#include <string.h>

#include "bench/peer.h"

ncs_status trial_run(const bench_options *options, const scenario *load, const peer *system,
                     sample *out, char version[VERSION_SIZE]) {
    scenario own = *load;
    own.events = peer_events(system, load);
    trial run = {.options = options, .load = &own, .peer = system};
    ncs_status status = crew_open(&run.crew, options->timeout);
    if (status) return status;

    status = system->start(&run);
    if (!status) status = board_open(&own, &run.board);
    if (!status) status = load->method->run(&run, out);
    if (!status) memcpy(version, run.version, VERSION_SIZE);
    if (status && status != NCS_INTERRUPTED) crew_show_output(&run.crew);
    crew_close(&run.crew);
    board_close(&run.board);
    return status;
}
