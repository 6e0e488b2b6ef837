/* A store does the engine's storage jobs on a thread of its own, so that the service never waits
 * for a disk. sqlite/sqlite_store.h and ../etcd/etcd_store.h open one. All these calls are for the
 * thread that opened it. docs/internals/stored-format.md has the formats. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "ncservice/store/backend.h"
#include "ncservice/store/progress.h"

typedef struct store store;

typedef enum store_mode {
    STORE_DURABLE, /* each write is synced before it is handed back */
    STORE_SCRATCH, /* is never synced, and so is of no use after a crash */
} store_mode;

/* Takes the backend over, and closes it on a failure. */
ncs_status store_start(store_backend *backend, store **opened);

/* In etcd, the job under way and all later ones fail at once with NCS_CLOSED. A file's go on. */
void store_abort(store *self);

/* Every job must have been taken back. */
void store_close(store **self);

/* Before any job: has its thread mark its work there, until the store is closed. */
void store_show_progress(store *self, progress *marks);

/* Before store_visit: has it keep a high-water mark in that folder; see watermark.h. */
ncs_status store_keep_watermark(store *self, const char *folder);

/* Does the snapshot jobs of a store whose backend cannot. The store's thread calls `serve` for
 * each, and `follow` after each write, with its outcome. */
typedef struct snapshot_maker {
    ncs_status (*serve)(struct snapshot_maker *self, store_backend *from, snapshot_job *job);
    void (*follow)(struct snapshot_maker *self, const storage_job *write);
    void (*close)(struct snapshot_maker *self);
} snapshot_maker;

/* Before any job. The store takes it over. */
void store_set_snapshot_maker(store *self, snapshot_maker *maker);

/* Before any job: shows `visit` each row that is not a batch, in key order, stopping if it fails.
 * The row is borrowed. */
ncs_status store_visit(store *self, store_visitor *visit, void *user);

/* After store_visit and before any job: as watermark_evidence. */
const char *store_went_back(store *self);

/* Before any job: the bytes that its rows take. */
uint64_t store_used(const store *self);

storage *store_storage(store *self);

/* Readable while there is a job to take back. */
int store_descriptor(const store *self);

/* Whether any job has yet to be taken back. */
bool store_is_busy(const store *self);

/* The next finished job, or NULL. With `wait` it is NULL only if no job is left at all. */
storage_job *store_take(store *self, bool wait);

#endif
