/* Counts the bytes that were handed to a transport and are still in its memory, as libzmq limits
 * only the number of messages. A counted frame may be released on any thread, and may outlive the
 * counter. */
#ifndef BASE_UNREAD_BYTES_H
#define BASE_UNREAD_BYTES_H

#include "base/blob.h"

typedef struct unread_bytes unread_bytes;

/* NULL when out of memory. */
unread_bytes *unread_bytes_new(void);

/* The memory goes with the last counted frame. NULL is allowed. */
void unread_bytes_release(unread_bytes *self);

/* Returns a frame with the same bytes, which count until its last reference is released. Small
 * frames are not counted. NULL when out of memory. */
blob *unread_bytes_track(unread_bytes *self, blob *frame);

size_t unread_bytes_total(const unread_bytes *self);

#endif
