/* Creating and locking a service's data folder. */
#include "ncservice/data_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/status.h"

static ncs_status refuse(const char *action, const char *path) {
    return fail(NCS_SYSTEM, "cannot %s %s: %s; choose another folder with --data", action, path,
                strerror(errno));
}

static ncs_status make_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0700) != 0 && errno != EEXIST) return refuse("create", path);
        *slash = '/';
    }
    return NCS_OK;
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
    ncs_status status = make_folders(self->path);
    if (status) return status;
    self->fd = open(self->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (self->fd < 0) return refuse("open", self->path);
    if (flock(self->fd, LOCK_EX | LOCK_NB) == 0) return NCS_OK;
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

file_path data_folder_file(const data_folder *self, const char *name) {
    file_path path;
    snprintf(path.text, sizeof path.text, "%s%s", self->path, name);
    return path;
}
