/* The chain of transports that reach other processes. ZeroMQ comes last, as it takes any endpoint.
 * A transport that is better for some endpoints goes before it, and after the dialer. */
#include "transport/network.h"

#include "transport/dialer.h"
#include "transport/zmq/zeromq.h"

ncs_status network_open(transport **chain) {
    ncs_status status = zeromq_open(chain);
    if (status) return status;
    status = dialer_open(chain);
    if (status) transport_close(chain);
    return status;
}
