/* A function that runs beside the test. */
#include "tests/system/task.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

struct task {
    pthread_t thread;
    ncs_status (*function)(void *);
    void *argument;
    ncs_status status;
    char error[1024];
    atomic_bool done;
};

static void *run_task(void *object) {
    task *t = object;
    t->status = t->function(t->argument);
    if (t->status != NCS_OK) snprintf(t->error, sizeof t->error, "%s", ncs_last_error());
    t->done = true;
    return NULL;
}

static bool join_task(void *object) {
    task *t = object;
    return pthread_join(t->thread, NULL) == 0;
}

task *task_start(site *s, ncs_status (*function)(void *), void *argument) {
    task *t = site_alloc(s, sizeof *t);
    t->function = function;
    t->argument = argument;
    require(pthread_create(&t->thread, NULL, run_task, t) == 0);
    site_defer(s, STAGE_THREADS, join_task, t);
    return t;
}

bool task_done(task *t) {
    return t->done;
}

const char *task_expect(task *t, ncs_status status) {
    WAIT_UNTIL(task_done(t));
    if (t->status != status) {
        FAIL("a task gave %s, not %s: %s", ncs_status_name(t->status), ncs_status_name(status),
             t->error);
    }
    return t->error;
}
