/* Publishes recorded events on many channels, each under the name of its recorded supplier, and
 * accounts for all of them. */
#ifndef CLI_PLAY_PUBLISHER_H
#define CLI_PLAY_PUBLISHER_H

#include <ncs.h>
#include <stdatomic.h>

#include "base/list.h"
#include "base/table.h"
#include "clients/cli/play/routes.h"

/* Start from {0}, and fill the first part. */
typedef struct play_publisher {
    ncs_client *client;
    const char *name; /* for every supplier, or NULL for the recorded names */
    int wait_ms, request_timeout_ms;

    /* Complete after play_publisher_finish. played = accepted + refused + unknown */
    uint64_t played, accepted, refused, unknown;
    uint64_t requests; /* those among the played that went out as requests */
    _Atomic uint64_t replies;

    table sinks, suppliers;
    list by_use; /* the suppliers, the least recently used first */
} play_publisher;

/* Gets a supplier ready for the message, and waits until the channel's earlier events cannot be
 * overtaken by it. Calling it ahead of time saves play_publisher_send that delay. */
ncs_status play_publisher_prepare(play_publisher *self, route *to, const mcap_message *message);

/* An event that is refused is counted and said, and is no failure. A failure means that playing
 * cannot go on: the service is away, the channel stays full, or the user has asked to stop. */
ncs_status play_publisher_send(play_publisher *self, route *to, const mcap_message *message);

/* Waits for acceptance and replies, closes the suppliers and frees all. `outcome` is how playing
 * ended, which decides how long that is worth waiting for. */
void play_publisher_finish(play_publisher *self, ncs_status outcome);

#endif
