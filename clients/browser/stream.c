/* A channel's events as server-sent events. Each stream has a feed to itself, which the
 * connection's thread reads as fast as its peer does. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/macros.h"
#include "clients/browser/feed.h"

enum { MAX_STREAMS = 32 };

#define BLOCK_SIZE (32 * KIB)
#define STATUS_INTERVAL SECOND

typedef struct stream {
    backend *shared;
    int wakeup;
    int peer; /* the connection's socket, borrowed */
    feed *source;
    feed_cursor cursor;
    uint64_t shown;
    buffer sending;
    size_t sent;
    int64_t status_due;
    bool told_connected;
} stream;

/* Waits for something to send. False once the peer has closed the socket, or the server has shut it
 * down to stop, or memory has run out. */
static bool refill(stream *self) {
    static const feed_framing framing = {"data: ", "event: warning\ndata: ", "\n\n"};
    struct pollfd items[] = {{.fd = self->peer, .events = POLLRDHUP},
                             {.fd = self->wakeup, .events = POLLIN}};
    poll(items, COUNT_OF(items), clock_poll_timeout(self->status_due, clock_steady()));
    if (items[0].revents) return false;
    eventfd_t count = 0;
    eventfd_read(self->wakeup, &count);
    buffer_free(&self->sending);
    self->sent = 0;

    buffer lines = {0};
    feed_status status = feed_read(self->source, &self->cursor, &framing, &lines);
    self->shown += status.read;
    if (clock_steady() >= self->status_due || status.connected != self->told_connected) {
        buffer_printf(&self->sending,
                      "event: status\ndata: {\"connected\":%s,\"shown\":%" PRIu64
                      ",\"skipped\":%" PRIu64 "}\n\n",
                      status.connected ? "true" : "false", self->shown,
                      self->cursor.skipped + status.overrun);
        self->told_connected = status.connected;
        self->status_due = clock_steady() + STATUS_INTERVAL;
    }
    if (lines.size) buffer_append(&self->sending, lines.data, lines.size);
    bool whole = !lines.failed && !self->sending.failed;
    buffer_free(&lines);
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
    feed_close(&self->source);
    self->shared->streams--;
    if (self->wakeup >= 0) close(self->wakeup);
    buffer_free(&self->sending);
    free(self);
}

static ncs_status start(stream *self, const request *asked) {
    if (++self->shared->streams > MAX_STREAMS)
        return fail(NCS_LIMIT, "%d event streams are open, which is the limit; close one",
                    MAX_STREAMS);
    self->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->wakeup < 0) return fail(NCS_SYSTEM, "cannot open a stream: %s", strerror(errno));
    return feed_open(self->shared, asked->channel, request_parameter(asked, "filter"), self->wakeup,
                     &self->cursor, &self->source);
}

reply route_events(const request *asked) {
    stream *self = malloc(sizeof *self);
    if (!self) return reply_failure(fail_memory());
    *self = (stream){.shared = asked->shared, .wakeup = -1, .peer = request_socket(asked)};
    ncs_status status = start(self, asked);
    reply answer = status ? reply_failure(status)
                          : (reply){MHD_HTTP_OK, "text/event-stream",
                                    MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_SIZE,
                                                                      on_read, self, stream_free)};
    if (status || !answer.response) stream_free(self);
    return answer;
}
