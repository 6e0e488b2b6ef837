/* Attaching a supplier or consumer to its channel's service, and again after a loss. */
#include "clients/c/core/attachment.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/name.h"
#include "cdb/channel_list.h"

#define SHORTEST_BACKOFF (20 * MILLISECOND)
#define LONGEST_BACKOFF (500 * MILLISECOND)

enum {
    CHECK_SLOTS = 10,
    /* A service that answers may still have been replaced, if it is cut off from naming. */
    PINGS_PER_NAMING_QUERY = 10,
};

static void schedule(attachment *self, int64_t delay) {
    client_set_timer(self->client, &self->timer, clock_steady() + delay);
}

/* Whether a pattern found its channel. The pattern's own attachment to the service then does the
 * checking and the logging for all such. */
static bool is_matched(const attachment *self) {
    return self->locate && !is_channel_list(self->channel);
}

/* Callbacks */

static ncs_status explain_lost_callback(const attachment *self, ncs_status status) {
    return fail(status, "out of memory: callbacks of the %s on channel \"%s\" were lost",
                self->kind->consumes ? "consumer" : "supplier", self->channel);
}

/* It leaves by breaking the connection, so that the service counts nothing as handled or given up.
 */
static void end_for_lost_callback(timer *fired) {
    attachment *self = OWNER_OF(fired, attachment, ending);
    if (self->phase == PHASE_ENDED || self->closed) return;
    if (self->connection) connection_break(self->connection, fail_memory());
    attachment_lose(self, explain_lost_callback(self, NCS_CLOSED));
}

void attachment_end_for_memory(attachment *self) {
    if (self->lost_callback) return;
    self->lost_callback = true;
    /* It ends later, as the caller may be in the middle of the events that ending would drop. */
    self->ending.fire = end_for_lost_callback;
    client_set_timer(self->client, &self->ending, clock_steady());
}

void attachment_post_callback(attachment *self, callback *draft) {
    draft->source = &self->callbacks;
    draft->about = self;
    if (!callbacks_post(&self->client->callbacks, draft)) attachment_end_for_memory(self);
}

static void run_on_state(const callback *change) {
    const attachment *self = change->about;
    self->on_state((ncs_state)change->code, self->channel, change->text, self->user);
}

void attachment_report(attachment *self, ncs_state state, const char *reason) {
    static const char *const verbs[] = {"", "is back on", "is reconnecting to", "has lost"};
    callback change = {.run = run_on_state,
                       .source = &self->callbacks,
                       .about = self,
                       .code = (int)state,
                       .text = (char *)reason};
    if (self->on_state && state == NCS_STATE_CLOSED)
        callbacks_post_last(&self->client->callbacks, &change);
    else if (self->on_state)
        attachment_post_callback(self, &change);
    else if (state == NCS_STATE_CLOSED || !is_matched(self))
        client_log(self->client, state == NCS_STATE_CONNECTED ? NCS_LOG_INFO : NCS_LOG_WARNING,
                   "%s \"%s\" %s channel \"%s\"%s%s",
                   self->kind->consumes ? "consumer" : "supplier", self->name, verbs[state],
                   self->channel, *reason ? ": " : "", reason);
}

/* Losing the channel */

static void drop_connection(attachment *self, phase next, ncs_status status) {
    self->trouble = failure_keep(status);
    self->phase = next;
    self->connection = NULL;
    list_remove(&self->in_connection);
    list_remove(&self->attaching.in_connection);
    list_remove(&self->check.in_connection);
    if (next == PHASE_ENDED) naming_query_cancel(&self->search);
    client_cancel_timer(self->client, &self->timer);
    if (self->kind->interrupted) self->kind->interrupted(self);
    attachment_wake_poller(self);
    client_broadcast(self->client);
}

static bool is_final(ncs_status status) {
    return status == NCS_CLOSED || status == NCS_DENIED;
}

static bool may_retry(const attachment *self, ncs_status status) {
    if (is_final(status)) return false;
    if (status == NCS_BUSY) return true;
    if (self->opened) return self->client->reconnect;
    if (self->locate)
        return self->client->reconnect && (status == NCS_UNREACHABLE || !is_matched(self));
    return status == NCS_UNREACHABLE && self->client->wait_ms;
}

void attachment_lose(attachment *self, ncs_status status) {
    bool was_attached = self->phase == PHASE_ATTACHED;
    ncs_status earlier = self->trouble.status;
    if (!may_retry(self, status)) {
        if (self->opened && !is_final(status))
            error_set("channel \"%s\" is lost, as reconnection is off: %s", self->channel,
                      ncs_last_error());
        drop_connection(self, PHASE_ENDED, status);
        if ((self->opened || self->locate) && !self->closed)
            attachment_report(self, NCS_STATE_CLOSED, self->trouble.text);
        return;
    }
    drop_connection(self, PHASE_BACKING_OFF, status);
    if (was_attached) {
        attachment_report(self, NCS_STATE_RECONNECTING, self->trouble.text);
        self->backoff = 0;
    } else if (status != NCS_UNREACHABLE && status != NCS_BUSY && status != earlier &&
               !self->is_opening) {
        client_log(self->client, NCS_LOG_WARNING, "cannot return to channel \"%s\" yet: %s",
                   self->channel, self->trouble.text);
    }
    schedule(self, status == NCS_BUSY ? MIN(self->backoff, 2 * SHORTEST_BACKOFF) : self->backoff);
    self->backoff = MIN(MAX(2 * self->backoff, SHORTEST_BACKOFF),
                        MIN(LONGEST_BACKOFF, self->client->check_interval));
}

/* Attaching */

static ncs_status keep_settings(attachment *self, const Ncs__ClientSettings *settings,
                                Ncs__Response **owner) {
    if (!settings) return fail(NCS_PROTOCOL, "it sent no settings");
    response_free(self->settings_owner);
    self->settings = settings;
    self->settings_owner = *owner;
    *owner = NULL;
    if (self->kind->reconfigured) self->kind->reconfigured(self);
    return NCS_OK;
}

ncs_status attachment_check_requests(const attachment *self) {
    if (self->settings->takes_requests) return NCS_OK;
    return fail(NCS_UNSUPPORTED,
                "service \"%s\" is too old for requests and responders; upgrade it", self->service);
}

/* An older service ignores the fields that it does not know, so it has attached the client. */
static void leave_older_service(attachment *self, ncs_status refusal) {
    failure cause = failure_keep(refusal);
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_DETACH);
    request.handle = self->handle;
    connection_tell(self->connection, &request);
    attachment_lose(self, failure_restore(&cause));
}

static void on_attached(call *done, ncs_status status, Ncs__Response **response) {
    attachment *self = OWNER_OF(done, attachment, attaching);
    if (status) {
        attachment_lose(self, status);
        return;
    }
    const Ncs__Attached *answer = (*response)->attached;
    status = (*response)->body_case == NCS__RESPONSE__BODY_ATTACHED
                 ? keep_settings(self, answer->settings, response)
                 : fail(NCS_PROTOCOL, "it sent a malformed answer");
    if (!status && self->kind->check_service &&
        (status = self->kind->check_service(self, answer))) {
        leave_older_service(self, status);
        return;
    }
    if (!status) {
        self->phase = PHASE_ATTACHED;
        status = self->kind->attached(self, answer, answer->session != self->session);
    }
    if (status) {
        self->phase = PHASE_ATTACHING;
        connection_break(self->connection, status);
        return;
    }
    self->session = answer->session;
    self->generation = answer->generation;
    attachment_take_mark(self, answer->mark);
    snprintf(self->marked_by, sizeof self->marked_by, "%s", self->connection->service);
    self->created = answer->created;
    if (answer->creation) {
        self->created_channel = true;
        self->is_configured = answer->creation->configured;
        snprintf(self->near.text, sizeof self->near.text, "%s", answer->creation->near);
    }
    self->trouble.status = NCS_OK;
    self->tried_last_location = false;
    self->last_heard = clock_steady();
    schedule(self, self->client->idle);
    if (self->opened) attachment_report(self, NCS_STATE_CONNECTED, "");
    self->opened = true;
    client_broadcast(self->client);
}

ncs_status attachment_send_attach(attachment *self, Ncs__Attach *attach) {
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->handle;
    SET_REQUEST(request, attach, ATTACH, attach);
    self->attaching.done = on_attached;
    return connection_call(self->connection, &self->attaching, &request);
}

static void attach_at(attachment *self, const Ncs__Location *location) {
    client_connection *service = NULL;
    ncs_status status = connection_to_service(&self->client->connections, location, &service);
    if (!status) {
        self->phase = PHASE_ATTACHING;
        self->connection = service;
        list_append(&service->attachments, &self->in_connection);
        schedule(self, self->client->check_interval);
        Ncs__Attach attach = NCS__ATTACH__INIT;
        attach.channel = self->channel;
        attach.identity = WIRE_IDENTITY(self->identity);
        attach.name = self->name;
        attach.session = self->session;
        attach.generation = self->generation;
        if (self->mark.base.descriptor && strcmp(self->marked_by, service->service) == 0)
            attach.mark = &self->mark;
        attach.attempt = ++self->attempt;
        status = self->kind->attach(self, &attach);
    }
    if (status) attachment_lose(self, status);
}

void attachment_attach_at(attachment *self, const Ncs__Location *location) {
    attach_at(self, location);
}

static void attach_at_last_location(attachment *self) {
    Ncs__Location last = *self->location;
    last.instance.len = 0; /* whichever is there now */
    self->tried_last_location = true;
    attach_at(self, &last);
}

/* Checking on a silent service */

static void on_service_checked(call *done, ncs_status status, Ncs__Response **response) {
    attachment *self = OWNER_OF(done, attachment, check);
    if (*response && status) attachment_lose(self, status);
}

static void check_with_service(attachment *self) {
    list_remove(&self->check.in_connection);
    if (self->phase != PHASE_ATTACHED) return;
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_CHECK);
    request.handle = self->handle;
    self->check.done = on_service_checked;
    connection_call(self->connection, &self->check, &request);
}

/* A channel never leaves a live service. So if naming names another service, or none, the client
 * asks its own service instead of leaving. */
static void check_against(attachment *self, const Ncs__Location *location) {
    bool same = location && strcmp(location->service, self->connection->service) == 0;
    if (same) connection_compare(self->connection, location);
    if (!same || location->created != self->created) check_with_service(self);
}

/* Locating */

/* A location with an earlier term is believed only once the later one has failed. It may be right,
 * because terms start again with a new etcd. */
static bool is_stale(const attachment *self, const Ncs__Location *location) {
    return self->opened && !self->tried_last_location && location->term &&
           location->term < self->location->term &&
           strcmp(location->service, self->location->service) == 0;
}

static void on_located(naming_query *done, ncs_status status, Ncs__Response **response) {
    attachment *self = OWNER_OF(done, attachment, search);
    bool found = !status && (*response)->body_case == NCS__RESPONSE__BODY_LOCATION;
    const Ncs__Location *location = found ? (*response)->location : NULL;
    if (self->connection) {
        check_against(self, location);
    } else if (self->locate) {
        return;
    } else if (location && !is_stale(self, location)) {
        response_free(self->location_owner);
        self->location_owner = *response;
        self->location = location;
        self->service = location->service;
        *response = NULL;
        attach_at(self, location);
    } else if (location || (!*response && self->opened && !is_final(status))) {
        attach_at_last_location(self);
    } else {
        attachment_lose(self, status ? status : fail(NCS_PROTOCOL, "naming gave no location"));
    }
}

static void ask_naming(attachment *self) {
    self->search.done = on_located;
    self->search.known = self->location;
    if (is_channel_list(self->channel))
        check_with_service(self);
    else if (!naming_query_is_pending(&self->search))
        naming_query_resolve(&self->search, self->client, self->channel);
}

static void locate(attachment *self) {
    self->phase = PHASE_LOCATING;
    ask_naming(self);
    if (self->opened) schedule(self, NAMING_SILENCE_LIMIT);
}

/* A query that is under way may hold answers that are out of date, so it starts again. */
void attachment_look_again(attachment *self) {
    naming_query_cancel(&self->search);
    if (self->connection) {
        ask_naming(self);
        return;
    }
    client_cancel_timer(self->client, &self->timer);
    self->backoff = 0;
    locate(self);
}

static void check(attachment *self) {
    const ncs_client *client = self->client;
    if (self->phase == PHASE_ATTACHED) {
        int64_t silence = self->kind->expects_traffic(self) ? clock_steady() - self->last_heard : 0;
        if (silence < client->idle) {
            schedule(self, client->idle - silence);
            return;
        }
    }
    /* Checks are rounded to a few slots in each interval. The clients of a host then ask together,
     * which costs them and naming much less. */
    int64_t step = client->check_interval / CHECK_SLOTS;
    client_set_timer(self->client, &self->timer,
                     clock_next_step(clock_steady() + client->check_interval - step, step));
    bool naming_is_silent = naming_query_is_pending(&self->search);
    /* A channel is created anew only with its service, or after a destroy that its clients are told
     * of. So one attachment's check does for all on the connection, however many there are. */
    int64_t now = clock_steady();
    if (!naming_is_silent && now < self->connection->next_check) return;
    self->connection->next_check = now + client->check_interval / 2;
    if (naming_is_silent) check_with_service(self);
    bool pinged = connection_ping(self->connection);
    if (pinged && ++self->connection->checks % PINGS_PER_NAMING_QUERY) return;
    ask_naming(self);
}

static void on_timer(timer *fired) {
    attachment *self = OWNER_OF(fired, attachment, timer);
    if (self->phase == PHASE_BACKING_OFF)
        (self->locate ? self->locate : locate)(self);
    else if (self->phase == PHASE_LOCATING)
        attach_at_last_location(self);
    else if (!is_matched(self))
        check(self);
}

/* What the service sends */

void attachment_take_mark(attachment *self, const Ncs__Mark *mark) {
    if (!mark) return;
    ncs__mark__init(&self->mark);
    self->mark.run = mark->run;
    self->mark.epoch = mark->epoch;
    self->mark.until = mark->until;
}

static attachment *find_attached(const client_connection *from, uint32_t handle) {
    const ncs_client *client = OWNER_OF(from->set, ncs_client, connections);
    attachment *found = table_find(&client->attachments, &handle, sizeof handle);
    return found && found->connection == from && found->phase == PHASE_ATTACHED ? found : NULL;
}

void attachments_on_delivery(client_connection *from, const delivery_header *header, blob *batch) {
    attachment *self = find_attached(from, header->handle);
    if (!self) return;
    self->last_heard = clock_steady();
    ncs_status status = self->kind->delivery ? self->kind->delivery(self, header, batch) : NCS_OK;
    if (status) connection_break(from, status);
}

void attachments_on_notice(client_connection *from, ncs_status status, Ncs__Response **notice) {
    attachment *self = find_attached(from, (*notice)->handle);
    if (!self) return;
    if (status) {
        attachment_lose(self, status);
        return;
    }
    self->last_heard = clock_steady();
    status = (*notice)->body_case == NCS__RESPONSE__BODY_SETTINGS
                 ? keep_settings(self, (*notice)->settings, notice)
                 : self->kind->notice(self, notice);
    if (status) connection_break(from, status);
}

void attachments_on_lost(client_connection *lost) {
    ncs_client *client = OWNER_OF(lost->set, ncs_client, connections);
    if (lost->naming)
        naming_watch_restore(&client->watches[lost->naming - client->naming.items], lost);
    for (attachment *each; (each = LIST_FRONT(&lost->attachments, attachment, in_connection));) {
        ncs_status status = failure_restore(&lost->broken);
        /* One that is still opening tries again even if the user did not ask to wait for absent
         * daemons, if the service or its successor is known to be there. NCS_BUSY has that effect.
         */
        bool follows =
            (lost->superseded || lost->is_half_open) && !each->opened && status == NCS_UNREACHABLE;
        attachment_lose(each, follows ? NCS_BUSY : status);
    }
}

void attachments_on_progress(client_connection *from, uint32_t handle) {
    const ncs_client *client = OWNER_OF(from->set, ncs_client, connections);
    attachment *self = table_find(&client->attachments, &handle, sizeof handle);
    if (self) self->last_progress = self->last_heard = clock_steady();
}

/* The service may be frozen, and have a successor. */
void attachments_on_overdue(client_connection *silent) {
    attachment *first = LIST_FRONT(&silent->attachments, attachment, in_connection);
    /* One that has no check scheduled is leaving. */
    if (first && timer_is_set(&first->timer)) ask_naming(first);
}

/* For the public calls */

ncs_status attachment_explain(const attachment *self) {
    if (self->phase == PHASE_ENDED) return fail(NCS_CLOSED, "%s", self->trouble.text);
    if (self->trouble.status)
        return fail(NCS_UNREACHABLE, "channel \"%s\" is out of reach: %s", self->channel,
                    self->trouble.text);
    if (self->connection && self->connection->pipe->delay)
        return fail(NCS_UNREACHABLE, "cannot reach service \"%s\" at %s for channel \"%s\": %s",
                    self->connection->service, self->connection->endpoint, self->channel,
                    self->connection->pipe->delay);
    if (self->connection)
        return fail(NCS_UNREACHABLE, "service \"%s\" at %s does not answer for channel \"%s\"",
                    self->connection->service, connection_endpoint(self->connection),
                    self->channel);
    if (naming_query_is_pending(&self->search))
        return naming_query_explain(&self->search, "it does not answer");
    return fail(NCS_UNREACHABLE, "channel \"%s\" has not been found yet", self->channel);
}

ncs_status attachment_await(attachment *self, const call_deadline *deadline) {
    while (self->phase != PHASE_ATTACHED) {
        ncs_status status =
            self->phase == PHASE_ENDED ? NCS_TIMEOUT : client_wait(self->client, deadline);
        if (status) return status == NCS_TIMEOUT ? attachment_explain(self) : status;
    }
    return NCS_OK;
}

void attachment_detach(attachment *self, const call_deadline *deadline, Ncs__Response **answer) {
    if (self->phase == PHASE_ENDED) return;
    /* A check that followed the request would find the handle gone, and take that for a loss. */
    client_cancel_timer(self->client, &self->timer);
    list_remove(&self->check.in_connection);
    naming_query_cancel(&self->search);
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_DETACH);
    request.handle = self->handle;
    /* A service that has left one of these unanswered is not waited for again. */
    bool asks = self->phase == PHASE_ATTACHED && !self->connection->unresponsive;
    uint64_t attempt = self->attempt;
    call_deadline limit = *deadline;
    limit.last_progress = &self->last_progress;
    ncs_status status = asks ? connection_ask(self->connection, &request, &limit, answer) : NCS_OK;
    if (status == NCS_TIMEOUT && self->connection) self->connection->unresponsive = true;
    bool sent = asks && status != NCS_NO_MEMORY;
    /* If the connection broke, it may be back on another by the time this thread runs again. */
    request.id = 0;
    if (self->connection && (!sent || self->attempt != attempt))
        connection_tell(self->connection, &request);
    if (self->phase == PHASE_ENDED) return;
    drop_connection(self, PHASE_ENDED,
                    fail(NCS_CLOSED, "the %s has left channel \"%s\"",
                         self->kind->consumes ? "consumer" : "supplier", self->channel));
}

/* Opening and closing */

void attachment_free(attachment *self) {
    table_remove(&self->client->attachments, &self->in_table);
    naming_query_cancel(&self->search);
    client_cancel_timer(self->client, &self->ending);
    self->kind->destroy(self);
    response_free(self->settings_owner);
    response_free(self->location_owner);
    free(self->callbacks.reserve);
    free(self->channel);
    free(self->name);
    free(self);
}

static void on_callbacks_drained(callback_source *drained) {
    attachment *self = OWNER_OF(drained, attachment, callbacks);
    if (!self->references) attachment_free(self);
}

ncs_status attachment_prepare_callbacks(attachment *self) {
    callback_queue *queue = &self->client->callbacks;
    return self->callbacks.reserve
               ? callbacks_start(queue)
               : callbacks_prepare(queue, &self->callbacks, on_callbacks_drained);
}

void attachment_release(attachment *self) {
    if (--self->references == 0 && !self->callbacks.queued) attachment_free(self);
}

void attachment_leave(attachment *self) {
    ncs_client *client = self->client;
    attachment_release(self);
    client_leave(client);
}

static ncs_status prepare(attachment *self, const char *channel, const char *name) {
    ncs_client *client = self->client;
    if (client->closing.begun) return fail(NCS_CLOSED, "the client was closed");
    if (!name) name = client->name;
    ncs_status status = self->locate ? channel_list_check(channel) : name_check_channel(channel);
    if (!status) status = name_check_label("client name", name);
    if (!status) status = identity_new(&self->identity);
    if (!status && (self->on_state || self->has_other_callbacks))
        status = callbacks_prepare(&client->callbacks, &self->callbacks, on_callbacks_drained);
    if (status) return status;
    self->channel = strdup(channel);
    self->name = strdup(name);
    self->handle = ++client->last_handle;
    self->timer.fire = on_timer;
    if (self->channel && self->name)
        table_add(&client->attachments, &self->in_table, self, &self->handle, sizeof self->handle);
    return table_holds(&self->in_table) ? NCS_OK : fail_memory();
}

ncs_status attachment_begin(attachment *self, const char *channel, const char *name) {
    self->references = 1;
    ncs_status status = prepare(self, channel, name);
    if (status) attachment_free(self);
    return status;
}

ncs_status attachment_open(attachment *self, const char *channel, const char *name) {
    ncs_client *client = self->client;
    ncs_status status = attachment_begin(self, channel, name);
    if (status) return status;
    call_deadline deadline = client_deadline(client, client->timeout_ms);
    deadline.last_progress = &self->last_progress;
    if (client->wait_ms)
        deadline.at = MAX(client_deadline(client, client->wait_ms).at, deadline.at);
    int64_t daemons_due = client_deadline(client, client->wait_ms).at;
    locate(self);
    while (!status && !self->opened && self->phase != PHASE_ENDED) {
        /* An answer may take the whole timeout, but absent daemons are waited for only as asked. */
        call_deadline now = deadline;
        if (self->phase == PHASE_BACKING_OFF && self->trouble.status != NCS_BUSY)
            now.at = daemons_due;
        status = client_wait(client, &now);
    }
    if (self->opened) return NCS_OK;
    if (!status) status = failure_restore(&self->trouble);
    failure cause = failure_keep(status == NCS_TIMEOUT ? attachment_explain(self) : status);
    attachment_detach(self, &deadline, NULL);
    attachment_release(self);
    return failure_restore(&cause);
}

ncs_status attachment_close(attachment *self) {
    self->closed = true;
    attachment_wake_poller(self);
    failure outcome = failure_keep(self->kind->close(self));
    call_deadline deadline = client_deadline(self->client, self->client->timeout_ms);
    callbacks_flush(&self->client->callbacks, &self->callbacks, &deadline);
    if (self->lost_callback && !outcome.status) return explain_lost_callback(self, NCS_NO_MEMORY);
    return failure_restore(&outcome);
}

ncs_status attachment_give_up(attachment *self, ncs_status status) {
    failure cause = failure_keep(status);
    if (!self->closed) attachment_close(self);
    attachment_release(self);
    return failure_restore(&cause);
}

ncs_status attachment_close_handle(attachment *self) {
    failure outcome = failure_keep(NCS_OK);
    attachment_enter(self);
    /* If ncs_client_close got here first, the memory is freed with the client. */
    if (!self->closed) {
        ncs_status status = attachment_close(self);
        if (status) outcome = failure_keep(status);
        self->references--;
    }
    attachment_leave(self);
    return failure_restore(&outcome);
}
