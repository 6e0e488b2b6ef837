/* The transport that finds the address at which a daemon answers. It resolves host names, tries the
 * addresses of all the daemon's endpoints, and keeps the first connection on which the right daemon
 * answers. The transports after it in the chain carry the frames, and are given only numbers.
 *
 * It and its pipes are for one thread at a time. The first frame of a pipe must be the hello. */
#ifndef TRANSPORT_DIALER_H
#define TRANSPORT_DIALER_H

#include "transport/transport.h"

/* Puts it at the head of the chain. After a failure the chain is as it was. */
ncs_status dialer_open(transport **chain);

#endif
