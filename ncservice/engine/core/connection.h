/* One client's connection: who the client is, what it may do, and sending to it. Its requests are
 * read in requests.c. */
#ifndef ENGINE_CONNECTION_H
#define ENGINE_CONNECTION_H

#include "base/table.h"
#include "ncservice/engine/core/quota.h"

/* For transfer.c. */
typedef struct connection_transfer {
    unread_bytes *unread; /* NULL until it is needed */
    bool challenged;      /* since its last delivery, and it has not yet answered */
    list waiters;
    size_t wanted; /* the largest batch that they wait to send */

    list in_line;
    bool was_first; /* it left the front of the line to answer a challenge, and returns there */
    size_t turn;    /* the bytes that its turn covers, or 0 */
    timer turn_end;
    int64_t allowed_until; /* until then it may be sent one large batch */
} connection_transfer;

typedef struct connection {
    list in_runtime;
    runtime *service;
    void *peer; /* NULL once the host has let go of it */
    char *host;
    uint32_t pid;
    uint64_t serial; /* no other connection of this run has it */
    table members;   /* its suppliers and consumers, by handle */
    list patterns;   /* see pattern.h */
    client_quota quota;
    size_t largest_credit; /* that one of its suppliers has had at once */

    int64_t last_heard;
    int64_t last_progress; /* of a large message, in either direction */
    uint64_t frames;       /* how many it has sent */
    timer silence;
    connection_transfer transfer;

    list deferred_replies; /* see store_writer.h */
    size_t deferred_count;
} connection;

/* NULL when out of memory. */
connection *connection_new(runtime *service, void *peer, const char *host, uint32_t pid);
/* It must have no members and no deferred replies left. */
void connection_free(connection *self);

/* NULL if it has ended. */
connection *connection_find(const runtime *service, uint64_t serial);

/* As engine_host.send: a NULL `head` ends the connection for want of memory. */
static inline void connection_send(const connection *self, blob *head, blob *tail) {
    self->service->host.send(self->peer, head, tail);
}

/* Asks the client for a sign of life. */
void connection_challenge(const connection *self);
void connection_respond(const connection *self, const Ncs__Response *response);
/* Answers a request with nothing but a status, unless it asked for no answer. */
void connection_answer(const connection *self, const Ncs__Request *request, ncs_status status);

/* The client's public key, or NULL if the service uses none. */
const char *connection_key(const connection *self);
/* NCS_DENIED unless access.yaml lists the peer's key. */
ncs_status connection_check_key(const runtime *service, void *peer);
/* NCS_DENIED unless the client has one of `rights` on the channel of that name. */
ncs_status connection_check_right(const connection *self, right rights, const char *name);

#endif
