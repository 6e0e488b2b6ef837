/* The child processes of one run, with the temporary folder that holds their data and output.
 * Children are stopped by pid when the crew closes, and killed by the kernel if the benchmark dies
 * first. For a process with one thread. */
#ifndef BENCH_HARNESS_SUPERVISOR_H
#define BENCH_HARNESS_SUPERVISOR_H

#include <limits.h>
#include <sys/types.h>

#include "base/status.h"

enum { CREW_MAX = 1100 };

typedef enum role { ROLE_SERVER, ROLE_SUPPLIER, ROLE_CONSUMER, ROLE_COUNT } role;

typedef struct process {
    char name[32];
    role role;
    pid_t pid; /* 0 once it has ended and been reaped */
} process;

typedef struct crew {
    char folder[PATH_MAX / 2];
    int64_t deadline; /* on the steady clock, for every wait */
    process members[CREW_MAX];
    size_t count;
} crew;

/* From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE make crew_check fail with NCS_INTERRUPTED. */
void crew_catch_signals(void);

ncs_status crew_open(crew *team, int64_t timeout);

/* Writes a file into the folder, and gives its path. */
ncs_status crew_write_file(const crew *team, const char *name, const char *text,
                           char path[PATH_MAX]);

/* Starts a server. A bare program name is looked for in $PATH and then in /usr/sbin. */
ncs_status crew_exec(crew *team, const char *name, const char *const *arguments, process **child);

/* Starts a child that calls `work` and ends, printing the error if there is one. */
ncs_status crew_fork(crew *team, const char *name, role part, ncs_status (*work)(void *argument),
                     void *argument);

/* Waits until the child has printed a whole line with `marker`. `word`, unless NULL, gets the word
 * that follows. */
ncs_status crew_await_output(crew *team, const process *child, const char *marker, char *word,
                             size_t capacity);

/* Fails if a child has ended, the deadline has passed or a signal has come. */
ncs_status crew_check(crew *team);

/* The nanoseconds of CPU, user and system, that each role has used so far. */
ncs_status crew_cpu_time(const crew *team, int64_t used[ROLE_COUNT]);

/* The same for one child. */
ncs_status crew_child_cpu_time(const process *child, int64_t *used);

/* Waits for the suppliers and consumers to end by themselves, and fails unless all succeed. */
ncs_status crew_join_workers(crew *team);

/* Copies the end of each child's output to standard error. */
void crew_show_output(const crew *team);

/* Ends a child with SIGKILL, and waits until it is gone. */
void crew_kill(process *child);

/* Stops the children, the newest first, and removes the folder. */
void crew_close(crew *team);

#endif
