/* ncs pub: publishes bodies or whole events written as JSON, and accounts for every one of them. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/events/encoder.h"
#include "clients/cli/events/event_line.h"
#include "clients/cli/events/header.h"
#include "clients/cli/events/property.h"
#include "clients/cli/output/report.h"
#include "clients/cli/support/hints.h"
#include "clients/cli/support/lines.h"
#include "clients/cli/support/stop.h"

/* JSON is wordier than the event that it describes. */
#define LEAST_LINE_LIMIT (32 * MIB)

/* How far --rate catches up after oversleeping. A longer stall must not end in a burst. */
#define RATE_SLACK (10 * MILLISECOND)

/* How long events already published may take to be accepted once the user has asked to stop. */
#define STOP_WAIT SECOND

/* How often a schema is asked for during an outage. */
#define SCHEMA_RETRY (100 * MILLISECOND)

typedef struct request {
    const char *channel, *type, *body, *proto, *supplier_name, *naming;
    flag_list proto_paths, header, data;
    ncs_publish_options event;
    uint64_t rate;
    int64_t wait;
    bool wait_given, events, json;
} request;

typedef struct publisher {
    request asked;
    properties header, data;
    ncs_client *client;
    ncs_supplier *supplier;
    encoder next;    /* the next event's type and body */
    event_line line; /* with --events, the rest of it */
    int64_t next_turn;
} publisher;

static ncs_status open_supplier(publisher *self) {
    if (self->supplier) return NCS_OK;
    ncs_supplier_options options = {
        .size = sizeof options,
        .name = self->asked.supplier_name,
        .timeout_ms = command_milliseconds(self->asked.wait),
    };
    ncs_status status =
        ncs_supplier_open(self->client, self->asked.channel, &options, &self->supplier);
    if (!status) hint_at_creation(self->client, self->asked.channel);
    return status;
}

static ncs_status encode_argument(publisher *self) {
    if (!self->asked.body) return NCS_OK;
    const char *text = *self->asked.body ? self->asked.body : "{}";
    return encoder_encode(&self->next, text, strlen(text));
}

static ncs_status read_event_flags(publisher *self) {
    request *asked = &self->asked;
    ncs_status status = asked->type ? name_check_word("type", asked->type) : NCS_OK;
    if (!status && asked->event.domain) status = name_check_word("domain", asked->event.domain);
    if (!status)
        status = properties_parse(&self->header, "header", &asked->header, header_normalize);
    if (!status) status = properties_parse(&self->data, "data", &asked->data, NULL);
    asked->event.header = self->header.items;
    asked->event.header_count = self->header.count;
    asked->event.data = self->data.items;
    asked->event.data_count = self->data.count;
    return status;
}

/* Checks the arguments as early as it can, so that a mistake creates no channel. */
static ncs_status prepare(publisher *self) {
    const request *asked = &self->asked;
    self->next.channel = asked->channel;
    ncs_status status = read_event_flags(self);
    if (!status && asked->proto)
        status = encoder_load(&self->next, asked->proto, &asked->proto_paths);
    if (!status && asked->proto && asked->type) {
        status = encoder_choose_from_file(&self->next, asked->type);
        if (!status) status = encode_argument(self);
    }
    if (!status)
        status = command_connect(asked->naming, asked->wait_given ? asked->wait : 0, &self->client);
    if (!status) status = stop_on_signals(self->client);
    self->next.client = self->client;
    if (!status && !asked->proto && asked->type) {
        /* Opening is the one call that waits for a service to come up. */
        if (asked->wait_given) status = open_supplier(self);
        if (!status) status = encoder_choose(&self->next, asked->type, NULL);
        if (!status) status = encode_argument(self);
    }
    return status ? status : open_supplier(self);
}

static ncs_status await_turn(publisher *self) {
    if (stop_requested()) return fail(NCS_INTERRUPTED, "interrupted");
    if (!self->asked.rate) return NCS_OK;
    int64_t now = clock_steady();
    int64_t turn = self->next_turn < now - RATE_SLACK ? now : self->next_turn;
    self->next_turn = turn + (int64_t)(SECOND / self->asked.rate);
    ncs_status status = turn > now ? stop_wait(-1, 0, turn) : NCS_OK;
    return status == NCS_TIMEOUT ? NCS_OK : status;
}

static ncs_status publish(publisher *self) {
    ncs_status status = await_turn(self);
    if (status) return status;
    return ncs_publish_bytes(self->supplier, self->next.type, self->next.body, self->next.size,
                             self->asked.events ? &self->line.options : &self->asked.event);
}

static ncs_status encode_body(publisher *self) {
    const event_line *line = &self->line;
    if (!line->raw) return encoder_encode_as(&self->next, line->type, line->source, line->body);
    ncs_status status = encoder_choose(&self->next, line->type, line->source);
    return status ? status : encoder_take_bytes(&self->next, line->body);
}

static bool is_outage(ncs_status status) {
    return status == NCS_UNREACHABLE || status == NCS_TIMEOUT;
}

/* A new type's schema is waited for through an outage, as room in the buffer is. */
static ncs_status encode_event(publisher *self, const char *text, size_t length) {
    ncs_status status = event_line_read(&self->line, text, length, &self->asked.event);
    if (!status) status = encode_body(self);
    if (!is_outage(status)) return status;
    command_say("waiting for the schema of type \"%s\": %s", self->line.type, ncs_last_error());
    int64_t deadline = clock_after(clock_steady(), self->asked.wait);
    while (is_outage(status) && clock_steady() < deadline) {
        status = stop_wait(-1, 0, clock_steady() + SCHEMA_RETRY);
        if (status == NCS_TIMEOUT) status = encode_body(self);
    }
    return status;
}

static ncs_status publish_line(publisher *self, const char *line, size_t length) {
    size_t indent = strspn(line, " \t");
    if (indent == length) return NCS_OK;
    ncs_status status = self->asked.events ? encode_event(self, line, length)
                                           : encoder_encode(&self->next, line, length);
    if (status != NCS_INVALID) return status ? status : publish(self);
    /* Files in these forms are common, and the parser's words would not point to the cause. */
    if (!strncmp(line, "\xff\xfe", 2) || !strncmp(line, "\xfe\xff", 2))
        error_set("the input is UTF-16; pass it through: iconv -f UTF-16 -t UTF-8");
    else if (line[indent] == '[')
        error_set("%s; to publish each element of an array, pass it through: jq -c '.[]'",
                  ncs_last_error());
    else if (!strcmp(line + indent, "{"))
        error_set("%s must be on one line; pass the input through: jq -c .",
                  self->asked.events ? "an event" : "a body");
    return status;
}

static ncs_status publish_input(publisher *self) {
    if (isatty(STDIN_FILENO))
        command_say("type one JSON %s a line, and Ctrl-D to end",
                    self->asked.events ? "event" : "body");
    size_t limit = MAX(2 * ncs_supplier_max_event_size(self->supplier), LEAST_LINE_LIMIT);
    lines input = {.descriptor = STDIN_FILENO, .limit = limit};
    ncs_status status = NCS_OK;
    uint64_t at = 0;
    while (!status) {
        size_t length = 0;
        const char *line = lines_take(&input, &length);
        at = input.number + (line ? 0 : 1);
        if (line) {
            status = publish_line(self, line, length);
        } else if (input.ended) {
            break;
        } else {
            status = stop_wait(STDIN_FILENO, POLLIN, NEVER);
            if (!status) status = lines_fill(&input);
        }
    }
    lines_free(&input);
    return status ? fail(status, "line %" PRIu64 ": %s", at, ncs_last_error()) : NCS_OK;
}

/* NULL with --events, where each has its own. */
static const char *common_type(const publisher *self) {
    return self->asked.events ? NULL : ncs_type_name(self->next.type);
}

static ncs_status print_json(const publisher *self, const ncs_supplier_stats *stats) {
    return report_new(json_pack("{ss ss? sI sI sI sI}", "channel", self->asked.channel, "type",
                                common_type(self), "published", (json_int_t)stats->published,
                                "accepted", (json_int_t)stats->accepted, "refused",
                                (json_int_t)stats->refused, "unknown", (json_int_t)stats->unknown));
}

static void say_totals(const publisher *self, const ncs_supplier_stats *stats, bool cut_short) {
    uint64_t count = stats->published;
    if (stats->accepted < count)
        command_say("of %" PRIu64 " event%s published: %" PRIu64 " accepted, %" PRIu64
                    " refused, %" PRIu64 " of unknown fate",
                    count, plural(count), stats->accepted, stats->refused, stats->unknown);
    else if (cut_short && !self->asked.body && count == 0)
        command_say("no event was published");
    else if (cut_short && !self->asked.body)
        command_say("%" PRIu64 " earlier event%s published", count, count == 1 ? " was" : "s were");
    else if (!cut_short && !self->asked.json && isatty(STDERR_FILENO))
        command_say("published %" PRIu64 " event%s%s%s", count, plural(count),
                    self->asked.events ? "" : " of type ",
                    self->asked.events ? "" : common_type(self));
}

/* Waits for the events that were published to be accepted, whatever `outcome` stopped the rest. */
static int finish(publisher *self, ncs_status outcome) {
    int exit_status = command_result(outcome);
    int64_t wait = self->asked.wait;
    if (outcome == NCS_INTERRUPTED) wait = MIN(wait, STOP_WAIT);
    /* A line that failed in these ways has already waited in full. */
    if (outcome == NCS_FULL || is_outage(outcome)) wait = 0;
    ncs_status finished = ncs_supplier_finish(self->supplier, command_milliseconds(wait));
    if (finished && finished != outcome) command_say("%s", ncs_last_error());

    ncs_supplier_stats stats = {.size = sizeof stats};
    ncs_status status = ncs_supplier_get_stats(self->supplier, &stats);
    if (!status) say_totals(self, &stats, outcome != NCS_OK);
    if (!status && self->asked.json) status = print_json(self, &stats);
    if (command_result(status) || finished) return exit_status ? exit_status : EXIT_FAILURE;
    return exit_status;
}

static bool parse_request(request *asked, int argc, char **argv, int *exit_status) {
    asked->event.size = sizeof asked->event;
    bool domain_given = false;
    const flag flags[] = {
        {"proto", FLAG_STRING, &asked->proto, "FILE",
         .help = "the .proto file or descriptor set that defines the types"},
        {"proto-path", FLAG_LIST, &asked->proto_paths, "DIR", .letter = 'I',
         .help = "a folder to search for imports"},
        {"events", FLAG_BOOL, &asked->events,
         .help = "read whole events, as \"ncs sub --json\" prints them"},
        {"header", FLAG_LIST, &asked->header, "K=V",
         .help = "Priority=N, Timeout=DUR, StartTime=TIME, StopTime=TIME, or your own"},
        {"data", FLAG_LIST, &asked->data, "K=V",
         .help = "filterable data: a boolean, a number or a string"},
        {"name", FLAG_STRING, &asked->event.name, "EVENT", .help = "the events' name"},
        {"domain", FLAG_STRING, &asked->event.domain, "NAME", .fallback = DEFAULT_DOMAIN,
         .given = &domain_given, .help = "the events' domain"},
        {"rate", FLAG_COUNT, &asked->rate, .positive = true,
         .help = "publish at most N events a second"},
        {"wait", FLAG_DURATION, &asked->wait, .fallback = "30s", .positive = true,
         .given = &asked->wait_given,
         .help = "how long to wait for acceptance and, if given, for the daemons"},
        {"as", FLAG_STRING, &asked->supplier_name, "NAME",
         .help = "the supplier's name, as others see it"},
        {"json", FLAG_BOOL, &asked->json, .help = "print the counts at the end as a JSON object"},
        NAMING_FLAG(&asked->naming),
        {0},
    };
    const usage syntax = {
        "ncs pub",
        .operands = "CHANNEL [TYPE [BODY]]",
        .about =
            "Publishes an event whose BODY is JSON, or without BODY one event for each line of\n"
            "standard input. It succeeds once the service has accepted them all.\n\n"
            "TYPE is a protobuf message's full name, or its short name if that is unambiguous.\n"
            "--proto is needed only for a non-empty body of a type new to the channel.\n\n"
            "With --events there is no TYPE: each line is an object with \"type\" and any of\n"
            "\"domain\", \"name\", \"header\", \"data\" and \"body\". Flags override what it says.",
        .example = "ncs pub fridge TemperatureDataBlockEvent '{\"absolute_diff\": 3.7}' "
                   "--proto fridge.proto\n"
                   "ncs pub fridge TemperatureDataBlockEvent --rate 10 < readings.jsonl\n"
                   "ncs pub fridge DoorOpened '{}' --data door=left --header Timeout=5s\n"
                   "ncs sub fridge --json | ncs pub archive --events",
        .flags = flags,
    };
    operands rest;
    if (!command_parse(&syntax, argc, argv, &rest, exit_status)) return false;
    asked->channel = rest.items[0];
    asked->type = rest.items[1];
    if (rest.count > 2 && strcmp(rest.items[2], "-") != 0) asked->body = rest.items[2];
    if (!domain_given) asked->event.domain = NULL;
    if (asked->events == !asked->type) return true;
    if (asked->events)
        error_set("unexpected argument \"%s\": --events reads standard input, where each line "
                  "names its type",
                  asked->type);
    else
        error_set("TYPE is missing; give one, or --events");
    *exit_status = flags_complain(syntax.program);
    return false;
}

int command_pub(int argc, char **argv) {
    publisher self = {0};
    int exit_status = 0;
    if (!parse_request(&self.asked, argc, argv, &exit_status)) return exit_status;

    exit_status = command_result(prepare(&self));
    if (!exit_status)
        exit_status = finish(&self, self.asked.body ? publish(&self) : publish_input(&self));
    stop_close_client(&self.client);
    encoder_free(&self.next);
    event_line_free(&self.line);
    properties_free(&self.header);
    properties_free(&self.data);
    return exit_status;
}
