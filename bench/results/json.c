/* Building the JSON document. jansson's packing and setting calls take over their arguments and
 * accept NULL, so a failed allocation travels up as NULL. */
#include "bench/results/json.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "bench/harness/peer.h"

json_t *results_json_new(const machine *host, const bench_options *options) {
    return json_pack("{s:s, s:{s:s, s:i, s:s}, s:I, s:[]}", "time", format_time(clock_utc()).text,
                     "machine", "processor", host->processor, "cores", host->cores, "system",
                     host->system, "window", (json_int_t)options->window, "cases");
}

static json_t *unless_failed(json_t *value, int failed) {
    if (!failed) return value;
    json_decref(value);
    return NULL;
}

static json_t *pack_spread(spread values) {
    return json_pack("{s:f, s:f, s:f}", "median", values.median, "min", values.least, "max",
                     values.most);
}

static json_t *pack_figures(const comparison *contest, size_t entry) {
    const metric *metrics = contest->load.method->metrics;
    json_t *figures = json_object();
    int failed = 0;
    for (size_t i = 0; metrics[i].key; i++) {
        json_t *figure = pack_spread(series_figure(&contest->entries[entry], i));
        double ratio = 0;
        if (comparison_ratio(contest, entry, i, &ratio))
            failed |= json_object_set_new(figure, "ratio", json_real(ratio));
        failed |= json_object_set_new(figures, metrics[i].key, figure);
    }
    return unless_failed(figures, failed);
}

static json_t *pack_runs(const series *entry, const metric *metrics) {
    json_t *runs = json_array();
    int failed = 0;
    for (size_t index = 0; index < entry->count; index++) {
        const sample *taken = &entry->runs[index];
        json_t *run = json_pack("{s:b, s:f}", "counted", series_counts(entry, index), "stolen",
                                taken->stolen);
        for (size_t i = 0; metrics[i].key; i++)
            failed |= json_object_set_new(run, metrics[i].key, json_real(taken->figures[i]));
        failed |= json_array_append_new(runs, run);
    }
    return unless_failed(runs, failed);
}

static json_t *pack_peers(const comparison *contest) {
    json_t *list = json_array();
    int failed = 0;
    for (size_t i = 0; i < contest->count; i++) {
        const series *entry = &contest->entries[i];
        json_t *item =
            json_pack("{s:s, s:s, s:I, s:b, s:o, s:o, s:o}", "name", entry->peer->name, "version",
                      entry->version, "events", (json_int_t)entry->load.events, "reliable",
                      series_undisturbed(entry) > 0, "figures", pack_figures(contest, i), "stolen",
                      pack_spread(series_stolen(entry)), "runs",
                      pack_runs(entry, contest->load.method->metrics));
        failed |= json_array_append_new(list, item);
    }
    return unless_failed(list, failed);
}

static json_t *pack_targets(const comparison *contest) {
    json_t *list = json_array();
    int failed = 0;
    for (const target *goal = contest->load.targets; goal->key; goal++) {
        verdict found = comparison_judge(contest, goal);
        if (!found.judged) continue;
        failed |= json_array_append_new(list, json_pack("{s:s, s:f, s:f, s:b, s:b, s:s}", "key",
                                                        goal->key, "limit", goal->limit, "value",
                                                        found.value, "met", found.met, "reliable",
                                                        found.reliable, "text", found.text));
    }
    return unless_failed(list, failed);
}

ncs_status results_json_add_case(json_t *record, const comparison *contest) {
    const scenario *load = &contest->load;
    json_t *item = json_pack("{s:s, s:I, s:I, s:I, s:I, s:o, s:o}", "name", load->name, "consumers",
                             (json_int_t)load->consumers, "body_size", (json_int_t)load->body_size,
                             "events", (json_int_t)load->events, "rate", (json_int_t)load->rate,
                             "peers", pack_peers(contest), "targets", pack_targets(contest));
    return json_array_append_new(json_object_get(record, "cases"), item) ? fail_memory() : NCS_OK;
}

ncs_status results_json_write(json_t *record, const char *error, const char *path) {
    if (json_object_set_new(record, "error", error ? json_string(error) : json_null()))
        return fail_memory();
    if (json_dump_file(record, path, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) == 0) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}
