/* Looking up a host name on a thread of its own, so that a slow name server holds up nobody. */
#ifndef TRANSPORT_LOOKUP_H
#define TRANSPORT_LOOKUP_H

#include "base/list.h"
#include "transport/endpoint.h"

typedef struct lookup lookup;

/* Starts to look up the host of a tcp:// endpoint. `unread` lists the lookups whose results nobody
 * has taken yet, and one of those is shared if it fits. So a caller that gives up and tries again
 * starts no second thread, and gets an answer that takes longer than it ever waits. The list and
 * its lookups are for one thread at a time. */
ncs_status lookup_start(list *unread, const char *endpoint, lookup **started);

/* It is readable from when the lookup is done. */
int lookup_descriptor(const lookup *self);
bool lookup_is_done(const lookup *self);

/* For one that is done: the endpoint with each of its host's addresses, which is good until the
 * lookup is released. NCS_UNREACHABLE if the name does not resolve. */
ncs_status lookup_take(lookup *self, const endpoint_list **found);

/* Neither waits for a thread. The first sets `*self` to NULL, which it may already be. */
void lookup_release(lookup **self);
void lookups_clear(list *unread);

#endif
