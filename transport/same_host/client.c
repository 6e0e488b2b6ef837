/* A client's connection to a service on its own host. */
#include "transport/same_host/client.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "transport/same_host/address.h"
#include "transport/same_host/fallback.h"
#include "transport/same_host/owner.h"
#include "transport/same_host/proof.h"
#include "transport/same_host/stream.h"

enum {
    FAILURES_KEPT = 32,
    /* A refusal may be read together with the service's proof. */
    LARGEST_BEFORE_PROOF = 4096,
};

typedef struct same_host {
    transport base;
    identity failed[FAILURES_KEPT]; /* the latest instances with which a handshake has failed */
    size_t failures;
} same_host;

/* Its `input_fd` is an epoll set, so that room for unsent frames wakes the reader too. */
typedef struct same_host_pipe {
    transport_pipe base;
    stream link;
    shared_pool mappings;

    /* With keys, until the service has proved its own. `fallback` stays if it never does. */
    same_host *transport;
    handshake handshake;
    bool has_answered;
    fallback *fallback;
} same_host_pipe;

static stream *stream_of(transport_pipe *base) {
    return &((same_host_pipe *)base)->link;
}

static ncs_status send_frame(transport_pipe *base, blob *frame) {
    return stream_send(stream_of(base), frame, NULL);
}

static ncs_status receive(transport_pipe *base, blob **head, blob **tail) {
    /* Heartbeats bring the reader here often enough. */
    shared_pool *mappings = stream_of(base)->mappings;
    if (mappings->count) shared_pool_trim(mappings, clock_steady());
    ncs_status status = stream_receive(stream_of(base), head, tail);
    if (!status && list_is_empty(&stream_of(base)->arrived)) stream_flush(stream_of(base));
    return status;
}

static void close_pipe(transport_pipe *base) {
    shared_pool_clear(&((same_host_pipe *)base)->mappings);
    if (stream_of(base)->fd >= 0) stream_close(stream_of(base));
    fallback_free(&((same_host_pipe *)base)->fallback);
    if (base->input_fd >= 0) close(base->input_fd);
    free(base);
}

static const pipe_ops same_host_ops = {
    .send = send_frame, .receive = receive, .close = close_pipe, .sends_whole = true};

/* After a handshake that has failed */

static ncs_status send_to_fallback(transport_pipe *base, blob *frame) {
    return fallback_send(((same_host_pipe *)base)->fallback, frame);
}

static ncs_status receive_from_fallback(transport_pipe *base, blob **head, blob **tail) {
    return fallback_receive(((same_host_pipe *)base)->fallback, head, tail);
}

static bool hides_input(transport_pipe *base) {
    return fallback_hides_input(((same_host_pipe *)base)->fallback);
}

static const pipe_ops fallback_ops = {.send = send_to_fallback,
                                      .receive = receive_from_fallback,
                                      .hides_input = hides_input,
                                      .close = close_pipe};

static ncs_status fall_back(same_host_pipe *self) {
    same_host *owner = self->transport;
    owner->failed[owner->failures++ % FAILURES_KEPT] = self->handshake.covered.instance;
    stream_close(&self->link);
    self->link.fd = -1;
    self->base.ops = &fallback_ops;
    return fallback_start(self->fallback, owner->base.fallback);
}

/* The handshake */

static bool answer_challenge(same_host_pipe *self, const blob *challenge) {
    blob *proof =
        handshake_prove_client(&self->handshake, fallback_own_key(self->fallback), challenge);
    self->has_answered = proof && !stream_send(&self->link, proof, NULL);
    blob_release(proof);
    stream_flush(&self->link);
    return self->has_answered;
}

/* NCS_BUSY while it has neither succeeded nor failed. */
static ncs_status follow_handshake(same_host_pipe *self) {
    for (;;) {
        blob *head = NULL, *tail = NULL;
        if (stream_receive(&self->link, &head, &tail)) return NCS_DENIED;
        if (!head) return fallback_is_due(self->fallback) ? NCS_DENIED : NCS_BUSY;
        bool is_proof = self->has_answered;
        bool is_right = is_proof ? handshake_check_service(&self->handshake, head)
                                 : answer_challenge(self, head);
        blob_release(head);
        blob_release(tail);
        if (is_proof || !is_right) return is_right ? NCS_OK : NCS_DENIED;
    }
}

static ncs_status begin_traffic(same_host_pipe *self) {
    self->base.ops = &same_host_ops;
    self->link.largest = UINT32_MAX;
    ncs_status status = fallback_release_frames(self->fallback);
    fallback_free(&self->fallback);
    return status;
}

static ncs_status receive_handshake(transport_pipe *base, blob **head, blob **tail) {
    same_host_pipe *self = (same_host_pipe *)base;
    *head = *tail = NULL;
    ncs_status status = follow_handshake(self);
    if (status == NCS_BUSY) return NCS_OK;
    status = status ? fall_back(self) : begin_traffic(self);
    return status ? status : pipe_receive(base, head, tail);
}

static const pipe_ops handshake_ops = {.send = send_to_fallback,
                                       .receive = receive_handshake,
                                       .close = close_pipe,
                                       .sends_whole = true};

static ncs_status begin_handshake(same_host_pipe *self, const destination *to) {
    self->base.ops = &handshake_ops;
    self->link.largest = LARGEST_BEFORE_PROOF;
    return fallback_new(&self->base, to, &self->fallback);
}

/* Connecting */

static bool has_failed(const same_host *self, const identity *instance) {
    for (size_t i = 0; i < MIN(self->failures, FAILURES_KEPT); i++)
        if (identity_equal(&self->failed[i], instance)) return true;
    return false;
}

/* -1 if that instance does not listen here, or has too many connections waiting. */
static int connect_to(const identity *instance, const char *endpoint) {
    same_host_address address = same_host_address_of(instance);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, (const struct sockaddr *)&address.name, address.size) == 0 &&
                   owner_is_trusted(fd, endpoint)))
        return fd;
    close(fd);
    return -1;
}

static ncs_status open_pipe(transport *base, const destination *to, transport_pipe **opened) {
    identity instance;
    handshake prepared = {0};
    bool has_key = key_pair_is_set(to->own);
    if (!identity_read(&instance, to->instance.data, to->instance.len) ||
        has_failed((same_host *)base, &instance) ||
        (has_key ? !handshake_prepare(&prepared, &instance, to->server_key) : *to->server_key))
        return NCS_UNSUPPORTED;
    same_host_pipe *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->transport = (same_host *)base;
    self->handshake = prepared;
    int fd = connect_to(&instance, to->endpoint);
    if (fd < 0) {
        free(self);
        return NCS_UNSUPPORTED;
    }
    self->base = (transport_pipe){
        .ops = &same_host_ops, .input_fd = epoll_create1(EPOLL_CLOEXEC), .loss_fd = -1};
    ncs_status status = self->base.input_fd < 0
                            ? fail(NCS_SYSTEM, "cannot open a socket: %s", strerror(errno))
                            : NCS_OK;
    stream_init(&self->link, fd, self->base.input_fd, UINT32_MAX);
    shared_pool_init(self->link.mappings = &self->mappings);
    if (!status) status = stream_watch(&self->link);
    if (!status && has_key) status = begin_handshake(self, to);
    if (status)
        close_pipe(&self->base);
    else
        *opened = &self->base;
    return status;
}

static void close_transport(transport *self) {
    free(self);
}

ncs_status same_host_open(transport **chain) {
    same_host *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->base = (transport){.connect = open_pipe, .close = close_transport, .fallback = *chain};
    *chain = &self->base;
    return NCS_OK;
}
