/* The gate of a daemon that uses keys: it answers libzmq's question, in each CURVE handshake,
 * whether the client's key may come in (ZAP, ZeroMQ RFC 27). One thread uses it. */
#ifndef TRANSPORT_GATE_H
#define TRANSPORT_GATE_H

#include "daemon/process.h"
#include "transport/zmq/socket.h"

typedef struct gate {
    const process *host;
    watched_socket socket; /* closed if the daemon uses no keys */
    int64_t quiet_until;   /* the end of the period in which `refusals` are counted */
    size_t refusals;
    bool has_more; /* run it again, though its descriptor shows nothing */
} gate;

/* Makes `listener` a CURVE server if the daemon has a key, and must come before its bind: with no
 * gate, libzmq admits any key. Close it with socket_close whatever this returns. */
ncs_status gate_open(gate *self, const process *host, const watched_socket *listener);

/* Answers a bounded share of the waiting handshakes. It admits the keys that access.yaml lists,
 * and each message of such a client then has the key as its User-Id. */
void gate_run(gate *self, int64_t now);

/* Logs a handshake that libzmq refused itself, given the value of its monitor event. */
void gate_note_failure(gate *self, int protocol_error, int64_t now);

#endif
