/* How a client's calls wait, and how a wait is interrupted. */
#include <ncs/binding.h>

#include "base/units.h"
#include "clients/c/core/client.h"
#include "clients/c/core/io_thread.h"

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

void ncs_client_interrupt(ncs_client *client) {
    if (!client) return;
    atomic_fetch_add(&client->interrupts, 1);
    io_signal(client);
}

static call_deadline waiter_from(int64_t start, int timeout_ms, unsigned interrupts) {
    interrupt.fired = false;
    if (timeout_ms == NCS_FOREVER) return (call_deadline){NEVER, NCS_FOREVER, interrupts};
    return (call_deadline){start + MAX(timeout_ms, 0) * MILLISECOND, MAX(timeout_ms, 0),
                           interrupts};
}

call_deadline client_deadline(ncs_client *self, int timeout_ms) {
    return waiter_from(clock_steady(), timeout_ms, atomic_load(&self->interrupts));
}

call_deadline client_closing_deadline(ncs_client *self, int timeout_ms) {
    if (!self->closing) return client_deadline(self, timeout_ms);
    return waiter_from(self->closing_since, timeout_ms, self->closing_interrupts);
}

/* The check's verdict is acted on by the next wait, so a caller always looks at its condition after
 * the lock was given up. */
static void wait_checking(ncs_client *self, pthread_cond_t *condition, int64_t deadline) {
    int64_t now = clock_steady();
    if (now > interrupt.due + CHECK_INTERVAL) interrupt.due = now + CHECK_INTERVAL;
    if (wait_until(condition, &self->sync.lock, MIN(deadline, interrupt.due))) return;
    interrupt.due = now + CHECK_INTERVAL;
    pthread_mutex_unlock(&self->sync.lock);
    bool fired = interrupt.check(interrupt.user);
    pthread_mutex_lock(&self->sync.lock);
    interrupt.fired = fired;
}

ncs_status client_wait_on(ncs_client *self, pthread_cond_t *condition,
                          const call_deadline *deadline) {
    if (self->stopped) return fail(NCS_CLOSED, "the client was closed");
    if (atomic_load(&self->interrupts) != deadline->interrupts || interrupt.fired)
        return fail(NCS_INTERRUPTED, "the call was interrupted");
    if (clock_steady() >= deadline->at)
        return fail(NCS_TIMEOUT, "within %s",
                    deadline->timeout_ms ? format_duration(deadline->timeout_ms * MILLISECOND).text
                                         : "0ms");
    if (interrupt.check)
        wait_checking(self, condition, deadline->at);
    else
        wait_until(condition, &self->sync.lock, deadline->at);
    return NCS_OK;
}
