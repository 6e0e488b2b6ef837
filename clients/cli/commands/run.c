/* ncs run start, stop and terminate: run control for a channel's groups. */
#include <stdio.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/output/groups.h"
#include "clients/cli/output/report.h"

typedef struct order {
    const char *program, *about, *example;
    const char *done; /* the word for it in the result */
    ncs_run run;
} order;

static const column worker_columns[] = {
    {"ID", .key = "id"},
    {"WORKER", .key = "name"},
    {"GROUP", .key = "group"},
    {"HOST", .key = "host"},
    {"PID", .key = "pid"},
    {"EVENTS", .key = "events"},
    {0},
};

/* Only terminating sets *groups. */
static ncs_status give(ncs_client *client, const char *channel, ncs_run run, int timeout_ms,
                       json_t **groups) {
    if (run == NCS_RUN_START) return ncs_run_start(client, channel, timeout_ms);
    if (run == NCS_RUN_STOP) return ncs_run_stop(client, channel, timeout_ms);
    char *text = NULL;
    ncs_status status = ncs_run_terminate(client, channel, timeout_ms, &text);
    return status ? status : report_parse(text, groups);
}

static ncs_status print_workers(const json_t *groups) {
    json_t *rows = json_array();
    ncs_status status = rows ? NCS_OK : fail_memory();
    for (size_t i = 0; i < json_array_size(groups) && !status; i++)
        status = groups_add_workers(rows, json_array_get(groups, i));
    if (!status) {
        fputs(json_array_size(rows) ? "\n" : "\nNo workers.\n", stdout);
        status = report_rows(worker_columns, rows, false);
    }
    json_decref(rows);
    return status;
}

static ncs_status print_result(const order *given, const char *channel, json_t *groups, bool json) {
    if (!json) {
        printf("%s the run on %s\n", given->done, channel);
        return groups ? print_workers(groups) : NCS_OK;
    }
    return report_new(
        json_pack("{ss sb sO*}", "channel", channel, given->done, true, "groups", groups));
}

static int control(const order *given, int argc, char **argv) {
    const char *naming = NULL;
    int64_t wait = 0;
    bool json = false;
    const flag flags[] = {
        {"wait", FLAG_DURATION, &wait, .fallback = "30s", .positive = true,
         .help = "how long to wait for the workers to finish the earlier events"},
        JSON_FLAG(&json),
        NAMING_FLAG(&naming),
        {0},
    };
    const usage syntax = {given->program, "CHANNEL", given->about, given->example, flags};
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    const char *channel = rest.items[0];
    ncs_client *client = NULL;
    json_t *groups = NULL;
    ncs_status status = command_connect(naming, 0, &client);
    if (!status) status = give(client, channel, given->run, command_milliseconds(wait), &groups);
    if (!status) status = print_result(given, channel, groups, json);
    exit_status = command_result(status);
    json_decref(groups);
    ncs_client_close(&client);
    return exit_status;
}

int command_run_start(int argc, char **argv) {
    static const order start = {
        "ncs run start",
        "Lets a channel's stopped groups take events again, and tells their workers. It first\n"
        "waits for a stop that has not reached them yet.",
        "ncs run start scans",
        "started",
        NCS_RUN_START,
    };
    return control(&start, argc, argv);
}

int command_run_stop(int argc, char **argv) {
    static const order stop = {
        "ncs run stop",
        "Stops a channel's groups: they dismiss and count new events until \"ncs run start\".\n"
        "Once the earlier events are handled, every worker is told. If --wait runs out first,\n"
        "the groups stay stopped, and the workers are still told when it is due.",
        "ncs run stop scans --wait 5min",
        "stopped",
        NCS_RUN_STOP,
    };
    return control(&stop, argc, argv);
}

int command_run_terminate(int argc, char **argv) {
    static const order terminate = {
        "ncs run terminate",
        "Stops a channel's groups, waits until the earlier events are handled, tells every\n"
        "worker to end, and shows how many events each handled. If --wait runs out first,\n"
        "the groups stay stopped, and no worker is told.",
        "ncs run terminate scans",
        "terminated",
        NCS_RUN_TERMINATE,
    };
    return control(&terminate, argc, argv);
}
