/* A client's lock, how its calls wait, and how a wait is interrupted. */
#include "clients/c/core/sync.h"

#include <ncs/binding.h>

#include "base/macros.h"
#include "base/units.h"

void sync_init(client_sync *self, void (*destroy)(client_sync *self)) {
    *self = (client_sync){.destroy = destroy};
    steady_cond_init(&self->changed);
    pthread_mutex_init(&self->lock, NULL);
}

void sync_free(client_sync *self) {
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
}

void sync_leave(client_sync *self) {
    bool last = --self->references == 0;
    pthread_mutex_unlock(&self->lock);
    if (last) self->destroy(self);
}

/* Waiting */

/* A binding may give its thread a check for interrupts, which a waiting call runs this often. */
#define CHECK_INTERVAL (50 * MILLISECOND)

static _Thread_local struct {
    bool (*check)(void *user);
    void *user;
    int64_t due;
    bool fired; /* in the present call */
} interrupt;

void ncs_thread_set_interrupt_check(bool (*check)(void *user), void *user) {
    interrupt.check = check;
    interrupt.user = user;
    interrupt.fired = false;
}

bool sync_has_interrupt_check(void) {
    return interrupt.check != NULL;
}

call_deadline call_deadline_from(int64_t start, int timeout_ms, unsigned interrupts) {
    interrupt.fired = false;
    if (timeout_ms == NCS_FOREVER) return (call_deadline){NEVER, NCS_FOREVER, interrupts, NULL};
    return (call_deadline){start + MAX(timeout_ms, 0) * MILLISECOND, MAX(timeout_ms, 0), interrupts,
                           NULL};
}

/* The check's result is acted on only by the next wait. So the caller always looks at its condition
 * again after the lock was given up. */
static void wait_checking(client_sync *self, pthread_cond_t *condition, int64_t deadline) {
    int64_t now = clock_steady();
    if (now > interrupt.due + CHECK_INTERVAL) interrupt.due = now + CHECK_INTERVAL;
    if (wait_until(condition, &self->lock, MIN(deadline, interrupt.due))) return;
    interrupt.due = now + CHECK_INTERVAL;
    pthread_mutex_unlock(&self->lock);
    bool fired = interrupt.check(interrupt.user);
    pthread_mutex_lock(&self->lock);
    interrupt.fired = fired;
}

ncs_status sync_wait_on(client_sync *self, pthread_cond_t *condition,
                        const call_deadline *deadline) {
    if (self->stopped) return fail(NCS_CLOSED, "the client was closed");
    if (atomic_load(&self->interrupts) != deadline->interrupts || interrupt.fired)
        return fail(NCS_INTERRUPTED, "the call was interrupted");
    int64_t at = deadline->at;
    if (deadline->last_progress)
        at = MAX(at, *deadline->last_progress + deadline->timeout_ms * MILLISECOND);
    if (clock_steady() >= at)
        return fail(NCS_TIMEOUT, "within %s",
                    deadline->timeout_ms ? format_duration(deadline->timeout_ms * MILLISECOND).text
                                         : "0ms");
    if (interrupt.check)
        wait_checking(self, condition, at);
    else
        wait_until(condition, &self->lock, at);
    return NCS_OK;
}

/* Threads */

ncs_status sync_start_thread(client_sync *self, client_thread *one, void *(*run)(void *),
                             void *argument) {
    ncs_status status = thread_start(&one->thread, run, argument);
    if (status) return status;
    one->started = true;
    self->references++;
    return NCS_OK;
}

void sync_end_thread(client_sync *self) {
    sync_broadcast(self);
    sync_leave(self);
}

bool client_thread_is_current(const client_thread *one) {
    return one->started && !one->ended && pthread_equal(one->thread, pthread_self());
}

ncs_status sync_join_thread(client_sync *self, client_thread *one, const call_deadline *deadline) {
    if (!one->started) return NCS_OK;
    ncs_status status = NCS_OK;
    while (!one->ended && !client_thread_is_current(one) && !status)
        status = sync_wait(self, deadline);
    if (one->ended)
        pthread_join(one->thread, NULL);
    else
        pthread_detach(one->thread);
    return one->ended ? NCS_OK : status;
}
