/* Whether an address to listen on can be reached only from this host. */
#ifndef BASE_HOST_H
#define BASE_HOST_H

#include <stdbool.h>

/* True for ipc://PATH, and for tcp://HOST:PORT where HOST is 127.x.x.x, [::1], localhost or the
 * interface lo. No name is looked up. */
bool endpoint_is_loopback(const char *endpoint);

#endif
