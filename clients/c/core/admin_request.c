/* Finding the service to ask about a channel, and asking it. */
#include "clients/c/core/admin_request.h"

#include <stdio.h>
#include <string.h>

#include "base/name.h"
#include "clients/c/core/attachment.h"

ncs_status response_expect(ncs_status status, Ncs__Response **answer,
                           Ncs__Response__BodyCase body) {
    /* This is how a service of any release answers a request that was added after it. */
    if (status == NCS_UNSUPPORTED && strstr(ncs_last_error(), "the service knows no such"))
        return fail(status, "the service is too old for this request; upgrade it");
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

/* Naming is asked even about a channel that the client is attached to, as only naming knows that a
 * frozen service has a successor. It then gets little time, as it does if it is known to be down
 * and there are services to ask in its place. */
static ncs_status locate(ncs_client *client, const char *channel, call_deadline deadline,
                         Ncs__Response **located) {
    int64_t soon = clock_steady() + NAMING_SILENCE_LIMIT;
    bool dispensable =
        attached_service(client, channel) || (naming_is_down(client) && service_after(client, ""));
    if (soon < deadline.at && dispensable) {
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

#define BUSY_INTERVAL (5 * MILLISECOND)

ncs_status admin_ask_for_page(ncs_client *client, const char *channel, Ncs__Admin *admin,
                              Ncs__Response **answer) {
    call_deadline deadline = client_deadline(client, client->timeout_ms);
    ncs_status status = NCS_OK;
    while ((status = admin_ask_about(client, channel, admin, answer)) == NCS_BUSY) {
        if (clock_steady() >= deadline.at) return NCS_TIMEOUT;
        status = admin_pause(client, deadline, BUSY_INTERVAL);
        if (status) return status;
    }
    return status;
}

bool admin_warn_of_filter(ncs_client *client, const char *items, const char *channel,
                          const Ncs__Report *page) {
    if (!*page->filter_error) return false;
    log_write(&client->log, NCS_LOG_WARNING,
              "the filter failed on %s of channel \"%s\", and does not match those: %s", items,
              channel, page->filter_error);
    return true;
}
