/* Implements store/backend.h on one SQLite file, with the other files of this folder. */
#include "ncservice/store/sqlite/sqlite_store.h"

#include <stdlib.h>

#include "base/clock.h"
#include "ncservice/store/sqlite/accounting.h"
#include "ncservice/store/sqlite/packing.h"
#include "ncservice/store/sqlite/read.h"
#include "ncservice/store/sqlite/snapshot.h"
#include "ncservice/store/sqlite/space.h"
#include "ncservice/store/sqlite/write.h"

/* How long free pages must have lain unwanted before they are given back. */
#define QUIET_TIME (500 * MILLISECOND)

#define TIDYING_TIME (200 * MILLISECOND)

typedef struct sqlite_store {
    store_backend backend;
    database file;
    snapshot *snapshot;   /* NULL unless a backup is under way */
    uint64_t free_before; /* pages, before the last write */
} sqlite_store;

static sqlite_store *store_of(const store_backend *base) {
    return OWNER_OF(base, sqlite_store, backend);
}

static ncs_status write_rows(store_backend *base, const storage_job *job) {
    sqlite_store *self = store_of(base);
    self->free_before = self->file.free_pages;
    ncs_status status = sqlite_write(&self->file, job);
    /* Before there is a high-water mark; see stale_log_check_old. */
    if (!status && self->file.has_old_header && !database_checkpoint(&self->file, false))
        self->file.has_old_header = false;
    return status;
}

static int64_t slice_due(const store_backend *base) {
    return list_is_empty(&base->accounts->erasing) ? packing_due(&store_of(base)->file) : 0;
}

static ncs_status run_slice(store_backend *base) {
    sqlite_store *self = store_of(base);
    self->free_before = self->file.free_pages;
    return list_is_empty(&base->accounts->erasing) ? packing_step(&self->file)
                                                   : sqlite_delete_erased(&self->file);
}

static ncs_status read_rows(store_backend *base, storage_job *job) {
    return sqlite_read_batches(&store_of(base)->file, job);
}

static ncs_status visit_rows(store_backend *base, store_visitor *visit, void *user) {
    return sqlite_read_state(&store_of(base)->file, visit, user);
}

static uint64_t used(const store_backend *base) {
    return space_used(&store_of(base)->file);
}

static ncs_status serve_snapshot(store_backend *base, snapshot_job *job) {
    sqlite_store *self = store_of(base);
    return snapshot_serve(&self->snapshot, &self->file, job);
}

static int64_t after_write(store_backend *base, int64_t maintain_at) {
    sqlite_store *self = store_of(base);
    /* A trickle of small writes must not postpone giving space back for ever. */
    uint64_t now = self->file.free_pages, before = self->free_before;
    uint64_t turnover = (MAX(now, before) - MIN(now, before)) * self->file.page_size;
    database_allocate(&self->file);
    space_after_write(&self->file);
    database_trim_cache(&self->file);
    if (!space_has_slack(&self->file)) return NEVER;
    return maintain_at == NEVER || turnover >= 64 * KIB ? clock_steady() + QUIET_TIME : maintain_at;
}

static int64_t maintain(store_backend *base) {
    return space_give_back(&store_of(base)->file) ? 0 : NEVER;
}

/* The rows that are still there at a clean stop have stayed long enough to be packed. The
 * pages that packing has freed, now or earlier, go back to the file system. */
static void tidy(database *file) {
    int64_t deadline = clock_steady() + TIDYING_TIME;
    while (packing_due(file) != NEVER && clock_steady() < deadline && !packing_step(file)) {
    }
    while (file->free_pages > 0 && space_give_back(file) && clock_steady() < deadline) {
    }
}

static void close_file(store_backend *base) {
    sqlite_store *self = store_of(base);
    snapshot_end(&self->snapshot);
    if (self->file.mode == STORE_DURABLE) tidy(&self->file);
    database_close(&self->file);
    free(self);
}

ncs_status store_open_sqlite(const char *path, store_mode mode, store **opened) {
    static const backend_calls calls = {.write = write_rows,
                                        .read = read_rows,
                                        .visit = visit_rows,
                                        .used = used,
                                        .snapshot = serve_snapshot,
                                        .after_write = after_write,
                                        .maintain = maintain,
                                        .slice_due = slice_due,
                                        .run_slice = run_slice,
                                        .close = close_file};
    *opened = NULL;
    sqlite_store *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->backend = (store_backend){.calls = &calls, .accounts = &self->file.accounts};
    ncs_status status = database_open(&self->file, path, mode);
    if (!status) status = accounting_open(&self->file);
    if (!status) return store_start(&self->backend, opened);
    close_file(&self->backend);
    return status;
}
