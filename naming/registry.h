/* All that a naming daemon does, with no I/O and no clock of its own: it tracks which services are
 * alive, and answers requests. It stores nothing, as services register again after a restart. */
#ifndef NAMING_REGISTRY_H
#define NAMING_REGISTRY_H

#include "base/clock.h"
#include "base/log.h"
#include "cdb/cdb.h"
#include "schemas/frame.h"

/* A service pings this often, and its entries lapse after this much silence. */
#define NAMING_HEARTBEAT SECOND
#define NAMING_LEASE (5 * SECOND)

/* How long a service has to show that it is alive when another claims its name. */
#define NAMING_CHALLENGE SECOND

typedef struct registry registry;

/* One connection that has said hello. */
typedef struct registry_client registry_client;

/* `peer` is whatever the host passed to registry_receive. */
typedef struct registry_host {
    void (*respond)(void *peer, const Ncs__Response *response);
    /* Ends the connection with `status` and the last error. The registry has forgotten it. */
    void (*dismiss)(void *peer, ncs_status status);
    const logger *log;
    size_t max_connections;
    /* The public key that the peer has proved, or NULL if the daemon uses no keys. */
    const char *(*peer_key)(void *peer);
    const int64_t *reload_refused; /* optional: where the host keeps what listings tell of that */
} registry_host;

/* NULL when out of memory. */
registry *registry_new(const registry_host *host);
void registry_free(registry **self);

/* Borrows the tree that assigns channels to services, until it is given another. Dismisses
 * the clients and services that it no longer allows. */
void registry_configure(registry *self, const cdb *tree, int64_t now);

/* `from` is NULL for a connection's first frame, and then its new client is returned, or NULL if
 * it was dismissed. For later frames the result is NULL. */
registry_client *registry_receive(registry *self, void *peer, registry_client *from,
                                  const blob *frame, int64_t now);
void registry_disconnect(registry *self, registry_client *gone, int64_t now);

/* A large request or answer is on its way, so the client is alive. */
void registry_note_progress(registry *self, registry_client *from, int64_t now);

/* Does what is due, and returns when to call again. */
int64_t registry_advance(registry *self, int64_t now);

#endif
