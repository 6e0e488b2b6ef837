/* The replicated store: a backend in etcd. */
#include "ncservice/etcd/etcd_store.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "ncservice/etcd/intent_log.h"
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

typedef struct replicated {
    store_backend backend;
    fence etcd;
} replicated;

static fence *fence_of(const store_backend *base) {
    return &OWNER_OF(base, replicated, backend)->etcd;
}

static ncs_status prepare(fence *etcd) {
    etcd->patient = true;
    ncs_status status = fence_check(etcd);
    return status ? status : intent_settle(etcd);
}

static ncs_status write_rows(store_backend *base, const storage_job *job) {
    ncs_status status = NCS_OK;
    do {
        status = prepare(fence_of(base));
        if (!status) status = rewrite_apply(fence_of(base), job);
    } while (status == NCS_CONFLICT);
    return status;
}

static ncs_status read_rows(store_backend *base, storage_job *job) {
    ncs_status status = NCS_OK;
    do {
        status = prepare(fence_of(base));
        if (!status) status = fetch_batches(fence_of(base), job);
    } while (status == NCS_CONFLICT);
    return status;
}

static ncs_status visit_rows(store_backend *base, store_visitor *visit, void *user) {
    return fetch_state(fence_of(base), visit, user);
}

static uint64_t used(const store_backend *base) {
    return fence_of(base)->tally.used;
}

static uint64_t garbage_limit(const fence *etcd) {
    return MAX(GARBAGE_LIMIT, etcd->tally.used / BUSY_SHARE);
}

static int64_t tend(store_backend *base, int64_t tidy_at) {
    (void)tidy_at;
    fence *etcd = fence_of(base);
    if (etcd->garbage >= garbage_limit(etcd)) fence_compact(etcd);
    return etcd->garbage > etcd->tally.used / QUIET_SHARE ? clock_steady() + QUIET_TIME : NEVER;
}

static int64_t tidy(store_backend *base) {
    fence_compact(fence_of(base));
    return fence_of(base)->garbage ? clock_steady() + QUIET_TIME : NEVER;
}

static void abort_jobs(store_backend *base) {
    fence_abort(fence_of(base));
}

static void close_etcd(store_backend *base) {
    fence_close(fence_of(base));
    free(OWNER_OF(base, replicated, backend));
}

ncs_status store_open_etcd(const etcd_options *etcd, uint64_t term, store **opened) {
    static const backend_calls calls = {.write = write_rows,
                                        .read = read_rows,
                                        .visit = visit_rows,
                                        .used = used,
                                        .tend = tend,
                                        .tidy = tidy,
                                        .abort = abort_jobs,
                                        .close = close_etcd};
    *opened = NULL;
    replicated *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->backend = (store_backend){&calls, WRITE_BYTES, WRITE_BATCHES};
    ncs_status status = fence_open(&self->etcd, etcd, term);
    if (!status) status = intent_settle(&self->etcd);
    /* What earlier terms left is not known, so the first write is followed by a compaction. */
    self->etcd.garbage = garbage_limit(&self->etcd);
    if (!status) return store_start(&self->backend, opened);
    close_etcd(&self->backend);
    return status;
}
