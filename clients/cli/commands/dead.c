/* ncs dead: lists, retries or purges dead letters, or sets a failing event aside as one. */
#include <inttypes.h>
#include <stdio.h>

#include "clients/c/filter_failures.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/events/dead_letter.h"
#include "clients/cli/output/report.h"
#include "clients/cli/support/filter_flag.h"

typedef struct dead_options {
    const char *channel, *consumer, *filter, *naming;
    bool retry, purge, set_aside, json;
} dead_options;

static ncs_status list(ncs_client *client, const dead_options *asked, dead_filter *filter,
                       bool *any) {
    uint64_t cursor = 0;
    buffer text = {0};
    ncs_status status = NCS_OK;
    do {
        char *page = NULL;
        text.size = 0;
        status = admin_list_dead(client, asked->channel, asked->consumer, filter, &cursor, &page);
        if (!status) status = dead_letter_lines(&text, page, asked->json);
        ncs_free(page);
        if (status || !text.size) continue;
        *any = true;
        /* A write that fails is reported by main. */
        if (fwrite(text.data, text.size, 1, stdout) != 1 || fflush(stdout) != 0) break;
    } while (!status && cursor);
    buffer_free(&text);
    if (!status && !*any && !filter->has_failed && !asked->json)
        command_say("no dead letters%s", asked->filter ? " match" : "");
    return status;
}

static ncs_status print_count(const dead_options *asked, uint64_t count) {
    const char *done = asked->retry ? "retried" : asked->purge ? "purged" : "set_aside";
    if (asked->json)
        return report_new(json_pack("{ss ss? sI}", "channel", asked->channel, "consumer",
                                    asked->consumer, done, (json_int_t)count));
    buffer line = {0};
    buffer_printf(&line, "%s %" PRIu64 " %s%s", asked->set_aside ? "set aside" : done, count,
                  asked->set_aside ? "event" : "dead letter", plural(count));
    if (asked->consumer) buffer_printf(&line, " of %s", asked->consumer);
    ncs_status status = report_escape(&line);
    if (!status) printf("%s on %s\n", (char *)line.data, asked->channel);
    buffer_free(&line);
    return status;
}

static ncs_status change(ncs_client *client, const dead_options *asked, dead_filter *filter,
                         bool *any) {
    const char *channel = asked->channel, *consumer = asked->consumer;
    uint64_t count = 0;
    failure outcome =
        failure_keep(asked->retry   ? admin_retry_dead(client, channel, consumer, filter, &count)
                     : asked->purge ? admin_purge_dead(client, channel, consumer, filter, &count)
                                    : ncs_admin_set_aside(client, channel, consumer, &count));
    *any = count > 0;
    /* What was done before a failure stays done, so it is counted too. */
    ncs_status status = !outcome.status || count ? print_count(asked, count) : NCS_OK;
    return outcome.status ? failure_restore(&outcome) : status;
}

static ncs_status check(const dead_options *asked) {
    if (asked->retry + asked->purge + asked->set_aside > 1)
        return fail(NCS_INVALID, "give only one of --retry, --purge and --set-aside");
    if (asked->set_aside && !asked->consumer)
        return fail(NCS_INVALID, "--set-aside needs a CONSUMER");
    if (asked->set_aside && asked->filter)
        return fail(NCS_INVALID, "--set-aside does not go with --filter");
    return asked->consumer ? name_check_label("consumer name", asked->consumer) : NCS_OK;
}

static bool parse(dead_options *asked, int argc, char **argv, int *exit_status) {
    const flag flags[] = {
        {"filter", FLAG_STRING, &asked->filter, "EXPR",
         .help = "only the dead letters whose events match this"},
        {"retry", FLAG_BOOL, &asked->retry, .help = "make them pending again"},
        {"purge", FLAG_BOOL, &asked->purge, .help = "discard them"},
        {"set-aside", FLAG_BOOL, &asked->set_aside,
         .help = "make a dead letter of the event that CONSUMER is retrying"},
        JSON_FLAG(&asked->json),
        NAMING_FLAG(&asked->naming),
        {0},
    };
    const usage syntax = {
        "ncs dead",
        .operands = "CHANNEL [CONSUMER]",
        .about =
            "Lists a channel's dead letters, one a line: the events that a durable consumer\n"
            "or a group could not handle, with the reason. It also retries or purges them.\n\n"
            "CONSUMER is the name of one of those, or the id that \"ncs info\" shows.\n\n"
            "The #N in a line counts its supplier's events of that type, and is not an id.\n"
            "To pick one dead letter, give --filter a field or a data value that it alone has.\n"
            "The exit status is 3 if the filter fails on some dead letters and matches none.",
        .example = "ncs dead scans\n"
                   "ncs dead scans reducers --retry --filter '$scan > 100'\n"
                   "ncs dead archive logger --set-aside",
        .flags = flags,
    };
    operands rest;
    if (!command_parse(&syntax, argc, argv, &rest, exit_status)) return false;
    asked->channel = rest.items[0];
    asked->consumer = rest.items[1];
    const flag_list filters = {{asked->filter}, asked->filter != NULL};
    *exit_status = check(asked) ? flags_complain(syntax.program) : filter_flag_check(&filters);
    return *exit_status == EXIT_SUCCESS;
}

int command_dead(int argc, char **argv) {
    dead_options asked = {0};
    int exit_status = 0;
    if (!parse(&asked, argc, argv, &exit_status)) return exit_status;

    bool changes = asked.retry || asked.purge || asked.set_aside;
    ncs_client *client = NULL;
    ncs_status status = command_connect(asked.naming, 0, &client);
    dead_filter filter = {.expression = asked.filter};
    bool any = false;
    if (!status)
        status =
            changes ? change(client, &asked, &filter, &any) : list(client, &asked, &filter, &any);
    exit_status = status ? command_result(status) : filter_flag_result(filter.has_failed, any);
    ncs_client_close(&client);
    return exit_status;
}
