/* Reading and raising a store's high-water mark. Failures to write its file are not reported: the
 * file then lags, which can only hide a restore from the service until a client shows it. */
#include "ncservice/store/watermark.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/store_files.h"
#include "base/units.h"
#include "schemas/batch.h"

static const storage_key KEY = {.kind = STORAGE_HISTORY, .part = 1};

struct watermark {
    DIR *folder;
    int file;                 /* this run's; -1 before its first write */
    uint64_t in_row, in_file; /* UTC */
    bool row_is_damaged, from_backup;
    char evidence[192];
};

bool watermark_is_file(const char *name) {
    return strncmp(name, WATERMARK_PREFIX, strlen(WATERMARK_PREFIX)) == 0;
}

/* A file holds the time and its complement. It is never synced, so it may hold anything. */
static uint64_t read_file(const watermark *self, const char *name) {
    uint8_t bytes[16] = {0};
    int file = openat(dirfd(self->folder), name, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    bool whole = read(file, bytes, sizeof bytes) == sizeof bytes;
    close(file);
    return whole && get64(bytes) == ~get64(bytes + 8) ? get64(bytes) : 0;
}

ncs_status watermark_open(const char *folder, watermark **opened) {
    watermark *self = *opened = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->file = -1;
    self->folder = opendir(folder);
    if (!self->folder) {
        ncs_status status = fail(NCS_SYSTEM, "cannot read %s: %s", folder, strerror(errno));
        watermark_close(opened);
        return status;
    }
    for (const struct dirent *each; (each = readdir(self->folder));) {
        uint64_t reached = watermark_is_file(each->d_name) ? read_file(self, each->d_name) : 0;
        self->in_file = MAX(self->in_file, reached);
        self->from_backup |= strcmp(each->d_name, FILE_FROM_BACKUP) == 0;
    }
    return NCS_OK;
}

void watermark_close(watermark **self) {
    if (!*self) return;
    if ((*self)->folder) closedir((*self)->folder);
    if ((*self)->file >= 0) close((*self)->file);
    free(*self);
    *self = NULL;
}

bool watermark_take_row(watermark *self, const storage_row *row) {
    if (row->key.channel != KEY.channel || row->key.kind != KEY.kind || row->key.part != KEY.part)
        return false;
    self->row_is_damaged = !row->value || row->value->size != sizeof(uint64_t);
    if (!self->row_is_damaged) self->in_row = get64(row->value->data);
    return true;
}

const char *watermark_evidence(watermark *self) {
    if (self->from_backup) return "it is a backup";
    if (self->row_is_damaged || self->in_file <= self->in_row) return NULL;
    snprintf(self->evidence, sizeof self->evidence,
             "it was last written at %s, but holds nothing after %s",
             format_time((int64_t)self->in_file).text,
             self->in_row ? format_time((int64_t)self->in_row).text : "its creation or upgrade");
    return self->evidence;
}

/* The old files are renamed rather than removed, as a full disk has no room for a new one. */
static void begin_file(watermark *self) {
    int folder = dirfd(self->folder);
    char name[64];
    snprintf(name, sizeof name, WATERMARK_PREFIX "%" PRIu64, self->in_row);
    rewinddir(self->folder);
    for (const struct dirent *each; (each = readdir(self->folder));)
        if (watermark_is_file(each->d_name) && renameat(folder, each->d_name, folder, name) != 0)
            unlinkat(folder, each->d_name, 0);
    if (self->from_backup && unlinkat(folder, FILE_FROM_BACKUP, 0) == 0) (void)fsync(folder);
    self->file = openat(folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
}

static void raise_file(watermark *self) {
    uint8_t bytes[16];
    put64(bytes, self->in_row);
    put64(bytes + 8, ~self->in_row);
    if (self->file < 0) begin_file(self);
    if (pwrite(self->file, bytes, sizeof bytes, 0) == sizeof bytes) self->in_file = self->in_row;
}

ncs_status watermark_write(watermark *self, store_backend *backend, const storage_job *job) {
    uint64_t next = MAX(MAX(self->in_row, self->in_file) + 1, (uint64_t)MAX(0, clock_utc()));
    storage_change own = {.row = {.key = KEY, .value = blob_new(sizeof next)}};
    buffer changes = {0};
    buffer_append(&changes, job->changes, job->change_count * sizeof own);
    buffer_append(&changes, &own, sizeof own);
    ncs_status status = own.row.value && !changes.failed ? NCS_OK : fail_memory();
    if (!status) {
        put64(own.row.value->data, next);
        storage_job whole = *job;
        whole.changes = (storage_change *)(void *)changes.data;
        whole.change_count++;
        status = backend->calls->write(backend, &whole);
    }
    blob_release(own.row.value);
    buffer_free(&changes);
    if (status) return status;
    self->in_row = next;
    raise_file(self);
    return NCS_OK;
}
