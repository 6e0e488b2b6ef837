/* The transport to the daemons: a ZeroMQ dealer for each conduit. */
#include <stdlib.h>

#include "clients/c/conduit.h"
#include "transport/dealer.h"

typedef struct remote_conduit {
    conduit base;
    watched_socket dealer;
} remote_conduit;

static watched_socket *dealer_of(conduit *base) {
    return &OWNER_OF(base, remote_conduit, base)->dealer;
}

static ncs_status join(ncs_client *client, const ncs_client_options *options) {
    (void)options;
    ncs_status status = endpoint_check(client->naming, false);
    if (status) return status;
    /* A context of its own, and no czmq, leave the program's signals and exit hooks alone. */
    client->context = zmq_ctx_new();
    return client->context ? NCS_OK : fail(NCS_SYSTEM, "cannot open a client: %s", strerror(errno));
}

static void leave(ncs_client *client) {
    while (client->context && zmq_ctx_term(client->context) != 0 && errno == EINTR) {
    }
}

static ncs_status open_conduit(ncs_client *client, const char *endpoint, const char *service,
                               uint32_t hello_id, conduit **opened) {
    remote_conduit *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    ncs_status status = dealer_open(client->context, endpoint, service, hello_id, &self->dealer);
    if (status) {
        free(self);
        return status;
    }
    self->base = (conduit){self->dealer.fd, self->dealer.monitor_fd};
    *opened = &self->base;
    return NCS_OK;
}

static void close_conduit(conduit *base) {
    socket_close(dealer_of(base));
    free(OWNER_OF(base, remote_conduit, base));
}

static ncs_status send_frame(conduit *base, blob *frame) {
    return dealer_send(dealer_of(base), frame);
}

static ncs_status receive(conduit *base, blob **head, blob **tail) {
    return dealer_receive(dealer_of(base), head, tail);
}

static bool hides_input(conduit *base) {
    return socket_has_input(dealer_of(base));
}

static const char *loss(conduit *base) {
    return dealer_loss(dealer_of(base));
}

const transport remote_transport = {
    .join = join,
    .leave = leave,
    .open = open_conduit,
    .close = close_conduit,
    .send = send_frame,
    .receive = receive,
    .hides_input = hides_input,
    .loss = loss,
};
