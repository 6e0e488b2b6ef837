/* The ZeroMQ transport: the context that its sockets share. */
#include "transport/zmq/zeromq.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "transport/zmq/dealer.h"

typedef struct zeromq {
    transport base;
    void *context;
} zeromq;

static ncs_status connect_dealer(transport *self, const destination *to, transport_pipe **opened) {
    return dealer_open(((zeromq *)self)->context, to, opened);
}

static void close_context(transport *self) {
    while (zmq_ctx_term(((zeromq *)self)->context) != 0 && errno == EINTR) {
    }
    free(self);
}

ncs_status zeromq_open(transport **opened) {
    zeromq *self = malloc(sizeof *self);
    if (!self) return fail_memory();
    /* A context of its own, and no czmq, leave the program's signals and exit hooks alone. */
    *self = (zeromq){{connect_dealer, NULL, close_context, NULL}, zmq_ctx_new()};
    if (!self->context) {
        error_set("%s", strerror(errno));
        free(self);
        return NCS_SYSTEM;
    }
    *opened = &self->base;
    return NCS_OK;
}
