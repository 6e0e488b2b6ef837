/* Keeps a link to each service that naming lists, including those that come or return later. */
#ifndef CLIENT_PATTERN_LINKS_H
#define CLIENT_PATTERN_LINKS_H

#include "clients/c/pattern/state.h"

/* Asks naming, and waits for the services that are running. It fails if one of them refuses, but
 * not if one is out of reach. */
ncs_status links_open(pattern_consumer *self);

/* Asks naming no more. */
void links_stop(pattern_consumer *self);

#endif
