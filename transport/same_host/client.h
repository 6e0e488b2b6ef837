/* The transport that reaches a service on the client's own host through a Unix socket. The threads
 * that publish and handle events write and read the socket themselves.
 *
 * It serves a client whose destination names the service's instance, if that instance listens here.
 * Every other connection is left to the rest of the chain, and so is one whose keys are not proved
 * on the socket. */
#ifndef TRANSPORT_SAME_HOST_CLIENT_H
#define TRANSPORT_SAME_HOST_CLIENT_H

#include "transport/transport.h"

/* Puts it at the head of the chain. After a failure the chain is as it was. */
ncs_status same_host_open(transport **chain);

#endif
