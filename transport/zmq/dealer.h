/* The client's end of one connection to a daemon. One thread uses it at a time.
 *
 * It never reconnects: ZeroMQ would replay its queued frames to a restarted daemon. Each attempt
 * gets a fresh dealer, and what must be resent is kept by the caller. */
#ifndef TRANSPORT_DEALER_H
#define TRANSPORT_DEALER_H

#include "schemas/frame.h"
#include "transport/key_file.h"
#include "transport/zmq/key_probe.h"

/* Whom to call, and as whom. */
typedef struct destination {
    const char *endpoint;
    const char *service;    /* "" for naming */
    const char *server_key; /* its public key; unused unless `own` is set */
    const key_pair *own;
} destination;

typedef struct dealer {
    watched_socket link; /* its `socket` is NULL while closed */
    int loss_fd;         /* when readable, call dealer_loss */

    void *context;
    key_text own_key, server_key;
    char *naming; /* its endpoint, if it is naming: only there are keys the user's to get wrong */
    probe inquiry;
    bool mismatched; /* the loss is a disagreement about the daemon's key, and no verdict on ours */
} dealer;

#define DEALER_CLOSED ((dealer){.link = {.fd = -1, .monitor_fd = -1}, .loss_fd = -1})

/* Starts connecting, and queues the hello, whose answer will carry `hello_id`. */
ncs_status dealer_open(void *context, const destination *to, uint32_t hello_id, dealer *self);
void dealer_close(dealer *self);

ncs_status dealer_send(const dealer *self, blob *frame);

/* NCS_TOO_LARGE for a request that the daemon would hang up on. */
ncs_status dealer_request(const dealer *self, const Ncs__Request *request);

/* The next message, which the caller releases: `head` is NULL if there is none, and `tail` if it
 * has one part. After a failure a message is lost, so the connection must be given up. */
ncs_status dealer_receive(const dealer *self, blob **head, blob **tail);

/* Fails if the connection is over: with NCS_DENIED if keys are the cause, and otherwise with
 * NCS_UNREACHABLE. */
ncs_status dealer_loss(dealer *self);

#endif
