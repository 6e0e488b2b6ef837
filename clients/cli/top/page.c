/* The two pages of ncs top: the site, and one channel. */
#include "clients/cli/top/page.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "clients/cli/output/cells.h"
#include "clients/cli/output/groups.h"
#include "clients/cli/output/patterns.h"
#include "clients/monitor/figures.h"
#include "clients/monitor/snapshot.h"
#include "clients/monitor/trouble.h"

static void format_service_state(buffer *cell, const json_t *service) {
    buffer_printf(cell, "%s", figure_flag(service, "up") ? "up" : "down");
}

static void format_consumer_state(buffer *cell, const json_t *consumer) {
    if (figure_length(consumer, "trouble"))
        report_value(cell, json_object_get(consumer, "trouble"));
    else
        cell_consumer_state(cell, consumer);
}

static void format_group_state(buffer *cell, const json_t *group) {
    if (figure_length(group, "trouble"))
        report_value(cell, json_object_get(group, "trouble"));
    else
        cell_group_state(cell, group);
}

static const char *first_trouble(const json_t *members) {
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *words = json_object_get(json_array_get(members, i), "trouble");
        if (json_array_size(words)) return json_string_value(json_array_get(words, 0));
    }
    return NULL;
}

static void format_channel_state(buffer *cell, const json_t *channel) {
    const json_t *groups = json_object_get(channel, "groups");
    const char *word = first_trouble(json_object_get(channel, "consumers"));
    if (!word) word = first_trouble(groups);
    for (size_t i = 0; !word && i < json_array_size(groups); i++)
        word = first_trouble(json_object_get(json_array_get(groups, i), "workers"));
    if (!word) word = first_trouble(json_object_get(channel, "responders"));
    if (!word) word = first_trouble(json_object_get(channel, "suppliers"));
    if (word && !strcmp(word, "held-back")) word = "full";
    const char *own = json_string_value(json_array_get(json_object_get(channel, "trouble"), 0));
    if (word && own)
        buffer_printf(cell, "%s, %s", word, own);
    else
        buffer_printf(cell, "%s", word ? word : own ? own : "ok");
}

static const column service_columns[] = {
    {"SERVICE", .key = "service"},
    {"ENDPOINT", "endpoint", .spare = 6},
    {"CHANNELS", "channels", .spare = 2},
    {"CLIENTS", "connections", .spare = 5},
    {"RATE", "rate", .format = cell_rate},
    {"PENDING", "pending", .spare = 1},
    {"MEMORY", "memory", .spare = 3},
    {"DISK", "disk", .spare = 4},
    {"STATE", .format = format_service_state},
    {0},
};

static const column worst_columns[] = {
    {"CONSUMER", .key = "name"},
    {"CHANNEL", "channel", .spare = 1},
    {"HOST", "host", .spare = 5},
    {"PID", "pid", .spare = 6},
    {"RATE", "rate", cell_rate, .spare = 3},
    {"PENDING", .key = "pending"},
    {"AGE", "backlog_age", .spare = 2},
    {"DISCARDED", "discarded", .spare = 4},
    {"DEAD", "dead", .spare = 4},
    {"SLOW", "slow_handlers", .spare = 7},
    {"STATE", .format = format_consumer_state},
    {0},
};

static const column worst_group_columns[] = {
    {"GROUP", .key = "name"},
    {"CHANNEL", "channel", .spare = 1},
    {"WORKERS", "workers", .spare = 5},
    {"RATE", "rate", cell_rate, .spare = 3},
    {"PENDING", .key = "pending"},
    {"AGE", "backlog_age", .spare = 2},
    {"DISCARDED", "discarded", .spare = 4},
    {"DEAD", "dead", .spare = 4},
    {"STATE", .format = format_group_state},
    {0},
};

static const column worst_worker_columns[] = {
    {"ID", .key = "id"},
    {"WORKER", .key = "name"},
    {"GROUP", "group", .spare = 2},
    {"CHANNEL", "channel", .spare = 1},
    {"HOST", "host", .spare = 4},
    {"PID", "pid", .spare = 5},
    {"PENDING", "pending", .spare = 3},
    {"STATE", .format = format_consumer_state},
    {0},
};

static const column worst_responder_columns[] = {
    {"ID", .key = "id"},
    {"RESPONDER", .key = "name"},
    {"CHANNEL", "channel", .spare = 1},
    {"HOST", "host", .spare = 3},
    {"PID", "pid", .spare = 4},
    {"PENDING", "pending", .spare = 2},
    {"STATE", .format = format_consumer_state},
    {0},
};

static const column worst_supplier_columns[] = {
    {"SUPPLIER", .key = "name"},
    {"CHANNEL", "channel", .spare = 1},
    {"HOST", "host", .spare = 2},
    {"PID", "pid", .spare = 3},
    {"STATE", .format = cell_supplier_state},
    {0},
};

static const column lost_columns[] = {
    {"LOST", .key = "name"},
    {"ROLE", "role", .spare = 3},
    {"CHANNEL", "channel", .spare = 1},
    {"HOST", "host", .spare = 4},
    {"PID", "pid", .spare = 5},
    {"WHEN", "time", .spare = 2},
    {"REASON", .key = "reason"},
    {"EVENTS", .format = cell_lost_events},
    {0},
};

static const column failing_columns[] = {
    {"FAILING", .key = "name"},
    {"CHANNEL", "channel", .spare = 1},
    {"RETRYING", "retrying", .spare = 2},
    {"LAST REASON", .format = cell_last_failure},
    {0},
};

static const column silent_columns[] = {
    {"SILENT", .key = "supplier"},
    {"HOST", "host", .spare = 1},
    {"TYPE", .key = "type"},
    {"SINCE", "since", .spare = 2},
    {0},
};

static const column channel_columns[] = {
    {"CHANNEL", .key = "channel"},
    {"SERVICE", "service", .spare = 8},
    {"SUPPLIERS", "suppliers", .spare = 5},
    {"CONSUMERS", "consumers", .spare = 4},
    {"WATCHERS", "watchers", .spare = 9},
    {"ACCEPTED", "accepted", .spare = 6},
    {"RATE", "rate", cell_rate, .spare = 1},
    {"PENDING", .key = "pending"},
    {"AGE", "backlog_age", .spare = 2},
    {"DISCARDED", "discarded", .spare = 3},
    {"DEAD", "dead", .spare = 3},
    {"MEMORY", "memory", .spare = 7},
    {"DISK", "disk", .spare = 7},
    {"STATE", .format = format_channel_state},
    {0},
};

static const column consumer_columns[] = {
    {"ID", "id", .spare = 4},
    {"CONSUMER", .key = "name"},
    {"HOST", "host", .spare = 5},
    {"PID", "pid", .spare = 6},
    {"DELIVERED", "delivered", .spare = 8},
    {"RATE", "rate", cell_rate, .spare = 2},
    {"PENDING", .key = "pending"},
    {"AGE", "backlog_age", .spare = 1},
    {"DISCARDED", "discarded", .spare = 3},
    {"DEAD", "dead", .spare = 3},
    {"SLOW", "slow_handlers", .spare = 7},
    {"FILTER ERRORS", "filter_errors", .spare = 9},
    {"STATE", .format = format_consumer_state},
    {0},
};

static const column group_columns[] = {
    {"GROUP", .key = "name"},
    {"WORKERS", "workers", .spare = 3},
    {"READY", "ready", .spare = 5},
    {"EVENTS", "events", .spare = 6},
    {"RATE", "rate", cell_rate, .spare = 2},
    {"PENDING", .key = "pending"},
    {"AGE", "backlog_age", .spare = 1},
    {"DISCARDED", "discarded", .spare = 4},
    {"DEAD", "dead", .spare = 4},
    {"STATE", .format = format_group_state},
    {0},
};

static const column worker_columns[] = {
    {"ID", "id", .spare = 3},
    {"WORKER", .key = "name"},
    {"GROUP", "group", .spare = 2},
    {"HOST", "host", .spare = 4},
    {"PID", "pid", .spare = 5},
    {"EVENTS", "events", .spare = 7},
    {"RATE", "rate", cell_rate, .spare = 1},
    {"PENDING", .key = "pending"},
    {"SLOW", "slow_handlers", .spare = 6},
    {"STATE", .format = format_consumer_state},
    {0},
};

static const column responder_columns[] = {
    {"ID", "id", .spare = 2},
    {"RESPONDER", .key = "name"},
    {"HOST", "host", .spare = 3},
    {"PID", "pid", .spare = 4},
    {"ANSWERED", "answered", .spare = 1},
    {"PENDING", .key = "pending"},
    {"STATE", .format = format_consumer_state},
    {0},
};

static const column supplier_columns[] = {
    {"SUPPLIER", .key = "name"},
    {"HOST", "host", .spare = 2},
    {"PID", "pid", .spare = 3},
    {"PUBLISHED", "published", .spare = 1},
    {"RATE", "rate", .format = cell_rate},
    {"STATE", .format = cell_supplier_state},
    {0},
};

/* Like a buffer, it remembers a failed allocation and is checked at the end. */
typedef struct writer {
    buffer lines; /* of page_line */
    bool failed;
    int width;
    const column *table; /* the one being written */
} writer;

static void add_line(writer *out, const char *text, size_t length, line_style style,
                     const json_t *row) {
    char *copy = strndup(text, length);
    page_line *line = copy ? (page_line *)buffer_extend(&out->lines, sizeof *line) : NULL;
    if (line) {
        *line = (page_line){copy, style, row ? out->table : NULL, json_incref((json_t *)row)};
    } else {
        free(copy);
        out->failed = true;
    }
}

/* Escapes the text, breaks it into lines between words, and frees it. */
static void add_paragraph(writer *out, buffer *text, line_style style) {
    add_line(out, "", 0, LINE_PLAIN, NULL);
    if (report_escape(text)) out->failed = true;
    for (const char *rest = out->failed ? "" : (char *)text->data; *rest;) {
        size_t length = report_fit(rest, MAX(out->width, 2));
        const char *space = rest[length] ? memrchr(rest, ' ', length + 1) : NULL;
        if (space) length = (size_t)(space - rest);
        add_line(out, rest, length, style, NULL);
        rest += length + (space != NULL);
    }
    buffer_free(text);
}

static ncs_status take_row(const char *text, const json_t *row, void *out) {
    bool troubled = figure_flag(row, "troubled") || figure_length(row, "trouble") ||
                    figure_flag(row, "paused") || *figure_text(row, "waiting") ||
                    json_is_false(json_object_get(row, "up"));
    line_style style = troubled ? LINE_TROUBLE : LINE_PLAIN;
    add_line(out, text, strlen(text), row ? style : LINE_HEADING, row);
    return NCS_OK;
}

static void add_table(writer *out, const column *columns, const json_t *rows) {
    if (json_array_size(rows) > 0) add_line(out, "", 0, LINE_PLAIN, NULL);
    out->table = columns;
    if (report_table(columns, rows, out->width, take_row, out)) out->failed = true;
}

/* Some of an array's items, as a table. */
static void add_part(writer *out, const column *columns, const json_t *rows, size_t count) {
    json_t *part = json_array();
    for (size_t i = 0; i < MIN(count, json_array_size(rows)); i++) {
        if (json_array_append(part, json_array_get(rows, i)) != 0) out->failed = true;
    }
    add_table(out, columns, part);
    json_decref(part);
}

/* Why the first `count` of the groups and of the consumers are failing, of those that are. */
static void add_failing(writer *out, const json_t *parent, size_t count) {
    static const char *const keys[] = {"groups", "consumers"};
    json_t *failing = json_array();
    for (size_t k = 0; k < COUNT_OF(keys); k++) {
        for (size_t i = 0; i < MIN(count, figure_length(parent, keys[k])); i++) {
            json_t *each = json_array_get(json_object_get(parent, keys[k]), i);
            if (trouble_has(each, TROUBLE_FAILING) && json_array_append(failing, each) != 0)
                out->failed = true;
        }
    }
    add_table(out, failing_columns, failing);
    json_decref(failing);
}

static void add_title(writer *out, const json_t *snapshot, const char *channel) {
    const json_t *naming = json_object_get(snapshot, "naming");
    buffer text = {0};
    buffer_printf(&text, "ncs top  %.8sZ  %s%s%s",
                  figure_text(snapshot, "time") + strlen("2000-01-01T"), channel ? channel : "",
                  channel ? "  " : "", figure_text(naming, "endpoint"));
    if (report_escape(&text))
        out->failed = true;
    else
        add_line(out, (char *)text.data, text.size, LINE_PLAIN, NULL);
    buffer_free(&text);
}

static void add_outages(writer *out, const json_t *services, const char *noun, const char *key) {
    for (size_t i = 0; i < json_array_size(services); i++) {
        const json_t *service = json_array_get(services, i);
        const char *refused = figure_text(service, "reload_refused");
        buffer text = {0};
        if (!figure_flag(service, "up"))
            buffer_printf(&text, "%s %s is down: %s", noun, figure_text(service, key),
                          figure_text(service, "error"));
        else if (json_is_false(json_object_get(service, "registered")))
            buffer_printf(&text, "%s %s is not registered with naming.", noun,
                          figure_text(service, key));
        else if (*figure_text(service, "etcd_history"))
            buffer_printf(&text, "%s %s: %s.", noun, figure_text(service, key),
                          figure_text(service, "etcd_history"));
        else if (*refused)
            buffer_printf(&text, "%s %s refused a reload at %s; \"ncs reload\" shows why.", noun,
                          figure_text(service, key), refused);
        else
            continue;
        add_paragraph(out, &text, LINE_TROUBLE);
    }
}

/* Only a service on etcd reports them. */
static void add_standbys(writer *out, const json_t *service) {
    const json_t *standbys = json_object_get(service, "standbys");
    if (!standbys) return;
    size_t count = json_array_size(standbys);
    buffer text = {0};
    buffer_printf(&text, "Service %s ", figure_text(service, "service"));
    if (json_is_null(standbys))
        buffer_printf(&text, "cannot tell whether it has a standby.");
    else if (count == 0)
        buffer_printf(&text, "has no standby.");
    else
        buffer_printf(&text, "has %zu standby%s:", count, count == 1 ? "" : "s");
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&text, "%s ", i ? "," : "");
        report_value(&text, json_array_get(standbys, i));
    }
    add_paragraph(out, &text, count ? LINE_PLAIN : LINE_TROUBLE);
}

static void add_site(writer *out, const json_t *snapshot, size_t consumers) {
    const json_t *services = json_object_get(snapshot, "services");
    add_table(out, service_columns, services);
    for (size_t i = 0; i < json_array_size(services); i++)
        add_standbys(out, json_array_get(services, i));
    add_outages(out, services, "Service", "service");
    add_outages(out, json_object_get(json_object_get(snapshot, "naming"), "daemons"), "Naming at",
                "endpoint");
    add_part(out, worst_group_columns, json_object_get(snapshot, "groups"), consumers);
    add_part(out, worst_worker_columns, json_object_get(snapshot, "workers"), consumers);
    add_part(out, worst_responder_columns, json_object_get(snapshot, "responders"), consumers);
    add_part(out, worst_supplier_columns, json_object_get(snapshot, "suppliers"), consumers);
    add_part(out, worst_columns, json_object_get(snapshot, "consumers"), consumers);
    add_failing(out, snapshot, consumers);
    json_t *away = pattern_rows(services, true);
    if (!away) out->failed = true;
    add_part(out, pattern_columns, away, consumers);
    json_decref(away);
    add_part(out, lost_columns, json_object_get(snapshot, "lost"), consumers);
    add_table(out, channel_columns, json_object_get(snapshot, "channels"));
    if (figure_length(snapshot, "channels")) return;
    buffer text = {0};
    buffer_printf(&text, "%s",
                  json_array_size(services) ? "No service reports a channel."
                                            : "No service is running.");
    add_paragraph(out, &text, LINE_PLAIN);
}

static void add_channel(writer *out, json_t *channel) {
    const json_t *groups = json_object_get(channel, "groups");
    json_t *alone = json_pack("[O]", channel), *workers = json_array();
    if (!alone) out->failed = true;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        if (groups_add_workers(workers, json_array_get(groups, i))) out->failed = true;
    }
    add_table(out, channel_columns, alone);
    add_table(out, consumer_columns, json_object_get(channel, "consumers"));
    add_table(out, group_columns, groups);
    add_failing(out, channel, SIZE_MAX);
    add_table(out, worker_columns, workers);
    add_table(out, responder_columns, json_object_get(channel, "responders"));
    add_table(out, supplier_columns, json_object_get(channel, "suppliers"));
    add_table(out, silent_columns, json_object_get(channel, "silent"));
    add_table(out, lost_columns, json_object_get(channel, "lost"));
    json_decref(alone);
    json_decref(workers);
}

json_t *page_find_channel(const json_t *snapshot, const char *name) {
    const json_t *channels = json_object_get(snapshot, "channels");
    for (size_t i = 0; i < json_array_size(channels); i++) {
        json_t *channel = json_array_get(channels, i);
        if (!strcmp(figure_text(channel, "channel"), name)) return channel;
    }
    return NULL;
}

ncs_status page_write(json_t *snapshot, const page_view *view, page *written) {
    const json_t *naming = json_object_get(snapshot, "naming");
    json_t *channel = view->channel ? page_find_channel(snapshot, view->channel) : NULL;
    writer out = {.width = view->width};
    buffer text = {0};
    add_title(&out, snapshot, view->channel);
    bool named = figure_flag(naming, "up"), served = snapshot_has_service(snapshot);
    if (!named && served) {
        buffer cause = {0};
        buffer_printf(&cause, "Naming is down: %s", figure_text(naming, "error"));
        add_paragraph(&out, &cause, LINE_TROUBLE);
    }
    if (!named && !served) {
        buffer_printf(&text, "Disconnected, and trying again: %s", figure_text(naming, "error"));
        add_paragraph(&out, &text, LINE_TROUBLE);
    } else if (channel) {
        add_channel(&out, channel);
    } else if (view->channel) {
        buffer_printf(&text, "No service that answers has a channel %s now.", view->channel);
        add_paragraph(&out, &text, LINE_PLAIN);
        add_outages(&out, json_object_get(snapshot, "services"), "Service", "service");
    } else {
        add_site(&out, snapshot, view->consumers);
    }
    *written = (page){(page_line *)out.lines.data, out.lines.size / sizeof(page_line)};
    if (!out.failed) return NCS_OK;
    page_free(written);
    return fail_memory();
}

void page_free(page *self) {
    for (size_t i = 0; i < self->count; i++) {
        free(self->lines[i].text);
        json_decref(self->lines[i].row);
    }
    free(self->lines);
    *self = (page){0};
}

bool page_same_subject(const page_line *one, const page_line *other) {
    static const char *const keys[] = {"service", "channel", "id", "name"};
    if (!one->row || one->table != other->table) return false;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = json_object_get(one->row, keys[i]);
        if (value && !json_equal(value, json_object_get(other->row, keys[i]))) return false;
    }
    return true;
}
