/* Keeping a service registered with the naming daemons. */
#include "naming/registrar.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "naming/registry.h"
#include "transport/advertise.h"

#define RETRY_INTERVAL (200 * MILLISECOND)
#define REFUSED_RETRY_INTERVAL (2 * SECOND)

enum { HELLO_ID = 1, ENROL_ID, PING_ID, ADVERTISE_ID };
enum { ADDRESSES_FD = REGISTRAR_FD_COUNT - 1 };

/* The registration with one daemon. */
typedef struct naming_link {
    registrar *whole;
    const registrar_options *options;
    const char *naming;
    transport_pipe *pipe; /* NULL between attempts */
    bool enrolled;        /* the registration has been sent on this pipe */
    bool registered;
    ncs_status logged; /* the failure that was logged for this outage, or NCS_OK */
    bool has_input;
    int unanswered;  /* pings */
    int64_t next_at; /* the next attempt or ping */
} naming_link;

struct registrar {
    registrar_options options;
    endpoint_list daemons;
    naming_link links[MAX_NAMING_DAEMONS];
    bool ever_registered;
    endpoint_list reached; /* `daemons`, each at the address where it last answered */
    endpoint_list advertised;
    char *others[MAX_ENDPOINTS]; /* all of `advertised` but the first */
    int addresses_fd;            /* -1 if the endpoints do not depend on the host's addresses */
};

/* One daemon */

static bool is_refusal(ncs_status status) {
    return status == NCS_DENIED || status == NCS_CONFLICT || status == NCS_BUSY;
}

static void log_failure(naming_link *self, ncs_status status) {
    const logger *log = self->options->log;
    self->logged = status;
    const char *cause = ncs_last_error();
    if (status == NCS_DENIED)
        log_write(log, NCS_LOG_ERROR,
                  "the naming daemon at %s refuses this service: %s; new clients cannot find it "
                  "until that is mended",
                  self->naming, cause);
    else if (is_refusal(status))
        log_write(log, NCS_LOG_WARNING, "the naming daemon at %s gives the name to another: %s",
                  self->naming, cause);
    else
        log_write(log, NCS_LOG_WARNING,
                  "no naming daemon at %s (%s); trying again until \"ncnaming\" runs there",
                  self->naming, cause);
}

/* Gives up this connection for the reason in the last error. The next one registers afresh. */
static void hang_up(naming_link *self, ncs_status status) {
    bool refused = is_refusal(status);
    if (!self->logged || (refused && status != self->logged)) log_failure(self, status);
    self->enrolled = self->registered = self->has_input = false;
    pipe_close(&self->pipe);
    self->next_at = clock_steady() + (refused ? REFUSED_RETRY_INTERVAL : RETRY_INTERVAL);
}

static void send_request(naming_link *self, const Ncs__Request *request) {
    if (!self->enrolled) return;
    ncs_status status = pipe_send_request(self->pipe, request);
    if (status)
        hang_up(self, status);
    else
        self->has_input = pipe_hides_input(self->pipe);
}

static void connect_to_naming(naming_link *self) {
    const registrar_options *options = self->options;
    destination naming = {.endpoint = self->naming,
                          .service = "",
                          .server_key = options->naming_key.text,
                          .own = options->key};
    self->unanswered = 0;
    ncs_status status = transport_connect(options->transports, &naming, &self->pipe);
    if (!status) status = pipe_send_hello(self->pipe, "", HELLO_ID);
    if (status)
        hang_up(self, status);
    else
        self->has_input = pipe_hides_input(self->pipe);
}

/* Chooses the endpoints afresh, and tells the daemons of a change. A daemon that does not know the
 * request refuses it, and so gets a new registration. */
static void update_endpoints(registrar *self) {
    const registrar_options *options = &self->options;
    endpoint_list chosen = *options->advertised;
    if (!chosen.count) advertise_choose(options->listening, &self->reached, &chosen);
    if (endpoint_list_equal(&chosen, &self->advertised)) return;
    /* A single endpoint that has never changed is in naming's log, and needs no line here. */
    for (size_t i = 0; i < chosen.count && chosen.count + self->advertised.count > 1; i++)
        log_write(options->log, NCS_LOG_INFO, "advertising %s (%zu of %zu)", chosen.items[i].text,
                  i + 1, chosen.count);
    self->advertised = chosen;
    Ncs__Endpoints endpoints = NCS__ENDPOINTS__INIT;
    endpoints.endpoint = self->advertised.items[0].text;
    endpoints.other_endpoints = self->others;
    endpoints.n_other_endpoints = chosen.count - 1;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.id = ADVERTISE_ID;
    SET_REQUEST(request, advertise, ADVERTISE, &endpoints);
    for (size_t i = 0; i < self->daemons.count; i++) send_request(&self->links[i], &request);
}

/* It follows the welcome, as the first endpoint depends on the address at which naming answers. */
static void enrol(naming_link *self) {
    registrar *whole = self->whole;
    if (self->pipe->address)
        whole->reached.items[self - whole->links] = endpoint_from(self->pipe->address);
    update_endpoints(whole);
    const registrar_options *options = self->options;
    buffer bindings = {0};
    options->list_channels(options->user, &bindings);
    Ncs__Registration registration = NCS__REGISTRATION__INIT;
    registration.service = WIRE_TEXT(options->service);
    registration.endpoint = whole->advertised.items[0].text;
    registration.other_endpoints = whole->others;
    registration.n_other_endpoints = whole->advertised.count - 1;
    registration.instance = WIRE_IDENTITY(options->instance);
    registration.term = options->term;
    registration.n_channels = bindings.size / sizeof(Ncs__Binding);
    registration.channels = calloc(registration.n_channels + 1, sizeof(void *));
    if (!registration.channels || bindings.failed) {
        hang_up(self, fail_memory());
    } else {
        for (size_t i = 0; i < registration.n_channels; i++)
            registration.channels[i] = (Ncs__Binding *)(void *)bindings.data + i;
        Ncs__Request request = NCS__REQUEST__INIT;
        request.id = ENROL_ID;
        SET_REQUEST(request, enrol, ENROL, &registration);
        self->enrolled = true;
        send_request(self, &request);
    }
    free(registration.channels);
    buffer_free(&bindings);
}

static void send_empty(naming_link *self, Ncs__Request__BodyCase kind, uint32_t id) {
    Ncs__Request request = request_empty(kind);
    request.id = id;
    send_request(self, &request);
}

static ncs_status take_response(naming_link *self, const Ncs__Response *response) {
    ncs_status status = response_status(response);
    if (status) return status;
    if (response->body_case == NCS__RESPONSE__BODY_CHALLENGE) {
        send_empty(self, NCS__REQUEST__BODY_DEFEND, 0);
    } else if (response->id == HELLO_ID && !self->enrolled) {
        enrol(self);
    } else if (response->id == ENROL_ID) {
        if (self->logged)
            log_write(self->options->log, NCS_LOG_INFO, "registered with naming at %s",
                      self->naming);
        self->registered = true;
        self->logged = NCS_OK;
    }
    return NCS_OK;
}

static ncs_status take_input(naming_link *self) {
    ncs_status status = NCS_OK;
    while (!status && self->pipe) {
        blob *head = NULL, *tail = NULL;
        status = pipe_receive(self->pipe, &head, &tail);
        if (!head) break;
        self->unanswered = 0;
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

/* After a failure the connection is of no more use. */
static ncs_status advance(naming_link *self, const struct pollfd *fds, int64_t now) {
    ncs_status status = fds[0].revents || self->has_input ? take_input(self) : NCS_OK;
    if (!status && fds[1].revents && self->pipe) status = pipe_check_loss(self->pipe);
    if (status || now < self->next_at) return status;
    self->next_at = now + NAMING_HEARTBEAT;
    if (!self->pipe)
        connect_to_naming(self);
    else if (self->unanswered++ >= NAMING_LEASE / NAMING_HEARTBEAT)
        return fail(NCS_UNREACHABLE, "%s", pipe_explain_silence(self->pipe));
    else
        send_empty(self, NCS__REQUEST__BODY_PING, PING_ID);
    return NCS_OK;
}

/* All of them */

ncs_status registrar_new(const registrar_options *options, registrar **made) {
    registrar *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->addresses_fd = -1;
    ncs_status status = endpoint_list_read(options->naming, false, &self->daemons);
    if (!status && !options->advertised->count)
        status = advertise_watch(options->listening, &self->addresses_fd);
    if (status) {
        registrar_free(&self);
        return status;
    }
    self->options = *options;
    self->reached = self->daemons;
    for (size_t i = 1; i < MAX_ENDPOINTS; i++) self->others[i - 1] = self->advertised.items[i].text;
    for (size_t i = 0; i < MAX_NAMING_DAEMONS; i++)
        self->links[i] = (naming_link){
            .whole = self, .options = &self->options, .naming = self->daemons.items[i].text};
    *made = self;
    return NCS_OK;
}

void registrar_free(registrar **self) {
    if (!*self) return;
    for (size_t i = 0; i < MAX_NAMING_DAEMONS; i++) pipe_close(&(*self)->links[i].pipe);
    if ((*self)->addresses_fd >= 0) close((*self)->addresses_fd);
    free(*self);
    *self = NULL;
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
    for (size_t i = 0; i < self->daemons.count; i++) send_request(&self->links[i], &request);
}

static bool others_deny(const registrar *self, const naming_link *one) {
    for (const naming_link *each = self->links; each < self->links + self->daemons.count; each++)
        if (each != one && each->logged != NCS_DENIED) return false;
    return true;
}

/* Fails if the service should stop because of what one daemon has said. When a daemon restarts,
 * another service of the same name may register there first. The other daemons refuse that service
 * at its first attempt, so this one keeps running. */
static ncs_status check_fatal(const registrar *self, const naming_link *one, ncs_status status) {
    if (status == NCS_CONFLICT && !(one->logged && registrar_is_registered(self))) return status;
    if (status == NCS_DENIED && !self->ever_registered && others_deny(self, one))
        return fail(status, "the naming daemon at %s refuses this service: %s", one->naming,
                    ncs_last_error());
    return NCS_OK;
}

ncs_status registrar_run(registrar *self, const struct pollfd *fds, int64_t now) {
    if (fds[ADDRESSES_FD].revents) {
        advertise_drain(self->addresses_fd);
        update_endpoints(self);
    }
    for (size_t i = 0; i < self->daemons.count; i++) {
        naming_link *each = &self->links[i];
        ncs_status status = advance(each, fds + 2 * i, now);
        self->ever_registered |= each->registered;
        if (!status) continue;
        if (check_fatal(self, each, status)) return status;
        hang_up(each, status);
    }
    return NCS_OK;
}

void registrar_descriptors(const registrar *self, struct pollfd *fds) {
    fds[ADDRESSES_FD] = (struct pollfd){.fd = self->addresses_fd, .events = POLLIN};
    for (size_t i = 0; i < MAX_NAMING_DAEMONS; i++) {
        const transport_pipe *each = self->links[i].pipe;
        fds[2 * i] = (struct pollfd){.fd = each ? each->input_fd : -1, .events = POLLIN};
        fds[2 * i + 1] = (struct pollfd){.fd = each ? each->loss_fd : -1, .events = POLLIN};
    }
}

int64_t registrar_deadline(const registrar *self) {
    int64_t due = NEVER;
    for (size_t i = 0; i < self->daemons.count; i++)
        due = MIN(due, self->links[i].has_input ? 0 : self->links[i].next_at);
    return due;
}

bool registrar_is_registered(const registrar *self) {
    for (size_t i = 0; i < self->daemons.count; i++)
        if (self->links[i].registered) return true;
    return false;
}
