/* ncs info: one channel, with its suppliers and consumers. */
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "clients/cli/command.h"
#include "clients/cli/report.h"

static void format_memory(buffer *cell, const json_t *channel) {
    json_int_t memory = json_integer_value(json_object_get(channel, "memory"));
    buffer_printf(cell, "%s", format_size((uint64_t)memory).text);
}

static void format_supplier_state(buffer *cell, const json_t *supplier) {
    const char *waiting = json_string_value(json_object_get(supplier, "waiting"));
    if (json_is_false(json_object_get(supplier, "connected")))
        buffer_printf(cell, "away");
    else if (waiting)
        buffer_printf(cell, "waiting: %s", waiting);
    else
        buffer_printf(cell, "active");
}

static void format_consumer_state(buffer *cell, const json_t *consumer) {
    const char *state = "active";
    if (json_is_false(json_object_get(consumer, "connected")))
        state = "away";
    else if (json_is_false(json_object_get(consumer, "ready")))
        state = "starting";
    else if (json_is_true(json_object_get(consumer, "suspended")))
        state = "suspended";
    buffer_printf(cell, "%s", state);
}

static void format_subscriptions(buffer *cell, const json_t *consumer) {
    const json_t *subscriptions = json_object_get(consumer, "subscriptions");
    if (json_array_size(subscriptions) == 0) buffer_printf(cell, "-");
    for (size_t i = 0; i < json_array_size(subscriptions); i++) {
        const json_t *subscription = json_array_get(subscriptions, i);
        const char *domain = json_string_value(json_object_get(subscription, "domain"));
        if (i > 0) buffer_printf(cell, ", ");
        if (domain && strcmp(domain, "*") != 0) buffer_printf(cell, "%s/", domain);
        report_value(cell, json_object_get(subscription, "type"));
    }
}

static const column channel_fields[] = {
    {"Channel", .key = "channel"}, {"Service", .key = "service"},
    {"Created", .key = "created"}, {"Accepted", .key = "accepted"},
    {"Pending", .key = "pending"}, {"Memory", .format = format_memory},
    {"Types", .key = "types"},     {0},
};

static const column supplier_columns[] = {
    {"SUPPLIER", .key = "name"},
    {"HOST", .key = "host"},
    {"PID", .key = "pid"},
    {"PUBLISHED", .key = "published"},
    {"STATE", "waiting", format_supplier_state},
    {0},
};

static const column consumer_columns[] = {
    {"CONSUMER", .key = "name"},
    {"HOST", .key = "host"},
    {"PID", .key = "pid"},
    {"DELIVERED", .key = "delivered"},
    {"PENDING", .key = "pending"},
    {"DISCARDED", .key = "discarded"},
    {"SLOW", .key = "slow_handlers"},
    {"STATE", "ready", format_consumer_state},
    {"TYPES", "subscriptions", format_subscriptions},
    {0},
};

static ncs_status print_clients(const json_t *channel, const char *key, const column *columns) {
    const json_t *clients = json_object_get(channel, key);
    putchar('\n');
    if (json_array_size(clients) == 0) printf("No %s.\n", key);
    return report_rows(columns, clients, false);
}

static ncs_status print_channel(const json_t *channel) {
    ncs_status status = report_fields(channel_fields, channel);
    if (!status) status = print_clients(channel, "suppliers", supplier_columns);
    if (!status) status = print_clients(channel, "consumers", consumer_columns);
    return status;
}

int command_info(int argc, char **argv) {
    const char *naming = NULL;
    bool json = false;
    const flag flags[] = {JSON_FLAG(&json), NAMING_FLAG(&naming), {0}};
    const usage syntax = {
        "ncs info",
        .operands = "CHANNEL",
        .about = "Shows a channel with its suppliers and consumers: who they are, what each has\n"
                 "published or handled, and what is still pending.",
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
