/* Binds a daemon's socket to its endpoints. */
#ifndef TRANSPORT_CZMQ_BIND_H
#define TRANSPORT_CZMQ_BIND_H

#include <czmq.h>

#include "transport/endpoint.h"

/* Binds to all of `wanted`, whose hosts are numbers, and gives them with the ports that were
 * chosen. After a failure the socket can only be closed. */
ncs_status bind_all(zsock_t *socket, const endpoint_list *wanted, endpoint_list *bound);

#endif
