/* Operators' requests: looking at channels and managing them.
 *
 * To add one, give it an action in Admin in schemas/wire.proto and a row in the table in admin.c.
 * Then add its call to clients/c/admin.c, and its command to clients/cli/. */
#ifndef ENGINE_ADMIN_H
#define ENGINE_ADMIN_H

#include "ncservice/engine/channel/channel.h"

void admin_serve(directory *all, connection *client, const Ncs__Request *request);

#endif
