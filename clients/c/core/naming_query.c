/* Sends one request to every naming daemon, and collects the answers until the wait is over. */
#include "clients/c/core/naming_query.h"

#include <stdlib.h>

#include "base/name.h"
#include "clients/c/core/naming_answers.h"

/* A silent daemon is waited for until NAMING_DAEMON_SLOW if another has given what was wanted. If
 * the others know of nothing it gets longer, and a moment even if it has long been silent. */
#define WAIT_IF_NEEDED (600 * MILLISECOND)
#define LEAST_WAIT_IF_NEEDED (30 * MILLISECOND)

/* Ending */

ncs_status naming_query_explain(const naming_query *self, const char *silence) {
    const ncs_client *client = self->client;
    ncs_status status = NCS_UNREACHABLE;
    for (size_t i = 0; i < client->naming.count; i++) {
        const naming_daemon *each = &client->naming.items[i];
        ncs_status loss = self->parts[i].loss;
        const char *delay = connections_naming_delay(&client->connections, each);
        const char *cause = loss ? each->trouble.text : delay ? delay : silence;
        if (loss == NCS_CLOSED) return fail(loss, "%s", cause);
        if (loss && status == NCS_UNREACHABLE) status = loss;
        if (endpoint_is_local(each->endpoint))
            return fail(status, "cannot reach the local channels: %s", cause);
        error_set(loss == NCS_DENIED ? "%s%sthe naming daemon at %s denies access: %s"
                                     : "%s%sno naming daemon at %s: %s",
                  i ? ncs_last_error() : "", i ? "; " : "", each->endpoint, cause);
    }
    if (status == NCS_DENIED) return status;
    return fail(status, "%s; start one with \"ncs up\", or point NCS_NAMING at yours",
                ncs_last_error());
}

void naming_query_cancel(naming_query *self) {
    if (!self->client) return;
    for (size_t i = 0; i < self->client->naming.count; i++) {
        list_remove(&self->parts[i].call.in_connection);
        response_free(self->parts[i].response);
    }
    client_cancel_timer(self->client, &self->wait_over);
    self->client = NULL;
}

/* Ends the query with the answers that have come. `silence` describes a daemon that gave none. */
static ncs_status conclude(naming_query *self, const char *silence, Ncs__Response **response) {
    Ncs__Response *answers[MAX_NAMING_DAEMONS] = {NULL};
    size_t count = self->client->naming.count;
    for (size_t i = 0; i < count; i++) {
        answers[i] = self->parts[i].response;
        self->parts[i].response = NULL;
        if (!answers[i] || answers[i]->body_case != NCS__RESPONSE__BODY_REGISTRATIONS) continue;
        naming_daemon *from = &self->client->naming.items[i];
        from->tells_reloads =
            answers[i]->registrations->reload_case != NCS__REGISTRATIONS__RELOAD__NOT_SET;
        from->reload_refused = answers[i]->registrations->reload_refused;
    }
    ncs_status status = naming_answers_combine(self->client, self->channel, answers, response);
    if (!*response) status = naming_query_explain(self, silence);
    naming_query_cancel(self);
    return status;
}

static void on_wait_over(timer *fired) {
    naming_query *self = OWNER_OF(fired, naming_query, wait_over);
    Ncs__Response *response = NULL;
    ncs_status status = conclude(self, "it does not answer", &response);
    self->done(self, status, &response);
    response_free(response);
}

/* When to stop waiting for the daemons that have yet to answer: 0 for now, or NEVER. */
static int64_t stop_waiting_at(const naming_query *self) {
    const ncs_client *client = self->client;
    bool answered = false, satisfied = false;
    int64_t latest = 0;
    for (size_t i = 0; i < client->naming.count; i++) {
        const Ncs__Response *response = self->parts[i].response;
        if (response && !response->status && response->body_case == NCS__RESPONSE__BODY__NOT_SET)
            return 0; /* to a ping, one answer is as good as all */
        if (response && response->body_case == NCS__RESPONSE__BODY_LOCATION &&
            location_succeeds(response->location, self->known))
            return 0;
        answered |= response != NULL;
        satisfied |= response && naming_answer_satisfies(response);
        int64_t since = client->naming.items[i].silent_since;
        if (list_is_linked(&self->parts[i].call.in_connection))
            latest = MAX(latest, since ? MIN(since, self->began) : self->began);
    }
    if (!latest) return 0;
    if (!answered) return NEVER;
    return satisfied ? latest + NAMING_DAEMON_SLOW
                     : MAX(latest + WAIT_IF_NEEDED, self->began + LEAST_WAIT_IF_NEEDED);
}

static naming_daemon *daemon_of(const naming_query_part *part) {
    return &part->whole->client->naming.items[part - part->whole->parts];
}

static void note_loss(naming_query_part *part, ncs_status status) {
    part->loss = status;
    daemon_of(part)->trouble = failure_keep(status);
}

static ncs_status ask_daemon(naming_query_part *part) {
    const naming_query *self = part->whole;
    Ncs__Request request = request_empty(self->kind);
    Ncs__ChannelName name = NCS__CHANNEL_NAME__INIT;
    name.channel = WIRE_TEXT(self->channel);
    if (self->channel) request.resolve = &name;
    request.without_channels = self->without_channels;
    client_connection *connection = NULL;
    ncs_status status =
        connection_to_naming(&self->client->connections, daemon_of(part), &connection);
    return status ? status : connection_call(connection, &part->call, &request);
}

static void on_part(call *done, ncs_status status, Ncs__Response **response) {
    naming_query_part *part = OWNER_OF(done, naming_query_part, call);
    naming_query *self = part->whole;
    if (!*response && daemon_of(part)->was_half_open) {
        status = ask_daemon(part);
        if (!status) return;
    }
    part->response = *response;
    *response = NULL;
    if (part->response)
        daemon_of(part)->trouble.status = NCS_OK;
    else
        note_loss(part, status);
    int64_t due = stop_waiting_at(self);
    if (due)
        client_set_timer(self->client, &self->wait_over, due);
    else
        on_wait_over(&self->wait_over);
}

/* Beginning */

static void start(naming_query *self, ncs_client *client, Ncs__Request *request) {
    self->client = client;
    self->kind = request->body_case;
    self->without_channels = request->without_channels;
    self->channel =
        request->body_case == NCS__REQUEST__BODY_RESOLVE ? request->resolve->channel : NULL;
    self->began = clock_steady();
    self->wait_over.fire = on_wait_over;
    for (size_t i = 0; i < client->naming.count; i++) {
        naming_query_part *part = &self->parts[i];
        *part = (naming_query_part){.call.done = on_part, .whole = self};
        naming_daemon *each = &client->naming.items[i];
        ncs_status status = ask_daemon(part);
        if (status)
            note_loss(part, status);
        else if (!each->silent_since)
            each->silent_since = self->began;
    }
    if (!stop_waiting_at(self)) client_set_timer(client, &self->wait_over, self->began);
}

void naming_query_resolve(naming_query *self, ncs_client *client, const char *channel) {
    Ncs__ChannelName name = NCS__CHANNEL_NAME__INIT;
    name.channel = WIRE_TEXT(channel);
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, resolve, RESOLVE, &name);
    start(self, client, &request);
}

void naming_query_list_services(naming_query *self, ncs_client *client) {
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_LIST);
    request.without_channels = true;
    start(self, client, &request);
}

typedef struct blocking_query {
    naming_query naming_query;
    ncs_client *client;
    failure outcome;
    Ncs__Response *response;
} blocking_query;

static void on_answer(naming_query *done, ncs_status status, Ncs__Response **response) {
    blocking_query *self = OWNER_OF(done, blocking_query, naming_query);
    self->outcome = failure_keep(status);
    self->response = *response;
    *response = NULL;
    client_broadcast(self->client);
}

ncs_status naming_ask(ncs_client *client, Ncs__Request *request, const call_deadline *deadline,
                      Ncs__Response **response) {
    blocking_query asked = {.naming_query.done = on_answer, .client = client};
    start(&asked.naming_query, client, request);
    ncs_status status = NCS_OK;
    call_deadline limit = *deadline;
    limit.last_progress = &client->connections.last_progress;
    while (!status && naming_query_is_pending(&asked.naming_query))
        status = client_wait(client, &limit);
    if (status == NCS_TIMEOUT) {
        failure silence = failure_keep(fail(status, "no answer %s", ncs_last_error()));
        status = conclude(&asked.naming_query, silence.text, &asked.response);
    } else if (!status && asked.outcome.status) {
        status = failure_restore(&asked.outcome);
    }
    naming_query_cancel(&asked.naming_query);
    if (!status && response)
        *response = asked.response;
    else
        response_free(asked.response);
    return status;
}
