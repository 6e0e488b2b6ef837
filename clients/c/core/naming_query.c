/* Asking the naming daemons. */
#include "clients/c/core/naming_query.h"

#include <stdlib.h>

#include "base/name.h"
#include "clients/c/core/io_thread.h"
#include "clients/c/core/naming_answers.h"

/* The silence after which a daemon is passed over, when another has said what was wanted, and when
 * the others know of nothing. Then even one that has long been silent gets a moment. */
#define PATIENCE (200 * MILLISECOND)
#define PATIENCE_IN_NEED (600 * MILLISECOND)
#define LAST_CHANCE (30 * MILLISECOND)

ncs_status naming_daemons_read(ncs_client *client) {
    bool local = endpoint_is_local(client->naming);
    endpoint_list listed = {.count = 1};
    ncs_status status = local ? NCS_OK : endpoint_list_read(client->naming, false, &listed);
    if (status) return status;
    client->daemons = calloc(listed.count, sizeof *client->daemons);
    if (!client->daemons) return fail_memory();
    client->daemon_count = listed.count;
    for (size_t i = 0; i < listed.count; i++) {
        client->daemons[i].endpoint = strdup(local ? client->naming : listed.items[i].text);
        if (!client->daemons[i].endpoint) return fail_memory();
    }
    return NCS_OK;
}

void naming_daemons_free(ncs_client *client) {
    for (size_t i = 0; i < client->daemon_count; i++) free(client->daemons[i].endpoint);
    free(client->daemons);
}

const char *naming_daemon_trouble(const naming_daemon *self) {
    if (self->silent_since && clock_steady() - self->silent_since >= PATIENCE)
        return "it does not answer";
    return self->trouble.status ? self->trouble.text : NULL;
}

/* Ending */

ncs_status naming_query_explain(const naming_query *self, const char *silence) {
    const ncs_client *client = self->client;
    ncs_status status = NCS_UNREACHABLE;
    for (size_t i = 0; i < client->daemon_count; i++) {
        const naming_daemon *each = &client->daemons[i];
        ncs_status loss = self->parts[i].loss;
        const char *cause = loss ? each->trouble.text : silence;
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
    for (size_t i = 0; i < self->client->daemon_count; i++) {
        list_remove(&self->parts[i].call.in_connection);
        response_free(self->parts[i].response);
    }
    client_cancel_timer(self->client, &self->enough);
    self->client = NULL;
}

/* Ends it with what there is. */
static ncs_status settle(naming_query *self, const char *silence, Ncs__Response **response) {
    Ncs__Response *answers[MAX_NAMING_DAEMONS] = {NULL};
    size_t count = self->client->daemon_count;
    for (size_t i = 0; i < count; i++) {
        answers[i] = self->parts[i].response;
        self->parts[i].response = NULL;
    }
    ncs_status status = naming_answers_combine(self->client, self->channel, answers, response);
    if (!*response) status = naming_query_explain(self, silence);
    naming_query_cancel(self);
    return status;
}

static void on_enough(timer *fired) {
    naming_query *self = OWNER_OF(fired, naming_query, enough);
    Ncs__Response *response = NULL;
    ncs_status status = settle(self, "it does not answer", &response);
    self->done(self, status, &response);
    response_free(response);
}

/* When to stop waiting for the daemons that have yet to answer. */
static int64_t end_of_patience(const naming_query *self) {
    const ncs_client *client = self->client;
    bool answered = false, satisfied = false;
    int64_t latest = 0;
    for (size_t i = 0; i < client->daemon_count; i++) {
        const Ncs__Response *response = self->parts[i].response;
        if (response && !response->status && response->body_case == NCS__RESPONSE__BODY__NOT_SET)
            return 0; /* to a ping, one answer is as good as all */
        answered |= response != NULL;
        satisfied |= response && naming_answer_satisfies(response);
        int64_t since = client->daemons[i].silent_since;
        if (list_is_linked(&self->parts[i].call.in_connection))
            latest = MAX(latest, since ? MIN(since, self->began) : self->began);
    }
    if (!latest) return 0;
    if (!answered) return NEVER;
    return satisfied ? latest + PATIENCE
                     : MAX(latest + PATIENCE_IN_NEED, self->began + LAST_CHANCE);
}

static naming_daemon *daemon_of(const naming_query_part *part) {
    return &part->whole->client->daemons[part - part->whole->parts];
}

static void note_loss(naming_query_part *part, ncs_status status) {
    part->loss = status;
    daemon_of(part)->trouble = failure_keep(status);
}

static void on_part(call *done, ncs_status status, Ncs__Response **response) {
    naming_query_part *part = OWNER_OF(done, naming_query_part, call);
    naming_query *self = part->whole;
    part->response = *response;
    *response = NULL;
    if (part->response)
        daemon_of(part)->trouble.status = NCS_OK;
    else
        note_loss(part, status);
    int64_t due = end_of_patience(self);
    if (due)
        client_set_timer(self->client, &self->enough, due);
    else
        on_enough(&self->enough);
}

/* Beginning */

static void start(naming_query *self, ncs_client *client, Ncs__Request *request) {
    self->client = client;
    self->channel =
        request->body_case == NCS__REQUEST__BODY_RESOLVE ? request->resolve->channel : NULL;
    self->began = clock_steady();
    self->enough.fire = on_enough;
    for (size_t i = 0; i < client->daemon_count; i++) {
        naming_query_part *part = &self->parts[i];
        *part = (naming_query_part){.call.done = on_part, .whole = self};
        naming_daemon *each = &client->daemons[i];
        client_connection *line = NULL;
        ncs_status status = connection_to_naming(client, each, &line);
        if (!status) status = connection_call(line, &part->call, request);
        if (status)
            note_loss(part, status);
        else if (!each->silent_since)
            each->silent_since = self->began;
    }
    if (!end_of_patience(self)) client_set_timer(client, &self->enough, self->began);
}

void naming_query_resolve(naming_query *self, ncs_client *client, const char *channel) {
    Ncs__ChannelName name = NCS__CHANNEL_NAME__INIT;
    name.channel = WIRE_TEXT(channel);
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, resolve, RESOLVE, &name);
    start(self, client, &request);
}

typedef struct question {
    naming_query naming_query;
    ncs_client *client;
    failure outcome;
    Ncs__Response *response;
} question;

static void on_answer(naming_query *done, ncs_status status, Ncs__Response **response) {
    question *self = OWNER_OF(done, question, naming_query);
    self->outcome = failure_keep(status);
    self->response = *response;
    *response = NULL;
    client_broadcast(self->client);
}

ncs_status naming_ask(ncs_client *client, Ncs__Request *request, const call_deadline *deadline,
                      Ncs__Response **response) {
    question asked = {.naming_query.done = on_answer, .client = client};
    start(&asked.naming_query, client, request);
    ncs_status status = NCS_OK;
    while (!status && naming_query_is_pending(&asked.naming_query))
        status = client_wait(client, deadline);
    if (status == NCS_TIMEOUT) {
        failure silence = failure_keep(fail(status, "no answer %s", ncs_last_error()));
        status = settle(&asked.naming_query, silence.text, &asked.response);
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
