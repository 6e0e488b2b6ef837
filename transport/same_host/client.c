/* A client's connection to a service on its own host. */
#include "transport/same_host/client.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "transport/same_host/address.h"
#include "transport/same_host/stream.h"

/* Its `input_fd` is an epoll set, so that room for unsent frames wakes the reader too. */
typedef struct same_host_pipe {
    transport_pipe base;
    stream link;
    shared_pool mappings;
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
    shared_pool_clear(stream_of(base)->mappings);
    stream_close(stream_of(base));
    if (base->input_fd >= 0) close(base->input_fd);
    free(base);
}

static const pipe_ops same_host_ops = {
    .send = send_frame, .receive = receive, .close = close_pipe, .sends_whole = true};

/* -1 if that instance does not listen here, or has too many connections waiting. */
static int connect_to(const identity *instance) {
    same_host_address address = same_host_address_of(instance);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address.name, address.size) == 0) return fd;
    close(fd);
    return -1;
}

static ncs_status open_pipe(transport *base, const destination *to, transport_pipe **opened) {
    (void)base;
    identity instance;
    if (key_pair_is_set(to->own) || !identity_read(&instance, to->instance.data, to->instance.len))
        return NCS_UNSUPPORTED;
    same_host_pipe *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    int fd = connect_to(&instance);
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
    transport *self = malloc(sizeof *self);
    if (!self) return fail_memory();
    *self = (transport){.connect = open_pipe, .close = close_transport, .fallback = *chain};
    *chain = self;
    return NCS_OK;
}
