/* Records events as they are accepted. The consumer's thread adds them, and the main thread flushes
 * them when no more come. A durable recorder holds each event until the file is synced. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "clients/cli/record/sources.h"
#include "clients/cli/support/command.h"
#include "clients/cli/support/hints.h"
#include "clients/cli/support/progress.h"
#include "clients/cli/support/stop.h"
#include "clients/cli/support/subscribing.h"

/* A durable recorder syncs this long after an event, or sooner once it holds this much. */
#define SYNC_INTERVAL (250 * MILLISECOND)
#define HELD_LIMIT (16 * MIB)

/* About the memory that the library needs to hold an event, beside its body. */
enum { HELD_EVENT_SIZE = 400 };

/* After a stop, the longest wait for the events that were accepted before it. */
#define DRAIN_TIMEOUT (5 * SECOND)

typedef struct live_recorder {
    const record_options *asked;
    ncs_consumer *consumer;

    pthread_mutex_t lock; /* for the rest */
    recording *out;
    buffer held; /* of pointers to events */
    size_t held_size;
    int64_t flush_due; /* NEVER while nothing waits */
    bool draining;     /* so nothing may wait */
    bool ended;        /* nothing more is written or acknowledged */
    failure failed;
} live_recorder;

/* With the lock */

static void end(live_recorder *self, ncs_status status) {
    if (status && !self->failed.status) self->failed = failure_keep(status);
    self->ended = true;
    stop_request();
}

static void hold(live_recorder *self, const ncs_event *const *events, size_t count) {
    if (self->asked->durable)
        buffer_append(&self->held, (const void *)events, count * sizeof(void *));
}

static void release_held(live_recorder *self) {
    ncs_events_release((const ncs_event **)(void *)self->held.data,
                       self->held.size / sizeof(void *));
    self->held.size = self->held_size = 0;
}

static void flush(live_recorder *self) {
    if (self->ended) return;
    self->flush_due = NEVER;
    ncs_status status =
        self->held.failed ? fail_memory() : recording_flush(self->out, self->asked->durable);
    if (status)
        end(self, status);
    else
        release_held(self);
}

static void flush_if_due(live_recorder *self) {
    if (self->draining || self->held_size >= HELD_LIMIT || clock_steady() >= self->flush_due)
        flush(self);
}

static bool has_its_count(const live_recorder *self) {
    return self->asked->count && self->out->events == self->asked->count;
}

/* Returns how many of them it is done with. */
static size_t add_events(live_recorder *self, const ncs_event *const *events, size_t count) {
    time_window window = self->asked->window;
    size_t done = 0;
    for (; done < count && !self->ended && !has_its_count(self); done++) {
        if (window.until && event_log_time(events[done]) >= window.until) continue;
        ncs_status status = recording_add(self->out, events[done]);
        if (status) end(self, status);
        if (!self->asked->durable) continue;
        size_t size = 0;
        ncs_event_bytes(events[done], &size);
        self->held_size += HELD_EVENT_SIZE + size;
    }
    return done;
}

/* Callbacks */

static void on_events(const ncs_event *const *events, size_t count, void *user) {
    live_recorder *self = user;
    pthread_mutex_lock(&self->lock);
    size_t done = self->ended ? 0 : add_events(self, events, count);
    hold(self, events, done);
    if (!self->ended && has_its_count(self)) {
        flush(self);
        end(self, NCS_OK);
    }
    hold(self, events + done, count - done);
    if (!self->ended) {
        int64_t interval = self->asked->durable ? SYNC_INTERVAL : RECORDING_FLUSH_INTERVAL;
        if (self->flush_due == NEVER) self->flush_due = clock_steady() + interval;
        flush_if_due(self);
        recording_show_progress(self->out);
    }
    pthread_mutex_unlock(&self->lock);
}

static void on_loss(const ncs_loss *loss, void *user) {
    live_recorder *self = user;
    pthread_mutex_lock(&self->lock);
    ncs_status status = self->ended ? NCS_OK : recording_note_loss(self->out, loss);
    if (status) end(self, status);
    if (self->asked->durable)
        self->flush_due = MIN(self->flush_due, clock_steady() + SYNC_INTERVAL);
    pthread_mutex_unlock(&self->lock);
}

static void on_closed(live_recorder *self, const char *channel, const char *reason, bool is_part) {
    char message[ERROR_SIZE];
    snprintf(message, sizeof message, "left channel \"%s\": %s", channel, reason);
    on_loss(&(ncs_loss){NCS_LOSS_GAP, 0, channel, message}, self);
    if (is_part) return;
    pthread_mutex_lock(&self->lock);
    flush(self);
    end(self, fail(NCS_CLOSED, "there is nothing left to record"));
    pthread_mutex_unlock(&self->lock);
}

static void on_state(ncs_state state, const char *channel, const char *reason, void *user) {
    live_recorder *self = user;
    const char *whole = self->asked->channels;
    if (state == NCS_STATE_CLOSED)
        on_closed(self, channel, reason, is_part_of(whole, channel));
    else
        say_outage(whole, state, channel, reason);
}

/* The main thread */

static ncs_status start(live_recorder *self, ncs_client *client) {
    const record_options *asked = self->asked;
    ncs_consumer_options options = {
        .size = sizeof options,
        .name = asked->consumer_name,
        .durable = asked->durable,
        .from = asked->from,
        .from_time = asked->window.from,
        .on_state = on_state,
        .on_loss = on_loss,
        .user = self,
        .explicit_ack = asked->durable != NULL,
        .resubscribe = asked->resubscribe,
    };
    ncs_status status = ncs_consumer_open(client, asked->channels, &options, &self->consumer);
    if (status) return status;
    subscribing how = {asked->domain, &asked->filters, .on_events = on_events, .user = self};
    if (!asked->types.count) status = subscribe_to_type(self->consumer, "*", &how);
    char *types[FLAG_MAX_REPEATS + 1] = {0};
    for (size_t i = 0; i < asked->types.count && !status; i++) {
        types[i] = (char *)asked->types.items[i];
        status = subscribe_to_type(self->consumer, types[i], &how);
    }
    if (status) return status;
    hint_at_creation(client, asked->channels);
    hint_at_types(client, asked->channels, types);
    hint_at_list(client, asked->channels, (char *[]){NULL});
    status = ncs_consumer_ready(self->consumer);
    if (status == NCS_CONFLICT && asked->durable && strstr(ncs_last_error(), "resubscribe"))
        return fail(status, "%s; if that change is meant, give --resubscribe", ncs_last_error());
    return status;
}

/* Returns NCS_INTERRUPTED at a stop, and NCS_OK once --until has come. */
static ncs_status await_end(live_recorder *self) {
    int64_t until = self->asked->window.until;
    ncs_status status = NCS_TIMEOUT;
    while (status == NCS_TIMEOUT) {
        pthread_mutex_lock(&self->lock);
        flush_if_due(self);
        ncs_status closed = self->ended ? NCS_OK : recording_check_age(self->out);
        if (closed) end(self, closed);
        recording_show_progress(self->out);
        int64_t deadline = MIN(self->flush_due, clock_steady() + PROGRESS_INTERVAL);
        pthread_mutex_unlock(&self->lock);
        status = until && clock_utc() >= until ? NCS_OK : stop_wait(-1, 0, deadline);
    }
    return status;
}

/* A signal does not end this wait, because programs such as timeout send theirs twice. */
static ncs_status await_owed_events(ncs_consumer *consumer) {
    int64_t deadline = clock_steady() + DRAIN_TIMEOUT;
    ncs_status status = NCS_INTERRUPTED;
    while (status == NCS_INTERRUPTED)
        status = ncs_consumer_drain(consumer, clock_poll_timeout(deadline, clock_steady()));
    return status;
}

/* Takes in the events that are still on their way. At --until, there is no hurry for as long as
 * events of the window keep coming. */
static void drain(live_recorder *self) {
    pthread_mutex_lock(&self->lock);
    self->draining = true;
    flush(self);
    ncs_status status = NCS_OK;
    for (bool again = !self->ended; again;) {
        uint64_t before = self->out->events;
        pthread_mutex_unlock(&self->lock);
        status = await_owed_events(self->consumer);
        pthread_mutex_lock(&self->lock);
        again = status == NCS_TIMEOUT && !stop_requested() && self->out->events > before;
    }
    pthread_mutex_unlock(&self->lock);
    if (status && !self->asked->durable)
        on_loss(&(ncs_loss){NCS_LOSS_GAP, 0, self->asked->channels,
                            "the recorder stopped before it had all the events that it was owed"},
                self);
}

ncs_status record_live(ncs_client *client, const record_options *asked, recording *out) {
    /* Static, because a callback that is stuck on the disk outlasts the close. */
    static live_recorder self = {.lock = PTHREAD_MUTEX_INITIALIZER, .flush_due = NEVER};
    self.asked = asked;
    self.out = out;
    ncs_status status = start(&self, client);
    if (!status) {
        pthread_mutex_lock(&self.lock);
        recording_begin(out);
        pthread_mutex_unlock(&self.lock);
        status = await_end(&self);
        if (status == NCS_INTERRUPTED) status = NCS_OK;
        if (!status) drain(&self);
    }
    failure result = failure_keep(status);
    pthread_mutex_lock(&self.lock);
    flush(&self);
    end(&self, result.status ? failure_restore(&result) : NCS_OK);
    pthread_mutex_unlock(&self.lock);

    /* What is still held at the close stays owed, so it is released only afterwards. */
    status = ncs_consumer_close(&self.consumer);
    pthread_mutex_lock(&self.lock);
    if (asked->durable) end(&self, status);
    release_held(&self);
    buffer_free(&self.held);
    pthread_mutex_unlock(&self.lock);
    return self.failed.status ? failure_restore(&self.failed) : NCS_OK;
}
