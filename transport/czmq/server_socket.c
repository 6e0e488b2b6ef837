/* Sets czmq up for a daemon, and opens the ROUTER socket and its monitor. */
#include "transport/czmq/server_socket.h"

#include "base/clock.h"
#include "base/status.h"

/* Making the context aborts if descriptors run out, so they are counted first: five for it, three
 * for the socket and its monitor, and one each for a ZAP handler and an endpoint. */
enum { DESCRIPTORS_NEEDED = 10 };

static void set_up_czmq(void) {
    /* This comes first, or czmq would take SIGINT and SIGTERM. */
    zsys_handler_set(NULL);
    /* The ZSYS_ variables of the environment, meant for other programs, must not change these. */
    zsys_set_logstream(stderr);
    zsys_set_linger(0);
    zsys_set_rcvhwm(1000);
    zsys_set_auto_use_fd(0);
}

static bool open_monitor(server_socket *self, int events) {
    self->monitor = zsock_new(ZMQ_PAIR);
    if (!self->monitor) return false;
    /* A full monitor would block libzmq's I/O thread. */
    zsock_set_rcvhwm(self->monitor, 0);
    char address[64];
    snprintf(address, sizeof address, "inproc://monitor-%lld", (long long)clock_steady());
    return zmq_socket_monitor(zsock_resolve(self->socket), address, events) == 0 &&
           zsock_connect(self->monitor, "%s", address) == 0;
}

ncs_status server_socket_open(server_socket *self, int events, watched_socket *plain) {
    if (socket_has_spare_descriptors(DESCRIPTORS_NEEDED)) {
        set_up_czmq();
        self->socket = zsock_new(ZMQ_ROUTER);
    }
    if (!self->socket || !open_monitor(self, events))
        return fail(NCS_SYSTEM, "cannot open a socket: %s", zmq_strerror(errno));
    zsock_set_tcp_keepalive(self->socket, 1);
    /* A descriptor signals only once its socket has been found empty. */
    zsock_events(self->monitor);
    *plain = (watched_socket){.socket = zsock_resolve(self->socket),
                              .monitor = zsock_resolve(self->monitor),
                              .fd = zsock_fd(self->socket),
                              .monitor_fd = zsock_fd(self->monitor)};
    return NCS_OK;
}

void server_socket_close(server_socket *self) {
    if (self->socket) zmq_socket_monitor(zsock_resolve(self->socket), NULL, 0);
    zsock_destroy(&self->socket);
    zsock_destroy(&self->monitor);
}
