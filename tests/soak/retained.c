/* Queries what a channel retains, and gives the answers to the checker. */
#include "tests/soak/retained.h"

#include "base/clock.h"
#include "tests/soak/journal.h"
#include "tests/system/check.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static void on_loss(const ncs_loss *loss, void *user) {
    query_answer *answer = user;
    journal_note("QUERY %s", loss->message);
    answer->gap |= loss->reason == NCS_LOSS_GAP;
    answer->overtaken += strstr(loss->message, "would read next") != NULL;
}

uint32_t retained_number(const ncs_event *event) {
    char *text = NULL;
    if (ncs_event_to_json(event, &text)) return UINT32_MAX;
    json_t *line = json_loads(text, JSON_ALLOW_NUL, NULL);
    json_t *found = json_object_get(json_object_get(line, "body"), "number");
    uint32_t number = found ? (uint32_t)json_integer_value(found) : UINT32_MAX;
    json_decref(line);
    ncs_free(text);
    return number;
}

static void add_event(query_answer *answer, const ncs_event *event) {
    answer->events = reallocarray(answer->events, answer->count + 1, sizeof *answer->events);
    require(answer->events);
    answer->events[answer->count++] = (queried_event){
        retained_number(event), ncs_event_accepted(event), ncs_event_position(event)};
}

/* The caller frees the events. */
static query_answer ask(ncs_client *client, channel_history *channel, int64_t from, int64_t until) {
    query_answer answer = {.from = from, .until = until};
    ncs_history_options options = {sizeof options, from, until, .on_loss = on_loss,
                                   .user = &answer};
    ncs_history *history = NULL;
    const ncs_event *event = NULL;
    ncs_status status = ncs_history_open(client, channel->name, &options, &history);
    while (!status && !(status = ncs_history_next(history, &event)) && event)
        add_event(&answer, event);
    if (status)
        journal_fault("promise 13", "%s answers no query: %s", channel->name, ncs_last_error());
    else
        history_query(channel, &answer);
    ncs_history_close(&history);
    return answer;
}

void retained_audit(ncs_client *client, channel_history *channel, uint32_t (*pick)(size_t limit)) {
    query_answer all = ask(client, channel, channel->queried_until, clock_utc());
    channel->queried_until = all.until;
    channel->queried = channel->count;
    if (all.count) {
        size_t first = pick(all.count), last = first + pick(all.count - first);
        int64_t from = all.events[first].accepted, until = all.events[last].accepted;
        free(ask(client, channel, from, until > from ? until : from + 1).events);
    }
    free(all.events);
}
