/* A daemon run as a child, whose standard error passes through this process. */
#ifndef CLI_SUPPORT_CHILD_DAEMON_H
#define CLI_SUPPORT_CHILD_DAEMON_H

#include <sys/types.h>

#include "clients/cli/support/lines.h"

/* Start from its name and program. */
typedef struct child_daemon {
    const char *name; /* in messages */
    const char *program;
    const char *command; /* the program's first argument, or NULL */
    pid_t pid;           /* 0 unless it is running */
    lines output;        /* poll its descriptor while it is running */
    char endpoint[256];  /* the first on which it listens */
    bool started, ready;
    int outcome; /* as waitpid gives it, once it has ended */
} child_daemon;

/* Runs the program from beside this executable, or else from PATH. It gets SIGTERM if this process
 * dies. `arguments` begins with the program and ends with NULL. Call this before any thread starts.
 */
ncs_status daemon_start(child_daemon *child, const char *const *arguments);

/* Passes on what it has written, noting its endpoint, its readiness and its end. Its own "ready"
 * is held back, so that the word keeps one meaning for whoever reads our standard error. */
void daemon_relay(child_daemon *child);

/* Sends SIGTERM and waits, then kills it if it will not end. Does nothing unless it is running. */
void daemon_stop(child_daemon *child);

#endif
