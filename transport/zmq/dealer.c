/* A client's connection to a daemon, as one ZeroMQ DEALER socket.
 *
 * The socket never reconnects, because ZeroMQ would replay its queued frames to a restarted
 * daemon. */
#include "transport/zmq/dealer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "transport/endpoint.h"
#include "transport/zmq/key_probe.h"
#include "transport/zmq/socket.h"

enum {
    /* Each comes just before the disconnection. */
    HANDSHAKE_FAILED = ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                       ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL,
    ENDINGS = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED | HANDSHAKE_FAILED,
};

typedef struct dealer {
    transport_pipe base;
    watched_socket link;
    void *context;
    key_text own_key, server_key;
    /* The endpoint if the daemon is naming, and otherwise NULL. The user configures only naming's
     * key, so only there is a failed handshake looked into, with `probe`. */
    char *naming;
    key_probe probe;
} dealer;

/* Frames */

static ncs_status send_frame(transport_pipe *base, blob *frame) {
    int error = socket_send(&((dealer *)base)->link, frame, false);
    if (error == ENOMEM) return fail_memory();
    /* With no high-water mark, this means that the connection is over. The monitor tells why. */
    if (error == EAGAIN) return NCS_OK;
    return error ? fail(NCS_UNREACHABLE, "cannot send: %s", zmq_strerror(error)) : NCS_OK;
}

static ncs_status receive(transport_pipe *base, blob **head, blob **tail) {
    const dealer *self = (dealer *)base;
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

static bool hides_input(transport_pipe *base) {
    return socket_has_input(&((dealer *)base)->link);
}

/* Why a connection ended */

static bool watch(const dealer *self, int fd) {
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(self->base.loss_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static ncs_status closed(void) {
    return fail(NCS_UNREACHABLE, "the connection was closed");
}

static ncs_status follow_probe(dealer *self) {
    while (socket_next_event(&self->link, NULL)) {
    }
    key_probe_result found = key_probe_run(&self->probe);
    bool has_key = *self->own_key.text != '\0';
    if (found == PROBE_PENDING) return NCS_OK;
    if (found == PROBE_NO_DAEMON || (found == PROBE_NO_KEYS && !has_key)) return closed();
    self->base.wrong_server_key = true;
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

static ncs_status check_loss(transport_pipe *base) {
    dealer *self = (dealer *)base;
    if (self->probe.stream.socket) return follow_probe(self);
    int event = socket_next_event(&self->link, NULL);
    if (!event) return NCS_OK;
    if (event == ZMQ_EVENT_CONNECT_RETRIED) return fail(NCS_UNREACHABLE, "nothing answers there");
    if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
        return fail(NCS_DENIED, "unknown key \"%s\": access.yaml does not list it",
                    self->own_key.text);
    bool probing = (event & HANDSHAKE_FAILED) && self->naming &&
                   !key_probe_open(&self->probe, self->context, self->naming) &&
                   watch(self, self->probe.stream.fd) && watch(self, self->probe.stream.monitor_fd);
    return probing ? follow_probe(self) : closed();
}

/* Opening and closing */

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

/* The pipe's `loss_fd` may not change, so it is an epoll set: of the monitor now, and of a key
 * probe's descriptors later. */
static ncs_status prepare_for_probe(dealer *self, const char *endpoint) {
    self->naming = strdup(endpoint);
    if (!self->naming) return fail_memory();
    self->base.loss_fd = epoll_create1(EPOLL_CLOEXEC);
    if (self->base.loss_fd >= 0 && watch(self, self->link.monitor_fd)) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot open a socket: %s", strerror(errno));
}

static void close_dealer(transport_pipe *base) {
    dealer *self = (dealer *)base;
    if (self->naming && base->loss_fd >= 0) close(base->loss_fd);
    free(self->naming);
    socket_close(&self->probe.stream);
    socket_close(&self->link);
    free(self);
}

static const pipe_ops dealer_ops = {.send = send_frame,
                                    .receive = receive,
                                    .hides_input = hides_input,
                                    .check_loss = check_loss,
                                    .close = close_dealer};

static ncs_status start(dealer *self, const destination *to) {
    ncs_status status = endpoint_check(to->endpoint, false);
    if (!status) status = socket_open(self->context, ZMQ_DEALER, ENDINGS, &self->link);
    if (status) return status;
    self->base = (transport_pipe){
        .ops = &dealer_ops, .input_fd = self->link.fd, .loss_fd = self->link.monitor_fd};
    /* Credit bounds the traffic in both directions. */
    socket_set(&self->link, ZMQ_SNDHWM, 0);
    socket_set(&self->link, ZMQ_RCVHWM, 0);
    if (!*to->service) status = prepare_for_probe(self, to->endpoint);
    if (!status && key_pair_is_set(to->own)) status = use_keys(self, to);
    return status ? status : socket_connect_once(&self->link, to->endpoint);
}

ncs_status dealer_open(void *context, const destination *to, transport_pipe **opened) {
    dealer *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->context = context;
    ncs_status status = start(self, to);
    if (status)
        close_dealer(&self->base);
    else
        *opened = &self->base;
    return status;
}
