/* A store writer gathers the engine's changes into writes to one storage.
 *
 * One write is under way at a time. What changes meanwhile is only marked, and goes into the next
 * write as it then stands, so the busier the service, the more each sync carries.
 *
 * A failed write may have been too large for the disk. So the next one is a partial write, which
 * leaves new events out, and lets consumers go on to free the space. */
#ifndef ENGINE_STORE_WRITER_H
#define ENGINE_STORE_WRITER_H

#include "base/buffer.h"
#include "ncservice/engine/core/connection.h"

typedef struct store_client store_client;

typedef struct store_client_calls {
    /* Adds what has changed to the write that is starting. */
    void (*collect)(store_client *self, buffer *changes, bool partial);
    /* That write has ended. */
    void (*written)(store_client *self, bool succeeded, bool partial);
} store_client_calls;

/* Something that has rows in a storage, such as a channel. Start from {.calls = ...}. */
struct store_client {
    const store_client_calls *calls;
    list in_marked, in_write;
};

typedef struct store_writer {
    runtime *service;
    storage *storage; /* NULL if the host has none */
    uint64_t used;    /* bytes, as of the last write */
    bool freeing;     /* the storage is asked again and again, until `used` has stopped falling */
    failure trouble;  /* of the last write, until a whole one succeeds */
    failure history;  /* as in the last job */

    /* For the next write. */
    list marked;
    buffer erasures; /* changes that belong to no client */
    size_t waiting_batches, waiting_bytes;
    bool urgent;
    bool insists; /* see store_writer_insist */
    timer delay;  /* before a write that nobody waits for, or after a failure */

    /* The write under way. */
    bool writing;
    bool partial; /* this write, or if there is none the next */
    storage_job job;
    list in_write;
    size_t erasures_written;

    /* Writes are numbered from 1. These are the last that started, and the last that succeeded. */
    uint64_t started, finished;
    list deferred_replies;
    size_t deferred_count;
} store_writer;

void store_writer_init(store_writer *self, runtime *service, storage *place);
void store_writer_free(store_writer *self);

/* Has the client's changes written: soon, or if `urgent` at once. */
void store_writer_mark(store_writer *self, store_client *changed, bool urgent);
/* Call it before a client is freed. */
void store_writer_forget(store_client *gone);
/* Erases ids of one kind, or with STORAGE_ANY a whole channel, before anything else is written. */
void store_writer_erase(store_writer *self, storage_key from, uint64_t until);

/* Whether a batch of that size would fit the next write, where the storage limits its writes. */
bool store_writer_has_room(const store_writer *self, size_t bytes);
/* Counts a batch towards that limit. */
void store_writer_add_batch(store_writer *self, size_t bytes);

/* Starts a write if one is due. */
void store_writer_run(store_writer *self);
/* The storage has handed `job` back. */
void store_writer_finish(store_writer *self);

/* Whether all that was marked has been written. */
static inline bool store_writer_is_done(const store_writer *self) {
    return !self->writing && !self->trouble.status && list_is_empty(&self->marked) &&
           !self->erasures.size;
}

/* Makes the next write urgent, and returns its number. It will hold all that is marked now. */
uint64_t store_writer_hurry(store_writer *self);
/* Makes the next write whole and immediate even if the last has failed. A stop has no time for the
 * usual retries, and the storage may have room again. */
void store_writer_insist(store_writer *self);
/* Sends a response once that write has succeeded, and after any that were deferred before. */
void store_writer_defer_reply(store_writer *self, uint64_t write, connection *to,
                              const Ncs__Response *response);
void store_writer_cancel_replies(connection *gone);

/* These build a write, which is a buffer of storage_change. Running out of memory fails it. */
void changes_put(buffer *changes, storage_key key, const ProtobufCMessage *value, blob *payload);
void changes_put_packed(buffer *changes, storage_key key, blob *value, blob *payload);
void changes_erase(buffer *changes, storage_key from, uint64_t until);

/* A read that the engine has submitted to a storage. */
typedef struct engine_read {
    storage_job job;
    void *owner; /* set to NULL if that goes meanwhile */
    void (*finish)(struct engine_read *self);
} engine_read;

void engine_read_free_rows(engine_read *self);

#endif
