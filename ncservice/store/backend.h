/* The interface between a store's thread and its database, SQLite or etcd. From the first job on,
 * only the store's thread makes these calls, except for `abort`. */
#ifndef STORE_BACKEND_H
#define STORE_BACKEND_H

#include "ncservice/store/accounts.h"

typedef ncs_status store_visitor(void *user, const storage_row *row);

typedef struct store_backend store_backend;

typedef struct backend_calls {
    ncs_status (*write)(store_backend *self, const storage_job *job);
    ncs_status (*read)(store_backend *self, storage_job *job);
    ncs_status (*visit)(store_backend *self, store_visitor *visit, void *user);
    uint64_t (*used)(const store_backend *self);
    ncs_status (*snapshot)(store_backend *self, snapshot_job *job); /* only for a file */
    /* Only in etcd: a visit that begins at a key, and may come between jobs. */
    ncs_status (*visit_from)(store_backend *self, storage_key first, store_visitor *visit,
                             void *user);

    /* Upkeep, such as freeing space. `after_write` follows each write, once its job is handed back.
     * Both return the steady time from which to call `maintain` if no job waits, or NEVER. */
    int64_t (*after_write)(store_backend *self, int64_t maintain_at);
    int64_t (*maintain)(store_backend *self);

    /* Optional: a job's `history`, just before that is handed back. */
    failure (*check_history)(store_backend *self);

    /* Work that frees space and must go on under steady traffic too, such as deleting the rows of a
     * large erasure. `slice_due` gives the steady time from which there is some, or NEVER. A slice
     * is a short write, and `after_write` follows it. */
    int64_t (*slice_due)(const store_backend *self);
    ncs_status (*run_slice)(store_backend *self);

    void (*abort)(store_backend *self); /* may be NULL */
    void (*close)(store_backend *self);
} backend_calls;

struct store_backend {
    const backend_calls *calls;
    size_t write_bytes, write_batches; /* as in a storage */
    accounts *accounts;
};

/* Drops the blobs of a row that a backend has read. */
static inline void backend_release_row(const storage_row *row) {
    blob_release(row->value);
    blob_release(row->payload);
}

#endif
