/* The daemon's end of its connections over ZeroMQ: a listener made of one ROUTER socket. */
#ifndef TRANSPORT_CZMQ_ROUTER_H
#define TRANSPORT_CZMQ_ROUTER_H

#include "transport/transport.h"

ncs_status router_open(const listen_options *options, listener **opened);

#endif
