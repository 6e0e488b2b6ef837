/* ncs sub: prints the events of channels, or runs a command for each. */
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"
#include "cdb/channel_list.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/sub_exec.h"
#include "clients/cli/commands/sub_options.h"
#include "clients/cli/events/event_text.h"
#include "clients/cli/events/proto_file.h"
#include "clients/cli/support/hints.h"
#include "clients/cli/support/stop.h"
#include "clients/cli/support/subscribing.h"
#include "clients/cli/support/unbuffered.h"

/* The most events in a batch while --count is at least that far off. */
enum { COUNTED_BATCH = 256 };

/* Output is written at the end of a batch, or once there is this much. */
#define OUTPUT_LIMIT (256 * KIB)

/* How often --idle looks whether the consumer is suspended. */
#define SUSPENSION_CHECK (50 * MILLISECOND)

typedef struct subscriber {
    sub_options asked;
    ncs_client *client;
    ncs_consumer *consumer;
    size_t max_batch; /* of the subscriptions; 0 for the library's own limit */
    sub_exec exec;
    sub_reply reply;
    buffer set; /* of --proto, unless the reply has that */
    payload_types payloads;
    _Atomic uint64_t printed;   /* or handled by the command */
    _Atomic int64_t idle_since; /* NEVER while events are being printed */
    atomic_bool reader_left, terminated;
    atomic_bool failed; /* and said why */
} subscriber;

static text_form form_of(const sub_options *asked) {
    return asked->json                       ? TEXT_JSON
           : is_channel_list(asked->channel) ? TEXT_WITH_CHANNEL
                                             : TEXT_READABLE;
}

/* An event counts as handled, and is acknowledged, when its handler returns, so none may be left in
 * a buffer. */
static ncs_status print_events(subscriber *self, const ncs_event *const *events, size_t count) {
    buffer line = {0}, text = {0};
    text_form form = form_of(&self->asked);
    ncs_status status = NCS_OK;
    for (size_t i = 0, written = 0; i < count && !status; i++) {
        status = event_text(&line, events[i], &self->payloads, form);
        if (!status) buffer_append(&text, line.data, line.size);
        if (text.failed) status = fail_memory();
        if (status || (i + 1 < count && text.size < OUTPUT_LIMIT)) continue;
        status = unbuffered_write(&text);
        if (!status) self->printed += i + 1 - written;
        written = i + 1;
        text.size = 0;
    }
    buffer_free(&line);
    buffer_free(&text);
    return status;
}

static ncs_status subscribe_to_all(subscriber *self);

/* A whole batch is acknowledged, so none may reach past --count: the last events come singly. */
static ncs_status approach_count(subscriber *self) {
    if (self->max_batch <= 1 || self->asked.count - self->printed >= self->max_batch) return NCS_OK;
    self->max_batch = 1;
    for (;;) {
        ncs_status status = subscribe_to_all(self);
        if (status && stop_requested()) return NCS_INTERRUPTED;
        if (status != NCS_UNREACHABLE && status != NCS_TIMEOUT) return status;
    }
}

/* Whether what it leaves unacknowledged goes to its next run, or to another worker. */
static bool has_successor(const sub_options *asked) {
    return asked->durable || asked->group;
}

/* Returning from the handler would acknowledge events that were not written, and a successor would
 * never get them. So the process leaves from within it, and they stay owed. */
static _Noreturn void leave_unacknowledged(const subscriber *self, ncs_status cause) {
    if (cause == NCS_CLOSED || (cause == NCS_INTERRUPTED && !self->asked.count))
        _exit(EXIT_SUCCESS);
    command_say("%s", ncs_last_error());
    _exit(EXIT_FAILURE);
}

/* With no successor it closes as usual, and so gives these up with all else that is pending. */
static void keep_pending(const ncs_event *const *events, size_t count) {
    for (size_t i = 0; i < count; i++) ncs_event_retry(events[i], "ncs sub is ending", INT_MAX);
}

/* Notes what a failure to print or to run the command means for the exit status. */
static void note_ending(subscriber *self, ncs_status status) {
    if (status == NCS_CLOSED) {
        self->reader_left = true;
    } else if (status && status != NCS_INTERRUPTED) {
        command_say("%s", ncs_last_error());
        self->failed = true;
    }
}

static void on_events(const ncs_event *const *events, size_t count, void *user) {
    subscriber *self = user;
    /* Only if an operator resumes it in the moment between its last event and its close. */
    if (self->asked.count && self->printed == self->asked.count) {
        if (has_successor(&self->asked))
            leave_unacknowledged(self,
                                 fail(NCS_CONFLICT, "resumed past --count, so its last events "
                                                    "may come again"));
        keep_pending(events, count);
        return;
    }
    self->idle_since = NEVER;
    uint64_t before = self->printed;
    ncs_status status = print_events(self, events, count);
    if (status && has_successor(&self->asked)) leave_unacknowledged(self, status);
    size_t written = self->printed - before;
    keep_pending(events + written, count - written);
    /* While this waits, the next event stays with the service, where a newer one can replace it. */
    if (!status && self->asked.latest && self->printed != self->asked.count)
        unbuffered_await_reader();
    self->idle_since = clock_steady();
    if (!status && self->printed != self->asked.count) {
        status = approach_count(self);
        if (!status) return;
    }

    note_ending(self, status);
    /* Only from here can the next handler be stopped for certain. */
    ncs_consumer_suspend(self->consumer);
    stop_request();
}

static void on_supplier(const ncs_supplier_notice *notice, void *user) {
    subscriber *self = user;
    if (stop_requested()) return;
    buffer line = {0};
    ncs_status status = notice_text(&line, notice, form_of(&self->asked));
    if (!status) status = unbuffered_write(&line);
    buffer_free(&line);
    note_ending(self, status);
    if (status) stop_request();
}

static void on_loss(const ncs_loss *loss, void *user) {
    (void)user;
    command_say("warning: %s", loss->message);
}

static void on_run(ncs_run run, const char *channel, void *user) {
    subscriber *self = user;
    const char *done = run == NCS_RUN_START ? "started" : "stopped";
    command_say("run %s on channel \"%s\"", run == NCS_RUN_TERMINATE ? "terminated" : done,
                channel);
    if (run != NCS_RUN_TERMINATE) return;
    self->terminated = true;
    stop_request();
}

static void on_state(ncs_state state, const char *channel, const char *reason, void *user) {
    subscriber *self = user;
    const char *whole = self->asked.channel;
    if (state != NCS_STATE_CLOSED) {
        say_outage(whole, state, channel, reason);
    } else if (is_part_of(whole, channel)) {
        command_say("warning: left channel \"%s\": %s", channel, reason);
    } else {
        command_say("%s", reason);
        self->failed = true;
        stop_request();
    }
}

static ncs_status subscribe_to_all(subscriber *self) {
    const sub_options *asked = &self->asked;
    subscribing how = {asked->domain, &asked->filters, self->max_batch,
                       asked->exec ? NULL : on_events, self};
    ncs_status status = asked->types[0] ? NCS_OK : subscribe_to_type(self->consumer, "*", &how);
    for (char **type = asked->types; *type && !status; type++)
        status = subscribe_to_type(self->consumer, *type, &how);
    return status;
}

/* A subscription is replaced in one step only with its first filter, and events that the others
 * match would slip by meanwhile. So with several, counted events come singly from the start. So do
 * a worker's, which should hold no more jobs than it will print, and newest values, which grow old
 * in a batch. */
static size_t first_max_batch(const sub_options *asked) {
    if (asked->latest && !asked->exec) return 1;
    if (!asked->count || asked->exec) return 0;
    if (asked->group) return 1;
    return asked->count >= COUNTED_BATCH && asked->filters.count <= 1 ? COUNTED_BATCH : 1;
}

static ncs_status become_ready(const subscriber *self) {
    ncs_status status = ncs_consumer_ready(self->consumer);
    if (status != NCS_CONFLICT || !self->asked.durable || self->asked.resubscribe) return status;
    if (!strstr(ncs_last_error(), "resubscribe")) return status; /* a conflict over --latest */
    command_say("%s", ncs_last_error());
    return fail(status, "if that change is meant, give --resubscribe; pending events of what it "
                        "drops then become dead letters");
}

/* Printing fails only as it ends, and keep_pending then needs a second try to be allowed. */
static uint64_t max_deliveries(const sub_options *asked) {
    return asked->exec || has_successor(asked) ? asked->max_deliveries : 2;
}

/* A service of 0.1.0 allows one try. That is enough unless the user asked for more. */
static ncs_status open_consumer(subscriber *self, ncs_consumer_options options) {
    const sub_options *asked = &self->asked;
    ncs_status status = ncs_consumer_open(self->client, asked->channel, &options, &self->consumer);
    if (status != NCS_UNSUPPORTED || options.max_deliveries == asked->max_deliveries ||
        !strstr(ncs_last_error(), "too old to retry"))
        return status;
    options.max_deliveries = asked->max_deliveries;
    return ncs_consumer_open(self->client, asked->channel, &options, &self->consumer);
}

static ncs_status start(subscriber *self) {
    const sub_options *asked = &self->asked;
    ncs_consumer_options options = {
        .size = sizeof options,
        .name = asked->consumer_name,
        .on_state = on_state,
        .on_loss = on_loss,
        .user = self,
        .max_events = asked->max_events,
        .discard = asked->discard,
        .prefetch = (uint32_t)MIN(asked->prefetch, UINT32_MAX),
        .durable = asked->durable,
        .from = asked->from,
        .from_time = asked->from_time,
        .group = asked->group,
        .on_run = on_run,
        .polled = asked->exec != NULL,
        .after = asked->after,
        .max_deliveries = max_deliveries(asked),
        .resubscribe = asked->resubscribe,
        .respond = asked->respond,
        .on_supplier = asked->suppliers ? on_supplier : NULL,
        .latest = asked->latest,
        .max_rate = asked->max_rate,
    };
    if (asked->latest) unbuffered_shrink_pipe();
    self->exec = (sub_exec){asked->exec, .reply = asked->respond ? &self->reply : NULL,
                            .payloads = &self->payloads};
    self->max_batch = first_max_batch(asked);
    ncs_status status = name_check_pattern("domain", asked->domain);
    for (char **type = asked->types; *type && !status; type++)
        status = name_check_pattern("type", *type);
    if (!status && asked->durable) status = name_check_word("durable name", asked->durable);
    if (!status && asked->group) status = name_check_word("group name", asked->group);
    if (!status && asked->respond) status = sub_reply_open(&self->reply, asked);
    if (!status && asked->proto && !asked->reply)
        status = proto_file_read(asked->proto, &asked->proto_paths, &self->set);
    if (!status) status = command_connect(asked->naming, asked->wait, &self->client);
    self->payloads.client = self->reply.body.client = self->client;
    self->payloads.set = asked->reply ? &self->reply.body.set : &self->set;
    if (!status) status = stop_on_signals(self->client);
    if (!status) status = open_consumer(self, options);
    if (!status) hint_at_creation(self->client, asked->channel);
    if (!status && asked->exec) status = sub_exec_open(&self->exec, self->consumer);
    if (!status) status = subscribe_to_all(self);
    if (status) return status;
    hint_at_types(self->client, asked->channel, asked->types);
    hint_at_list(self->client, asked->channel, asked->types);
    return become_ready(self);
}

static bool is_suspended(const subscriber *self) {
    ncs_consumer_stats stats = {.size = sizeof stats};
    return !ncs_consumer_get_stats(self->consumer, &stats) && stats.suspended;
}

/* This and the next give NCS_TIMEOUT for as long as ncs sub should go on.
 *
 * Waits for the reader of our output to leave, which poll reports as an error on the pipe even
 * while there is nothing to write. */
static ncs_status watch_reader(subscriber *self, int64_t deadline) {
    ncs_status status = stop_wait(STDOUT_FILENO, 0, deadline);
    if (!status) self->reader_left = true;
    return status;
}

/* Waits for an event, and runs the command for it. */
static ncs_status execute_next(subscriber *self, int64_t deadline) {
    bool handled = false;
    ncs_status status = stop_wait(sub_exec_descriptor(&self->exec), POLLIN, deadline);
    if (!status) status = sub_exec_next(&self->exec, &handled);
    if (!status) {
        self->idle_since = clock_steady();
        return handled && ++self->printed == self->asked.count ? NCS_OK : NCS_TIMEOUT;
    }
    if (status != NCS_TIMEOUT) note_ending(self, status);
    return status;
}

/* Waits for a stop, for --idle to pass, or for the output or the command to end it. */
static ncs_status await_end(subscriber *self) {
    int64_t idle = self->asked.idle ? self->asked.idle : NEVER;
    int64_t began = clock_steady();
    for (bool suspended = false;;) {
        int64_t now = clock_steady(), printed = self->idle_since;
        bool was_suspended = suspended;
        suspended = is_suspended(self);
        if (suspended || was_suspended) began = now;
        int64_t deadline = clock_after(MIN(MAX(printed, began), now), idle);
        if (deadline <= now) return NCS_TIMEOUT;
        if (idle != NEVER && (suspended || deadline > now + SUSPENSION_CHECK))
            deadline = now + SUSPENSION_CHECK;
        ncs_status status =
            self->asked.exec ? execute_next(self, deadline) : watch_reader(self, deadline);
        if (status != NCS_TIMEOUT) return status;
    }
}

static int conclude(const subscriber *self, ncs_status ending) {
    if (self->failed) return EXIT_FAILURE;
    uint64_t printed = self->printed;
    if (self->reader_left || self->terminated || printed >= self->asked.count) return EXIT_SUCCESS;
    if (ending == NCS_TIMEOUT)
        command_say("got %" PRIu64 " of %" PRIu64 " events, then none for %s", printed,
                    self->asked.count, format_duration(self->asked.idle).text);
    else
        command_say("stopped after %" PRIu64 " of %" PRIu64 " events", printed, self->asked.count);
    return EXIT_FAILURE;
}

int command_sub(int argc, char **argv) {
    /* Static, because a handler that is stuck on a full pipe outlasts the close. */
    static subscriber self;
    int exit_status = 0;
    if (!sub_options_parse(&self.asked, argc, argv, &exit_status)) return exit_status;

    ncs_status status = start(&self);
    if (!status) {
        fputs("ready\n", stderr);
        status = await_end(&self);
        if (status == NCS_SYSTEM && !self.failed) exit_status = command_result(status);
    } else if (status != NCS_INTERRUPTED) {
        exit_status = command_result(status);
    }
    /* A handler that is still in approach_count must not take the close for a failure. */
    if (status == NCS_TIMEOUT) stop_request();
    /* Through a copy, as a handler under way still uses the handle. */
    ncs_consumer *closing = has_successor(&self.asked) || self.asked.exec ? self.consumer : NULL;
    ncs_status closed = ncs_consumer_close(&closing);
    if (closed && !exit_status) exit_status = command_result(closed);
    sub_exec_close(&self.exec);
    sub_reply_close(&self.reply);
    stop_close_client(&self.client);
    return exit_status ? exit_status : conclude(&self, status);
}
