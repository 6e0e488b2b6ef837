/* Encodes the output of the command of ncs sub --respond as a reply. */
#include "clients/cli/commands/sub_reply.h"

#include "base/status.h"
#include "schemas/json_text.h"

/* A descriptor set with the well-known type for a text, which every protobuf library has. */
static const char text_schema[] = "\x0a\x57"
                                  "\x0a\x1e"
                                  "google/protobuf/wrappers.proto"
                                  "\x12\x0f"
                                  "google.protobuf"
                                  "\x22\x1c\x0a\x0b"
                                  "StringValue"
                                  "\x12\x0d\x0a\x05"
                                  "value"
                                  "\x18\x01\x20\x01\x28\x09"
                                  "\x62\x06"
                                  "proto3";

ncs_status sub_reply_open(sub_reply *self, const sub_options *asked) {
    encoder *body = &self->body;
    *body = (encoder){.channel = asked->channel};
    self->is_text = !asked->reply;
    if (self->is_text) {
        body->path = "wrappers.proto";
        buffer_append(&body->set, text_schema, sizeof text_schema - 1);
        return body->set.failed ? fail_memory() : encoder_choose_from_file(body, "StringValue");
    }
    ncs_status status = encoder_load(body, asked->proto, &asked->proto_paths);
    return status ? status : encoder_choose_from_file(body, asked->reply);
}

ncs_status sub_reply_set(sub_reply *self, const ncs_event *request, const buffer *output) {
    size_t size = output->size;
    while (size && output->data[size - 1] == '\n') size--;
    if (!size) return NCS_OK;
    buffer json = {0};
    if (self->is_text)
        json_put_string(&json, (const char *)output->data, size);
    else
        buffer_append(&json, output->data, size);
    encoder *body = &self->body;
    ncs_status status =
        json.failed ? fail_memory() : encoder_encode(body, (const char *)json.data, json.size);
    buffer_free(&json);
    return status ? status : ncs_event_reply_bytes(request, body->type, body->body, body->size);
}

void sub_reply_close(sub_reply *self) {
    encoder_free(&self->body);
}
