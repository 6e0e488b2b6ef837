/* The transports that reach other processes, as both the daemons and their clients use them. */
#ifndef TRANSPORT_NETWORK_H
#define TRANSPORT_NETWORK_H

#include "transport/transport.h"

/* Opens them as a chain, for transport_close to close. The last error of a failure is only the
 * cause, for the caller to put into a sentence. */
ncs_status network_open(transport **chain);

#endif
