/* Queues the user's callbacks and log lines, and runs them in order on a thread of their own. */
#include "clients/c/core/callbacks.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Past this, log lines are dropped for a sink that is stuck. */
enum { MAX_QUEUED_LINES = 10000 };

/* How long log lines wait before a thread that did not start is tried again. */
#define START_RETRY (100 * MILLISECOND)

/* A source's callbacks that need no allocation. Each is in use while its `source` is set. */
struct callback_reserve {
    callback spare, last;
    char spare_text[ERROR_SIZE];
};

static void free_callback(callback_queue *self, callback *old) {
    callback_source *source = old->source;
    self->count--;
    list_remove(&old->in_queue);
    if (source && source->last == old) source->last = NULL;
    if (source && (old == &source->reserve->spare || old == &source->reserve->last))
        old->source = NULL;
    else
        free(old);
    if (source && --source->queued == 0) source->on_drained(source);
}

/* Discards a source's callbacks, or with NULL all of them. */
static void discard(callback_queue *self, const callback_source *source) {
    LIST_EACH (each, &self->queue, callback, in_queue)
        if (!source || each->source == source) free_callback(self, each);
}

/* The thread */

/* Runs the oldest callback, or else logs how many lines were dropped. False if there is neither. */
static bool run_next(callback_queue *self) {
    pthread_mutex_t *lock = &self->sync->lock;
    callback *next = LIST_POP(&self->queue, callback, in_queue);
    if (next) {
        if (next->source && next->source->last == next) next->source->last = NULL;
        pthread_mutex_unlock(lock);
        next->run(next);
        pthread_mutex_lock(lock);
        free_callback(self, next);
        sync_broadcast(self->sync);
        return true;
    }
    uint64_t dropped = self->dropped_lines;
    if (!dropped) return false;
    self->dropped_lines = 0;
    pthread_mutex_unlock(lock);
    log_write(self->log, MAX(NCS_LOG_WARNING, self->log->least),
              "log lines dropped, as memory ran out or the log was too slow: %" PRIu64, dropped);
    pthread_mutex_lock(lock);
    return true;
}

static void *run(void *argument) {
    callback_queue *self = argument;
    pthread_mutex_lock(&self->sync->lock);
    for (;;) {
        if (run_next(self)) continue;
        if (self->stopping) break;
        pthread_cond_wait(&self->added, &self->sync->lock);
    }
    self->thread.ended = true;
    sync_end_thread(self->sync);
    return NULL;
}

ncs_status callbacks_start(callback_queue *self) {
    return self->thread.started ? NCS_OK : sync_start_thread(self->sync, &self->thread, run, self);
}

ncs_status callbacks_prepare(callback_queue *self, callback_source *source,
                             void (*on_drained)(callback_source *source)) {
    source->on_drained = on_drained;
    source->reserve = calloc(1, sizeof *source->reserve);
    return source->reserve ? callbacks_start(self) : fail_memory();
}

/* Posting */

static void enqueue(callback_queue *self, callback *added, const callback *draft, char *text) {
    *added = *draft;
    added->text = text;
    if (added->source) {
        added->source->queued++;
        added->source->last = added;
    }
    list_append(&self->queue, &added->in_queue);
    self->count++;
    pthread_cond_signal(&self->added);
}

static bool enqueue_copy(callback_queue *self, const callback *draft) {
    size_t size = strlen(draft->text) + 1;
    callback *added = malloc(sizeof *added + size);
    if (added) enqueue(self, added, draft, memcpy(added + 1, draft->text, size));
    return added;
}

static bool continues(const callback *last, const callback *next) {
    return last && next->count && last->code == next->code &&
           last->first + last->count == next->first && strcmp(last->text, next->text) == 0;
}

bool callbacks_post(callback_queue *self, const callback *draft) {
    if (self->stopping) return true;
    callback *last = draft->source->last;
    if (continues(last, draft)) {
        last->count += draft->count;
        return true;
    }
    if (enqueue_copy(self, draft)) return true;
    struct callback_reserve *reserve = draft->source->reserve;
    if (reserve->spare.source) return false;
    snprintf(reserve->spare_text, sizeof reserve->spare_text, "%s", draft->text);
    enqueue(self, &reserve->spare, draft, reserve->spare_text);
    return true;
}

void callbacks_post_last(callback_queue *self, const callback *draft) {
    callback *last = &draft->source->reserve->last;
    if (!self->stopping && !last->source) enqueue(self, last, draft, draft->text);
}

/* Log lines */

static void write_line(const callback *line) {
    log_write(line->about, (ncs_log_level)line->code, "%s", line->text);
}

static void start_or_retry(timer *retry) {
    callback_queue *self = OWNER_OF(retry, callback_queue, start_retry);
    failure before = failure_keep(NCS_OK);
    if (callbacks_start(self)) io_loop_set_timer(self->loop, retry, clock_steady() + START_RETRY);
    failure_restore(&before);
}

void callbacks_log(callback_queue *self, ncs_log_level level, const char *format, ...) {
    if (level < self->log->least || self->stopping) return;
    char text[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    callback line = {
        .run = write_line, .about = (void *)self->log, .code = (int)level, .text = text};
    if (self->count >= MAX_QUEUED_LINES || !enqueue_copy(self, &line)) {
        self->dropped_lines++;
        pthread_cond_signal(&self->added);
    }
    if (!self->thread.started && !timer_is_set(&self->start_retry))
        start_or_retry(&self->start_retry);
}

/* Beginning and ending */

void callbacks_init(callback_queue *self, client_sync *sync, io_loop *loop, const logger *log) {
    *self = (callback_queue){
        .sync = sync, .loop = loop, .log = log, .start_retry.fire = start_or_retry};
    pthread_cond_init(&self->added, NULL);
    list_init(&self->queue);
}

void callbacks_flush(callback_queue *self, const callback_source *source,
                     const call_deadline *deadline) {
    while (source->queued && !client_thread_is_current(&self->thread) &&
           !sync_wait(self->sync, deadline)) {
    }
    discard(self, source);
}

void callbacks_stop(callback_queue *self, const call_deadline *deadline) {
    self->stopping = true;
    timer_cancel(&self->loop->timers, &self->start_retry);
    /* Without the thread only log lines can be queued, and any thread may write those. */
    while (!self->thread.started && run_next(self)) {
    }
    pthread_cond_signal(&self->added);
    sync_join_thread(self->sync, &self->thread, deadline);
    discard(self, NULL);
}

void callbacks_free(callback_queue *self) {
    discard(self, NULL);
    pthread_cond_destroy(&self->added);
}
