/* Asking a daemon whether it uses keys, without a handshake.
 *
 * libzmq hangs up in silence on a wrong server key, and often does so on a client of the other
 * mechanism too. To the client both look like a daemon that has died. But a daemon names its
 * mechanism in its greeting to anyone who sends just the start of one (ZMTP 3, ZeroMQ RFC 23). */
#ifndef TRANSPORT_ZMQ_KEY_PROBE_H
#define TRANSPORT_ZMQ_KEY_PROBE_H

#include "transport/zmq/socket.h"

typedef enum key_probe_result {
    PROBE_PENDING,
    PROBE_NO_DAEMON,
    PROBE_NO_KEYS,
    PROBE_KEYS,
} key_probe_result;

typedef struct key_probe {
    watched_socket stream;
    char greeting[32]; /* as far as the end of the mechanism's name */
    size_t received;
    bool asked;
} key_probe;

/* Close its stream with socket_close. */
ncs_status key_probe_open(key_probe *self, void *context, const char *endpoint);

/* Call it once after opening, and then whenever either of the stream's descriptors is readable. */
key_probe_result key_probe_run(key_probe *self);

#endif
