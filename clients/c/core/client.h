/* The client inside the library: the parts that it is made of, and short ways to reach them.
 *
 * Each part is owned by the file that declares it, which states its invariants, and knows only the
 * parts above it in the struct. sync.h has the rule for the lock, and open.c puts the parts
 * together and takes them apart. */
#ifndef CLIENT_CORE_CLIENT_H
#define CLIENT_CORE_CLIENT_H

#include <ncs.h>

#include "base/table.h"
#include "clients/c/core/callbacks.h"
#include "clients/c/core/connection.h"
#include "clients/c/core/io_loop.h"
#include "clients/c/core/io_thread.h"
#include "clients/c/core/local_broker.h"
#include "clients/c/core/naming_daemons.h"
#include "clients/c/core/naming_watch.h"
#include "clients/c/core/sync.h"

struct ncs_client {
    /* The user's options. They are fixed once it is open, and so need no lock. */
    char *name;
    int timeout_ms, wait_ms;
    bool reconnect;
    int64_t idle, check_interval;
    logger log; /* for use without the lock; with it, use client_log */

    client_sync sync;
    io_loop loop;
    callback_queue callbacks;
    naming_daemons naming; /* connection.c and naming_query.c record what they see of each */
    local_broker *broker;  /* NULL unless it was opened on "local:" */
    connection_set connections;
    naming_watch watches[MAX_NAMING_DAEMONS]; /* in the order of `naming` */
    io_thread io;

    /* Owned by attachment.c. It holds every supplier and consumer from its opening until its memory
     * is freed, by a handle that is never 0. */
    table attachments;
    uint32_t last_handle;

    /* Owned by open.c. Once closing has begun, no supplier or consumer opens. */
    struct {
        bool begun;
        int64_t since;       /* when the present stage began: the consumers', or the suppliers' */
        unsigned interrupts; /* the client's count when closing began */
    } closing;
};

/* The lock */

/* The lock alone, for a thread that already holds a reference. */
static inline void client_lock(ncs_client *self) {
    pthread_mutex_lock(&self->sync.lock);
}

static inline void client_unlock(ncs_client *self) {
    pthread_mutex_unlock(&self->sync.lock);
}

/* Take the lock with a reference, and give both up. The last to leave frees the client. */
static inline void client_enter(ncs_client *self) {
    client_lock(self);
    self->sync.references++;
}

static inline void client_leave(ncs_client *self) {
    sync_leave(&self->sync);
}

/* Waiting; see sync.h */

/* The deadline of a call that begins now. It needs no lock. */
call_deadline client_deadline(ncs_client *self, int timeout_ms);

/* The same for closing a supplier or consumer. When the whole client closes, they all wait from the
 * same moment, so that many take no longer than one. */
call_deadline client_closing_deadline(ncs_client *self, int timeout_ms);

static inline ncs_status client_wait(ncs_client *self, const call_deadline *deadline) {
    return sync_wait(&self->sync, deadline);
}

static inline ncs_status client_wait_on(ncs_client *self, pthread_cond_t *condition,
                                        const call_deadline *deadline) {
    return sync_wait_on(&self->sync, condition, deadline);
}

static inline void client_broadcast(ncs_client *self) {
    sync_broadcast(&self->sync);
}

/* Threads; see sync.h */

static inline ncs_status client_thread_start(ncs_client *self, client_thread *one,
                                             void *(*run)(void *), void *argument) {
    return sync_start_thread(&self->sync, one, run, argument);
}

static inline void client_thread_end(ncs_client *self) {
    sync_end_thread(&self->sync);
}

static inline ncs_status client_thread_join(ncs_client *self, client_thread *one,
                                            const call_deadline *deadline) {
    return sync_join_thread(&self->sync, one, deadline);
}

/* Timers, which fire on the I/O thread with the lock held */

static inline void client_set_timer(ncs_client *self, timer *one, int64_t at) {
    io_loop_set_timer(&self->loop, one, at);
}

static inline void client_cancel_timer(ncs_client *self, timer *one) {
    timer_cancel(&self->loop.timers, one);
}

/* Logs a line from the callback thread: client_log(client, level, format, ...). */
#define client_log(client, ...) callbacks_log(&(client)->callbacks, __VA_ARGS__)

/* The arguments of public calls. These need no lock. */

/* Copies a user's options struct, which may be NULL, older or newer, into a zeroed one of ours. */
ncs_status options_read(void *ours, size_t size, const void *theirs);

/* The reverse, for a struct of results whose size the user has set. */
ncs_status options_write(void *theirs, const void *ours, size_t size);

#define REQUIRE(argument)                                                                          \
    do {                                                                                           \
        if (!(argument)) return fail(NCS_INVALID, "%s: %s is NULL", __func__, #argument);          \
    } while (0)

#endif
