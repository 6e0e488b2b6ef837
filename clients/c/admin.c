/* Looking at channels and managing them. */
#include <stdlib.h>

#include "base/name.h"
#include "clients/c/admin.h"
#include "schemas/type.h"

ncs_status response_expect(ncs_status status, Ncs__Response **answer,
                           Ncs__Response__BodyCase body) {
    if (status || (*answer)->body_case == body) return status;
    response_free(*answer);
    *answer = NULL;
    return fail(NCS_PROTOCOL, "a daemon sent a malformed answer");
}

ncs_status admin_ask(ncs_client *client, const Ncs__Location *location, Ncs__Admin *admin,
                     const waiter *patience, Ncs__Response **answer) {
    uplink *service = NULL;
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, admin, ADMIN, admin);
    ncs_status status = uplink_to_service(client, location, &service);
    if (!status) status = uplink_ask(service, &request, patience, answer);
    return response_expect(status, answer, NCS__RESPONSE__BODY_REPORT);
}

ncs_status admin_rest(ncs_client *client, waiter patience, int64_t duration) {
    patience.deadline = MIN(patience.deadline, clock_steady() + duration);
    ncs_status status = NCS_OK;
    client_enter(client);
    while (!status) status = client_wait(client, &patience);
    client_leave(client);
    return status == NCS_TIMEOUT ? NCS_OK : status;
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
    status = response_expect(status, &located, NCS__RESPONSE__BODY_LOCATION);
    if (!status) status = admin_ask(client, located->location, admin, &patience, answer);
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
        status = admin_rest(client, patience, RUN_POLL_INTERVAL);
        if (status) return status;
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
