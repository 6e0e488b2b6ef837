/* Starts and stops a daemon as a child process of ncs up, and passes on its output. */
#include "clients/cli/support/child_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"
#include "clients/cli/support/command.h"

#define STOP_WAIT (10 * SECOND)
#define LISTENING "listening on "

static void find_program(const char *program, char path[PATH_MAX]) {
    char self[PATH_MAX] = "";
    bool beside = readlink("/proc/self/exe", self, sizeof self - 1) > 0 &&
                  snprintf(path, PATH_MAX, "%s/%s", dirname(self), program) < PATH_MAX &&
                  access(path, X_OK) == 0;
    if (!beside) snprintf(path, PATH_MAX, "%s", program);
}

/* SIGPIPE stays ignored, so that a daemon can still stop cleanly when nobody reads its output. */
static _Noreturn void become(const char *const *arguments, pid_t parent, int output) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) _exit(EXIT_FAILURE); /* it died before the request above */
    char path[PATH_MAX];
    find_program(arguments[0], path);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (dup2(output, STDERR_FILENO) >= 0) execvp(path, (char *const *)arguments);
    command_say("cannot run %s: %s; it belongs beside ncs or on the PATH", path, strerror(errno));
    _exit(EXIT_FAILURE);
}

ncs_status daemon_start(child_daemon *child, const char *const *arguments) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(NCS_SYSTEM, "cannot start %s: %s", child->name, strerror(errno));
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) become(arguments, parent, ends[1]);
    if (pid < 0) error_set("cannot start %s: %s", child->name, strerror(errno));
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return NCS_SYSTEM;
    }
    child->pid = pid;
    child->started = true;
    child->output = (lines){.descriptor = ends[0], .limit = MIB};
    return NCS_OK;
}

static void reap(child_daemon *child) {
    waitpid(child->pid, &child->outcome, 0);
    child->pid = 0;
    close(child->output.descriptor);
    lines_free(&child->output);
}

static void relay_line(child_daemon *child, const char *line) {
    if (!strcmp(line, "ready")) {
        child->ready = true;
    } else if (!child->ready && !strncmp(line, LISTENING, strlen(LISTENING))) {
        if (!*child->endpoint)
            snprintf(child->endpoint, sizeof child->endpoint, "%s", line + strlen(LISTENING));
        fprintf(stderr, "%s (pid %d) %s\n", child->name, child->pid, line);
    } else {
        fprintf(stderr, "%s\n", line);
    }
}

void daemon_relay(child_daemon *child) {
    if (lines_fill(&child->output)) {
        command_say("cannot pass on the output of %s: %s", child->name, ncs_last_error());
        kill(child->pid, SIGKILL);
        reap(child);
        return;
    }
    size_t length = 0;
    for (const char *line; (line = lines_take(&child->output, &length));) relay_line(child, line);
    /* The daemons hold their standard error open until they exit. */
    if (child->output.ended) reap(child);
}

void daemon_stop(child_daemon *child) {
    if (!child->pid) return;
    kill(child->pid, SIGTERM);
    int64_t deadline = clock_steady() + STOP_WAIT;
    while (child->pid && clock_steady() < deadline) {
        struct pollfd item = {.fd = child->output.descriptor, .events = POLLIN};
        if (poll(&item, 1, clock_poll_timeout(deadline, clock_steady())) > 0) daemon_relay(child);
    }
    if (!child->pid) return;
    command_say("%s did not stop within %s", child->name, format_duration(STOP_WAIT).text);
    kill(child->pid, SIGKILL);
    reap(child);
}
