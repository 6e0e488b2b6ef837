/* Starting, watching and stopping child processes. */
#include "bench/harness/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

#define STOP_GRACE (3 * SECOND)

enum { OUTPUT_TAIL = 8192 };

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
static volatile sig_atomic_t interrupted;

static void on_signal(int number) {
    interrupted = number;
}

static void handle_signals(void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler};
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) sigaction(stop_signals[i], &action, NULL);
}

void supervisor_catch_signals(void) {
    handle_signals(on_signal);
}

static void pause_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = 5 * MILLISECOND}, NULL);
}

ncs_status supervisor_open(supervisor *children, int64_t timeout) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    children->count = 0;
    children->deadline = clock_after(clock_steady(), timeout);
    snprintf(children->folder, sizeof children->folder, "%s/ncs-bench-XXXXXX", parent);
    if (mkdtemp(children->folder)) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot make a folder in %s: %s", parent, strerror(errno));
}

ncs_status supervisor_write_file(const supervisor *children, const char *name, const char *text,
                                 char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%s", children->folder, name);
    FILE *file = fopen(path, "we");
    if (file) {
        bool written = fputs(text, file) != EOF;
        if (fclose(file) == 0 && written) return NCS_OK;
    }
    return fail(NCS_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}

static int open_output(const supervisor *children, const process *child, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.log", children->folder, child->name);
    return open(path, flags | O_CLOEXEC, 0600);
}

static void read_output(const supervisor *children, const process *child,
                        char text[OUTPUT_TAIL + 1]) {
    text[0] = '\0';
    int file = open_output(children, child, O_RDONLY);
    if (file < 0) return;
    off_t size = lseek(file, 0, SEEK_END);
    ssize_t length = pread(file, text, OUTPUT_TAIL, MAX(size - OUTPUT_TAIL, 0));
    if (length > 0) text[length] = '\0';
    close(file);
}

/* Returns in both processes; the child sees a pid of 0. */
static ncs_status add_child(supervisor *children, const char *name, role part, process **added) {
    if (children->count == MAX_CHILDREN)
        return fail(NCS_LIMIT, "more than %d processes", MAX_CHILDREN);
    process *child = &children->members[children->count];
    *child = (process){.role = part};
    snprintf(child->name, sizeof child->name, "%s", name);
    int output = open_output(children, child, O_WRONLY | O_CREAT | O_APPEND);
    if (output < 0) return fail(NCS_SYSTEM, "cannot log for %s: %s", name, strerror(errno));

    fflush(NULL);
    pid_t parent = getpid();
    child->pid = fork();
    int cause = errno;
    if (child->pid == 0) {
        handle_signals(SIG_DFL);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent) _exit(EXIT_FAILURE);
        setpgid(0, 0); /* Ctrl-C reaches the parent alone, which stops the children in order */
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
    }
    close(output);
    if (child->pid < 0) return fail(NCS_SYSTEM, "cannot start %s: %s", name, strerror(cause));
    children->count++;
    *added = child;
    return NCS_OK;
}

ncs_status supervisor_exec(supervisor *children, const char *name, const char *const *arguments,
                           process **child) {
    ncs_status status = add_child(children, name, ROLE_SERVER, child);
    if (status || (*child)->pid) return status;

    execvp(arguments[0], (char *const *)arguments);
    if (errno == ENOENT && !strchr(arguments[0], '/')) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "/usr/sbin/%s", arguments[0]);
        execv(path, (char *const *)arguments);
    }
    fprintf(stderr, "cannot run %s: %s\n", arguments[0], strerror(errno));
    _exit(EXIT_FAILURE);
}

ncs_status supervisor_fork(supervisor *children, const char *name, role part,
                           ncs_status (*work)(void *argument), void *argument) {
    process *child = NULL;
    ncs_status status = add_child(children, name, part, &child);
    if (status || child->pid) return status;

    prctl(PR_SET_NAME, name); /* tells the workers apart in top and in profiles */
    status = work(argument);
    if (status) fprintf(stderr, "%s\n", ncs_last_error());
    _exit(status ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Whether the child has just ended, and if so how. */
static bool reap(process *child, int *how) {
    if (!child->pid || waitpid(child->pid, how, WNOHANG) != child->pid) return false;
    child->pid = 0;
    return true;
}

static ncs_status fail_ended(const process *child, int how) {
    if (WIFSIGNALED(how))
        return fail(NCS_SYSTEM, "%s died: %s", child->name, strsignal(WTERMSIG(how)));
    return fail(NCS_SYSTEM, "%s ended with status %d", child->name, WEXITSTATUS(how));
}

static ncs_status check_time(const supervisor *children) {
    if (interrupted) return fail(NCS_INTERRUPTED, "stopped: %s", strsignal(interrupted));
    if (clock_steady() < children->deadline) return NCS_OK;
    return fail(NCS_TIMEOUT, "the run took too long; raise --timeout or lower --events");
}

ncs_status supervisor_check(supervisor *children) {
    for (size_t i = 0; i < children->count; i++) {
        int how = 0;
        if (reap(&children->members[i], &how)) return fail_ended(&children->members[i], how);
    }
    return check_time(children);
}

ncs_status supervisor_await_output(supervisor *children, const process *child, const char *marker,
                                   char *word, size_t capacity) {
    /* It looks often, because the wait is part of the time of a restart. */
    for (;; nanosleep(&(struct timespec){.tv_nsec = 250 * MICROSECOND}, NULL)) {
        char text[OUTPUT_TAIL + 1];
        read_output(children, child, text);
        const char *rest = strstr(text, marker);
        if (rest && strchr(rest + strlen(marker), '\n')) {
            rest += strlen(marker);
            rest += strspn(rest, " ");
            if (word) snprintf(word, capacity, "%.*s", (int)strcspn(rest, " \n"), rest);
            return NCS_OK;
        }
        ncs_status status = supervisor_check(children);
        if (status) return fail(status, "while starting %s: %s", child->name, ncs_last_error());
    }
}

ncs_status supervisor_child_cpu_time(const process *child, int64_t *used) {
    clockid_t clock = 0;
    if (!child->pid || clock_getcpuclockid(child->pid, &clock) != 0)
        return fail(NCS_SYSTEM, "cannot read the CPU time of %s", child->name);
    *used = clock_read(clock);
    return NCS_OK;
}

ncs_status supervisor_cpu_time(const supervisor *children, int64_t used[ROLE_COUNT]) {
    memset(used, 0, ROLE_COUNT * sizeof *used);
    for (size_t i = 0; i < children->count; i++) {
        const process *child = &children->members[i];
        int64_t own = 0;
        ncs_status status = supervisor_child_cpu_time(child, &own);
        if (status) return status;
        used[child->role] += own;
    }
    return NCS_OK;
}

ncs_status supervisor_join_workers(supervisor *children) {
    for (size_t i = 0; i < children->count; i++) {
        process *child = &children->members[i];
        if (child->role == ROLE_SERVER) continue;
        int how = 0;
        while (child->pid && !reap(child, &how)) {
            ncs_status status = check_time(children);
            if (status) return fail(status, "while %s closed: %s", child->name, ncs_last_error());
            pause_briefly();
        }
        if (how) return fail_ended(child, how);
    }
    return NCS_OK;
}

void supervisor_show_output(const supervisor *children) {
    for (size_t i = 0; i < children->count; i++) {
        char text[OUTPUT_TAIL + 1];
        read_output(children, &children->members[i], text);
        if (*text) fprintf(stderr, "--- output of %s\n%s", children->members[i].name, text);
    }
}

void supervisor_kill(process *child) {
    if (!child->pid) return;
    kill(child->pid, SIGKILL);
    while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR) continue;
    child->pid = 0;
}

static void stop(process *child) {
    if (!child->pid) return;
    kill(child->pid, child->role == ROLE_SERVER ? SIGTERM : SIGKILL);
    int64_t deadline = clock_steady() + STOP_GRACE;
    int how = 0;
    while (!reap(child, &how) && clock_steady() < deadline) pause_briefly();
    supervisor_kill(child);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info;
    (void)kind;
    (void)place;
    return remove(path);
}

void supervisor_close(supervisor *children) {
    while (children->count) stop(&children->members[--children->count]);
    if (nftw(children->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0)
        fprintf(stderr, "cannot remove %s: %s\n", children->folder, strerror(errno));
}
