/* Asks the kernel which user is at the other end of a connection within this host. */
#ifndef BASE_SOCKET_USER_H
#define BASE_SOCKET_USER_H

#include <sys/socket.h>
#include <sys/types.h>

#include "base/status.h"

#define UNKNOWN_USER ((uid_t)-1)

/* Gives the owner of the far end of a connected Unix or TCP socket, or UNKNOWN_USER with a failure.
 * It does not block. NCS_CLOSED if the connection has closed. NCS_NOT_FOUND if that end lies on
 * another host or in another network namespace, or its user outside this user namespace. */
ncs_status socket_user(int fd, uid_t *user);

/* The owner of the TCP socket that takes the connections to an address of this host, or
 * UNKNOWN_USER. It does not block. */
uid_t socket_listening_user(const struct sockaddr *address, socklen_t size);

#endif
