/* One client's connection. */
#include "ncservice/engine/requests.h"

#include <stdlib.h>

#include "base/name.h"
#include "base/units.h"
#include "ncservice/engine/access.h"
#include "ncservice/engine/admin.h"
#include "ncservice/engine/attach.h"
#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/supplier.h"

void connection_respond(const connection *self, const Ncs__Response *response) {
    if (!self->peer) return;
    blob *frame = frame_from_response(response);
    self->engine->host.send(self->peer, frame, NULL);
    blob_release(frame);
}

void connection_answer(const connection *self, const Ncs__Request *request, ncs_status status) {
    Ncs__Response response = response_with(request->id, request->handle, status);
    if (request->id) connection_respond(self, &response);
}

static void on_silence(timer *fired) {
    connection *self = OWNER_OF(fired, connection, silence);
    engine *owner = self->engine;
    int64_t now = owner->now.steady;
    int64_t limit = clock_after(self->last_heard, owner->options.client_timeout);
    if (timer_overslept(fired, now)) limit = MAX(limit, now + SECOND);
    if (now < limit) {
        timer_set(&owner->timers, fired, limit);
        return;
    }
    failure cause = failure_keep(fail(NCS_UNREACHABLE, "it was silent for %s",
                                      format_duration(owner->options.client_timeout).text));
    TABLE_EACH (each, &self->members, member, by_handle)
        if (!each->durable) member_lapse(each, DISCARD_TIMEOUT, cause.text);
    owner->host.dismiss(
        self->peer, fail(NCS_UNREACHABLE, "the service removed this client, as %s", cause.text));
    connection_free(self);
}

static ncs_status greet(engine *owner, void *peer, const Ncs__Request *request,
                        connection **opened) {
    ncs_status status = hello_check(request, owner->options.name);
    if (!status) status = access_check_peer(owner, peer);
    if (status) return status;
    const char *host = *request->hello->host ? request->hello->host : "unknown";
    status = name_check_label("host name", host);
    if (status) return status;
    if (owner->connection_count >= owner->options.max_connections)
        return fail(NCS_LIMIT, "service \"%s\" is at its limit of %zu connections",
                    owner->options.name, owner->connection_count);
    connection *self = calloc(1, sizeof *self);
    if (self) self->host = strdup(host);
    if (!self || !self->host) {
        free(self);
        return fail_memory();
    }
    self->engine = owner;
    self->peer = peer;
    self->pid = request->hello->pid;
    self->last_heard = owner->now.steady;
    self->silence.fire = on_silence;
    timer_set(&owner->timers, &self->silence,
              clock_after(self->last_heard, owner->options.client_timeout));
    list_append(&owner->connections, &self->in_engine);
    owner->connection_count++;

    Ncs__Welcome welcome = NCS__WELCOME__INIT;
    welcome.version = PROTOCOL_VERSION;
    welcome.instance = WIRE_IDENTITY(owner->options.instance);
    welcome.client_timeout = owner->options.client_timeout;
    welcome.clock = owner->now.steady;
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, welcome, WELCOME, &welcome);
    connection_respond(self, &response);
    *opened = self;
    return NCS_OK;
}

ncs_status connection_open(engine *owner, void *peer, const blob *hello, connection **opened) {
    Ncs__Request *request = NULL;
    ncs_status status = request_unpack(hello, &request);
    if (!status) status = greet(owner, peer, request, opened);
    if (request) ncs__request__free_unpacked(request, NULL);
    return status;
}

void connection_free(connection *self) {
    self->peer = NULL;
    archive_cancel_promises(&self->engine->archives[ARCHIVE_DURABLE], self);
    while (table_count(&self->members)) member_go_away(table_first(&self->members));
    timer_cancel(&self->engine->timers, &self->silence);
    list_remove(&self->in_engine);
    self->engine->connection_count--;
    free(self->host);
    free(self);
}

static void pong(const connection *self, uint32_t id) {
    Ncs__Pong body = NCS__PONG__INIT;
    body.clock = self->engine->now.steady;
    Ncs__Response response = response_with(id, 0, NCS_OK);
    SET_RESPONSE(response, pong, PONG, &body);
    connection_respond(self, &response);
}

static ncs_status serve(connection *self, const Ncs__Request *request) {
    switch (request->body_case) {
    case NCS__REQUEST__BODY_PING:
        pong(self, request->id);
        return NCS_OK;
    case NCS__REQUEST__BODY_ATTACH:
        return attach_serve(self, request);
    case NCS__REQUEST__BODY_ADMIN:
        admin_serve(self, request);
        return NCS_OK;
    default:
        break;
    }
    /* A handle that is gone is no fault: the notice that ended it may have crossed the request. */
    member *subject = member_by_handle(self, request->handle);
    if (!request->handle)
        connection_answer(self, request,
                          fail(NCS_UNSUPPORTED, "the service knows no such request"));
    else if (!subject)
        connection_answer(self, request, fail(NCS_NOT_FOUND, "the service has no such client"));
    else if (request->body_case == NCS__REQUEST__BODY_CHECK)
        connection_answer(self, request, NCS_OK);
    else
        return subject->role->serve(subject, request);
    return NCS_OK;
}

ncs_status connection_receive(connection *self, blob *frame) {
    self->last_heard = self->engine->now.steady;
    self->frames++;
    batch_header header;
    if (batch_read_header(frame, &header)) {
        member *subject = member_by_handle(self, header.handle);
        if (!subject) return NCS_OK;
        if (subject->role != &supplier_role) return fail(NCS_PROTOCOL, "a consumer sent events");
        return supplier_receive(OWNER_OF(subject, supplier, member), frame);
    }
    Ncs__Request *request = NULL;
    if (request_unpack(frame, &request)) return NCS_NO_MEMORY;
    if (!request) return fail(NCS_PROTOCOL, "a malformed request");
    ncs_status status = serve(self, request);
    ncs__request__free_unpacked(request, NULL);
    return status;
}
