/* Whose socket a client may take for its service's.
 *
 * A name has no permissions. Any user can bind that of a service which has ended, or which runs on
 * another host or in a container. The service's endpoints do not rule that out, as loopback and
 * many private addresses exist on every host. So the client asks the kernel who listens. */
#ifndef TRANSPORT_SAME_HOST_OWNER_H
#define TRANSPORT_SAME_HOST_OWNER_H

#include <stdbool.h>

/* Whether the listener that `fd` is connected to belongs to root, to this process's user, or to the
 * user who listens on this host at the service's first endpoint. Each of them could have had the
 * client's connection anyway. It looks up no name, and does not block. */
bool owner_is_trusted(int fd, const char *endpoint);

#endif
