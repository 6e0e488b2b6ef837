/* A store: a storage in one SQLite file or in etcd, worked by a thread of its own. All these calls
 * are for the one thread that opened it. docs/storage.md has the formats. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "ncservice/engine/storage.h"
#include "ncservice/etcd/gateway.h"

typedef struct store store;

typedef enum store_mode {
    STORE_DURABLE, /* each write is synced before it is handed back */
    STORE_SCRATCH, /* starts empty, is never synced, and is removed on closing */
} store_mode;

/* Creates the file if it is not there. NCS_UNSUPPORTED, naming both versions, for a newer format.
 */
ncs_status store_open(const char *path, store_mode mode, store **opened);

/* The store under etcd->root, for as long as the leader key's create revision is `term`.
 *
 *   NCS_CLOSED       the term is over; from a job too
 *   NCS_FULL         etcd is at its quota; from a job too
 *   NCS_UNREACHABLE  no answer for a few seconds; from store_visit too. A job keeps trying.
 *   NCS_DENIED       a certificate is refused
 *   NCS_UNSUPPORTED  a newer format
 *   NCS_INVALID      keys that are damaged or not a store's */
ncs_status store_open_etcd(const etcd_options *etcd, uint64_t term, store **opened);

/* In etcd, the job under way and all later ones fail at once with NCS_CLOSED. A file's go on. */
void store_abort(store *self);

/* Every job must have been taken back. */
void store_close(store **self);

typedef ncs_status store_visitor(void *user, const storage_row *row);

/* Before any job: shows `visit` each row that is not a batch, in key order, stopping if it fails.
 * The row is borrowed. */
ncs_status store_visit(store *self, store_visitor *visit, void *user);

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
