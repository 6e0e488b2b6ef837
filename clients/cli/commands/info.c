/* ncs info: one channel, with its suppliers, consumers and groups. */
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/cells.h"
#include "clients/cli/output/groups.h"
#include "clients/cli/output/report.h"
#include "clients/monitor/figures.h"
#include "clients/monitor/trouble.h"

static void format_subscription(buffer *cell, const json_t *subscription) {
    const char *domain = json_string_value(json_object_get(subscription, "domain"));
    if (domain && strcmp(domain, "*") != 0) buffer_printf(cell, "%s/", domain);
    report_value(cell, json_object_get(subscription, "type"));
}

static void format_subscriptions(buffer *cell, const json_t *consumer) {
    const json_t *subscriptions = json_object_get(consumer, "subscriptions");
    if (json_array_size(subscriptions) == 0) buffer_printf(cell, "-");
    for (size_t i = 0; i < json_array_size(subscriptions); i++) {
        if (i > 0) buffer_printf(cell, ", ");
        format_subscription(cell, json_array_get(subscriptions, i));
    }
}

static void format_mean_size(buffer *cell, const json_t *row) {
    double size = json_number_value(json_object_get(row, "mean_size"));
    buffer_printf(cell, "%s", format_size((uint64_t)(size + 0.5)).text);
}

/* Those that are not 0. */
static void format_counts(buffer *cell, json_t *counts) {
    const char *reason = NULL;
    json_t *count = NULL;
    json_object_foreach (counts, reason, count) {
        if (!json_integer_value(count)) continue;
        buffer_printf(cell, "%s%s %" JSON_INTEGER_FORMAT, cell->size ? ", " : "", reason,
                      json_integer_value(count));
    }
    if (!cell->size) buffer_printf(cell, "-");
}

static void format_reasons(buffer *cell, const json_t *row) {
    format_counts(cell, json_object_get(row, "discards"));
}

static void format_requests(buffer *cell, const json_t *row) {
    format_counts(cell, json_object_get(row, "requests"));
}

static void format_max_rate(buffer *cell, const json_t *row) {
    double rate = figure_number(row, "max_rate");
    if (rate > 0)
        buffer_printf(cell, "%g/s", rate);
    else
        buffer_printf(cell, "-");
}

static void format_responder_state(buffer *cell, const json_t *responder) {
    if (figure_length(responder, "trouble"))
        report_value(cell, json_object_get(responder, "trouble"));
    else
        cell_consumer_state(cell, responder);
}

static void format_lost_name(buffer *cell, const json_t *row) {
    if (json_is_true(json_object_get(row, "group"))) buffer_printf(cell, "group ");
    if (*figure_text(row, "role")) buffer_printf(cell, "%s ", figure_text(row, "role"));
    report_value(cell, json_object_get(row, "name"));
}

static void format_retained(buffer *cell, const json_t *channel) {
    const json_t *retained = json_object_get(channel, "retained");
    if (!json_is_object(retained))
        buffer_printf(cell, "%s", retained ? "-" : "unknown"); /* an older service does not say */
    else if (!*figure_text(retained, "from"))
        buffer_printf(cell, "no events");
    else
        buffer_printf(cell, "%s, from %s to %s",
                      format_size((uint64_t)figure_count(retained, "bytes")).text,
                      figure_text(retained, "from"), figure_text(retained, "until"));
}

static const column channel_fields[] = {
    {"Channel", .key = "channel"},
    {"Service", .key = "service"},
    {"Created", .key = "created"},
    {"Accepted", .key = "accepted"},
    {"Pending", .key = "pending"},
    {"Age", .key = "backlog_age"},
    {"Dead", .key = "dead"},
    {"Discarded", .key = "discarded"},
    {"Reasons", "discards", .format = format_reasons},
    {"Gaps", .key = "gaps"},
    {"Superseded", .key = "superseded"},
    {"Requests", "requests", .format = format_requests},
    {"Watchers", .key = "watchers"},
    {"Memory", .key = "memory"},
    {"Disk", .key = "disk"},
    {"Disk limit", .key = "disk_limit"},
    {"Retained", "retained", .format = format_retained},
    {"Persistent", .key = "persistent"},
    {"Types", .key = "types"},
    {0},
};

static const column supplier_columns[] = {
    {"SUPPLIER", .key = "name"},
    {"HOST", .key = "host"},
    {"PID", .key = "pid"},
    {"TRANSPORT", .key = "transport"},
    {"PUBLISHED", .key = "published"},
    {"STATE", "waiting", .format = cell_supplier_state},
    {0},
};

static const column consumer_columns[] = {
    {"ID", .key = "id"},
    {"CONSUMER", .key = "name"},
    {"HOST", .key = "host"},
    {"PID", .key = "pid"},
    {"TRANSPORT", .key = "transport"},
    {"DELIVERED", .key = "delivered"},
    {"PENDING", .key = "pending"},
    {"AGE", .key = "backlog_age"},
    {"DISCARDED", .key = "discarded"},
    {"SLOW", .key = "slow_handlers"},
    {"DURABLE", "durable", .format = cell_durable},
    {"STATE", "ready", .format = cell_consumer_state},
    {"TYPES", "subscriptions", .format = format_subscriptions},
    {0},
};

static const column latest_columns[] = {
    {"ID", .key = "id"},
    {"LATEST FOR", .key = "name"},
    {"MAX RATE", "max_rate", .format = format_max_rate},
    {"SUPERSEDED", .key = "superseded"},
    {0},
};

static const column responder_columns[] = {
    {"ID", .key = "id"},
    {"RESPONDER", .key = "name"},
    {"HOST", .key = "host"},
    {"PID", .key = "pid"},
    {"TRANSPORT", .key = "transport"},
    {"CAPACITY", .key = "capacity"},
    {"ANSWERED", .key = "answered"},
    {"PENDING", .key = "pending"},
    {"STATE", "ready", .format = format_responder_state},
    {"TYPES", "subscriptions", .format = format_subscriptions},
    {0},
};

static const column discard_columns[] = {
    {"ID", .key = "id"},           {"DISCARDED FOR", .key = "name"},
    {"LIMIT", .key = "limit"},     {"EXPIRED", .key = "expired"},
    {"PURGED", .key = "purged"},   {"UNREADABLE", .key = "unreadable"},
    {"DAMAGED", .key = "damaged"}, {"RESTART", .key = "restart"},
    {"FAILED", .key = "failed"},   {0},
};

static const column failure_columns[] = {
    {"ID", .key = "id"},
    {"FAILED IN", .key = "name"},
    {"RETRYING", .key = "retrying"},
    {"DEAD", .key = "dead"},
    {"LAST FAILURE", .key = "time"},
    {"TRY", .key = "deliveries"},
    {"REASON", .key = "reason"},
    {0},
};

static const column filter_columns[] = {
    {"ID", .key = "id"},
    {"FILTERED FOR", .key = "name"},
    {"TYPE", "type", .format = format_subscription},
    {"FILTER", .key = "expression"},
    {"ERRORS", .key = "errors"},
    {"LAST ERROR", .key = "last_error"},
    {0},
};

static const column group_columns[] = {
    {"ID", .key = "group_id"},
    {"GROUP", .key = "name"},
    {"WORKERS", .key = "workers"},
    {"READY", .key = "ready"},
    {"EVENTS", .key = "events"},
    {"PENDING", .key = "pending"},
    {"AGE", .key = "backlog_age"},
    {"DISCARDED", .key = "discarded"},
    {"RATE", "rate", .format = cell_rate},
    {"MEAN SIZE", "mean_size", .format = format_mean_size},
    {"STATE", "stopped", .format = cell_group_state},
    {"TYPES", "subscriptions", .format = format_subscriptions},
    {0},
};

static const column worker_columns[] = {
    {"ID", .key = "id"},
    {"WORKER", .key = "name"},
    {"GROUP", .key = "group"},
    {"HOST", .key = "host"},
    {"PID", .key = "pid"},
    {"TRANSPORT", .key = "transport"},
    {"CAPACITY", .key = "capacity"},
    {"EVENTS", .key = "events"},
    {"PENDING", .key = "pending"},
    {"RATE", "rate", .format = cell_rate},
    {"MEAN SIZE", "mean_size", .format = format_mean_size},
    {"SLOW", .key = "slow_handlers"},
    {"STATE", "suspended", .format = cell_consumer_state},
    {0},
};

static const column group_discard_columns[] = {
    {"DISCARDED FOR GROUP", .key = "name"},
    {"DISMISSED", .key = "dismissed"},
    {"UNDELIVERABLE", .key = "undeliverable"},
    {"LIMIT", .key = "limit"},
    {"EXPIRED", .key = "expired"},
    {"PURGED", .key = "purged"},
    {"UNREADABLE", .key = "unreadable"},
    {"DAMAGED", .key = "damaged"},
    {"LAPSED", .key = "lapsed"},
    {"KICKED", .key = "kicked"},
    {"RESTART", .key = "restart"},
    {0},
};

static const column group_failure_columns[] = {
    {"FAILED IN GROUP", .key = "name"},
    {"RETRYING", .key = "retrying"},
    {"DEAD", .key = "dead"},
    {"LAST FAILURE", .key = "time"},
    {"TRY", .key = "deliveries"},
    {"REASON", .key = "reason"},
    {0},
};

static const column group_filter_columns[] = {
    {"FILTERED FOR GROUP", .key = "name"}, {"TYPE", "type", .format = format_subscription},
    {"FILTER", .key = "expression"},       {"ERRORS", .key = "errors"},
    {"LAST ERROR", .key = "last_error"},   {0},
};

static const column absent_columns[] = {
    {"ID", .key = "id"},
    {"NO WORKER IN GROUP", .key = "name"},
    {"RETIRED", .key = "retired"},
    {"TYPES", "subscriptions", .format = format_subscriptions},
    {0},
};

static const column silent_columns[] = {
    {"ID", .key = "id"},
    {"SILENT", .key = "supplier"},
    {"HOST", .key = "host"},
    {"PID", .key = "pid"},
    {"TYPE", .key = "type"},
    {"SINCE", .key = "since"},
    {0},
};

static const column lost_columns[] = {
    {"ID", .key = "id"},
    {"LOST", "name", .format = format_lost_name},
    {"HOST", .key = "host"},
    {"PID", .key = "pid"},
    {"WHEN", .key = "time"},
    {"REASON", .key = "reason"},
    {"EVENTS", "events", .format = cell_lost_events},
    {0},
};

/* Adds a row with the members of all three. `subscription` may be NULL. */
static ncs_status add_row(json_t *rows, json_t *consumer, json_t *subscription, json_t *detail) {
    json_t *row = json_copy(consumer);
    if (json_array_append_new(rows, row) != 0) return fail_memory();
    if (subscription && json_object_update(row, subscription) != 0) return fail_memory();
    return json_object_update_missing(row, detail) != 0 ? fail_memory() : NCS_OK;
}

static ncs_status add_discards(json_t *rows, json_t *consumer) {
    json_t *discards = json_object_get(consumer, "discards");
    if (!discards || !json_integer_value(json_object_get(consumer, "discarded"))) return NCS_OK;
    return add_row(rows, consumer, NULL, discards);
}

static ncs_status add_latest(json_t *rows, json_t *consumer) {
    if (!figure_flag(consumer, "latest")) return NCS_OK;
    return json_array_append(rows, consumer) != 0 ? fail_memory() : NCS_OK;
}

static ncs_status add_failures(json_t *rows, json_t *consumer) {
    json_t *last = json_object_get(consumer, "last_failure");
    if (json_is_object(last)) return add_row(rows, consumer, NULL, last);
    if (!figure_count(consumer, "dead") && !figure_count(consumer, "retrying")) return NCS_OK;
    return json_array_append(rows, consumer) != 0 ? fail_memory() : NCS_OK;
}

static ncs_status add_filters(json_t *rows, json_t *consumer) {
    const json_t *subscriptions = json_object_get(consumer, "subscriptions");
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < json_array_size(subscriptions); i++) {
        json_t *subscription = json_array_get(subscriptions, i);
        const json_t *filters = json_object_get(subscription, "filters");
        for (size_t j = 0; j < json_array_size(filters) && !status; j++)
            status = add_row(rows, consumer, subscription, json_array_get(filters, j));
    }
    return status;
}

/* With no workers at all, the group's own row says as much. */
static ncs_status add_absent(json_t *rows, json_t *group) {
    const json_t *absent = json_object_get(group, "absent");
    ncs_status status = NCS_OK;
    if (json_array_size(absent) < 2 && !json_array_size(json_object_get(group, "workers")))
        return NCS_OK;
    for (size_t i = 0; i < json_array_size(absent) && !status; i++)
        status = add_row(rows, json_array_get(absent, i), NULL, group);
    return status;
}

/* A table of the rows that `add` finds in the consumers or the groups, if it finds any. */
static ncs_status print_details(const json_t *consumers, const column *columns,
                                ncs_status (*add)(json_t *rows, json_t *consumer)) {
    json_t *rows = json_array();
    ncs_status status = rows ? NCS_OK : fail_memory();
    for (size_t i = 0; i < json_array_size(consumers) && !status; i++)
        status = add(rows, json_array_get(consumers, i));
    if (!status && json_array_size(rows) > 0) putchar('\n');
    if (!status) status = report_rows(columns, rows, false);
    json_decref(rows);
    return status;
}

static ncs_status print_clients(const json_t *channel, const char *key, const column *columns) {
    const json_t *clients = json_object_get(channel, key);
    putchar('\n');
    if (json_array_size(clients) == 0) printf("No %s.\n", key);
    return report_rows(columns, clients, false);
}

static ncs_status print_groups(const json_t *groups) {
    if (json_array_size(groups) == 0) return NCS_OK;
    putchar('\n');
    ncs_status status = report_rows(group_columns, groups, false);
    if (!status) status = print_details(groups, worker_columns, groups_add_workers);
    if (!status) status = print_details(groups, absent_columns, add_absent);
    if (!status) status = print_details(groups, group_failure_columns, add_failures);
    if (!status) status = print_details(groups, group_discard_columns, add_discards);
    if (!status) status = print_details(groups, group_filter_columns, add_filters);
    return status;
}

static ncs_status print_responders(const json_t *channel) {
    const json_t *responders = json_object_get(channel, "responders");
    if (json_array_size(responders) == 0) return NCS_OK;
    size_t i = 0;
    json_t *each = NULL;
    json_array_foreach (responders, i, each)
        if (json_object_set_new(each, "trouble", trouble_of_responder(channel, each, NULL)) != 0)
            return fail_memory();
    ncs_status status = print_clients(channel, "responders", responder_columns);
    return status ? status : print_details(responders, filter_columns, add_filters);
}

static ncs_status print_channel(const json_t *channel) {
    const json_t *consumers = json_object_get(channel, "consumers");
    ncs_status status = report_fields(channel_fields, channel);
    if (!status) status = print_clients(channel, "suppliers", supplier_columns);
    if (!status && figure_length(channel, "silent"))
        status = print_clients(channel, "silent", silent_columns);
    if (!status) status = print_clients(channel, "consumers", consumer_columns);
    if (!status) status = print_details(consumers, latest_columns, add_latest);
    if (!status) status = print_details(consumers, failure_columns, add_failures);
    if (!status) status = print_details(consumers, discard_columns, add_discards);
    if (!status) status = print_details(consumers, filter_columns, add_filters);
    if (!status) status = print_groups(json_object_get(channel, "groups"));
    if (!status) status = print_responders(channel);
    json_t *lost = json_object_get(channel, "lost_consumers");
    json_t *others = json_object_get(channel, "lost_others");
    if (!status && others && json_array_extend(lost, others) != 0) status = fail_memory();
    if (!status && json_array_size(lost) > 0) putchar('\n');
    if (!status) status = report_rows(lost_columns, lost, false);
    return status;
}

int command_info(int argc, char **argv) {
    const char *naming = NULL;
    bool json = false;
    const flag flags[] = {JSON_FLAG(&json), NAMING_FLAG(&naming), {0}};
    const usage syntax = {
        "ncs info",
        .operands = "CHANNEL",
        .about = "Shows a channel with its suppliers, consumers, groups, workers and responders:\n"
                 "who they are, what each has published or handled, what is still pending, what\n"
                 "failed or was discarded and why, how each filter fares, how its requests have\n"
                 "ended, and which consumers it has lost lately.",
        .example = "ncs info fridge",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    ncs_client *client = NULL;
    char *text = NULL;
    json_t *channel = NULL;
    ncs_status status = command_connect(naming, 0, &client);
    if (!status) status = ncs_admin_info(client, rest.items[0], &text);
    if (!status) status = report_parse(text, &channel);
    if (!status) status = json ? report_json(channel) : print_channel(channel);
    exit_status = command_result(status);
    json_decref(channel);
    ncs_client_close(&client);
    return exit_status;
}
