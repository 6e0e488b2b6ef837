/* A function that runs beside the test, on a thread of its own. It must not assert, and its
 * argument must last until the teardown: take it from site_alloc, not from the stack. */
#ifndef TESTS_SYSTEM_TASK_H
#define TESTS_SYSTEM_TASK_H

#include "tests/system/site.h"

typedef struct task task;

task *task_start(site *s, ncs_status (*function)(void *), void *argument);
bool task_done(task *t);

/* Waits for the function, and fails unless it gave `status`. Returns its ncs_last_error(). */
const char *task_expect(task *t, ncs_status status);

#endif
