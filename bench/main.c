/* ncs-bench: picks cases and peers from the command line, runs them and reports. */
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/flags.h"
#include "base/macros.h"
#include "bench/peers/peers.h"
#include "bench/results/chart.h"
#include "bench/results/json.h"
#include "bench/results/table.h"
#include "bench/scenarios.h"

#define PROGRAM "ncs-bench"

enum { MAX_EVENTS = 1000000000 };

typedef struct request {
    bench_options options;
    flag_list cases;
    flag_list peers;
    uint64_t events;
    const char *output, *chart;
    bool list, runs_given;
} request;

static bool is_picked(const flag_list *picks, const char *name) {
    for (size_t i = 0; i < picks->count; i++)
        if (strcmp(picks->items[i], name) == 0) return true;
    return picks->count == 0;
}

static bool is_case(const char *name) {
    for (const scenario *load = scenarios; load->name; load++)
        if (strcmp(load->name, name) == 0) return true;
    return false;
}

static bool is_peer(const char *name) {
    for (size_t i = 0; peers[i]; i++)
        if (strcmp(peers[i]->name, name) == 0) return true;
    return false;
}

static ncs_status check_request(const request *asked) {
    for (size_t i = 0; i < asked->cases.count; i++)
        if (!is_case(asked->cases.items[i]))
            return fail(NCS_INVALID, "no case \"%s\"; --list shows them", asked->cases.items[i]);
    for (size_t i = 0; i < asked->peers.count; i++)
        if (!is_peer(asked->peers.items[i]))
            return fail(NCS_INVALID, "no peer \"%s\"; --list shows them", asked->peers.items[i]);
    if (asked->options.runs > MAX_RUNS || asked->options.retries > MAX_RUNS - asked->options.runs)
        return fail(NCS_INVALID, "--runs and --retries may add up to %d at most", MAX_RUNS);
    /* A smaller one could fill with events that a peer's supplier still holds in a batch. */
    if (asked->options.window < MIB) return fail(NCS_INVALID, "--window must be 1M at least");
    if (asked->events > MAX_EVENTS)
        return fail(NCS_INVALID, "--events may be %d at most", MAX_EVENTS);
    return NCS_OK;
}

static void print_list(void) {
    puts("Cases:");
    for (const scenario *load = scenarios; load->name; load++)
        printf("  %-17s %s\n", load->name, load->about);
    puts("Peers:");
    for (size_t i = 0; peers[i]; i++) printf("  %s\n", peers[i]->name);
}

static void enter_peers(const request *asked, const scenario *load, comparison *contest) {
    contest->load = *load;
    if (asked->events && load->events) contest->load.events = asked->events;
    for (const participant *part = load->participants; part->peer; part++) {
        if (!is_picked(&asked->peers, part->peer->name)) continue;
        series *entry = &contest->entries[contest->count++];
        entry->peer = part->peer;
        entry->load = scenario_for(&contest->load, part);
    }
}

static ncs_status run_case(const request *asked, comparison *contest, json_t *record) {
    bench_options options = asked->options;
    if (contest->load.runs && !asked->runs_given)
        options.runs = MIN(options.runs, contest->load.runs);
    ncs_status status = comparison_run(contest, &options);
    if (status) return status;
    table_print_case(contest);
    return results_json_add_case(record, contest);
}

static int complain(void) {
    fprintf(stderr, PROGRAM ": %s\n", ncs_last_error());
    return EXIT_FAILURE;
}

static int run_cases(const request *asked) {
    machine host = machine_describe();
    json_t *record = results_json_new(&host, &asked->options);
    comparison *contests = calloc(scenario_count, sizeof *contests);
    size_t done = 0;
    ncs_status status = record && contests ? NCS_OK : fail_memory();
    table_print_machine(&host);
    for (const scenario *load = scenarios; contests && !status && load->name; load++) {
        if (!is_picked(&asked->cases, load->name)) continue;
        enter_peers(asked, load, &contests[done]);
        if (!contests[done].count) continue;
        status = run_case(asked, &contests[done], record);
        if (!status) done++;
    }
    if (done > 1) table_print_targets(contests, done);

    int exit_status = status ? complain() : EXIT_SUCCESS;
    /* Also after a failure, so that an earlier file is not taken for this one. */
    if (asked->output &&
        results_json_write(record, status ? ncs_last_error() : NULL, asked->output))
        exit_status = complain();
    if (asked->chart && chart_write(&host, contests, done, asked->chart)) exit_status = complain();
    json_decref(record);
    free(contests);
    return exit_status;
}

/* The processes of each run inherit the search path, and after it the folder in which make leaves
 * the peers' servers, and a limit on open files that suits many clients. */
static void prepare_for_children(const bench_options *options) {
    char *path = NULL;
    const char *usual = getenv("PATH");
    if (asprintf(&path, "%s:%s/../bench", usual ? usual : "/usr/bin", options->programs) >= 0) {
        setenv("PATH", path, 1);
        free(path);
    }
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

int main(int argc, char **argv) {
    request asked = {0};
    bench_options *options = &asked.options;
    const flag flags[] = {
        {"case", FLAG_LIST, &asked.cases, "NAME", .help = "run this case; by default all"},
        {"peer", FLAG_LIST, &asked.peers, "NAME", .help = "run this peer; by default all"},
        {"list", FLAG_BOOL, &asked.list, .help = "show the cases and peers"},
        {"runs", FLAG_COUNT, &options->runs, .fallback = "5", .positive = true,
         .given = &asked.runs_given,
         .help = "runs of each case on each peer; a long case has fewer by default"},
        {"retries", FLAG_COUNT, &options->retries, .fallback = "3",
         .help = "most rounds added for runs with CPU stolen"},
        {"events", FLAG_COUNT, &asked.events, .positive = true,
         .help = "timed events in a run; by default the case's own"},
        {"window", FLAG_SIZE, &options->window, .fallback = "8M", .positive = true,
         .help = "bytes under way for a peer with no flow control"},
        {"timeout", FLAG_DURATION, &options->timeout, .fallback = "120s", .positive = true,
         .help = "the limit on one run"},
        {"bin", FLAG_STRING, (void *)&options->programs, "DIR",
         .help = "where ncnaming and ncservice are; by default beside this program"},
        {"output", FLAG_STRING, (void *)&asked.output, "FILE",
         .help = "write the results as JSON too"},
        {"chart", FLAG_STRING, (void *)&asked.chart, "FILE", .help = "draw them as SVG too"},
        {0},
    };
    const usage syntax = {
        PROGRAM,
        .about = "Measures ncservice beside other messaging systems, on servers of its own.",
        .example = PROGRAM " --case latency --runs 3",
        .flags = flags,
    };
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&syntax, argc, argv, NULL, &exit_status)) return exit_status;
    if (check_request(&asked)) return flags_complain(PROGRAM);
    if (asked.list) {
        print_list();
        return EXIT_SUCCESS;
    }

    char own_path[PATH_MAX] = "";
    if (!options->programs) {
        if (readlink("/proc/self/exe", own_path, sizeof own_path - 1) < 0) {
            error_set("cannot find this program's folder: %s; give --bin", strerror(errno));
            return complain();
        }
        options->programs = dirname(own_path);
    }
    prepare_for_children(options);
    supervisor_catch_signals();
    return run_cases(&asked);
}
