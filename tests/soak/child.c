/* The soak's programs and their pipes. */
#include "tests/soak/child.h"

#include "tests/soak/journal.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CHILDREN = 24 };

static child *children[MOST_CHILDREN];
static size_t child_count;

static bool kill_child(void *object) {
    child *self = object;
    if (!self->pid) return true;
    kill(self->pid, SIGKILL);
    return waitpid(self->pid, NULL, 0) == self->pid;
}

void child_adopt(site *s, child *self) {
    require(child_count < MOST_CHILDREN);
    children[child_count++] = self;
    self->streams[0].descriptor = self->streams[1].descriptor = -1;
    site_defer(s, STAGE_PROCESSES, kill_child, self);
}

void child_start(child *self, const char *const *command) {
    const char *build = getenv("NCS_BUILD");
    char program[PATH_MAX];
    snprintf(program, sizeof program, "%s/%s", build ? build : "build", command[0]);
    if (access(program, X_OK) != 0) FAIL("%s is missing: build it, or set NCS_BUILD", program);

    int in[2], out[2], err[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, in) == 0);
    require(pipe2(out, O_CLOEXEC) == 0 && pipe2(err, O_CLOEXEC) == 0);
    pid_t parent = getpid(), pid = fork();
    require(pid >= 0);
    if (pid == 0) {
        for (size_t i = 0; i < sizeof self->environment / sizeof *self->environment; i++)
            if (self->environment[i]) putenv((char *)self->environment[i]);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
            dup2(in[0], STDIN_FILENO) >= 0 && dup2(out[1], STDOUT_FILENO) >= 0 &&
            dup2(err[1], STDERR_FILENO) >= 0)
            execv(program, (char *const *)command);
        _exit(127);
    }
    close(in[0]);
    close(out[1]);
    close(err[1]);
    self->pid = pid;
    self->ready = self->frozen = false;
    self->input = in[1];
    self->streams[0] = (child_stream){.descriptor = out[0]};
    self->streams[1] = (child_stream){.descriptor = err[0]};
    journal_note("START %s, pid %d", self->name, (int)pid);
}

/* If it has died, child_died will tell. */
void child_send(child *self, const char *line) {
    char text[256];
    journal_note("%s < %s", self->name, line);
    send(self->input, text, (size_t)snprintf(text, sizeof text, "%s\n", line), MSG_NOSIGNAL);
}

void child_freeze(child *self, bool frozen) {
    if (!self->pid || self->frozen == frozen) return;
    journal_note("%s %s", frozen ? "FREEZE" : "THAW", self->name);
    kill(self->pid, frozen ? SIGSTOP : SIGCONT);
    self->frozen = frozen;
}

static void read_stream(child *self, child_stream *stream) {
    ssize_t size = read(stream->descriptor, stream->text + stream->size,
                        sizeof stream->text - 1 - stream->size);
    if (size <= 0) {
        close(stream->descriptor);
        stream->descriptor = -1;
        return;
    }
    stream->text[stream->size + (size_t)size] = '\0';
    bool is_output = stream == &self->streams[0];
    char *line = stream->text;
    for (char *end = NULL; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        journal_note("%s %c %s", self->name, is_output ? '>' : '!', line);
        if (strcmp(line, "ready") == 0) self->ready = true;
        if (is_output && self->on_line) self->on_line(self, line);
        if (!is_output && self->on_log) self->on_log(self, line);
    }
    stream->size = strlen(line) % (sizeof stream->text - 1); /* drops a line that fills it */
    memmove(stream->text, line, stream->size);
}

void children_read(int timeout_ms) {
    struct pollfd waits[2 * MOST_CHILDREN];
    size_t count = 2 * child_count;
    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){children[i / 2]->streams[i % 2].descriptor, POLLIN, 0};
    if (poll(waits, count, timeout_ms) <= 0) return;
    for (size_t i = 0; i < count; i++)
        if (waits[i].revents) read_stream(children[i / 2], &children[i / 2]->streams[i % 2]);
}

static bool is_silent(const child *self) {
    return self->streams[0].descriptor < 0 && self->streams[1].descriptor < 0;
}

bool child_died(const child *self) {
    return self->pid && is_silent(self);
}

static int reap(child *self) {
    int status = 0;
    require(waitpid(self->pid, &status, 0) == self->pid);
    self->pid = 0;
    self->frozen = self->ready = false;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int child_finish(child *self, void (*wait)(void)) {
    close(self->input);
    SOAK_AWAIT(wait, is_silent(self));
    return reap(self);
}

void child_end(child *self, int signal_number) {
    if (!self->pid) return;
    journal_note("END %s with signal %d", self->name, signal_number);
    bool died = child_died(self);
    if (signal_number != SIGKILL) child_freeze(self, false);
    kill(self->pid, signal_number);
    close(self->input);
    for (int64_t deadline = now_ms() + SOAK_PATIENCE_MS; !is_silent(self); children_read(10))
        if (now_ms() > deadline) kill(self->pid, SIGKILL);
    int status = reap(self);
    if (died || status != (signal_number == SIGKILL ? 128 + SIGKILL : 0))
        journal_fault("promise 7", "%s %s, with status %d", self->name,
                      died ? "ended by itself" : "did not stop as it was told", status);
}
