/* A feed's buffer, the watcher's callbacks that fill it, and the thread that keeps the watcher. */
#include "clients/browser/feed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/macros.h"
#include "base/name.h"
#include "base/thread.h"

enum { MAX_LINES = 2048 };

#define MAX_BYTES (4 * MIB)
#define MAX_BODY MIB
#define CHECK_INTERVAL (250 * MILLISECOND)

/* A web browser may run the timers of a hidden tab only once a minute. */
#define MAX_UNREAD_TIME (75 * SECOND)

typedef struct line {
    char *json;
    size_t size;
    bool is_event;
} line;

struct feed {
    const backend *shared;
    uint64_t id;
    char channel[NAME_MAX_CHANNEL + 1];
    char *filter; /* empty for none */
    int wakeup;
    pthread_t thread;
    bool has_thread;

    /* The feed's thread alone uses these. */
    ncs_client *client; /* its own, so that warnings about its filter come here */
    ncs_consumer *watcher;
    uint64_t counted; /* of the events that this watcher has skipped */

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t stopped;
    bool stopping;
    int64_t last_read;
    line lines[MAX_LINES]; /* by their numbers, from `first` to before `end` */
    uint64_t first, end, bytes;
    uint64_t read_until, overrun; /* how far any reader has come, and the events lost beyond that */
    uint64_t skipped;
    bool is_ready; /* the watcher */
    ncs_state state;
    failure obstacle;
    char warning[ERROR_SIZE];
};

/* The buffer. These need the lock. */

static void drop_first(feed *self) {
    line *oldest = &self->lines[self->first % MAX_LINES];
    self->overrun += oldest->is_event && self->first >= self->read_until;
    self->first++;
    self->bytes -= oldest->size;
    free(oldest->json);
}

static void wake_reader(const feed *self) {
    if (self->wakeup >= 0) eventfd_write(self->wakeup, 1);
}

/* Takes the text over. */
static void add_line(feed *self, char *json, bool is_event) {
    self->skipped += is_event && !json;
    if (!json) return;
    size_t size = strlen(json);
    while (self->first < self->end &&
           (self->end - self->first == MAX_LINES || self->bytes + size > MAX_BYTES))
        drop_first(self);
    self->lines[self->end++ % MAX_LINES] = (line){json, size, is_event};
    self->bytes += size;
    wake_reader(self);
}

static void add_notice(feed *self, const char *kind, const char *message) {
    json_t *notice = json_pack("{ss ss}", "notice", kind, "message", message);
    add_line(self, json_dumps(notice, JSON_COMPACT), false);
    json_decref(notice);
}

/* The watcher's callbacks */

static void on_log(ncs_log_level level, const char *message, void *user) {
    feed *self = user;
    if (level < NCS_LOG_WARNING) return;
    pthread_mutex_lock(&self->lock);
    snprintf(self->warning, sizeof self->warning, "%s", message);
    add_notice(self, "warning", message);
    pthread_mutex_unlock(&self->lock);
}

static void on_event(const ncs_event *event, void *user) {
    feed *self = user;
    size_t size = 0;
    char *json = NULL;
    ncs_event_bytes(event, &size);
    if (size <= MAX_BODY && ncs_event_to_json(event, &json))
        on_log(NCS_LOG_WARNING, ncs_last_error(), self);
    pthread_mutex_lock(&self->lock);
    if (size > MAX_BODY)
        add_notice(self, "large", "a body of more than 1 MiB is skipped; ncs sub shows it");
    add_line(self, json ? strdup(json) : NULL, true);
    pthread_mutex_unlock(&self->lock);
    ncs_free(json);
}

static void on_loss(const ncs_loss *loss, void *user) {
    feed *self = user;
    pthread_mutex_lock(&self->lock);
    add_notice(self, "warning", loss->message);
    pthread_mutex_unlock(&self->lock);
}

static void on_state(ncs_state state, const char *channel, const char *reason, void *user) {
    (void)channel;
    feed *self = user;
    pthread_mutex_lock(&self->lock);
    self->state = state;
    if (state == NCS_STATE_CONNECTED) {
        *self->warning = '\0';
    } else {
        self->obstacle = failure_keep(fail(NCS_UNREACHABLE, "%s", reason));
        add_notice(self, "interrupted", reason);
    }
    wake_reader(self);
    pthread_mutex_unlock(&self->lock);
}

/* The feed's thread */

static ncs_status open_watcher(feed *self) {
    const ncs_consumer_options options = {.size = sizeof options,
                                          .on_state = on_state,
                                          .on_loss = on_loss,
                                          .user = self,
                                          .watch = true};
    const ncs_subscribe_options only = {.size = sizeof only,
                                        .filter = *self->filter ? self->filter : NULL};
    const backend *shared = self->shared;
    ncs_status status =
        self->client ? NCS_OK : shared->connect(shared->naming, on_log, self, &self->client);
    if (!status) status = ncs_consumer_open(self->client, self->channel, &options, &self->watcher);
    if (!status) status = ncs_subscribe_all(self->watcher, on_event, self, &only);
    return status ? status : ncs_consumer_ready(self->watcher);
}

/* Replaces the watcher, if there is one. */
static ncs_status watch(feed *self) {
    ncs_consumer_close(&self->watcher);
    self->counted = 0;
    pthread_mutex_lock(&self->lock);
    self->is_ready = false;
    self->state = NCS_STATE_CONNECTED;
    *self->warning = '\0';
    pthread_mutex_unlock(&self->lock);
    failure outcome = failure_keep(open_watcher(self));
    pthread_mutex_lock(&self->lock);
    self->is_ready = !outcome.status;
    self->obstacle = outcome;
    wake_reader(self);
    pthread_mutex_unlock(&self->lock);
    return failure_restore(&outcome);
}

static uint64_t newly_skipped(feed *self) {
    ncs_consumer_stats stats = {.size = sizeof stats};
    if (!self->watcher || ncs_consumer_get_stats(self->watcher, &stats)) return 0;
    uint64_t added = stats.skipped - self->counted;
    self->counted = stats.skipped;
    return added;
}

static void *keep_watching(void *user) {
    feed *self = user;
    pthread_mutex_lock(&self->lock);
    while (!self->stopping) {
        /* The library gives up on a channel that was destroyed, which may yet be made again. */
        bool is_closed = !self->is_ready || self->state == NCS_STATE_CLOSED;
        pthread_mutex_unlock(&self->lock);
        uint64_t skipped = newly_skipped(self);
        if (is_closed) watch(self);
        pthread_mutex_lock(&self->lock);
        self->skipped += skipped;
        if (!self->stopping)
            wait_until(&self->stopped, &self->lock, clock_steady() + CHECK_INTERVAL);
        self->stopping |= self->wakeup < 0 && clock_steady() > self->last_read + MAX_UNREAD_TIME;
    }
    pthread_mutex_unlock(&self->lock);
    ncs_client_close(&self->client);
    pthread_mutex_lock(&self->lock);
    while (self->first < self->end) drop_first(self);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/* Readers */

ncs_status feed_open(const backend *shared, const char *channel, const char *filter, int wakeup,
                     feed_cursor *start, feed **opened) {
    ncs_status status = filter ? ncs_filter_check(filter) : NCS_OK;
    if (status) return status;
    feed *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->shared = shared;
    self->id = (uint64_t)clock_utc();
    snprintf(self->channel, sizeof self->channel, "%s", channel);
    self->filter = strdup(filter ? filter : "");
    self->wakeup = wakeup;
    self->last_read = clock_steady();
    pthread_mutex_init(&self->lock, NULL);
    steady_cond_init(&self->stopped);
    *start = (feed_cursor){.feed = self->id};
    status = !self->filter ? fail_memory() : wakeup >= 0 ? watch(self) : NCS_OK;
    if (!status) status = thread_start(&self->thread, keep_watching, self);
    self->has_thread = !status;
    failure outcome = failure_keep(status);
    if (status) feed_close(&self);
    *opened = self;
    return failure_restore(&outcome);
}

bool feed_serves(feed *self, const char *channel, const char *filter) {
    if (strcmp(self->channel, channel) != 0 || strcmp(self->filter, filter ? filter : "") != 0)
        return false;
    pthread_mutex_lock(&self->lock);
    bool serves = !self->stopping;
    pthread_mutex_unlock(&self->lock);
    return serves;
}

int64_t feed_last_read(feed *self) {
    pthread_mutex_lock(&self->lock);
    int64_t time = self->last_read;
    pthread_mutex_unlock(&self->lock);
    return time;
}

feed_status feed_read(feed *self, feed_cursor *cursor, const feed_framing *framing, buffer *out) {
    pthread_mutex_lock(&self->lock);
    bool is_known =
        cursor->feed == self->id && cursor->line <= self->end && cursor->skipped <= self->skipped;
    if (cursor->feed && (!is_known || cursor->line < self->first))
        buffer_printf(out, "%s%s%s", framing->notice,
                      "{\"notice\":\"interrupted\",\"message\":\"events came that were not read "
                      "in time\"}",
                      framing->end);
    if (!is_known) *cursor = (feed_cursor){self->id, self->end, self->skipped};
    feed_status status = {.connected = self->is_ready && self->state == NCS_STATE_CONNECTED,
                          .missing = self->obstacle.status == NCS_NOT_FOUND,
                          .skipped = self->skipped - cursor->skipped,
                          .overrun = self->overrun};
    /* JSON on one line holds no line break, so no text in it can begin another line. */
    for (uint64_t i = MAX(cursor->line, self->first); i < self->end; i++) {
        const line *each = &self->lines[i % MAX_LINES];
        buffer_printf(out, "%s%s%s", each->is_event ? framing->event : framing->notice, each->json,
                      framing->end);
        status.read += each->is_event;
    }
    if (status.connected)
        memcpy(status.warning, self->warning, sizeof status.warning);
    else if (self->obstacle.status)
        snprintf(status.obstacle, sizeof status.obstacle, "%s", self->obstacle.text);
    *cursor = (feed_cursor){self->id, self->end, self->skipped};
    self->read_until = self->end;
    self->last_read = clock_steady();
    pthread_mutex_unlock(&self->lock);
    return status;
}

void feed_stop(feed *self) {
    if (!self) return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_signal(&self->stopped);
    pthread_mutex_unlock(&self->lock);
}

void feed_close(feed **self) {
    feed *closing = *self;
    if (!closing) return;
    *self = NULL;
    feed_stop(closing);
    if (closing->has_thread) pthread_join(closing->thread, NULL);
    ncs_client_close(&closing->client);
    while (closing->first < closing->end) drop_first(closing);
    pthread_cond_destroy(&closing->stopped);
    pthread_mutex_destroy(&closing->lock);
    free(closing->filter);
    free(closing);
}
