/* ncs request: makes one request, and prints the reply or tells what became of it. */
#include <ncs/binding.h>
#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/events/event_text.h"
#include "clients/cli/events/sender.h"
#include "clients/cli/support/hints.h"
#include "clients/cli/support/stop.h"
#include "clients/cli/support/unbuffered.h"
#include "schemas/json_text.h"

/* EXIT_FAILURE stands for a request that was not begun, so it is always safe to ask again then. */
enum { EXIT_ERROR_REPLY = 3, EXIT_MAYBE_BEGUN = 4 };

/* How long the request's event may take to be accepted, once the outcome is known. */
enum { ACCEPTANCE_WAIT_MS = 1000 };

static const char *const outcome_words[] = {
    [EXIT_SUCCESS] = "replied",
    [EXIT_FAILURE] = "not_begun",
    [EXIT_ERROR_REPLY] = "failed",
    [EXIT_MAYBE_BEGUN] = "maybe_begun",
};

typedef struct answer {
    const ncs_event *reply;
    char *body; /* the reply's, as JSON */
} answer;

static bool is_stopping(void *user) {
    (void)user;
    return stop_requested();
}

/* A signal ends any of its waits, also the one for the daemons, and so always gives an outcome. */
static ncs_status ask(sender *out, int64_t timeout, answer *got) {
    ncs_status status = stop_on_signals(NULL);
    ncs_thread_set_interrupt_check(is_stopping, NULL);
    if (!status) status = sender_open(out);
    if (!status && stop_requested()) status = fail(NCS_INTERRUPTED, "interrupted");
    if (!status)
        status = ncs_request_bytes(out->supplier, out->next.type, out->next.body, out->next.size,
                                   &out->event, command_milliseconds(timeout), &got->reply);
    /* After any other refusal the type is not in doubt, and the service may be slow to answer. */
    if (status == NCS_NOT_BEGUN && strstr(ncs_last_error(), ": no responder "))
        hint_at_request_type(out->client, out->channel, ncs_type_name(out->next.type),
                             encoder_nearest(&out->next));
    ncs_thread_set_interrupt_check(NULL, NULL);
    if (status) return status;
    size_t size = 0;
    const void *bytes = ncs_event_bytes(got->reply, &size);
    const type_finder *finder = payload_types_for(&out->next.payloads, out->next.channel, NULL);
    if (!body_to_json(ncs_event_type(got->reply), finder, bytes, size, &got->body)) return NCS_OK;
    return fail(NCS_MAYBE_BEGUN, "the request was answered, but the reply cannot be read: %s",
                ncs_last_error());
}

/* Says the error, if there is one. */
static int exit_status_of(ncs_status status, const char *channel) {
    bool is_told =
        status == NCS_NOT_BEGUN || status == NCS_MAYBE_BEGUN || status == NCS_REQUEST_FAILED;
    if (status && !is_told && status != NCS_INVALID && status != NCS_TOO_LARGE)
        error_set("the request on channel \"%s\" was not begun: %s", channel, ncs_last_error());
    int usual = command_result(status);
    return status == NCS_REQUEST_FAILED ? EXIT_ERROR_REPLY
           : status == NCS_MAYBE_BEGUN  ? EXIT_MAYBE_BEGUN
                                        : usual;
}

static void add_json(buffer *line, const char *channel, const answer *got, int exit_status) {
    json_put_text(line, "{\"outcome\":", outcome_words[exit_status]);
    json_put_text(line, ",\"channel\":", channel);
    json_put_optional(line, ",\"error\":", exit_status ? ncs_last_error() : NULL);
    json_put_optional(line, ",\"responder\":", got->reply ? ncs_event_supplier(got->reply) : NULL);
    json_put_optional(line, ",\"type\":", got->reply ? ncs_event_type_name(got->reply) : NULL);
    buffer_printf(line, ",\"body\":%s}\n", got->body ? got->body : "null");
}

/* A reply that cannot be written must not end in the status of a request that was not begun. */
static int print_outcome(const char *channel, const answer *got, int exit_status, bool json) {
    buffer line = {0};
    if (json && exit_status != EXIT_USAGE)
        add_json(&line, channel, got, exit_status);
    else if (got->body)
        buffer_printf(&line, "%s\n", got->body);
    ncs_status status = line.failed ? fail_memory() : unbuffered_write(&line);
    buffer_free(&line);
    if (!status || status == NCS_CLOSED) return exit_status;
    command_say("%s%s", exit_status ? "" : "the request was answered, but ncs ", ncs_last_error());
    return exit_status ? exit_status : EXIT_MAYBE_BEGUN;
}

int command_request(int argc, char **argv) {
    sender out = {0};
    int64_t timeout = 0;
    bool json = false;
    const flag flags[] = {
        {"timeout", FLAG_DURATION, &timeout, .fallback = "10s", .positive = true,
         .help = "how long to wait for the reply; no responder begins it later"},
        SENDER_FLAGS(&out),
        {"wait", FLAG_DURATION, &out.wait, .given = &out.wait_given,
         .help = "wait this long for daemons that are not up yet"},
        {"json", FLAG_BOOL, &json, .help = "print the outcome, with any reply, as a JSON object"},
        NAMING_FLAG(&out.naming),
        {0},
    };
    const usage syntax = {
        "ncs request",
        .operands = "CHANNEL TYPE [BODY]",
        .about =
            "Sends a request to one of the channel's responders, and prints the reply's body.\n"
            "TYPE and BODY are as for \"ncs pub\", and without BODY the request is empty.\n\n"
            "It exits with 0 for a reply, 1 if the request was not begun, 3 if the responder\n"
            "answered with an error, and 4 if no answer came and it may have been begun.\n"
            "Ctrl-C ends the wait with 4, and does not withdraw the request.",
        .example = "ncs request dome Open --timeout 2min\n"
                   "ncs request fridge TemperatureDataBlockEvent '{\"absolute_diff\": 4}' --json",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;
    out.channel = rest.items[0];
    out.type = rest.items[1];
    out.body = rest.count > 2 ? rest.items[2] : "";

    answer got = {0};
    exit_status = exit_status_of(ask(&out, timeout, &got), out.channel);
    exit_status = print_outcome(out.channel, &got, exit_status, json);
    if (out.supplier) ncs_supplier_finish(out.supplier, ACCEPTANCE_WAIT_MS);
    ncs_free(got.body);
    ncs_event_release(&got.reply);
    sender_close(&out);
    return exit_status;
}
