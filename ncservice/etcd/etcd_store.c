/* Implements store/backend.h on etcd, with read.h and write.h. */
#include "ncservice/etcd/etcd_store.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "ncservice/etcd/accounting.h"
#include "ncservice/etcd/compaction.h"
#include "ncservice/etcd/read.h"
#include "ncservice/etcd/staging.h"
#include "ncservice/etcd/write.h"

/* With two keys for each batch, these leave room in one transaction for the records that go along.
 * The bytes are counted before compression. A supplier's default buffer holds two such writes. */
#define WRITE_BYTES (2 * MIB)
enum { WRITE_BATCHES = 48 };

typedef struct etcd_store {
    store_backend backend;
    txn_client etcd;
    compactor *compactor;
    accounts accounts;
    head_cache known;
    bool in_doubt; /* a failure may have left `accounts` different from those in etcd */
} etcd_store;

static txn_client *client_of(const store_backend *base) {
    return &OWNER_OF(base, etcd_store, backend)->etcd;
}

static ncs_status catch_up(etcd_store *self, bool only_reads) {
    ncs_status status = txn_check(&self->etcd);
    if (!status) status = intent_recover(&self->etcd);
    if (!status) {
        status = intent_undo(&self->etcd);
        /* At etcd's quota reads go on, and pieces with no head do not disturb them. */
        if (status == NCS_FULL && only_reads) status = NCS_OK;
    }
    if (!status && self->in_doubt) status = accounting_load(&self->accounts, &self->etcd);
    return status;
}

/* Does a write, or else a read, or else a slice. */
static ncs_status run(store_backend *base, const storage_job *write, storage_job *read) {
    etcd_store *self = OWNER_OF(base, etcd_store, backend);
    self->etcd.retries_for_ever = true;
    ncs_status status = NCS_OK;
    do {
        status = catch_up(self, read != NULL);
        if (!status)
            status = write  ? etcd_write(&self->etcd, &self->accounts, &self->known, write)
                     : read ? etcd_read_batches(&self->etcd, &self->accounts, read)
                            : etcd_delete_erased(&self->etcd, &self->accounts, &self->known);
        self->in_doubt = status != NCS_OK;
        if (status) head_cache_clear(&self->known);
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
    return etcd_read_state(client_of(base), (storage_key){0}, visit, user);
}

/* The empty read settles what a failed write has left in doubt. */
static ncs_status visit_from(store_backend *base, storage_key first, store_visitor *visit,
                             void *user) {
    ncs_status status = read_rows(base, &(storage_job){0});
    return status ? status : etcd_read_state(client_of(base), first, visit, user);
}

static uint64_t used(const store_backend *base) {
    return client_of(base)->serial.used;
}

/* With the latest writes counted. */
static compactor *compactor_of(store_backend *base) {
    etcd_store *self = OWNER_OF(base, etcd_store, backend);
    compactor_count(self->compactor, &self->etcd.garbage, used(base));
    return self->compactor;
}

static int64_t after_write(store_backend *base, int64_t maintain_at) {
    (void)maintain_at;
    return compactor_after_write(compactor_of(base));
}

static int64_t maintain(store_backend *base) {
    return compactor_maintain(compactor_of(base));
}

static failure check_history(store_backend *base) {
    return compactor_check(compactor_of(base));
}

static void abort_jobs(store_backend *base) {
    txn_abort(client_of(base));
    compactor_abort(OWNER_OF(base, etcd_store, backend)->compactor);
}

static void close_etcd(store_backend *base) {
    txn_close(client_of(base));
    compactor_close(&OWNER_OF(base, etcd_store, backend)->compactor);
    accounts_free(base->accounts);
    etcd_store *self = OWNER_OF(base, etcd_store, backend);
    head_cache_clear(&self->known);
    free(self);
}

ncs_status store_open_etcd(const etcd_options *etcd, uint64_t term, store **opened) {
    static const backend_calls calls = {.write = write_rows,
                                        .read = read_rows,
                                        .visit = visit_rows,
                                        .visit_from = visit_from,
                                        .used = used,
                                        .after_write = after_write,
                                        .maintain = maintain,
                                        .check_history = check_history,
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
    if (!status) status = staging_undo(&self->etcd);
    if (!status) status = accounting_load(&self->accounts, &self->etcd);
    if (!status) status = compactor_open(etcd, &self->compactor);
    if (!status) return store_start(&self->backend, opened);
    close_etcd(&self->backend);
    return status;
}
