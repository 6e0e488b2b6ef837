/* Reading a client's frames, and watching for its silence. */
#include "ncservice/engine/requests.h"

#include "base/units.h"
#include "ncservice/engine/admin.h"
#include "ncservice/engine/attach.h"
#include "ncservice/engine/core/transfer.h"
#include "ncservice/engine/pattern_requests.h"
#include "ncservice/engine/roles/supplier.h"

void requests_end(connection *gone) {
    gone->peer = NULL;
    store_writer_cancel_replies(gone);
    while (table_count(&gone->members)) member_go_away(table_first(&gone->members));
    pattern_requests_end(gone);
    transfer_end(gone);
    connection_free(gone);
}

static void on_silence(timer *fired) {
    connection *client = OWNER_OF(fired, connection, silence);
    runtime *service = client->service;
    int64_t now = service->now.steady;
    int64_t limit = clock_after(client->last_heard, service->options.client_timeout);
    if (timer_overslept(fired, now)) limit = MAX(limit, now + SECOND);
    if (now < limit) {
        timer_set(&service->timers, fired, limit);
        return;
    }
    failure cause = failure_keep(fail(NCS_UNREACHABLE, "it was silent for %s",
                                      format_duration(service->options.client_timeout).text));
    TABLE_EACH (each, &client->members, member, by_handle)
        if (!each->durable) member_lapse(each, DISCARD_TIMEOUT, cause.text);
    service->host.dismiss(
        client->peer, fail(NCS_UNREACHABLE, "the service removed this client, as %s", cause.text));
    requests_end(client);
}

static ncs_status greet(runtime *service, void *peer, const Ncs__Request *request,
                        connection **opened) {
    ncs_status status = hello_check(request, service->options.name);
    if (!status) status = connection_check_key(service, peer);
    if (status) return status;
    const char *host = *request->hello->host ? request->hello->host : "unknown";
    status = name_check_label("host name", host);
    if (status) return status;
    if (service->connection_count >= service->options.max_connections)
        return fail(NCS_LIMIT, "service \"%s\" is at its limit of %zu connections",
                    service->options.name, service->connection_count);

    connection *client = connection_new(service, peer, host, request->hello->pid);
    if (!client) return fail_memory();
    client->silence.fire = on_silence;
    runtime_set_timer(service, &client->silence, service->options.client_timeout);

    Ncs__Welcome welcome = NCS__WELCOME__INIT;
    welcome.version = PROTOCOL_VERSION;
    welcome.instance = WIRE_IDENTITY(service->options.instance);
    welcome.client_timeout = service->options.client_timeout;
    welcome.clock = service->now.steady;
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, welcome, WELCOME, &welcome);
    connection_respond(client, &response);
    *opened = client;
    return NCS_OK;
}

ncs_status requests_greet(runtime *service, void *peer, const blob *hello, connection **opened) {
    Ncs__Request *request = NULL;
    ncs_status status = request_unpack(hello, &request);
    if (!status) status = greet(service, peer, request, opened);
    if (request) ncs__request__free_unpacked(request, NULL);
    return status;
}

static void pong(const connection *client, uint32_t id) {
    Ncs__Pong body = NCS__PONG__INIT;
    body.clock = client->service->now.steady;
    Ncs__Response response = response_with(id, 0, NCS_OK);
    SET_RESPONSE(response, pong, PONG, &body);
    connection_respond(client, &response);
}

static ncs_status serve(directory *all, connection *client, const Ncs__Request *request) {
    if (pattern_requests_serve(all, client, request)) return NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_PING:
        pong(client, request->id);
        return NCS_OK;
    case NCS__REQUEST__BODY_ATTACH:
        return attach_serve(all, client, request);
    case NCS__REQUEST__BODY_ADMIN:
        admin_serve(all, client, request);
        return NCS_OK;
    case NCS__REQUEST__BODY_BACKUP:
        backup_serve(&all->backup, client, request);
        return NCS_OK;
    default:
        break;
    }
    /* A handle that is gone is no fault: the notice that ended it may have crossed the request. */
    member *subject = member_by_handle(client, request->handle);
    if (!request->handle)
        connection_answer(client, request,
                          fail(NCS_UNSUPPORTED, "the service knows no such request"));
    else if (!subject)
        connection_answer(client, request, fail(NCS_NOT_FOUND, "the service has no such client"));
    else if (request->body_case == NCS__REQUEST__BODY_CHECK)
        connection_answer(client, request, NCS_OK);
    else
        return subject->role->serve(subject, request);
    return NCS_OK;
}

void requests_note_heard(connection *from) {
    from->last_heard = from->service->now.steady;
    from->frames++;
    transfer_note_heard(from);
}

ncs_status requests_receive(directory *all, connection *from, blob *frame) {
    requests_note_heard(from);
    batch_header header;
    if (batch_read_header(frame, &header)) {
        member *subject = member_by_handle(from, header.handle);
        if (!subject) return NCS_OK;
        if (subject->role != &supplier_role) return fail(NCS_PROTOCOL, "a consumer sent events");
        from->service->batches_received++;
        from->service->bytes_received += frame->size;
        return supplier_receive(OWNER_OF(subject, supplier, member), frame);
    }
    Ncs__Request *request = NULL;
    if (request_unpack(frame, &request)) return NCS_NO_MEMORY;
    if (!request) return fail(NCS_PROTOCOL, "a malformed request");
    ncs_status status = serve(all, from, request);
    ncs__request__free_unpacked(request, NULL);
    return status;
}
