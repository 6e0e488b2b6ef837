/* The listener at which one instance of a service takes the clients of its own host. The service's
 * loop reads and writes their sockets itself. */
#ifndef TRANSPORT_SAME_HOST_SERVER_H
#define TRANSPORT_SAME_HOST_SERVER_H

#include "base/identity.h"
#include "transport/transport.h"

/* Opens it beside `network`, whose events and admission it shares. It must let in nobody who could
 * not come in there, so it asks for the same keys, and takes no clients if that has only ipc://
 * endpoints, which the permissions of their files guard. It holds the instance's name even then.
 * Call it before anybody is told of the instance. */
ncs_status same_host_listen(const listener *network, const identity *instance, listener **opened);

#endif
