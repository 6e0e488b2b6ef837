/* Starting threads and waiting on the steady clock. */
#include "base/thread.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

ncs_status thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    /* A fault in a handler must still reach the program's crash reporter. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    for (size_t i = 0; i < COUNT_OF(faults); i++) sigdelset(&all, faults[i]);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? fail(NCS_SYSTEM, "cannot start a thread: %s", strerror(error)) : NCS_OK;
}

void steady_cond_init(pthread_cond_t *condition) {
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &steady);
    pthread_condattr_destroy(&steady);
}

int64_t deadline_after(int timeout_ms) {
    return timeout_ms == NCS_FOREVER ? NEVER : clock_steady() + MAX(timeout_ms, 0) * MILLISECOND;
}

bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline) {
    if (clock_steady() >= deadline) return false;
    struct timespec until = {deadline / SECOND, deadline % SECOND};
    if (deadline == NEVER)
        pthread_cond_wait(condition, lock);
    else
        pthread_cond_timedwait(condition, lock, &until);
    return true;
}
