/* Letting a supplier or a consumer into a channel, for the first time or again. */
#ifndef ENGINE_ATTACH_H
#define ENGINE_ATTACH_H

#include "ncservice/engine/channel/member.h"

/* A refusal is answered; a failure is returned only for a malformed request. */
ncs_status attach_serve(connection *client, const Ncs__Request *request);

/* Whether the request comes from a client that an earlier run of the service had let in. */
bool attach_follows_restart(const engine *owner, const Ncs__Attach *attach);

/* Completes what the member's role has put in `attached`, and sends it as the answer. */
ncs_status attach_confirm(const member *self, const Ncs__Request *request, Ncs__Attached *attached);

#endif
