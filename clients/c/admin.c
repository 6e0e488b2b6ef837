/* The public calls that inspect and manage one channel. */
#include <stdlib.h>

#include "base/name.h"
#include "cdb/channel_list.h"
#include "clients/c/core/admin_request.h"
#include "schemas/type.h"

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
    ncs_status status = admin_ask_about(client, channel, &admin, &answer);
    if (status) return status;
    *json = strdup(answer->report->json);
    response_free(answer);
    return *json ? NCS_OK : fail_memory();
}

static ncs_status act_on_channel(ncs_client *client, const char *channel, Ncs__Admin admin) {
    Ncs__Response *answer = NULL;
    ncs_status status = admin_ask_about(client, channel, &admin, &answer);
    response_free(answer);
    return status;
}

ncs_status ncs_admin_destroy(ncs_client *client, const char *channel) {
    REQUIRE(client);
    return act_on_channel(client, channel, action(NCS__ADMIN__ACTION__DESTROY));
}

/* Every service has a copy of a pattern. It is enough that one of them knows the consumer. */
static ncs_status act_on_pattern(ncs_client *client, const char *channels, Ncs__Admin admin) {
    ncs_status status = channel_list_check(channels);
    if (status) return status;
    admin.channel = WIRE_TEXT(channels);
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_LIST);
    request.without_channels = true;
    Ncs__Response *listed = NULL;
    client_enter(client);
    call_deadline deadline = client_deadline(client, client->timeout_ms);
    status = response_expect(naming_ask(client, &request, &deadline, &listed), &listed,
                             NCS__RESPONSE__BODY_REGISTRATIONS);
    const Ncs__Registrations *all = status ? NULL : listed->registrations;
    failure outcome = failure_keep(all ? fail(NCS_NOT_FOUND, "no service is running") : status);
    for (size_t i = 0; all && i < all->n_services; i++) {
        Ncs__Location location = location_of_registration(all->services[i]);
        Ncs__Response *answer = NULL;
        deadline = client_deadline(client, client->timeout_ms);
        status = admin_ask(client, &location, &admin, &deadline, &answer);
        response_free(answer);
        if (outcome.status == NCS_NOT_FOUND || (status && status != NCS_NOT_FOUND))
            outcome = failure_keep(status);
    }
    if (all && all->n_absent && (!outcome.status || outcome.status == NCS_NOT_FOUND))
        outcome = failure_keep(fail(NCS_UNREACHABLE,
                                    "service \"%s\" is not running; repeat this when it is back",
                                    all->absent[0]));
    client_leave(client);
    response_free(listed);
    return outcome.status ? failure_restore(&outcome) : NCS_OK;
}

static ncs_status act_on_consumer(ncs_client *client, const char *channel, const char *consumer,
                                  Ncs__Admin__Action chosen) {
    Ncs__Admin admin = action(chosen);
    admin.consumer = WIRE_TEXT(consumer);
    ncs_status status = name_check_label("consumer name", consumer);
    bool takes_patterns =
        chosen == NCS__ADMIN__ACTION__KICK || chosen == NCS__ADMIN__ACTION__RELEASE;
    if (!status && takes_patterns && is_channel_list(channel))
        return act_on_pattern(client, channel, admin);
    return status ? status : act_on_channel(client, channel, admin);
}

ncs_status ncs_admin_suspend(ncs_client *client, const char *channel, const char *consumer) {
    REQUIRE(client);
    return act_on_consumer(client, channel, consumer, NCS__ADMIN__ACTION__SUSPEND);
}

ncs_status ncs_admin_resume(ncs_client *client, const char *channel, const char *consumer) {
    REQUIRE(client);
    return act_on_consumer(client, channel, consumer, NCS__ADMIN__ACTION__RESUME);
}

ncs_status ncs_admin_kick(ncs_client *client, const char *channel, const char *consumer) {
    REQUIRE(client);
    return act_on_consumer(client, channel, consumer, NCS__ADMIN__ACTION__KICK);
}

ncs_status ncs_admin_release_name(ncs_client *client, const char *channel, const char *consumer) {
    REQUIRE(client);
    return act_on_consumer(client, channel, consumer, NCS__ADMIN__ACTION__RELEASE);
}

#define RUN_POLL_INTERVAL (10 * MILLISECOND)

static ncs_status control_run(ncs_client *client, const char *channel, Ncs__Admin admin,
                              int timeout_ms, char **json) {
    Ncs__Response *answer = NULL;
    call_deadline deadline = client_deadline(client, timeout_ms);
    ncs_status status = NCS_BUSY;
    while ((status = admin_ask_about(client, channel, &admin, &answer)) == NCS_BUSY) {
        if (clock_steady() >= deadline.at) return NCS_TIMEOUT;
        status = admin_pause(client, deadline, RUN_POLL_INTERVAL);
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
    ncs_status status = admin_ask_about(client, channel, &admin, &answer);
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
