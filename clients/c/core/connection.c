/* Opens a client's connections to the daemons, sends and reads their frames, matches answers to
 * requests, and keeps the heartbeat. */
#include "clients/c/core/connection.h"

#include <stdlib.h>

#include "base/name.h"
#include "clients/c/core/local_broker.h"

enum {
    /* The reading thread gives up the lock after this many, so that callers get their turn. */
    MESSAGES_PER_RUN = 64,
    /* Silence is counted in heartbeats and not in time, so that a client that was itself stopped
     * does not take the daemon for dead. */
    HEARTBEATS_PER_TIMEOUT = 4,
};

/* The silence that ends a connection to naming, or to a service that has not told its timeout yet.
 */
#define ANSWER_TIMEOUT (10 * SECOND)

/* The silence after which a second connection is tried. The verdict then comes within a call's
 * default timeout. A service gets longer, as it may be busy and has many clients. */
#define NAMING_SUSPECT_AFTER (2 * SECOND)
#define SERVICE_SUSPECT_AFTER (3 * SECOND)

/* A ping that is answered this soon gives a good measure of the clocks' offset. */
#define PROMPT_ANSWER (20 * MILLISECOND)

void response_free(Ncs__Response *response) {
    if (response) ncs__response__free_unpacked(response, NULL);
}

const char *connection_endpoint(const client_connection *self) {
    return self->pipe->address ? self->pipe->address : self->endpoint;
}

/* Puts the service's name around the cause in the last error. A naming query does that for naming.
 */
static void name_service_in_error(const client_connection *self, ncs_status status) {
    if (self->naming) return;
    if (endpoint_is_local(self->endpoint))
        error_set("cannot reach the local channels: %s", ncs_last_error());
    else
        error_set(status == NCS_DENIED ? "service \"%s\" at %s denies access: %s"
                                       : "cannot reach service \"%s\" at %s: %s",
                  self->service, connection_endpoint(self), ncs_last_error());
}

void connection_break(client_connection *self, ncs_status status) {
    if (self->broken.status) return;
    /* A daemon that fails outright may be back at any time, and is then worth waiting for. */
    if (self->naming && self->silent_heartbeats <= HEARTBEATS_PER_TIMEOUT)
        self->naming->silent_since = 0;
    name_service_in_error(self, status);
    self->broken = failure_keep(status);
    io_loop_wake(self->set->loop);
}

/* Sending */

/* A send may swallow the descriptor's signal that there is input. */
static void after_send(client_connection *self) {
    if (self->has_input || !pipe_hides_input(self->pipe)) return;
    self->has_input = true;
    io_loop_wake(self->set->loop);
}

void connection_send(client_connection *self, blob *frame) {
    if (self->broken.status) return;
    ncs_status status = pipe_send(self->pipe, frame);
    if (status) connection_break(self, status);
    after_send(self);
}

void connection_tell(client_connection *self, const Ncs__Request *request) {
    if (self->broken.status) return;
    ncs_status status = pipe_send_request(self->pipe, request);
    if (status) connection_break(self, status);
    after_send(self);
}

/* Under a short client timeout, the verdict must come before the service gives the client up. */
static int64_t suspect_after(const client_connection *self) {
    if (self->naming) return NAMING_SUSPECT_AFTER;
    return MIN(SERVICE_SUSPECT_AFTER, MAX(self->heartbeat_interval * 3 / 4, SECOND));
}

static void expect_answer(client_connection *self, call *pending) {
    list_remove(&pending->in_connection);
    do pending->id = ++self->set->last_request;
    while (!pending->id);
    list_append(&self->calls, &pending->in_connection);
    /* Where messages travel whole, a large one on a slow link looks like silence. */
    if (self->pipe && pipe_shows_progress(self->pipe))
        half_open_begin(&self->half_open, suspect_after(self));
    if (!timer_is_set(&self->heartbeat))
        io_loop_set_timer(self->set->loop, &self->heartbeat,
                          clock_steady() + self->heartbeat_interval);
}

ncs_status connection_call(client_connection *self, call *pending, Ncs__Request *request) {
    expect_answer(self, pending);
    request->id = pending->id;
    ncs_status status = self->broken.status ? NCS_OK : pipe_send_request(self->pipe, request);
    after_send(self);
    if (status == NCS_UNREACHABLE) {
        connection_break(self, status);
        return NCS_OK;
    }
    if (status) list_remove(&pending->in_connection);
    return status;
}

typedef struct blocking_call {
    call call;
    client_sync *sync;
    bool answered;
    failure outcome;
    Ncs__Response *response;
} blocking_call;

static void on_answer(call *done, ncs_status status, Ncs__Response **response) {
    blocking_call *self = OWNER_OF(done, blocking_call, call);
    self->answered = true;
    self->outcome = failure_keep(status);
    self->response = *response;
    *response = NULL;
    sync_broadcast(self->sync);
}

ncs_status connection_ask(client_connection *self, Ncs__Request *request,
                          const call_deadline *deadline, Ncs__Response **response) {
    blocking_call asked = {.call.done = on_answer, .sync = self->set->sync};
    ncs_status status = connection_call(self, &asked.call, request);
    call_deadline limit = *deadline;
    if (!request->handle) limit.last_progress = &self->set->last_progress;
    while (!status && !asked.answered) status = sync_wait(asked.sync, &limit);
    /* Unanswered means still on the connection's list, so the connection is still there. */
    list_remove(&asked.call.in_connection);
    if (status == NCS_TIMEOUT) {
        error_set("no answer %s", ncs_last_error());
        if (self->pipe->delay) error_set("%s: %s", ncs_last_error(), self->pipe->delay);
        name_service_in_error(self, status);
    }
    if (!status && asked.outcome.status) status = failure_restore(&asked.outcome);
    if (!status && response)
        *response = asked.response;
    else
        response_free(asked.response);
    return status;
}

/* Heartbeats */

static int64_t offset_from(const client_connection *self, int64_t service_clock, int64_t now) {
    return self->pipe->ops->in_process ? 0 : now - MAX(service_clock, 0);
}

static void bound_clocks(client_connection *self, int64_t asked, int64_t service_clock) {
    if (!self->pipe->ops->in_process)
        clock_bounds_measure(&self->clocks, asked, service_clock, clock_steady());
}

static void on_pong(call *done, ncs_status status, Ncs__Response **response) {
    client_connection *self = OWNER_OF(done, client_connection, ping);
    if (status || (*response)->body_case != NCS__RESPONSE__BODY_PONG) return;
    bound_clocks(self, self->pinged_at, (*response)->pong->clock);
    /* An answer that was held up overstates the offset, so a slow one may only lower it. */
    int64_t now = clock_steady(), offset = offset_from(self, (*response)->pong->clock, now);
    if (offset < self->clock_offset || now - self->pinged_at < PROMPT_ANSWER)
        self->clock_offset = offset;
}

static void send_ping(client_connection *self) {
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_PING);
    self->pinged_at = clock_steady();
    connection_call(self, &self->ping, &request);
}

void connection_refresh_clocks(client_connection *self) {
    const clock_bounds *known = &self->clocks;
    if (!known->measured || list_is_linked(&self->ping.in_connection)) return;
    if (known->most - known->least > PROMPT_ANSWER || clock_steady() - known->measured > SECOND)
        send_ping(self);
}

bool connection_ping(client_connection *self) {
    if (!pipe_shows_progress(self->pipe) || half_open_is_checking(&self->half_open)) return false;
    /* It does for the next heartbeat too. */
    timer_set(&self->set->loop->timers, &self->heartbeat,
              clock_steady() + self->heartbeat_interval);
    self->silent_heartbeats = 1;
    send_ping(self);
    return true;
}

static void on_heartbeat(timer *fired) {
    client_connection *self = OWNER_OF(fired, client_connection, heartbeat);
    /* Naming does not mind a silent client, so it is watched only while it owes an answer. */
    if (self->naming && !self->naming->silent_since && list_is_empty(&self->calls)) return;
    if (self->silent_heartbeats++ >= HEARTBEATS_PER_TIMEOUT) {
        connection_break(self, fail(NCS_UNREACHABLE, "%s", pipe_explain_silence(self->pipe)));
        return;
    }
    timer_set(&self->set->loop->timers, fired, clock_steady() + self->heartbeat_interval);
    if (*self->service) send_ping(self);
}

static user_standing *standing_with(const client_connection *self) {
    return self->naming ? &self->set->with_naming : &self->set->with_services;
}

static void on_welcome(call *done, ncs_status status, Ncs__Response **response) {
    client_connection *self = OWNER_OF(done, client_connection, hello);
    if (!status) *standing_with(self) = USER_LET_IN;
    if (status || !*self->service || (*response)->body_case != NCS__RESPONSE__BODY_WELCOME) return;
    const Ncs__Welcome *welcome = (*response)->welcome;
    identity_read(&self->instance, welcome->instance.data, welcome->instance.len);
    self->clock_offset = offset_from(self, welcome->clock, clock_steady());
    bound_clocks(self, self->opened_at, welcome->clock);
    self->heartbeat_interval = MAX(welcome->client_timeout / HEARTBEATS_PER_TIMEOUT, MILLISECOND);
    timer_set(&self->set->loop->timers, &self->heartbeat,
              clock_steady() + self->heartbeat_interval);
}

/* Half-open connections */

static ncs_status connect_pipe(const client_connection *self, transport_pipe **opened) {
    const connection_set *set = self->set;
    const Ncs__Location *to = self->location;
    destination daemon = {.endpoint = to->endpoint,
                          .others = to->other_endpoints,
                          .other_count = to->n_other_endpoints,
                          .service = to->service,
                          .instance = to->instance,
                          .server_key = *to->service ? to->key : set->naming_key.text,
                          .own = &set->key};
    ncs_status status = transport_connect(set->transports, &daemon, opened);
    return status ? status : pipe_send_hello(*opened, self->service, self->hello.id);
}

/* A service may rightly put off any answer but that to a ping. */
static void on_overdue(half_open_check *check) {
    client_connection *self = OWNER_OF(check, client_connection, half_open);
    if (list_is_linked(&self->ping.in_connection))
        self->set->events->on_overdue(self);
    else if (!self->naming)
        send_ping(self);
}

static void connect_again(half_open_check *check, transport_pipe **opened) {
    const client_connection *self = OWNER_OF(check, client_connection, half_open);
    if (connect_pipe(self, opened)) pipe_close(opened);
}

static void on_half_open(half_open_check *check) {
    client_connection *self = OWNER_OF(check, client_connection, half_open);
    self->is_half_open = true;
    if (self->naming) self->naming->was_half_open = true;
    connection_break(self, fail(NCS_UNREACHABLE, "the network has dropped the connection"));
}

static const half_open_events half_open_handlers = {on_overdue, connect_again, on_half_open};

/* Opening and closing */

static void free_connection(client_connection *self) {
    io_loop *loop = self->set->loop;
    if (self->pipe) io_loop_unwatch(loop, self->pipe->input_fd);
    if (self->pipe && self->pipe->loss_fd >= 0) io_loop_unwatch(loop, self->pipe->loss_fd);
    pipe_close(&self->pipe);
    timer_cancel(&loop->timers, &self->heartbeat);
    half_open_end(&self->half_open);
    list_remove(&self->in_client);
    if (self->location) ncs__location__free_unpacked(self->location, NULL);
    free(self);
}

/* NULL when out of memory. */
static Ncs__Location *copy_location(const Ncs__Location *location) {
    blob *packed = blob_new(ncs__location__get_packed_size(location));
    if (!packed) return NULL;
    ncs__location__pack(location, packed->data);
    Ncs__Location *copy = ncs__location__unpack(NULL, packed->size, packed->data);
    blob_release(packed);
    return copy;
}

static ncs_status open_pipe(client_connection *self) {
    const connection_set *set = self->set;
    ncs_status status = connect_pipe(self, &self->pipe);
    if (!status) status = io_loop_watch(set->loop, self->pipe->input_fd);
    if (!status && self->pipe->loss_fd >= 0) status = io_loop_watch(set->loop, self->pipe->loss_fd);
    return status;
}

static ncs_status open_connection(connection_set *set, const Ncs__Location *to,
                                  client_connection **opened) {
    if (set->sync->stopped) return fail(NCS_CLOSED, "the client was closed");
    client_connection *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->set = set;
    self->location = copy_location(to);
    self->service = self->location ? self->location->service : NULL;
    self->endpoint = self->location ? self->location->endpoint : NULL;
    self->hello.done = on_welcome;
    self->opened_at = clock_steady();
    self->ping.done = on_pong;
    self->heartbeat.fire = on_heartbeat;
    self->heartbeat_interval = ANSWER_TIMEOUT / HEARTBEATS_PER_TIMEOUT;
    self->half_open = (half_open_check){.events = &half_open_handlers, .loop = set->loop};
    list_init(&self->calls);
    list_init(&self->attachments);
    expect_answer(self, &self->hello);
    ncs_status status = self->location ? NCS_OK : fail_memory();
    if (!status) status = open_pipe(self);
    if (status) {
        free_connection(self);
        return status;
    }
    list_append(&set->all, &self->in_client);
    after_send(self);
    *opened = self;
    return NCS_OK;
}

Ncs__Location location_of_registration(const Ncs__Registration *service) {
    Ncs__Location location = NCS__LOCATION__INIT;
    location.service = service->service;
    location.endpoint = service->endpoint;
    location.other_endpoints = service->other_endpoints;
    location.n_other_endpoints = service->n_other_endpoints;
    location.instance = service->instance;
    location.key = service->key;
    location.term = service->term;
    return location;
}

bool location_succeeds(const Ncs__Location *next, const Ncs__Location *known) {
    return known && known->term && next->term > known->term &&
           strcmp(next->service, known->service) == 0;
}

ncs_status connection_to_naming(connection_set *set, naming_daemon *which,
                                client_connection **found) {
    LIST_EACH (each, &set->all, client_connection, in_client) {
        *found = each;
        if (!each->broken.status && each->naming == which) return NCS_OK;
    }
    Ncs__Location naming = NCS__LOCATION__INIT;
    naming.endpoint = which->endpoint;
    ncs_status status = open_connection(set, &naming, found);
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

ncs_status connection_to_service(connection_set *set, const Ncs__Location *location,
                                 client_connection **found) {
    if (!*location->service) return fail(NCS_PROTOCOL, "naming gave a location with no service");
    LIST_EACH (each, &set->all, client_connection, in_client) {
        if (strcmp(each->service, location->service) != 0) continue;
        connection_compare(each, location);
        *found = each;
        if (!each->broken.status) return NCS_OK;
    }
    ncs_status status = open_connection(set, location, found);
    if (status) return status;
    identity_read(&(*found)->instance, location->instance.data, location->instance.len);
    (*found)->term = location->term;
    return NCS_OK;
}

const char *connections_naming_delay(const connection_set *set, const naming_daemon *which) {
    LIST_EACH (each, &set->all, client_connection, in_client)
        if (!each->broken.status && each->naming == which) return each->pipe->delay;
    return NULL;
}

bool connections_reach(const connection_set *set, ProtobufCBinaryData instance) {
    identity wanted;
    if (!identity_read(&wanted, instance.data, instance.len)) return false;
    LIST_EACH (each, &set->all, client_connection, in_client)
        if (!each->broken.status && identity_equal(&each->instance, &wanted)) return true;
    return false;
}

static void end_connection(client_connection *self) {
    self->set->events->on_lost(self);
    for (call *each; (each = LIST_POP(&self->calls, call, in_connection));) {
        Ncs__Response *none = NULL;
        each->done(each, failure_restore(&self->broken), &none);
    }
    if (self->naming) self->naming->was_half_open = false;
    free_connection(self);
}

void connections_close(connection_set *set) {
    LIST_EACH (each, &set->all, client_connection, in_client) {
        each->broken = failure_keep(fail(NCS_CLOSED, "the client was closed"));
        end_connection(each);
    }
}

/* Receiving */

/* For a program that was let in before, the refusal of its user is an outage that an operator can
 * mend. As NCS_DENIED it would end every supplier and consumer, with their events. */
static ncs_status judge_refusal(const client_connection *self) {
    user_standing *standing = standing_with(self);
    if (*standing == USER_NEW) return NCS_DENIED;
    if (*standing == USER_LET_IN)
        callbacks_log(self->set->callbacks, NCS_LOG_WARNING,
                      "the daemon at %s now refuses this program, which keeps trying: %s",
                      self->endpoint, ncs_last_error());
    *standing = USER_SHUT_OUT;
    return NCS_UNREACHABLE;
}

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
        self->set->events->on_notice(self, status, response);
    } else if (status) {
        connection_break(self, (*response)->user_refused ? judge_refusal(self) : status);
    } else if ((*response)->body_case == NCS__RESPONSE__BODY_CHALLENGE) {
        Ncs__Request alive = request_empty(NCS__REQUEST__BODY_PING);
        connection_tell(self, &alive);
    } else if ((*response)->body_case == NCS__RESPONSE__BODY_REGISTERED && self->naming) {
        self->set->events->on_registered(self->set, (*response)->registered);
    }
}

static void take_message(client_connection *self, const blob *head, blob *tail) {
    delivery_header delivery;
    if (tail && delivery_read_header(head, &delivery)) {
        self->set->events->on_delivery(self, &delivery, tail);
        return;
    }
    uint32_t handle = 0;
    if (frame_is_progress(head, &handle)) {
        if (handle)
            self->set->events->on_progress(self, handle);
        else
            self->set->last_progress = clock_steady();
        return;
    }
    ncs_log_level level = NCS_LOG_INFO;
    const char *line = self->pipe->ops->in_process ? local_broker_read_log(head, &level) : NULL;
    if (line) {
        callbacks_log(self->set->callbacks, level, "local service: %s", line);
    } else if (!frame_is_sign_of_life(head)) {
        Ncs__Response *response = frame_to_response(head);
        if (response)
            take_response(self, &response);
        else
            connection_break(self, fail(NCS_PROTOCOL, "it sent a malformed message"));
        response_free(response);
    }
}

static void note_heard(client_connection *self) {
    self->silent_heartbeats = 0;
    self->unresponsive = false;
    half_open_end(&self->half_open);
    if (!self->naming) return;
    self->naming->silent_since = 0;
    self->naming->key_change_logged = false;
    self->set->naming_heard = true;
}

/* A naming daemon that comes back with another key, or none, is an outage that its operator can
 * mend. As NCS_DENIED it would end every supplier and consumer that asked it. */
static ncs_status judge_loss(client_connection *self, ncs_status status) {
    if (!self->naming || !self->pipe->wrong_server_key || !self->set->naming_heard) return status;
    if (!self->naming->key_change_logged)
        callbacks_log(self->set->callbacks, NCS_LOG_WARNING,
                      "the naming daemon at %s has changed: %s", self->naming->endpoint,
                      ncs_last_error());
    self->naming->key_change_logged = true;
    return NCS_UNREACHABLE;
}

static void receive(client_connection *self) {
    for (int i = 0; i < MESSAGES_PER_RUN && !self->broken.status; i++) {
        blob *head = NULL, *tail = NULL;
        ncs_status status = pipe_receive(self->pipe, &head, &tail);
        if (status) connection_break(self, judge_loss(self, status));
        self->has_input = head != NULL;
        if (!head) return;
        note_heard(self);
        take_message(self, head, tail);
        blob_release(head);
        blob_release(tail);
    }
}

void connections_poll(connection_set *set) {
    int fds[IO_LOOP_MAX_READY];
    size_t count = io_loop_ready(set->loop, fds);
    for (size_t i = 0; i < count; i++) {
        LIST_EACH (each, &set->all, client_connection, in_client) {
            each->has_input |= fds[i] == each->pipe->input_fd;
            each->may_be_lost |= fds[i] == each->pipe->loss_fd;
        }
    }
}

void connections_run(connection_set *set) {
    LIST_EACH (each, &set->all, client_connection, in_client) {
        if (each->has_input || each->may_be_lost) receive(each);
        /* What arrived before the end is read before the end is acted on. */
        if (each->may_be_lost && !each->has_input) {
            ncs_status loss = judge_loss(each, pipe_check_loss(each->pipe));
            if (loss) connection_break(each, loss);
            each->may_be_lost = false;
        }
        if (each->broken.status) end_connection(each);
    }
}

bool connections_have_work(const connection_set *set) {
    LIST_EACH (each, &set->all, client_connection, in_client)
        if (each->has_input || each->may_be_lost || each->broken.status) return true;
    return false;
}
