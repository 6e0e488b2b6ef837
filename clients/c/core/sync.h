/* A client's one lock, and what depends on it: the count of references, waiting with a deadline,
 * and the library's threads.
 *
 * The lock guards the client and everything that it owns. It is never held while a thread waits or
 * while a user's code runs. Every function of libncs expects it held unless it says otherwise. */
#ifndef CLIENT_CORE_SYNC_H
#define CLIENT_CORE_SYNC_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/thread.h"

typedef struct client_sync {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* broadcast for anything that a call may be waiting for */
    size_t references;      /* the user's, each thread's, and each call's under way */
    bool stopped;           /* once set it stays set, and every wait fails */
    atomic_uint interrupts; /* how often ncs_client_interrupt was called; needs no lock */
    /* Frees the client after its last reference. It is called without the lock. */
    void (*destroy)(struct client_sync *self);
} client_sync;

/* Neither needs the lock. */
void sync_init(client_sync *self, void (*destroy)(client_sync *self));
void sync_free(client_sync *self);

/* Gives up a reference and the lock. */
void sync_leave(client_sync *self);

static inline void sync_broadcast(client_sync *self) {
    pthread_cond_broadcast(&self->changed);
}

/* Waiting */

/* How long one public call may wait, however many waits it makes. */
typedef struct call_deadline {
    int64_t at;
    int timeout_ms;      /* for the error's text */
    unsigned interrupts; /* the client's count when the call began */
    /* Optional: when a piece of what the call waits for last arrived. The timeout starts again from
     * then, so that it does not cut off a large message on a slow link. */
    const int64_t *last_progress;
} call_deadline;

/* The deadline of a call on this thread that began at `start`. */
call_deadline call_deadline_from(int64_t start, int timeout_ms, unsigned interrupts);

/* Sleeps until `condition` may have been signalled. Fails at once with NCS_TIMEOUT, NCS_INTERRUPTED
 * or NCS_CLOSED. The last error after a timeout is "within 5s", for the caller to complete. */
ncs_status sync_wait_on(client_sync *self, pthread_cond_t *condition,
                        const call_deadline *deadline);

static inline ncs_status sync_wait(client_sync *self, const call_deadline *deadline) {
    return sync_wait_on(self, &self->changed, deadline);
}

/* Whether this thread has a binding's check for interrupts, which only those waits run. */
bool sync_has_interrupt_check(void);

/* Threads */

/* A thread of the library. It holds a reference to the client while it runs. */
typedef struct client_thread {
    pthread_t thread;
    bool started, ended;
} client_thread;

ncs_status sync_start_thread(client_sync *self, client_thread *one, void *(*run)(void *),
                             void *argument);

/* A thread's last act, after setting its `ended`. It gives up the lock. */
void sync_end_thread(client_sync *self);

/* Waits for a thread that has been told to end. After the deadline, or if that is the calling
 * thread, it is left to end by itself. */
ncs_status sync_join_thread(client_sync *self, client_thread *one, const call_deadline *deadline);

bool client_thread_is_current(const client_thread *one);

#endif
