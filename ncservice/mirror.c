/* Filling a mirror, keeping it up to date, and reading it out. It runs on the store's thread. */
#include "ncservice/mirror.h"

#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "ncservice/row_copy.h"
#include "ncservice/store/sqlite/sqlite_store.h"

#define MIRROR_FILE "backup.db"

/* A page is what a write may have to wait for. It grows by what was written since the last, so that
 * the copy gains on a growing backlog. */
enum { PAGE_ROWS = 512, MAX_PAGE_ROWS = 4096 };
#define PAGE_BYTES (512 * KIB)
#define MAX_PAGE_BYTES (8 * MIB)

/* A job goes on to a further page for this long. */
#define STEP_TIME (20 * MILLISECOND)

/* The backup fails before it takes the room that the service needs for its backlogs. */
#define LEAST_FREE (32 * MIB)

typedef struct copy_state {
    storage_key next_state;
    bool has_state, is_whole;
    batch_walk batches;
    size_t rows_written, bytes_written; /* by the service, since the last page */
    failure spoiled;                    /* by a write, until the next job reports it */
} copy_state;

typedef struct mirror {
    snapshot_maker maker;
    const data_folder *folder;
    store *file; /* NULL unless a backup is under way */
    copy_state copied;
    row_page page;
    const accounts *accounts; /* of the store in etcd */
} mirror;

static void discard(mirror *self) {
    store_close(&self->file);
    unlinkat(self->folder->fd, MIRROR_FILE, 0);
    buffer_free(&self->copied.batches.channels);
    self->copied = (copy_state){0};
}

static ncs_status write_file(mirror *self, storage_job write) {
    struct statvfs disk;
    if (fstatvfs(self->folder->fd, &disk) == 0 && disk.f_blocks &&
        (uint64_t)disk.f_bavail * disk.f_frsize < LEAST_FREE)
        return fail(NCS_FULL, "%s has no room for a copy of the store in etcd", self->folder->path);
    return write.change_count ? run_job_now(self->file, &write) : NCS_OK;
}

static void follow_write(snapshot_maker *base, const storage_job *job) {
    mirror *self = OWNER_OF(base, mirror, maker);
    if (!self->file || self->copied.is_whole) return;
    for (size_t i = 0; i < job->change_count; i++) {
        const storage_row *row = &job->changes[i].row;
        self->copied.rows_written++;
        self->copied.bytes_written +=
            (row->value ? row->value->size : 0) + (row->payload ? row->payload->size : 0);
    }
    /* A write that failed may have been made all the same, so the mirror cannot follow it. */
    ncs_status status = job->outcome.status
                            ? failure_restore(&job->outcome)
                            : write_file(self, (storage_job){.changes = job->changes,
                                                             .change_count = job->change_count});
    if (!status) return;
    failure cause = failure_keep(status);
    discard(self);
    self->copied.spoiled = cause;
}

/* NCS_INTERRUPTED ends the visit at a full page. */
static ncs_status take_state(void *user, const storage_row *row) {
    mirror *self = user;
    if (self->page.count >= PAGE_ROWS || self->page.bytes >= PAGE_BYTES) return NCS_INTERRUPTED;
    self->copied.next_state = key_after(row->key);
    if (accounts_is_hidden(self->accounts, &row->key)) return NCS_OK;
    ncs_status status = batch_walk_note(&self->copied.batches, row);
    return status ? status : row_page_add(&self->page, row);
}

static ncs_status read_page(mirror *self, store_backend *from) {
    copy_state *copied = &self->copied;
    if (!copied->has_state) {
        self->accounts = from->accounts;
        ncs_status status = from->calls->visit_from(from, copied->next_state, take_state, self);
        copied->has_state = !status;
        return status == NCS_INTERRUPTED ? NCS_OK : status;
    }
    storage_job read =
        batch_walk_read(&copied->batches, MIN(PAGE_ROWS + copied->rows_written, MAX_PAGE_ROWS),
                        MIN(PAGE_BYTES + copied->bytes_written, MAX_PAGE_BYTES));
    copied->rows_written = copied->bytes_written = 0;
    ncs_status status = from->calls->read(from, &read);
    return batch_walk_take(&copied->batches, &read, status, &self->page);
}

static ncs_status copy_pages(mirror *self, store_backend *from) {
    copy_state *copied = &self->copied;
    ncs_status status = NCS_OK;
    for (int64_t end = clock_steady() + STEP_TIME; !status && !copied->is_whole;) {
        status = read_page(self, from);
        if (!status) status = write_file(self, row_page_write(&self->page));
        row_page_clear(&self->page);
        copied->is_whole = !status && copied->has_state && batch_walk_is_over(&copied->batches);
        if (clock_steady() >= end) break;
    }
    return status;
}

static ncs_status read_piece(mirror *self, snapshot_job *job) {
    storage_job read = {
        .snapshot = {.step = job->offset ? SNAPSHOT_READ : SNAPSHOT_BEGIN, .offset = job->offset}};
    ncs_status status = run_job_now(self->file, &read);
    job->piece = read.snapshot.piece;
    job->size = read.snapshot.size;
    return status;
}

static ncs_status serve(snapshot_maker *base, store_backend *from, snapshot_job *job) {
    mirror *self = OWNER_OF(base, mirror, maker);
    if (job->step != SNAPSHOT_READ) discard(self);
    if (job->step == SNAPSHOT_END) return NCS_OK;
    ncs_status status = NCS_OK;
    if (job->step == SNAPSHOT_BEGIN)
        status = store_open_sqlite(data_folder_file(self->folder, MIRROR_FILE).text, STORE_SCRATCH,
                                   &self->file);
    else if (self->copied.spoiled.status)
        status = failure_restore(&self->copied.spoiled);
    else if (!self->file)
        status = fail(NCS_INVALID, "the pieces of a backup must be read in order");
    if (!status) status = copy_pages(self, from);
    if (!status && self->copied.is_whole) status = read_piece(self, job);
    failure outcome = failure_keep(status);
    if (status) discard(self);
    return status ? failure_restore(&outcome) : NCS_OK;
}

static void close_mirror(snapshot_maker *base) {
    mirror *self = OWNER_OF(base, mirror, maker);
    discard(self);
    free(self);
}

ncs_status mirror_attach(store *in_etcd, const data_folder *folder) {
    mirror *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->maker = (snapshot_maker){serve, follow_write, close_mirror};
    self->folder = folder;
    discard(self); /* the file that a crash has left */
    store_set_snapshot_maker(in_etcd, &self->maker);
    return NCS_OK;
}
