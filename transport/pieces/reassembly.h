/* The layout of a piece, and putting pieces together again. Each handle has at most one message
 * under way. */
#ifndef TRANSPORT_PIECES_REASSEMBLY_H
#define TRANSPORT_PIECES_REASSEMBLY_H

#include "base/list.h"
#include "base/status.h"
#include "schemas/frame.h"

enum { PIECE_HEADER_SIZE = 16, MAX_PARTIAL_MESSAGES = 64 };

/* `tail` is NULL in a message of one part. */
typedef struct message_parts {
    blob *head, *tail;
} message_parts;

static inline size_t message_size(message_parts message) {
    return message.head->size + (message.tail ? message.tail->size : 0);
}

static inline void message_release(message_parts message) {
    blob_release(message.head);
    blob_release(message.tail);
}

void piece_write_header(uint8_t *at, uint32_t handle, message_parts whole);

/* Start from {.largest = ..., .limit = ...}, and list_init `partial`. */
typedef struct reassembly {
    size_t largest; /* message */
    size_t limit;   /* on the messages under way together, if there are several */
    list partial;
    size_t count, bytes;
} reassembly;

/* What a message counts for against the limit. Were a larger one to count in full, no other could
 * pass it. */
static inline size_t reassembly_weight(size_t size) {
    return size < FRAME_MAX_SIZE ? size : FRAME_MAX_SIZE;
}

/* Whether another message may begin while `count` messages that weigh `bytes` are under way. */
static inline bool reassembly_has_room(size_t count, size_t bytes, size_t size, size_t limit) {
    return !count || (count < MAX_PARTIAL_MESSAGES && bytes + reassembly_weight(size) <= limit);
}

/* Borrows the piece. If that was a message's last, the caller gets the message to release. */
ncs_status reassembly_add(reassembly *self, message_parts piece, message_parts *whole);

void reassembly_clear(reassembly *self);

#endif
