/* Creating and syncing folders. */
#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/status.h"

static ncs_status refuse(const char *action, const char *path) {
    return fail(NCS_SYSTEM, "cannot %s %s: %s", action, path, strerror(errno));
}

ncs_status folder_make(const char *path) {
    char part[PATH_MAX];
    if (snprintf(part, sizeof part, "%s/", path) >= (int)sizeof part)
        return fail(NCS_INVALID, "the path of the folder is too long");
    for (char *slash = part; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(part, 0700) != 0 && errno != EEXIST) return refuse("create", part);
        *slash = '/';
    }
    return NCS_OK;
}

static ncs_status sync_folder(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* EINVAL is from a file system that has no such thing. */
    bool synced = folder >= 0 && (fsync(folder) == 0 || errno == EINVAL);
    ncs_status status = synced ? NCS_OK : refuse("sync the folder", path);
    if (folder >= 0) close(folder);
    return status;
}

ncs_status folder_sync_parent(const char *path) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return sync_folder(dirname(copy));
}

ncs_status folder_sync_upwards(const char *path) {
    char real[PATH_MAX];
    struct stat first, each;
    if (!realpath(path, real) || stat(real, &first) != 0) return refuse("find", path);
    for (char *at = real; stat(at, &each) == 0 && each.st_dev == first.st_dev; at = dirname(at)) {
        ncs_status status = access(at, R_OK) == 0 ? sync_folder(at) : NCS_OK;
        if (status || strcmp(at, "/") == 0) return status;
    }
    return NCS_OK;
}
