/* Checks the path of a Unix socket before it is bound, under a lock beside it. */
#include "transport/socket_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/status.h"

static ncs_status in_use(void) {
    return fail(NCS_SYSTEM, "the path is in use; stop the program that has it, or choose another "
                            "with --listen");
}

static ncs_status failed(int error) {
    return fail(NCS_SYSTEM, "%s", strerror(error));
}

/* A holder removes the file as it lets go, so a lock counts only on the file that is still there.
 */
static ncs_status take_lock(socket_path *self) {
    while (self->lock < 0) {
        int fd =
            open(self->lock_file, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
        if (fd < 0) return failed(errno);
        struct stat held = {0}, present;
        int error = flock(fd, LOCK_EX | LOCK_NB) || fstat(fd, &held) ? errno : 0;
        if (!error && lstat(self->lock_file, &present) == 0 && held.st_ino == present.st_ino)
            self->lock = fd;
        else
            close(fd);
        if (error) return error == EWOULDBLOCK ? in_use() : failed(error);
    }
    return NCS_OK;
}

static ncs_status check_vacant(const struct sockaddr_un *address) {
    struct stat facts;
    if (lstat(address->sun_path, &facts) != 0) return errno == ENOENT ? NCS_OK : failed(errno);
    if (!S_ISSOCK(facts.st_mode))
        return fail(NCS_SYSTEM, "a file that is not a socket is there; remove it, or choose "
                                "another path with --listen");
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) return failed(errno);
    int error = connect(fd, (const struct sockaddr *)address, sizeof *address) ? errno : 0;
    close(fd);
    if (error == ECONNREFUSED || error == ENOENT) return NCS_OK;
    return !error || error == EAGAIN || error == EPROTOTYPE ? in_use() : failed(error);
}

ncs_status socket_path_claim(socket_path *self, const char *path) {
    self->lock = -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) return failed(ENAMETOOLONG);
    memcpy(address.sun_path, path, strlen(path));
    snprintf(self->lock_file, sizeof self->lock_file, "%s.ncs-lock", path);
    /* The kernel guards an abstract name, and * stands for a new path. */
    ncs_status status = *path == '@' || *path == '*' ? NCS_OK : take_lock(self);
    return status ? status : check_vacant(&address);
}

void socket_path_release(socket_path *self) {
    if (self->lock < 0) return;
    unlink(self->lock_file);
    close(self->lock);
    self->lock = -1;
}
