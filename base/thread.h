/* Starting threads and waiting on the steady clock. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>

#include "base/status.h"

/* Starts a thread with signals blocked, so that they go to the program's own threads. */
ncs_status thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* For wait_until. */
void steady_cond_init(pthread_cond_t *condition);

/* The deadline of a public timeout that starts now. */
int64_t deadline_after(int timeout_ms);

/* False, without waiting, once the deadline has passed. */
bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline);

#endif
