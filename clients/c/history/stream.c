/* Asking a channel's service for the pages of a history query. */
#include "clients/c/history/stream.h"

#include <inttypes.h>

#include "base/units.h"
#include "clients/c/core/admin_request.h"
#include "schemas/batch.h"
#include "schemas/type.h"

void history_query_tell(const history_query *self, ncs_loss_reason reason, uint64_t count,
                        const char *channel) {
    failure cause = failure_keep(NCS_INVALID);
    const ncs_history_options *options = &self->options;
    if (options->on_loss)
        options->on_loss(&(ncs_loss){reason, count, channel, cause.text}, options->user);
    else
        log_write(&self->client->log, NCS_LOG_WARNING, "%s", cause.text);
}

static const Ncs__HistoryPage *page_of(const history_stream *self) {
    return self->answer->report->history;
}

void history_stream_drop_page(history_stream *self) {
    if (!self->answer) return;
    event_sources_free(&self->sources);
    response_free(self->answer);
    self->answer = NULL;
    self->runs_left = 0;
}

const Ncs__HistoryRun *history_stream_run(const history_stream *self) {
    if (!self->runs_left) return NULL;
    const Ncs__HistoryPage *page = page_of(self);
    return page->runs[self->query->backward ? self->runs_left - 1 : page->n_runs - self->runs_left];
}

static void update_time(history_stream *self) {
    if (!self->runs_left) history_stream_drop_page(self);
    self->time = self->runs_left ? history_stream_run(self)->accepted : self->next_time;
}

void history_stream_advance(history_stream *self) {
    self->runs_left--;
    update_time(self);
}

/* Replaces the type by the query's equal one, so that a program can tell types by their address. */
static ncs_status share_type(history_query *query, ncs_type **type) {
    ncs_type **known = (ncs_type **)(void *)query->types.data;
    for (size_t i = query->types.size / sizeof(void *); i-- > 0;) {
        if (known[i] != *type && !type_equal(known[i], *type)) continue;
        ncs_type_release(type);
        *type = ncs_type_retain(known[i]);
        return NCS_OK;
    }
    buffer_append(&query->types, (void *)type, sizeof(void *));
    bool failed = query->types.failed;
    query->types.failed = false;
    if (!failed) ncs_type_retain(*type);
    return failed ? fail_memory() : NCS_OK;
}

static ncs_status add_source(history_stream *self, const Ncs__Source *sent) {
    ncs_status status = event_sources_add(&self->sources, sent);
    event_source *added = event_sources_find(&self->sources, sent->id);
    for (size_t i = 0; i < sent->n_offers && !status; i++)
        status = share_type(self->query, &added->routes[sent->offers[i]->id].type);
    return status;
}

static ncs_status take_page(history_stream *self) {
    const Ncs__HistoryPage *page = page_of(self);
    bool is_sound = page;
    for (size_t i = 0; is_sound && i < page->n_runs; i++) {
        const Ncs__HistoryRun *run = page->runs[i];
        is_sound = run->count && run->count <= BATCH_MAX_EVENTS &&
                   (!run->n_offsets || run->n_offsets == run->count);
    }
    if (!is_sound) return fail(NCS_PROTOCOL, "the service sent a malformed page of history");
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < page->n_sources && !status; i++)
        status = add_source(self, page->sources[i]);
    return status;
}

/* A cursor that outlasts its page. */
static Ncs__HistoryCursor copy_cursor(const Ncs__HistoryCursor *sent) {
    Ncs__HistoryCursor empty = NCS__HISTORY_CURSOR__INIT, copy = sent ? *sent : empty;
    copy.base = empty.base;
    return copy;
}

static void tell_of_damage(const history_stream *self, uint64_t count) {
    if (!count) return;
    error_set("up to %" PRIu64 " stored events of channel \"%s\" are damaged, and are left out",
              count, self->channel);
    history_query_tell(self->query, NCS_LOSS_DAMAGED, count, self->channel);
}

void history_stream_turn(history_stream *self, bool may_lack) {
    history_stream_drop_page(self);
    self->next = self->whole;
    self->time = self->first_time;
    self->has_more = self->first_time != 0;
    if (!may_lack) self->damaged = 0;
    tell_of_damage(self, self->damaged);
}

static void tell_of_page(history_stream *self) {
    const Ncs__HistoryPage *page = page_of(self);
    if (!self->has_warned)
        self->has_warned = admin_warn_of_filter(self->query->client, "events", self->channel,
                                                self->answer->report);
    self->query->filter_has_failed |= self->has_warned;
    if (page->overtaken) {
        error_set("some of the events that the query would read next are no longer retained by "
                  "channel \"%s\"",
                  self->channel);
        history_query_tell(self->query, NCS_LOSS_GAP, 0, self->channel);
    }
    if (self->query->backward) {
        self->damaged += page->damaged;
        return;
    }
    uint64_t told = MIN(self->damaged, page->damaged);
    self->damaged -= told;
    tell_of_damage(self, page->damaged - told);
}

static ncs_status ask(history_stream *self, int64_t horizon) {
    const history_query *query = self->query;
    const ncs_history_options *options = &query->options;
    Ncs__Subscription wanted = NCS__SUBSCRIPTION__INIT;
    wanted.domain = WIRE_TEXT(options->domain);
    wanted.type = WIRE_TEXT(options->type);
    wanted.filters = (char **)query->filters.data;
    wanted.n_filters = query->filters.size / sizeof(char *);
    Ncs__HistoryQuery asked = NCS__HISTORY_QUERY__INIT;
    asked.subscription = &wanted;
    asked.from_time = options->from_time;
    asked.until_time = options->until_time;
    asked.after = options->after;
    asked.before = options->before;
    asked.kept = options->kept;
    asked.backward = query->backward;
    asked.cursor = self->has_begun ? &self->next : NULL;
    asked.max_bytes = query->page_bytes;
    asked.horizon = horizon;
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__HISTORY;
    admin.history = &asked;
    return admin_ask_for_page(query->client, self->channel, &admin, &self->answer);
}

ncs_status history_stream_fetch(history_stream *self, int64_t horizon) {
    ncs_status status = ask(self, horizon);
    if (status) return status;
    event_sources_init(&self->sources);
    status = take_page(self);
    if (status) {
        history_stream_drop_page(self);
        return status;
    }
    const Ncs__HistoryPage *page = page_of(self);
    if (!self->has_begun) self->whole = copy_cursor(page->whole);
    self->has_begun = true;
    self->has_more = page->next;
    self->next = copy_cursor(page->next);
    self->next_time = page->next_time;
    self->history_start = page->history_start;
    self->runs_left = page->n_runs;
    tell_of_page(self);
    update_time(self);
    return NCS_OK;
}
