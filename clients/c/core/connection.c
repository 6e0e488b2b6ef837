/* A connection. */
#include "clients/c/core/connection.h"

#include <stdlib.h>

#include "base/name.h"
#include "clients/c/core/attachment.h"
#include "clients/c/core/io_thread.h"
#include "schemas/batch.h"

enum {
    /* The I/O thread gives up the lock after this many, so that callers get their turn. */
    MESSAGES_PER_RUN = 64,
    /* Silence is counted in pulses, not time, so a client that was itself stopped blames nobody. */
    HEARTBEATS_PER_TIMEOUT = 4,
};

/* For naming, and for a service until it tells its own. */
#define ANSWER_TIMEOUT (10 * SECOND)

#define PROMPT_ANSWER (20 * MILLISECOND)

void response_free(Ncs__Response *response) {
    if (response) ncs__response__free_unpacked(response, NULL);
}

/* Puts the service's name around the cause in the last error. An inquiry does that for naming. */
static void blame(const client_connection *self, ncs_status status) {
    if (self->naming) return;
    if (endpoint_is_local(self->endpoint))
        error_set("cannot reach the local channels: %s", ncs_last_error());
    else
        error_set(status == NCS_DENIED ? "service \"%s\" at %s denies access: %s"
                                       : "cannot reach service \"%s\" at %s: %s",
                  self->service, self->endpoint, ncs_last_error());
}

void connection_break(client_connection *self, ncs_status status) {
    if (self->broken.status) return;
    /* A daemon that fails outright may be back at any time, and is then worth waiting for. */
    if (self->naming && self->silent_heartbeats <= HEARTBEATS_PER_TIMEOUT)
        self->naming->silent_since = 0;
    blame(self, status);
    self->broken = failure_keep(status);
    io_wake(self->client);
}

/* Sending */

/* A send may swallow the descriptor's signal that there is input. */
static void after_send(client_connection *self) {
    const transport *carrier = self->client->transport;
    if (self->has_input || !carrier->hides_input || !carrier->hides_input(self->conduit)) return;
    self->has_input = true;
    io_wake(self->client);
}

static ncs_status send_request(client_connection *self, const Ncs__Request *request) {
    blob *frame = NULL;
    ncs_status status = request_pack(request, &frame);
    if (!status) status = self->client->transport->send(self->conduit, frame);
    blob_release(frame);
    return status;
}

void connection_send(client_connection *self, blob *frame) {
    if (self->broken.status) return;
    ncs_status status = self->client->transport->send(self->conduit, frame);
    if (status) connection_break(self, status);
    after_send(self);
}

void connection_tell(client_connection *self, const Ncs__Request *request) {
    if (self->broken.status) return;
    ncs_status status = send_request(self, request);
    if (status) connection_break(self, status);
    after_send(self);
}

static void await(client_connection *self, call *pending) {
    list_remove(&pending->in_connection);
    do pending->id = ++self->client->last_request;
    while (!pending->id);
    list_append(&self->calls, &pending->in_connection);
    if (!timer_is_set(&self->heartbeat))
        client_set_timer(self->client, &self->heartbeat, clock_steady() + self->heartbeat_interval);
}

ncs_status connection_call(client_connection *self, call *pending, Ncs__Request *request) {
    await(self, pending);
    request->id = pending->id;
    ncs_status status = self->broken.status ? NCS_OK : send_request(self, request);
    after_send(self);
    if (status == NCS_UNREACHABLE) {
        connection_break(self, status);
        return NCS_OK;
    }
    if (status) list_remove(&pending->in_connection);
    return status;
}

typedef struct question {
    call call;
    ncs_client *client;
    bool answered;
    failure outcome;
    Ncs__Response *response;
} question;

static void on_answer(call *done, ncs_status status, Ncs__Response **response) {
    question *self = OWNER_OF(done, question, call);
    self->answered = true;
    self->outcome = failure_keep(status);
    self->response = *response;
    *response = NULL;
    client_broadcast(self->client);
}

ncs_status connection_ask(client_connection *self, Ncs__Request *request,
                          const call_deadline *deadline, Ncs__Response **response) {
    question asked = {.call.done = on_answer, .client = self->client};
    ncs_status status = connection_call(self, &asked.call, request);
    while (!status && !asked.answered) status = client_wait(asked.client, deadline);
    /* Unanswered means still on the connection's list, so the connection is still there. */
    list_remove(&asked.call.in_connection);
    if (status == NCS_TIMEOUT) {
        error_set("no answer %s", ncs_last_error());
        blame(self, status);
    }
    if (!status && asked.outcome.status) status = failure_restore(&asked.outcome);
    if (!status && response)
        *response = asked.response;
    else
        response_free(asked.response);
    return status;
}

/* Staying alive */

static int64_t offset_from(const client_connection *self, int64_t service_clock, int64_t now) {
    return self->client->transport->in_process ? 0 : now - MAX(service_clock, 0);
}

static void on_pong(call *done, ncs_status status, Ncs__Response **response) {
    client_connection *self = OWNER_OF(done, client_connection, ping);
    if (status || (*response)->body_case != NCS__RESPONSE__BODY_PONG) return;
    /* An answer that was held up overstates the offset, so a slow one may only lower it. */
    int64_t now = clock_steady(), offset = offset_from(self, (*response)->pong->clock, now);
    if (offset < self->clock_offset || now - self->pinged_at < PROMPT_ANSWER)
        self->clock_offset = offset;
}

static void on_heartbeat(timer *fired) {
    client_connection *self = OWNER_OF(fired, client_connection, heartbeat);
    /* Naming does not mind a silent client, so it is watched only while it owes an answer. */
    if (self->naming && !self->naming->silent_since && list_is_empty(&self->calls)) return;
    if (self->silent_heartbeats++ >= HEARTBEATS_PER_TIMEOUT) {
        connection_break(self, fail(NCS_UNREACHABLE, "it does not answer"));
        return;
    }
    timer_set(&self->client->timers, fired, clock_steady() + self->heartbeat_interval);
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_PING);
    self->pinged_at = clock_steady();
    if (*self->service) connection_call(self, &self->ping, &request);
}

static void on_welcome(call *done, ncs_status status, Ncs__Response **response) {
    client_connection *self = OWNER_OF(done, client_connection, hello);
    if (status || !*self->service || (*response)->body_case != NCS__RESPONSE__BODY_WELCOME) return;
    const Ncs__Welcome *welcome = (*response)->welcome;
    identity_read(&self->instance, welcome->instance.data, welcome->instance.len);
    self->clock_offset = offset_from(self, welcome->clock, clock_steady());
    self->heartbeat_interval = MAX(welcome->client_timeout / HEARTBEATS_PER_TIMEOUT, MILLISECOND);
    timer_set(&self->client->timers, &self->heartbeat, clock_steady() + self->heartbeat_interval);
}

/* Life */

static void free_connection(client_connection *self) {
    if (self->conduit) {
        io_unwatch(self->client, self->conduit->input_fd);
        if (self->conduit->loss_fd >= 0) io_unwatch(self->client, self->conduit->loss_fd);
        self->client->transport->close(self->conduit);
    }
    client_cancel_timer(self->client, &self->heartbeat);
    list_remove(&self->in_client);
    free(self->service);
    free(self->endpoint);
    free(self);
}

static ncs_status open_connection(ncs_client *client, const Ncs__Location *to,
                                  client_connection **opened) {
    if (client->stopped) return fail(NCS_CLOSED, "the client was closed");
    client_connection *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->client = client;
    self->service = strdup(to->service);
    self->endpoint = strdup(to->endpoint);
    self->hello.done = on_welcome;
    self->ping.done = on_pong;
    self->heartbeat.fire = on_heartbeat;
    self->heartbeat_interval = ANSWER_TIMEOUT / HEARTBEATS_PER_TIMEOUT;
    list_init(&self->calls);
    list_init(&self->attachments);
    await(self, &self->hello);
    ncs_status status = self->service && self->endpoint ? NCS_OK : fail_memory();
    if (!status) status = client->transport->open(client, to, self->hello.id, &self->conduit);
    if (!status) status = io_watch(client, self->conduit->input_fd);
    if (!status && self->conduit->loss_fd >= 0) status = io_watch(client, self->conduit->loss_fd);
    if (status) {
        free_connection(self);
        return status;
    }
    list_append(&client->connections, &self->in_client);
    after_send(self);
    *opened = self;
    return NCS_OK;
}

ncs_status connection_to_naming(ncs_client *client, naming_daemon *which,
                                client_connection **found) {
    LIST_EACH (each, &client->connections, client_connection, in_client) {
        *found = each;
        if (!each->broken.status && each->naming == which) return NCS_OK;
    }
    Ncs__Location naming = NCS__LOCATION__INIT;
    naming.endpoint = which->endpoint;
    ncs_status status = open_connection(client, &naming, found);
    if (!status) (*found)->naming = which;
    return status;
}

void connection_compare(client_connection *self, const Ncs__Location *location) {
    identity instance;
    if (!identity_read(&instance, location->instance.data, location->instance.len)) return;
    if (location->term && location->term < self->term) return;
    if (identity_equal(&(identity){{0}}, &self->instance) &&
        strcmp(self->endpoint, location->endpoint) == 0)
        self->instance = instance;
    self->superseded |= !identity_equal(&instance, &self->instance);
    if (self->superseded)
        connection_break(self, fail(NCS_UNREACHABLE, "a newer one has taken its place"));
    else
        self->term = location->term;
}

ncs_status connection_to_service(ncs_client *client, const Ncs__Location *location,
                                 client_connection **found) {
    if (!*location->service) return fail(NCS_PROTOCOL, "naming gave a location with no service");
    LIST_EACH (each, &client->connections, client_connection, in_client) {
        if (strcmp(each->service, location->service) != 0) continue;
        connection_compare(each, location);
        *found = each;
        if (!each->broken.status) return NCS_OK;
    }
    ncs_status status = open_connection(client, location, found);
    if (status) return status;
    identity_read(&(*found)->instance, location->instance.data, location->instance.len);
    (*found)->term = location->term;
    return NCS_OK;
}

bool connections_reach(const ncs_client *client, ProtobufCBinaryData instance) {
    identity wanted;
    if (!identity_read(&wanted, instance.data, instance.len)) return false;
    LIST_EACH (each, &client->connections, client_connection, in_client)
        if (!each->broken.status && identity_equal(&each->instance, &wanted)) return true;
    return false;
}

static void give_up(client_connection *self) {
    for (attachment *each; (each = LIST_FRONT(&self->attachments, attachment, in_connection));) {
        ncs_status status = failure_restore(&self->broken);
        /* An opening need not have asked to wait for absent daemons: the successor is there. */
        bool follows = self->superseded && !each->opened && status == NCS_UNREACHABLE;
        attachment_lose(each, follows ? NCS_BUSY : status);
    }
    for (call *each; (each = LIST_POP(&self->calls, call, in_connection));) {
        Ncs__Response *none = NULL;
        each->done(each, failure_restore(&self->broken), &none);
    }
    free_connection(self);
}

void connections_close(ncs_client *client) {
    LIST_EACH (each, &client->connections, client_connection, in_client) {
        each->broken = failure_keep(fail(NCS_CLOSED, "the client was closed"));
        give_up(each);
    }
}

/* Receiving */

static void take_response(client_connection *self, Ncs__Response **response) {
    ncs_status status = response_status(*response);
    uint32_t id = (*response)->id, handle = (*response)->handle;
    if (id) {
        LIST_EACH (each, &self->calls, call, in_connection) {
            if (each->id != id) continue;
            list_remove(&each->in_connection);
            each->done(each, status, response);
            break;
        }
    } else if (handle) {
        attachment *about = attachment_find(self, handle);
        if (about) attachment_take_notice(about, status, response);
    } else if (status) {
        connection_break(self, status);
    } else if ((*response)->body_case == NCS__RESPONSE__BODY_CHALLENGE) {
        Ncs__Request alive = request_empty(NCS__REQUEST__BODY_PING);
        connection_tell(self, &alive);
    }
}

static void take_message(client_connection *self, const blob *head, blob *tail) {
    delivery_header delivery;
    if (tail && delivery_read_header(head, &delivery)) {
        attachment *about = attachment_find(self, delivery.handle);
        if (about) attachment_take_delivery(about, &delivery, tail);
    } else if (!frame_is(head, FRAME_PROBE)) {
        Ncs__Response *response = frame_to_response(head);
        if (response)
            take_response(self, &response);
        else
            connection_break(self, fail(NCS_PROTOCOL, "it sent a malformed message"));
        response_free(response);
    }
}

static void receive(client_connection *self) {
    for (int i = 0; i < MESSAGES_PER_RUN && !self->broken.status; i++) {
        blob *head = NULL, *tail = NULL;
        ncs_status status = self->client->transport->receive(self->conduit, &head, &tail);
        if (status) connection_break(self, status);
        self->has_input = head != NULL;
        if (!head) return;
        self->silent_heartbeats = 0;
        self->unresponsive = false;
        if (self->naming) self->naming->silent_since = 0;
        take_message(self, head, tail);
        blob_release(head);
        blob_release(tail);
    }
}

void connections_note_ready(ncs_client *client, int fd) {
    LIST_EACH (each, &client->connections, client_connection, in_client) {
        each->has_input |= fd == each->conduit->input_fd;
        each->has_event |= fd == each->conduit->loss_fd;
    }
}

void connections_run(ncs_client *client) {
    LIST_EACH (each, &client->connections, client_connection, in_client) {
        if (each->has_input || each->has_event) receive(each);
        /* What arrived before the end is read before the end is acted on. */
        if (each->has_event && !each->has_input) {
            ncs_status loss = client->transport->loss(each->conduit);
            if (loss) connection_break(each, loss);
            each->has_event = false;
        }
        if (each->broken.status) give_up(each);
    }
}

bool connections_have_work(const ncs_client *client) {
    LIST_EACH (each, &client->connections, client_connection, in_client)
        if (each->has_input || each->has_event || each->broken.status) return true;
    return false;
}
