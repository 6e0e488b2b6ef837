/* Serves an attach request, by which a client joins a channel as a supplier, consumer, worker or
 * watcher, or rejoins it after reconnecting. */
#ifndef ENGINE_ATTACH_H
#define ENGINE_ATTACH_H

#include "ncservice/engine/channel/channel.h"

/* A refusal is answered; a failure is returned only for a malformed request. */
ncs_status attach_serve(directory *all, connection *client, const Ncs__Request *request);

#endif
