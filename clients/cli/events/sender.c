/* Turns a command's arguments into an open supplier and an encoded event. */
#include "clients/cli/events/sender.h"

#include <string.h>

#include "clients/cli/events/header.h"
#include "clients/cli/support/hints.h"
#include "clients/cli/support/stop.h"

static ncs_status open_supplier(sender *self) {
    if (self->supplier) return NCS_OK;
    ncs_supplier_options options = {
        .size = sizeof options,
        .name = self->supplier_name,
        .timeout_ms = command_milliseconds(self->wait),
    };
    ncs_status status = ncs_supplier_open(self->client, self->channel, &options, &self->supplier);
    if (!status) hint_at_creation(self->client, self->channel);
    return status;
}

static ncs_status encode_argument(sender *self) {
    if (!self->body) return NCS_OK;
    const char *text = *self->body ? self->body : "{}";
    return encoder_encode(&self->next, text, strlen(text));
}

static ncs_status read_event_flags(sender *self) {
    ncs_status status = self->type ? name_check_word("type", self->type) : NCS_OK;
    if (!status && self->event.domain) status = name_check_word("domain", self->event.domain);
    if (!status)
        status = properties_parse(&self->header, "header", &self->header_flags, header_normalize);
    if (!status) status = properties_parse(&self->data, "data", &self->data_flags, NULL);
    self->event.header = self->header.items;
    self->event.header_count = self->header.count;
    self->event.data = self->data.items;
    self->event.data_count = self->data.count;
    return status;
}

ncs_status sender_open(sender *self) {
    self->event.size = sizeof self->event;
    if (!self->domain_given) self->event.domain = NULL;
    self->next.channel = self->channel;
    ncs_status status = read_event_flags(self);
    if (!status && self->proto) status = encoder_load(&self->next, self->proto, &self->proto_paths);
    if (!status && self->proto && self->type) {
        status = encoder_choose_from_file(&self->next, self->type);
        if (!status) status = encode_argument(self);
    }
    /* An Any in the body may hold a type that the channel has seen and the file lacks. */
    bool needs_channel = !self->proto || self->next.payloads.lacked_client;
    if (status == NCS_INVALID && self->next.payloads.lacked_client) status = NCS_OK;
    if (!status)
        status = command_connect(self->naming, self->wait_given ? self->wait : 0, &self->client);
    if (!status) status = stop_on_signals(self->client);
    self->next.client = self->client;
    if (!status && needs_channel && self->type) {
        /* Opening is the one call that waits for a service to come up. */
        if (self->wait_given) status = open_supplier(self);
        if (!status) status = encoder_choose(&self->next, self->type, NULL);
        if (!status) status = encode_argument(self);
    }
    return status ? status : open_supplier(self);
}

void sender_close(sender *self) {
    stop_close_client(&self->client);
    encoder_free(&self->next);
    properties_free(&self->header);
    properties_free(&self->data);
}
