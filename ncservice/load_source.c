/* Locking, copying and measuring the store that is to be loaded. */
#include "ncservice/load_source.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/store_files.h"
#include "ncservice/engine/engine.h"
#include "ncservice/store/sqlite/sqlite_store.h"
#include "ncservice/store/watermark.h"

static ncs_status lock_folder(data_folder *folder, const char *root, const char *service) {
    if (!*root || snprintf(folder->path, sizeof folder->path, "%s/%s/", root, service) >=
                      (int)sizeof folder->path)
        return fail(NCS_INVALID, "the path of --etcd-load is empty or too long");
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd >= 0 && faccessat(folder->fd, FILE_UNFINISHED, F_OK, 0) == 0)
        return fail(NCS_CONFLICT, "%s is a backup that was never finished; load another",
                    folder->path);
    if (folder->fd < 0 || faccessat(folder->fd, FILE_STORE, R_OK, 0) != 0)
        return fail(NCS_NOT_FOUND,
                    "cannot read %s" FILE_STORE ": %s; give --etcd-load the folder that \"ncs "
                    "backup\" or --data was given, and --name the service",
                    folder->path, strerror(errno));
    if (flock(folder->fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK) return NCS_OK;
    return fail(NCS_CONFLICT, "a service is running on the data in %s; stop it first",
                folder->path);
}

static bool copy_file(int from_folder, int to_folder, const char *name) {
    int from = openat(from_folder, name, O_RDONLY | O_CLOEXEC);
    int to = from < 0 ? -1 : openat(to_folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ssize_t sent = to < 0 ? -1 : 1;
    while (sent > 0) sent = sendfile(to, from, NULL, 64 * MIB);
    int error = errno;
    if (from >= 0) close(from);
    if (to >= 0) close(to);
    errno = error;
    return sent == 0;
}

/* The store, its log, and the files that show whether it has gone back in time. */
static int is_wanted(const struct dirent *file) {
    const char *name = file->d_name;
    return strcmp(name, FILE_STORE) == 0 || strcmp(name, FILE_STORE "-wal") == 0 ||
           strcmp(name, FILE_FROM_BACKUP) == 0 || watermark_is_file(name);
}

static ncs_status copy_files(const data_folder *from, const data_folder *to) {
    DIR *files = opendir(from->path);
    bool copied = files;
    for (const struct dirent *each; copied && (each = readdir(files));)
        copied = !is_wanted(each) || copy_file(from->fd, to->fd, each->d_name);
    ncs_status status =
        copied ? NCS_OK
               : fail(NCS_SYSTEM, "cannot copy %s to %s: %s; TMPDIR chooses the place of the copy",
                      from->path, to->path, strerror(errno));
    if (files) closedir(files);
    return status;
}

static void remove_folder(data_folder *folder) {
    DIR *files = opendir(folder->path);
    for (const struct dirent *each; files && (each = readdir(files));)
        unlinkat(dirfd(files), each->d_name, 0);
    if (files) closedir(files);
    rmdir(folder->path);
    data_folder_close(folder);
}

/* The copy loses its name as soon as it is open, so that a load that is killed leaves nothing. */
static ncs_status open_copy(load_source *self) {
    const char *place = getenv("TMPDIR");
    if (!place || !*place) place = "/var/tmp";
    data_folder copy;
    snprintf(copy.path, sizeof copy.path - 1, "%s/ncservice-XXXXXX", place);
    if (!mkdtemp(copy.path))
        return fail(NCS_SYSTEM, "cannot make a folder in %s: %s; set TMPDIR to another", place,
                    strerror(errno));
    memcpy(copy.path + strlen(copy.path), "/", 2);
    copy.fd = open(copy.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ncs_status status = copy_files(&self->folder, &copy);
    if (!status) {
        status =
            store_open_sqlite(data_folder_file(&copy, FILE_STORE).text, STORE_DURABLE, &self->file);
        if (status) error_set("cannot open a copy of %s: %s", self->folder.path, ncs_last_error());
    }
    if (!status) status = store_keep_watermark(self->file, copy.path);
    remove_folder(&copy);
    return status;
}

static ncs_status take_state(void *user, const storage_row *row) {
    load_source *self = user;
    self->channels += engine_is_persistent_channel(row);
    self->damaged += row->damaged;
    ncs_status status = batch_walk_note(&self->batches, row);
    return status ? status : row_page_add(&self->state, row);
}

static ncs_status read_batches(load_source *self, storage_job read, row_page *page,
                               size_t *damaged) {
    ncs_status status = run_job_now(self->file, &read);
    for (size_t i = 0; i < read.row_count; i++) *damaged += read.rows[i].damaged;
    return batch_walk_take(&self->batches, &read, status, page);
}

ncs_status load_source_read(load_source *self, size_t max_ids, size_t max_bytes, row_page *page) {
    return read_batches(self, batch_walk_read(&self->batches, max_ids, max_bytes), page,
                        &(size_t){0});
}

static ncs_status measure(load_source *self) {
    self->bytes = row_page_weight(&self->state);
    ncs_status status = NCS_OK;
    while (!status && !batch_walk_is_over(&self->batches)) {
        row_page page = {0};
        status =
            read_batches(self, batch_walk_read(&self->batches, 1024, MIB), &page, &self->damaged);
        self->bytes += row_page_weight(&page);
        row_page_clear(&page);
    }
    self->batches.done = 0;
    return status;
}

ncs_status load_source_open(load_source *self, const char *root, const char *service) {
    *self = (load_source){.folder.fd = -1};
    ncs_status status = lock_folder(&self->folder, root, service);
    if (!status) status = open_copy(self);
    if (!status) status = store_visit(self->file, take_state, self);
    if (status) return status;
    const char *evidence = store_went_back(self->file);
    if (evidence) snprintf(self->evidence, sizeof self->evidence, "%s", evidence);
    return measure(self);
}

void load_source_close(load_source *self) {
    store_close(&self->file);
    row_page_clear(&self->state);
    buffer_free(&self->batches.channels);
    data_folder_close(&self->folder);
}
