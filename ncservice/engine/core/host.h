/* What the engine needs from the program that runs it: its options, the time, and callbacks for
 * all input and output. */
#ifndef ENGINE_HOST_H
#define ENGINE_HOST_H

#include <jansson.h>

#include "base/identity.h"
#include "base/log.h"
#include "ncservice/engine/core/storage.h"

typedef struct moment {
    int64_t steady; /* for every timeout */
    int64_t utc;    /* only for what people and events call the time */
} moment;

/* No callback may call into the engine. `peer` is whatever the host passed to engine_receive. */
typedef struct engine_host {
    /* Sends a message of one or two parts, in order. A NULL `head` stands for a failed allocation:
     * the host must then end the connection, and later call engine_disconnect. */
    void (*send)(void *peer, blob *head, blob *tail);
    /* Ends the connection with `status` and the last error. The engine has let go of it. */
    void (*dismiss)(void *peer, ncs_status status);
    /* Optional: a channel was created, or with `created` 0 destroyed. */
    void (*channel_changed)(void *user, const char *channel, int64_t created);
    /* Optional: whether an earlier run had this channel, so that its consumers may be returning. */
    bool (*had_channel)(void *user, const char *channel);
    void *user;
    const logger *log;
    storage *durable; /* optional: for persistent channels; a daemon's outlives the process */
    /* Optional: the peer's public key as access.yaml gives keys, or NULL if the host uses none. */
    const char *(*peer_key)(void *peer);
    /* Optional: the name of the transport that the peer came by, which lives for ever. */
    const char *(*peer_transport)(void *peer);
    /* Optional: a new array of the standbys' endpoints, or JSON's null while they are unknown. */
    json_t *(*standbys)(void *user);
} engine_host;

typedef struct engine_options {
    const char *name; /* borrowed */
    identity instance;
    uint64_t memory;
    int64_t grace;
    int64_t client_timeout;
    size_t max_connections;
    uint64_t disk;        /* for both storages together, unless the next is set */
    uint64_t etcd_budget; /* for the durable storage, if that is etcd; otherwise 0 */
    uint64_t
        saved;  /* the token from the engine_save whose scratch storage the host has kept, or 0 */
    bool local; /* in a client's process, so that errors must name no flag, command or daemon */
    /* Optional: where the host keeps when, in UTC, it refused its last reload, or else 0. */
    const int64_t *reload_refused;
} engine_options;

#endif
