/* The chain of transports that reach other processes. ZeroMQ comes last, as it takes any endpoint.
 * A transport that is better for some endpoints goes first, with ZeroMQ as its `fallback`. */
#include "transport/network.h"

#include "transport/zmq/zeromq.h"

ncs_status network_open(transport **chain) {
    return zeromq_open(chain);
}
