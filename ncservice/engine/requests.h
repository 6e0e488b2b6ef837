/* What comes in on a connection: the greeting, then batches and requests, each of which goes to the
 * part that serves it. A client that stays silent for too long is dismissed. */
#ifndef ENGINE_REQUESTS_H
#define ENGINE_REQUESTS_H

#include "ncservice/engine/channel/channel.h"

/* When either fails, the caller dismisses the peer. */
ncs_status requests_greet(runtime *service, void *peer, const blob *hello, connection **opened);
ncs_status requests_receive(directory *all, connection *from, blob *frame);

/* Frees the connection. Its suppliers and consumers are away from then on. */
void requests_end(connection *gone);

/* The client has given a sign of life. */
void requests_note_heard(connection *from);

#endif
