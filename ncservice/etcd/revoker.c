/* Starts and runs the revoker. Its standard input is a socket, on which it gets each lease's id. */
#include "ncservice/etcd/revoker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

#define START_INTERVAL SECOND
#define COMPLAINT_INTERVAL (60 * SECOND)

/* How long it outlives the instance at most: enough for etcd to replace a leader. */
#define REVOKING_TIMEOUT (5 * SECOND)

/* A silent member is soon passed by. Each attempt that runs out of time doubles the next one's. */
#define FIRST_ATTEMPT_TIME (250 * MILLISECOND)
enum { RETRY_PAUSE_MS = 50 };

enum { WORD_PARENT = 1, WORD_URLS, WORD_CA, WORD_CERT, WORD_KEY, WORD_COUNT };

/* In the instance */

static char *to_word(const char *text) {
    return (char *)(text ? text : "");
}

/* Blocked signals, and the session that it then starts, let it outlive what ends the instance: a
 * signal to the process group, or the SIGTERM that systemd sends to the rest of a unit. Returns an
 * errno. */
static int spawn(revoker *self, int input) {
    char parent[16];
    snprintf(parent, sizeof parent, "%d", (int)getpid());
    const etcd_options *etcd = self->etcd;
    char *words[] = {
        to_word(REVOKER_NAME), parent, to_word(etcd->urls), to_word(etcd->ca), to_word(etcd->cert),
        to_word(etcd->key),    NULL};
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int error = posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    for (int output = STDOUT_FILENO; !error && output <= STDERR_FILENO; output++)
        error = posix_spawn_file_actions_addopen(&files, output, "/dev/null", O_WRONLY, 0);
    /* The instance's own descriptors close on exec, but not those that it has inherited. */
    if (!error) error = posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    if (!error)
        error = posix_spawn(&self->pid, "/proc/self/exe", &files, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int start(revoker *self) {
    int ends[2];
    self->start_at = clock_steady() + START_INTERVAL;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return errno;
    int error = spawn(self, ends[1]);
    close(ends[1]);
    self->socket = ends[0];
    self->told = 0;
    if (!error) return 0;
    close(ends[0]);
    self->pid = 0;
    return error;
}

static bool may_complain(revoker *self) {
    if (clock_steady() < self->complain_at) return false;
    self->complain_at = clock_steady() + COMPLAINT_INTERVAL;
    return true;
}

/* Returns whether there was a process that has ended. */
static bool reap(revoker *self, int options) {
    if (!self->pid || waitpid(self->pid, NULL, options) == 0) return false;
    close(self->socket);
    self->pid = 0;
    return true;
}

void revoker_update(revoker *self, int64_t lease_id) {
    if (reap(self, WNOHANG) && may_complain(self))
        log_write(self->log, NCS_LOG_WARNING,
                  "its " REVOKER_NAME " process has ended; starting another");
    int error = !self->pid && clock_steady() >= self->start_at ? start(self) : 0;
    if (error && may_complain(self))
        log_write(self->log, NCS_LOG_WARNING,
                  "cannot start " REVOKER_NAME " from /proc/self/exe: %s; if this instance dies, a "
                  "standby must wait for its lease to expire",
                  strerror(error));
    if (self->pid && lease_id != self->told &&
        send(self->socket, &lease_id, sizeof lease_id, MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
        self->told = lease_id;
}

void revoker_stop(revoker *self) {
    reap(self, WNOHANG);
    if (self->pid) kill(self->pid, SIGKILL);
    reap(self, 0);
}

/* In the revoker */

static const char *from_word(const char *word) {
    return *word ? word : NULL;
}

/* Returns the last one, once the instance's end of the socket is closed. */
static int64_t read_leases(void) {
    int64_t lease_id = 0;
    for (;;) {
        ssize_t size = recv(STDIN_FILENO, &lease_id, sizeof lease_id, 0);
        if (size == 0) return lease_id;
        if (size < 0 && errno != EINTR) return 0;
    }
}

/* A closed socket is only a hint. The proof of death is that the kernel has given this process
 * another parent, which it does when the instance's last thread has ended. */
static bool await_death(pid_t parent, int64_t deadline) {
    while (getppid() == parent && clock_steady() < deadline) poll(NULL, 0, 1);
    return getppid() != parent;
}

static bool revoke_lease(gateway *etcd, int64_t lease_id, int64_t give_up) {
    for (int64_t attempt_time = FIRST_ATTEMPT_TIME; clock_steady() < give_up;) {
        int64_t deadline = MIN(clock_steady() + attempt_time, give_up);
        json_t *answer = NULL;
        ncs_status status = gateway_call(
            etcd, "lease/revoke", json_pack("{sI}", "ID", (json_int_t)lease_id), deadline, &answer);
        json_decref(answer);
        if (!status || status == NCS_NOT_FOUND) return true;
        if (clock_steady() >= deadline)
            attempt_time *= 2;
        else
            poll(NULL, 0, RETRY_PAUSE_MS);
    }
    return false;
}

void revoker_run_if_asked(int argc, char **argv) {
    if (argc != WORD_COUNT || strcmp(argv[0], REVOKER_NAME) != 0) return;
    prctl(PR_SET_NAME, REVOKER_NAME);
    setsid();
    etcd_options options = {.urls = argv[WORD_URLS],
                            .ca = from_word(argv[WORD_CA]),
                            .cert = from_word(argv[WORD_CERT]),
                            .key = from_word(argv[WORD_KEY])};
    gateway *etcd = NULL;
    int64_t lease_id = gateway_open(&options, &etcd) ? 0 : read_leases();
    int64_t give_up = clock_steady() + REVOKING_TIMEOUT;
    bool revoked = lease_id && await_death((pid_t)strtol(argv[WORD_PARENT], NULL, 10), give_up) &&
                   revoke_lease(etcd, lease_id, give_up);
    _exit(revoked ? EXIT_SUCCESS : EXIT_FAILURE);
}
