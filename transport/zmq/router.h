/* A daemon's listening socket and the peers connected to it. It drops nothing silently, never
 * waits, and tells when a peer is gone. One thread uses it. */
#ifndef TRANSPORT_ROUTER_H
#define TRANSPORT_ROUTER_H

#include <poll.h>

#include "daemon/process.h"
#include "schemas/frame.h"

typedef struct router router;
typedef struct peer peer;

/* Both are called only from router_run. `*owner` is the daemon's own record of the peer, at first
 * NULL. `on_gone` comes once for each peer that has an owner and was not dismissed. */
typedef struct router_events {
    void (*on_frame)(void *user, peer *from, void **owner, blob *frame);
    void (*on_gone)(void *user, void *owner);
    /* Optional: how many bytes of deliveries the peer may have left unread for a good reason. */
    uint64_t (*in_flight)(void *owner);
    void *user;
} router_events;

enum { ROUTER_FD_COUNT = 3 };

/* If the daemon has a key, only the keys in its tree are let in. If not, NCS_INVALID for an
 * endpoint beyond loopback, unless it runs with --insecure. NCS_SYSTEM if the port is in use. */
ncs_status router_open(const process *host, const char *endpoint, const router_events *events,
                       router **opened);
void router_close(router **closing);

/* Where it listens, with the port that was chosen. */
const char *router_endpoint(const router *self);

/* Fills in ROUTER_FD_COUNT descriptors to poll. */
void router_descriptors(const router *self, struct pollfd *fds);

/* Takes a bounded share of what has arrived. `fds` are its descriptors, as poll left them. */
void router_run(router *self, const struct pollfd *fds, int64_t now);

/* When it must run again even if no descriptor is ready. Ask after the last send. */
int64_t router_deadline(const router *self, int64_t now);

/* The `user` of the events of the peer's router. */
void *router_user(const peer *of);

/* The public key that the peer has proved to be its own, or NULL if the daemon uses no keys. */
const char *router_peer_key(const peer *from);

/* Sends a message of one or two parts, taking references of its own. A NULL `head` stands for a
 * failed allocation. If the message cannot be kept, the peer is reported gone, so that no peer ever
 * misses a message and carries on. */
void router_send(peer *to, blob *head, blob *tail);
void router_respond(peer *to, const Ncs__Response *response);

/* Tells the peer `status` and the last error, and ignores it from then on: ZeroMQ cannot hang up on
 * one peer. The caller forgets the pointer. */
void router_dismiss(peer *to, ncs_status status);

#endif
