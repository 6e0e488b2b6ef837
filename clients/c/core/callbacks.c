/* The client's callback thread. */
#include "clients/c/core/callbacks.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "clients/c/core/attachment.h"
#include "clients/c/core/io_thread.h"

/* Past this, log lines are dropped for a sink that is stuck. */
enum { MAX_QUEUED_LINES = 10000 };

/* How long log lines wait before a thread that did not start is tried again. */
#define START_RETRY (100 * MILLISECOND)

/* An attachment's notices that need no allocation. Each is in use while its `about` is set. */
struct notice_reserve {
    callback spare, last;
    char spare_text[ERROR_SIZE];
};

static void free_notice(callback *old) {
    attachment *about = old->about;
    old->client->notice_count--;
    list_remove(&old->in_client);
    if (about && about->last_notice == old) about->last_notice = NULL;
    if (about && (old == &about->reserve->spare || old == &about->reserve->last))
        old->about = NULL;
    else
        free(old);
    if (!about) return;
    about->callbacks.queued--;
    attachment_release(about);
}

/* The thread */

/* Tells the oldest notice, or else how many log lines were dropped. False if there is neither. */
static bool tell_next(ncs_client *self) {
    callback *next = LIST_POP(&self->notices, callback, in_client);
    if (next) {
        if (next->about && next->about->last_notice == next) next->about->last_notice = NULL;
        pthread_mutex_unlock(&self->sync.lock);
        next->run(next);
        pthread_mutex_lock(&self->sync.lock);
        free_notice(next);
        client_broadcast(self);
        return true;
    }
    uint64_t dropped = self->dropped_lines;
    if (!dropped) return false;
    self->dropped_lines = 0;
    pthread_mutex_unlock(&self->sync.lock);
    log_write(&self->log, MAX(NCS_LOG_WARNING, self->log.least),
              "log lines dropped, as memory ran out or the log was too slow: %" PRIu64, dropped);
    pthread_mutex_lock(&self->sync.lock);
    return true;
}

static void *run(void *client) {
    ncs_client *self = client;
    pthread_mutex_lock(&self->sync.lock);
    for (;;) {
        if (tell_next(self)) continue;
        if (self->notifier_stopping) break;
        pthread_cond_wait(&self->notice_added, &self->sync.lock);
    }
    self->notifier.ended = true;
    client_thread_end(self);
    return NULL;
}

ncs_status callbacks_start(ncs_client *self) {
    return self->notifier.started ? NCS_OK : client_thread_start(self, &self->notifier, run, self);
}

ncs_status callbacks_prepare(attachment *about) {
    about->reserve = calloc(1, sizeof *about->reserve);
    return about->reserve ? callbacks_start(about->client) : fail_memory();
}

/* Posting */

static void enqueue(callback *added, const callback *draft, char *text) {
    ncs_client *self = draft->client;
    *added = *draft;
    added->text = text;
    if (added->about) {
        added->about->references++;
        added->about->callbacks.queued++;
        added->about->last_notice = added;
    }
    list_append(&self->notices, &added->in_client);
    self->notice_count++;
    pthread_cond_signal(&self->notice_added);
}

static bool enqueue_copy(const callback *draft) {
    size_t size = strlen(draft->text) + 1;
    callback *added = malloc(sizeof *added + size);
    if (added) enqueue(added, draft, memcpy(added + 1, draft->text, size));
    return added;
}

static bool continues(const callback *last, const callback *next) {
    return last && next->count && last->code == next->code &&
           last->first + last->count == next->first && strcmp(last->text, next->text) == 0;
}

bool callbacks_post(const callback *draft) {
    if (draft->client->notifier_stopping) return true;
    callback *last = draft->about->last_notice;
    if (continues(last, draft)) {
        last->count += draft->count;
        return true;
    }
    if (enqueue_copy(draft)) return true;
    struct notice_reserve *reserve = draft->about->reserve;
    if (reserve->spare.about) return false;
    snprintf(reserve->spare_text, sizeof reserve->spare_text, "%s", draft->text);
    enqueue(&reserve->spare, draft, reserve->spare_text);
    return true;
}

void callbacks_post_last(const callback *draft) {
    callback *last = &draft->about->reserve->last;
    if (!draft->client->notifier_stopping && !last->about) enqueue(last, draft, draft->text);
}

/* Log lines */

static void tell_line(const callback *line) {
    log_write(&line->client->log, (ncs_log_level)line->code, "%s", line->text);
}

static void start_or_retry(timer *retry) {
    ncs_client *self = OWNER_OF(retry, ncs_client, notifier_retry);
    failure before = failure_keep(NCS_OK);
    retry->fire = start_or_retry;
    if (callbacks_start(self)) client_set_timer(self, retry, clock_steady() + START_RETRY);
    failure_restore(&before);
}

void client_log(ncs_client *self, ncs_log_level level, const char *format, ...) {
    if (level < self->log.least || self->notifier_stopping) return;
    char text[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    callback line = {.run = tell_line, .client = self, .code = (int)level, .text = text};
    if (self->notice_count >= MAX_QUEUED_LINES || !enqueue_copy(&line)) {
        self->dropped_lines++;
        pthread_cond_signal(&self->notice_added);
    }
    if (!self->notifier.started && !timer_is_set(&self->notifier_retry))
        start_or_retry(&self->notifier_retry);
}

/* Ending */

void callbacks_discard(ncs_client *self, const attachment *about) {
    LIST_EACH (each, &self->notices, callback, in_client)
        if (!about || each->about == about) free_notice(each);
}

void callbacks_flush(attachment *about, const call_deadline *deadline) {
    ncs_client *self = about->client;
    while (about->callbacks.queued && !client_thread_is_current(&self->notifier) &&
           !client_wait(self, deadline)) {
    }
    callbacks_discard(self, about);
}

void callbacks_stop(ncs_client *self, const call_deadline *deadline) {
    self->notifier_stopping = true;
    timer_cancel(&self->timers, &self->notifier_retry);
    /* Without the thread only log lines can be queued, and any thread may write those. */
    while (!self->notifier.started && tell_next(self)) {
    }
    pthread_cond_signal(&self->notice_added);
    client_thread_join(self, &self->notifier, deadline);
    callbacks_discard(self, NULL);
}
