/* A client's callback thread, which runs the user's state and fate callbacks and the log sink.
 *
 * What happens under the lock is queued here and run in order without it, so a slow callback holds
 * up no traffic. The thread starts with the first supplier or consumer that has a callback, or with
 * the first log line. */
#ifndef CLIENT_CORE_CALLBACKS_H
#define CLIENT_CORE_CALLBACKS_H

#include "base/list.h"
#include "base/log.h"
#include "clients/c/core/io_loop.h"
#include "clients/c/core/sync.h"

/* What the queue keeps for each supplier or consumer. That must not be freed while `queued` is
 * above 0. Start from zeros. */
typedef struct callback_source {
    size_t queued;                                    /* with the one that is running */
    struct callback *last;                            /* until it starts to run */
    struct callback_reserve *reserve;                 /* NULL before callbacks_prepare */
    void (*on_drained)(struct callback_source *self); /* `queued` has fallen to 0 */
} callback_source;

/* One call of a user's function, with its arguments. */
typedef struct callback {
    list in_queue;
    void (*run)(const struct callback *self); /* called without the lock */
    callback_source *source;                  /* NULL for a log line */
    void *about;                              /* the attachment, or for a log line the logger */
    int code;                                 /* a state, a fate or a log level */
    uint64_t first, count;                    /* a run of events, if `count` is not 0 */
    char *text;
} callback;

/* Invariants: callbacks run one at a time, in the order in which they were posted. Until the thread
 * has started, only log lines are queued. Nothing is queued once `stopping` is set. */
typedef struct callback_queue {
    client_sync *sync;
    io_loop *loop;
    const logger *log;
    client_thread thread;
    pthread_cond_t added;
    list queue;
    size_t count;
    uint64_t dropped_lines; /* since the log was last told of any */
    timer start_retry;
    bool stopping;
} callback_queue;

/* Neither needs the lock. Freeing discards what is queued. */
void callbacks_init(callback_queue *self, client_sync *sync, io_loop *loop, const logger *log);
void callbacks_free(callback_queue *self);

/* Starts the thread, unless it runs. */
ncs_status callbacks_start(callback_queue *self);

/* Runs what is queued, and ends the thread. */
void callbacks_stop(callback_queue *self, const call_deadline *deadline);

/* Must come before a source's first callback. It starts the thread, and allocates the source's
 * `reserve`, which its owner frees. */
ncs_status callbacks_prepare(callback_queue *self, callback_source *source,
                             void (*on_drained)(callback_source *source));

/* Queues a copy of `draft`. A run of events that continues the source's last callback is merged
 * into that. When out of memory it uses the source's one spare, and returns false if that is taken.
 */
bool callbacks_post(callback_queue *self, const callback *draft);

/* Queues the source's final change of state. It cannot fail, and borrows the text. */
void callbacks_post_last(callback_queue *self, const callback *draft);

/* Waits until a source's callbacks have run, and discards any that have not by the deadline. */
void callbacks_flush(callback_queue *self, const callback_source *source,
                     const call_deadline *deadline);

/* Queues a log line, and leaves the last error as it is. Lines that cannot be queued are counted,
 * and a later line says how many. */
void callbacks_log(callback_queue *self, ncs_log_level level, const char *format, ...)
    PRINTF_LIKE(3);

#endif
