/* ncs names: the naming daemon's entries. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"

static const column columns[] = {
    {"ID", .key = "id"},
    {"KIND", .key = "kind"},
    {"SERVICE", .key = "service"},
    {"ENDPOINT", .key = "endpoint"},
    {0},
};

int command_names(int argc, char **argv) {
    const char *naming = NULL;
    bool json = false;
    const flag flags[] = {JSON_FLAG(&json), NAMING_FLAG(&naming), {0}};
    const usage syntax = {
        "ncs names",
        .about = "Lists the naming daemon's entries. A channel has two: its name, of kind\n"
                 "\"channels\", and its name with its creation time, of kind \"NCSupport\".",
        .example = "ncs names --naming tcp://control1:7300",
        .flags = flags,
    };
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, NULL, &exit_status)) return exit_status;

    ncs_client *client = NULL;
    char *text = NULL;
    json_t *entries = NULL;
    ncs_status status = command_connect(naming, 0, &client);
    if (!status) status = ncs_admin_names(client, &text);
    if (!status) status = report_parse(text, &entries);
    if (!status) status = report_rows(columns, entries, json);
    if (!status && !json && json_array_size(entries) == 0)
        command_say("no entries yet; a service registers each channel that it creates");
    exit_status = command_result(status);
    json_decref(entries);
    ncs_client_close(&client);
    return exit_status;
}
