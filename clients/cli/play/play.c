/* ncs play: publishes the messages of MCAP files again, at the pace at which they were recorded. */
#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/units.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"
#include "clients/cli/play/publisher.h"
#include "clients/cli/play/window.h"
#include "clients/cli/support/progress.h"
#include "clients/cli/support/stop.h"

enum { LOSSES_SAID = 10, MESSAGES_BETWEEN_PROGRESS = 64 };

/* A longer pause is announced, and a longer delay is reported. */
#define LONG_PAUSE (60 * SECOND)
#define LONG_DELAY SECOND

typedef enum header_times { TIMES_SHIFT, TIMES_KEEP, TIMES_DROP } header_times;

typedef struct playback {
    operands files;
    const char *from, *until, *naming;
    double speed; /* 0 for as fast as possible */
    header_times times;
    int64_t wait, request_timeout;
    bool wait_given, with_requests, json;
    routes routes;

    mcap_reader *reader;
    play_publisher out;
    time_span shown;              /* the log times that the progress line covers */
    int64_t first_time, began;    /* the first event's log time, and when it was played */
    int64_t position, most_delay; /* the log time that playing has reached */
    uint64_t skipped_requests, losses;
    bool said_shift;
} playback;

/* The files */

static void say_loss(const mcap_loss *loss, void *user) {
    playback *self = user;
    if (!routes_take_topic(&self->routes, loss->channel) || ++self->losses > LOSSES_SAID) return;
    command_say("the recording lacks events of channel \"%s\" (%s) before %.19sZ: %s",
                loss->channel, loss->count, format_time(loss->time).text, loss->message);
}

static ncs_status refuse_repeats(const operands *files) {
    struct stat *facts = calloc(files->count, sizeof *facts);
    ncs_status status = facts ? NCS_OK : fail_memory();
    for (size_t i = 0; i < files->count && !status; i++) {
        if (stat(files->items[i], &facts[i])) continue; /* the reader says why */
        for (size_t j = 0; j < i && !status; j++)
            if (facts[i].st_ino == facts[j].st_ino && facts[i].st_dev == facts[j].st_dev)
                status = fail(NCS_INVALID, "%s: the file is named twice", files->items[i]);
    }
    free(facts);
    return status;
}

static void say_condition(const mcap_layout *file) {
    if (file->has_bad_index)
        command_say("warning: %s: its index is damaged, and is not used", file->path);
    if (file->is_cut)
        command_say("warning: %s is cut short at byte %" PRIu64 "; %s", file->path, file->size,
                    file->lacks_no_data ? "only its index is missing"
                                        : "the events before the cut are played");
}

static ncs_status open_files(playback *self) {
    ncs_status status = refuse_repeats(&self->files);
    if (!status)
        status = mcap_reader_open((const char *const *)self->files.items, self->files.count,
                                  MCAP_USUAL_LIMITS, say_loss, self, &self->reader);
    if (status) return status;
    if (self->losses > LOSSES_SAID)
        command_say("the recording notes %" PRIu64 " losses in all", self->losses);
    time_span recorded = {NEVER, 0}, window;
    const mcap_layout *file = NULL;
    for (size_t i = 0; (file = mcap_reader_file(self->reader, i)); i++) {
        say_condition(file);
        recorded = (time_span){MIN(recorded.start, file->start), MAX(recorded.end, file->end)};
    }
    bool is_sorted = true;
    status = routes_check(&self->routes, self->reader);
    if (!status) status = play_window_parse(self->from, self->until, recorded, &window);
    if (status) return status;
    self->shown = (time_span){MAX(recorded.start, window.start), MIN(recorded.end, window.end)};
    status = mcap_reader_start(self->reader, window.start, window.end, &is_sorted);
    if (!is_sorted)
        command_say("warning: more than %s of chunks overlap in time, so they are played in the "
                    "order in which they were written",
                    format_size(MCAP_USUAL_LIMITS.overlap).text);
    return status;
}

/* Playing */

static void show_progress(const playback *self, int64_t time) {
    if (!progress_is_due()) return;
    double length = (double)self->shown.end - (double)self->shown.start;
    double done = length > 0 ? ((double)time - (double)self->shown.start) / length : 1;
    progress_show("%3.0f%%  at %.19sZ, %" PRIu64 " event%s played", 100 * fmin(fmax(done, 0), 1),
                  format_time(time).text, self->out.played, plural(self->out.played));
}

/* Every turn is measured from the first event, so delays do not add up. */
static ncs_status await_turn(playback *self, int64_t time) {
    int64_t now = clock_steady();
    if (!self->out.played) {
        self->first_time = time;
        self->began = now;
    }
    double offset = fmax((double)(time - self->first_time) / self->speed, 0);
    int64_t turn = self->began + (int64_t)fmin(offset, (double)(NEVER / 2));
    if (time >= self->position) self->most_delay = MAX(self->most_delay, now - turn);
    if (turn - now > LONG_PAUSE)
        command_say("the next event is at %.19sZ, in %s", format_time(time).text,
                    format_duration((turn - now) / SECOND * SECOND).text);
    for (; now < turn; now = clock_steady()) {
        double ahead = fmin((double)(turn - now) * self->speed, (double)(time - self->first_time));
        show_progress(self, time - (int64_t)fmin(ahead, (double)(NEVER / 2)));
        ncs_status status = stop_wait(-1, 0, MIN(turn, now + PROGRESS_INTERVAL));
        if (status != NCS_TIMEOUT) return status;
    }
    return NCS_OK;
}

/* Last night's StopTime would expire an event at once, so it keeps its distance from the event. */
static void adjust_times(playback *self, mcap_message *message) {
    size_t kept = 0;
    for (size_t i = 0; i < message->options.header_count; i++) {
        ncs_property each = message->header[i];
        bool is_time = each.kind == NCS_INTEGER && (!strcmp(each.name, NCS_HEADER_START_TIME) ||
                                                    !strcmp(each.name, NCS_HEADER_STOP_TIME));
        if (is_time && self->times == TIMES_DROP) continue;
        int64_t moved = 0;
        if (is_time && self->times == TIMES_SHIFT &&
            !__builtin_add_overflow(each.value.integer, clock_utc() - message->time, &moved)) {
            each.value.integer = moved;
            if (!self->said_shift)
                command_say("StartTime and StopTime move with their events; see --header-times");
            self->said_shift = true;
        }
        message->header[kept++] = each;
    }
    message->options.header_count = kept;
}

static ncs_status play_message(playback *self, mcap_message *message) {
    route *to = NULL;
    ncs_status status = routes_find(&self->routes, message->channel, &to);
    if (status || !to->type) return status;
    if (message->is_request && !self->with_requests) {
        self->skipped_requests++;
        return NCS_OK;
    }
    if (self->speed > 0) {
        status = play_publisher_prepare(&self->out, to, message);
        if (!status) status = await_turn(self, message->time);
        if (status) return status;
    }
    adjust_times(self, message);
    return play_publisher_send(&self->out, to, message);
}

static ncs_status play_all(playback *self) {
    for (uint64_t count = 0;; count++) {
        mcap_message *message = NULL;
        ncs_status status = mcap_reader_next(self->reader, &message);
        if (status || !message) return status;
        status =
            stop_requested() ? fail(NCS_INTERRUPTED, "interrupted") : play_message(self, message);
        self->position = MAX(self->position, message->time);
        if (status)
            return fail(status, "stopped at %s: %s", format_time(message->time).text,
                        ncs_last_error());
        if (message->size > KIB || count % MESSAGES_BETWEEN_PROGRESS == 0)
            show_progress(self, message->time);
    }
}

/* The account */

static ncs_status print_json(const playback *self) {
    const play_publisher *out = &self->out;
    json_int_t cut = 0;
    for (size_t i = 0; i < self->files.count; i++) cut += mcap_reader_file(self->reader, i)->is_cut;
    return report_new(
        json_pack("{sI sI sI sI sI sI sI sI sI}", "published", (json_int_t)out->played, "accepted",
                  (json_int_t)out->accepted, "refused", (json_int_t)out->refused, "unknown",
                  (json_int_t)out->unknown, "requests", (json_int_t)out->requests, "replies",
                  (json_int_t)out->replies, "skipped_requests", (json_int_t)self->skipped_requests,
                  "losses", (json_int_t)self->losses, "cut_files", cut));
}

static void say_totals(const playback *self) {
    const play_publisher *out = &self->out;
    if (self->most_delay > LONG_DELAY)
        command_say("playing fell behind the recorded pace by up to %s",
                    format_duration(self->most_delay / MILLISECOND * MILLISECOND).text);
    if (self->skipped_requests)
        command_say("skipped %" PRIu64 " request%s; --requests sends them to the responders",
                    self->skipped_requests, plural(self->skipped_requests));
    if (out->requests)
        command_say("%" PRIu64 " of %" PRIu64 " request%s got a reply", (uint64_t)out->replies,
                    out->requests, plural(out->requests));
    if (out->accepted < out->played)
        command_say("of %" PRIu64 " event%s played: %" PRIu64 " accepted, %" PRIu64
                    " refused, %" PRIu64 " of unknown fate",
                    out->played, plural(out->played), out->accepted, out->refused, out->unknown);
    else if (!self->json)
        command_say("played %" PRIu64 " event%s", out->played, plural(out->played));
}

static int finish(playback *self, ncs_status outcome) {
    int exit_status = command_result(outcome);
    int64_t resume = mcap_reader_resume_time(self->reader);
    if (resume && resume <= self->shown.end)
        command_say("to go on after that chunk, give --from %s", format_time(resume).text);
    play_publisher_finish(&self->out, outcome);
    progress_clear();
    say_totals(self);
    bool failed = self->json && command_result(print_json(self));
    failed |= self->out.accepted < self->out.played || self->out.replies < self->out.requests;
    return exit_status ? exit_status : failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The command line */

static ncs_status parse_speed(const char *text, double *speed) {
    *speed = 0;
    if (!strcasecmp(text, "max")) return NCS_OK;
    char *end = NULL;
    *speed = strtod(text, &end);
    if (*speed > 0 && isfinite(*speed) && (!*end || !strcasecmp(end, "x"))) return NCS_OK;
    return fail(NCS_INVALID, "--speed \"%s\" must be a factor above 0, such as 10 or 0.5, or max",
                text);
}

static ncs_status parse_header_times(const char *text, header_times *times) {
    static const char *const words[] = {"shift", "keep", "drop"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *times = (header_times)i;
        if (!strcmp(text, words[i])) return NCS_OK;
    }
    return fail(NCS_INVALID, "--header-times \"%s\" must be shift, keep or drop", text);
}

static bool parse_arguments(playback *self, int argc, char **argv, int *exit_status) {
    const char *speed = NULL, *times = NULL;
    const flag flags[] = {
        {"speed", FLAG_STRING, &speed, "FACTOR", .fallback = "1",
         .help = "how many times faster than recorded, or max"},
        {"from", FLAG_STRING, &self->from, "TIME",
         .help = "start at this time of the recording: 03:10, +5min, -5min or a date and time"},
        {"until", FLAG_STRING, &self->until, "TIME", .help = "end before this time"},
        {"channel", FLAG_LIST, &self->routes.chosen, "CHANNELS",
         .help = "play only these channels; * is a wildcard"},
        {"exclude", FLAG_LIST, &self->routes.excluded, "CHANNELS",
         .help = "leave these channels out"},
        {"rename", FLAG_LIST, &self->routes.renames, "OLD=NEW",
         .help = "play a channel on another; '*=test_*' renames all"},
        {"requests", FLAG_BOOL, &self->with_requests,
         .help = "also send recorded requests, which responders will carry out"},
        {"request-timeout", FLAG_DURATION, &self->request_timeout, .fallback = "10s",
         .positive = true, .help = "the timeout of each such request"},
        {"header-times", FLAG_STRING, &times, "HOW", .fallback = "shift",
         .help = "shift, keep or drop the headers StartTime and StopTime"},
        {"as", FLAG_STRING, &self->out.name, "NAME",
         .help = "one supplier's name, in place of the recorded ones"},
        {"wait", FLAG_DURATION, &self->wait, .fallback = "30s", .positive = true,
         .given = &self->wait_given,
         .help = "how long to wait for acceptance and, if given, for the daemons"},
        {"json", FLAG_BOOL, &self->json, .help = "print the counts at the end as a JSON object"},
        NAMING_FLAG(&self->naming),
        {0},
    };
    const usage syntax = {
        "ncs play",
        .operands = "FILE...",
        .about = "Publishes the events of MCAP files again, merged by time and at the recorded\n"
                 "pace. It succeeds once the service has accepted them all.\n\n"
                 "The files may come from \"ncs record\" or from other tools. Bodies that are not\n"
                 "protobuf are published as opaque bytes. Requests are skipped.",
        .example = "ncs play night.mcap\n"
                   "ncs play night*.mcap --from 03:10 --until 03:15 --speed 10\n"
                   "ncs play night.mcap --channel mount,weather --rename '*=test_*' --speed max",
        .flags = flags,
    };
    if (!command_parse(&syntax, argc, argv, &self->files, exit_status)) return false;
    if (!parse_speed(speed, &self->speed) && !parse_header_times(times, &self->times) &&
        !(self->out.name && name_check_label("supplier's name", self->out.name)))
        return true;
    *exit_status = flags_complain(syntax.program);
    return false;
}

int command_play(int argc, char **argv) {
    playback self = {0};
    int exit_status = 0;
    if (!parse_arguments(&self, argc, argv, &exit_status)) return exit_status;
    self.out.wait_ms = command_milliseconds(self.wait);
    self.out.request_timeout_ms = command_milliseconds(self.request_timeout);

    ncs_status status = open_files(&self);
    if (!status)
        status = command_connect(self.naming, self.wait_given ? self.wait : 0, &self.out.client);
    if (!status) status = stop_on_signals(self.out.client);
    exit_status = status ? command_result(status) : finish(&self, play_all(&self));
    stop_close_client(&self.out.client);
    routes_free(&self.routes);
    mcap_reader_close(&self.reader);
    return exit_status;
}
