/* Jobs for any storage, done one at a time, on rows whose bytes follow from their keys. */
#ifndef TESTS_STORE_JOBS_H
#define TESTS_STORE_JOBS_H

#include "ncservice/engine/core/storage.h"
#include "tests/unit/unit.h"

typedef ncs_status visitor(void *user, const storage_row *row);

/* A storage with what its host does for it. A test's state points to one. */
typedef struct backend {
    storage *storage;
    storage_job *(*take)(struct backend *self); /* waits; NULL if no job is left */
    ncs_status (*visit)(struct backend *self, visitor *visit, void *user);
    void (*reopen)(struct backend *self); /* NULL unless its rows outlive the process */
    uint64_t used;                        /* as the last job said */
    failure outcome;                      /* of the last job */
} backend;

enum { VALUE_SIZE = 40, BATCH_SIZE = 120 * 1024 };
#define NO_PAYLOAD SIZE_MAX
#define ALL_IDS ((uint64_t)INT64_MAX)

storage_key batch_key(uint64_t channel, uint64_t id);
storage_change put(storage_key key, size_t payload_size);
storage_change erase(storage_key from, uint64_t until);

/* Releases the changes' blobs. */
ncs_status write_changes(backend *to, storage_change *changes, size_t count);
#define WRITE(to, ...)                                                                             \
    write_changes(to, (storage_change[]){__VA_ARGS__},                                             \
                  sizeof((storage_change[]){__VA_ARGS__}) / sizeof(storage_change))

/* Batches of channel 1, in one job. */
ncs_status write_batches(backend *to, uint64_t from, uint64_t until, size_t payload_size);

/* The read must succeed. The result needs release_rows. */
storage_job read_batches(backend *from, storage_key first, uint64_t until, size_t max_ids,
                         size_t max_bytes);
storage_job read_channel(backend *from, uint64_t channel);
void release_rows(storage_job *job);

/* Waits until the storage has freed all that it is going to. */
void settle(backend *on);

uint64_t used_by(backend *on, uint64_t channel);

/* The row is as put() made it. */
void assert_row(const storage_row *row, storage_key key, size_t payload_size);

/* Channel 1 holds just what write_batches would have written. */
void assert_batches(backend *in, uint64_t from, uint64_t until, size_t payload_size);

#endif
