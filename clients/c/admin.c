/* Looking at channels and managing them. */
#include <jansson.h>
#include <stdlib.h>

#include "base/name.h"
#include "base/units.h"
#include "clients/c/uplink.h"
#include "schemas/type.h"

/* Checks that an answer has the expected body, and frees it if not. */
static ncs_status expect(ncs_status status, Ncs__Response **answer, Ncs__Response__BodyCase body) {
    if (status || (*answer)->body_case == body) return status;
    response_free(*answer);
    *answer = NULL;
    return fail(NCS_PROTOCOL, "a daemon sent a malformed answer");
}

static ncs_status ask_service(ncs_client *client, const Ncs__Location *location, Ncs__Admin *admin,
                              const waiter *patience, Ncs__Response **answer) {
    uplink *service = NULL;
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, admin, ADMIN, admin);
    ncs_status status = uplink_to_service(client, location, &service);
    if (!status) status = uplink_ask(service, &request, patience, answer);
    return expect(status, answer, NCS__RESPONSE__BODY_REPORT);
}

/* Takes the lock itself. On success the caller frees the answer, which holds a report. */
static ncs_status ask_about(ncs_client *client, const char *channel, Ncs__Admin *admin,
                            Ncs__Response **answer) {
    ncs_status status = name_check_channel(channel);
    if (status) return status;
    Ncs__ChannelName name = NCS__CHANNEL_NAME__INIT;
    admin->channel = name.channel = WIRE_TEXT(channel);
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, resolve, RESOLVE, &name);
    Ncs__Response *located = NULL;
    client_enter(client);
    waiter patience = waiter_start(client, client->timeout_ms);
    status = naming_ask(client, &request, &patience, &located);
    status = expect(status, &located, NCS__RESPONSE__BODY_LOCATION);
    if (!status) status = ask_service(client, located->location, admin, &patience, answer);
    client_leave(client);
    response_free(located);
    return status;
}

static Ncs__Admin action(Ncs__Admin__Action chosen) {
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = chosen;
    return admin;
}

ncs_status ncs_admin_info(ncs_client *client, const char *channel, char **json) {
    REQUIRE(client);
    REQUIRE(json);
    Ncs__Admin admin = action(NCS__ADMIN__ACTION__INFO);
    Ncs__Response *answer = NULL;
    ncs_status status = ask_about(client, channel, &admin, &answer);
    if (status) return status;
    *json = strdup(answer->report->json);
    response_free(answer);
    return *json ? NCS_OK : fail_memory();
}

static ncs_status order(ncs_client *client, const char *channel, Ncs__Admin admin,
                        uint64_t *count) {
    Ncs__Response *answer = NULL;
    ncs_status status = ask_about(client, channel, &admin, &answer);
    if (!status && count) *count = answer->report->count;
    response_free(answer);
    return status;
}

ncs_status ncs_admin_destroy(ncs_client *client, const char *channel) {
    REQUIRE(client);
    return order(client, channel, action(NCS__ADMIN__ACTION__DESTROY), NULL);
}

ncs_status ncs_admin_purge(ncs_client *client, const char *channel, uint64_t *count) {
    REQUIRE(client);
    return order(client, channel, action(NCS__ADMIN__ACTION__PURGE), count);
}

static ncs_status order_consumer(ncs_client *client, const char *channel, const char *consumer,
                                 Ncs__Admin__Action chosen) {
    Ncs__Admin admin = action(chosen);
    admin.consumer = WIRE_TEXT(consumer);
    ncs_status status = name_check_label("consumer name", consumer);
    return status ? status : order(client, channel, admin, NULL);
}

ncs_status ncs_admin_suspend(ncs_client *client, const char *channel, const char *consumer) {
    REQUIRE(client);
    return order_consumer(client, channel, consumer, NCS__ADMIN__ACTION__SUSPEND);
}

ncs_status ncs_admin_resume(ncs_client *client, const char *channel, const char *consumer) {
    REQUIRE(client);
    return order_consumer(client, channel, consumer, NCS__ADMIN__ACTION__RESUME);
}

ncs_status ncs_admin_kick(ncs_client *client, const char *channel, const char *consumer) {
    REQUIRE(client);
    return order_consumer(client, channel, consumer, NCS__ADMIN__ACTION__KICK);
}

#define RUN_POLL_INTERVAL (10 * MILLISECOND)

static ncs_status control_run(ncs_client *client, const char *channel, Ncs__Admin admin,
                              int timeout_ms, char **json) {
    Ncs__Response *answer = NULL;
    waiter patience = waiter_start(client, timeout_ms);
    ncs_status status = NCS_BUSY;
    while ((status = ask_about(client, channel, &admin, &answer)) == NCS_BUSY) {
        if (clock_steady() >= patience.deadline) return NCS_TIMEOUT;
        waiter pause = patience;
        pause.deadline = MIN(patience.deadline, clock_steady() + RUN_POLL_INTERVAL);
        client_enter(client);
        do status = client_wait(client, &pause);
        while (!status);
        client_leave(client);
        if (status != NCS_TIMEOUT) return status;
    }
    if (!status && json && !(*json = strdup(answer->report->json))) status = fail_memory();
    response_free(answer);
    return status;
}

ncs_status ncs_run_start(ncs_client *client, const char *channel, int timeout_ms) {
    REQUIRE(client);
    return control_run(client, channel, action(NCS__ADMIN__ACTION__RUN_START), timeout_ms, NULL);
}

ncs_status ncs_run_stop(ncs_client *client, const char *channel, int timeout_ms) {
    REQUIRE(client);
    return control_run(client, channel, action(NCS__ADMIN__ACTION__RUN_STOP), timeout_ms, NULL);
}

ncs_status ncs_run_terminate(ncs_client *client, const char *channel, int timeout_ms, char **json) {
    REQUIRE(client);
    return control_run(client, channel, action(NCS__ADMIN__ACTION__RUN_TERMINATE), timeout_ms,
                       json);
}

static int compare_types(const void *one, const void *other) {
    return strcmp(ncs_type_name(*(ncs_type *const *)one), ncs_type_name(*(ncs_type *const *)other));
}

ncs_status ncs_admin_types(ncs_client *client, const char *channel, ncs_type ***types,
                           size_t *count) {
    REQUIRE(client);
    REQUIRE(types);
    REQUIRE(count);
    Ncs__Admin admin = action(NCS__ADMIN__ACTION__TYPES);
    Ncs__Response *answer = NULL;
    ncs_status status = ask_about(client, channel, &admin, &answer);
    if (status) return status;
    size_t total = answer->report->n_types;
    ncs_type **all = calloc(total + 1, sizeof(void *));
    status = all ? NCS_OK : fail_memory();
    for (size_t i = 0; i < total && !status; i++) {
        const Ncs__Type *each = answer->report->types[i];
        status = type_decode(each->name, each->schema.data, each->schema.len, &all[i]);
    }
    response_free(answer);
    if (status) {
        for (size_t i = 0; all && i < total; i++) ncs_type_release(&all[i]);
        free(all);
        return status;
    }
    qsort(all, total, sizeof(void *), compare_types);
    *types = all;
    *count = total;
    return NCS_OK;
}

/* Listings */

typedef ncs_status add_rows_fn(ncs_client *client, const Ncs__Registration *service,
                               const waiter *patience, json_t *rows);

static ncs_status add_names(ncs_client *client, const Ncs__Registration *service,
                            const waiter *patience, json_t *rows) {
    (void)client, (void)patience;
    for (size_t i = 0; i < service->n_channels; i++) {
        const Ncs__Binding *each = service->channels[i];
        json_t *channel = json_pack("{ss ss ss ss}", "id", each->channel, "kind", "channels",
                                    "service", service->service, "endpoint", service->endpoint);
        if (json_array_append_new(rows, channel) != 0) return fail_memory();
        json_t *support = json_pack("{ss++ ss ss ss}", "id", each->channel, "-",
                                    format_time(each->created).text, "kind", "NCSupport", "service",
                                    service->service, "endpoint", service->endpoint);
        if (json_array_append_new(rows, support) != 0) return fail_memory();
    }
    return NCS_OK;
}

static ncs_status add_channels(ncs_client *client, const Ncs__Registration *service,
                               const waiter *patience, json_t *rows) {
    Ncs__Location location = NCS__LOCATION__INIT;
    location.service = service->service;
    location.endpoint = service->endpoint;
    location.instance = service->instance;
    Ncs__Admin admin = action(NCS__ADMIN__ACTION__CHANNELS);
    Ncs__Response *answer = NULL;
    ncs_status status = ask_service(client, &location, &admin, patience, &answer);
    if (status) return status;
    json_t *more = json_loads(answer->report->json, 0, NULL);
    if (json_array_extend(rows, more) != 0)
        status = fail(NCS_PROTOCOL, "cannot read the channels of service \"%s\"", service->service);
    json_decref(more);
    response_free(answer);
    return status;
}

typedef struct sorted_row {
    const char *key;
    json_t *row;
} sorted_row;

static int compare_rows(const void *one, const void *other) {
    return strcmp(((const sorted_row *)one)->key, ((const sorted_row *)other)->key);
}

static ncs_status dump_sorted(const json_t *rows, const char *key, char **json) {
    size_t count = json_array_size(rows);
    sorted_row *order = calloc(count + 1, sizeof *order);
    json_t *sorted = json_array();
    bool failed = !order || !sorted;
    for (size_t i = 0; !failed && i < count; i++) {
        json_t *row = json_array_get(rows, i);
        const char *value = json_string_value(json_object_get(row, key));
        order[i] = (sorted_row){value ? value : "", row};
    }
    if (!failed) qsort(order, count, sizeof *order, compare_rows);
    for (size_t i = 0; !failed && i < count; i++) failed = json_array_append(sorted, order[i].row);
    *json = failed ? NULL : json_dumps(sorted, JSON_COMPACT);
    json_decref(sorted);
    free(order);
    return *json ? NCS_OK : fail_memory();
}

static ncs_status list_all(ncs_client *client, add_rows_fn *add_rows, const char *key,
                           char **json) {
    json_t *rows = json_array();
    if (!rows) return fail_memory();
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_LIST);
    Ncs__Response *listed = NULL;
    client_enter(client);
    waiter patience = waiter_start(client, client->timeout_ms);
    ncs_status status = naming_ask(client, &request, &patience, &listed);
    status = expect(status, &listed, NCS__RESPONSE__BODY_REGISTRATIONS);
    for (size_t i = 0; !status && i < listed->registrations->n_services; i++)
        status = add_rows(client, listed->registrations->services[i], &patience, rows);
    client_leave(client);
    response_free(listed);
    if (!status) status = dump_sorted(rows, key, json);
    json_decref(rows);
    return status;
}

ncs_status ncs_admin_names(ncs_client *client, char **json) {
    REQUIRE(client);
    REQUIRE(json);
    return list_all(client, add_names, "id", json);
}

ncs_status ncs_admin_channels(ncs_client *client, char **json) {
    REQUIRE(client);
    REQUIRE(json);
    return list_all(client, add_channels, "channel", json);
}
