/* ncs purge: discards a channel's pending events, or those of one type. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"
#include "clients/cli/support/catalog.h"
#include "clients/monitor/figures.h"

static void print_report(const json_t *report) {
    static const struct {
        const char *key, *before, *noun, *after;
    } lines[] = {
        {"handled", "", "event", " had reached a handler, and got handled"},
        {"open", "", "event",
         " may have reached a consumer that has not answered; \"ncs info\" will count each as "
         "purged or handled"},
        {"jobs_left", "left ", "job", " with workers"},
        {"last_events", "removed ", "event", " that KeepLast held"},
        {"held_events", "removed ", "event", " held for consumers that return after the restart"},
        {"replays", "dropped the unread part of ", "replay", ""},
    };
    uint64_t count = (uint64_t)figure_count(report, "purged");
    printf("purged %" PRIu64 " pending event%s from %s\n", count, plural(count),
           figure_text(report, "channel"));
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        count = (uint64_t)figure_count(report, lines[i].key);
        if (count)
            printf("%s%" PRIu64 " %s%s%s\n", lines[i].before, count, lines[i].noun, plural(count),
                   lines[i].after);
    }
    if (figure_flag(report, "retained")) puts("removed the retained events of that type too");
    if (figure_flag(report, "on_disk"))
        puts("those in backlogs on disk will not be delivered either; \"ncs info\" shows each as "
             "pending until its consumer gets there");
}

int command_purge(int argc, char **argv) {
    const char *naming = NULL, *type = NULL, *schema = NULL;
    int64_t wait = 0;
    bool json = false;
    const flag flags[] = {
        {"type", FLAG_STRING, &type, "TYPE",
         .help = "only this type's unsent events, and its retained ones"},
        {"schema", FLAG_STRING, &schema, "ID",
         .help = "only the version of it that a refusal named"},
        {"wait", FLAG_DURATION, &wait, "DUR", "the longest wait for consumers to answer",
         .fallback = "2s"},
        JSON_FLAG(&json),
        NAMING_FLAG(&naming),
        {0},
    };
    const usage syntax = {
        "ncs purge",
        .operands = "CHANNEL",
        .about = "Discards the pending events of every consumer of a channel, and tells each how\n"
                 "many it lost. The total counts an event once for each consumer it was owed to.\n"
                 "The events that KeepLast holds go too. Of the events that have reached a\n"
                 "consumer, only it knows which were handled, so the command waits for its answer.",
        .example = "ncs purge fridge\nncs purge fridge --type DoorOpened",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    const char *channel = rest.items[0];
    ncs_client *client = NULL;
    catalog known = {0};
    const ncs_type *found = NULL;
    char *text = NULL;
    json_t *report = NULL;
    ncs_status status = schema && !type ? fail(NCS_INVALID, "--schema needs --type") : NCS_OK;
    if (!status) status = command_connect(naming, 0, &client);
    if (!status && type) status = catalog_load(&known, client, channel);
    if (!status && type) status = catalog_find(&known, type, &found);
    if (found) type = ncs_type_name(found);
    if (!status)
        status = ncs_admin_purge_events(client, channel, type, schema, command_milliseconds(wait),
                                        &text);
    if (!status) status = report_parse(text, &report);
    if (!status && json) status = report_json(report);
    if (!status && !json) print_report(report);
    exit_status = command_result(status);
    json_decref(report);
    catalog_free(&known);
    ncs_client_close(&client);
    return exit_status;
}
