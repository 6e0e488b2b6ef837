/* An operator's requests about dead letters: listing them, retrying them and purging them. Each
 * request covers one page of one consumer's, and its answer says where the next page begins. */
#ifndef ENGINE_DEAD_ADMIN_H
#define ENGINE_DEAD_ADMIN_H

#include "ncservice/engine/channel/channel.h"

/* If it succeeds it answers the request, perhaps only when the page has been read from disk. */
ncs_status dead_admin_serve(channel *home, connection *client, const Ncs__Request *request);

#endif
