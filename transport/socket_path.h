/* Claims the path of a Unix socket, so that binding it takes nothing from anybody. */
#ifndef TRANSPORT_SOCKET_PATH_H
#define TRANSPORT_SOCKET_PATH_H

#include <ncs/status.h>

#include "transport/endpoint.h"

typedef struct socket_path {
    int lock; /* -1 if none is held */
    char lock_file[ENDPOINT_SIZE + 16];
} socket_path;

/* Succeeds if nothing is at the path, or only a socket on which nobody listens. Until the release,
 * which comes once the caller listens, other daemons find the path in use. The last error of a
 * failure is only the cause. Release it whatever this returns. */
ncs_status socket_path_claim(socket_path *self, const char *path);
void socket_path_release(socket_path *self);

#endif
