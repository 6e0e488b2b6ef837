/* What is the same for all transports: choosing one, and the messages that either side sends. */
#include "transport/transport.h"

#include "base/clock.h"
#include "transport/pieces/multiplexer.h"

enum {
    LARGEST_HELLO = 4096,
    /* What a peer may leave unread beyond its deliveries in flight: large answers, and deliveries
     * that it has acknowledged or given up. */
    UNREAD_MAX_BYTES = 64 * 1024 * 1024,
};

/* Pipes */

static ncs_status output_to_pipe(void *user, blob *head, blob *tail) {
    transport_pipe *self = user;
    (void)tail;
    return self->ops->send(self, head);
}

ncs_status pipe_send(transport_pipe *self, blob *frame) {
    return self->pieces ? multiplexer_send(self->pieces, (message_parts){frame, NULL})
                        : self->ops->send(self, frame);
}

ncs_status pipe_receive(transport_pipe *self, blob **head, blob **tail) {
    if (!self->pieces) return self->ops->receive(self, head, tail);
    message_parts arrived = {NULL, NULL}, whole = {NULL, NULL};
    ncs_status status = self->ops->receive(self, &arrived.head, &arrived.tail);
    if (!status && arrived.head) status = multiplexer_receive(self->pieces, arrived, &whole);
    if (!status && arrived.head && !whole.head) whole.head = blob_retain(arrived.head);
    message_release(arrived);
    *head = whole.head;
    *tail = whole.tail;
    return status;
}

bool pipe_shows_progress(const transport_pipe *self) {
    if (self->pieces) return multiplexer_is_agreed(self->pieces);
    return self->ops->sends_whole && !self->ops->in_process;
}

ncs_status pipe_send_hello(transport_pipe *self, const char *service, uint32_t id) {
    if (!self->ops->sends_whole) {
        self->pieces = multiplexer_for_client(output_to_pipe, self);
        if (!self->pieces) return fail_memory();
    }
    blob *hello = frame_from_hello(service, id, self->pieces ? REASSEMBLY_LIMIT : 0);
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
    if (*self) multiplexer_free(&(*self)->pieces);
    if (*self) (*self)->ops->close(*self);
    *self = NULL;
}

/* Listeners */

static ncs_status output_to_peer(void *user, blob *head, blob *tail) {
    peer *to = user;
    to->listener->ops->send(to, head, tail);
    return NCS_OK;
}

void peer_send(peer *to, blob *head, blob *tail) {
    if (head) to->largest_sent = MAX(to->largest_sent, message_size((message_parts){head, tail}));
    if (!to->pieces || !head)
        output_to_peer(to, head, tail);
    else if (multiplexer_send(to->pieces, (message_parts){head, tail}))
        output_to_peer(to, NULL, NULL);
}

/* If this fails for want of memory, messages travel whole. */
static void agree_on_pieces(peer *from, const blob *first) {
    Ncs__Request *request = first->size <= LARGEST_HELLO ? frame_to_request(first) : NULL;
    if (!request) return;
    if (request->body_case == NCS__REQUEST__BODY_HELLO && request->hello->reassembly_limit)
        from->pieces =
            multiplexer_for_daemon(output_to_peer, from, request->hello->reassembly_limit);
    ncs__request__free_unpacked(request, NULL);
}

void peer_receive(peer *from, blob *frame) {
    const listener_events *events = &from->listener->options.events;
    if (!from->pieces) {
        if (!from->owner) agree_on_pieces(from, frame);
        events->on_frame(events->user, from, frame);
        return;
    }
    message_parts whole;
    multiplexer_set_largest(from->pieces, peer_largest_frame(from));
    ncs_status status = multiplexer_receive(from->pieces, (message_parts){frame, NULL}, &whole);
    if (status == NCS_NO_MEMORY)
        output_to_peer(from, NULL, NULL);
    else if (status || whole.tail) /* the daemon refuses the frame, as it does all garbage */
        events->on_frame(events->user, from, frame);
    else if (whole.head)
        events->on_frame(events->user, from, whole.head);
    else if (from->owner && events->on_progress)
        events->on_progress(events->user, from->owner);
    message_release(whole);
}

size_t peer_waiting_bytes(const peer *self) {
    return self->pieces ? multiplexer_waiting(self->pieces) : 0;
}

void peer_finish(peer *self) {
    multiplexer_free(&self->pieces);
}

size_t peer_largest_frame(const peer *self) {
    const listener_events *events = &self->listener->options.events;
    size_t credit = self->owner && events->largest_credit ? events->largest_credit(self->owner) : 0;
    return MAX(credit, (size_t)FRAME_MAX_SIZE);
}

/* One large event alone, as in a list of dead letters, may be more than the usual limit. */
bool peer_leaves_too_much_unread(const peer *self, uint64_t unread) {
    const listener_events *events = &self->listener->options.events;
    uint64_t limit =
        UNREAD_MAX_BYTES + self->largest_sent - MIN(self->largest_sent, FRAME_MAX_SIZE);
    return unread > limit &&
           (!self->owner || !events->in_flight || unread - limit > events->in_flight(self->owner));
}

void peer_drop_for_overrun(peer *self) {
    error_set("the client does not read what it is sent, or the daemon is out of memory");
    log_write(self->listener->options.log, NCS_LOG_WARNING, "dropped a client: %s",
              ncs_last_error());
    peer_dismiss(self, NCS_UNREACHABLE);
}

void peer_respond(peer *to, const Ncs__Response *response) {
    blob *frame = frame_from_response(response);
    peer_send(to, frame, NULL);
    blob_release(frame);
}

static void dismiss_with(peer *to, const Ncs__Response *response) {
    blob *notice = frame_from_response(response);
    to->owner = NULL;
    peer_finish(to);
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
