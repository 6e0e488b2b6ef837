/* Formats the table cells that several commands show: rates, states and failures. */
#include "clients/cli/output/cells.h"

#include "clients/cli/output/report.h"

void cell_rate(buffer *cell, const json_t *row) {
    const json_t *rate = json_object_get(row, "rate");
    if (json_is_number(rate))
        buffer_printf(cell, "%.1f/s", json_number_value(rate));
    else
        buffer_printf(cell, "-");
}

void cell_supplier_state(buffer *cell, const json_t *supplier) {
    const char *waiting = json_string_value(json_object_get(supplier, "waiting"));
    if (json_is_false(json_object_get(supplier, "connected")))
        buffer_printf(cell, "away");
    else if (waiting)
        buffer_printf(cell, "waiting: %s", waiting);
    else
        buffer_printf(cell, "active");
}

void cell_consumer_state(buffer *cell, const json_t *consumer) {
    const char *state = "active";
    if (json_is_false(json_object_get(consumer, "connected")))
        state = "away";
    else if (json_is_false(json_object_get(consumer, "ready")))
        state = "starting";
    else if (json_is_true(json_object_get(consumer, "suspended")))
        state = "suspended";
    else if (json_is_true(json_object_get(consumer, "paused")))
        state = "paused";
    buffer_printf(cell, "%s", state);
}

void cell_durable(buffer *cell, const json_t *row) {
    const char *name = json_string_value(json_object_get(row, "durable"));
    const char *key = json_string_value(json_object_get(row, "key"));
    buffer_printf(cell, "%s", name ? name : "-");
    if (key) buffer_printf(cell, " (key %s)", key);
}

void cell_last_failure(buffer *cell, const json_t *row) {
    report_value(cell, json_object_get(json_object_get(row, "last_failure"), "reason"));
}

void cell_group_state(buffer *cell, const json_t *group) {
    buffer_printf(cell, "%s, %s", json_is_true(json_object_get(group, "lax")) ? "lax" : "strict",
                  json_is_true(json_object_get(group, "stopped")) ? "stopped" : "running");
}

void cell_lost_events(buffer *cell, const json_t *lost) {
    const json_t *events = json_object_get(lost, "events");
    if (json_is_null(events))
        buffer_printf(cell, "unknown");
    else
        report_value(cell, events);
}
