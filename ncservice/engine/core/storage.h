/* What the engine needs of a place to keep things: rows of bytes in key order, written in
 * transactions and read in ranges. It knows nothing of what the rows mean.
 *
 * The engine submits a job and goes on. The storage does its jobs in the order given, and its host
 * hands each back with engine_finish_job. Meanwhile the job is the storage's alone. */
#ifndef ENGINE_STORAGE_H
#define ENGINE_STORAGE_H

#include "base/blob.h"
#include "base/list.h"
#include "base/status.h"

/* These numbers are part of the stored format. A storage may use 17 for rows of its own. */
typedef enum storage_kind {
    STORAGE_ANY = 0, /* only to erase */
    STORAGE_CHANNEL = 1,
    STORAGE_SOURCE = 2,
    STORAGE_CONSUMER = 3,
    STORAGE_LAST = 4,
    STORAGE_TOMBSTONE = 5, /* of no channel, so under the channel id 0 */
    STORAGE_PATTERN = 14,  /* likewise */
    STORAGE_HISTORY = 15,  /* of the whole store, so under the channel id 0 */
    /* The only kind whose number grows with the backlog, and the only one not read at a start. */
    STORAGE_BATCH = 16,
} storage_kind;

/* Ordered field by field. No number is above INT64_MAX. */
typedef struct storage_key {
    uint64_t channel;
    storage_kind kind;
    uint64_t id;
    uint64_t part;
} storage_key;

/* Each blob has a checksum of its own that also covers the key, so a small value can tell what was
 * lost with a large payload. A blob that fails it is NULL, and `damaged` is set. */
typedef struct storage_row {
    storage_key key;
    blob *value;
    blob *payload; /* most rows have none */
    bool damaged;
} storage_row;

/* With a value, writes the row in place of any with its key. Without, erases all parts of the ids
 * from key.id up to but not including `until`; or with STORAGE_ANY all rows of the channel. */
typedef struct storage_change {
    storage_row row;
    uint64_t until;
} storage_change;

/* A snapshot is the bytes of a file with the storage's rows at one moment. A storage has at most
 * one. While it is still making that file, a step succeeds with no piece, and SNAPSHOT_READ goes
 * on. */
typedef enum snapshot_step {
    SNAPSHOT_NONE,
    SNAPSHOT_BEGIN, /* takes a new one, and reads its first piece */
    SNAPSHOT_READ,  /* reads the next piece; a failure ends the snapshot */
    SNAPSHOT_END,
} snapshot_step;

typedef struct snapshot_job {
    snapshot_step step;
    uint64_t offset;
    /* The storage fills these in. The engine releases the piece, even after a failure. */
    blob *piece;
    uint64_t size; /* of the whole */
} snapshot_job;

typedef struct storage_job {
    list link; /* for the storage's own use */

    /* A write has changes, which are made in order, all or none. Once a storage that outlives the
     * process says that it succeeded, no crash or power cut undoes it. One that failed may yet turn
     * out to have been made, whole. NCS_FULL means that there is no room for its payloads.
     *
     * No read finds a row that was erased. But a storage may delete a large range of events bit by
     * bit, between later jobs, and until then those rows count in `used` and `used_by`. */
    storage_change *changes;
    size_t change_count;

    /* A job with a step works on a snapshot. */
    snapshot_job snapshot;

    /* Any other job reads batches: the rows of one channel with ids from `from.id` up to but not
     * including `until`. It stops before a new id once it has `max_ids` or `max_bytes`. */
    storage_key from;
    uint64_t until;
    size_t max_ids, max_bytes;
    bool only_values; /* the storage may then leave the payloads out */

    /* The storage fills these in. The rows are one malloc'ed array, which the engine frees, and
     * releases the blobs of, even after a failure. */
    storage_row *rows;
    size_t row_count;
    bool complete; /* the read reached `until` */
    failure outcome;
    uint64_t used; /* bytes that all the storage's rows now take */
    bool freeing;  /* `used` may still fall by itself; any job, even an empty read, tells how far */
    /* A failure says that erased rows pile up in a history which the storage may not drop, and with
     * NCS_FULL that it has no room for more events. `freeing` is set for as long as that lasts. */
    failure history;
} storage_job;

typedef struct storage {
    void (*submit)(struct storage *self, storage_job *job);
    /* The channel's part of `used`, or nearly, as of the last job that was finished or later. It is
     * cheap, and may be called at any time. */
    uint64_t (*used_by)(struct storage *self, uint64_t channel);
    /* The batches that it writes best at once, if it minds. The engine takes no more events while
     * that many wait, though one batch alone may be larger. */
    size_t write_bytes, write_batches;
    bool starts_freeing; /* as a job's `freeing`, before the first job */
} storage;

#endif
