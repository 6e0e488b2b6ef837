/* Stands between a service and the disk. It makes the system calls itself, so that it depends on
 * no other library that replaces them, as a sanitizer's does. */
#include "tests/system/shim/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static disk_control *control;
static atomic_int marked_file = -1;

__attribute__((constructor)) static void map_control(void) {
    const char *path = getenv(DISK_CONTROL);
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) abort();
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (control == MAP_FAILED) abort();
    close(file);
}

static bool is_named(int file, const char *name) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, name);
}

static bool is_store(int file) {
    return is_named(file, "/store.db");
}

static bool fails(int error) {
    if (!error) return false;
    if (control->spared > 0) {
        control->spared--;
        return false;
    }
    control->failed++;
    errno = error;
    return true;
}

static ssize_t write_at(int file, const void *bytes, size_t size, off64_t offset) {
    if (control->hold_backlog && is_named(file, "/backlog.db")) {
        control->held++;
        while (control->hold_backlog) usleep(1000);
    }
    if (is_store(file)) {
        if (fails(control->write_error)) return -1;
        if (memmem(bytes, size, DISK_MARKER, strlen(DISK_MARKER))) {
            if (fails(control->marked_error)) return -1;
            marked_file = file;
        }
    }
    return syscall(SYS_pwrite64, file, bytes, size, offset);
}

static int sync_with(long call, int file) {
    if (is_store(file)) {
        if (control->hold && file == marked_file) {
            control->held++;
            while (control->hold) usleep(1000);
        }
        if (fails(control->sync_error)) return -1;
    }
    return (int)syscall(call, file);
}

/* The C library's declarations have reserved names for their parameters. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    return write_at(file, bytes, size, offset);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) {
    return write_at(file, bytes, size, offset);
}

int fsync(int file) {
    return sync_with(SYS_fsync, file);
}

int fdatasync(int file) {
    return sync_with(SYS_fdatasync, file);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
