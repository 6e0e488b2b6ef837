/* Formats an event or a supplier notice as one line of output, as JSON or for people. */
#include "clients/cli/events/event_text.h"

#include <inttypes.h>
#include <string.h>

#include "base/name.h"
#include "base/units.h"
#include "clients/c/consumer/event_json.h"
#include "clients/cli/events/header.h"
#include "clients/cli/events/property.h"
#include "clients/cli/output/report.h"
#include "schemas/json_text.h"

static void add_properties(buffer *line, const char *label, const ncs_property *items, size_t count,
                           void (*format)(buffer *out, const ncs_property *property)) {
    for (size_t i = 0; i < count; i++) {
        buffer_printf(line, "%s", i == 0 ? label : " ");
        format(line, &items[i]);
    }
    if (count > 0) buffer_printf(line, ")");
}

static ncs_status add_body(buffer *line, const ncs_event *event, const type_finder *finder) {
    size_t size = 0;
    const void *bytes = ncs_event_bytes(event, &size);
    char *json = NULL;
    ncs_status status = body_to_json(ncs_event_type(event), finder, bytes, size, &json);
    if (status == NCS_NO_MEMORY) return status;
    if (status)
        buffer_printf(line, " (%zu unreadable bytes: %s)", size, ncs_last_error());
    else
        buffer_printf(line, " %s", json);
    ncs_free(json);
    return NCS_OK;
}

static void add_origin(buffer *line, int64_t time, const char *channel, text_form form) {
    buffer_printf(line, "%.23sZ ", format_time(time).text);
    if (form == TEXT_WITH_CHANNEL) buffer_printf(line, "%s ", channel);
}

static ncs_status add_readable(buffer *line, const ncs_event *event, const type_finder *finder,
                               int64_t time, text_form form) {
    add_origin(line, time, ncs_event_channel(event), form);
    buffer_printf(line, "%s ", ncs_event_supplier(event));
    if (strcmp(ncs_event_domain(event), DEFAULT_DOMAIN) != 0)
        buffer_printf(line, "%s/", ncs_event_domain(event));
    buffer_printf(line, "%s #%" PRIu64, ncs_event_type_name(event), ncs_event_count(event));
    if (*ncs_event_name(event)) buffer_printf(line, " \"%s\"", ncs_event_name(event));
    if (ncs_event_is_request(event)) buffer_printf(line, " request");
    if (ncs_event_redelivered(event)) buffer_printf(line, " redelivered");
    size_t count = 0;
    const ncs_property *items = ncs_event_header(event, &count);
    add_properties(line, " header(", items, count, header_format);
    items = ncs_event_data(event, &count);
    add_properties(line, " data(", items, count, property_format);
    ncs_status status = add_body(line, event, finder);
    return status ? status : report_escape(line);
}

static ncs_status add_json(buffer *line, const ncs_event *event, const type_finder *finder) {
    char *json = NULL;
    ncs_status status = event_to_json(event, finder, &json);
    if (!status) buffer_append(line, json, strlen(json));
    ncs_free(json);
    return status;
}

static ncs_status end_line(buffer *line, ncs_status status) {
    if (status) return status;
    buffer_append(line, "\n", 1);
    return line->failed ? fail_memory() : NCS_OK;
}

ncs_status event_text(buffer *line, const ncs_event *event, payload_types *payloads,
                      text_form form) {
    return event_text_at(line, event, payloads, ncs_event_time(event), form);
}

ncs_status event_text_at(buffer *line, const ncs_event *event, payload_types *payloads,
                         int64_t time, text_form form) {
    const type_finder *finder = payload_types_for(payloads, ncs_event_channel(event), NULL);
    line->size = 0;
    return end_line(line, form == TEXT_JSON ? add_json(line, event, finder)
                                            : add_readable(line, event, finder, time, form));
}

void json_put_optional(buffer *out, const char *before, const char *text) {
    if (text)
        json_put_text(out, before, text);
    else
        buffer_printf(out, "%snull", before);
}

/* Its JSON has no "type", so that a script which picks events by that picks no notice. */
ncs_status notice_text(buffer *line, const ncs_supplier_notice *notice, text_form form) {
    const char *kind = ncs_supplier_change_name(notice->kind);
    line->size = 0;
    if (form != TEXT_JSON) {
        add_origin(line, notice->time, notice->channel, form);
        buffer_printf(line, "notice %s: %s", kind, notice->message);
        return end_line(line, report_escape(line));
    }
    json_put_text(line, "{\"notice\":", kind);
    json_put_text(line, ",\"channel\":", notice->channel);
    json_put_optional(line, ",\"supplier\":", notice->supplier);
    json_put_optional(line, ",\"host\":", notice->host);
    if (notice->supplier)
        buffer_printf(line, ",\"pid\":%" PRIu32, notice->pid);
    else
        json_put_raw(line, ",\"pid\":null");
    json_put_optional(line, ",\"id\":", notice->id);
    json_put_optional(line, ",\"event_type\":", notice->type);
    buffer_printf(line, ",\"time\":\"%s\",\"present\":%" PRIu64 ",\"missed\":%" PRIu64,
                  format_time(notice->time).text, notice->present, notice->missed);
    json_put_text(line, ",\"message\":", notice->message);
    json_put_raw(line, "}");
    return end_line(line, NCS_OK);
}
