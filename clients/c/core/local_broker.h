/* The hub: the one engine that a process's local clients share, in the place of both daemons.
 *
 * A frame is served on its sender's thread, and a thread of the hub's own runs the engine's timers.
 * Locks are taken in this order: a client's, the registry's, the hub's, a mailbox's. The hub only
 * ever posts to a mailbox, so it takes no client's lock and runs no user's code. */
#ifndef CLIENT_HUB_H
#define CLIENT_HUB_H

#include "ncservice/engine/engine.h"
#include "transport/inproc/mailbox.h"

typedef struct hub hub;

/* One connection to the hub. Its owner reads the inbox, and the rest is the hub's. */
typedef struct hub_line {
    mailbox inbox;
    hub *hub;
    list in_hub;
    connection *connection;
    bool to_naming, dismissed;
} hub_line;

/* Finds the process's hub, or starts it. NULL and 0 accept whatever configuration tree and memory
 * budget it has, and a hub that has no tree yet takes this one. NCS_CONFLICT if it has others. */
ncs_status hub_join(const char *folder, size_t memory, hub **joined);

/* The last to leave ends the hub, with its channels. The caller's lines must be disconnected. */
void hub_leave(hub *self);

ncs_status hub_connect(hub *self, bool to_naming, hub_line *line);
void hub_disconnect(hub_line *line);

/* The answers go to the inboxes, as do the engine's log lines: those to the oldest line's alone.
 * It leaves the thread's last error as it was. */
void hub_send(hub_line *from, blob *frame);

#endif
