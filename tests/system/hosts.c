/* Network namespaces that stand for hosts. */
#include "tests/system/hosts.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

enum { SKIPPED = 77 }; /* for scripts/run-tests */

static bool write_own(const char *path, const char *text) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool written = file >= 0 && write(file, text, strlen(text)) > 0;
    if (file >= 0) close(file);
    return written;
}

static bool become_root_of_a_user_namespace(void) {
    char users[32], groups[32];
    snprintf(users, sizeof users, "0 %u 1", geteuid());
    snprintf(groups, sizeof groups, "0 %u 1", getegid());
    return unshare(CLONE_NEWUSER) == 0 && write_own("/proc/self/setgroups", "deny") &&
           write_own("/proc/self/uid_map", users) && write_own("/proc/self/gid_map", groups);
}

static bool isolate(void) {
    int kinds = CLONE_NEWNET | CLONE_NEWNS;
    return (unshare(kinds) == 0 || (become_root_of_a_user_namespace() && unshare(kinds) == 0)) &&
           mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("none", "/dev/shm", "tmpfs", 0, NULL) == 0 && setenv("TMPDIR", "/dev/shm", 1) == 0;
}

static bool raise_loopback(void) {
    struct ifreq setting = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool raised = fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &setting) == 0;
    if (fd >= 0) close(fd);
    return raised;
}

void host_configure(site *s, const process *host, const char *lines) {
    const char *target = site_format(s, "%d", (int)(host ? process_pid(host) : getpid()));
    outcome result =
        process_run(s, lines, ARGS("nsenter", "--net", "--target", target, "ip", "-batch", "-"));
    if (result.status) FAIL("%s failed: %s", lines, result.err);
}

process *host_start(site *s) {
    process *host =
        process_start(s, ARGS("unshare", "--net", "sh", "-c", "echo ready >&2; exec cat"));
    process_await_ready(host);
    return host;
}

void hosts_isolate(void) {
    if (!isolate() || !raise_loopback()) {
        printf("skipped: this user may not make network and mount namespaces: %s\n",
               strerror(errno));
        exit(SKIPPED);
    }
    /* Where Debian has ip, which is on no ordinary user's path. */
    setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin", 1);
}
