/* Whether a client created a channel, which `ncs` tells its user. */
#ifndef CLIENT_CREATION_H
#define CLIENT_CREATION_H

#include <ncs/client.h>

#include "base/name.h"

typedef struct channel_creation {
    bool created;    /* by opening a supplier or a consumer that the client still has */
    bool configured; /* a settings file covers it */
    name_key near;   /* otherwise, a configured name that it may be a misspelling of, or empty */
} channel_creation;

/* As the service said; one of 0.1.0 says nothing. It takes the client's lock itself. */
channel_creation client_creation(ncs_client *client, const char *channel);

#endif
