/* Finds what is wrong with a consumer or a group, such as being stalled or behind. A set of
 * troubles is a mask in which the worst is the highest bit, so the larger mask is the worse
 * case. */
#include "clients/monitor/trouble.h"

#include <string.h>

#include "base/macros.h"
#include "clients/monitor/figures.h"

#define BIT(kind) (1U << (TROUBLE_KINDS - 1 - (kind)))

static const char *const trouble_words[TROUBLE_KINDS] = {
    [TROUBLE_FAILING] = "failing",       [TROUBLE_STALLED] = "stalled",
    [TROUBLE_HELD_BACK] = "held-back",   [TROUBLE_DISCONNECTED] = "disconnected",
    [TROUBLE_SUSPENDED] = "suspended",   [TROUBLE_STOPPED] = "stopped",
    [TROUBLE_DISCARDING] = "discarding", [TROUBLE_DEAD_LETTERS] = "dead-letters",
    [TROUBLE_BEHIND] = "behind",         [TROUBLE_SLOW] = "slow",
    [TROUBLE_FILTER] = "filter",         [TROUBLE_SILENT] = "silent",
    [TROUBLE_FILLING] = "filling",       [TROUBLE_LOST_CLIENT] = "lost-client",
    [TROUBLE_UNANSWERED] = "unanswered",
};

/* A handler is not late while it is within the channel's MaxProcessTime. */
static double seconds_to_stall(const json_t *channel) {
    return MAX((double)TROUBLE_THRESHOLD / SECOND, figure_number(channel, "max_process_time"));
}

/* The report may be newer than the trend, and a count that has moved since clears a stall. */
static unsigned judge_backlog(const json_t *channel, const json_t *report, const char *key,
                              const trend *past, double pacing) {
    double limit = seconds_to_stall(channel),
           lateness = figure_number(report, "backlog_age") - limit;
    if (trend_due(report) <= 0 || lateness < 0) return 0;
    bool stalled = past && past->events == figure_count(report, key) &&
                   (double)past->waiting_since <= (double)past->read_at - limit * SECOND;
    if (stalled) return BIT(TROUBLE_STALLED);
    return lateness >= pacing ? BIT(TROUBLE_BEHIND) : 0;
}

static unsigned judge_incidents(const trend *past) {
    static const trouble kinds[INCIDENT_KINDS] = {
        [INCIDENT_DISCARD] = TROUBLE_DISCARDING,    [INCIDENT_SLOW] = TROUBLE_SLOW,
        [INCIDENT_FILTER] = TROUBLE_FILTER,         [INCIDENT_FAILURE] = TROUBLE_FAILING,
        [INCIDENT_UNANSWERED] = TROUBLE_UNANSWERED,
    };
    unsigned found = 0;
    for (size_t i = 0; past && i < INCIDENT_KINDS; i++) {
        int64_t rose_at = past->incidents[i].rose_at;
        if (rose_at != NEVER && past->read_at - rose_at < TROUBLE_MEMORY) found |= BIT(kinds[i]);
    }
    return found;
}

static unsigned judge_failures(const json_t *report) {
    return (figure_count(report, "retrying") > 0 ? BIT(TROUBLE_FAILING) : 0) |
           (figure_count(report, "dead") > 0 ? BIT(TROUBLE_DEAD_LETTERS) : 0);
}

static json_t *words_of(unsigned found) {
    json_t *words = json_array();
    for (trouble kind = 0; kind < TROUBLE_KINDS; kind++) {
        if (!(found & BIT(kind))) continue;
        if (json_array_append_new(words, json_string(trouble_words[kind])) == 0) continue;
        json_decref(words);
        return NULL;
    }
    return words;
}

static unsigned judge_losses(const json_t *channel) {
    size_t i = 0;
    const json_t *lost = NULL;
    json_array_foreach (json_object_get(channel, "lost"), i, lost) {
        bool recent = figure_number(lost, "age") * SECOND < TROUBLE_LOSS_MEMORY;
        if (recent && strcmp(figure_text(lost, "reason"), "kicked") != 0)
            return BIT(TROUBLE_LOST_CLIENT);
    }
    return 0;
}

json_t *trouble_of_channel(const json_t *channel, const json_t *report, const trend *past) {
    (void)channel; /* it is the report */
    const json_t *limit = json_object_get(report, "disk_limit");
    double used = figure_number(report, "disk");
    bool filling =
        used > 0 && json_is_number(limit) && used >= TROUBLE_DISK_SHARE * json_number_value(limit);
    return words_of((filling ? BIT(TROUBLE_FILLING) : 0) |
                    (figure_length(report, "silent") ? BIT(TROUBLE_SILENT) : 0) |
                    judge_losses(report) | (judge_incidents(past) & BIT(TROUBLE_UNANSWERED)));
}

json_t *trouble_of_consumer(const json_t *channel, const json_t *report, const trend *past) {
    double pacing = figure_number(channel, "pacing_interval");
    /* To come and go is what a durable name is for. */
    bool excused = *figure_text(report, "durable") && figure_count(report, "pending") == 0;
    unsigned state = !figure_flag(report, "connected") ? (excused ? 0 : BIT(TROUBLE_DISCONNECTED))
                     : figure_flag(report, "suspended")
                         ? BIT(TROUBLE_SUSPENDED)
                         : judge_backlog(channel, report, "delivered", past, pacing);
    return words_of(state | judge_failures(report) | judge_incidents(past));
}

json_t *trouble_of_group(const json_t *channel, const json_t *report, const trend *past) {
    bool staffed = false;
    size_t i = 0;
    const json_t *worker = NULL;
    json_array_foreach (json_object_get(report, "workers"), i, worker)
        staffed = staffed || figure_flag(worker, "connected");
    unsigned state =
        !staffed && figure_count(report, "pending") > 0
            ? BIT(TROUBLE_DISCONNECTED)
            : judge_backlog(channel, report, "events", past, 0); /* it is never paced */
    if (figure_flag(report, "stopped")) state |= BIT(TROUBLE_STOPPED);
    return words_of(state | judge_failures(report) | judge_incidents(past));
}

static unsigned judge_held_work(const json_t *channel, const json_t *report) {
    return figure_number(report, "busy_for") >= seconds_to_stall(channel) ? BIT(TROUBLE_STALLED)
                                                                          : 0;
}

/* Its failures and discards are judged as its group's. */
json_t *trouble_of_worker(const json_t *channel, const json_t *report, const trend *past) {
    return words_of(judge_held_work(channel, report) | (judge_incidents(past) & BIT(TROUBLE_SLOW)));
}

json_t *trouble_of_responder(const json_t *channel, const json_t *report, const trend *past) {
    (void)past;
    return words_of(judge_held_work(channel, report));
}

json_t *trouble_of_supplier(const json_t *channel, const json_t *report, const trend *past) {
    (void)channel, (void)past;
    if (!figure_flag(report, "connected")) return words_of(BIT(TROUBLE_DISCONNECTED));
    return words_of(*figure_text(report, "waiting") ? BIT(TROUBLE_HELD_BACK) : 0);
}

static unsigned mask_of(const json_t *report) {
    unsigned found = 0;
    size_t i = 0;
    const json_t *word = NULL;
    json_array_foreach (json_object_get(report, "trouble"), i, word) {
        for (trouble kind = 0; kind < TROUBLE_KINDS; kind++)
            if (!strcmp(json_string_value(word), trouble_words[kind])) found |= BIT(kind);
    }
    return found;
}

bool trouble_has(const json_t *report, trouble kind) {
    return mask_of(report) & BIT(kind);
}

int trouble_compare(const void *one, const void *other) {
    const json_t *a = *(json_t *const *)one, *b = *(json_t *const *)other;
    int order = (int)mask_of(b) - (int)mask_of(a);
    /* In whole seconds, so that consumers which keep up do not trade places at each reading. */
    if (!order)
        order =
            COMPARE(floor(figure_number(b, "backlog_age")), floor(figure_number(a, "backlog_age")));
    if (!order) order = COMPARE(figure_count(b, "pending"), figure_count(a, "pending"));
    if (!order) order = figure_flag(b, "connected") - figure_flag(a, "connected");
    if (!order) order = strcmp(figure_text(a, "channel"), figure_text(b, "channel"));
    if (!order) order = strcmp(figure_text(a, "name"), figure_text(b, "name"));
    return order ? order : COMPARE(figure_count(a, "id"), figure_count(b, "id"));
}
