/* Writing the files of a backup, in an order that no interruption can make look whole. */
#include "clients/cli/support/backup_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/name.h"
#include "base/status.h"
#include "base/store_files.h"

static ncs_status refuse(const backup_folder *self) {
    return fail(errno == ENOSPC || errno == EDQUOT ? NCS_FULL : NCS_SYSTEM,
                "cannot write the backup in %s: %s", self->path, strerror(errno));
}

static ncs_status check_unused(const backup_folder *self) {
    DIR *entries = opendir(self->path);
    if (!entries) return refuse(self);
    static const char *const harmless[] = {".", "..", FILE_UNFINISHED, FILE_FROM_BACKUP, NULL};
    bool unused = true;
    for (const struct dirent *each; unused && (each = readdir(entries));) {
        unused = false;
        for (size_t i = 0; harmless[i]; i++) unused |= strcmp(each->d_name, harmless[i]) == 0;
    }
    closedir(entries);
    if (unused && (flock(self->folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK))
        return NCS_OK;
    return fail(NCS_CONFLICT, "%s is %s; choose a new folder for the backup", self->path,
                unused ? "being written by another program" : "not empty");
}

ncs_status backup_folder_open(backup_folder *self, const char *root, const char *service) {
    self->folder = self->file = -1;
    /* The name comes from the network, and must not lead out of `root`. */
    if (name_check_word("service name", service) || *service == '.' || strchr(service, '/'))
        return fail(NCS_PROTOCOL, "naming lists a service whose name cannot be a folder's");
    if (snprintf(self->path, sizeof self->path, "%s/%s", root, service) >= (int)sizeof self->path)
        return fail(NCS_INVALID, "the path of the folder is too long");
    ncs_status status = folder_make(self->path);
    if (status) return status;
    self->folder = open(self->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    status = self->folder < 0 ? refuse(self) : check_unused(self);
    if (status) return status;
    self->file =
        openat(self->folder, FILE_UNFINISHED, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return self->file < 0 ? refuse(self) : folder_sync_upwards(self->path);
}

ncs_status backup_folder_append(backup_folder *self, const uint8_t *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(self->file, bytes + done, size - done);
        if (written < 0 && errno != EINTR) return refuse(self);
        if (written > 0) done += (size_t)written;
    }
    /* Gigabytes that were left to one sync would hold up a service on the same disk. */
    int flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE;
    bool failed = sync_file_range(self->file, 0, 0, flags) != 0;
    return failed && (errno == EIO || errno == ENOSPC) ? refuse(self) : NCS_OK;
}

ncs_status backup_folder_finish(backup_folder *self) {
    int mark = openat(self->folder, FILE_FROM_BACKUP, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (mark < 0 || close(mark) != 0 || fsync(self->file) != 0) return refuse(self);
    ncs_status status = folder_sync_upwards(self->path);
    if (status) return status;
    if (renameat(self->folder, FILE_UNFINISHED, self->folder, FILE_STORE) != 0) return refuse(self);
    close(self->file);
    self->file = -1;
    return folder_sync_upwards(self->path);
}

void backup_folder_close(backup_folder *self, bool remove) {
    if (self->file >= 0) {
        bool emptied = ftruncate(self->file, 0) == 0;
        close(self->file);
        if (remove && emptied && unlinkat(self->folder, FILE_UNFINISHED, 0) == 0) rmdir(self->path);
    }
    if (self->folder >= 0) close(self->folder);
    self->folder = self->file = -1;
}
