/* An ncs_buffer inside the library: a reference to the frame that holds a body. */
#ifndef CLIENT_CORE_BODY_BUFFER_H
#define CLIENT_CORE_BODY_BUFFER_H

#include <ncs/buffer.h>

#include "base/blob.h"
#include "base/identity.h"

struct ncs_buffer {
    blob *frame;
    uint8_t *data;
    size_t size;
    identity lender; /* the supplier that may publish it; all zero for none */
    atomic_bool published;
};

/* A buffer with its own reference to the frame. */
ncs_status body_buffer_new(blob *frame, const void *data, size_t size, ncs_buffer **made);

/* The same for the body of an event in `batch`. A small body is copied, so that it does not keep
 * the whole batch in memory; so is any if `batch` is NULL. */
ncs_status body_buffer_keep(blob *batch, const void *body, size_t size, ncs_buffer **made);

#endif
