/* A client's first use of a channel: whether it may create it, and which name it may have meant. */
#ifndef ENGINE_CREATION_H
#define ENGINE_CREATION_H

#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/core/connection.h"

/* Finds the channel of an attach request, or creates it. NCS_NOT_FOUND if the site allows only
 * configured channels, and this one is neither that nor one that the client returns to. */
ncs_status creation_open(directory *all, const connection *client, const Ncs__Attach *attach,
                         channel **opened);

#endif
