/* Authorization: holds clients to the rights that access.yaml grants their keys. */
#ifndef ENGINE_ACCESS_H
#define ENGINE_ACCESS_H

#include "ncservice/engine/channel/member.h"

/* NCS_DENIED unless access.yaml lets the client make this request for a member of that role. */
ncs_status access_check_attach(const connection *client, const Ncs__Attach *attach,
                               const role *kind);
/* NCS_DENIED unless the client may have the place of a member that exists, which may be NULL. */
ncs_status access_check_place(const connection *client, const member *place);
/* Whether the client may read the channel's events, and not subscribe to them. */
bool access_is_read_only(const connection *client, const channel *home);

/* Cuts off the members that the service's tree no longer admits. Only durable consumers keep their
 * places. Returns false if it has dismissed the whole connection, which the caller must then end.
 */
bool access_recheck(connection *client);

#endif
