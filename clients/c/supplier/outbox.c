/* A supplier's buffer. */
#include "clients/c/supplier/outbox.h"

#include <stdlib.h>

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
}

static void free_parcel(outbox *self, parcel *old) {
    self->bytes -= old->charge;
    list_remove(&old->in_outbox);
    blob_release(old->frame);
    free(old);
}

void outbox_seal(outbox *self) {
    parcel *full = self->open;
    if (!full) return;
    self->open = NULL;
    full->last = self->published;
    full->charge = full->frame->size - BATCH_HEADER_SIZE;
    if (full->last < full->first) {
        free_parcel(self, full);
        return;
    }
    batch_header header = {.count = (uint32_t)(full->last - full->first + 1),
                           .base = full->first,
                           .delayed_ack = full->delayed_ack};
    batch_write_header(full->frame->data, &header);
    list_append(&self->unsent, &full->in_outbox);
}

uint8_t *outbox_make_room(outbox *self, size_t size, bool alone) {
    size_t target = size < LARGE_EVENT_SIZE ? BATCH_TARGET_SIZE : LARGE_BATCH_SIZE;
    size_t capacity = MAX(BATCH_HEADER_SIZE + size, alone ? 0 : target);
    parcel *added = malloc(sizeof *added);
    blob *frame = added ? blob_new(capacity) : NULL;
    if (!frame) {
        free(added);
        return NULL;
    }
    outbox_seal(self);
    frame->size = BATCH_HEADER_SIZE;
    *added = (parcel){.frame = frame, .first = self->published + 1};
    self->open = added;
    self->capacity = capacity;
    return frame->data + frame->size;
}

bool outbox_ends_with_delayed_ack(const outbox *self) {
    const parcel *last = LIST_BACK(&self->sent, parcel, in_outbox);
    return last && last->delayed_ack;
}

uint64_t outbox_oldest(const outbox *self) {
    const parcel *oldest = LIST_FRONT(&self->sent, parcel, in_outbox);
    if (!oldest) oldest = LIST_FRONT(&self->unsent, parcel, in_outbox);
    if (!oldest) oldest = self->open;
    return oldest ? oldest->first : self->published + 1;
}

/* Sending */

static ncs_status cut(parcel *next) {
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
    next->needs_cut = next->stamped = false;
    return NCS_OK;
}

ncs_status outbox_next(outbox *self, uint32_t handle, blob **frame) {
    parcel *next = LIST_FRONT(&self->unsent, parcel, in_outbox);
    *frame = NULL;
    ncs_status status = next && next->needs_cut ? cut(next) : NCS_OK;
    if (!next || status) return status;
    batch_header header;
    if (!next->stamped && batch_read_header(next->frame, &header)) {
        header.handle = handle;
        header.settled = outbox_oldest(self) - 1;
        batch_write_header(next->frame->data, &header);
    }
    *frame = next->frame;
    return NCS_OK;
}

void outbox_mark_sent(outbox *self) {
    parcel *gone = LIST_POP(&self->unsent, parcel, in_outbox);
    gone->stamped = true;
    list_append(&self->sent, &gone->in_outbox);
    self->awaited += !gone->delayed_ack;
    self->last_sent = gone->last;
}

void outbox_rewind(outbox *self) {
    for (parcel *last; (last = LIST_BACK(&self->sent, parcel, in_outbox));) {
        list_remove(&last->in_outbox);
        list_insert_before(self->unsent.next, &last->in_outbox);
    }
    self->awaited = 0;
}

/* Fates */

static void accept_in(outbox *self, list *parcels, uint64_t sequence) {
    LIST_EACH (each, parcels, parcel, in_outbox) {
        if (each->first > sequence) break;
        uint64_t last = MIN(sequence, each->last);
        self->on_fate(self->user, NCS_FATE_ACCEPTED, each->first, last - each->first + 1, "");
        if (last < each->last) {
            each->first = last + 1;
            each->needs_cut = true;
            break;
        }
        if (parcels == &self->sent) self->awaited -= !each->delayed_ack;
        free_parcel(self, each);
    }
}

void outbox_accept(outbox *self, uint64_t sequence) {
    accept_in(self, &self->sent, sequence);
    /* After a reconnection, these may have been accepted from the connection before. */
    accept_in(self, &self->unsent, sequence);
}

static void tell_dropped(const outbox *self, uint64_t first, uint64_t last, const char *reason) {
    uint64_t sure = MIN(MAX(first, self->doubtful + 1), last + 1);
    if (first < sure) self->on_fate(self->user, NCS_FATE_UNKNOWN, first, sure - first, reason);
    if (sure <= last) self->on_fate(self->user, NCS_FATE_REFUSED, sure, last - sure + 1, reason);
}

/* What comes before a refused event becomes a parcel of its own, so each stays consecutive. */
static ncs_status refuse_in(outbox *self, parcel *each, uint32_t offer, const char *reason) {
    batch_map map;
    ncs_status status = batch_scan(each->frame, &map);
    for (uint32_t i = 0; !status && i < map.header.count; i++) {
        uint64_t sequence = map.header.base + map.indexes[i];
        if (map.offers[i] != offer || sequence < each->first || sequence > each->last) continue;
        if (sequence > each->first) {
            parcel *before = malloc(sizeof *before);
            if (!before) return fail_memory();
            *before = (parcel){.frame = blob_retain(each->frame),
                               .first = each->first,
                               .last = sequence - 1,
                               .charge = each->charge,
                               .needs_cut = true};
            each->charge = 0;
            list_insert_before(&each->in_outbox, &before->in_outbox);
        }
        tell_dropped(self, sequence, sequence, reason);
        each->first = sequence + 1;
        each->needs_cut = true;
    }
    if (each->first > each->last) free_parcel(self, each);
    return status;
}

ncs_status outbox_refuse(outbox *self, uint32_t offer, const char *reason) {
    outbox_seal(self);
    LIST_EACH (each, &self->unsent, parcel, in_outbox) {
        ncs_status status = refuse_in(self, each, offer, reason);
        if (status) return status;
    }
    return NCS_OK;
}

void outbox_abandon(outbox *self, bool answered, const char *reason) {
    if (!answered) self->doubtful = MAX(self->doubtful, self->last_sent);
    outbox_seal(self);
    outbox_rewind(self);
    LIST_EACH (each, &self->unsent, parcel, in_outbox) {
        tell_dropped(self, each->first, each->last, reason);
        free_parcel(self, each);
    }
}
