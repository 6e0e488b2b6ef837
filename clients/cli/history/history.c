/* ncs history: prints the events that channels retain, and ends.
 *
 * A query holds nothing at the service, so SIGINT and SIGTERM keep their default action. The shell
 * then knows that the answer was cut short. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cdb/channel_list.h"
#include "clients/c/filter_failures.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/events/event_text.h"
#include "clients/cli/history/type_pattern.h"
#include "clients/cli/support/filter_flag.h"
#include "clients/cli/support/typed_time.h"
#include "clients/cli/support/unbuffered.h"
#include "clients/monitor/figures.h"

/* Output to a file or a pipe is written once there is this much. */
#define OUTPUT_LIMIT (64 * KIB)

typedef struct query {
    char *channels; /* the operands, with commas between them */
    const char *naming;
    ncs_history_options options;
    flag_list filters;
    int64_t wait;
    bool json, incomplete;
} query;

static void on_loss(const ncs_loss *loss, void *user) {
    query *self = user;
    self->incomplete = true;
    command_say("warning: %s", loss->message);
}

static bool parse(query *self, int argc, char **argv, int *exit_status) {
    ncs_history_options *options = &self->options;
    const char *from = NULL, *until = NULL;
    const flag flags[] = {
        {"from", FLAG_STRING, &from, "TIME",
         .help = "only events accepted then or later: -5min, 03:10 or a date"},
        {"until", FLAG_STRING, &until, "TIME",
         .help = "only events accepted before then; +30s counts from --from"},
        {"type", FLAG_STRING, &options->type, "TYPE", .fallback = "*",
         .help = "only this type: a full or a short name, which may hold * wildcards"},
        {"domain", FLAG_STRING, &options->domain, "NAME", .fallback = "*",
         .help = "only events of this domain, which may hold * wildcards"},
        {"filter", FLAG_LIST, &self->filters, "EXPR",
         .help = "only events that match this, or any of several"},
        {"last", FLAG_COUNT, &options->last, .positive = true,
         .help = "only the newest N of the events that match"},
        {"kept", FLAG_BOOL, &options->kept,
         .help = "the events that KeepLast holds, and not the retained ones"},
        {"wait", FLAG_DURATION, &self->wait,
         .help = "wait this long for daemons that are not up yet"},
        JSON_FLAG(&self->json),
        NAMING_FLAG(&self->naming),
        {0},
    };
    const usage syntax = {
        "ncs history",
        .operands = "CHANNELS [CHANNELS...]",
        .about = "Prints the events that channels retain, merged by the time of acceptance, and\n"
                 "ends. CHANNELS is a name, a pattern with * wildcards, or several with commas.\n\n"
                 "What the answer lacks is said on standard error, such as a window that reaches\n"
                 "beyond what a channel retains. The exit status is then 3. It is also 3 if the\n"
                 "filter fails on some events and matches none.",
        .example = "ncs history mount weather --from 03:10 --until 03:15\n"
                   "ncs history 'ANT_*' --from -1h --type Alarm --json\n"
                   "ncs history fridge --filter '$absolute_diff > 3' --last 10",
        .flags = flags,
    };
    operands rest;
    if (!command_parse(&syntax, argc, argv, &rest, exit_status)) return false;
    time_window window = {0};
    if (command_join_channels(&rest, &self->channels) ||
        name_check_pattern("type", options->type) ||
        name_check_pattern("domain", options->domain) ||
        typed_window_parse(from, until, clock_utc(), TIME_LAST, &window))
        *exit_status = flags_complain(syntax.program);
    else
        *exit_status = filter_flag_check(&self->filters);
    options->from_time = window.from;
    options->until_time = window.until;
    return *exit_status == EXIT_SUCCESS;
}

/* An empty answer may mean that the window lies outside the channel's life. */
static void say_what_is_retained(ncs_client *client, const char *channel) {
    char *text = NULL;
    json_t *info = ncs_admin_info(client, channel, &text) ? NULL : json_loads(text, 0, NULL);
    const json_t *retained = json_object_get(info, "retained");
    if (*figure_text(retained, "from"))
        command_say("note: no event matches; channel \"%s\" retains events from %s to %s", channel,
                    figure_text(retained, "from"), figure_text(retained, "until"));
    json_decref(info);
    ncs_free(text);
}

/* The events that came before a failure are printed too. */
static int print_answer(const query *self, ncs_client *client, ncs_history *history) {
    text_form form = self->json                        ? TEXT_JSON
                     : is_channel_list(self->channels) ? TEXT_WITH_CHANNEL
                                                       : TEXT_READABLE;
    size_t limit = isatty(STDOUT_FILENO) ? 0 : OUTPUT_LIMIT;
    buffer line = {0}, text = {0};
    ncs_status status = NCS_OK, output = NCS_OK;
    payload_types payloads = {.client = client};
    uint64_t count = 0;
    for (const ncs_event *event = NULL; !output; count++) {
        status = ncs_history_next(history, &event);
        if (!status && event)
            status = event_text_at(&line, event, &payloads, ncs_event_accepted(event), form);
        if (status || !event) break;
        buffer_append(&text, line.data, line.size);
        if (text.size < limit && !text.failed) continue;
        output = text.failed ? fail_memory() : unbuffered_write(&text);
        text.size = 0;
    }
    payload_types_free(&payloads);
    if (status)
        command_say("stopped after %" PRIu64 " event%s: %s", count, plural(count),
                    ncs_last_error());
    int filtered =
        status ? EXIT_SUCCESS : filter_flag_result(history_filter_has_failed(history), count > 0);
    if (!status && !count && !filtered && !self->options.kept && !is_channel_list(self->channels))
        say_what_is_retained(client, self->channels);
    if (!output) output = unbuffered_write(&text);
    buffer_free(&line);
    buffer_free(&text);
    if (output && output != NCS_CLOSED) return command_result(output);
    return status ? EXIT_FAILURE : self->incomplete ? EXIT_INCOMPLETE : filtered;
}

static int ask(query *self) {
    ncs_client *client = NULL;
    ncs_status status = command_connect(self->naming, self->wait, &client);
    if (status) return command_result(status);
    type_pattern type = type_pattern_choose(client, self->channels, self->options.type);
    ncs_history_options options = self->options;
    options.type = type.text;
    ncs_history *history = NULL;
    status = history_open_with_filters(client, self->channels, &options, self->filters.items,
                                       self->filters.count, &history);
    int exit_status = status ? command_result(status) : print_answer(self, client, history);
    ncs_history_close(&history);
    ncs_client_close(&client);
    return exit_status;
}

int command_history(int argc, char **argv) {
    query self = {.options = {.size = sizeof self.options, .on_loss = on_loss, .user = &self}};
    int exit_status = 0;
    signal(SIGPIPE, SIG_IGN);
    if (parse(&self, argc, argv, &exit_status)) exit_status = ask(&self);
    free(self.channels);
    return exit_status;
}
