/* An archive. */
#include "ncservice/engine/core/store_writer.h"

#include <stdlib.h>

#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/records.h"
#include "ncservice/engine/requests.h"

/* Consumers' positions and erasures wait this long for company. */
#define LAZY_DELAY (50 * MILLISECOND)
#define RETRY_DELAY (100 * MILLISECOND)

/* Past the first, a connection may still have the second, so that a flood ends only its own. */
enum { MAX_PROMISES = 10 * MAX_CONNECTIONS, PROMISE_ALLOWANCE = 64 };

/* Changes */

void changes_put(buffer *changes, storage_key key, const ProtobufCMessage *value, blob *payload) {
    blob *packed = blob_new(protobuf_c_message_get_packed_size(value));
    changes->failed |= !packed;
    uint8_t *room = buffer_extend(changes, sizeof(storage_change));
    if (!room || !packed) {
        blob_release(packed);
        return;
    }
    protobuf_c_message_pack(value, packed->data);
    storage_change change = {
        .row = {.key = key, .value = packed, .payload = payload ? blob_retain(payload) : NULL}};
    memcpy(room, &change, sizeof change);
}

void changes_erase(buffer *changes, storage_key from, uint64_t until) {
    storage_change *last =
        changes->size ? (storage_change *)(void *)(changes->data + changes->size) - 1 : NULL;
    if (last && !last->row.value && last->row.key.channel == from.channel &&
        last->row.key.kind == from.kind && last->until == from.id)
        last->until = until;
    else
        buffer_append(changes, &(storage_change){.row.key = from, .until = until}, sizeof *last);
}

/* Promises */

typedef struct promise {
    list in_archive;
    uint64_t serial;
    connection *to;
    blob *frame;
} promise;

static void free_promise(archive *self, promise *old) {
    self->promise_count--;
    old->to->promises--;
    list_remove(&old->in_archive);
    blob_release(old->frame);
    free(old);
}

void archive_promise(archive *self, uint64_t serial, connection *to,
                     const Ncs__Response *response) {
    if (!to->peer) return;
    bool has_room = self->promise_count < MAX_PROMISES || to->promises < PROMISE_ALLOWANCE;
    blob *frame = has_room ? frame_from_response(response) : NULL;
    promise *added = frame ? malloc(sizeof *added) : NULL;
    if (!added) {
        blob_release(frame);
        self->engine->host.send(to->peer, NULL, NULL);
        return;
    }
    *added = (promise){.serial = serial, .to = to, .frame = frame};
    list_append(&self->promises, &added->in_archive);
    self->promise_count++;
    to->promises++;
}

void archive_cancel_promises(archive *self, const connection *gone) {
    if (!gone->promises) return;
    LIST_EACH (each, &self->promises, promise, in_archive)
        if (each->to == gone) free_promise(self, each);
}

static void keep_promises(archive *self) {
    LIST_EACH (each, &self->promises, promise, in_archive) {
        if (each->serial > self->finished) continue;
        self->engine->host.send(each->to->peer, each->frame, NULL);
        free_promise(self, each);
    }
}

/* Marking */

static archive_index index_of(const archive *self) {
    return (archive_index)(self - self->engine->archives);
}

static void on_delay_over(timer *fired) {
    OWNER_OF(fired, archive, delay)->urgent = true;
}

static void want_write(archive *self) {
    engine *owner = self->engine;
    if (!timer_is_set(&self->delay))
        timer_set(&owner->timers, &self->delay, owner->now.steady + LAZY_DELAY);
}

uint64_t archive_hurry(archive *self) {
    self->urgent = true;
    return self->started + 1;
}

void archive_touch(channel *home, archive_index which, bool urgent) {
    archive *self = &home->engine->archives[which];
    if (home->closing) return;
    list_append(&self->due, &home->seats[which].in_due);
    self->urgent |= urgent;
    if (!self->urgent) want_write(self);
}

void archive_erase(archive *self, storage_key from, uint64_t until) {
    if (!self->storage) return;
    /* Never merged, as the last one may be in the write under way. */
    buffer_append(&self->erasures, &(storage_change){.row.key = from, .until = until},
                  sizeof(storage_change));
    self->erasures.failed = false;
    want_write(self);
}

/* Writing */

bool archive_has_room(const archive *self, size_t bytes) {
    const storage *place = self->storage;
    return !place->write_bytes || !self->waiting_batches ||
           (self->waiting_batches < place->write_batches &&
            self->waiting_bytes + bytes <= place->write_bytes);
}

void archive_run(archive *self) {
    engine *owner = self->engine;
    if (!self->urgent || self->writing || (self->trouble.status && timer_is_set(&self->delay)))
        return;
    self->urgent = false;
    timer_cancel(&owner->timers, &self->delay);
    /* Suppliers can now fill the write after this one. */
    owner->room_was_made |= self->storage->write_bytes && self->waiting_batches;
    self->waiting_batches = self->waiting_bytes = 0;
    buffer changes = {0};
    self->erasures_written = self->erasures.size;
    buffer_append(&changes, self->erasures.data, self->erasures.size);
    if (index_of(self) == ARCHIVE_DURABLE) tombstones_collect(owner, &changes);
    for (seat *each; (each = LIST_POP(&self->due, seat, in_due));) {
        channel *home = each->channel;
        list_append(&self->in_write, &each->in_write);
        if (index_of(self) == shelf_archive(home)) shelf_collect(home, &changes, self->lean);
        if (index_of(self) == ARCHIVE_DURABLE) journal_collect(home, &changes, self->lean);
    }
    self->job = (storage_job){.changes = (storage_change *)(void *)changes.data,
                              .change_count = changes.size / sizeof(storage_change),
                              .used = self->used};
    self->writing = true;
    self->started++;
    if (changes.failed) self->job.outcome = failure_keep(fail_memory());
    if (changes.failed || !self->job.change_count)
        archive_finish(self);
    else
        self->storage->submit(self->storage, &self->job);
}

static void note_outcome(archive *self) {
    const failure *result = &self->job.outcome;
    const logger *log = self->engine->host.log;
    /* A storage that is closed has been given up by the host, which says why. */
    if (result->status && result->status != NCS_CLOSED && !self->trouble.status)
        log_write(log, NCS_LOG_ERROR, "cannot write to the store, and will keep trying: %s",
                  result->text);
    if (!result->status && !self->lean && self->trouble.status)
        log_write(log, NCS_LOG_INFO, "the store can be written again");
    if (result->status || !self->lean) self->trouble = *result;
}

void archive_finish(archive *self) {
    engine *owner = self->engine;
    storage_job *job = &self->job;
    bool written = !job->outcome.status, lean = self->lean;
    for (size_t i = 0; i < job->change_count; i++) {
        blob_release(job->changes[i].row.value);
        blob_release(job->changes[i].row.payload);
    }
    free(job->changes);
    self->writing = false;
    note_outcome(self);
    self->lean = !written && !lean;
    if (written) {
        self->used = job->used;
        self->finished = self->started;
        self->erasures.size -= self->erasures_written;
        if (self->erasures.size)
            memmove(self->erasures.data, self->erasures.data + self->erasures_written,
                    self->erasures.size);
        if (index_of(self) == ARCHIVE_DURABLE) tombstones_written(owner);
        keep_promises(self);
    }
    for (seat *each; (each = LIST_POP(&self->in_write, seat, in_write));) {
        channel *home = each->channel;
        if (index_of(self) == ARCHIVE_DURABLE) journal_written(home, written && !lean);
        if (index_of(self) == shelf_archive(home)) shelf_written(home, written);
        if (self->trouble.status) archive_touch(home, index_of(self), false);
    }
    if (self->trouble.status)
        timer_set(&owner->timers, &self->delay, owner->now.steady + RETRY_DELAY);
    owner->room_was_made = true;
}

void archive_init(archive *self, engine *owner, storage *place) {
    *self = (archive){.engine = owner, .storage = place, .delay.fire = on_delay_over};
    list_init(&self->due);
    list_init(&self->in_write);
    list_init(&self->promises);
}

void archive_free(archive *self) {
    buffer_free(&self->erasures);
}
