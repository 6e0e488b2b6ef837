/* The ZAP handler (ZeroMQ RFC 27) of a listener. In each CURVE handshake libzmq asks it whether the
 * client's key may connect, and it passes that question to the listener's admission. Where the
 * admission checks users instead, it numbers the connections for handshakes.h. One thread uses it.
 *
 * czmq's zauth cannot do this. It does not tell which key it refused, or from where. Its keys in
 * memory cannot be changed, so a reload would have to start another: that aborts the daemon if it
 * is out of descriptors, and libzmq asks nobody about the handshakes in between. */
#ifndef TRANSPORT_CZMQ_ZAP_H
#define TRANSPORT_CZMQ_ZAP_H

#include <czmq.h>

#include "transport/czmq/handshakes.h"
#include "transport/transport.h"

typedef struct zap_handler {
    admission *admission;
    handshakes *numbering; /* NULL unless the admission checks users */
    zsock_t *socket;       /* NULL if it checks neither keys nor users */
    bool has_more;         /* run it again, though its descriptor shows nothing */
} zap_handler;

/* Makes `server` a CURVE server if the options have a key. This must come before its bind, because
 * libzmq admits any key while there is no handler. Close the handler whatever this returns. */
ncs_status zap_open(zap_handler *self, const listen_options *options, zsock_t *server,
                    handshakes *numbering);
void zap_close(zap_handler *self);

/* Answers a bounded share of the waiting handshakes. Each message of a client that was admitted
 * then has the client's key, or its serial number, as its User-Id. */
void zap_run(zap_handler *self);

/* Reports a handshake that libzmq refused itself, given the value of its monitor event. */
void zap_report_failure(const zap_handler *self, int protocol_error);

#endif
