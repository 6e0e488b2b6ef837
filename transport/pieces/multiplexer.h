/* Shares one connection fairly between its handles, however slow the link. Each end has one.
 *
 * Only a window of large messages is handed to the transport at a time, and the other end's
 * receipts make room for more. A message that is large for the link travels in pieces. Handles take
 * turns, and the messages of one handle stay in order. A small message leaves at once, unless an
 * earlier one of its handle is waiting. docs/internals/protocol.md has the frames. */
#ifndef TRANSPORT_PIECES_MULTIPLEXER_H
#define TRANSPORT_PIECES_MULTIPLEXER_H

#include "transport/pieces/reassembly.h"

/* What either end tells the other that it will put together at a time: two large messages,
 * and room for ordinary batches to pass them. */
enum { REASSEMBLY_LIMIT = 2 * FRAME_MAX_SIZE + 1024 * 1024 };

typedef struct multiplexer multiplexer;

/* Hands a message to the transport, which takes its own references. */
typedef ncs_status multiplexer_output(void *user, blob *head, blob *tail);

/* Both give NULL when out of memory. A client's holds large messages back until the daemon's
 * welcome shows whether it takes pieces. A daemon's is for a client whose hello gave `limit`, and
 * adds its own limit to the welcome. */
multiplexer *multiplexer_for_client(multiplexer_output *output, void *user);
multiplexer *multiplexer_for_daemon(multiplexer_output *output, void *user, uint64_t limit);

/* The largest message that it takes from now on. A daemon's starts at FRAME_MAX_SIZE. */
void multiplexer_set_largest(multiplexer *self, size_t size);

/* Drops what has not left. It sets `*self` to NULL, which it may already be. */
void multiplexer_free(multiplexer **self);

/* Both borrow the message. After a failure the connection must end. */
ncs_status multiplexer_send(multiplexer *self, message_parts message);
/* The caller gets a message to release, unless this one only showed progress. */
ncs_status multiplexer_receive(multiplexer *self, message_parts message, message_parts *whole);

/* Whether both ends are known to take pieces. */
bool multiplexer_is_agreed(const multiplexer *self);

/* The bytes that wait for room in the window. */
size_t multiplexer_waiting(const multiplexer *self);

#endif
