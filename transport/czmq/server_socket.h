/* A daemon's ROUTER socket, with the monitor that tells of its connections. One thread uses it.
 *
 * The monitor is read directly. czmq's zmonitor passes events on through a thread of its own, so
 * an empty monitor would no longer prove that a connection's descriptor is still open, and not
 * already that of another user's connection. */
#ifndef TRANSPORT_CZMQ_SERVER_SOCKET_H
#define TRANSPORT_CZMQ_SERVER_SOCKET_H

#include <czmq.h>

#include "transport/zmq/socket.h"

/* Start from {0}. */
typedef struct server_socket {
    zsock_t *socket, *monitor;
} server_socket;

/* `events` are those that the monitor reports. `plain` is the same socket for the calls of
 * socket.h, and is never closed itself. From then on, zsys_init gives the sockets' context. Close
 * it whatever this returns. */
ncs_status server_socket_open(server_socket *self, int events, watched_socket *plain);
void server_socket_close(server_socket *self);

#endif
