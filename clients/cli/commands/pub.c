/* ncs pub: publishes bodies or whole events written as JSON, and accounts for every one of them. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/events/event_line.h"
#include "clients/cli/events/sender.h"
#include "clients/cli/output/report.h"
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

typedef struct publisher {
    sender out;
    uint64_t rate;
    bool events, json;
    event_line line; /* with --events, the next event but for its type and body */
    int64_t next_turn;
} publisher;

static ncs_status await_turn(publisher *self) {
    if (stop_requested()) return fail(NCS_INTERRUPTED, "interrupted");
    if (!self->rate) return NCS_OK;
    int64_t now = clock_steady();
    int64_t turn = self->next_turn < now - RATE_SLACK ? now : self->next_turn;
    self->next_turn = turn + (int64_t)(SECOND / self->rate);
    ncs_status status = turn > now ? stop_wait(-1, 0, turn) : NCS_OK;
    return status == NCS_TIMEOUT ? NCS_OK : status;
}

static ncs_status publish(publisher *self) {
    ncs_status status = await_turn(self);
    if (status) return status;
    return ncs_publish_bytes(self->out.supplier, self->out.next.type, self->out.next.body,
                             self->out.next.size,
                             self->events ? &self->line.options : &self->out.event);
}

static ncs_status encode_body(publisher *self) {
    const event_line *line = &self->line;
    if (!line->raw) return encoder_encode_as(&self->out.next, line->type, line->source, line->body);
    ncs_status status = encoder_choose(&self->out.next, line->type, line->source);
    return status ? status : encoder_take_bytes(&self->out.next, line->body);
}

static bool is_outage(ncs_status status) {
    return status == NCS_UNREACHABLE || status == NCS_TIMEOUT;
}

/* A new type's schema is waited for through an outage, as room in the buffer is. */
static ncs_status encode_event(publisher *self, const char *text, size_t length) {
    ncs_status status = event_line_read(&self->line, text, length, &self->out.event);
    if (!status && self->line.type) status = encode_body(self);
    if (!is_outage(status)) return status;
    command_say("waiting for the schema of type \"%s\": %s", self->line.type, ncs_last_error());
    int64_t deadline = clock_after(clock_steady(), self->out.wait);
    while (is_outage(status) && clock_steady() < deadline) {
        status = stop_wait(-1, 0, clock_steady() + SCHEMA_RETRY);
        if (status == NCS_TIMEOUT) status = encode_body(self);
    }
    return status;
}

static ncs_status publish_line(publisher *self, const char *line, size_t length) {
    size_t indent = strspn(line, " \t");
    if (indent == length) return NCS_OK;
    ncs_status status = self->events ? encode_event(self, line, length)
                                     : encoder_encode(&self->out.next, line, length);
    if (!status && self->events && !self->line.type) return NCS_OK; /* a supplier notice */
    if (status != NCS_INVALID) return status ? status : publish(self);
    /* Files in these forms are common, and the parser's words would not point to the cause. */
    if (!strncmp(line, "\xff\xfe", 2) || !strncmp(line, "\xfe\xff", 2))
        error_set("the input is UTF-16; pass it through: iconv -f UTF-16 -t UTF-8");
    else if (line[indent] == '[')
        error_set("%s; to publish each element of an array, pass it through: jq -c '.[]'",
                  ncs_last_error());
    else if (!strcmp(line + indent, "{"))
        error_set("%s must be on one line; pass the input through: jq -c .",
                  self->events ? "an event" : "a body");
    return status;
}

static ncs_status publish_input(publisher *self) {
    if (isatty(STDIN_FILENO))
        command_say("type one JSON %s a line, and Ctrl-D to end", self->events ? "event" : "body");
    size_t limit = MAX(2 * ncs_supplier_max_event_size(self->out.supplier), LEAST_LINE_LIMIT);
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
    return self->events ? NULL : ncs_type_name(self->out.next.type);
}

static ncs_status print_json(const publisher *self, const ncs_supplier_stats *stats) {
    return report_new(json_pack("{ss ss? sI sI sI sI}", "channel", self->out.channel, "type",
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
    else if (cut_short && !self->out.body && count == 0)
        command_say("no event was published");
    else if (cut_short && !self->out.body)
        command_say("%" PRIu64 " earlier event%s published", count, count == 1 ? " was" : "s were");
    else if (!cut_short && !self->json && isatty(STDERR_FILENO))
        command_say("published %" PRIu64 " event%s%s%s", count, plural(count),
                    self->events ? "" : " of type ", self->events ? "" : common_type(self));
}

/* Waits for the events that were published to be accepted, whatever `outcome` stopped the rest. */
static int finish(publisher *self, ncs_status outcome) {
    int exit_status = command_result(outcome);
    int64_t wait = self->out.wait;
    if (outcome == NCS_INTERRUPTED) wait = MIN(wait, STOP_WAIT);
    /* A line that failed in these ways has already waited in full. */
    if (outcome == NCS_FULL || is_outage(outcome)) wait = 0;
    ncs_status finished = ncs_supplier_finish(self->out.supplier, command_milliseconds(wait));
    if (finished && finished != outcome) command_say("%s", ncs_last_error());

    ncs_supplier_stats stats = {.size = sizeof stats};
    ncs_status status = ncs_supplier_get_stats(self->out.supplier, &stats);
    if (!status) say_totals(self, &stats, outcome != NCS_OK);
    if (!status && self->json) status = print_json(self, &stats);
    if (command_result(status) || finished) return exit_status ? exit_status : EXIT_FAILURE;
    return exit_status;
}

static bool parse_arguments(publisher *self, int argc, char **argv, int *exit_status) {
    sender *asked = &self->out;
    const flag flags[] = {
        SENDER_FLAGS(asked),
        {"events", FLAG_BOOL, &self->events,
         .help = "read whole events, as \"ncs sub --json\" prints them"},
        {"rate", FLAG_COUNT, &self->rate, .positive = true,
         .help = "publish at most N events a second"},
        {"wait", FLAG_DURATION, &asked->wait, .fallback = "30s", .positive = true,
         .given = &asked->wait_given,
         .help = "how long to wait for acceptance and, if given, for the daemons"},
        {"json", FLAG_BOOL, &self->json, .help = "print the counts at the end as a JSON object"},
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
    if (self->events == !asked->type) return true;
    if (self->events)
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
    if (!parse_arguments(&self, argc, argv, &exit_status)) return exit_status;

    exit_status = command_result(sender_open(&self.out));
    if (!exit_status)
        exit_status = finish(&self, self.out.body ? publish(&self) : publish_input(&self));
    sender_close(&self.out);
    event_line_free(&self.line);
    return exit_status;
}
