/* The in-process broker, which hosts the "local:" channels. It is one engine that all the local
 * clients of a process share, and it takes the place of both daemons. Clients reach it through the
 * in-process transport.
 *
 * A frame is served on its sender's thread, and a thread of the broker's own runs the engine's
 * timers. Locks are taken in this order: a client's, the registry's, the broker's, a mailbox's. The
 * broker only ever posts to a mailbox, so it takes no client's lock and runs no user's code. */
#ifndef CLIENT_CORE_LOCAL_BROKER_H
#define CLIENT_CORE_LOCAL_BROKER_H

#include "transport/transport.h"

typedef struct local_broker local_broker;

/* Finds the process's broker, or starts it. NULL and 0 accept whatever configuration tree and
 * memory budget it has, and a broker that has no tree yet takes this one. NCS_CONFLICT if it has
 * others. */
ncs_status local_broker_join(const char *folder, size_t memory, local_broker **joined);

/* The last to leave ends the broker, with its channels. The caller's pipes must be closed. */
void local_broker_leave(local_broker *self);

/* The next to join starts a new broker. The present one lasts for the clients that it has. */
void local_broker_detach(void);

/* What to connect through. It is the broker's. */
transport *local_broker_transport(const local_broker *self);

/* The broker has no log of its own. It sends each log line to its oldest connection, as a frame
 * that no daemon sends. This returns the text of such a frame, or NULL for any other. */
const char *local_broker_read_log(const blob *frame, ncs_log_level *level);

#endif
