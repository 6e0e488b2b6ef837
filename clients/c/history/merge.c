/* Opening the streams of a query, keeping them in order, and finding where its last events begin.
 */
#include "clients/c/history/merge.h"

#include <stdlib.h>

#include "base/units.h"
#include "clients/c/core/admin_request.h"
#include "clients/c/history/channels.h"

/* The pages of all streams share this much. */
enum { QUERY_BYTES = 16 * 1024 * 1024, LEAST_PAGE_BYTES = 2048, MOST_PAGE_BYTES = 512 * 1024 };

static history_stream *stream_of(const heap_node *node) {
    return node ? OWNER_OF(node, history_stream, in_heap) : NULL;
}

static bool comes_before(const heap_node *first, const heap_node *second) {
    const history_stream *one = stream_of(first), *other = stream_of(second);
    bool is_earlier = one->time != other->time ? one->time < other->time : one < other;
    return is_earlier != one->query->backward;
}

static void line_up(history_merge *self, history_stream *one) {
    if (!history_stream_has_ended(one)) heap_add(&self->waiting, &one->in_heap);
}

/* A call makes many requests, and an interrupt may come between two of them. */
static ncs_status fetch(history_stream *one, int64_t horizon, call_deadline began) {
    ncs_status status = admin_pause(one->query->client, began, 0);
    return status ? status : history_stream_fetch(one, horizon);
}

static ncs_status peek(history_merge *self, call_deadline began, history_stream **next) {
    while ((*next = stream_of(self->waiting.top)) && !(*next)->runs_left) {
        heap_remove(&self->waiting, &(*next)->in_heap);
        const history_stream *second = stream_of(self->waiting.top);
        ncs_status status = fetch(*next, second ? second->time : INT64_MAX, began);
        line_up(self, *next);
        if (status) return status;
    }
    return NCS_OK;
}

ncs_status history_merge_peek(history_merge *self, history_stream **next) {
    return peek(self, client_deadline(self->query.client, NCS_FOREVER), next);
}

void history_merge_advance(history_merge *self, history_stream *used) {
    heap_remove(&self->waiting, &used->in_heap);
    history_stream_advance(used);
    line_up(self, used);
}

/* Opening */

/* The first page of each stream also fixes where it ends. A channel that a pattern matched may have
 * gone since, or may be one that the key must not read. */
static ncs_status begin_streams(history_merge *self, const history_channel *channels,
                                call_deadline began) {
    failure refusal = {0};
    size_t begun = 0;
    for (size_t i = 0; i < self->count; i++) {
        history_stream *each = &self->streams[i];
        ncs_status status = fetch(each, self->count == 1 ? INT64_MAX : INT64_MIN, began);
        bool is_left_out =
            !channels[i].is_named && (status == NCS_NOT_FOUND || status == NCS_DENIED);
        if (status && status != NCS_UNSUPPORTED && !is_left_out) return status;
        if (status && refusal.status != NCS_UNSUPPORTED) refusal = failure_keep(status);
        if (status == NCS_UNSUPPORTED && !(each->refusal = strdup(ncs_last_error())))
            return fail_memory();
        begun += !status;
        line_up(self, each);
    }
    return begun ? NCS_OK : failure_restore(&refusal);
}

/* Goes back over the last events, and has each stream go forward from the first of its own among
 * them. `since` receives the time of the oldest, if there are as many as were asked for. */
static ncs_status find_last(history_merge *self, call_deadline began, int64_t *since) {
    uint64_t wanted = self->query.options.last;
    while (wanted) {
        history_stream *next = NULL;
        ncs_status status = peek(self, began, &next);
        if (status) return status;
        if (!next) break;
        const Ncs__HistoryRun *run = history_stream_run(next);
        uint32_t taken = (uint32_t)MIN(wanted, run->count);
        next->whole.row = run->row;
        next->whole.from = run->row + history_run_offset(run, run->count - taken);
        next->first_time = run->accepted;
        wanted -= taken;
        if (!wanted) *since = run->accepted;
        history_merge_advance(self, next);
    }
    for (size_t i = 0; i < self->count; i++) heap_remove(&self->waiting, &self->streams[i].in_heap);
    self->query.backward = false;
    for (size_t i = 0; i < self->count; i++) {
        history_stream *each = &self->streams[i];
        history_stream_turn(each, wanted || each->first_time != *since);
        line_up(self, each);
    }
    return NCS_OK;
}

/* The query is about the time from `since` on, or if that is 0 about all that is retained. */
static void tell_what_is_lacking(const history_merge *self, int64_t since) {
    int64_t until = self->query.options.until_time;
    for (size_t i = 0; i < self->count; i++) {
        const history_stream *each = &self->streams[i];
        int64_t start = each->history_start;
        bool is_cut = start && (since ? since < start : until && until <= start);
        if (is_cut)
            error_set("the history of channel \"%s\" begins at %s, and the events before that are "
                      "no longer retained",
                      each->channel, format_time(start).text);
        if (each->refusal) error_set("%s", each->refusal);
        if (is_cut || each->refusal)
            history_query_tell(&self->query, NCS_LOSS_GAP, 0, each->channel);
    }
}

static ncs_status add_streams(history_merge *self, history_channel *channels, size_t count) {
    const ncs_history_options *options = &self->query.options;
    if (count > 1 && (options->after || options->before))
        return fail(NCS_INVALID, "a position belongs to one channel, and the query has %zu", count);
    self->streams = calloc(count + 1, sizeof *self->streams);
    if (!self->streams) return fail_memory();
    for (self->count = 0; self->count < count; self->count++) {
        self->streams[self->count] =
            (history_stream){.query = &self->query, .channel = channels[self->count].name};
        channels[self->count].name = NULL;
    }
    self->query.page_bytes =
        MIN(MAX(QUERY_BYTES / MAX(count, 1U), LEAST_PAGE_BYTES), MOST_PAGE_BYTES);
    return NCS_OK;
}

ncs_status history_merge_open(history_merge *self, const char *channels) {
    call_deadline began = client_deadline(self->query.client, NCS_FOREVER);
    self->waiting.before = comes_before;
    self->query.backward = self->query.options.last != 0;
    buffer found = {0};
    ncs_status status = history_find_channels(&self->query, channels, &found);
    history_channel *all = (history_channel *)(void *)found.data;
    size_t count = found.size / sizeof *all;
    if (!status) status = add_streams(self, all, count);
    if (!status) status = begin_streams(self, all, began);
    for (size_t i = 0; i < count; i++) free(all[i].name);
    buffer_free(&found);

    int64_t since = self->query.options.from_time;
    if (!status && self->query.backward) status = find_last(self, began, &since);
    if (!status) tell_what_is_lacking(self, since);
    return status;
}

void history_merge_free(history_merge *self) {
    for (size_t i = 0; i < self->count; i++) {
        history_stream_drop_page(&self->streams[i]);
        free(self->streams[i].channel);
        free(self->streams[i].refusal);
    }
    free(self->streams);
    ncs_type **types = (ncs_type **)(void *)self->query.types.data;
    for (size_t i = 0; i < self->query.types.size / sizeof(void *); i++)
        ncs_type_release(&types[i]);
    buffer_free(&self->query.types);
}
