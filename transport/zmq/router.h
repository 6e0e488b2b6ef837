/* The daemon's end of its connections over ZeroMQ: a listener made of one ROUTER socket. */
#ifndef TRANSPORT_ZMQ_ROUTER_H
#define TRANSPORT_ZMQ_ROUTER_H

#include "transport/transport.h"

ncs_status router_open(void *context, const listen_options *options, listener **opened);

#endif
