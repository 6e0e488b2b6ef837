/* Runs one case on several peers and checks its targets. The runs are interleaved, so that a change
 * in the machine's speed falls on all peers alike. */
#include "bench/results/comparison.h"

#include <stdio.h>

#include "bench/harness/runner.h"
#include "bench/peers/peers.h"

static ncs_status run_once(const bench_options *options, series *entry) {
    const scenario *load = &entry->load;
    sample *run = &entry->runs[entry->count];
    ncs_status status = runner_run(options, load, entry->peer, run, entry->version);
    if (status)
        return fail(status, "%s on %s, run %zu: %s", load->name, entry->peer->name,
                    entry->count + 1, ncs_last_error());
    entry->count++;
    const metric *headline = &load->method->metrics[0];
    fprintf(stderr, "%s, run %zu: %-16s %8.2f %s, %.0f %% stolen\n", load->name, entry->count,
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
            ncs_status status = run_once(options, entry);
            if (status) return status;
        }
    }
    return NCS_OK;
}

bool comparison_ratio(const comparison *contest, size_t entry, size_t figure, double *ratio) {
    if (entry == 0 || contest->entries[0].peer != &ncs_peer) return false;
    double theirs = series_figure(&contest->entries[entry], figure).median;
    if (theirs <= 0) return false;
    *ratio = series_figure(&contest->entries[0], figure).median / theirs;
    return true;
}

/* Notes in the verdict if the peer was not run, or was disturbed in every run. */
static double median_of(const comparison *contest, const peer *system, size_t figure,
                        verdict *out) {
    for (size_t i = 0; i < contest->count; i++) {
        const series *entry = &contest->entries[i];
        if (entry->peer != system) continue;
        if (!series_undisturbed(entry)) out->reliable = false;
        return series_figure(entry, figure).median;
    }
    out->judged = false;
    return 0;
}

verdict comparison_judge(const comparison *contest, const target *goal) {
    static const char *const bounds[] = {
        [AT_LEAST] = "at least", [AT_MOST] = "at most", [UNDER] = "under"};
    const scenario *load = &contest->load;
    const peer *subject = goal->subject ? goal->subject : load->participants[0].peer;
    size_t figure = scenario_figure(load, goal->key);
    const metric *shown = &load->method->metrics[figure];
    verdict out = {.judged = true, .reliable = true};
    out.value = median_of(contest, subject, figure, &out);

    const peer *rival = NULL;
    double best = 0;
    for (size_t i = 0; i < MAX_RIVALS && goal->rivals[i]; i++) {
        double theirs = median_of(contest, goal->rivals[i], figure, &out);
        if (rival && (goal->bound == AT_LEAST ? theirs <= best : theirs >= best)) continue;
        rival = goal->rivals[i];
        best = theirs;
    }
    if (!out.judged) {
        snprintf(out.text, sizeof out.text, "not judged: %s needs a peer that was not run",
                 shown->title);
        return out;
    }
    if (rival) out.value /= best;
    double scale = rival ? 1 : shown->scale;
    char found[128];
    snprintf(found, sizeof found, "%s, %s: %.2f%s%s", subject->name, shown->title,
             out.value / scale, rival ? " times " : "", rival ? rival->name : "");
    const char *doubt = out.reliable ? "" : " (UNRELIABLE)";
    if (goal->bound == UNBOUNDED) {
        out.judged = false;
        snprintf(out.text, sizeof out.text, "none%s: %s", doubt, found);
        return out;
    }
    out.met = goal->bound == AT_LEAST  ? out.value >= goal->limit
              : goal->bound == AT_MOST ? out.value <= goal->limit
                                       : out.value < goal->limit;
    snprintf(out.text, sizeof out.text, "%s%s: %s; must be %s %g", out.met ? "met" : "MISSED",
             doubt, found, bounds[goal->bound], goal->limit / scale);
    return out;
}
