/* The client's end of one connection to a daemon. */
#include "transport/zmq/dealer.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    /* Each comes just before the disconnection. */
    HANDSHAKE_FAILED = ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                       ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL,
    ENDINGS = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED | HANDSHAKE_FAILED,
};

static ncs_status say_hello(const dealer *self, const char *service, uint32_t id) {
    blob *hello = frame_from_hello(service, id);
    ncs_status status = hello ? dealer_send(self, hello) : fail_memory();
    blob_release(hello);
    return status;
}

static ncs_status use_keys(dealer *self, const destination *to) {
    self->own_key = to->own->public;
    self->server_key = key_from(to->server_key);
    if (!*self->server_key.text)
        return fail(NCS_PROTOCOL, "naming gave no key for service \"%s\"", to->service);
    if (socket_set_key(&self->link, ZMQ_CURVE_SERVERKEY, &self->server_key) &&
        socket_set_key(&self->link, ZMQ_CURVE_PUBLICKEY, &to->own->public) &&
        socket_set_key(&self->link, ZMQ_CURVE_SECRETKEY, &to->own->secret))
        return NCS_OK;
    return fail(NCS_SYSTEM, "cannot use the key: %s", zmq_strerror(errno));
}

static bool watch(const dealer *self, int fd) {
    return epoll_ctl(self->loss_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) ==
           0;
}

/* One descriptor stands for the monitor and for any later probe, which the caller never sees. */
static ncs_status prepare_inquiry(dealer *self, const char *endpoint) {
    self->naming = strdup(endpoint);
    if (!self->naming) return fail_memory();
    self->loss_fd = epoll_create1(EPOLL_CLOEXEC);
    if (self->loss_fd >= 0 && watch(self, self->link.monitor_fd)) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot open a socket: %s", strerror(errno));
}

ncs_status dealer_open(void *context, const destination *to, uint32_t hello_id, dealer *self) {
    *self = DEALER_CLOSED;
    self->context = context;
    ncs_status status = endpoint_check(to->endpoint, false);
    if (!status) status = socket_open(context, ZMQ_DEALER, ENDINGS, &self->link);
    if (status) return status;
    self->loss_fd = self->link.monitor_fd;
    /* Credit bounds the traffic in both directions. */
    socket_set(&self->link, ZMQ_SNDHWM, 0);
    socket_set(&self->link, ZMQ_RCVHWM, 0);
    if (!*to->service) status = prepare_inquiry(self, to->endpoint);
    if (!status && key_pair_is_set(to->own)) status = use_keys(self, to);
    if (!status) status = socket_connect_once(&self->link, to->endpoint);
    if (!status) status = say_hello(self, to->service, hello_id);
    if (status) dealer_close(self);
    return status;
}

void dealer_close(dealer *self) {
    if (self->naming && self->loss_fd >= 0) close(self->loss_fd);
    free(self->naming);
    socket_close(&self->inquiry.stream);
    socket_close(&self->link);
    *self = DEALER_CLOSED;
}

ncs_status dealer_send(const dealer *self, blob *frame) {
    int error = socket_send(&self->link, frame, false);
    if (error == ENOMEM) return fail_memory();
    /* With no high-water mark, this means that the connection is over. The monitor tells why. */
    if (error == EAGAIN) return NCS_OK;
    return error ? fail(NCS_UNREACHABLE, "cannot send: %s", zmq_strerror(error)) : NCS_OK;
}

ncs_status dealer_request(const dealer *self, const Ncs__Request *request) {
    blob *frame = NULL;
    ncs_status status = request_pack(request, &frame);
    if (!status) status = dealer_send(self, frame);
    blob_release(frame);
    return status;
}

ncs_status dealer_receive(const dealer *self, blob **head, blob **tail) {
    blob *parts[2] = {NULL, NULL};
    ncs_status status = NCS_OK;
    zmq_msg_t part;
    zmq_msg_init(&part);
    for (size_t i = 0; !status && zmq_msg_recv(&part, self->link.socket, ZMQ_DONTWAIT) >= 0; i++) {
        bool more = zmq_msg_more(&part);
        parts[i] = socket_adopt(&part);
        if (!parts[i]) status = fail_memory();
        if (!more) break;
        if (i == 1) status = fail(NCS_PROTOCOL, "the daemon sent a message of too many parts");
    }
    zmq_msg_close(&part);
    if (status) {
        blob_release(parts[0]);
        blob_release(parts[1]);
        return status;
    }
    *head = parts[0];
    *tail = parts[1];
    return NCS_OK;
}

static ncs_status closed(void) {
    return fail(NCS_UNREACHABLE, "the connection was closed");
}

static ncs_status follow_inquiry(dealer *self) {
    while (socket_next_event(&self->link, NULL)) {
    }
    probe_result found = probe_run(&self->inquiry);
    bool has_key = *self->own_key.text != '\0';
    if (found == PROBE_PENDING) return NCS_OK;
    if (found == PROBE_NO_DAEMON || (found == PROBE_NO_KEYS && !has_key)) return closed();
    self->mismatched = true;
    if (found == PROBE_NO_KEYS)
        return fail(NCS_DENIED, "it uses no keys, and this program has one; start the daemons with "
                                "--key, or leave out the keys here");
    if (!has_key)
        return fail(NCS_DENIED, "it requires a key, and this program has none; give --key and "
                                "--server-key, or set NCS_KEY and NCS_SERVER_KEY");
    return fail(NCS_DENIED,
                "wrong server key: \"%s\" is not its public key; name its own with --server-key or "
                "NCS_SERVER_KEY",
                self->server_key.text);
}

ncs_status dealer_loss(dealer *self) {
    if (self->inquiry.stream.socket) return follow_inquiry(self);
    int event = socket_next_event(&self->link, NULL);
    if (!event) return NCS_OK;
    if (event == ZMQ_EVENT_CONNECT_RETRIED) return fail(NCS_UNREACHABLE, "nothing answers there");
    if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
        return fail(NCS_DENIED, "unknown key \"%s\": access.yaml does not list it",
                    self->own_key.text);
    bool inquiring = (event & HANDSHAKE_FAILED) && self->naming &&
                     !probe_open(&self->inquiry, self->context, self->naming) &&
                     watch(self, self->inquiry.stream.fd) &&
                     watch(self, self->inquiry.stream.monitor_fd);
    return inquiring ? follow_inquiry(self) : closed();
}
