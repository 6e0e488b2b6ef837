/* ncs destroy: removes a channel. */
#include <stdio.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"

int command_destroy(int argc, char **argv) {
    const char *naming = NULL;
    bool json = false;
    const flag flags[] = {JSON_FLAG(&json), NAMING_FLAG(&naming), {0}};
    const usage syntax = {
        "ncs destroy",
        .operands = "CHANNEL",
        .about = "Removes a channel with its pending events and its counters. Its suppliers and\n"
                 "consumers are told, and do not reconnect.",
        .example = "ncs destroy fridge",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    const char *channel = rest.items[0];
    ncs_client *client = NULL;
    ncs_status status = command_connect(naming, 0, &client);
    if (!status) status = ncs_admin_destroy(client, channel);
    if (!status && json) {
        status = report_new(json_pack("{ss sb}", "channel", channel, "destroyed", true));
    } else if (!status) {
        printf("destroyed %s\n", channel);
    }
    exit_status = command_result(status);
    ncs_client_close(&client);
    return exit_status;
}
