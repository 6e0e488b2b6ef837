/* Making an event of a reply, and unpacking it. */
#include "clients/c/reply.h"

#include <stdlib.h>

#include "base/name.h"
#include "schemas/type.h"

typedef struct reply_event {
    ncs_event event;
    route route;
    event_source source;
    char text[];
} reply_event;

static ncs_status read_type(const Ncs__Type *sent, ncs_type **last) {
    const char *name = sent ? sent->name : NCS_EMPTY_REPLY;
    ProtobufCBinaryData schema = sent ? sent->schema : (ProtobufCBinaryData){0};
    size_t size = 0;
    const uint8_t *known = *last ? type_schema(*last, &size) : NULL;
    if (*last && strcmp(ncs_type_name(*last), name) == 0 && size == schema.len &&
        (!size || memcmp(known, schema.data, size) == 0))
        return NCS_OK;
    ncs_type_release(last);
    return type_decode(name, schema.data, schema.len, last);
}

ncs_status reply_new(const Ncs__Reply *sent, const char *channel, ncs_type **last_type,
                     const ncs_event **made) {
    ncs_status status = read_type(sent->type, last_type);
    if (status) return status;
    size_t channel_size = strlen(channel) + 1, name_size = strlen(sent->responder) + 1;
    reply_event *self = calloc(1, sizeof *self + channel_size + name_size);
    blob *body = self ? blob_new(sent->body.len) : NULL;
    if (!body) {
        free(self);
        return fail_memory();
    }
    if (body->size) memcpy(body->data, sent->body.data, body->size);
    self->route.domain = WIRE_TEXT(DEFAULT_DOMAIN);
    self->route.type = ncs_type_retain(*last_type);
    self->source.name = memcpy(self->text + channel_size, sent->responder, name_size);
    self->event =
        (ncs_event){.record = {.time = clock_utc(), .body = body->data, .body_size = body->size},
                    .channel = memcpy(self->text, channel, channel_size),
                    .source = &self->source,
                    .route = &self->route,
                    .batch = body,
                    .is_reply = true};
    *made = &self->event;
    return NCS_OK;
}

static void drop_message(ncs_event *reply) {
    if (reply->body) protobuf_c_message_free_unpacked((ProtobufCMessage *)reply->body, NULL);
    reply->body = NULL;
}

void reply_free(const ncs_event *reply) {
    reply_event *self = OWNER_OF(reply, reply_event, event);
    drop_message(&self->event);
    event_clear_verdict(&self->event);
    ncs_type_release(&self->route.type);
    blob_release(self->event.batch);
    free(self);
}

static ncs_status check_readable(const ncs_event *reply, const ncs_type *wanted) {
    const char *name = ncs_event_type_name(reply);
    if (strcmp(name, NCS_EMPTY_REPLY) != 0 && strcmp(name, ncs_type_name(wanted)) != 0)
        return fail(NCS_CONFLICT, "the reply is a %s, not a %s", name, ncs_type_name(wanted));
    ncs_status status = type_check_readable(reply->route->type, wanted);
    return status ? status : type_check_depth(wanted, reply->record.body, reply->record.body_size);
}

ncs_status ncs_reply_unpack(const ncs_event *reply, const ProtobufCMessageDescriptor *descriptor) {
    REQUIRE(reply);
    REQUIRE(descriptor);
    if (!reply->is_reply) return fail(NCS_INVALID, "the event is not a reply");
    ncs_type *wanted = NULL;
    ncs_status status = ncs_type_from_descriptor(descriptor, &wanted);
    if (!status) status = check_readable(reply, wanted);
    ncs_type_release(&wanted);
    if (status) return status;
    ncs_event *own = (ncs_event *)reply;
    drop_message(own);
    own->body =
        protobuf_c_message_unpack(descriptor, NULL, own->record.body_size, own->record.body);
    return own->body ? NCS_OK : fail(NCS_INVALID, "the reply is not a %s", descriptor->name);
}
