/* An uplink. */
#include "clients/c/core/connection.h"

#include <stdlib.h>

#include "base/name.h"
#include "clients/c/core/attachment.h"
#include "clients/c/core/io_thread.h"
#include "schemas/batch.h"

enum {
    /* The pump gives up the lock after this many, so that callers get their turn. */
    MESSAGES_PER_RUN = 64,
    /* Silence is counted in pulses, not time, so a client that was itself stopped blames nobody. */
    PULSES_PER_TIMEOUT = 4,
};

/* For naming, and for a service until it tells its own. */
#define ANSWER_TIMEOUT (10 * SECOND)

#define PROMPT_ANSWER (20 * MILLISECOND)

void response_free(Ncs__Response *response) {
    if (response) ncs__response__free_unpacked(response, NULL);
}

/* Puts the service's name around the cause in the last error. An inquiry does that for naming. */
static void blame(const uplink *self, ncs_status status) {
    if (self->naming) return;
    if (endpoint_is_local(self->endpoint))
        error_set("cannot reach the local channels: %s", ncs_last_error());
    else
        error_set(status == NCS_DENIED ? "service \"%s\" at %s denies access: %s"
                                       : "cannot reach service \"%s\" at %s: %s",
                  self->service, self->endpoint, ncs_last_error());
}

void uplink_break(uplink *self, ncs_status status) {
    if (self->broken.status) return;
    /* A daemon that fails outright may be back at any time, and is then worth waiting for. */
    if (self->naming && self->silent_pulses <= PULSES_PER_TIMEOUT) self->naming->silent_since = 0;
    blame(self, status);
    self->broken = failure_keep(status);
    pump_wake(self->client);
}

/* Sending */

/* A send may swallow the descriptor's signal that there is input. */
static void after_send(uplink *self) {
    const transport *carrier = self->client->transport;
    if (self->has_input || !carrier->hides_input || !carrier->hides_input(self->conduit)) return;
    self->has_input = true;
    pump_wake(self->client);
}

static ncs_status send_request(uplink *self, const Ncs__Request *request) {
    blob *frame = NULL;
    ncs_status status = request_pack(request, &frame);
    if (!status) status = self->client->transport->send(self->conduit, frame);
    blob_release(frame);
    return status;
}

void uplink_send(uplink *self, blob *frame) {
    if (self->broken.status) return;
    ncs_status status = self->client->transport->send(self->conduit, frame);
    if (status) uplink_break(self, status);
    after_send(self);
}

void uplink_tell(uplink *self, const Ncs__Request *request) {
    if (self->broken.status) return;
    ncs_status status = send_request(self, request);
    if (status) uplink_break(self, status);
    after_send(self);
}

static void await(uplink *self, call *pending) {
    list_remove(&pending->in_uplink);
    do pending->id = ++self->client->last_request;
    while (!pending->id);
    list_append(&self->calls, &pending->in_uplink);
    if (!timer_is_set(&self->pulse))
        pump_schedule(self->client, &self->pulse, clock_steady() + self->pulse_interval);
}

ncs_status uplink_call(uplink *self, call *pending, Ncs__Request *request) {
    await(self, pending);
    request->id = pending->id;
    ncs_status status = self->broken.status ? NCS_OK : send_request(self, request);
    after_send(self);
    if (status == NCS_UNREACHABLE) {
        uplink_break(self, status);
        return NCS_OK;
    }
    if (status) list_remove(&pending->in_uplink);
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

ncs_status uplink_ask(uplink *self, Ncs__Request *request, const waiter *patience,
                      Ncs__Response **response) {
    question asked = {.call.done = on_answer, .client = self->client};
    ncs_status status = uplink_call(self, &asked.call, request);
    while (!status && !asked.answered) status = client_wait(asked.client, patience);
    /* Unanswered means still on the uplink's list, so the uplink is still there. */
    list_remove(&asked.call.in_uplink);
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

static int64_t offset_from(const uplink *self, int64_t service_clock, int64_t now) {
    return self->client->transport->in_process ? 0 : now - MAX(service_clock, 0);
}

static void on_pong(call *done, ncs_status status, Ncs__Response **response) {
    uplink *self = OWNER_OF(done, uplink, ping);
    if (status || (*response)->body_case != NCS__RESPONSE__BODY_PONG) return;
    /* An answer that was held up overstates the offset, so a slow one may only lower it. */
    int64_t now = clock_steady(), offset = offset_from(self, (*response)->pong->clock, now);
    if (offset < self->clock_offset || now - self->pinged_at < PROMPT_ANSWER)
        self->clock_offset = offset;
}

static void on_pulse(timer *fired) {
    uplink *self = OWNER_OF(fired, uplink, pulse);
    /* Naming does not mind a silent client, so it is watched only while it owes an answer. */
    if (self->naming && !self->naming->silent_since && list_is_empty(&self->calls)) return;
    if (self->silent_pulses++ >= PULSES_PER_TIMEOUT) {
        uplink_break(self, fail(NCS_UNREACHABLE, "it does not answer"));
        return;
    }
    timer_set(&self->client->timers, fired, clock_steady() + self->pulse_interval);
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_PING);
    self->pinged_at = clock_steady();
    if (*self->service) uplink_call(self, &self->ping, &request);
}

static void on_welcome(call *done, ncs_status status, Ncs__Response **response) {
    uplink *self = OWNER_OF(done, uplink, hello);
    if (status || !*self->service || (*response)->body_case != NCS__RESPONSE__BODY_WELCOME) return;
    const Ncs__Welcome *welcome = (*response)->welcome;
    identity_read(&self->instance, welcome->instance.data, welcome->instance.len);
    self->clock_offset = offset_from(self, welcome->clock, clock_steady());
    self->pulse_interval = MAX(welcome->client_timeout / PULSES_PER_TIMEOUT, MILLISECOND);
    timer_set(&self->client->timers, &self->pulse, clock_steady() + self->pulse_interval);
}

/* Life */

static void free_uplink(uplink *self) {
    if (self->conduit) {
        pump_unwatch(self->client, self->conduit->input_fd);
        if (self->conduit->loss_fd >= 0) pump_unwatch(self->client, self->conduit->loss_fd);
        self->client->transport->close(self->conduit);
    }
    timer_cancel(&self->client->timers, &self->pulse);
    list_remove(&self->in_client);
    free(self->service);
    free(self->endpoint);
    free(self);
}

static ncs_status open_uplink(ncs_client *client, const Ncs__Location *to, uplink **opened) {
    if (client->stopped) return fail(NCS_CLOSED, "the client was closed");
    uplink *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->client = client;
    self->service = strdup(to->service);
    self->endpoint = strdup(to->endpoint);
    self->hello.done = on_welcome;
    self->ping.done = on_pong;
    self->pulse.fire = on_pulse;
    self->pulse_interval = ANSWER_TIMEOUT / PULSES_PER_TIMEOUT;
    list_init(&self->calls);
    list_init(&self->attachments);
    await(self, &self->hello);
    ncs_status status = self->service && self->endpoint ? NCS_OK : fail_memory();
    if (!status) status = client->transport->open(client, to, self->hello.id, &self->conduit);
    if (!status) status = pump_watch(client, self->conduit->input_fd);
    if (!status && self->conduit->loss_fd >= 0) status = pump_watch(client, self->conduit->loss_fd);
    if (status) {
        free_uplink(self);
        return status;
    }
    list_append(&client->uplinks, &self->in_client);
    after_send(self);
    *opened = self;
    return NCS_OK;
}

ncs_status uplink_to_naming(ncs_client *client, naming_daemon *which, uplink **found) {
    LIST_EACH (each, &client->uplinks, uplink, in_client) {
        *found = each;
        if (!each->broken.status && each->naming == which) return NCS_OK;
    }
    Ncs__Location naming = NCS__LOCATION__INIT;
    naming.endpoint = which->endpoint;
    ncs_status status = open_uplink(client, &naming, found);
    if (!status) (*found)->naming = which;
    return status;
}

void uplink_compare(uplink *self, const Ncs__Location *location) {
    identity instance;
    if (!identity_read(&instance, location->instance.data, location->instance.len)) return;
    if (location->term && location->term < self->term) return;
    if (identity_equal(&(identity){{0}}, &self->instance) &&
        strcmp(self->endpoint, location->endpoint) == 0)
        self->instance = instance;
    self->superseded |= !identity_equal(&instance, &self->instance);
    if (self->superseded)
        uplink_break(self, fail(NCS_UNREACHABLE, "a newer one has taken its place"));
    else
        self->term = location->term;
}

ncs_status uplink_to_service(ncs_client *client, const Ncs__Location *location, uplink **found) {
    if (!*location->service) return fail(NCS_PROTOCOL, "naming gave a location with no service");
    LIST_EACH (each, &client->uplinks, uplink, in_client) {
        if (strcmp(each->service, location->service) != 0) continue;
        uplink_compare(each, location);
        *found = each;
        if (!each->broken.status) return NCS_OK;
    }
    ncs_status status = open_uplink(client, location, found);
    if (status) return status;
    identity_read(&(*found)->instance, location->instance.data, location->instance.len);
    (*found)->term = location->term;
    return NCS_OK;
}

bool uplinks_reach(const ncs_client *client, ProtobufCBinaryData instance) {
    identity wanted;
    if (!identity_read(&wanted, instance.data, instance.len)) return false;
    LIST_EACH (each, &client->uplinks, uplink, in_client)
        if (!each->broken.status && identity_equal(&each->instance, &wanted)) return true;
    return false;
}

static void give_up(uplink *self) {
    for (attachment *each; (each = LIST_FRONT(&self->attachments, attachment, in_uplink));) {
        ncs_status status = failure_restore(&self->broken);
        /* An opening need not have asked to wait for absent daemons: the successor is there. */
        bool follows = self->superseded && !each->opened && status == NCS_UNREACHABLE;
        attachment_lose(each, follows ? NCS_BUSY : status);
    }
    for (call *each; (each = LIST_POP(&self->calls, call, in_uplink));) {
        Ncs__Response *none = NULL;
        each->done(each, failure_restore(&self->broken), &none);
    }
    free_uplink(self);
}

void uplinks_close(ncs_client *client) {
    LIST_EACH (each, &client->uplinks, uplink, in_client) {
        each->broken = failure_keep(fail(NCS_CLOSED, "the client was closed"));
        give_up(each);
    }
}

/* Receiving */

static void take_response(uplink *self, Ncs__Response **response) {
    ncs_status status = response_status(*response);
    uint32_t id = (*response)->id, handle = (*response)->handle;
    if (id) {
        LIST_EACH (each, &self->calls, call, in_uplink) {
            if (each->id != id) continue;
            list_remove(&each->in_uplink);
            each->done(each, status, response);
            break;
        }
    } else if (handle) {
        attachment *about = attachment_find(self, handle);
        if (about) attachment_take_notice(about, status, response);
    } else if (status) {
        uplink_break(self, status);
    } else if ((*response)->body_case == NCS__RESPONSE__BODY_CHALLENGE) {
        Ncs__Request alive = request_empty(NCS__REQUEST__BODY_PING);
        uplink_tell(self, &alive);
    }
}

static void take_message(uplink *self, const blob *head, blob *tail) {
    delivery_header delivery;
    if (tail && delivery_read_header(head, &delivery)) {
        attachment *about = attachment_find(self, delivery.handle);
        if (about) attachment_take_delivery(about, &delivery, tail);
    } else if (!frame_is(head, FRAME_PROBE)) {
        Ncs__Response *response = frame_to_response(head);
        if (response)
            take_response(self, &response);
        else
            uplink_break(self, fail(NCS_PROTOCOL, "it sent a malformed message"));
        response_free(response);
    }
}

static void receive(uplink *self) {
    for (int i = 0; i < MESSAGES_PER_RUN && !self->broken.status; i++) {
        blob *head = NULL, *tail = NULL;
        ncs_status status = self->client->transport->receive(self->conduit, &head, &tail);
        if (status) uplink_break(self, status);
        self->has_input = head != NULL;
        if (!head) return;
        self->silent_pulses = 0;
        self->unresponsive = false;
        if (self->naming) self->naming->silent_since = 0;
        take_message(self, head, tail);
        blob_release(head);
        blob_release(tail);
    }
}

void uplinks_note_ready(ncs_client *client, int fd) {
    LIST_EACH (each, &client->uplinks, uplink, in_client) {
        each->has_input |= fd == each->conduit->input_fd;
        each->has_event |= fd == each->conduit->loss_fd;
    }
}

void uplinks_run(ncs_client *client) {
    LIST_EACH (each, &client->uplinks, uplink, in_client) {
        if (each->has_input || each->has_event) receive(each);
        /* What arrived before the end is read before the end is acted on. */
        if (each->has_event && !each->has_input) {
            ncs_status loss = client->transport->loss(each->conduit);
            if (loss) uplink_break(each, loss);
            each->has_event = false;
        }
        if (each->broken.status) give_up(each);
    }
}

bool uplinks_have_work(const ncs_client *client) {
    LIST_EACH (each, &client->uplinks, uplink, in_client)
        if (each->has_input || each->has_event || each->broken.status) return true;
    return false;
}
