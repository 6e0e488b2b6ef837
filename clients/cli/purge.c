/* ncs purge: discards a channel's pending events. */
#include <inttypes.h>
#include <stdio.h>

#include "clients/cli/command.h"
#include "clients/cli/report.h"

int command_purge(int argc, char **argv) {
    const char *naming = NULL;
    bool json = false;
    const flag flags[] = {JSON_FLAG(&json), NAMING_FLAG(&naming), {0}};
    const usage syntax = {
        "ncs purge",
        .operands = "CHANNEL",
        .about = "Discards the pending events of every consumer of a channel, and tells each how\n"
                 "many it lost. The total counts an event once for each consumer it was owed to.",
        .example = "ncs purge fridge",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    const char *channel = rest.items[0];
    ncs_client *client = NULL;
    uint64_t count = 0;
    ncs_status status = command_connect(naming, 0, &client);
    if (!status) status = ncs_admin_purge(client, channel, &count);
    if (!status && json) {
        status = report_new(json_pack("{ss sI}", "channel", channel, "purged", (json_int_t)count));
    } else if (!status) {
        printf("purged %" PRIu64 " pending event%s from %s\n", count, plural(count), channel);
    }
    exit_status = command_result(status);
    ncs_client_close(&client);
    return exit_status;
}
