/* The public calls that inspect and manage one channel, and finding the service to ask. */
#include <stdio.h>
#include <stdlib.h>

#include "base/name.h"
#include "cdb/channel_list.h"
#include "clients/c/admin.h"
#include "clients/c/core/attachment.h"
#include "schemas/type.h"

ncs_status response_expect(ncs_status status, Ncs__Response **answer,
                           Ncs__Response__BodyCase body) {
    if (status || (*answer)->body_case == body) return status;
    response_free(*answer);
    *answer = NULL;
    return fail(NCS_PROTOCOL, "a daemon sent a malformed answer");
}

static ncs_status ask_service(client_connection *service, Ncs__Admin *admin,
                              const call_deadline *deadline, Ncs__Response **answer) {
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, admin, ADMIN, admin);
    ncs_status status = connection_ask(service, &request, deadline, answer);
    return response_expect(status, answer, NCS__RESPONSE__BODY_REPORT);
}

ncs_status admin_ask(ncs_client *client, const Ncs__Location *location, Ncs__Admin *admin,
                     const call_deadline *deadline, Ncs__Response **answer) {
    client_connection *service = NULL;
    ncs_status status = connection_to_service(&client->connections, location, &service);
    return status ? status : ask_service(service, admin, deadline, answer);
}

ncs_status admin_pause(ncs_client *client, call_deadline deadline, int64_t duration) {
    deadline.at = MIN(deadline.at, clock_steady() + duration);
    ncs_status status = NCS_OK;
    client_enter(client);
    while (!status) status = client_wait(client, &deadline);
    client_leave(client);
    return status == NCS_TIMEOUT ? NCS_OK : status;
}

/* Finding a channel's service */

/* The connection on which a supplier or consumer of the client is attached to it, or NULL. */
static client_connection *attached_service(const ncs_client *client, const char *channel) {
    TABLE_EACH (each, &client->attachments, attachment, in_table)
        if (each->phase == PHASE_ATTACHED && !each->connection->broken.status &&
            strcmp(each->channel, channel) == 0)
            return each->connection;
    return NULL;
}

/* Naming is asked even about a channel that the client is attached to, as only naming knows that a
 * frozen service has a successor. It then gets little time. */
static ncs_status locate(ncs_client *client, const char *channel, call_deadline deadline,
                         Ncs__Response **located) {
    int64_t soon = clock_steady() + NAMING_SILENCE_LIMIT;
    if (soon < deadline.at && attached_service(client, channel)) {
        deadline.at = soon;
        deadline.timeout_ms = NAMING_SILENCE_LIMIT / MILLISECOND;
    }
    Ncs__ChannelName name = NCS__CHANNEL_NAME__INIT;
    name.channel = WIRE_TEXT(channel);
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, resolve, RESOLVE, &name);
    ncs_status status = naming_ask(client, &request, &deadline, located);
    return response_expect(status, located, NCS__RESPONSE__BODY_LOCATION);
}

static bool naming_is_down(const ncs_client *client) {
    for (size_t i = 0; i < client->naming.count; i++)
        if (!naming_daemon_trouble(&client->naming.items[i])) return false;
    return true;
}

/* Connections come and go while the lock is given up, so they are visited in the order of their
 * services' names. */
static client_connection *service_after(const ncs_client *client, const char *name) {
    client_connection *next = NULL;
    LIST_EACH (each, &client->connections.all, client_connection, in_client)
        if (!each->broken.status && strncmp(each->service, name, NAME_MAX_WORD) > 0 &&
            (!next || strcmp(each->service, next->service) < 0))
            next = each;
    return next;
}

/* Puts the request to each service that the client is connected to, until one has the channel. If
 * none does, it fails with naming's error, which is the last error. */
static ncs_status ask_connected(ncs_client *client, Ncs__Admin *admin,
                                const call_deadline *deadline, Ncs__Response **answer) {
    failure unreachable = failure_keep(NCS_UNREACHABLE);
    char asked[NAME_MAX_WORD + 1] = "";
    for (client_connection *each;
         clock_steady() < deadline->at && (each = service_after(client, asked));) {
        snprintf(asked, sizeof asked, "%s", each->service);
        ncs_status status = ask_service(each, admin, deadline, answer);
        if (status != NCS_NOT_FOUND && status != NCS_UNREACHABLE && status != NCS_TIMEOUT)
            return status;
    }
    return fail(NCS_UNREACHABLE, "%s", unreachable.text);
}

/* Takes the lock itself. On success the caller frees the answer, which holds a report. */
ncs_status admin_ask_about(ncs_client *client, const char *channel, Ncs__Admin *admin,
                           Ncs__Response **answer) {
    ncs_status status = name_check_channel(channel);
    if (status) return status;
    admin->channel = WIRE_TEXT(channel);
    Ncs__Response *located = NULL;
    client_enter(client);
    call_deadline deadline = client_deadline(client, client->timeout_ms);
    status = locate(client, channel, deadline, &located);
    /* A silent naming daemon may have used the time up. */
    if (status == NCS_UNREACHABLE) deadline.at = deadline_after(client->timeout_ms);
    /* A channel never leaves a live service, whatever a naming daemon that has restarted says. */
    client_connection *home = attached_service(client, channel);
    bool misplaced = home && !status && strcmp(located->location->service, home->service) != 0;
    if (misplaced || (home && status == NCS_UNREACHABLE))
        status = ask_service(home, admin, &deadline, answer);
    else if (!status)
        status = admin_ask(client, located->location, admin, &deadline, answer);
    else if (status == NCS_UNREACHABLE && naming_is_down(client))
        status = ask_connected(client, admin, &deadline, answer);
    client_leave(client);
    response_free(located);
    return status;
}

/* The calls */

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
