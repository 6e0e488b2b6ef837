/* The child processes of one run, with the temporary folder that holds their data and output.
 * Children are stopped by pid when the supervisor closes, and killed by the kernel if the benchmark
 * dies first. For a process with one thread. */
#ifndef BENCH_HARNESS_SUPERVISOR_H
#define BENCH_HARNESS_SUPERVISOR_H

#include <limits.h>
#include <sys/types.h>

#include "base/status.h"

enum { MAX_CHILDREN = 1100 };

typedef enum role { ROLE_SERVER, ROLE_SUPPLIER, ROLE_CONSUMER, ROLE_COUNT } role;

typedef struct process {
    char name[32];
    role role;
    pid_t pid; /* 0 once it has ended and been reaped */
} process;

typedef struct supervisor {
    char folder[PATH_MAX / 2];
    int64_t deadline; /* on the steady clock, for every wait */
    process members[MAX_CHILDREN];
    size_t count;
} supervisor;

/* From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE make supervisor_check fail with NCS_INTERRUPTED.
 */
void supervisor_catch_signals(void);

ncs_status supervisor_open(supervisor *children, int64_t timeout);

/* Writes a file into the folder, and gives its path. */
ncs_status supervisor_write_file(const supervisor *children, const char *name, const char *text,
                                 char path[PATH_MAX]);

/* Starts a server. A bare program name is looked for in $PATH and then in /usr/sbin. */
ncs_status supervisor_exec(supervisor *children, const char *name, const char *const *arguments,
                           process **child);

/* Starts a child that calls `work` and ends, printing the error if there is one. */
ncs_status supervisor_fork(supervisor *children, const char *name, role part,
                           ncs_status (*work)(void *argument), void *argument);

/* Waits until the child has printed a whole line with `marker`. `word`, unless NULL, gets the word
 * that follows. */
ncs_status supervisor_await_output(supervisor *children, const process *child, const char *marker,
                                   char *word, size_t capacity);

/* Fails if a child has ended, the deadline has passed or a signal has come. */
ncs_status supervisor_check(supervisor *children);

/* The nanoseconds of CPU, user and system, that each role has used so far. */
ncs_status supervisor_cpu_time(const supervisor *children, int64_t used[ROLE_COUNT]);

/* The same for one child. */
ncs_status supervisor_child_cpu_time(const process *child, int64_t *used);

/* Waits for the suppliers and consumers to end by themselves, and fails unless all succeed. */
ncs_status supervisor_join_workers(supervisor *children);

/* Copies the end of each child's output to standard error. */
void supervisor_show_output(const supervisor *children);

/* Ends a child with SIGKILL, and waits until it is gone. */
void supervisor_kill(process *child);

/* Stops the children, the newest first, and removes the folder. */
void supervisor_close(supervisor *children);

#endif
