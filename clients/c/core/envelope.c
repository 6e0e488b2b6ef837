/* Converts an event's name, header and filterable data to and from ncs.Envelope. */
#include "clients/c/core/envelope.h"

#include <stdlib.h>

#include "base/name.h"
#include "base/text.h"
#include "base/units.h"

static ncs_status draft_property(const char *part, const ncs_property *given, Ncs__Property *out) {
    ncs__property__init(out);
    out->name = WIRE_TEXT(given->name);
    switch (given->kind) {
    case NCS_BOOLEAN:
        out->value_case = NCS__PROPERTY__VALUE_BOOLEAN;
        out->boolean = given->value.boolean;
        return NCS_OK;
    case NCS_INTEGER:
        out->value_case = NCS__PROPERTY__VALUE_INTEGER;
        out->integer = given->value.integer;
        return NCS_OK;
    case NCS_REAL:
        out->value_case = NCS__PROPERTY__VALUE_REAL;
        out->real = given->value.real;
        return NCS_OK;
    case NCS_STRING:
        out->value_case = NCS__PROPERTY__VALUE_TEXT;
        out->text = WIRE_TEXT(given->value.string);
        if (out->text && text_is_utf8(out->text, strlen(out->text))) return NCS_OK;
        return fail(NCS_INVALID, "\"%s\" in the %s is not a UTF-8 string", given->name, part);
    }
    return fail(NCS_INVALID, "\"%s\" in the %s has no kind; set one such as NCS_INTEGER",
                given->name, part);
}

static ncs_status draft_part(const char *part, const ncs_property *given, size_t count,
                             Ncs__Property *out, Ncs__Property **pointers) {
    if (count > MAX_PROPERTIES)
        return fail(NCS_TOO_LARGE, "the %s has %zu values, and the limit is %d", part, count,
                    MAX_PROPERTIES);
    if (count && !given) return fail(NCS_INVALID, "the %s has a count but is NULL", part);
    for (size_t i = 0; i < count; i++) {
        if (name_check_label("name", given[i].name))
            return fail(NCS_INVALID, "in the %s, %s", part, ncs_last_error());
        for (size_t j = 0; j < i; j++)
            if (strcmp(given[j].name, given[i].name) == 0)
                return fail(NCS_INVALID, "the %s has \"%s\" twice", part, given[i].name);
        ncs_status status = draft_property(part, &given[i], &out[i]);
        if (status) return status;
        pointers[i] = &out[i];
    }
    return NCS_OK;
}

header_kind envelope_header_kind(const char *name) {
    if (strcmp(name, NCS_HEADER_PRIORITY) == 0) return HEADER_IS_PRIORITY;
    if (strcmp(name, NCS_HEADER_TIMEOUT) == 0) return HEADER_IS_DURATION;
    bool is_time =
        strcmp(name, NCS_HEADER_START_TIME) == 0 || strcmp(name, NCS_HEADER_STOP_TIME) == 0;
    return is_time ? HEADER_IS_TIME : HEADER_IS_OTHER;
}

/* What the service acts on travels as an integer, however it was given. */
static ncs_status settle_header(Ncs__Property *one) {
    header_kind kind = envelope_header_kind(one->name);
    if (kind == HEADER_IS_OTHER) return NCS_OK;
    int64_t value = one->integer;
    if (one->value_case == NCS__PROPERTY__VALUE_TEXT && kind != HEADER_IS_PRIORITY) {
        if (kind == HEADER_IS_TIME ? parse_time(one->text, &value)
                                   : parse_duration(one->text, 0, &value))
            return fail(NCS_INVALID, "%s: %s", one->name, ncs_last_error());
        one->value_case = NCS__PROPERTY__VALUE_INTEGER;
        one->integer = value;
    }
    bool is_integer = one->value_case == NCS__PROPERTY__VALUE_INTEGER;
    if (kind == HEADER_IS_PRIORITY &&
        (!is_integer || value < -MAX_PRIORITY || value > MAX_PRIORITY))
        return fail(NCS_INVALID, "Priority must be an integer from %d to %d", -MAX_PRIORITY,
                    MAX_PRIORITY);
    if (kind == HEADER_IS_DURATION && (!is_integer || value < 0))
        return fail(NCS_INVALID,
                    "Timeout must be a duration such as \"500ms\", or nanoseconds from 0");
    if (is_integer) return NCS_OK;
    return fail(NCS_INVALID, "%s must be an RFC 3339 time, or nanoseconds since 1970 UTC",
                one->name);
}

ncs_status envelope_check_allowed(const envelope_draft *draft, const Ncs__ClientSettings *settings,
                                  const char *channel) {
    for (size_t i = 0; i < draft->message.n_header; i++) {
        const char *name = draft->message.header[i]->name;
        if ((!settings->start_time_supported && strcmp(name, NCS_HEADER_START_TIME) == 0) ||
            (!settings->stop_time_supported && strcmp(name, NCS_HEADER_STOP_TIME) == 0))
            return fail(NCS_UNSUPPORTED,
                        "channel \"%s\" takes no %s; set \"%sSupported: true\" for it", channel,
                        name, name);
    }
    return NCS_OK;
}

ncs_status envelope_draft_from(const ncs_publish_options *options, envelope_draft *draft,
                               size_t *size) {
    *size = 0;
    bool named = options->name && *options->name;
    if (!named && !options->header_count && !options->data_count) return NCS_OK;
    Ncs__Envelope *message = &draft->message;
    ncs__envelope__init(message);
    if (named) message->name = WIRE_TEXT(options->name);
    message->header = draft->pointers;
    message->n_header = options->header_count;
    message->data = draft->pointers + MAX_PROPERTIES;
    message->n_data = options->data_count;
    ncs_status status = named ? name_check_label("event name", options->name) : NCS_OK;
    if (!status)
        status = draft_part("header", options->header, options->header_count, draft->properties,
                            message->header);
    if (!status)
        status = draft_part("filterable data", options->data, options->data_count,
                            draft->properties + MAX_PROPERTIES, message->data);
    for (size_t i = 0; !status && i < message->n_header; i++)
        status = settle_header(message->header[i]);
    if (!status) *size = ncs__envelope__get_packed_size(message);
    return status;
}

/* A kind of value that only a later release knows is left out. */
static size_t read_part(Ncs__Property *const *sent, size_t count, ncs_property *out) {
    ncs_property *next = out;
    for (size_t i = 0; i < count; i++) {
        const Ncs__Property *each = sent[i];
        if (each->value_case == NCS__PROPERTY__VALUE_BOOLEAN)
            *next++ = (ncs_property){each->name, NCS_BOOLEAN, {.boolean = each->boolean}};
        else if (each->value_case == NCS__PROPERTY__VALUE_INTEGER)
            *next++ = (ncs_property){each->name, NCS_INTEGER, {.integer = each->integer}};
        else if (each->value_case == NCS__PROPERTY__VALUE_REAL)
            *next++ = (ncs_property){each->name, NCS_REAL, {.real = each->real}};
        else if (each->value_case == NCS__PROPERTY__VALUE_TEXT)
            *next++ = (ncs_property){each->name, NCS_STRING, {.string = each->text}};
    }
    return (size_t)(next - out);
}

ncs_status envelope_read(const uint8_t *bytes, size_t size, envelope *out) {
    *out = (envelope){.name = ""};
    if (!size) return NCS_OK;
    Ncs__Envelope *message = ncs__envelope__unpack(NULL, size, bytes);
    if (!message) return fail(NCS_PROTOCOL, "its name, header or data is malformed");
    ncs_property *all = calloc(message->n_header + message->n_data + 1, sizeof *all);
    if (!all) {
        ncs__envelope__free_unpacked(message, NULL);
        return fail_memory();
    }
    *out = (envelope){message,
                      message->name,
                      all,
                      all + message->n_header,
                      read_part(message->header, message->n_header, all),
                      read_part(message->data, message->n_data, all + message->n_header)};
    return NCS_OK;
}

void envelope_free(envelope *self) {
    if (self->message) ncs__envelope__free_unpacked(self->message, NULL);
    free(self->header);
    *self = (envelope){0};
}
