/* The client's end of a connection over ZeroMQ: a pipe made of one DEALER socket. */
#ifndef TRANSPORT_ZMQ_DEALER_H
#define TRANSPORT_ZMQ_DEALER_H

#include "transport/transport.h"

ncs_status dealer_open(void *context, const destination *to, transport_pipe **opened);

#endif
