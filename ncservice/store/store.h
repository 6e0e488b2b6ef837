/* The embedded store: a storage in one SQLite file, worked by a thread of its own. All these calls
 * are for the one thread that opened it. docs/storage.md has the format. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "ncservice/engine/storage.h"

typedef struct store store;

typedef enum store_mode {
    STORE_DURABLE, /* each write is synced before it is handed back */
    STORE_SCRATCH, /* starts empty, is never synced, and is removed on closing */
} store_mode;

/* Creates the file if it is not there. NCS_UNSUPPORTED, naming both versions, for a newer format.
 */
ncs_status store_open(const char *path, store_mode mode, store **opened);

/* Every job must have been taken back. */
void store_close(store **self);

/* Before any job: shows `visit` each row that is not a batch, in key order, stopping if it fails.
 * The row is borrowed. */
ncs_status store_visit(store *self, ncs_status (*visit)(void *user, const storage_row *row),
                       void *user);

/* Before any job: the bytes that its rows take. */
uint64_t store_used(const store *self);

storage *store_storage(store *self);

/* Readable while there is a job to take back. */
int store_descriptor(const store *self);

/* The next finished job, or NULL. With `wait` it is NULL only if no job is left at all. */
storage_job *store_take(store *self, bool wait);

#endif
