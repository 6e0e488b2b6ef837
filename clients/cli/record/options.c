/* Parses the command line of ncs record. */
#include "clients/cli/record/options.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "clients/cli/support/command.h"
#include "clients/cli/support/filter_flag.h"

static ncs_status check_output(const char *path) {
    struct stat found;
    if (!path || !*path) return fail(NCS_INVALID, "name the file to write, as in: -o night.mcap");
    if (!strcmp(path, "-"))
        return fail(NCS_INVALID, "--output takes a file: a recording cannot go to standard output");
    if (path[strlen(path) - 1] == '/' || (stat(path, &found) == 0 && S_ISDIR(found.st_mode)))
        return fail(NCS_INVALID, "--output takes a file, and \"%s\" is a folder", path);
    return NCS_OK;
}

static ncs_status check_names(const record_options *asked) {
    ncs_status status = name_check_pattern("domain", asked->domain);
    for (size_t i = 0; i < asked->types.count && !status; i++)
        status = name_check_pattern("type", asked->types.items[i]);
    if (!status && asked->durable) status = name_check_word("durable name", asked->durable);
    if (!status && asked->resubscribe && !asked->durable)
        return fail(NCS_INVALID, "--resubscribe needs --durable");
    return status;
}

static ncs_status parse_window(record_options *asked, const char *from, const char *until) {
    if (until && asked->durable)
        return fail(NCS_INVALID, "--until does not go with --durable, which is owed every event");
    int64_t now = clock_utc();
    bool from_last = from && !strcasecmp(from, "last");
    ncs_status status =
        typed_window_parse(from_last ? NULL : from, until, now, TIME_NEXT, &asked->window);
    if (status) return status;
    if (from) asked->from = asked->window.from ? NCS_FROM_TIME : NCS_FROM_START;
    if (from_last) asked->from = NCS_FROM_LAST;
    asked->is_history = until && asked->window.until <= now;
    if (from_last && asked->is_history)
        return fail(NCS_INVALID, "--from last does not go with an --until that has passed");
    return NCS_OK;
}

bool record_options_parse(record_options *asked, int argc, char **argv, int *exit_status) {
    const char *from = NULL, *until = NULL;
    const flag flags[] = {
        {"output", FLAG_STRING, &asked->output, "FILE", .letter = 'o',
         .help = "the MCAP file to write, which must not exist"},
        {"type", FLAG_LIST, &asked->types, "TYPE",
         .help = "only this type, or any of several: a full or short name, with * wildcards"},
        {"filter", FLAG_LIST, &asked->filters, "EXPR",
         .help = "only events that match this, or any of several"},
        {"domain", FLAG_STRING, &asked->domain, "NAME", .fallback = "*",
         .help = "only events of this domain, which may hold * wildcards"},
        {"from", FLAG_STRING, &from, "WHEN",
         .help =
             "earlier events first: start, -5min, 03:12 or a date (Retention), last (KeepLast)"},
        {"until", FLAG_STRING, &until, "TIME",
         .help = "end at this time, past or future; +30s counts from a time in --from"},
        {"count", FLAG_COUNT, &asked->count, .positive = true, .help = "end after N events"},
        {"durable", FLAG_STRING, &asked->durable, "NAME",
         .help = "keep a place under this name, and acknowledge only what is synced"},
        {"resubscribe", FLAG_BOOL, &asked->resubscribe,
         .help = "let the durable name drop types or domains that it has had"},
        {"max-size", FLAG_SIZE, &asked->max_size, .positive = true,
         .help = "rotate: begin a new file when one has this size, such as 1G"},
        {"max-duration", FLAG_DURATION, &asked->max_duration, .positive = true,
         .help = "rotate: begin a new file when one spans this long, such as 1h"},
        {"wait", FLAG_DURATION, &asked->wait,
         .help = "wait this long for daemons that are not up yet"},
        {"as", FLAG_STRING, &asked->consumer_name, "NAME",
         .help = "the consumer's name, as others see it"},
        NAMING_FLAG(&asked->naming),
        {0},
    };
    const usage syntax = {
        "ncs record",
        .operands = "CHANNELS [CHANNELS...]",
        .about =
            "Writes events with their schemas to an MCAP file, until it is stopped.\n"
            "CHANNELS is a name, a pattern with * wildcards, or several with commas.\n\n"
            "It prints \"ready\" on standard error, and gets every event accepted after\n"
            "that. Events that it loses are reported there too, and noted in the file.\n"
            "With an --until that has passed, it writes the retained events and ends;\n"
            "if some are lacking, or the filter fails and matches none, the exit status is 3.\n\n"
            "Nothing is overwritten. If it rotates, the files of night.mcap are named\n"
            "night-000001.mcap and so on, after the highest number that exists.",
        .example = "ncs record mount weather -o night.mcap\n"
                   "ncs record 'ANT_*' --from 03:10 --until 03:15 -o fault.mcap\n"
                   "ncs record archive --durable recorder --max-duration 1h -o archive.mcap",
        .flags = flags,
    };
    operands rest;
    if (!command_parse(&syntax, argc, argv, &rest, exit_status)) return false;
    if (check_output(asked->output) || command_join_channels(&rest, &asked->channels) ||
        check_names(asked) || parse_window(asked, from, until))
        *exit_status = flags_complain(syntax.program);
    else
        *exit_status = filter_flag_check(&asked->filters);
    return *exit_status == EXIT_SUCCESS;
}
