/* An archive: the engine's writing to one storage.
 *
 * One write is under way at a time. What changes meanwhile is only marked, and goes into the next
 * write as it then stands, so the busier the service, the more each sync carries. */
#ifndef ENGINE_ARCHIVE_H
#define ENGINE_ARCHIVE_H

#include "base/timer.h"
#include "ncservice/engine/backlog/event_qos.h"
#include "ncservice/engine/engine.h"

typedef enum archive_index { ARCHIVE_DURABLE, ARCHIVE_SCRATCH, ARCHIVE_COUNT } archive_index;

/* A channel's place in an archive's work. */
typedef struct seat {
    channel *channel;
    list in_due, in_write;
} seat;

typedef struct archive {
    engine *engine;
    storage *storage; /* NULL if the host has none */
    uint64_t used;
    failure trouble; /* of the last write, until a whole one succeeds */

    list due, in_write;
    buffer erasures;                       /* changes that no mark stands for */
    size_t waiting_batches, waiting_bytes; /* for the next write */
    bool urgent;
    timer delay; /* before a write that nobody waits for, or after a failure */

    storage_job job;
    bool writing;
    bool lean; /* this write or the next leaves events out, as those may be what does not fit */
    size_t erasures_written;
    uint64_t started,
        finished; /* serial numbers of writes; the second of the last that succeeded */

    list promises;
    size_t promise_count;
} archive;

void archive_init(archive *self, engine *owner, storage *place);
void archive_free(archive *self);

/* Has the channel's marked changes written: soon, or if `urgent` at once. */
void archive_touch(channel *home, archive_index which, bool urgent);

/* Erases ids of one kind, or with STORAGE_ANY a whole channel, before anything else is written. */
void archive_erase(archive *self, storage_key from, uint64_t until);

/* Whether a batch of that size would fit the next write, as the storage likes it. */
bool archive_has_room(const archive *self, size_t bytes);

/* Starts a write if one is due. */
void archive_run(archive *self);
void archive_finish(archive *self);

/* The serial number of the write that will hold what is marked now, which it makes urgent. */
uint64_t archive_hurry(archive *self);

/* Sends a response once that write has succeeded, and after any promised before. */
void archive_promise(archive *self, uint64_t serial, connection *to, const Ncs__Response *response);
void archive_cancel_promises(archive *self, const connection *gone);

/* For building a write, which is a buffer of storage_change. Running out of memory fails it. */
void changes_put(buffer *changes, storage_key key, const ProtobufCMessage *value, blob *payload);
void changes_erase(buffer *changes, storage_key from, uint64_t until);

#endif
