/* Creating and locking a service's data folder. */
#include "ncservice/data_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/macros.h"
#include "base/status.h"
#include "base/store_files.h"

static ncs_status refuse(const char *action, const char *path) {
    return fail(NCS_SYSTEM, "cannot %s %s: %s; choose another folder with --data", action, path,
                strerror(errno));
}

/* A start that created the folders may have died before it synced them, but then made no store. */
static ncs_status prepare(const data_folder *self) {
    if (faccessat(self->fd, FILE_UNFINISHED, F_OK, 0) == 0)
        return fail(NCS_CONFLICT,
                    "%s" FILE_UNFINISHED " is from a backup that was never finished; start from "
                    "another backup",
                    self->path);
    return faccessat(self->fd, FILE_STORE, F_OK, 0) == 0 ? NCS_OK : folder_sync_upwards(self->path);
}

ncs_status data_folder_open(data_folder *self, const char *data, const char *service) {
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME"), *under = "";
    if (!data) {
        bool has_state = state && *state == '/';
        data = has_state ? state : home;
        under = has_state ? "/ncservice" : "/.local/state/ncservice";
    }
    if (!data || !*data) return fail(NCS_INVALID, "give the service a folder with --data");
    int length = snprintf(self->path, sizeof self->path, "%s%s/%s/", data, under, service);
    if (length >= (int)sizeof self->path) return fail(NCS_INVALID, "the --data path is too long");
    ncs_status status = folder_make(self->path);
    if (status) return fail(status, "%s; choose another folder with --data", ncs_last_error());
    self->fd = open(self->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (self->fd < 0) return refuse("open", self->path);
    if (flock(self->fd, LOCK_EX | LOCK_NB) == 0) return prepare(self);
    if (errno != EWOULDBLOCK) return refuse("lock", self->path);
    return fail(NCS_CONFLICT,
                "a service named \"%s\" is already running on the data in %s; stop it, or choose "
                "another --name or --data",
                service, self->path);
}

void data_folder_close(data_folder *self) {
    if (self->fd >= 0) close(self->fd);
    self->fd = -1;
}

/* On these, an open folder's device and inode numbers are given to no other. */
static bool is_local(const data_folder *self) {
    enum { ZFS_MAGIC = 0x2fc12fc1 };
    static const uint32_t types[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,    ZFS_MAGIC,
        F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC};
    struct statfs system;
    if (fstatfs(self->fd, &system) != 0) return false;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if ((uint32_t)system.f_type == types[i]) return true;
    return false;
}

lock_name data_folder_lock_name(const data_folder *self) {
    lock_name name = {""};
    char boot[37];
    struct stat folder;
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file) return name;
    if (fgets(boot, sizeof boot, file) && strlen(boot) == sizeof boot - 1 && is_local(self) &&
        fstat(self->fd, &folder) == 0)
        snprintf(name.text, sizeof name.text, "%s:%ju:%ju", boot, (uintmax_t)folder.st_dev,
                 (uintmax_t)folder.st_ino);
    fclose(file);
    return name;
}

file_path data_folder_file(const data_folder *self, const char *name) {
    file_path path;
    snprintf(path.text, sizeof path.text, "%s%s", self->path, name);
    return path;
}
