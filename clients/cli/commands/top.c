/* ncs top: its command line, and its snapshots for a pipe or a file. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/support/stop.h"
#include "clients/cli/top/page.h"
#include "clients/cli/top/screen.h"
#include "clients/monitor/figures.h"
#include "clients/monitor/snapshot.h"

typedef struct top_options {
    const char *channel; /* or NULL */
    bool json, once;
} top_options;

static bool is_connected(const json_t *snapshot) {
    return figure_flag(json_object_get(snapshot, "naming"), "up") || snapshot_has_service(snapshot);
}

static json_t *rows_of(const json_t *rows, const char *channel) {
    json_t *kept = json_array(), *each = NULL;
    size_t i = 0;
    json_array_foreach (rows, i, each) {
        if (strcmp(figure_text(each, "channel"), channel) != 0 || !json_array_append(kept, each))
            continue;
        json_decref(kept);
        return NULL;
    }
    return kept;
}

static ncs_status print_json(json_t *snapshot, const char *name) {
    if (!name) return report_json(snapshot);
    static const char *const lists[] = {"channels",   "consumers", "groups", "workers",
                                        "responders", "suppliers", "lost"};
    json_t *part = json_copy(snapshot);
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        failed |=
            json_object_set_new(part, lists[i], rows_of(json_object_get(snapshot, lists[i]), name));
    ncs_status status = failed ? fail_memory() : report_json(part);
    json_decref(part);
    return status;
}

static ncs_status print_snapshot(json_t *snapshot, const top_options *options) {
    if (options->json) return print_json(snapshot, options->channel);
    page text;
    ncs_status status =
        page_write(snapshot, &(page_view){options->channel, INT_MAX, TOP_MOST_CONSUMERS}, &text);
    for (size_t i = 0; i < text.count; i++) puts(text.lines[i].text);
    if (!options->once) putchar('\n');
    page_free(&text);
    return status;
}

/* False if a stop is requested before the next snapshot. */
static bool await_next(feed *site) {
    while (stop_wait(-1, 0, site->due) == NCS_TIMEOUT) {
        if (feed_advance(site)) return true;
    }
    return false;
}

/* Rates take two readings. */
static ncs_status print_once(feed *site, const top_options *options) {
    for (int readings = is_connected(site->snapshot); readings < 2; readings++) {
        if (!await_next(site)) return fail(NCS_INTERRUPTED, "interrupted");
        if (!is_connected(site->snapshot))
            return fail(NCS_UNREACHABLE, "%s",
                        figure_text(json_object_get(site->snapshot, "naming"), "error"));
    }
    if (options->channel && !page_find_channel(site->snapshot, options->channel))
        return fail(NCS_NOT_FOUND, "no service has a channel \"%s\"", options->channel);
    return print_snapshot(site->snapshot, options);
}

static ncs_status print_each(feed *site, const top_options *options) {
    do {
        ncs_status status = print_snapshot(site->snapshot, options);
        if (status) return status;
        if (fflush(stdout) == 0 && !ferror(stdout)) continue;
        clearerr(stdout);
        /* A reader that has seen enough, as head does, is no failure. */
        if (errno == EPIPE) return NCS_OK;
        return fail(NCS_SYSTEM, "cannot write to standard output: %s", strerror(errno));
    } while (await_next(site));
    return NCS_OK;
}

static ncs_status show(feed *site, const top_options *options) {
    if (!feed_advance(site)) return fail_memory();
    if (options->once) return print_once(site, options);
    if (options->json || !isatty(STDOUT_FILENO)) return print_each(site, options);
    return screen_run(site, options->channel);
}

int command_top(int argc, char **argv) {
    const char *naming = NULL;
    top_options options = {0};
    const flag flags[] = {
        {"once", FLAG_BOOL, &options.once, .help = "print one snapshot, and end"},
        JSON_FLAG(&options.json),
        NAMING_FLAG(&naming),
        {0},
    };
    const usage syntax = {
        "ncs top",
        .operands = "[CHANNEL]",
        .about =
            "Shows the services, the consumers that are worst off and the channels, live.\n"
            "The arrow keys choose a row, Enter opens its channel, Esc goes back, and q quits.\n\n"
            "With --json, or to a pipe or a file, it prints a snapshot each second. With\n"
            "--once, it exits with 1 if no naming daemon answers or CHANNEL does not exist.",
        .example = "ncs top\n"
                   "ncs top fridge\n"
                   "ncs top --once --json | jq '.consumers[0]'",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;
    options.channel = rest.items[0];

    feed site = {0};
    ncs_status status = options.channel ? name_check_channel(options.channel) : NCS_OK;
    if (!status) status = stop_on_signals(NULL);
    if (!status) status = monitor_open(naming, command_connect_now, &site.source);
    if (!status) status = show(&site, &options);
    exit_status = command_result(status);
    json_decref(site.snapshot);
    monitor_close(&site.source);
    return exit_status;
}
