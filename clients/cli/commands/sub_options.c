/* Parses the command line of ncs sub. */
#include "clients/cli/commands/sub_options.h"

#include <math.h>
#include <strings.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cdb/channel_list.h"
#include "clients/cli/support/command.h"
#include "clients/cli/support/filter_flag.h"
#include "clients/cli/support/typed_time.h"

/* The second name of each is the one that DiscardPolicy has for it. */
static ncs_status parse_discard(sub_options *asked, const char *word) {
    static const struct {
        const char *name, *policy;
        ncs_discard value;
    } choices[] = {
        {"oldest", "FifoOrder", NCS_DISCARD_OLDEST},
        {"newest", "LifoOrder", NCS_DISCARD_NEWEST},
        {"priority", "PriorityOrder", NCS_DISCARD_LOWEST_PRIORITY},
        {"deadline", "DeadlineOrder", NCS_DISCARD_SOONEST_DEADLINE},
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (!strcasecmp(word, choices[i].name) || !strcasecmp(word, choices[i].policy))
            asked->discard = choices[i].value;
    }
    if (!asked->discard)
        return fail(NCS_INVALID, "--discard: \"%s\" is not oldest, newest, priority or deadline",
                    word);
    return asked->max_events ? NCS_OK : fail(NCS_INVALID, "--discard needs --max-events");
}

static ncs_status parse_from(sub_options *asked, const char *word) {
    typed_time time = {0};
    if (!strcasecmp(word, "start"))
        asked->from = NCS_FROM_START;
    else if (!strcasecmp(word, "last"))
        asked->from = NCS_FROM_LAST;
    else if (!typed_time_parse(word, clock_utc(), TIME_LAST, &time))
        asked->from = NCS_FROM_TIME;
    else
        return fail(NCS_INVALID, "--from takes start, last or a time: %s", ncs_last_error());
    asked->from_time = time.utc;
    if (time.is_assumed) typed_time_say("--from", word, time.utc);
    return NCS_OK;
}

static ncs_status parse_max_rate(sub_options *asked, const char *word) {
    char *end = NULL;
    asked->max_rate = strtod(word, &end);
    asked->latest = true;
    if (!*end && asked->max_rate > 0 && isfinite(asked->max_rate)) return NCS_OK;
    return fail(NCS_INVALID, "--max-rate: \"%s\" is not a number above 0, such as 5 or 0.1", word);
}

static ncs_status check_worker(const sub_options *asked) {
    if (!asked->group) return NCS_OK;
    if (asked->max_deliveries)
        return fail(NCS_INVALID, "--group does not go with --max-deliveries: the group's setting "
                                 "MaxDeliveries limits its tries");
    if (!asked->durable && !asked->from && !asked->after) return NCS_OK;
    return fail(NCS_INVALID, "--group does not go with --%s: the group keeps its workers' place",
                asked->durable ? "durable"
                : asked->from  ? "from"
                               : "after");
}

static ncs_status check_place(const sub_options *asked) {
    if (asked->after && asked->from)
        return fail(NCS_INVALID, "--after does not go with --from: both say where to start");
    if (asked->resubscribe && !asked->durable)
        return fail(NCS_INVALID, "--resubscribe needs --durable");
    return NCS_OK;
}

static ncs_status check_combinations(const sub_options *asked) {
    const char *latest = asked->max_rate > 0 ? "--max-rate" : "--latest";
    bool several = is_channel_list(asked->channel);
    const struct {
        bool clashes;
        const char *one, *other, *reason;
    } rules[] = {
        {several && asked->group, "--group", "several channels", "a group belongs to one"},
        {several && asked->after, "--after", "several channels", "each has its own positions"},
        {several && asked->respond, "--respond", "several channels", "a responder serves one"},
        {asked->latest && asked->group, latest, "--group", "a group gets every job"},
        {asked->latest && asked->after, latest, "--after", "newest values come out of order"},
        {asked->suppliers && asked->group, "--suppliers", "--group",
         "a worker gets only some of a supplier's events"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (rules[i].clashes)
            return fail(NCS_INVALID, "%s does not go with %s: %s", rules[i].one, rules[i].other,
                        rules[i].reason);
    }
    return NCS_OK;
}

static ncs_status check_responder(const sub_options *asked) {
    if (asked->reply && !asked->proto)
        return fail(NCS_INVALID,
                    "--reply and --proto go together: the file defines the replies' type");
    if (!asked->respond)
        return asked->reply ? fail(NCS_INVALID, "--reply needs --respond") : NCS_OK;
    if (!asked->exec) return fail(NCS_INVALID, "--respond needs --exec, whose output is the reply");
    if (asked->durable || asked->group || asked->from || asked->after || asked->max_deliveries ||
        asked->max_events || asked->latest || asked->suppliers)
        return fail(NCS_INVALID,
                    "--respond goes with none of --durable, --group, --from, --after, "
                    "--max-deliveries, --max-events, --latest, --max-rate and --suppliers");
    return NCS_OK;
}

bool sub_options_parse(sub_options *asked, int argc, char **argv, int *exit_status) {
    const char *discard = NULL, *from = NULL, *max_rate = NULL;
    const flag flags[] = {
        {"filter", FLAG_LIST, &asked->filters, "EXPR",
         .help = "only events that match this, or any of several"},
        {"count", FLAG_COUNT, &asked->count, .positive = true,
         .help = "end after N events, and fail if fewer came"},
        {"idle", FLAG_DURATION, &asked->idle, .positive = true,
         .help = "end once no event has come for this long, unless suspended"},
        {"durable", FLAG_STRING, &asked->durable, "NAME",
         .help = "keep a place under this name between runs, on a persistent channel"},
        {"resubscribe", FLAG_BOOL, &asked->resubscribe,
         .help = "let the durable name drop types or domains that it has had"},
        {"group", FLAG_STRING, &asked->group, "NAME",
         .help = "share the events with the other workers of this group"},
        {"from", FLAG_STRING, &from, "WHEN",
         .help =
             "earlier events first: start, -5min, 03:12 or a date (Retention), last (KeepLast)"},
        {"after", FLAG_COUNT, &asked->after, "POSITION", .positive = true,
         .help = "start just after the event whose JSON had this position"},
        {"latest", FLAG_BOOL, &asked->latest,
         .help = "let a newer event replace a pending one of the same type and name"},
        {"max-rate", FLAG_STRING, &max_rate, "N",
         .help = "at most N events a second of each type and name; implies --latest"},
        {"suppliers", FLAG_BOOL, &asked->suppliers,
         .help = "also print who is present, joins, closes, is lost or falls silent"},
        {"exec", FLAG_STRING, &asked->exec, "COMMAND",
         .help = "run this through sh for each event, with its JSON as input"},
        {"respond", FLAG_BOOL, &asked->respond,
         .help = "take only requests, and answer each with the output of --exec"},
        {"reply", FLAG_STRING, &asked->reply, "TYPE",
         .help = "that output is a JSON body of this type, and not plain text"},
        PROTO_FLAGS(&asked->proto, &asked->proto_paths),
        {"max-deliveries", FLAG_COUNT, &asked->max_deliveries, .positive = true,
         .help = "the most tries of an event: 1, or with --durable no limit"},
        {"max-events", FLAG_COUNT, &asked->max_events, .positive = true,
         .help = "discard when more than N events are pending for this consumer"},
        {"discard", FLAG_STRING, &discard, "WHICH",
         .help = "what goes then: oldest, newest, priority (lowest), deadline (soonest)"},
        {"prefetch", FLAG_COUNT, &asked->prefetch, .positive = true,
         .help = "the most events sent ahead of the output; with --group, its capacity (1)"},
        {"domain", FLAG_STRING, &asked->domain, "NAME", .fallback = "*",
         .help = "only events of this domain, which may hold * wildcards"},
        {"wait", FLAG_DURATION, &asked->wait,
         .help = "wait this long for daemons that are not up yet"},
        {"as", FLAG_STRING, &asked->consumer_name, "NAME",
         .help = "the consumer's name, as others see it"},
        JSON_FLAG(&asked->json),
        NAMING_FLAG(&asked->naming),
        {0},
    };
    const usage syntax = {
        "ncs sub",
        .operands = "CHANNELS [TYPE...]",
        .about =
            "Prints a channel's events, one a line: all of them, or those of the given types.\n"
            "CHANNELS is a name, a pattern with * wildcards, or several of those with commas.\n"
            "A TYPE is a full or a short name, and may hold * wildcards.\n\n"
            "It prints \"ready\" on standard error, and gets every event accepted after that.\n"
            "Events that it loses, and filters that fail on an event, are reported there too.\n\n"
            "With --exec it prints no events. An event is handled when the command exits with\n"
            "0, and only those count for --count. Any other status is a try that failed.\n\n"
            "Only a single channel can take --group, --after or --respond. With several,\n"
            "--count is their total, and --from applies to those that keep earlier events.",
        .example = "ncs sub fridge\n"
                   "ncs sub fridge TemperatureDataBlockEvent --count 10 --idle 5s --json\n"
                   "ncs sub fridge --filter '$absolute_diff > 3 and $status == OVERREF'\n"
                   "ncs sub fridge --max-events 100 --discard oldest\n"
                   "ncs sub 'ANT_*,weather' --suppliers\n"
                   "ncs sub weather --from last --max-rate 2\n"
                   "ncs sub dome Open --respond --exec ./open-dome\n"
                   "ncs sub archive --durable logger --from start\n"
                   "ncs sub scans --group reducers --json\n"
                   "ncs sub scans --group reducers --exec ./reduce",
        .flags = flags,
    };
    operands rest;
    if (!command_parse(&syntax, argc, argv, &rest, exit_status)) return false;
    asked->channel = rest.items[0];
    asked->types = rest.items + 1;
    if ((discard && parse_discard(asked, discard)) || (from && parse_from(asked, from)) ||
        (max_rate && parse_max_rate(asked, max_rate)) || check_responder(asked) ||
        check_worker(asked) || check_place(asked) || check_combinations(asked))
        *exit_status = flags_complain(syntax.program);
    else
        *exit_status = filter_flag_check(&asked->filters);
    return *exit_status == EXIT_SUCCESS;
}
