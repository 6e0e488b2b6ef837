/* Interleaving the runs, so that a change in the machine's speed falls on all peers alike. */
#include "bench/comparison.h"

#include <stdio.h>

#include "bench/peer.h"

static ncs_status run_once(const scenario *load, const bench_options *options, series *entry) {
    sample *run = &entry->runs[entry->count];
    ncs_status status = trial_run(options, load, entry->peer, run, entry->version);
    if (status)
        return fail(status, "%s on %s, run %zu: %s", load->name, entry->peer->name,
                    entry->count + 1, ncs_last_error());
    entry->count++;
    const metric *headline = &load->method->metrics[0];
    fprintf(stderr, "%s, run %zu: %-9s %8.2f %s, %.0f %% stolen\n", load->name, entry->count,
            entry->peer->name, run->figures[0] / headline->scale, headline->title,
            100 * run->stolen);
    return NCS_OK;
}

static bool has_enough(const comparison *contest, uint64_t runs) {
    for (size_t i = 0; i < contest->count; i++)
        if (series_undisturbed(&contest->entries[i]) < runs) return false;
    return true;
}

ncs_status comparison_run(comparison *contest, const bench_options *options) {
    uint64_t rounds = options->runs + options->retries;
    for (size_t round = 0; round < rounds && !has_enough(contest, options->runs); round++) {
        for (size_t turn = 0; turn < contest->count; turn++) {
            series *entry = &contest->entries[(round + turn) % contest->count];
            ncs_status status = run_once(&contest->load, options, entry);
            if (status) return status;
        }
    }
    return NCS_OK;
}

bool comparison_ratio(const comparison *contest, size_t entry, size_t figure, double *ratio) {
    if (entry == 0 || contest->entries[0].peer != peers[0]) return false;
    double theirs = series_figure(&contest->entries[entry], figure).median;
    if (theirs <= 0) return false;
    *ratio = series_figure(&contest->entries[0], figure).median / theirs;
    return true;
}
