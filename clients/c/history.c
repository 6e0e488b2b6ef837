/* The public calls of a history query, which make events of the merged runs. */
#include <ncs/binding.h>
#include <stdlib.h>

#include "base/name.h"
#include "base/units.h"
#include "clients/c/consumer/arena.h"
#include "clients/c/consumer/event.h"
#include "clients/c/filter_failures.h"
#include "clients/c/history/merge.h"
#include "schemas/type.h"

struct ncs_history {
    history_merge merge;
    uint64_t left; /* how many more events it may give */

    /* The run that is being read, or NULL. */
    history_stream *stream;
    const Ncs__HistoryRun *run;
    const uint8_t *at;
    uint32_t index;

    ncs_event event;

    /* With a descriptor. */
    ncs_type *expected;
    const ncs_type *readable; /* the last of the suppliers' types that was found to be */
    arena bodies;

    /* For ncs_history_take. */
    ncs_history_bundle taken;
    ncs_bundle_kind kind;
    ncs_bundle bundle;
    ncs_bundle_item items[BATCH_MAX_EVENTS];
    uint64_t positions[BATCH_MAX_EVENTS];
};

/* Opening and closing */

static ncs_status check_options(const ncs_history_options *chosen) {
    if (chosen->descriptor && chosen->type)
        return fail(NCS_INVALID, "a history query takes `type` or `descriptor`, not both");
    if (chosen->from_time && chosen->until_time && chosen->until_time < chosen->from_time)
        return fail(NCS_INVALID, "the window ends at %s, before it begins at %s",
                    format_time(chosen->until_time).text, format_time(chosen->from_time).text);
    if (chosen->type && name_check_pattern("type", chosen->type)) return NCS_INVALID;
    if (chosen->domain && name_check_pattern("domain", chosen->domain)) return NCS_INVALID;
    return NCS_OK;
}

static ncs_status add_filter(ncs_history *self, const char *expression) {
    ncs_status status = ncs_filter_check(expression);
    if (status) return status;
    buffer *filters = &self->merge.query.filters;
    char *copy = strdup(expression);
    if (copy) buffer_append(filters, &copy, sizeof copy);
    if (copy && !filters->failed) return NCS_OK;
    free(copy);
    return fail_memory();
}

static ncs_status take_options(ncs_history *self, const ncs_history_options *chosen) {
    ncs_history_options *own = &self->merge.query.options;
    const char *type = chosen->descriptor ? chosen->descriptor->name : chosen->type;
    *own = *chosen;
    own->type = strdup(type ? type : "*");
    own->domain = strdup(chosen->domain ? chosen->domain : "*");
    own->filter = NULL;
    if (!own->type || !own->domain) return fail_memory();
    self->left = chosen->last ? chosen->last : UINT64_MAX;
    return chosen->descriptor ? ncs_type_from_descriptor(chosen->descriptor, &self->expected)
                              : NCS_OK;
}

ncs_status ncs_history_open(ncs_client *client, const char *channels,
                            const ncs_history_options *options, ncs_history **history) {
    return history_open_with_filters(client, channels, options, NULL, 0, history);
}

ncs_status history_open_with_filters(ncs_client *client, const char *channels,
                                     const ncs_history_options *options, const char *const *filters,
                                     size_t count, ncs_history **history) {
    REQUIRE(history);
    *history = NULL;
    REQUIRE(client);
    REQUIRE(channels);
    ncs_history_options chosen = {0};
    ncs_status status = options_read(&chosen, sizeof chosen, options);
    if (!status) status = check_options(&chosen);
    if (status) return status;
    ncs_history *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    ncs_client_retain(client);
    self->merge.query.client = client;
    arena_init(&self->bodies);
    status = take_options(self, &chosen);
    if (!status && chosen.filter) status = add_filter(self, chosen.filter);
    for (size_t i = 0; i < count && !status; i++) status = add_filter(self, filters[i]);
    if (!status) status = history_merge_open(&self->merge, channels);
    if (status) ncs_history_close(&self);
    *history = self;
    return status;
}

static void forget_event(ncs_history *self) {
    envelope_free(&self->event.envelope);
    event_clear_verdict(&self->event);
    if (self->expected) arena_reset(&self->bodies);
    self->event = (ncs_event){0};
}

void ncs_history_close(ncs_history **history) {
    ncs_history *self = history ? *history : NULL;
    if (!self) return;
    *history = NULL;
    forget_event(self);
    history_merge_free(&self->merge);
    const ncs_history_options *own = &self->merge.query.options;
    free((char *)own->type);
    free((char *)own->domain);
    buffer *filters = &self->merge.query.filters;
    for (size_t i = 0; i < filters->size / sizeof(char *); i++) free(((char **)filters->data)[i]);
    buffer_free(filters);
    ncs_type_release(&self->expected);
    ncs_client_release(self->merge.query.client);
    free(self);
}

/* Reading */

/* Leaves `run` with an event to read, or NULL at the end. */
static ncs_status find_run(ncs_history *self) {
    if (self->run && self->index < self->run->count && self->left) return NCS_OK;
    if (self->run) history_merge_advance(&self->merge, self->stream);
    self->run = NULL;
    ncs_status status = self->left ? history_merge_peek(&self->merge, &self->stream) : NCS_OK;
    if (status || !self->left || !self->stream) return status;
    self->run = history_stream_run(self->stream);
    self->at =
        self->run->batch.len > BATCH_HEADER_SIZE ? self->run->batch.data + BATCH_HEADER_SIZE : NULL;
    self->index = 0;
    return NCS_OK;
}

/* Reads the run's next event, and gives where the one after it begins. NULL if it is malformed. */
static const uint8_t *read_event(const ncs_history *self, ncs_event *event) {
    const Ncs__HistoryRun *run = self->run;
    const event_source *from = event_sources_find(&self->stream->sources, run->source);
    const uint8_t *next =
        self->at ? batch_read_record(self->at, run->batch.data + run->batch.len, &event->record)
                 : NULL;
    if (!next || !from || event->record.offer >= from->route_count ||
        !from->routes[event->record.offer].type)
        return NULL;
    event->channel = self->stream->channel;
    event->source = from;
    event->route = &from->routes[event->record.offer];
    event->position = run->position + history_run_offset(run, self->index);
    event->accepted = run->accepted;
    return next;
}

static void pass_event(ncs_history *self, const uint8_t *next) {
    self->at = next;
    self->index++;
    self->left--;
}

/* Leaves `event` empty at the end. */
static ncs_status take_event(ncs_history *self) {
    forget_event(self);
    ncs_status status = find_run(self);
    if (status || !self->run) return status;
    const uint8_t *next = read_event(self, &self->event);
    if (!next) return fail(NCS_PROTOCOL, "the service sent a malformed event of history");
    pass_event(self, next);
    return NCS_OK;
}

static ncs_status unpack(ncs_history *self) {
    ncs_event *event = &self->event;
    const event_record *raw = &event->record;
    if (event->route->type != self->readable &&
        type_check_readable(event->route->type, self->expected))
        return NCS_CONFLICT;
    self->readable = event->route->type;
    if (type_may_nest_too_deep(self->expected) &&
        type_check_depth(self->expected, raw->body, raw->body_size))
        return NCS_INVALID;
    const ProtobufCMessageDescriptor *descriptor = self->merge.query.options.descriptor;
    event->body =
        protobuf_c_message_unpack(descriptor, &self->bodies.allocator, raw->body_size, raw->body);
    return event->body ? NCS_OK : fail(NCS_INVALID, "its body is not a %s", descriptor->name);
}

ncs_status ncs_history_next(ncs_history *history, const ncs_event **event) {
    REQUIRE(event);
    *event = NULL;
    REQUIRE(history);
    const ncs_event *own = &history->event;
    ncs_status status = NCS_OK;
    while (!(status = take_event(history)) && own->route && history->expected && unpack(history)) {
        error_set("an event from \"%s\" on channel \"%s\" is left out: %s", own->source->name,
                  own->channel, ncs_last_error());
        history_query_tell(&history->merge.query, NCS_LOSS_UNREADABLE, 1, own->channel);
    }
    if (!status && own->route) *event = own;
    return status;
}

bool history_filter_has_failed(const ncs_history *history) {
    return history->merge.query.filter_has_failed;
}

static void add_item(ncs_history *self, const ncs_event *event) {
    ncs_bundle *bundle = &self->bundle;
    const event_record *record = &event->record;
    bundle->size = (uint32_t)(record->body + record->body_size - bundle->bytes);
    self->positions[bundle->count] = event->position;
    self->items[bundle->count++] =
        (ncs_bundle_item){.time = record->time,
                          .count = record->count,
                          .envelope = (uint32_t)(record->envelope - bundle->bytes),
                          .body = (uint32_t)(record->body - bundle->bytes),
                          .end = bundle->size};
}

ncs_status ncs_history_take(ncs_history *history, const ncs_history_bundle **taken) {
    REQUIRE(taken);
    *taken = NULL;
    REQUIRE(history);
    const ncs_event *first = &history->event;
    ncs_status status = take_event(history);
    if (status || !history->run) return status;
    history->bundle = (ncs_bundle){.items = history->items,
                                   .bytes = first->record.envelope,
                                   .positions = history->positions,
                                   .deliveries = 1,
                                   .accepted = first->accepted,
                                   .supplier_id = ncs_event_supplier_id(first)};
    add_item(history, first);
    while (history->index < history->run->count && history->left) {
        ncs_event later = {0};
        const uint8_t *next = read_event(history, &later);
        if (!next || later.route != first->route) break;
        add_item(history, &later);
        pass_event(history, next);
    }
    history->kind =
        (ncs_bundle_kind){NULL, first->route->type, first->route->domain, first->source->name};
    history->taken = (ncs_history_bundle){first->channel, &history->kind, &history->bundle};
    *taken = &history->taken;
    return NCS_OK;
}
