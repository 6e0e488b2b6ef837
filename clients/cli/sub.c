/* ncs sub: prints a channel's events. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"
#include "clients/cli/catalog.h"
#include "clients/cli/command.h"
#include "clients/cli/event_text.h"
#include "clients/cli/stop.h"

typedef struct request {
    const char *channel, *domain, *consumer_name, *naming;
    char **types; /* ends with NULL */
    uint64_t count;
    int64_t idle, wait;
    bool json;
} request;

typedef struct subscriber {
    request asked;
    ncs_client *client;
    ncs_consumer *consumer;
    _Atomic uint64_t printed;
    _Atomic int64_t idle_since; /* NEVER while an event is being printed */
    atomic_bool reader_left;
    atomic_bool failed; /* and said why */
} subscriber;

/* Past stdio, since an event counts as handled, and is acknowledged, when its handler returns. */
static ncs_status write_out(const buffer *line) {
    for (size_t done = 0; done < line->size;) {
        ssize_t count = write(STDOUT_FILENO, line->data + done, line->size - done);
        if (count >= 0) {
            done += (size_t)count;
        } else if (errno == EAGAIN) {
            ncs_status status = stop_wait(STDOUT_FILENO, POLLOUT, NEVER);
            if (status) return status;
        } else if (errno != EINTR) {
            ncs_status status = errno == EPIPE ? NCS_CLOSED : NCS_SYSTEM;
            return fail(status, "cannot write to standard output: %s", strerror(errno));
        }
    }
    return NCS_OK;
}

static void on_event(const ncs_event *event, void *user) {
    subscriber *self = user;
    self->idle_since = NEVER;
    buffer line = {0};
    ncs_status status = event_text(&line, event, self->asked.json);
    if (!status) status = write_out(&line);
    buffer_free(&line);
    self->idle_since = clock_steady();
    if (!status && ++self->printed != self->asked.count) return;

    if (status == NCS_CLOSED) {
        self->reader_left = true;
    } else if (status && status != NCS_INTERRUPTED) {
        command_say("%s", ncs_last_error());
        self->failed = true;
    }
    /* Only from here can the next handler be stopped for certain. */
    ncs_consumer_suspend(self->consumer);
    stop_request();
}

static void on_loss(const ncs_loss *loss, void *user) {
    (void)user;
    command_say("warning: %s", loss->message);
}

static void on_state(ncs_state state, const char *channel, const char *reason, void *user) {
    subscriber *self = user;
    if (state == NCS_STATE_CONNECTED) {
        command_say("reconnected to channel \"%s\"", channel);
    } else if (state == NCS_STATE_RECONNECTING) {
        command_say("reconnecting: %s", reason);
    } else {
        command_say("%s", reason);
        self->failed = true;
        stop_request();
    }
}

static ncs_status subscribe(subscriber *self, const char *type) {
    ncs_subscribe_options options = {.size = sizeof options, .domain = self->asked.domain};
    ncs_status status = ncs_subscribe_bytes(self->consumer, type, on_event, self, &options);
    if (status || strchr(type, '.') || *type == '*') return status;
    /* A short name stands for that message in any package. */
    char anywhere[NAME_MAX_WORD + 1];
    if (snprintf(anywhere, sizeof anywhere, "*.%s", type) > NAME_MAX_WORD) return NCS_OK;
    return ncs_subscribe_bytes(self->consumer, anywhere, on_event, self, &options);
}

/* A misspelt type is no error, as it may yet be published, but it would leave the screen empty. */
static void hint_at_misspellings(const subscriber *self) {
    catalog known = {0};
    if (!self->asked.types[0] || catalog_load(&known, self->client, self->asked.channel)) return;
    for (char **name = self->asked.types; *name; name++) {
        const ncs_type *type = NULL;
        if (!strchr(*name, '*') && catalog_nearest(&known, *name) &&
            catalog_find(&known, *name, &type) == NCS_NOT_FOUND)
            command_say("note: %s", ncs_last_error());
    }
    catalog_free(&known);
}

static ncs_status start(subscriber *self) {
    const request *asked = &self->asked;
    ncs_consumer_options options = {
        .size = sizeof options,
        .name = asked->consumer_name,
        .on_state = on_state,
        .on_loss = on_loss,
        .user = self,
    };
    ncs_status status = name_check_pattern("domain", asked->domain);
    for (char **type = asked->types; *type && !status; type++)
        status = name_check_pattern("type", *type);
    if (!status) status = command_connect(asked->naming, asked->wait, &self->client);
    if (!status) status = stop_on_signals(self->client);
    if (!status)
        status = ncs_consumer_open(self->client, asked->channel, &options, &self->consumer);
    if (!status && !asked->types[0]) status = subscribe(self, "*");
    for (char **type = asked->types; *type && !status; type++) status = subscribe(self, *type);
    if (status) return status;
    hint_at_misspellings(self);
    return ncs_consumer_ready(self->consumer);
}

/* Waits for a stop, for --idle to pass, or for the reader of our output to leave, which poll
 * reports as an error on the pipe even while there is nothing to write. */
static ncs_status await_end(subscriber *self) {
    int64_t idle = self->asked.idle ? self->asked.idle : NEVER;
    int64_t began = clock_steady();
    for (;;) {
        int64_t now = clock_steady(), since = self->idle_since;
        int64_t deadline = clock_after(MIN(MAX(since, began), now), idle);
        if (deadline <= now) return NCS_TIMEOUT;
        ncs_status status = stop_wait(STDOUT_FILENO, 0, deadline);
        if (!status) self->reader_left = true;
        if (status != NCS_TIMEOUT) return status;
    }
}

static int conclude(const subscriber *self, ncs_status ending) {
    if (self->failed) return EXIT_FAILURE;
    uint64_t printed = self->printed;
    if (self->reader_left || printed >= self->asked.count) return EXIT_SUCCESS;
    if (ending == NCS_TIMEOUT)
        command_say("got %" PRIu64 " of %" PRIu64 " events, then none for %s", printed,
                    self->asked.count, format_duration(self->asked.idle).text);
    else
        command_say("stopped after %" PRIu64 " of %" PRIu64 " events", printed, self->asked.count);
    return EXIT_FAILURE;
}

static bool parse_request(request *asked, int argc, char **argv, int *exit_status) {
    const flag flags[] = {
        {"count", FLAG_COUNT, &asked->count, .positive = true,
         .help = "end after N events, and fail if fewer came"},
        {"idle", FLAG_DURATION, &asked->idle, .positive = true,
         .help = "end once no event has come for this long"},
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
        .operands = "CHANNEL [TYPE...]",
        .about =
            "Prints a channel's events, one a line: all of them, or those of the given types.\n"
            "A TYPE is a full or a short name, and may hold * wildcards.\n\n"
            "It prints \"ready\" on standard error, and gets every event accepted after that.",
        .example = "ncs sub fridge\n"
                   "ncs sub fridge TemperatureDataBlockEvent --count 10 --idle 5s --json",
        .flags = flags,
    };
    operands rest;
    if (!command_parse(&syntax, argc, argv, &rest, exit_status)) return false;
    asked->channel = rest.items[0];
    asked->types = rest.items + 1;
    return true;
}

int command_sub(int argc, char **argv) {
    /* Static, because a handler that is stuck on a full pipe outlasts the close. */
    static subscriber self;
    int exit_status = 0;
    if (!parse_request(&self.asked, argc, argv, &exit_status)) return exit_status;

    ncs_status status = start(&self);
    if (!status) {
        fputs("ready\n", stderr);
        status = await_end(&self);
        if (status == NCS_SYSTEM) exit_status = command_result(status);
    } else if (status != NCS_INTERRUPTED) {
        exit_status = command_result(status);
    }
    stop_close_client(&self.client);
    return exit_status ? exit_status : conclude(&self, status);
}
