/* Letting a client into a channel in one of the roles, for the first time or again. */
#ifndef ENGINE_ATTACH_H
#define ENGINE_ATTACH_H

#include "ncservice/engine/channel/channel.h"

/* A refusal is answered; a failure is returned only for a malformed request. */
ncs_status attach_serve(directory *all, connection *client, const Ncs__Request *request);

#endif
