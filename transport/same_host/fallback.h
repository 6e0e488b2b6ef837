/* What a pipe keeps while it waits for the service's proof, so that it can go on through the next
 * transport if none comes. The pipe's caller notices nothing of that. */
#ifndef TRANSPORT_SAME_HOST_FALLBACK_H
#define TRANSPORT_SAME_HOST_FALLBACK_H

#include "transport/transport.h"

typedef struct fallback fallback;

/* It copies the destination. The `input_fd` of `outer` must be an epoll set, which will be readable
 * once the time for the handshake is up. Free it whatever this returns. */
ncs_status fallback_new(transport_pipe *outer, const destination *to, fallback **made);

/* It sets `*self` to NULL, which it may already be. */
void fallback_free(fallback **self);

const key_pair *fallback_own_key(const fallback *self);
bool fallback_is_due(const fallback *self);

/* Keeps the frame, or after fallback_start sends it. */
ncs_status fallback_send(fallback *self, blob *frame);

/* One of these two ends the wait, once the outer pipe has the functions that it will keep. Both
 * send the frames that were kept through that pipe. The second connects through `chain` first. */
ncs_status fallback_release_frames(fallback *self);
ncs_status fallback_start(fallback *self, transport *chain);

/* As in pipe_ops, after fallback_start. Receiving reports the connection's end too. */
ncs_status fallback_receive(fallback *self, blob **head, blob **tail);
bool fallback_hides_input(fallback *self);

#endif
