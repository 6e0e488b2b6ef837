/* Turns the endpoints that a daemon is told to listen on into the addresses of this host. */
#ifndef TRANSPORT_LISTEN_ADDRESS_H
#define TRANSPORT_LISTEN_ADDRESS_H

#include "transport/endpoint.h"

/* Gives a valid endpoint with numbers for its host. A host's name stands for each of
 * its addresses that this host has, IPv4 first, and an interface for its first address. It may wait
 * for a name server, so call it only at the start. NCS_SYSTEM if a name gives no address. */
ncs_status listen_addresses_find(const char *endpoint, endpoint_list *found);

#endif
