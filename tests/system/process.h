/* Programs that a test runs. Their output is captured, and shown if the test fails. None outlives
 * its site, nor the test program.
 *
 * A command's first word is looked for in $NCS_BUILD/bin, and then as a shell would. */
#ifndef TESTS_SYSTEM_PROCESS_H
#define TESTS_SYSTEM_PROCESS_H

#include "tests/system/site.h"

#include <signal.h>
#include <sys/types.h>

/* The running test program, for a test whose other processes are roles of itself. */
#define THIS_PROGRAM "/proc/self/exe"

/* The texts belong to the site. */
typedef struct outcome {
    int status; /* the exit status, or 128 plus the signal that ended it */
    const char *out;
    const char *err;
} outcome;

/* Runs a command to its end. `input` may be NULL. */
outcome process_run(site *s, const char *input, const char *const *command);

/* Starts a command in the background, with its standard input open. */
process *process_start(site *s, const char *const *command);

void process_write(process *p, const char *text);
void process_close_input(process *p);

/* All that it has written so far, valid until the next call for that stream. */
const char *process_out(process *p);
const char *process_err(process *p);

/* Each waits for the text, and fails at once if the process ends without it. */
void process_await_out(process *p, const char *text);
void process_await_err(process *p, const char *text);

/* Waits for the line "ready" on standard error. */
void process_await_ready(process *p);

/* The endpoint in its "listening on" line. */
const char *process_endpoint(process *p);

pid_t process_pid(const process *p);
bool process_running(process *p);
int64_t process_cpu_ms(const process *p);
void process_signal(process *p, int signal_number);

/* SIGSTOP, returning once it has stopped; and SIGCONT. */
void process_freeze(process *p);
void process_thaw(process *p);

/* Waits for its end, and returns the status as in an outcome. */
int process_wait(process *p);

/* SIGTERM, then the same. */
int process_stop(process *p);

/* SIGKILL, returning once it is gone. It fails if the process had died without the test's
 * knowledge, and does nothing to one that was waited for. */
void process_kill(process *p);

/* Unless the test waits for it, it must last until the teardown and then exit with 0 on SIGTERM.
 * That is how a sanitizer's report in a daemon fails the test. */
void process_expect_clean_stop(process *p);

#endif
