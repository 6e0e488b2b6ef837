/* Formats an event as one line of output, as JSON or for people. */
#include "clients/cli/events/event_text.h"

#include <inttypes.h>
#include <string.h>

#include "base/name.h"
#include "base/units.h"
#include "clients/cli/events/header.h"
#include "clients/cli/events/property.h"
#include "clients/cli/output/report.h"

static void add_properties(buffer *line, const char *label, const ncs_property *items, size_t count,
                           void (*format)(buffer *out, const ncs_property *property)) {
    for (size_t i = 0; i < count; i++) {
        buffer_printf(line, "%s", i == 0 ? label : " ");
        format(line, &items[i]);
    }
    if (count > 0) buffer_printf(line, ")");
}

static ncs_status add_body(buffer *line, const ncs_event *event) {
    size_t size = 0;
    const void *bytes = ncs_event_bytes(event, &size);
    char *json = NULL;
    ncs_status status = ncs_body_to_json(ncs_event_type(event), bytes, size, &json);
    if (status == NCS_NO_MEMORY) return status;
    if (status)
        buffer_printf(line, " (%zu unreadable bytes: %s)", size, ncs_last_error());
    else
        buffer_printf(line, " %s", json);
    ncs_free(json);
    return NCS_OK;
}

static ncs_status add_readable(buffer *line, const ncs_event *event) {
    buffer_printf(line, "%.23sZ %s ", format_time(ncs_event_time(event)).text,
                  ncs_event_supplier(event));
    if (strcmp(ncs_event_domain(event), DEFAULT_DOMAIN) != 0)
        buffer_printf(line, "%s/", ncs_event_domain(event));
    buffer_printf(line, "%s #%" PRIu64, ncs_event_type_name(event), ncs_event_count(event));
    if (*ncs_event_name(event)) buffer_printf(line, " \"%s\"", ncs_event_name(event));
    if (ncs_event_redelivered(event)) buffer_printf(line, " redelivered");
    size_t count = 0;
    const ncs_property *items = ncs_event_header(event, &count);
    add_properties(line, " header(", items, count, header_format);
    items = ncs_event_data(event, &count);
    add_properties(line, " data(", items, count, property_format);
    ncs_status status = add_body(line, event);
    return status ? status : report_escape(line);
}

static ncs_status add_json(buffer *line, const ncs_event *event) {
    char *json = NULL;
    ncs_status status = ncs_event_to_json(event, &json);
    if (!status) buffer_append(line, json, strlen(json));
    ncs_free(json);
    return status;
}

ncs_status event_text(buffer *line, const ncs_event *event, bool json) {
    line->size = 0;
    ncs_status status = json ? add_json(line, event) : add_readable(line, event);
    if (status) return status;
    buffer_append(line, "\n", 1);
    return line->failed ? fail_memory() : NCS_OK;
}
