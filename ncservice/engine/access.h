/* Authorization: holds clients to the rights that access.yaml grants their keys. */
#ifndef ENGINE_ACCESS_H
#define ENGINE_ACCESS_H

#include "ncservice/engine/channel/member.h"

/* The right that a member of that role needs on its channel. */
right access_right_for(const role *kind);

/* Cuts off the members that the service's tree no longer admits. Only durable consumers keep their
 * places. Returns false if it has dismissed the whole connection, which the caller must then end.
 */
bool access_recheck(connection *client);

#endif
