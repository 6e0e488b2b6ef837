/* Messages on a connected Unix stream socket, for both of its ends. No call waits.
 *
 * Each message follows a prefix that gives the sizes of its parts. Of a batch that ends in shared
 * memory, only the private start and two descriptors travel, and a busy stream has a ring.
 * docs/internals/protocol.md has the layout. */
#ifndef TRANSPORT_SAME_HOST_STREAM_H
#define TRANSPORT_SAME_HOST_STREAM_H

#include "base/shared_memory.h"
#include "transport/same_host/byte_ring.h"

typedef enum stream_sharing {
    SHARES_NOTHING,
    SHARES_BODY,  /* the last part goes on in a memfd, which comes with its token */
    SHARES_FRAME, /* the whole last part is in the ring */
    OFFERS_RING,  /* it is no message, and comes with the ring's memfd */
} stream_sharing;

typedef struct stream_prefix {
    uint32_t head_size;
    uint32_t tail_size_plus_one; /* 0 for a message with no tail */
    uint32_t sharing, shared_size;
} stream_prefix;

typedef struct stream {
    int fd;
    /* The epoll set in which it asks for input, and for room while something is unsent. */
    int epoll_fd;
    uint32_t watched; /* the events that it has asked for there */
    size_t largest;   /* message that it takes */

    /* Set by an end that reads shared frames and never passes them on; at first NULL. */
    shared_pool *mappings;

    ring_writer outgoing;
    byte_ring incoming;

    list unsent;
    size_t sent_of_first;
    uint64_t unsent_bytes; /* with the memory that lists them */

    list arrived;
    stream_prefix prefix;            /* of the message that is arriving */
    struct stream_message *arriving; /* NULL until the prefix is complete */
    size_t received;                 /* of that message, the prefix included */
    bool emptied;                    /* the last read took all that it could */
    int descriptors[4]; /* that have come ahead of the end of their messages, in pairs */
    size_t descriptor_count;
} stream;

/* It takes over `fd`. */
void stream_init(stream *self, int fd, int epoll_fd, size_t largest);
void stream_close(stream *self);

/* Adds it to the epoll set, whose events for it then point to the stream. */
ncs_status stream_watch(stream *self);

/* Takes its own references; `tail` may be NULL. It fails only for want of memory. If the socket
 * fails, stream_receive reports the end, after the messages that came before it. */
ncs_status stream_send(stream *self, blob *head, blob *tail);

/* The same, but the message waits for stream_flush, so that many can share a write. */
ncs_status stream_queue(stream *self, blob *head, blob *tail);

/* Sends as much of what is unsent as the socket takes. */
void stream_flush(stream *self);

/* Drops the messages that have not begun to leave. */
void stream_drop_unsent(stream *self);

/* Gives the next message, which the caller releases, or a NULL head. After a failure the stream can
 * only be closed. */
ncs_status stream_receive(stream *self, blob **head, blob **tail);

#endif
