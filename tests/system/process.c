/* Programs that a test runs. Output goes to files in memory, so that none ever blocks on it. */
#include "tests/system/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { REPORTED_BYTES = 12000 };

typedef struct capture {
    int file;
    char *text;
} capture;

struct process {
    site *site;
    const char *title;
    pid_t pid;
    int input;
    capture out;
    capture err;
    int status;
    bool ended;
    bool waited_for;
    bool must_stop_cleanly;
};

static int memory_file(void) {
    int file = memfd_create("ncs-test", MFD_CLOEXEC);
    require(file >= 0);
    require(fcntl(file, F_SETFL, O_APPEND) == 0);
    return file;
}

static const char *capture_read(capture *stream) {
    struct stat status;
    if (fstat(stream->file, &status) != 0) return "";
    char *text = realloc(stream->text, (size_t)status.st_size + 1);
    if (!text) return "";
    ssize_t size = pread(stream->file, text, (size_t)status.st_size, 0);
    text[size > 0 ? size : 0] = '\0';
    stream->text = text;
    return text;
}

const char *process_out(process *p) {
    return capture_read(&p->out);
}

const char *process_err(process *p) {
    return capture_read(&p->err);
}

/* The process is left unreaped until the teardown, so that its id, which is also its group's,
 * cannot pass to a stranger while we may still signal it. */
bool process_running(process *p) {
    siginfo_t info = {0};
    if (!p->ended && waitid(P_PID, (id_t)p->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        info.si_pid != 0) {
        p->ended = true;
        p->status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
    }
    return !p->ended;
}

static bool ends_in_time(process *p) {
    for (int64_t deadline = now_ms() + PATIENCE_MS; process_running(p); pause_ms(2)) {
        if (now_ms() > deadline) return false;
    }
    return true;
}

static bool stops_cleanly(process *p) {
    const char *fault = "ended by itself";
    if (process_running(p)) {
        /* In this order: SIGCONT would cancel the stop that LeakSanitizer waits for at the exit. */
        kill(p->pid, SIGCONT);
        kill(p->pid, SIGTERM);
        if (ends_in_time(p) && p->status == 0) return true;
        fault = p->ended ? "failed on SIGTERM" : "ignored SIGTERM";
    }
    fprintf(stderr, "%s (status %d): %s\n", fault, p->status, p->title);
    return false;
}

static bool end_process(void *object) {
    process *p = object;
    bool clean = !p->must_stop_cleanly || p->waited_for || stops_cleanly(p);
    kill(-p->pid, SIGKILL);
    waitpid(p->pid, NULL, 0);
    /* ThreadSanitizer goes on after a report, so a process that was killed has no status to show.
     */
    return clean && !strstr(process_err(p), "Sanitizer:");
}

static void report_stream(const process *p, const char *name, const char *text) {
    size_t length = strlen(text);
    if (length == 0) return;
    fprintf(stderr, "--- %s of %s (pid %d)\n%s\n", name, p->title, (int)p->pid,
            length > REPORTED_BYTES ? text + length - REPORTED_BYTES : text);
}

static bool report_process(void *p) {
    report_stream(p, "output", process_out(p));
    report_stream(p, "errors", process_err(p));
    return true;
}

static bool release_process(void *object) {
    process *p = object;
    process_close_input(p);
    close(p->out.file);
    close(p->err.file);
    free(p->out.text);
    free(p->err.text);
    return true;
}

static const char *find_program(site *s, const char *name) {
    if (strchr(name, '/')) return name;
    const char *build = getenv("NCS_BUILD");
    const char *path = site_format(s, "%s/bin/%s", build ? build : "build", name);
    if (access(path, X_OK) == 0) return path;
    /* An installed copy of the product must never stand in for the one under test. */
    if (strncmp(name, "ncs", 3) == 0 || strcmp(name, "ncnaming") == 0) {
        FAIL("%s is missing: build it, or set NCS_BUILD", path);
    }
    return name;
}

/* Takes over `input`, which becomes the standard input. */
static process *spawn(site *s, const char *const *command, int input) {
    process *p = site_alloc(s, sizeof *p);
    *p = (process){.site = s, .title = command[0], .input = -1, .status = -1};
    for (size_t i = 1; command[i]; i++) p->title = site_format(s, "%s %.80s", p->title, command[i]);
    p->out.file = memory_file();
    p->err.file = memory_file();
    site_defer(s, STAGE_MEMORY, release_process, p);

    const char *program = find_program(s, command[0]);
    pid_t parent = getpid();
    p->pid = fork();
    require(p->pid >= 0);
    if (p->pid == 0) {
        if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
            dup2(input, STDIN_FILENO) >= 0 && dup2(p->out.file, STDOUT_FILENO) >= 0 &&
            dup2(p->err.file, STDERR_FILENO) >= 0) {
            signal(SIGINT, SIG_DFL); /* a shell starts background jobs with it ignored */
            execvp(program, (char *const *)command);
        }
        _exit(127);
    }
    setpgid(p->pid, p->pid); /* in both, as either may run first */
    close(input);
    site_defer(s, STAGE_PROCESSES, end_process, p);
    site_defer(s, STAGE_REPORT, report_process, p);
    return p;
}

outcome process_run(site *s, const char *input, const char *const *command) {
    int file = memory_file();
    if (input) require(write(file, input, strlen(input)) == (ssize_t)strlen(input));
    require(lseek(file, 0, SEEK_SET) == 0);
    process *p = spawn(s, command, file);
    int status = process_wait(p);
    return (outcome){status, site_format(s, "%s", process_out(p)),
                     site_format(s, "%s", process_err(p))};
}

/* The input is a socket, because writing to a dead process's pipe would raise SIGPIPE. */
process *process_start(site *s, const char *const *command) {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    process *p = spawn(s, command, ends[0]);
    p->input = ends[1];
    return p;
}

void process_write(process *p, const char *text) {
    size_t length = strlen(text);
    if (send(p->input, text, length, MSG_NOSIGNAL) != (ssize_t)length) {
        FAIL("%s takes no input", p->title);
    }
}

void process_close_input(process *p) {
    if (p->input >= 0) close(p->input);
    p->input = -1;
}

static void await_text(process *p, capture *stream, const char *text) {
    for (int64_t deadline = now_ms() + PATIENCE_MS;; pause_ms(2)) {
        bool running = process_running(p);
        if (strstr(capture_read(stream), text)) return;
        if (!running) FAIL("%s ended with %d before it printed \"%s\"", p->title, p->status, text);
        if (now_ms() > deadline) FAIL("%s did not print \"%s\"", p->title, text);
    }
}

void process_await_out(process *p, const char *text) {
    await_text(p, &p->out, text);
}

void process_await_err(process *p, const char *text) {
    await_text(p, &p->err, text);
}

void process_await_ready(process *p) {
    process_await_err(p, "ready\n");
    /* Unless it is the first line, that may have been the end of another word. */
    if (strncmp(process_err(p), "ready\n", 6) != 0) process_await_err(p, "\nready\n");
}

const char *process_endpoint(process *p) {
    static const char prefix[] = "listening on ";
    process_await_ready(p);
    const char *line = strstr(process_err(p), prefix);
    require(line);
    const char *endpoint = line + strlen(prefix);
    return site_format(p->site, "%.*s", (int)strcspn(endpoint, " \n"), endpoint);
}

pid_t process_pid(const process *p) {
    return p->pid;
}

int64_t process_cpu_ms(const process *p) {
    clockid_t clock = 0;
    struct timespec used;
    require(clock_getcpuclockid(p->pid, &clock) == 0 && clock_gettime(clock, &used) == 0);
    return (int64_t)used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

void process_signal(process *p, int signal_number) {
    if (!process_running(p)) FAIL("%s has ended with %d", p->title, p->status);
    require(kill(p->pid, signal_number) == 0);
}

void process_freeze(process *p) {
    siginfo_t info = {0};
    process_signal(p, SIGSTOP);
    require(waitid(P_PID, (id_t)p->pid, &info, WSTOPPED | WEXITED | WNOWAIT) == 0);
    require(info.si_code == CLD_STOPPED);
}

void process_thaw(process *p) {
    process_signal(p, SIGCONT);
}

int process_wait(process *p) {
    if (!ends_in_time(p)) FAIL("%s does not end", p->title);
    p->waited_for = true;
    return p->status;
}

int process_stop(process *p) {
    process_signal(p, SIGTERM);
    return process_wait(p);
}

void process_kill(process *p) {
    if (p->waited_for) return;
    process_signal(p, SIGKILL);
    assert_int_equal(process_wait(p), 128 + SIGKILL);
}

void process_expect_clean_stop(process *p) {
    p->must_stop_cleanly = true;
}
