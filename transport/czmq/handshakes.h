/* Numbers the connections of a listener without keys, so that it can ask the kernel about one.
 *
 * A message tells its connection's descriptor. But libzmq may have closed that since, and accepted
 * another user's connection under the same number. So each connection gets a serial number in its
 * handshake, through ZAP (ZeroMQ RFC 27), and each of its messages carries that. libzmq tells the
 * monitor of a disconnection before it closes the descriptor. So if the monitor, read to its end,
 * has told of none since the handshake, the descriptor is still that connection's.
 *
 * One thread uses it. Start from {0}, with `read_monitor` set. */
#ifndef TRANSPORT_CZMQ_HANDSHAKES_H
#define TRANSPORT_CZMQ_HANDSHAKES_H

#include "base/buffer.h"
#include "base/socket_user.h"
#include "transport/zmq/socket.h"

typedef struct handshakes {
    /* Reads the listener's monitor to its end, and calls handshakes_note_closed. */
    void (*read_monitor)(struct handshakes *self);
    uint64_t last_serial;
    buffer closed;      /* by descriptor, the `last_serial` when it was last closed */
    uint64_t forgotten; /* up to this serial number, `closed` was lost for lack of memory */
} handshakes;

void handshakes_free(handshakes *self);

/* The serial number for a connection whose ZAP request is about to be answered. */
uint64_t handshakes_next(handshakes *self);
void handshakes_note_closed(handshakes *self, int fd);

/* The serial number of the message's connection, or 0 if it has none. */
uint64_t handshakes_serial(const zmq_msg_t *part);

/* As socket_user, for the connection that the message came by. */
ncs_status handshakes_user(handshakes *self, const zmq_msg_t *part, uid_t *user);

#endif
