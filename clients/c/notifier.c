/* The client's callback thread. */
#include "clients/c/notifier.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "clients/c/attachment.h"

/* Past this, log lines are dropped for a sink that is stuck. */
enum { MAX_QUEUED_LINES = 10000 };

static void free_notice(notice *old) {
    old->client->notice_count--;
    list_remove(&old->in_client);
    if (old->about) {
        old->about->notices--;
        if (old->about->last_notice == old) old->about->last_notice = NULL;
        attachment_release(old->about);
    }
    free(old);
}

static void *run(void *client) {
    ncs_client *self = client;
    pthread_mutex_lock(&self->lock);
    for (;;) {
        notice *next = LIST_POP(&self->notices, notice, in_client);
        if (next) {
            if (next->about && next->about->last_notice == next) next->about->last_notice = NULL;
            pthread_mutex_unlock(&self->lock);
            next->tell(next);
            pthread_mutex_lock(&self->lock);
            free_notice(next);
            client_broadcast(self);
        } else if (self->notifier_stopping) {
            break;
        } else {
            pthread_cond_wait(&self->notice_added, &self->lock);
        }
    }
    self->notifier.ended = true;
    worker_end(self);
    return NULL;
}

static bool continues(const notice *last, const notice *next) {
    return last && next->count && last->code == next->code &&
           last->first + last->count == next->first && strcmp(last->text, next->text) == 0;
}

void notifier_post(const notice *draft) {
    ncs_client *self = draft->client;
    if (self->notifier_stopping || (!draft->about && self->notice_count >= MAX_QUEUED_LINES))
        return;
    notice *last = draft->about ? draft->about->last_notice : NULL;
    if (continues(last, draft)) {
        last->count += draft->count;
        return;
    }
    size_t size = strlen(draft->text) + 1;
    notice *added = malloc(sizeof *added + size);
    if (!added) return;
    *added = *draft;
    added->text = memcpy(added + 1, draft->text, size);
    if (added->about) {
        added->about->references++;
        added->about->notices++;
        added->about->last_notice = added;
    }
    list_append(&self->notices, &added->in_client);
    self->notice_count++;
    if (!self->notifier.started) worker_start(self, &self->notifier, run, self);
    pthread_cond_signal(&self->notice_added);
}

static void tell_line(const notice *line) {
    log_write(&line->client->log, (ncs_log_level)line->code, "%s", line->text);
}

void client_log(ncs_client *self, ncs_log_level level, const char *format, ...) {
    if (level < self->log.least) return;
    char text[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    notifier_post(&(notice){.tell = tell_line, .client = self, .code = (int)level, .text = text});
}

void notifier_discard(ncs_client *self, const attachment *about) {
    LIST_EACH (each, &self->notices, notice, in_client)
        if (!about || each->about == about) free_notice(each);
}

void notifier_flush(attachment *about, const waiter *patience) {
    ncs_client *self = about->client;
    while (about->notices && self->notifier.started && !worker_is_current(&self->notifier) &&
           !client_wait(self, patience)) {
    }
    notifier_discard(self, about);
}

void notifier_stop(ncs_client *self, const waiter *patience) {
    self->notifier_stopping = true;
    pthread_cond_signal(&self->notice_added);
    worker_join(self, &self->notifier, patience);
    notifier_discard(self, NULL);
}
