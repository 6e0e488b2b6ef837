/* Records the events that channels retain. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "clients/c/filter_failures.h"
#include "clients/cli/record/sources.h"
#include "clients/cli/support/command.h"
#include "clients/cli/support/stop.h"
#include "clients/cli/support/subscribing.h"

/* How many events pass between two readings of the clock. */
enum { CLOCK_STRIDE = 64 };

typedef struct history_recorder {
    const record_options *asked;
    recording *out;
    failure failed; /* to note a loss */
} history_recorder;

static void on_loss(const ncs_loss *loss, void *user) {
    history_recorder *self = user;
    ncs_status status = recording_note_loss(self->out, loss);
    if (status) self->failed = failure_keep(status);
}

static bool is_wanted(const flag_list *types, const ncs_event *event) {
    const char *name = ncs_event_type_name(event);
    for (size_t i = 0; i < types->count; i++) {
        const char *type = types->items[i];
        if (name_matches(type, name)) return true;
        char anywhere[NAME_MAX_WORD + 1];
        if (type_in_any_package(type, anywhere) && name_matches(anywhere, name)) return true;
    }
    return !types->count;
}

/* A query takes one type pattern, which may let more pass than is_wanted. */
static ncs_status open_query(ncs_client *client, history_recorder *self, ncs_history **history) {
    const record_options *asked = self->asked;
    char type[NAME_MAX_WORD + 1] = "*";
    if (asked->types.count == 1 && strlen(asked->types.items[0]) < NAME_MAX_WORD)
        snprintf(type, sizeof type, "*%s", asked->types.items[0]);
    ncs_history_options options = {
        .size = sizeof options,
        .from_time = asked->window.from,
        .until_time = asked->window.until,
        .type = type,
        .domain = asked->domain,
        .on_loss = on_loss,
        .user = self,
    };
    return history_open_with_filters(client, asked->channels, &options, asked->filters.items,
                                     asked->filters.count, history);
}

/* The file tells that it lacks the rest of the window. */
static ncs_status note_early_end(history_recorder *self, ncs_status cause) {
    char message[ERROR_SIZE];
    snprintf(message, sizeof message, "the recording ends before its window does: %.900s",
             ncs_last_error());
    on_loss(&(ncs_loss){NCS_LOSS_GAP, 0, self->asked->channels, message}, self);
    return fail(cause, "the recording is incomplete");
}

static ncs_status copy_events(history_recorder *self, ncs_history *history) {
    recording *out = self->out;
    int64_t flush_due = clock_steady() + RECORDING_FLUSH_INTERVAL;
    for (uint64_t seen = 1; !self->asked->count || out->events < self->asked->count; seen++) {
        const ncs_event *event = NULL;
        ncs_status status = stop_requested() ? fail(NCS_INTERRUPTED, "interrupted")
                                             : ncs_history_next(history, &event);
        if (self->failed.status) return failure_restore(&self->failed);
        if (status) return note_early_end(self, status);
        if (!event) break;
        if (is_wanted(&self->asked->types, event)) status = recording_add(out, event);
        if (status) return status;
        if (seen % CLOCK_STRIDE) continue;
        recording_show_progress(out);
        if (clock_steady() < flush_due) continue;
        flush_due = clock_steady() + RECORDING_FLUSH_INTERVAL;
        status = recording_flush(out, false);
        if (status) return status;
    }
    return NCS_OK;
}

ncs_status record_history(ncs_client *client, const record_options *asked, recording *out,
                          bool *filter_has_failed) {
    history_recorder self = {asked, .out = out};
    ncs_history *history = NULL;
    ncs_status status = open_query(client, &self, &history);
    if (status) return status;
    recording_begin(out);
    failure result = failure_keep(copy_events(&self, history));
    *filter_has_failed = history_filter_has_failed(history);
    ncs_history_close(&history);
    return result.status ? failure_restore(&result) : NCS_OK;
}
