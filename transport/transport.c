/* What is the same for all transports: choosing one, and the messages that either side sends. */
#include "transport/transport.h"

#include "base/clock.h"

/* Pipes */

ncs_status pipe_send_hello(transport_pipe *self, const char *service, uint32_t id) {
    blob *hello = frame_from_hello(service, id);
    ncs_status status = hello ? pipe_send(self, hello) : fail_memory();
    blob_release(hello);
    return status;
}

ncs_status pipe_send_request(transport_pipe *self, const Ncs__Request *request) {
    blob *frame = NULL;
    ncs_status status = request_pack(request, &frame);
    if (!status) status = pipe_send(self, frame);
    blob_release(frame);
    return status;
}

void pipe_close(transport_pipe **self) {
    if (*self) (*self)->ops->close(*self);
    *self = NULL;
}

/* Listeners */

void peer_respond(peer *to, const Ncs__Response *response) {
    blob *frame = frame_from_response(response);
    peer_send(to, frame, NULL);
    blob_release(frame);
}

static void dismiss_with(peer *to, const Ncs__Response *response) {
    blob *notice = frame_from_response(response);
    to->owner = NULL;
    to->listener->ops->dismiss(to, notice);
    blob_release(notice);
}

void peer_dismiss(peer *to, ncs_status status) {
    Ncs__Response response = response_with(0, 0, status);
    dismiss_with(to, &response);
}

void peer_refuse_user(peer *to, ncs_status status) {
    Ncs__Response response = response_with(0, 0, NCS_UNREACHABLE);
    response.user_refused = status == NCS_DENIED;
    dismiss_with(to, &response);
}

void listener_descriptors(const listener *self, struct pollfd *fds) {
    for (size_t i = 0; i < LISTENER_FD_COUNT; i++)
        fds[i] = (struct pollfd){.fd = self->fds[i], .events = POLLIN};
}

void listener_run(listener *self, const struct pollfd *fds, int64_t now) {
    if (self->ops->run) self->ops->run(self, fds, now);
}

int64_t listener_deadline(const listener *self, int64_t now) {
    return self->ops->deadline ? self->ops->deadline(self, now) : NEVER;
}

void listener_close(listener **self) {
    if (*self) (*self)->ops->close(*self);
    *self = NULL;
}

/* The chain */

ncs_status transport_connect(transport *chain, const destination *to, transport_pipe **opened) {
    ncs_status status = NCS_UNSUPPORTED;
    for (transport *each = chain; each && status == NCS_UNSUPPORTED; each = each->fallback)
        if (each->connect) status = each->connect(each, to, opened);
    return status;
}

ncs_status transport_listen(transport *chain, const listen_options *options, listener **opened) {
    ncs_status status = NCS_UNSUPPORTED;
    for (transport *each = chain; each && status == NCS_UNSUPPORTED; each = each->fallback)
        if (each->listen) status = each->listen(each, options, opened);
    return status;
}

void transport_close(transport **chain) {
    while (*chain) {
        transport *first = *chain;
        *chain = first->fallback;
        first->close(first);
    }
}
