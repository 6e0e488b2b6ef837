/* Keeps a client connected to a naming daemon, so that it hears when a service registers. While the
 * connection lasts this sends nothing and sets no timer. */
#ifndef CLIENT_CORE_NAMING_WATCH_H
#define CLIENT_CORE_NAMING_WATCH_H

#include "clients/c/core/connection.h"

/* Start from zero. */
typedef struct naming_watch {
    connection_set *set;
    naming_daemon *daemon;
    timer retry;
    int64_t backoff;
    call listing;
} naming_watch;

/* Connects to the daemon of a lost connection again, until it answers. Each service that the daemon
 * then lists goes to `on_registered`, in place of the notices that were missed. */
void naming_watch_restore(naming_watch *self, const client_connection *lost);

#endif
