/* A service's side of naming. */
#include "naming/registrar.h"

#include <stdlib.h>

#include "base/macros.h"
#include "naming/registry.h"
#include "transport/dealer.h"

#define RETRY_INTERVAL (200 * MILLISECOND)
#define DENIED_RETRY_INTERVAL (2 * SECOND)

enum { HELLO_ID = 1, ENROL_ID, PING_ID };

struct registrar {
    registrar_options options;
    dealer dealer; /* closed between attempts */
    bool registered, ever_registered;
    ncs_status complaint; /* what was logged about this outage, if anything */
    bool has_input;
    int unanswered;  /* pings */
    int64_t next_at; /* the next attempt or ping */
};

ncs_status registrar_new(const registrar_options *options, registrar **made) {
    ncs_status status = endpoint_check(options->naming, false);
    if (status) return status;
    *made = calloc(1, sizeof **made);
    if (!*made) return fail_memory();
    **made = (registrar){.options = *options, .dealer = DEALER_CLOSED};
    return NCS_OK;
}

void registrar_free(registrar **self) {
    if (*self) dealer_close(&(*self)->dealer);
    free(*self);
    *self = NULL;
}

/* Gives up this connection for the reason in the last error. The next one registers afresh. */
static void hang_up(registrar *self, ncs_status status) {
    bool denied = status == NCS_DENIED;
    if (denied && self->complaint != NCS_DENIED)
        log_write(self->options.log, NCS_LOG_ERROR,
                  "the naming daemon at %s refuses this service: %s; new clients cannot find it "
                  "until that is mended",
                  self->options.naming, ncs_last_error());
    else if (!self->complaint)
        log_write(self->options.log, NCS_LOG_WARNING,
                  "no naming daemon at %s (%s); trying again until \"ncnaming\" runs there",
                  self->options.naming, ncs_last_error());
    if (self->complaint != NCS_DENIED) self->complaint = status;
    self->registered = self->has_input = false;
    dealer_close(&self->dealer);
    self->next_at = clock_steady() + (denied ? DENIED_RETRY_INTERVAL : RETRY_INTERVAL);
}

/* The same, unless the service has been set up wrongly and should stop. */
static ncs_status lose(registrar *self, ncs_status status) {
    if (status == NCS_DENIED && !self->ever_registered)
        return fail(status, "the naming daemon at %s refuses this service: %s",
                    self->options.naming, ncs_last_error());
    hang_up(self, status);
    return NCS_OK;
}

static void send_request(registrar *self, const Ncs__Request *request) {
    if (!self->dealer.link.socket) return;
    ncs_status status = dealer_request(&self->dealer, request);
    if (status)
        hang_up(self, status);
    else
        self->has_input = socket_has_input(&self->dealer.link);
}

static void enrol(registrar *self) {
    const registrar_options *options = &self->options;
    buffer bindings = {0};
    options->list_channels(options->user, &bindings);
    Ncs__Registration registration = NCS__REGISTRATION__INIT;
    registration.service = WIRE_TEXT(options->service);
    registration.endpoint = WIRE_TEXT(options->endpoint);
    registration.instance = WIRE_IDENTITY(options->instance);
    registration.n_channels = bindings.size / sizeof(Ncs__Binding);
    registration.channels = calloc(registration.n_channels + 1, sizeof(void *));
    destination naming = {options->naming, "", options->naming_key.text, options->key};
    ncs_status status = registration.channels && !bindings.failed
                            ? dealer_open(options->context, &naming, HELLO_ID, &self->dealer)
                            : fail_memory();
    if (status) {
        hang_up(self, status);
    } else {
        for (size_t i = 0; i < registration.n_channels; i++)
            registration.channels[i] = (Ncs__Binding *)(void *)bindings.data + i;
        Ncs__Request request = NCS__REQUEST__INIT;
        request.id = ENROL_ID;
        SET_REQUEST(request, enrol, ENROL, &registration);
        self->unanswered = 0;
        send_request(self, &request);
    }
    free(registration.channels);
    buffer_free(&bindings);
}

void registrar_update(registrar *self, const char *channel, int64_t created) {
    Ncs__Request request = NCS__REQUEST__INIT;
    Ncs__Binding binding = NCS__BINDING__INIT;
    Ncs__ChannelName name = NCS__CHANNEL_NAME__INIT;
    name.channel = binding.channel = WIRE_TEXT(channel);
    binding.created = created;
    if (created)
        SET_REQUEST(request, bind, BIND, &binding);
    else
        SET_REQUEST(request, unbind, UNBIND, &name);
    send_request(self, &request);
}

static void send_empty(registrar *self, Ncs__Request__BodyCase kind, uint32_t id) {
    Ncs__Request request = request_empty(kind);
    request.id = id;
    send_request(self, &request);
}

static ncs_status take_response(registrar *self, const Ncs__Response *response) {
    ncs_status status = response_status(response);
    if (status == NCS_CONFLICT) return status;
    self->unanswered = 0;
    if (status) return lose(self, status);
    if (response->body_case == NCS__RESPONSE__BODY_CHALLENGE) {
        send_empty(self, NCS__REQUEST__BODY_DEFEND, 0);
    } else if (response->id == ENROL_ID) {
        if (self->complaint)
            log_write(self->options.log, NCS_LOG_INFO, "registered with naming at %s",
                      self->options.naming);
        self->registered = self->ever_registered = true;
        self->complaint = NCS_OK;
    }
    return NCS_OK;
}

static ncs_status take_input(registrar *self) {
    ncs_status status = NCS_OK;
    while (!status && self->dealer.link.socket) {
        blob *head = NULL, *tail = NULL;
        if (dealer_receive(&self->dealer, &head, &tail)) hang_up(self, NCS_PROTOCOL);
        if (!head) break;
        Ncs__Response *response = frame_to_response(head);
        if (response) {
            status = take_response(self, response);
            ncs__response__free_unpacked(response, NULL);
        }
        blob_release(head);
        blob_release(tail);
    }
    self->has_input = false;
    return status;
}

ncs_status registrar_run(registrar *self, const struct pollfd *fds, int64_t now) {
    ncs_status status = fds[0].revents || self->has_input ? take_input(self) : NCS_OK;
    if (status) return status;
    if (fds[1].revents && self->dealer.link.socket) status = dealer_loss(&self->dealer);
    if (status) return lose(self, status);
    if (now < self->next_at) return NCS_OK;
    self->next_at = now + NAMING_HEARTBEAT;
    if (!self->dealer.link.socket) {
        enrol(self);
    } else if (self->unanswered++ >= NAMING_LEASE / NAMING_HEARTBEAT) {
        hang_up(self, fail(NCS_UNREACHABLE, "it does not answer"));
    } else {
        send_empty(self, NCS__REQUEST__BODY_PING, PING_ID);
    }
    return NCS_OK;
}

void registrar_descriptors(const registrar *self, struct pollfd *fds) {
    fds[0] = (struct pollfd){.fd = self->dealer.link.fd, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = self->dealer.loss_fd, .events = POLLIN};
}

int64_t registrar_deadline(const registrar *self) {
    return self->has_input ? 0 : self->next_at;
}

bool registrar_is_registered(const registrar *self) {
    return self->registered;
}
