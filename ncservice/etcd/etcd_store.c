/* Implements store/backend.h on etcd, with read.h and write.h. */
#include "ncservice/etcd/etcd_store.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "ncservice/etcd/accounting.h"
#include "ncservice/etcd/read.h"
#include "ncservice/etcd/write.h"

/* With two keys for each batch, these leave room in one transaction for the records that go along.
 * Larger writes are a third faster, but each node keeps its last 5,000 and more in memory. */
#define WRITE_BYTES (256 * KIB)
enum { WRITE_BATCHES = 48 };

/* History is compacted when it has this much garbage, and after this long without a write. As a
 * compaction goes through every key, the garbage must also be worth a share of the bytes used. */
#define GARBAGE_LIMIT (16 * MIB)
#define QUIET_TIME SECOND
enum { BUSY_SHARE = 16, QUIET_SHARE = 128 };

typedef struct etcd_store {
    store_backend backend;
    txn_client etcd;
    accounts accounts;
    bool in_doubt; /* a failure may have left `accounts` different from those in etcd */
} etcd_store;

static txn_client *client_of(const store_backend *base) {
    return &OWNER_OF(base, etcd_store, backend)->etcd;
}

static ncs_status catch_up(etcd_store *self) {
    ncs_status status = txn_check(&self->etcd);
    if (!status) status = intent_recover(&self->etcd);
    if (!status && self->in_doubt) status = accounting_load(&self->accounts, &self->etcd);
    return status;
}

/* Does a write, or else a read, or else a slice. */
static ncs_status run(store_backend *base, const storage_job *write, storage_job *read) {
    etcd_store *self = OWNER_OF(base, etcd_store, backend);
    self->etcd.retries_for_ever = true;
    ncs_status status = NCS_OK;
    do {
        status = catch_up(self);
        if (!status)
            status = write  ? etcd_write(&self->etcd, &self->accounts, write)
                     : read ? etcd_read_batches(&self->etcd, &self->accounts, read)
                            : etcd_delete_erased(&self->etcd, &self->accounts);
        self->in_doubt = status != NCS_OK;
    } while (status == NCS_CONFLICT);
    return status;
}

static ncs_status write_rows(store_backend *base, const storage_job *job) {
    return run(base, job, NULL);
}

static ncs_status read_rows(store_backend *base, storage_job *job) {
    return run(base, NULL, job);
}

static int64_t slice_due(const store_backend *base) {
    return list_is_empty(&base->accounts->erasing) ? NEVER : 0;
}

static ncs_status run_slice(store_backend *base) {
    return run(base, NULL, NULL);
}

static ncs_status visit_rows(store_backend *base, store_visitor *visit, void *user) {
    return etcd_read_state(client_of(base), visit, user);
}

static uint64_t used(const store_backend *base) {
    return client_of(base)->serial.used;
}

static uint64_t garbage_limit(const txn_client *etcd) {
    return MAX(GARBAGE_LIMIT, etcd->serial.used / BUSY_SHARE);
}

static int64_t after_write(store_backend *base, int64_t maintain_at) {
    (void)maintain_at;
    txn_client *etcd = client_of(base);
    if (etcd->garbage >= garbage_limit(etcd)) txn_compact(etcd);
    return etcd->garbage > etcd->serial.used / QUIET_SHARE ? clock_steady() + QUIET_TIME : NEVER;
}

static int64_t maintain(store_backend *base) {
    txn_compact(client_of(base));
    return client_of(base)->garbage ? clock_steady() + QUIET_TIME : NEVER;
}

static void abort_jobs(store_backend *base) {
    txn_abort(client_of(base));
}

static void close_etcd(store_backend *base) {
    txn_close(client_of(base));
    accounts_free(base->accounts);
    free(OWNER_OF(base, etcd_store, backend));
}

ncs_status store_open_etcd(const etcd_options *etcd, uint64_t term, store **opened) {
    static const backend_calls calls = {.write = write_rows,
                                        .read = read_rows,
                                        .visit = visit_rows,
                                        .used = used,
                                        .after_write = after_write,
                                        .maintain = maintain,
                                        .slice_due = slice_due,
                                        .run_slice = run_slice,
                                        .abort = abort_jobs,
                                        .close = close_etcd};
    *opened = NULL;
    etcd_store *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->backend = (store_backend){&calls, WRITE_BYTES, WRITE_BATCHES, &self->accounts};
    accounts_init(&self->accounts);
    ncs_status status = txn_open(&self->etcd, etcd, term);
    if (!status) status = intent_recover(&self->etcd);
    if (!status) status = accounting_load(&self->accounts, &self->etcd);
    /* What earlier terms left is not known, so the first write is followed by a compaction. */
    self->etcd.garbage = garbage_limit(&self->etcd);
    if (!status) return store_start(&self->backend, opened);
    close_etcd(&self->backend);
    return status;
}
