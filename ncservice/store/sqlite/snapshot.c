/* Takes a snapshot by copy on write.
 *
 * After a checkpoint the main file holds the whole store, and only later checkpoints change it. So
 * the snapshot stands between SQLite and that file. Before a page that is still to be read is
 * overwritten, it is saved in a temporary file. The log is never held back, and a reader of any
 * speed comes to an end, which neither a long read transaction nor SQLite's backup calls offer. */
#include "ncservice/store/sqlite/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "ncservice/store/sqlite/stale_log.h"

#define PIECE_BYTES MIB

/* The snapshot fails before it takes the room that the store needs for its events. */
#define LEAST_FREE (32 * MIB)

struct snapshot {
    sqlite3_io_methods methods; /* the file's, while the snapshot lasts */
    const sqlite3_io_methods *real;
    sqlite3_file *file;
    uint64_t page_size, size, read_until;
    /* The file is not shortened meanwhile. This is the size that SQLite takes it to have. */
    sqlite3_int64 apparent_size;
    int saved;         /* has the saved pages at their own offsets */
    uint8_t *is_saved; /* a bit for each page */
    uint8_t *page;
    int error; /* the errno with which saving failed, or 0 */
};

static snapshot *snapshot_of(const sqlite3_file *file) {
    return OWNER_OF(file->pMethods, snapshot, methods);
}

static bool is_saved(const snapshot *self, uint64_t offset) {
    uint64_t number = offset / self->page_size;
    return self->is_saved[number / 8] >> number % 8 & 1;
}

/* Gives an errno. */
static int save_page(snapshot *self, uint64_t offset) {
    struct statvfs disk;
    if (fstatvfs(self->saved, &disk) == 0 && disk.f_blocks &&
        (uint64_t)disk.f_bavail * disk.f_frsize < LEAST_FREE)
        return ENOSPC;
    int code = self->real->xRead(self->file, self->page, (int)self->page_size, (int64_t)offset);
    if (code && code != SQLITE_IOERR_SHORT_READ) return EIO;
    ssize_t written = pwrite(self->saved, self->page, self->page_size, (off_t)offset);
    if (written != (ssize_t)self->page_size) return written < 0 ? errno : ENOSPC;
    uint64_t number = offset / self->page_size;
    self->is_saved[number / 8] |= (uint8_t)(1U << number % 8);
    return 0;
}

/* What SQLite calls */

static int on_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset) {
    snapshot *self = snapshot_of(file);
    uint64_t first = (uint64_t)offset - (uint64_t)offset % self->page_size;
    uint64_t end = MIN((uint64_t)(offset + size), self->size);
    for (uint64_t at = MAX(first, self->read_until); at < end && !self->error;
         at += self->page_size)
        if (!is_saved(self, at)) self->error = save_page(self, at);
    int code = self->real->xWrite(file, bytes, size, offset);
    if (!code) self->apparent_size = MAX(self->apparent_size, offset + size);
    return code;
}

static int on_truncate(sqlite3_file *file, sqlite3_int64 size) {
    snapshot *self = snapshot_of(file);
    int code = self->real->xTruncate(file, MAX(size, (sqlite3_int64)self->size));
    if (!code) self->apparent_size = size;
    return code;
}

static int on_file_size(sqlite3_file *file, sqlite3_int64 *size) {
    *size = snapshot_of(file)->apparent_size;
    return SQLITE_OK;
}

/* The steps */

void snapshot_end(snapshot **self) {
    snapshot *old = *self;
    if (!old) return;
    *self = NULL;
    if (old->real) {
        old->file->pMethods = old->real;
        if (old->apparent_size < (sqlite3_int64)old->size)
            old->real->xTruncate(old->file, old->apparent_size);
    }
    if (old->saved >= 0) close(old->saved);
    free(old->is_saved);
    free(old->page);
    free(old);
}

static ncs_status fail_to_save(const database *file, int error) {
    return fail(error == ENOSPC ? NCS_FULL : NCS_SYSTEM,
                "cannot keep a snapshot beside the store %s: %s", file->path, strerror(error));
}

static ncs_status open_saved(snapshot *self, const database *file) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s-snapshot", file->path);
    self->saved = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return self->saved >= 0 && unlink(path) == 0 ? NCS_OK : fail_to_save(file, errno);
}

static ncs_status begin(snapshot **made, database *file) {
    snapshot *self = *made = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->saved = -1;
    int code = database_checkpoint(file, false);
    if (!code) code = database_measure(file);
    if (!code)
        code = sqlite3_file_control(file->handle, "main", SQLITE_FCNTL_FILE_POINTER, &self->file);
    if (!code) code = self->file->pMethods->xFileSize(self->file, &self->apparent_size);
    if (code) return database_fail(file, code, "back up");
    self->page_size = file->page_size;
    self->size = file->pages * file->page_size;
    self->is_saved = calloc(file->pages / 8 + 1, 1);
    self->page = malloc(file->page_size);
    if (!self->is_saved || !self->page) return fail_memory();
    ncs_status status = open_saved(self, file);
    if (status) return status;

    self->real = self->file->pMethods;
    self->methods = *self->real;
    self->methods.xWrite = on_write;
    self->methods.xTruncate = on_truncate;
    self->methods.xFileSize = on_file_size;
    self->file->pMethods = &self->methods;
    return NCS_OK;
}

static ncs_status read_page(const snapshot *self, const database *file, uint64_t offset,
                            uint8_t *to) {
    if (is_saved(self, offset)) {
        ssize_t size = pread(self->saved, to, self->page_size, (off_t)offset);
        return size == (ssize_t)self->page_size ? NCS_OK
                                                : fail_to_save(file, size < 0 ? errno : EIO);
    }
    int code = self->real->xRead(self->file, to, (int)self->page_size, (int64_t)offset);
    return code ? database_fail(file, code, "back up") : NCS_OK;
}

static ncs_status read_piece(snapshot *self, const database *file, snapshot_job *job) {
    if (!self || !self->real || job->offset != self->read_until)
        return fail(NCS_INVALID, "the pieces of a backup must be read in order");
    if (self->error) return fail_to_save(file, self->error);
    job->size = self->size;
    job->piece = blob_new(MIN(PIECE_BYTES, self->size - job->offset));
    ncs_status status = job->piece ? NCS_OK : fail_memory();
    for (size_t done = 0; !status && done < job->piece->size; done += self->page_size)
        status = read_page(self, file, job->offset + done, job->piece->data + done);
    if (status) return status;
    if (!job->offset) stale_log_mark_whole(job->piece->data);
    self->read_until += job->piece->size;
    return NCS_OK;
}

ncs_status snapshot_serve(snapshot **self, database *file, snapshot_job *job) {
    if (job->step != SNAPSHOT_READ) snapshot_end(self);
    if (job->step == SNAPSHOT_END) return NCS_OK;
    ncs_status status = job->step == SNAPSHOT_BEGIN ? begin(self, file) : NCS_OK;
    if (!status) status = read_piece(*self, file, job);
    if (status) snapshot_end(self);
    return status;
}
