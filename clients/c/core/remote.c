/* The transport to the daemons: a ZeroMQ dealer for each conduit. */
#include <stdlib.h>

#include "clients/c/core/callbacks.h"
#include "clients/c/core/pipe.h"
#include "transport/zmq/dealer.h"

/* What a client's conduits share. */
typedef struct remote {
    void *context;
    key_pair key;
    key_text naming_key;
    bool heard; /* from naming, so the keys were right once */
} remote;

typedef struct remote_conduit {
    conduit base;
    ncs_client *client;
    naming_daemon *naming; /* NULL for a service */
    dealer dealer;
} remote_conduit;

static remote_conduit *remote_of(conduit *base) {
    return OWNER_OF(base, remote_conduit, base);
}

static ncs_status join(ncs_client *client, const ncs_client_options *options) {
    remote *shared = client->context = calloc(1, sizeof *shared);
    if (!shared) return fail_memory();
    ncs_status status =
        key_files_read(options->key ? options->key : getenv("NCS_KEY"),
                       options->server_key ? options->server_key : getenv("NCS_SERVER_KEY"),
                       &shared->key, &shared->naming_key);
    if (status) return status;
    /* A context of its own, and no czmq, leave the program's signals and exit hooks alone. */
    shared->context = zmq_ctx_new();
    return shared->context ? NCS_OK : fail(NCS_SYSTEM, "cannot open a client: %s", strerror(errno));
}

static void leave(ncs_client *client) {
    remote *shared = client->context;
    if (!shared) return;
    while (shared->context && zmq_ctx_term(shared->context) != 0 && errno == EINTR) {
    }
    explicit_bzero(shared, sizeof *shared);
    free(shared);
}

static ncs_status open_conduit(ncs_client *client, const Ncs__Location *to, uint32_t hello_id,
                               conduit **opened) {
    const remote *shared = client->context;
    remote_conduit *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    destination daemon = {to->endpoint, to->service,
                          *to->service ? to->key : shared->naming_key.text, &shared->key};
    ncs_status status = dealer_open(shared->context, &daemon, hello_id, &self->dealer);
    if (status) {
        free(self);
        return status;
    }
    self->base = (conduit){self->dealer.link.fd, self->dealer.loss_fd};
    self->client = client;
    for (size_t i = 0; !*to->service && i < client->daemon_count; i++)
        if (strcmp(client->daemons[i].endpoint, to->endpoint) == 0)
            self->naming = &client->daemons[i];
    *opened = &self->base;
    return NCS_OK;
}

static void close_conduit(conduit *base) {
    dealer_close(&remote_of(base)->dealer);
    free(remote_of(base));
}

static ncs_status send_frame(conduit *base, blob *frame) {
    return dealer_send(&remote_of(base)->dealer, frame);
}

static ncs_status receive(conduit *base, blob **head, blob **tail) {
    remote_conduit *self = remote_of(base);
    ncs_status status = dealer_receive(&self->dealer, head, tail);
    if (!status && *head && self->naming) {
        remote *shared = self->client->context;
        shared->heard = true;
        self->naming->complained = false;
    }
    return status;
}

static bool hides_input(conduit *base) {
    return socket_has_input(&remote_of(base)->dealer.link);
}

/* A naming daemon that comes back with another key, or none, is an outage that its operator can
 * mend. As NCS_DENIED it would end every supplier and consumer that asked it. */
static ncs_status loss(conduit *base) {
    remote_conduit *self = remote_of(base);
    remote *shared = self->client->context;
    ncs_status status = dealer_loss(&self->dealer);
    if (!self->dealer.mismatched || !shared->heard) return status;
    failure cause = failure_keep(NCS_UNREACHABLE);
    if (!self->naming->complained)
        client_log(self->client, NCS_LOG_WARNING, "the naming daemon at %s has changed: %s",
                   self->naming->endpoint, cause.text);
    self->naming->complained = true;
    return failure_restore(&cause);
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
