/* The ZAP handler (ZeroMQ RFC 27) of a listener with a key. In each CURVE handshake libzmq asks it
 * whether the client's key may connect, and it passes that question to the listener's admission.
 * One thread uses it. */
#ifndef TRANSPORT_ZMQ_ZAP_H
#define TRANSPORT_ZMQ_ZAP_H

#include "transport/transport.h"
#include "transport/zmq/socket.h"

typedef struct zap_handler {
    admission *admission;
    watched_socket socket; /* closed if the daemon uses no keys */
    bool has_more;         /* run it again, though its descriptor shows nothing */
} zap_handler;

/* Makes `server` a CURVE server if the options have a key. This must come before its bind, because
 * libzmq admits any key while there is no handler. Close the handler's socket with socket_close,
 * whatever this returns. */
ncs_status zap_open(zap_handler *self, void *context, const listen_options *options,
                    const watched_socket *server);

/* Answers a bounded share of the waiting handshakes. Each message of a client that was admitted
 * then has the client's key as its User-Id. */
void zap_run(zap_handler *self);

/* Reports a handshake that libzmq refused itself, given the value of its monitor event. */
void zap_report_failure(const zap_handler *self, int protocol_error);

#endif
