/* Runs a user's command through sh, for ncs sub --exec. */
#include "clients/cli/support/shell.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"
#include "clients/cli/support/command.h"
#include "clients/cli/support/stop.h"

#define SHELL "/bin/sh"
#define STOP_WAIT (5 * SECOND)
#define LONGEST_OUTPUT (32 * MIB)

enum { STREAMS = 3 };

static int child_ended = -1; /* readable after a SIGCHLD */

static void on_child(int number) {
    (void)number;
    int saved = errno;
    eventfd_write(child_ended, 1);
    errno = saved;
}

/* Our parent may have left SIGCHLD ignored or blocked, and no status would then reach us. */
static ncs_status watch_children(void) {
    if (child_ended >= 0) return NCS_OK;
    child_ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (child_ended < 0) return fail(NCS_SYSTEM, "cannot watch the command: %s", strerror(errno));
    const struct sigaction action = {.sa_handler = on_child, .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    sigaction(SIGCHLD, &action, NULL);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_UNBLOCK, &child, NULL);
    return NCS_OK;
}

/* The input is a file in memory. Unlike a pipe, that never waits for the command to read it. */
static ncs_status store_input(const buffer *input, int *file) {
    *file = memfd_create("ncs-event", MFD_CLOEXEC);
    for (size_t done = 0; *file >= 0;) {
        if (done == input->size) return NCS_OK;
        ssize_t count = pwrite(*file, input->data + done, input->size - done, (off_t)done);
        if (count < 0 && errno != EINTR) break;
        if (count > 0) done += (size_t)count;
    }
    return fail(NCS_SYSTEM, "cannot store the command's input: %s", strerror(errno));
}

static ncs_status make_output(int *file) {
    *file = memfd_create("ncs-output", MFD_CLOEXEC);
    return *file < 0 ? fail(NCS_SYSTEM, "cannot store the command's output: %s", strerror(errno))
                     : NCS_OK;
}

static ncs_status read_output(int file, buffer *text) {
    struct stat facts;
    if (fstat(file, &facts) == 0) {
        size_t size = MIN((size_t)facts.st_size, LONGEST_OUTPUT);
        if (!size) return NCS_OK;
        if (!buffer_extend(text, size)) return fail_memory();
        ssize_t count = pread(file, text->data, size, 0);
        text->size = (size_t)MAX(count, 0);
        if (count >= 0) return NCS_OK;
    }
    return fail(NCS_SYSTEM, "cannot read the command's output: %s", strerror(errno));
}

/* The command gets a process group of its own. So a stop can reach every part of a pipeline, and
 * Ctrl-C reaches us first, which tells it from a failure. Returns an errno. */
static int set_attributes(posix_spawnattr_t *attributes) {
    sigset_t none, all;
    sigemptyset(&none);
    /* sigfillset leaves out the C library's own signals, which posix_spawn would then ignore. */
    memset(&all, 0xff, sizeof all);
    int error = posix_spawnattr_setsigmask(attributes, &none);
    if (!error) error = posix_spawnattr_setsigdefault(attributes, &all);
    if (error) return error;
    return posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                    POSIX_SPAWN_SETPGROUP);
}

/* `files` become its standard streams, except where one is -1. */
static ncs_status spawn(const char *command, const int files[STREAMS], pid_t *pid) {
    char *const arguments[] = {"sh", "-c", "--", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int error = set_attributes(&attributes);
    for (int stream = 0; stream < STREAMS && !error; stream++)
        if (files[stream] >= 0)
            error = posix_spawn_file_actions_adddup2(&actions, files[stream], stream);
    if (!error) error = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (!error) error = posix_spawn(pid, SHELL, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error ? fail(NCS_SYSTEM, "cannot start " SHELL ": %s", strerror(error)) : NCS_OK;
}

static bool has_ended(pid_t pid, int *outcome) {
    eventfd_t signals = 0;
    eventfd_read(child_ended, &signals);
    return waitpid(pid, outcome, WNOHANG) == pid;
}

static void stop_command(pid_t pid, int *outcome) {
    kill(-pid, stop_signal());
    kill(-pid, SIGCONT); /* it stands still if it has tried to read the terminal */
    int64_t deadline = clock_steady() + STOP_WAIT;
    do {
        struct pollfd item = {.fd = child_ended, .events = POLLIN};
        poll(&item, 1, clock_poll_timeout(deadline, clock_steady()));
        if (has_ended(pid, outcome)) return;
    } while (clock_steady() < deadline);
    command_say("the command did not stop within %s, and is killed",
                format_duration(STOP_WAIT).text);
    kill(-pid, SIGKILL);
    waitpid(pid, outcome, 0);
}

ncs_status shell_run(const char *command, const buffer *input, shell_output *output, int *outcome) {
    int files[STREAMS] = {-1, -1, -1};
    pid_t pid = 0;
    ncs_status status = watch_children();
    if (!status) status = store_input(input, &files[STDIN_FILENO]);
    if (!status && output) status = make_output(&files[STDOUT_FILENO]);
    if (!status && output) status = make_output(&files[STDERR_FILENO]);
    if (!status) status = spawn(command, files, &pid);
    while (!status && !has_ended(pid, outcome)) {
        if (stop_wait(child_ended, POLLIN, NEVER) == NCS_OK) continue;
        stop_command(pid, outcome);
        break;
    }
    if (!status && output) status = read_output(files[STDOUT_FILENO], &output->results);
    if (!status && output) status = read_output(files[STDERR_FILENO], &output->errors);
    for (int stream = 0; stream < STREAMS; stream++)
        if (files[stream] >= 0) close(files[stream]);
    return status;
}
