/* Bounds the memory that deliveries take on their way out.
 *
 * The transport keeps a delivery until the client has read it, and cannot give it back. So a frozen
 * client pins its last deliveries, even after their batches have moved to disk. Deliveries leave
 * freely while the unread ones take up to an eighth of the memory budget. Beyond that:
 *
 *  - A client is sent a batch only when it has read all the earlier ones.
 *  - A large batch also needs a turn. Turns go only to clients that have just answered a challenge,
 *    and together cover another eighth. A client that freezes in its turn soon loses it. */
#ifndef ENGINE_TRANSFER_H
#define ENGINE_TRANSFER_H

#include "ncservice/engine/core/connection.h"

/* Above any batch of several small events. */
enum { LARGE_BATCH = 512 * 1024 };

/* One that has a batch to send. Start from {.wake = ...}, and end a wait with list_remove. */
typedef struct transfer_waiter {
    list in_connection;
    void (*wake)(struct transfer_waiter *self);
} transfer_waiter;

/* Whether a batch of that size may leave now. */
bool transfer_may_send(const connection *to, size_t size);
/* Whether a batch of the second size is sure to be let go straight after one of the first. */
bool transfer_may_follow(const connection *to, size_t first, size_t second);
/* Wakes the waiter when it is worth asking again. */
void transfer_wait(connection *to, transfer_waiter *waiter, size_t size);
/* As connection_send, for a delivery. */
void transfer_send(connection *to, blob *head, blob *batch);
/* A waiter that was woken has nothing more to send, so an unused turn goes to the next client. */
void transfer_pass(connection *from);

/* The client has sent a frame. */
void transfer_note_heard(connection *from);
/* The connection is ending, and has no waiters left. */
void transfer_end(connection *gone);

/* The bytes of deliveries that the transport holds. A batch counts once for each client. */
uint64_t transfer_unread(const runtime *service);

#endif
