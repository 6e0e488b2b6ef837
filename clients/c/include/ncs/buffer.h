/* Buffers: large opaque bodies, such as camera frames, without copies.
 *
 *     ncs_buffer *frame = NULL;
 *     ncs_status status = ncs_supplier_borrow(supplier, size, &frame);
 *     if (!status) {
 *         expose(ncs_buffer_data(frame));
 *         status = ncs_publish_buffer(supplier, type, frame, NULL);
 *     }
 *     ncs_buffer_release(&frame);
 *
 * A buffer of 512 KiB or more is in shared memory, where the consumers on the service's host read
 * it. The library reuses that memory only when nobody holds it any more. So a buffer's bytes stay
 * valid until it is released, also after its supplier, consumer or client is closed. */
#ifndef NCS_BUFFER_H
#define NCS_BUFFER_H

#include <ncs/supplier.h>

typedef struct ncs_buffer ncs_buffer;

/* Lends `size` bytes to fill, which may at first hold an earlier event of this supplier. It never
 * waits. NCS_TOO_LARGE past the channel's limit. */
NCS_API ncs_status ncs_supplier_borrow(ncs_supplier *supplier, size_t size, ncs_buffer **borrowed);

/* ncs_publish_bytes for a buffer that was borrowed from this supplier. After a failure it may be
 * tried again. After a success consumers read those very bytes, so do not write to them any more.
 * A second call then gives NCS_INVALID. The caller still releases the buffer. */
NCS_API ncs_status ncs_publish_buffer(ncs_supplier *supplier, const ncs_type *type,
                                      ncs_buffer *filled, const ncs_publish_options *options);

/* Keeps what ncs_event_bytes gives beyond the event's life, without holding up its acknowledgement.
 * The bytes are read-only. */
NCS_API ncs_status ncs_event_keep_bytes(const ncs_event *event, ncs_buffer **kept);

NCS_API void *ncs_buffer_data(const ncs_buffer *buffer);
NCS_API size_t ncs_buffer_size(const ncs_buffer *buffer);

/* Any thread may call it. Sets *buffer to NULL, which it may already be. */
NCS_API void ncs_buffer_release(ncs_buffer **buffer);

#endif
