/* ncs top: its command line, and its snapshots for a pipe or a file. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "clients/cli/command.h"
#include "clients/cli/stop.h"
#include "clients/cli/top_page.h"
#include "clients/cli/top_screen.h"
#include "clients/monitor/figures.h"

typedef struct top_options {
    const char *channel; /* or NULL */
    bool json, once;
} top_options;

static bool is_connected(const json_t *snapshot) {
    return figure_flag(json_object_get(snapshot, "naming"), "up");
}

static ncs_status print_json(json_t *snapshot, const char *name) {
    if (!name) return report_json(snapshot);
    json_t *channel = page_find_channel(snapshot, name), *part = json_copy(snapshot);
    json_t *consumers = channel ? json_incref(json_object_get(channel, "consumers")) : json_array();
    int failed = json_object_set_new(part, "consumers", consumers) ||
                 json_object_set_new(part, "channels", json_pack("[O*]", channel));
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

/* Replaces the snapshot with the next one. False if a stop is requested first. */
static bool await_next(monitor *source, json_t **snapshot) {
    while (stop_wait(-1, 0, clock_steady() + TOP_TICK) == NCS_TIMEOUT) {
        json_t *latest = monitor_snapshot(source);
        bool changed = latest != *snapshot;
        json_decref(*snapshot);
        *snapshot = latest;
        if (changed) return true;
    }
    return false;
}

/* Rates take two readings. */
static ncs_status print_once(monitor *source, json_t **snapshot, const top_options *options) {
    for (int readings = is_connected(*snapshot); readings < 2; readings++) {
        if (!await_next(source, snapshot)) return fail(NCS_INTERRUPTED, "interrupted");
        if (!is_connected(*snapshot))
            return fail(NCS_UNREACHABLE, "%s",
                        figure_text(json_object_get(*snapshot, "naming"), "error"));
    }
    if (options->channel && !page_find_channel(*snapshot, options->channel))
        return fail(NCS_NOT_FOUND, "no service has a channel \"%s\"", options->channel);
    return print_snapshot(*snapshot, options);
}

static ncs_status print_snapshots(monitor *source, const top_options *options) {
    json_t *snapshot = monitor_snapshot(source);
    ncs_status status = NCS_OK;
    int error = 0;
    if (options->once) {
        status = print_once(source, &snapshot, options);
    } else {
        do {
            status = print_snapshot(snapshot, options);
            if (fflush(stdout) != 0 || ferror(stdout)) error = errno;
        } while (!status && !error && await_next(source, &snapshot));
    }
    json_decref(snapshot);
    if (!error) return status;
    clearerr(stdout);
    /* A reader that has seen enough, as head does, is no failure. */
    if (error == EPIPE) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot write to standard output: %s", strerror(error));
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
            "With --json, or to a pipe or a file, it prints a snapshot each second.",
        .example = "ncs top\n"
                   "ncs top fridge\n"
                   "ncs top --once --json | jq '.consumers[0]'",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;
    options.channel = rest.items[0];

    monitor *source = NULL;
    bool live = isatty(STDOUT_FILENO) && !options.json && !options.once;
    ncs_status status = options.channel ? name_check_channel(options.channel) : NCS_OK;
    if (!status) status = stop_on_signals(NULL);
    if (!status) status = monitor_open(naming, command_connect_now, &source);
    if (!status)
        status = live ? screen_run(source, options.channel) : print_snapshots(source, &options);
    exit_status = command_result(status);
    monitor_close(&source);
    return exit_status;
}
