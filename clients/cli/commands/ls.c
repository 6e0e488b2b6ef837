/* ncs ls: the channels of every service. */
#include "clients/c/listing.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"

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

int command_ls(int argc, char **argv) {
    const char *naming = NULL;
    bool json = false;
    const flag flags[] = {JSON_FLAG(&json), NAMING_FLAG(&naming), {0}};
    const usage syntax = {
        "ncs ls",
        .about = "Lists the channels of every service, with their clients and event counts. If a\n"
                 "service is missing, it lists the others, names that one and exits with 1.",
        .example = "ncs ls --json | jq -r 'select(.pending > 0).channel'",
        .flags = flags,
    };
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, NULL, &exit_status)) return exit_status;

    ncs_client *client = NULL;
    char *text = NULL;
    json_t *channels = NULL;
    ncs_status status = command_connect(naming, 0, &client);
    if (!status) status = listing_channels(client, &text);
    /* What could be listed is, and then comes what is missing. */
    failure outcome = failure_keep(status);
    if (text) status = report_parse(text, &channels);
    if (!status) status = report_rows(columns, channels, json);
    if (!status) status = failure_restore(&outcome);
    if (!status && !json && json_array_size(channels) == 0)
        command_say("no channels yet; the first supplier or consumer of one creates it");
    exit_status = command_result(status);
    json_decref(channels);
    ncs_client_close(&client);
    return exit_status;
}
