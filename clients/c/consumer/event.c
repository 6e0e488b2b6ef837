/* Unpacking an event's body, and the public calls that read an event. */
#include "clients/c/consumer/event.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "clients/c/consumer/event_json.h"
#include "clients/c/core/body_buffer.h"
#include "schemas/json_text.h"
#include "schemas/type.h"

static ncs_status unpack(ncs_event *event, const event_record *raw, ProtobufCAllocator *allocator) {
    const subscription *chosen = event->route->subscription;
    ncs_status status = chosen->may_nest_too_deep
                            ? type_check_depth(chosen->expected, raw->body, raw->body_size)
                            : NCS_OK;
    if (status) return status;
    event->body =
        protobuf_c_message_unpack(chosen->descriptor, allocator, raw->body_size, raw->body);
    if (event->body) return NCS_OK;
    return fail(NCS_INVALID, "the body from \"%s\" is not a %s", event->source->name, chosen->type);
}

/* An opaque body may be read as a message. protobuf-c goes over the bytes twice, so it gets a copy
 * of any that the supplier can still change. */
ncs_status event_unpack(ncs_event *event, ProtobufCAllocator *allocator) {
    if (!event->route->subscription->descriptor) return NCS_OK;
    if (!event->batch->shared) return unpack(event, &event->record, allocator);
    blob *copy = blob_copy(event->record.body, event->record.body_size);
    if (!copy) return fail_memory();
    ncs_status status =
        unpack(event, &(event_record){.body = copy->data, .body_size = copy->size}, allocator);
    blob_release(copy);
    return status;
}

log_line event_describe_handled(const ncs_event *event, const attachment *consumer) {
    log_line line;
    snprintf(line.text, sizeof line.text,
             "consumer \"%s\" handled %s number %" PRIu64 " from \"%s\" on channel \"%s\"",
             consumer->name, ncs_event_type_name(event), event->record.count, event->source->name,
             event->channel);
    return line;
}

void event_log_handled(const ncs_event *event, const attachment *consumer) {
    log_write(&consumer->client->log, NCS_LOG_INFO, "%s",
              event_describe_handled(event, consumer).text);
}

const void *ncs_event_body(const ncs_event *event) {
    return event->body;
}

const void *ncs_event_bytes(const ncs_event *event, size_t *size) {
    if (size) *size = event->record.body_size;
    return event->record.body;
}

ncs_status ncs_event_keep_bytes(const ncs_event *event, ncs_buffer **kept) {
    REQUIRE(kept);
    *kept = NULL;
    REQUIRE(event);
    const event_record *raw = &event->record;
    if (event->batch) return body_buffer_keep(event->batch, raw->body, raw->body_size, kept);
    blob *copy = blob_copy(raw->body, raw->body_size);
    ncs_status status = copy ? body_buffer_keep(copy, copy->data, copy->size, kept) : fail_memory();
    blob_release(copy);
    return status;
}

const ncs_type *ncs_event_type(const ncs_event *event) {
    return event->route->type;
}

const char *ncs_event_type_name(const ncs_event *event) {
    return ncs_type_name(event->route->type);
}

const char *ncs_event_channel(const ncs_event *event) {
    return event->channel;
}

const char *ncs_event_domain(const ncs_event *event) {
    return event->route->domain;
}

const char *ncs_event_supplier(const ncs_event *event) {
    return event->source->name;
}

const char *ncs_event_supplier_id(const ncs_event *event) {
    return event->source->identity_text.text;
}

int64_t ncs_event_time(const ncs_event *event) {
    return event->record.time;
}

int64_t ncs_event_accepted(const ncs_event *event) {
    return event->accepted;
}

uint64_t ncs_event_count(const ncs_event *event) {
    return event->record.count;
}

bool ncs_event_redelivered(const ncs_event *event) {
    return event->redelivered;
}

uint32_t ncs_event_deliveries(const ncs_event *event) {
    return event->failures + 1;
}

uint64_t ncs_event_position(const ncs_event *event) {
    return event->position;
}

void verdict_clear(verdict *self) {
    free((char *)self->reason);
    if (self->reply) ncs_type_release(&self->reply->type);
    free(self->reply);
    *self = (verdict){0};
}

void event_clear_verdict(ncs_event *event) {
    verdict_clear(&event->verdict);
}

/* Without the memory, it goes without its reason. */
void event_set_verdict(const ncs_event *event, ncs_outcome outcome, const char *reason,
                       int delay_ms) {
    if (!event) return;
    const char *copy = reason ? strndup(reason, 2 * (size_t)MAX_REASON) : NULL;
    event_clear_verdict((ncs_event *)event);
    ((ncs_event *)event)->verdict = (verdict){outcome, delay_ms, .reason = copy};
}

void ncs_event_retry(const ncs_event *event, const char *reason, int delay_ms) {
    event_set_verdict(event, NCS_OUTCOME_RETRY, reason, delay_ms);
}

void ncs_event_reject(const ncs_event *event, const char *reason) {
    event_set_verdict(event, NCS_OUTCOME_REJECT, reason, 0);
}

static const envelope *opened(const ncs_event *event) {
    envelope *cache = &((ncs_event *)event)->envelope;
    if (!cache->name) envelope_read(event->record.envelope, event->record.envelope_size, cache);
    return cache;
}

const char *ncs_event_name(const ncs_event *event) {
    return opened(event)->name;
}

bool ncs_event_is_request(const ncs_event *event) {
    const Ncs__Envelope *message = opened(event)->message;
    return message && message->command;
}

const ncs_property *ncs_event_header(const ncs_event *event, size_t *count) {
    if (count) *count = opened(event)->header_count;
    return opened(event)->header;
}

const ncs_property *ncs_event_data(const ncs_event *event, size_t *count) {
    if (count) *count = opened(event)->data_count;
    return opened(event)->data;
}

static const ncs_property *find(const ncs_property *all, size_t count, const char *name) {
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(all[i].name, name) == 0) return &all[i];
    return NULL;
}

const ncs_property *ncs_event_find_header(const ncs_event *event, const char *name) {
    return find(opened(event)->header, opened(event)->header_count, name);
}

const ncs_property *ncs_event_find_data(const ncs_event *event, const char *name) {
    return find(opened(event)->data, opened(event)->data_count, name);
}

/* JSON */

static void put_value(buffer *out, const ncs_property *property) {
    switch (property->kind) {
    case NCS_BOOLEAN:
        json_put_raw(out, property->value.boolean ? "true" : "false");
        break;
    case NCS_INTEGER:
        buffer_printf(out, "%" PRId64, property->value.integer);
        break;
    case NCS_REAL:
        json_put_double(out, property->value.real);
        break;
    case NCS_STRING:
        json_put_text(out, "", property->value.string);
        break;
    }
}

static void put_header_value(buffer *out, const ncs_property *property) {
    header_kind kind =
        property->kind == NCS_INTEGER ? envelope_header_kind(property->name) : HEADER_IS_OTHER;
    if (kind == HEADER_IS_DURATION)
        json_put_text(out, "", format_duration(property->value.integer).text);
    else if (kind == HEADER_IS_TIME)
        json_put_text(out, "", format_time(property->value.integer).text);
    else
        put_value(out, property);
}

static void put_properties(buffer *out, const char *before, const ncs_property *all, size_t count,
                           void (*put)(buffer *out, const ncs_property *property)) {
    json_put_raw(out, before);
    for (size_t i = 0; i < count; i++) {
        json_put_text(out, i ? "," : "", all[i].name);
        json_put_raw(out, ":");
        put(out, &all[i]);
    }
    json_put_raw(out, "}");
}

static ncs_status put_body(buffer *out, const ncs_event *event, const type_finder *finder) {
    const event_record *raw = &event->record;
    char *body = NULL;
    ncs_status status = body_to_json(event->route->type, finder, raw->body, raw->body_size, &body);
    if (status && status != NCS_NO_MEMORY) {
        json_put_text(out, ",\"error\":", ncs_last_error());
        ncs_type *opaque = NULL;
        status = ncs_type_opaque("bytes", &opaque);
        if (!status) status = ncs_body_to_json(opaque, raw->body, raw->body_size, &body);
        ncs_type_release(&opaque);
    }
    if (status) return status;
    json_put_raw(out, ",\"body\":");
    json_put_raw(out, body);
    free(body);
    return NCS_OK;
}

ncs_status event_put_json(buffer *out, const ncs_event *event, const type_finder *finder) {
    const envelope *extras = opened(event);
    json_put_text(out, "{\"channel\":", event->channel);
    json_put_text(out, ",\"domain\":", event->route->domain);
    json_put_text(out, ",\"type\":", ncs_event_type_name(event));
    json_put_text(out, ",\"name\":", extras->name);
    json_put_text(out, ",\"supplier\":", event->source->name);
    if (!event->is_reply) json_put_text(out, ",\"supplier_id\":", ncs_event_supplier_id(event));
    json_put_text(out, ",\"time\":", format_time(event->record.time).text);
    if (event->accepted) json_put_text(out, ",\"accepted\":", format_time(event->accepted).text);
    buffer_printf(out,
                  ",\"count\":%" PRIu64 ",\"position\":%" PRIu64 ",\"deliveries\":%" PRIu32
                  ",\"redelivered\":%s",
                  event->record.count, event->position, ncs_event_deliveries(event),
                  event->redelivered ? "true" : "false");
    if (ncs_event_is_request(event)) json_put_raw(out, ",\"request\":true");
    put_properties(out, ",\"header\":{", extras->header, extras->header_count, put_header_value);
    put_properties(out, ",\"data\":{", extras->data, extras->data_count, put_value);
    return put_body(out, event, finder);
}

ncs_status event_to_json(const ncs_event *event, const type_finder *finder, char **json) {
    buffer out = {0};
    ncs_status status = event_put_json(&out, event, finder);
    json_put_raw(&out, "}");
    if (!status) return buffer_finish(&out, json, NULL);
    buffer_free(&out);
    return status;
}

ncs_status ncs_event_to_json(const ncs_event *event, char **json) {
    REQUIRE(event);
    REQUIRE(json);
    return event_to_json(event, NULL, json);
}
