/* A channel's events as server-sent events. A watcher's handler adds them to a bounded buffer and
 * never waits; the connection's thread takes them from there as fast as its peer reads. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/name.h"
#include "clients/browser/routes.h"

enum { MAX_STREAMS = 32 };

#define MAX_WAITING MIB /* bytes, beyond which events are skipped */
#define MAX_BODY MIB
#define BLOCK_SIZE (32 * KIB)
#define STATUS_INTERVAL SECOND

typedef struct stream {
    backend *shared;
    char channel[NAME_MAX_CHANNEL + 1];
    char *filter;
    int wakeup;
    int peer; /* the connection's socket, borrowed */

    /* The connection's thread alone uses these. */
    ncs_client *client; /* its own, so that warnings about its filter come here */
    ncs_consumer *watcher;
    uint64_t skipped_earlier; /* by the watchers before this one */
    buffer sending;
    size_t sent;
    int64_t status_due;
    bool told_connected;

    pthread_mutex_t lock; /* for all below */
    buffer waiting;
    uint64_t shown, dropped;
    ncs_state state;
    bool told_of_size;
} stream;

/* The watcher's side */

/* JSON on one line holds no line break, so no text in it can begin another event. */
static bool add(stream *self, const char *head, const char *json) {
    if (!json || self->waiting.size >= MAX_WAITING) return false;
    if (!self->waiting.size) eventfd_write(self->wakeup, 1);
    buffer_printf(&self->waiting, "%sdata: %s\n\n", head, json);
    return true;
}

static void warn(stream *self, const char *message) {
    json_t *warning = json_pack("{ss}", "message", message);
    char *json = json_dumps(warning, JSON_COMPACT);
    pthread_mutex_lock(&self->lock);
    add(self, "event: warning\n", json);
    pthread_mutex_unlock(&self->lock);
    free(json);
    json_decref(warning);
}

static void on_event(const ncs_event *event, void *user) {
    stream *self = user;
    size_t size = 0;
    ncs_event_bytes(event, &size);
    pthread_mutex_lock(&self->lock);
    bool fits = size <= MAX_BODY, room = self->waiting.size < MAX_WAITING;
    bool tell = !fits && room && !self->told_of_size;
    self->told_of_size |= tell;
    pthread_mutex_unlock(&self->lock);
    if (tell) warn(self, "events with a body of more than 1 MiB are skipped; ncs sub shows them");

    char *json = NULL;
    if (fits && room && ncs_event_to_json(event, &json)) warn(self, ncs_last_error());
    pthread_mutex_lock(&self->lock);
    if (add(self, "", json))
        self->shown++;
    else
        self->dropped++;
    pthread_mutex_unlock(&self->lock);
    ncs_free(json);
}

static void set_state(stream *self, ncs_state state) {
    pthread_mutex_lock(&self->lock);
    self->state = state;
    eventfd_write(self->wakeup, 1);
    pthread_mutex_unlock(&self->lock);
}

static void on_state(ncs_state state, const char *channel, const char *reason, void *user) {
    (void)channel;
    set_state(user, state);
    if (state != NCS_STATE_CONNECTED) warn(user, reason);
}

static void on_log(ncs_log_level level, const char *message, void *user) {
    if (level >= NCS_LOG_WARNING) warn(user, message);
}

/* The connection's side */

static uint64_t skipped_by_watchers(const stream *self) {
    ncs_consumer_stats stats = {.size = sizeof stats};
    if (self->watcher) ncs_consumer_get_stats(self->watcher, &stats);
    return self->skipped_earlier + stats.skipped;
}

/* Replaces the watcher, if there is one. */
static ncs_status watch(stream *self) {
    const ncs_consumer_options options = {
        .size = sizeof options,
        .on_state = on_state,
        .user = self,
        .watch = true,
    };
    const ncs_subscribe_options only = {.size = sizeof only, .filter = self->filter};
    self->skipped_earlier = skipped_by_watchers(self);
    ncs_consumer_close(&self->watcher);
    set_state(self, NCS_STATE_CONNECTED);
    ncs_status status = ncs_consumer_open(self->client, self->channel, &options, &self->watcher);
    if (!status) status = ncs_subscribe_all(self->watcher, on_event, self, &only);
    if (!status) status = ncs_consumer_ready(self->watcher);
    if (!status) return NCS_OK;
    failure first = failure_keep(status);
    ncs_consumer_close(&self->watcher);
    set_state(self, NCS_STATE_CLOSED);
    return failure_restore(&first);
}

/* Waits for something to send. False once the peer has closed the socket, or the server has shut it
 * down to stop, or memory has run out. */
static bool refill(stream *self) {
    struct pollfd items[] = {{.fd = self->peer, .events = POLLRDHUP},
                             {.fd = self->wakeup, .events = POLLIN}};
    poll(items, COUNT_OF(items), clock_poll_timeout(self->status_due, clock_steady()));
    if (items[0].revents) return false;
    bool due = clock_steady() >= self->status_due;
    buffer_free(&self->sending);
    self->sent = 0;

    pthread_mutex_lock(&self->lock);
    eventfd_t count = 0;
    eventfd_read(self->wakeup, &count);
    uint64_t shown = self->shown, dropped = self->dropped;
    ncs_state state = self->state;
    buffer taken = self->waiting;
    self->waiting = (buffer){0};
    pthread_mutex_unlock(&self->lock);

    bool connected = state == NCS_STATE_CONNECTED;
    if (due || connected != self->told_connected) {
        buffer_printf(&self->sending,
                      "event: status\ndata: {\"connected\":%s,\"shown\":%" PRIu64
                      ",\"skipped\":%" PRIu64 "}\n\n",
                      connected ? "true" : "false", shown, dropped + skipped_by_watchers(self));
        self->told_connected = connected;
    }
    /* The library gives up on a channel that was destroyed, which may yet be made again. */
    if (due && state == NCS_STATE_CLOSED) watch(self);
    if (due) self->status_due = clock_steady() + STATUS_INTERVAL;
    if (taken.size) buffer_append(&self->sending, taken.data, taken.size);
    bool whole = !taken.failed && !self->sending.failed;
    buffer_free(&taken);
    return whole;
}

static ssize_t on_read(void *user, uint64_t position, char *out, size_t capacity) {
    (void)position;
    stream *self = user;
    while (self->sent == self->sending.size)
        if (!refill(self)) return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t size = MIN(capacity, self->sending.size - self->sent);
    memcpy(out, self->sending.data + self->sent, size);
    self->sent += size;
    return (ssize_t)size;
}

static void stream_free(void *user) {
    stream *self = user;
    ncs_client_close(&self->client);
    self->shared->streams--;
    if (self->wakeup >= 0) close(self->wakeup);
    pthread_mutex_destroy(&self->lock);
    buffer_free(&self->sending);
    buffer_free(&self->waiting);
    free(self->filter);
    free(self);
}

static ncs_status start(stream *self, const request *asked) {
    const char *filter = request_parameter(asked, "filter");
    self->shared = asked->shared;
    snprintf(self->channel, sizeof self->channel, "%s", asked->channel);
    pthread_mutex_init(&self->lock, NULL);
    self->peer =
        MHD_get_connection_info(asked->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    self->wakeup = -1;
    if (++self->shared->streams > MAX_STREAMS)
        return fail(NCS_LIMIT, "%d event streams are open, which is the limit; close one",
                    MAX_STREAMS);
    self->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->wakeup < 0) return fail(NCS_SYSTEM, "cannot open a stream: %s", strerror(errno));
    self->filter = filter ? strdup(filter) : NULL;
    if (filter && !self->filter) return fail_memory();
    ncs_status status = filter ? ncs_filter_check(filter) : NCS_OK;
    if (!status) status = self->shared->connect(self->shared->naming, on_log, self, &self->client);
    return status ? status : watch(self);
}

reply route_events(const request *asked) {
    stream *self = calloc(1, sizeof *self);
    if (!self) return reply_failure(fail_memory());
    ncs_status status = start(self, asked);
    reply answer = status ? reply_failure(status)
                          : (reply){MHD_HTTP_OK, "text/event-stream",
                                    MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_SIZE,
                                                                      on_read, self, stream_free)};
    if (status || !answer.response) stream_free(self);
    return answer;
}
