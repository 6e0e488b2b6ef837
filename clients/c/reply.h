/* A reply as its requester gets it: an event that owns all that it points to. These need no lock.
 */
#ifndef CLIENT_REPLY_H
#define CLIENT_REPLY_H

#include "clients/c/consumer/event.h"

/* `last_type` holds a reference to the type of an earlier reply, or NULL, and spares decoding the
 * same schema again. */
ncs_status reply_new(const Ncs__Reply *sent, const char *channel, ncs_type **last_type,
                     const ncs_event **made);

void reply_free(const ncs_event *reply);

#endif
