/* A program that the soak starts again and again. Unlike the harness's processes, one that has
 * ended leaves nothing behind, and its output goes line by line to the journal. */
#ifndef TESTS_SOAK_CHILD_H
#define TESTS_SOAK_CHILD_H

#include "tests/system/site.h"

#include <sys/types.h>

typedef struct child_stream {
    int descriptor; /* -1 once it has ended */
    size_t size;
    char text[8192];
} child_stream;

typedef struct child {
    const char *name;
    void (*on_line)(struct child *self, const char *line); /* of standard output; may be NULL */
    void (*on_log)(struct child *self, const char *line);  /* of standard error; may be NULL */
    const char *environment[3]; /* NAME=VALUE for its next start, or NULL */
    pid_t pid;                  /* 0 unless it runs */
    bool frozen;
    bool ready; /* it has printed that word */
    int input;
    child_stream streams[2];
} child;

/* Once for each child, which is then killed with the site. */
void child_adopt(site *s, child *self);

/* The first word is a path below $NCS_BUILD. */
void child_start(child *self, const char *const *command);
void child_send(child *self, const char *line);
void child_freeze(child *self, bool frozen);

/* Signals it, or closes its input if the signal is 0, and reads its output to the end. It is a
 * fault if it had died, or does not stop cleanly when it may. */
void child_end(child *self, int signal_number);

/* For one that ends by itself: calls `wait` until it has, and gives its exit status. */
int child_finish(child *self, void (*wait)(void));

/* Whether it has closed its output without child_end. */
bool child_died(const child *self);

/* Reads what any child has written, waiting at most that long for the first of it. */
void children_read(int timeout_ms);

/* How long anything may take that must happen, however loaded the machine is. */
enum { SOAK_PATIENCE_MS = 60000 };

/* Calls `wait` until the condition holds. The run fails if that takes longer. */
#define SOAK_AWAIT(wait, condition)                                                                \
    for (int64_t wait_deadline = now_ms() + SOAK_PATIENCE_MS; !(condition); (wait)())              \
    (now_ms() > wait_deadline ? FAIL("gave up waiting until %s", #condition) : (void)0)

#endif
