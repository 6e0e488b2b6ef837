/* A supplier's buffer: its events in batches, from the publish call until their fate is known. It
 * knows nothing of connections.
 *
 * Events are numbered from 1. A batch goes from `open` to `unsent` to `sent`, and numbers rise
 * through `sent`, `unsent` and `open` in that order. Each number is reported to `on_fate` exactly
 * once, when its event leaves the outbox. */
#ifndef CLIENT_OUTBOX_H
#define CLIENT_OUTBOX_H

#include <ncs/supplier.h>

#include "base/list.h"
#include "schemas/batch.h"

/* Consecutive events of one frame. */
typedef struct outbox_batch {
    list in_outbox;
    blob *frame;
    uint64_t first, last; /* sequence numbers */
    size_t charge;        /* how much of the outbox's `bytes` it accounts for */
    bool needs_cut;       /* the frame also holds events outside that range */
    bool delayed_ack;
    bool was_sent; /* so the frame may be shared, and its header may not be written again */
} outbox_batch;

/* A thread that is filling in an event's content without the lock. */
typedef struct outbox_writer {
    list in_outbox;
    uint64_t number;
    blob *frame;
} outbox_writer;

typedef void outbox_fate_fn(void *user, ncs_fate fate, uint64_t first, uint64_t count,
                            const char *reason);

typedef struct outbox {
    list sent, unsent;
    size_t awaited;     /* how many of `sent` do not allow a delayed acknowledgement */
    outbox_batch *open; /* the batch being filled, on neither list */
    size_t capacity;    /* of its frame */
    size_t bytes;
    uint64_t published; /* which is also the last sequence number */
    list writers;       /* oldest first */

    /* Events up to `doubtful` went to a service that never said what became of them, and those up
     * to `last_sent` went to the present one. */
    uint64_t doubtful, last_sent;

    outbox_fate_fn *on_fate;
    void *user;
} outbox;

void outbox_init(outbox *self, outbox_fate_fn *on_fate, void *user);

/* Adding events */

/* Seals the open batch and opens one with room for `size` bytes. False when out of memory. */
bool outbox_open_batch(outbox *self, size_t size, bool alone);

/* The same for the next event alone, whose body is already in a frame from shared_pool_lend. It
 * takes its own reference. What precedes the body must fit the headroom. */
bool outbox_open_batch_in(outbox *self, blob *lent, size_t envelope_size);

/* Adds an event and sets its `index`. Returns where the caller must write its envelope and body, or
 * NULL when out of memory. `alone` says that it will leave at once, so no more room is worth
 * making. */
static inline uint8_t *outbox_append(outbox *self, event_record *event, bool alone) {
    size_t size = batch_record_size(event->envelope_size, event->body_size);
    bool fits = self->open && self->open->frame->size + size <= self->capacity &&
                self->published + 1 - self->open->first < BATCH_MAX_EVENTS;
    if (!fits && !outbox_open_batch(self, size, alone)) return NULL;
    blob *frame = self->open->frame;
    uint8_t *at = frame->data + frame->size;
    event->index = (uint32_t)(++self->published - self->open->first);
    frame->size += size;
    self->bytes += size;
    return batch_write_record(at, event);
}

/* Between these two, the content of the event just appended may be written without the lock.
 * Meanwhile neither its batch nor a later one is sent, and its memory stays valid even if the event
 * is dropped. */
void outbox_begin_write(outbox *self, outbox_writer *writer);
void outbox_end_write(outbox_writer *writer);

/* Lets the service delay its answer to the open batch, or forbids that. */
static inline void outbox_allow_delayed_ack(outbox *self, bool allowed) {
    self->open->delayed_ack = allowed;
}

/* Uses up the numbers to `last` for events that never got here, and reports them as refused. */
void outbox_skip(outbox *self, uint64_t last, const char *reason);

/* Closes the batch being filled, so that it can be sent. */
void outbox_seal(outbox *self);

/* Sending */

/* The oldest event whose fate is open, or one past the last if there is none. */
uint64_t outbox_oldest(const outbox *self);

/* When the first event of a batch's frame was published. */
int64_t outbox_batch_time(const outbox_batch *batch);

/* Whether the service may be delaying its answer to the last batch sent. */
bool outbox_ends_with_delayed_ack(const outbox *self);

/* The frame to send next, borrowed; NULL if none is ready. */
ncs_status outbox_next(outbox *self, uint32_t handle, blob **frame);
void outbox_mark_sent(outbox *self);

/* The connection is gone: what was sent must be sent again. */
void outbox_rewind(outbox *self);

/* A connection begins, on which nothing has been sent. */
void outbox_note_attached(outbox *self, bool new_session);

/* Fates */

/* The service has accepted every event up to this one. */
void outbox_accept(outbox *self, uint64_t sequence);

/* The service may or may not have accepted the events up to this one. */
void outbox_doubt(outbox *self, uint64_t sequence);

/* Drops the unsent events of one offer. If it fails, some are still there. */
ncs_status outbox_refuse(outbox *self, uint32_t offer, const char *reason);

/* Drops everything. `answered` says that the service gave a final answer on what was sent. */
void outbox_abandon(outbox *self, bool answered, const char *reason);

#endif
