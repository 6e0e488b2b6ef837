/* Starting and finishing writes, and the replies that wait for them. */
#include "ncservice/engine/core/store_writer.h"

#include <stdlib.h>
#include <string.h>

/* Consumers' positions and erasures wait this long, so that they can share a write. */
#define LAZY_DELAY (50 * MILLISECOND)
#define RETRY_DELAY (100 * MILLISECOND)

/* When the service is at the first limit, a connection may still have the second, so that a flood
 * of requests ends only the connection that sends it. */
enum { MAX_DEFERRED = 10 * MAX_CONNECTIONS, DEFERRED_ALLOWANCE = 64 };

/* Changes */

void changes_put_packed(buffer *changes, storage_key key, blob *value, blob *payload) {
    uint8_t *room = buffer_extend(changes, sizeof(storage_change));
    if (!room) return;
    storage_change change = {.row = {.key = key,
                                     .value = blob_retain(value),
                                     .payload = payload ? blob_retain(payload) : NULL}};
    memcpy(room, &change, sizeof change);
}

void changes_put(buffer *changes, storage_key key, const ProtobufCMessage *value, blob *payload) {
    blob *packed = blob_new(protobuf_c_message_get_packed_size(value));
    changes->failed |= !packed;
    if (!packed) return;
    protobuf_c_message_pack(value, packed->data);
    changes_put_packed(changes, key, packed, payload);
    blob_release(packed);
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

/* Deferred replies */

typedef struct deferred_reply {
    list in_writer, in_connection;
    store_writer *writer;
    uint64_t write;
    connection *to;
    blob *frame;
} deferred_reply;

static void free_reply(deferred_reply *old) {
    old->writer->deferred_count--;
    old->to->deferred_count--;
    list_remove(&old->in_writer);
    list_remove(&old->in_connection);
    blob_release(old->frame);
    free(old);
}

void store_writer_defer_reply(store_writer *self, uint64_t write, connection *to,
                              const Ncs__Response *response) {
    if (!to->peer) return;
    bool has_room = self->deferred_count < MAX_DEFERRED || to->deferred_count < DEFERRED_ALLOWANCE;
    blob *frame = has_room ? frame_from_response(response) : NULL;
    deferred_reply *added = frame ? malloc(sizeof *added) : NULL;
    if (!added) {
        blob_release(frame);
        connection_send(to, NULL, NULL);
        return;
    }
    *added = (deferred_reply){.writer = self, .write = write, .to = to, .frame = frame};
    list_append(&self->deferred_replies, &added->in_writer);
    list_append(&to->deferred_replies, &added->in_connection);
    self->deferred_count++;
    to->deferred_count++;
}

void store_writer_cancel_replies(connection *gone) {
    LIST_EACH (each, &gone->deferred_replies, deferred_reply, in_connection) free_reply(each);
}

static void send_replies(store_writer *self) {
    LIST_EACH (each, &self->deferred_replies, deferred_reply, in_writer) {
        if (each->write > self->finished) continue;
        connection_send(each->to, each->frame, NULL);
        free_reply(each);
    }
}

/* Marking */

static void on_delay_over(timer *fired) {
    OWNER_OF(fired, store_writer, delay)->urgent = true;
}

static void write_soon(store_writer *self) {
    if (!timer_is_set(&self->delay)) runtime_set_timer(self->service, &self->delay, LAZY_DELAY);
}

uint64_t store_writer_hurry(store_writer *self) {
    self->urgent = true;
    return self->started + 1;
}

void store_writer_insist(store_writer *self) {
    self->urgent = self->insists = self->storage != NULL;
}

void store_writer_mark(store_writer *self, store_client *changed, bool urgent) {
    list_append(&self->marked, &changed->in_marked);
    self->urgent |= urgent;
    if (!self->urgent) write_soon(self);
}

void store_writer_forget(store_client *gone) {
    list_remove(&gone->in_marked);
    list_remove(&gone->in_write);
}

void store_writer_erase(store_writer *self, storage_key from, uint64_t until) {
    if (!self->storage) return;
    /* It is never merged with the one before, which may be in the write under way. */
    buffer_append(&self->erasures, &(storage_change){.row.key = from, .until = until},
                  sizeof(storage_change));
    self->erasures.failed = false;
    write_soon(self);
}

bool store_writer_has_room(const store_writer *self, size_t bytes) {
    const storage *place = self->storage;
    return !place->write_bytes || !self->waiting_batches ||
           (self->waiting_batches < place->write_batches &&
            self->waiting_bytes + bytes <= place->write_bytes);
}

void store_writer_add_batch(store_writer *self, size_t bytes) {
    self->waiting_batches++;
    self->waiting_bytes += bytes;
}

/* Writing */

void store_writer_run(store_writer *self) {
    if (self->freeing && !self->urgent && !self->writing) write_soon(self);
    bool must_pause = self->trouble.status && timer_is_set(&self->delay) && !self->insists;
    if (!self->urgent || self->writing || must_pause) return;
    self->partial &= !self->insists;
    self->urgent = self->insists = false;
    timer_cancel(&self->service->timers, &self->delay);
    /* Suppliers can now fill the write after this one. */
    self->service->memory.room_was_made |= self->storage->write_bytes && self->waiting_batches;
    self->waiting_batches = self->waiting_bytes = 0;

    buffer changes = {0};
    self->erasures_written = self->erasures.size;
    buffer_append(&changes, self->erasures.data, self->erasures.size);
    for (store_client *each; (each = LIST_POP(&self->marked, store_client, in_marked));) {
        list_append(&self->in_write, &each->in_write);
        each->calls->collect(each, &changes, self->partial);
    }

    self->job = (storage_job){.changes = (storage_change *)(void *)changes.data,
                              .change_count = changes.size / sizeof(storage_change),
                              .used = self->used};
    self->writing = true;
    self->started++;
    if (changes.failed) self->job.outcome = failure_keep(fail_memory());
    if (changes.failed || (!self->job.change_count && !self->freeing))
        store_writer_finish(self);
    else
        self->storage->submit(self->storage, &self->job);
}

static void note_outcome(store_writer *self) {
    const failure *result = &self->job.outcome;
    const logger *log = self->service->host.log;
    /* A storage that is closed has been given up by the host, which says why. */
    if (result->status && result->status != NCS_CLOSED && !self->trouble.status)
        log_write(log, NCS_LOG_ERROR, "cannot write to the store, and will keep trying: %s",
                  result->text);
    if (!result->status && !self->partial && self->trouble.status)
        log_write(log, NCS_LOG_INFO, "the store can be written again");
    if (result->status || !self->partial) self->trouble = *result;
}

static void note_history(store_writer *self, const failure *history) {
    const logger *log = self->service->host.log;
    if (history->status && history->status != self->history.status)
        log_write(log, NCS_LOG_WARNING, "%s%s",
                  history->status == NCS_FULL ? "suppliers wait: " : "", history->text);
    if (!history->status && self->history.status)
        log_write(log, NCS_LOG_INFO, "etcd's history has been compacted");
    self->history = *history;
}

void store_writer_finish(store_writer *self) {
    storage_job *job = &self->job;
    bool succeeded = !job->outcome.status, partial = self->partial;
    for (size_t i = 0; i < job->change_count; i++) {
        blob_release(job->changes[i].row.value);
        blob_release(job->changes[i].row.payload);
    }
    free(job->changes);
    self->writing = false;
    note_outcome(self);
    self->partial = !succeeded && !partial;

    if (succeeded) {
        self->used = job->used;
        self->freeing = job->freeing;
        note_history(self, &job->history);
        self->finished = self->started;
        self->erasures.size -= self->erasures_written;
        if (self->erasures.size)
            memmove(self->erasures.data, self->erasures.data + self->erasures_written,
                    self->erasures.size);
        send_replies(self);
    }
    for (store_client *each; (each = LIST_POP(&self->in_write, store_client, in_write));) {
        each->calls->written(each, succeeded, partial);
        if (self->trouble.status) store_writer_mark(self, each, false);
    }
    if (self->trouble.status) runtime_set_timer(self->service, &self->delay, RETRY_DELAY);
    self->service->memory.room_was_made = true;
}

void store_writer_init(store_writer *self, runtime *service, storage *place) {
    *self = (store_writer){.service = service, .storage = place, .delay.fire = on_delay_over};
    self->freeing = place && place->starts_freeing;
    list_init(&self->marked);
    list_init(&self->in_write);
    list_init(&self->deferred_replies);
}

void store_writer_free(store_writer *self) {
    buffer_free(&self->erasures);
}

void engine_read_free_rows(engine_read *self) {
    for (size_t i = 0; i < self->job.row_count; i++) {
        blob_release(self->job.rows[i].value);
        blob_release(self->job.rows[i].payload);
    }
    free(self->job.rows);
}
