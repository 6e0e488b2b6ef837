/* The daemons' side of the ZeroMQ transport, which is built on czmq. A listener is a ROUTER socket
 * (router.c). libncs holds nothing of this folder, as czmq adds exit and fork hooks to a process.
 */
#ifndef TRANSPORT_CZMQ_SERVER_H
#define TRANSPORT_CZMQ_SERVER_H

#include "transport/transport.h"

/* Adds it to the end of a chain. It only listens, and a process may have one listener with a key.
 */
ncs_status server_append(transport **chain);

#endif
