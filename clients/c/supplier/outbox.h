/* A supplier's buffer: its events in batches, from the publish call until their fate is known. It
 * knows nothing of connections. */
#ifndef CLIENT_OUTBOX_H
#define CLIENT_OUTBOX_H

#include <ncs/supplier.h>

#include "base/list.h"
#include "schemas/batch.h"

/* Consecutive events of one batch. */
typedef struct parcel {
    list in_outbox;
    blob *frame;
    uint64_t first, last; /* sequence numbers */
    size_t charge;        /* bytes of the buffer */
    bool needs_cut;       /* the frame also holds events that are settled */
    bool delayed_ack;
    bool stamped; /* its header is written, and it may be shared */
} parcel;

/* When the first event of its frame was published. */
static inline int64_t parcel_time(const parcel *self) {
    event_record first = {0};
    batch_read_record(self->frame->data + BATCH_HEADER_SIZE, self->frame->data + self->frame->size,
                      &first);
    return first.time;
}

typedef void outbox_fate_fn(void *user, ncs_fate fate, uint64_t first, uint64_t count,
                            const char *reason);

typedef struct outbox {
    list sent, unsent;
    size_t awaited;  /* the sent ones whose answer may not be put off */
    parcel *open;    /* the batch being filled, on neither list */
    size_t capacity; /* of its frame */
    size_t bytes;
    uint64_t published; /* which is also the last sequence number */

    /* Events up to `doubtful` went to a service that never said what became of them, and those up
     * to `last_sent` went to the present one. */
    uint64_t doubtful, last_sent;

    outbox_fate_fn *on_fate;
    void *user;
} outbox;

void outbox_init(outbox *self, outbox_fate_fn *on_fate, void *user);

/* Room for a record of `size` bytes, or NULL when out of memory. `alone` says that the event will
 * leave at once, so no more room is worth making. It becomes an event with outbox_commit. */
uint8_t *outbox_make_room(outbox *self, size_t size, bool alone);

static inline uint8_t *outbox_reserve(outbox *self, size_t size, bool alone) {
    const parcel *open = self->open;
    if (!open || open->frame->size + size > self->capacity ||
        self->published + 1 - open->first == BATCH_MAX_EVENTS)
        return outbox_make_room(self, size, alone);
    return open->frame->data + open->frame->size;
}

/* The index of the record that was reserved. */
static inline uint32_t outbox_index(const outbox *self) {
    return (uint32_t)(self->published + 1 - self->open->first);
}

static inline void outbox_commit(outbox *self, size_t size) {
    self->open->frame->size += size;
    self->bytes += size;
    self->published++;
}

/* Closes the batch being filled, so that it can be sent. */
void outbox_seal(outbox *self);

/* Whether the service may be putting off its answer to the last batch sent. */
bool outbox_ends_with_delayed_ack(const outbox *self);

/* The oldest event whose fate is open, or one past the last if there is none. */
uint64_t outbox_oldest(const outbox *self);

/* The frame to send next, borrowed; NULL if none is sealed. */
ncs_status outbox_next(outbox *self, uint32_t handle, blob **frame);
void outbox_mark_sent(outbox *self);

/* The service has accepted every event up to this one. */
void outbox_accept(outbox *self, uint64_t sequence);

/* The connection is gone: what was sent must be sent again. */
void outbox_rewind(outbox *self);

/* Drops the unsent events of one offer. If it fails, some are still there. */
ncs_status outbox_refuse(outbox *self, uint32_t offer, const char *reason);

/* Drops everything. `answered` says that the service has had its last word on what was sent. */
void outbox_abandon(outbox *self, bool answered, const char *reason);

#endif
