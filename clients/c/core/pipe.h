/* A conduit: what carries a connection's frames, in order and without loss until it ends. A
 * client's conduits are all of one transport, and nothing above the connection can tell which. */
#ifndef CLIENT_CONDUIT_H
#define CLIENT_CONDUIT_H

#include "base/blob.h"
#include "clients/c/core/client.h"
#include "schemas/frame.h"

/* The start of each transport's own struct. */
typedef struct conduit {
    int input_fd; /* becomes readable when there may be a message */
    int loss_fd;  /* the same for its end, or -1 if `receive` tells of that */
} conduit;

/* No call waits for the other end. */
struct transport {
    /* Prepares what the client's conduits share. `leave` follows the last conduit, even if this
     * failed, and runs without the client's lock. */
    ncs_status (*join)(ncs_client *client, const ncs_client_options *options);
    void (*leave)(ncs_client *client);

    /* Connects to a service, or to naming if `to` names none, and says hello under `hello_id`. */
    ncs_status (*open)(ncs_client *client, const Ncs__Location *to, uint32_t hello_id,
                       conduit **opened);
    void (*close)(conduit *self);

    ncs_status (*send)(conduit *self, blob *frame);
    /* The next message, which the caller releases: `head` is NULL if there is none, and `tail` if
     * it has one part. After a failure the conduit must be given up. */
    ncs_status (*receive)(conduit *self, blob **head, blob **tail);

    /* Optional: after a send, whether there is input that `input_fd` will not show. */
    bool (*hides_input)(conduit *self);
    /* Once `loss_fd` is readable: fails, saying why, if the conduit has ended. */
    ncs_status (*loss)(conduit *self);

    bool in_process; /* so both ends read the same clock */
};

extern const transport remote_transport; /* ZeroMQ, to the daemons */
extern const transport local_transport;  /* to the engine in this process */

#endif
