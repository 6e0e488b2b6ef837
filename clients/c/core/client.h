/* The client inside the library.
 *
 * One lock guards the client and everything it owns. It is never held while waiting or while a
 * user's code runs, and all functions in this folder expect it held unless they say otherwise. */
#ifndef CLIENT_CLIENT_H
#define CLIENT_CLIENT_H

#include <ncs.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/list.h"
#include "base/log.h"
#include "base/table.h"
#include "base/thread.h"
#include "base/timer.h"

typedef struct attachment attachment;
typedef struct transport transport;

/* A thread of the library. It holds a reference to the client while it runs. */
typedef struct client_thread {
    pthread_t thread;
    bool started, ended;
} client_thread;

/* One of the naming daemons. What is known of it outlasts any connection to it. */
typedef struct naming_daemon {
    char *endpoint;
    int64_t silent_since; /* when it was first asked since it was last heard, or 0 */
    failure trouble;      /* why a connection last failed; NCS_OK once it has answered since */
    bool complained;      /* of its key, since it was last heard */
} naming_daemon;

struct ncs_client {
    struct {
        pthread_mutex_t lock;
        pthread_cond_t changed; /* anything that a call may be waiting for */
        size_t references;      /* the user's, each thread's, and each call's under way */
    } sync;
    bool closing, stopped;
    int64_t closing_since; /* when the present stage of closing began */
    unsigned closing_interrupts;

    char *naming, *name;
    naming_daemon *daemons; /* those that `naming` lists */
    size_t daemon_count;
    int timeout_ms, wait_ms;
    bool reconnect;
    int64_t idle, check_interval;
    logger log; /* for use without the lock; with it, use client_log */

    const transport *transport;
    void *context; /* the transport's */
    list connections;
    uint32_t last_request, last_handle;
    table attachments; /* by handle */
    timers timers;

    client_thread io_thread;
    int epoll_fd, sockets_fd, wake_fd;
    int64_t io_asleep_until; /* 0 while it is awake, or is being woken */
    atomic_uint interrupts;

    uint32_t last_served;       /* the handle of the last delivery */
    const attachment *stand_in; /* whose thread reads the sockets, if not the I/O thread's */
    bool stand_in_asleep, stand_in_recalled;
    int recall_fd;

    client_thread notifier;
    pthread_cond_t notice_added;
    list notices;
    size_t notice_count;
    uint64_t dropped_lines; /* of the log, since it was last told of any */
    timer notifier_retry;
    bool notifier_stopping;
};

/* Take the lock with a reference, and give both up. The last to leave frees the client. */
static inline void client_enter(ncs_client *self) {
    pthread_mutex_lock(&self->sync.lock);
    self->sync.references++;
}

void client_leave(ncs_client *self);

/* The lock alone, for a thread that already holds a reference. */
static inline void client_lock(ncs_client *self) {
    pthread_mutex_lock(&self->sync.lock);
}

static inline void client_unlock(ncs_client *self) {
    pthread_mutex_unlock(&self->sync.lock);
}

/* The client's timers fire on the I/O thread, under the lock. */
void client_set_timer(ncs_client *self, timer *one, int64_t at);

static inline void client_cancel_timer(ncs_client *self, timer *one) {
    timer_cancel(&self->timers, one);
}

static inline void client_broadcast(ncs_client *self) {
    pthread_cond_broadcast(&self->sync.changed);
}

/* One call's patience. */
typedef struct call_deadline {
    int64_t at;
    int timeout_ms;
    unsigned interrupts;
} call_deadline;

call_deadline client_deadline(ncs_client *self, int timeout_ms);

/* The same for closing a supplier or consumer. When the whole client closes, they all wait from the
 * same moment, so that many take no longer than one. */
call_deadline client_closing_deadline(ncs_client *self, int timeout_ms);

/* Sleeps until something changes. Otherwise NCS_TIMEOUT, NCS_INTERRUPTED or NCS_CLOSED; the last
 * error after a timeout is "within 5s", for the caller to complete. */
ncs_status client_wait_on(ncs_client *self, pthread_cond_t *condition,
                          const call_deadline *deadline);

static inline ncs_status client_wait(ncs_client *self, const call_deadline *deadline) {
    return client_wait_on(self, &self->sync.changed, deadline);
}

ncs_status client_thread_start(ncs_client *self, client_thread *one, void *(*run)(void *),
                               void *argument);

/* A thread's last act, after setting its `ended`. It gives up the lock. */
void client_thread_end(ncs_client *self);

bool client_thread_is_current(const client_thread *one);

/* Waits for a thread that has been told to end, or else leaves it to end by itself. */
ncs_status client_thread_join(ncs_client *self, client_thread *one, const call_deadline *deadline);

/* Copies a user's options struct, which may be NULL, older or newer, into a zeroed one of ours.
 * These need no lock. */
ncs_status options_read(void *ours, size_t size, const void *theirs);

/* The reverse, for a struct of results whose size the user has set. */
ncs_status options_write(void *theirs, const void *ours, size_t size);

#define REQUIRE(argument)                                                                          \
    do {                                                                                           \
        if (!(argument)) return fail(NCS_INVALID, "%s: %s is NULL", __func__, #argument);          \
    } while (0)

#endif
