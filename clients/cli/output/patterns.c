/* Gathers the consumers that have channel patterns from the services that know of them. */
#include "clients/cli/output/patterns.h"

#include "clients/cli/output/cells.h"
#include "clients/monitor/figures.h"

/* As a key, "channels" would be taken for a service's count of them. */
static void format_channels(buffer *cell, const json_t *row) {
    buffer_printf(cell, "%s", figure_text(row, "channels"));
}

const column pattern_columns[] = {
    {"PATTERN", .format = format_channels},
    {"CONSUMER", .key = "name"},
    {"SERVICE", "service", .spare = 1},
    {"HOST", "host", .spare = 3},
    {"PID", "pid", .spare = 4},
    {"DURABLE", "durable", cell_durable, .spare = 2},
    {"STATE", .format = cell_consumer_state},
    {0},
};

json_t *pattern_rows(const json_t *services, bool only_away) {
    json_t *rows = json_array(), *service = NULL, *each = NULL;
    size_t s = 0, i = 0;
    json_array_foreach (services, s, service) {
        json_array_foreach (json_object_get(service, "patterns"), i, each) {
            if (only_away && figure_flag(each, "connected")) continue;
            json_t *row = json_copy(each);
            if (!json_array_append_new(rows, row) &&
                !json_object_set(row, "service", json_object_get(service, "service")))
                continue;
            json_decref(rows);
            return NULL;
        }
    }
    return rows;
}
