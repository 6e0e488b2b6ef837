/* Where a service takes the clients of its own host. */
#ifndef TRANSPORT_SAME_HOST_ADDRESS_H
#define TRANSPORT_SAME_HOST_ADDRESS_H

#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/identity.h"

typedef struct same_host_address {
    struct sockaddr_un name;
    socklen_t size;
} same_host_address;

/* The name is abstract, so it goes with the service and leaves no file. Like a loopback port, it is
 * seen only within one network namespace. It holds the random instance, which nobody knows before
 * the service has bound the name, so nobody can take it first in the service's namespace. Anybody
 * can take it elsewhere, or once the term has ended: owner.h and proof.h guard against that. */
static inline same_host_address same_host_address_of(const identity *instance) {
    same_host_address made = {.name.sun_family = AF_UNIX};
    char *text = made.name.sun_path + 1;
    size_t room = sizeof made.name.sun_path - 1;
    size_t length = (size_t)snprintf(text, room, "ncservice/1/");
    for (size_t i = 0; i < sizeof instance->bytes; i++)
        length += (size_t)snprintf(text + length, room - length, "%02x", instance->bytes[i]);
    made.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    return made;
}

#endif
