/* The transport that listens with ZeroMQ. Its sockets share czmq's one context. */
#include "transport/czmq/server.h"

#include <stdlib.h>

#include "transport/czmq/router.h"

static ncs_status listen_with_router(transport *self, const listen_options *options,
                                     listener **opened) {
    (void)self;
    return router_open(options, opened);
}

static void close_server(transport *self) {
    free(self);
}

ncs_status server_append(transport **chain) {
    while (*chain) chain = &(*chain)->fallback;
    *chain = malloc(sizeof **chain);
    if (!*chain) return fail_memory();
    **chain = (transport){.listen = listen_with_router, .close = close_server};
    return NCS_OK;
}
