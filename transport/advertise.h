/* The endpoints by which clients reach a daemon, and noticing when they change. */
#ifndef TRANSPORT_ADVERTISE_H
#define TRANSPORT_ADVERTISE_H

#include "transport/endpoint.h"

/* The endpoints to advertise for a daemon that listens on `listening`, which have their real ports.
 * One on all interfaces stands for each address that other hosts can use, or for loopback while
 * there is none. The first endpoint is for clients that take only one: if it can, it has the
 * address from which this host reaches one of `naming`. No name is looked up, and nothing is sent.
 */
void advertise_choose(const endpoint_list *listening, const endpoint_list *naming,
                      endpoint_list *chosen);

/* Opens a descriptor that is readable when the choice may have changed, for the caller to close.
 * It is -1 if the choice does not depend on the host's addresses. */
ncs_status advertise_watch(const endpoint_list *listening, int *fd);

/* Reads what has made that descriptor readable. */
void advertise_drain(int fd);

#endif
