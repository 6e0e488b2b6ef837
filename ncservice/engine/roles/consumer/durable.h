/* Durable consumers: who may have a name, and handing a place from one program to the next. */
#ifndef ENGINE_DURABLE_H
#define ENGINE_DURABLE_H

#include "ncservice/engine/roles/consumer/consumer.h"

/* The consumer with that durable name, or NULL. */
member *durable_find(const channel *home, const char *name);
/* Asks the holder of a name whether it is alive, and sets no error. NCS_BUSY while it has time to
 * answer, NCS_CONFLICT once it has, and NCS_OK if it did not. */
ncs_status durable_probe(probe *last, const connection *holder);

/* Decides on a request for a durable name by an identity that is no member. `*holder` is then the
 * member whose place it may take, or NULL if the name is free. NCS_BUSY while the holder is being
 * asked whether it is alive. */
ncs_status durable_request(channel *home, const Ncs__Attach *attach, member **holder);
/* Gives the place to the successor, and shuts its last holder out for good. */
ncs_status durable_hand_over(member *holder, const member_facts *successor);

#endif
