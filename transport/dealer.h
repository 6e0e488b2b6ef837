/* The client's end of one connection to a daemon. One thread uses it at a time.
 *
 * It never reconnects: ZeroMQ would replay its queued frames to a restarted daemon. Each attempt
 * gets a fresh dealer, and what must be resent is kept by the caller. */
#ifndef TRANSPORT_DEALER_H
#define TRANSPORT_DEALER_H

#include "schemas/frame.h"
#include "transport/socket.h"

/* Starts connecting, and queues the hello that says which service is meant ("" for naming). Its
 * answer will carry `hello_id`. Close it with socket_close. */
ncs_status dealer_open(void *context, const char *endpoint, const char *service, uint32_t hello_id,
                       watched_socket *dealer);

ncs_status dealer_send(const watched_socket *dealer, blob *frame);

/* NCS_TOO_LARGE for a request that the daemon would hang up on. */
ncs_status dealer_request(const watched_socket *dealer, const Ncs__Request *request);

/* The next message, which the caller releases: `head` is NULL if there is none, and `tail` if it
 * has one part. After a failure a message is lost, so the connection must be given up. */
ncs_status dealer_receive(const watched_socket *dealer, blob **head, blob **tail);

/* Reads the monitor. Returns why the connection is over, or NULL if it is not. */
const char *dealer_loss(const watched_socket *dealer);

#endif
