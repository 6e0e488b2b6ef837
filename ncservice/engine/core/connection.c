/* Making connections, sending responses on them, and looking their keys up in access.yaml. */
#include "ncservice/engine/core/connection.h"

#include <stdlib.h>
#include <string.h>

connection *connection_new(runtime *service, void *peer, const char *host, uint32_t pid) {
    connection *self = calloc(1, sizeof *self);
    if (self) self->host = strdup(host);
    if (!self || !self->host) {
        free(self);
        return NULL;
    }
    self->service = service;
    self->peer = peer;
    self->pid = pid;
    self->serial = ++service->last_connection;
    self->last_heard = service->now.steady;
    list_init(&self->deferred_replies);
    list_init(&self->patterns);
    list_init(&self->transfer.waiters);
    list_append(&service->connections, &self->in_runtime);
    service->connection_count++;
    return self;
}

void connection_free(connection *self) {
    timer_cancel(&self->service->timers, &self->silence);
    list_remove(&self->in_runtime);
    self->service->connection_count--;
    free(self->host);
    free(self);
}

connection *connection_find(const runtime *service, uint64_t serial) {
    LIST_EACH (each, &service->connections, connection, in_runtime)
        if (each->serial == serial) return each;
    return NULL;
}

void connection_respond(const connection *self, const Ncs__Response *response) {
    if (!self->peer) return;
    blob *frame = frame_from_response(response);
    connection_send(self, frame, NULL);
    blob_release(frame);
}

void connection_challenge(const connection *self) {
    Ncs__Empty empty = NCS__EMPTY__INIT;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, challenge, CHALLENGE, &empty);
    connection_respond(self, &notice);
}

void connection_answer(const connection *self, const Ncs__Request *request, ncs_status status) {
    Ncs__Response response = response_with(request->id, request->handle, status);
    if (request->id) connection_respond(self, &response);
}

static const char *key_of(const runtime *service, void *peer) {
    return service->host.peer_key ? service->host.peer_key(peer) : NULL;
}

const char *connection_key(const connection *self) {
    return key_of(self->service, self->peer);
}

ncs_status connection_check_key(const runtime *service, void *peer) {
    const char *key = key_of(service, peer);
    if (cdb_key_name(service->tree, key)) return NCS_OK;
    return fail(NCS_DENIED, "key %s is not listed in access.yaml", key);
}

ncs_status connection_check_right(const connection *self, right rights, const char *name) {
    return cdb_check_right(self->service->tree, key_of(self->service, self->peer), rights, name);
}
