/* The ZeroMQ transport, for tcp:// and ipc:// endpoints, with CURVE if there are keys. A pipe is a
 * DEALER socket (dealer.c). The daemons' side is in transport/czmq. */
#ifndef TRANSPORT_ZMQ_ZEROMQ_H
#define TRANSPORT_ZMQ_ZEROMQ_H

#include "transport/transport.h"

/* Its threads start with its first socket. It ends a chain: any other endpoint is NCS_INVALID. */
ncs_status zeromq_open(transport **opened);

#endif
