/* Holding clients to what access.yaml grants their keys. Each failure is NCS_DENIED. */
#ifndef ENGINE_ACCESS_H
#define ENGINE_ACCESS_H

#include "ncservice/engine/channel/member.h"

/* Whether a peer's key is listed at all. */
ncs_status access_check_peer(const engine *owner, void *peer);

/* Whether the client has one of `rights` on the channel of that name. */
ncs_status access_check(const connection *client, right rights, const char *name);

right access_right_for(const role *kind);

/* Cuts off the connections and the members that the engine's tree does not admit. Only durable
 * consumers keep their places. */
void access_revoke(engine *owner);

#endif
