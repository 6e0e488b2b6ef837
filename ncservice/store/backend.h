/* What lies behind a store: the part that does its jobs. From the first job on, only the store's
 * thread calls it, but for `abort`. */
#ifndef STORE_BACKEND_H
#define STORE_BACKEND_H

#include "ncservice/store/store.h"

typedef struct backing backing;

typedef struct backing_calls {
    ncs_status (*write)(backing *self, const storage_job *job);
    ncs_status (*read)(backing *self, storage_job *job);
    ncs_status (*visit)(backing *self, store_visitor *visit, void *user);
    uint64_t (*used)(const backing *self);

    /* Upkeep. `tend` follows each write, once that is handed back. Both give the steady time from
     * which to call `tidy` if no job waits, or NEVER. */
    int64_t (*tend)(backing *self, int64_t tidy_at);
    int64_t (*tidy)(backing *self);

    void (*abort)(backing *self); /* may be NULL */
    void (*close)(backing *self);
} backing_calls;

struct backing {
    const backing_calls *calls;
    size_t write_bytes, write_batches; /* as in a storage */
};

/* Takes the backing over, and closes it on a failure. */
ncs_status store_start(backing *behind, store **opened);

#endif
