/* ncs ls: the channels of every service, or the consumers that have channel patterns. */
#include "clients/c/listing.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/patterns.h"
#include "clients/monitor/figures.h"

/* To the second: the nanoseconds only tell one incarnation from the next. */
static void format_created(buffer *cell, const json_t *channel) {
    const char *created = json_string_value(json_object_get(channel, "created"));
    if (created) buffer_printf(cell, "%.19sZ", created);
}

static const column columns[] = {
    {"CHANNEL", .key = "channel"},
    {"SERVICE", .key = "service"},
    {"SUPPLIERS", .key = "suppliers"},
    {"CONSUMERS", .key = "consumers"},
    {"WORKERS", .key = "workers"},
    {"WATCHERS", .key = "watchers"},
    {"ACCEPTED", .key = "accepted"},
    {"PENDING", .key = "pending"},
    {"AGE", .key = "backlog_age"},
    {"DISCARDED", .key = "discarded"},
    {"DEAD", .key = "dead"},
    {"CREATED", "created", .format = format_created},
    {0},
};

static ncs_status list_channels(ncs_client *client, bool json) {
    char *text = NULL;
    json_t *channels = NULL;
    ncs_status status = listing_channels(client, &text);
    /* What could be listed is, and then comes what is missing. */
    failure outcome = failure_keep(status);
    if (text) status = report_parse(text, &channels);
    if (!status) status = report_rows(columns, channels, json);
    if (!status) status = failure_restore(&outcome);
    if (!status && !json && json_array_size(channels) == 0)
        command_say("no channels yet; the first supplier or consumer of one creates it");
    json_decref(channels);
    return status;
}

static ncs_status list_patterns(ncs_client *client, bool json) {
    char *text = NULL;
    json_t *site = NULL;
    ncs_status status = ncs_admin_overview(client, &text);
    if (!status) status = report_parse(text, &site);
    const json_t *services = json_object_get(site, "services");
    json_t *rows = pattern_rows(services, false);
    if (!status) status = rows ? report_rows(pattern_columns, rows, json) : fail_memory();
    for (size_t i = 0; i < json_array_size(services) && !status; i++) {
        const char *cause = figure_text(json_array_get(services, i), "error");
        if (*cause) status = fail(NCS_UNREACHABLE, "%s", cause);
    }
    if (!status && !json && json_array_size(rows) == 0) command_say("no consumer has a pattern");
    json_decref(rows);
    json_decref(site);
    return status;
}

int command_ls(int argc, char **argv) {
    const char *naming = NULL;
    bool json = false, patterns = false;
    const flag flags[] = {
        {"patterns", FLAG_BOOL, &patterns,
         .help = "list the consumers of channel patterns instead, also those that are away"},
        JSON_FLAG(&json),
        NAMING_FLAG(&naming),
        {0},
    };
    const usage syntax = {
        "ncs ls",
        .about = "Lists the channels of every service, with their clients and event counts. If a\n"
                 "service is missing, it lists the others, names that one and exits with 1.",
        .example = "ncs ls --json | jq -r 'select(.pending > 0).channel'\nncs ls --patterns",
        .flags = flags,
    };
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, NULL, &exit_status)) return exit_status;

    ncs_client *client = NULL;
    ncs_status status = command_connect(naming, 0, &client);
    if (!status) status = patterns ? list_patterns(client, json) : list_channels(client, json);
    exit_status = command_result(status);
    ncs_client_close(&client);
    return exit_status;
}
