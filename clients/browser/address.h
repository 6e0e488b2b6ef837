/* Where the browser listens, and by which names it may be asked. */
#ifndef BROWSER_ADDRESS_H
#define BROWSER_ADDRESS_H

#include "base/flags.h"
#include "base/status.h"

enum { ADDRESS_HOST_SIZE = 256 };

typedef struct listener {
    int descriptor;
    char host[ADDRESS_HOST_SIZE];
    char url[ADDRESS_HOST_SIZE + 32];
} listener;

/* `address` is HOST:PORT, with an IPv6 host in brackets. The caller closes the descriptor. */
ncs_status address_listen(const char *address, bool insecure, listener *opened);

/* NCS_INVALID unless it is a host's name, with or without a port. */
ncs_status address_check_name(const char *name);

/* Whether a Host header, which may be NULL, names this server. A hostile page can point a name of
 * its own at this machine, but not an address or "localhost", so those always pass. */
bool address_admits(const listener *self, const flag_list *names, const char *header);

#endif
