/* A supplier's buffer of events that the service has not yet accepted. */
#include "clients/c/supplier/outbox.h"

#include <stdlib.h>

#include "base/shared_memory.h"

/* Large enough that the cost of a message is spread thin, and small enough to stay in a cache.
 * Large events get more room, as they would otherwise travel nearly alone. */
enum {
    BATCH_TARGET_SIZE = 120 * 1024,
    LARGE_EVENT_SIZE = 32 * 1024,
    LARGE_BATCH_SIZE = 256 * 1024
};

void outbox_init(outbox *self, outbox_fate_fn *on_fate, void *user) {
    *self = (outbox){.on_fate = on_fate, .user = user};
    list_init(&self->sent);
    list_init(&self->unsent);
    list_init(&self->writers);
}

static void free_batch(outbox *self, outbox_batch *old) {
    self->bytes -= old->charge;
    list_remove(&old->in_outbox);
    blob_release(old->frame);
    free(old);
}

void outbox_seal(outbox *self) {
    outbox_batch *full = self->open;
    if (!full) return;
    self->open = NULL;
    full->last = self->published;
    full->charge = full->frame->size - BATCH_HEADER_SIZE;
    if (full->last < full->first) {
        free_batch(self, full);
        return;
    }
    batch_header header = {.count = (uint32_t)(full->last - full->first + 1),
                           .base = full->first,
                           .delayed_ack = full->delayed_ack};
    batch_write_header(full->frame->data, &header);
    list_append(&self->unsent, &full->in_outbox);
}

static void open_batch(outbox *self, outbox_batch *added, blob *frame) {
    outbox_seal(self);
    self->capacity = frame->size;
    frame->size = BATCH_HEADER_SIZE;
    *added = (outbox_batch){.frame = frame, .first = self->published + 1};
    self->open = added;
}

bool outbox_open_batch(outbox *self, size_t size, bool alone) {
    size_t target = size < LARGE_EVENT_SIZE ? BATCH_TARGET_SIZE : LARGE_BATCH_SIZE;
    outbox_batch *added = malloc(sizeof *added);
    blob *frame = added ? blob_new(MAX(BATCH_HEADER_SIZE + size, alone ? 0 : target)) : NULL;
    if (frame)
        open_batch(self, added, frame);
    else
        free(added);
    return frame;
}

bool outbox_open_batch_in(outbox *self, blob *lent, size_t envelope_size) {
    outbox_batch *added = malloc(sizeof *added);
    if (!added) return false;
    shared_frame_prepend(lent, BATCH_HEADER_SIZE + batch_record_size(envelope_size, 0));
    open_batch(self, added, blob_retain(lent));
    return true;
}

void outbox_begin_write(outbox *self, outbox_writer *writer) {
    *writer = (outbox_writer){.number = self->published, .frame = blob_retain(self->open->frame)};
    list_append(&self->writers, &writer->in_outbox);
}

void outbox_end_write(outbox_writer *writer) {
    list_remove(&writer->in_outbox);
    blob_release(writer->frame);
}

void outbox_skip(outbox *self, uint64_t last, const char *reason) {
    uint64_t first = self->published + 1;
    outbox_seal(self);
    self->published = last;
    self->on_fate(self->user, NCS_FATE_REFUSED, first, last - first + 1, reason);
}

/* Sending */

int64_t outbox_batch_time(const outbox_batch *batch) {
    const blob *frame = batch->frame;
    event_record first = {0};
    batch_read_record(frame->data + BATCH_HEADER_SIZE, frame->data + frame->size, &first);
    return first.time;
}

bool outbox_ends_with_delayed_ack(const outbox *self) {
    const outbox_batch *last = LIST_BACK(&self->sent, outbox_batch, in_outbox);
    return last && last->delayed_ack;
}

uint64_t outbox_oldest(const outbox *self) {
    const outbox_batch *oldest = LIST_FRONT(&self->sent, outbox_batch, in_outbox);
    if (!oldest) oldest = LIST_FRONT(&self->unsent, outbox_batch, in_outbox);
    if (!oldest) oldest = self->open;
    return oldest ? oldest->first : self->published + 1;
}

/* Replaces a batch's frame with one that holds only the batch's own events. */
static ncs_status cut(outbox_batch *next) {
    batch_map map;
    bool keep[BATCH_MAX_EVENTS];
    ncs_status status = batch_scan(next->frame, &map);
    if (status) return status;
    for (uint32_t i = 0; i < map.header.count; i++) {
        uint64_t sequence = map.header.base + map.indexes[i];
        keep[i] = sequence >= next->first && sequence <= next->last;
    }
    blob *part = batch_select(next->frame, &map, keep);
    if (!part) return fail_memory();
    blob_release(next->frame);
    next->frame = part;
    next->needs_cut = next->was_sent = false;
    return NCS_OK;
}

ncs_status outbox_next(outbox *self, uint32_t handle, blob **frame) {
    outbox_batch *next = LIST_FRONT(&self->unsent, outbox_batch, in_outbox);
    *frame = NULL;
    const outbox_writer *writer = LIST_FRONT(&self->writers, outbox_writer, in_outbox);
    if (!next || (writer && writer->number <= next->last)) return NCS_OK;
    ncs_status status = next->needs_cut ? cut(next) : NCS_OK;
    if (status) return status;
    batch_header header;
    if (!next->was_sent && batch_read_header(next->frame, &header)) {
        header.handle = handle;
        header.settled = outbox_oldest(self) - 1;
        batch_write_header(next->frame->data, &header);
    }
    *frame = next->frame;
    return NCS_OK;
}

void outbox_mark_sent(outbox *self) {
    outbox_batch *gone = LIST_POP(&self->unsent, outbox_batch, in_outbox);
    gone->was_sent = true;
    list_append(&self->sent, &gone->in_outbox);
    self->awaited += !gone->delayed_ack;
    self->last_sent = gone->last;
}

void outbox_rewind(outbox *self) {
    for (outbox_batch *last; (last = LIST_BACK(&self->sent, outbox_batch, in_outbox));) {
        list_remove(&last->in_outbox);
        list_insert_before(self->unsent.next, &last->in_outbox);
    }
    self->awaited = 0;
}

void outbox_note_attached(outbox *self, bool new_session) {
    /* Only the service that kept the session can say that it did not accept an event. */
    if (new_session) outbox_doubt(self, self->last_sent);
    self->last_sent = 0;
}

/* Fates */

void outbox_doubt(outbox *self, uint64_t sequence) {
    self->doubtful = MAX(self->doubtful, sequence);
}

static void accept_in(outbox *self, list *batches, uint64_t sequence) {
    LIST_EACH (each, batches, outbox_batch, in_outbox) {
        if (each->first > sequence) break;
        uint64_t last = MIN(sequence, each->last);
        self->on_fate(self->user, NCS_FATE_ACCEPTED, each->first, last - each->first + 1, "");
        if (last < each->last) {
            each->first = last + 1;
            each->needs_cut = true;
            break;
        }
        if (batches == &self->sent) self->awaited -= !each->delayed_ack;
        free_batch(self, each);
    }
}

void outbox_accept(outbox *self, uint64_t sequence) {
    accept_in(self, &self->sent, sequence);
    /* After a reconnection, these may have been accepted from the connection before. */
    accept_in(self, &self->unsent, sequence);
}

static void report_dropped(const outbox *self, uint64_t first, uint64_t last, const char *reason) {
    uint64_t sure = MIN(MAX(first, self->doubtful + 1), last + 1);
    if (first < sure) self->on_fate(self->user, NCS_FATE_UNKNOWN, first, sure - first, reason);
    if (sure <= last) self->on_fate(self->user, NCS_FATE_REFUSED, sure, last - sure + 1, reason);
}

/* What comes before a refused event becomes a batch of its own, so each stays consecutive. */
static ncs_status refuse_in(outbox *self, outbox_batch *each, uint32_t offer, const char *reason) {
    batch_map map;
    ncs_status status = batch_scan(each->frame, &map);
    for (uint32_t i = 0; !status && i < map.header.count; i++) {
        uint64_t sequence = map.header.base + map.indexes[i];
        if (map.offers[i] != offer || sequence < each->first || sequence > each->last) continue;
        if (sequence > each->first) {
            outbox_batch *before = malloc(sizeof *before);
            if (!before) return fail_memory();
            *before = (outbox_batch){.frame = blob_retain(each->frame),
                                     .first = each->first,
                                     .last = sequence - 1,
                                     .charge = each->charge,
                                     .needs_cut = true};
            each->charge = 0;
            list_insert_before(&each->in_outbox, &before->in_outbox);
        }
        report_dropped(self, sequence, sequence, reason);
        each->first = sequence + 1;
        each->needs_cut = true;
    }
    if (each->first > each->last) free_batch(self, each);
    return status;
}

ncs_status outbox_refuse(outbox *self, uint32_t offer, const char *reason) {
    outbox_seal(self);
    LIST_EACH (each, &self->unsent, outbox_batch, in_outbox) {
        ncs_status status = refuse_in(self, each, offer, reason);
        if (status) return status;
    }
    return NCS_OK;
}

void outbox_abandon(outbox *self, bool answered, const char *reason) {
    if (!answered) outbox_doubt(self, self->last_sent);
    outbox_seal(self);
    outbox_rewind(self);
    LIST_EACH (each, &self->unsent, outbox_batch, in_outbox) {
        report_dropped(self, each->first, each->last, reason);
        free_batch(self, each);
    }
}
