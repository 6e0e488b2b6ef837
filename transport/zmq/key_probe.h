/* Asking a daemon whether it uses keys, without a handshake.
 *
 * libzmq hangs up in silence on a wrong server key, and often does so on a client of the other
 * mechanism too. To the client both look like a daemon that has died. But a daemon names its
 * mechanism in its greeting to anyone who sends just the start of one (ZMTP 3, ZeroMQ RFC 23). */
#ifndef TRANSPORT_PROBE_H
#define TRANSPORT_PROBE_H

#include "transport/zmq/socket.h"

typedef enum probe_result {
    PROBE_PENDING,
    PROBE_NO_DAEMON,
    PROBE_NO_KEYS,
    PROBE_KEYS,
} probe_result;

typedef struct probe {
    watched_socket stream;
    char greeting[32]; /* as far as the end of the mechanism's name */
    size_t received;
    bool asked;
} probe;

/* Close its stream with socket_close. */
ncs_status probe_open(probe *self, void *context, const char *endpoint);

/* Call it once after opening, and then whenever either of the stream's descriptors is readable. */
probe_result probe_run(probe *self);

#endif
