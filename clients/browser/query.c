/* Answers a history query with one JSON object a line. The connection's thread reads a block of
 * events only once its peer has taken the last, so a slow reader costs no memory. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/thread.h"
#include "base/units.h"
#include "clients/browser/routes.h"

enum { MAX_QUERIES = 16, INTERRUPT_INTERVAL_MS = 20 };

#define MAX_BODY MIB
#define BLOCK_SIZE (32 * KIB)

/* A block that has been this long in the making is sent without waiting for it to fill. */
#define BLOCK_TIME (100 * MILLISECOND)

typedef struct query {
    backend *shared;
    struct MHD_Connection *connection;
    int peer;           /* the connection's socket, borrowed */
    int over;           /* an eventfd, which ends the watcher */
    ncs_client *client; /* its own, so that it can be interrupted, and warnings come here */
    pthread_t watcher;  /* of the peer */
    bool has_watcher;

    /* The connection's thread alone uses these. */
    ncs_history *history; /* NULL once the last line is made */
    buffer sending;
    size_t sent;
    uint64_t events;
    bool incomplete;

    pthread_mutex_t lock; /* for the lines, as the library logs from threads of its own */
    buffer lines;
} query;

static void add_line(query *self, const char *json) {
    pthread_mutex_lock(&self->lock);
    if (json) buffer_printf(&self->lines, "%s\n", json);
    self->lines.failed |= !json;
    pthread_mutex_unlock(&self->lock);
}

/* Takes the notice over. */
static void add_notice(query *self, json_t *notice) {
    char *json = json_dumps(notice, JSON_COMPACT);
    add_line(self, json);
    free(json);
    json_decref(notice);
}

static void on_loss(const ncs_loss *loss, void *user) {
    query *self = user;
    self->incomplete = true;
    json_t *count = loss->count ? json_integer((json_int_t)loss->count) : json_null();
    add_notice(self, json_pack("{ss ss? so ss}", "notice", ncs_loss_reason_name(loss->reason),
                               "channel", loss->channel, "count", count, "message", loss->message));
}

static void on_log(ncs_log_level level, const char *message, void *user) {
    if (level >= NCS_LOG_WARNING)
        add_notice(user, json_pack("{ss ss}", "notice", "warning", "message", message));
}

static ncs_status add_event(query *self, const ncs_event *event, size_t *added) {
    size_t size = 0;
    ncs_event_bytes(event, &size);
    if (size > MAX_BODY) {
        self->incomplete = true;
        add_notice(self, json_pack("{ss ss sI ss ss}", "notice", "large", "channel",
                                   ncs_event_channel(event), "position",
                                   (json_int_t)ncs_event_position(event), "accepted",
                                   format_time(ncs_event_accepted(event)).text, "message",
                                   "its body has more than 1 MiB; ncs history shows it"));
        *added += BLOCK_SIZE;
        return NCS_OK;
    }
    char *json = NULL;
    ncs_status status = ncs_event_to_json(event, &json);
    if (status) return status;
    add_line(self, json);
    *added += strlen(json);
    self->events++;
    ncs_free(json);
    return NCS_OK;
}

static void finish(query *self, ncs_status status) {
    json_int_t events = (json_int_t)self->events;
    add_notice(self, status ? json_pack("{ss sI ss}", "notice", "failure", "events", events,
                                        "message", ncs_last_error())
                            : json_pack("{ss sI sb}", "notice", "end", "events", events, "complete",
                                        !self->incomplete));
    ncs_history_close(&self->history);
}

/* A long search for the next match is no idleness of the peer, so the timeout is off meanwhile. */
static void refill(query *self) {
    MHD_set_connection_option(self->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    int64_t due = clock_steady() + BLOCK_TIME;
    size_t added = 0;
    do {
        const ncs_event *event = NULL;
        ncs_status status = ncs_history_next(self->history, &event);
        if (!status && event) status = add_event(self, event, &added);
        if (status || !event) finish(self, status);
    } while (self->history && added < BLOCK_SIZE && clock_steady() < due);
    MHD_set_connection_option(self->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              (unsigned)IDLE_SECONDS);
    buffer_free(&self->sending);
    self->sent = 0;
    pthread_mutex_lock(&self->lock);
    self->sending = self->lines;
    self->lines = (buffer){0};
    pthread_mutex_unlock(&self->lock);
}

static ssize_t on_read(void *user, uint64_t position, char *out, size_t capacity) {
    (void)position;
    query *self = user;
    if (self->sent == self->sending.size) {
        if (!self->history) return MHD_CONTENT_READER_END_OF_STREAM;
        refill(self);
    }
    if (self->sending.failed) return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t size = MIN(capacity, self->sending.size - self->sent);
    memcpy(out, self->sending.data + self->sent, size);
    self->sent += size;
    return (ssize_t)size;
}

/* Ends a wait for a service once the peer has closed the socket, or the server has shut it down to
 * stop. An interrupt reaches only a call that is waiting already, so it is repeated. */
static void *watch_peer(void *user) {
    query *self = user;
    struct pollfd items[] = {{.fd = self->over, .events = POLLIN},
                             {.fd = self->peer, .events = POLLRDHUP}};
    while (poll(items, COUNT_OF(items), -1) < 0 && errno == EINTR) continue;
    while (poll(items, 1, 0) <= 0) {
        ncs_client_interrupt(self->client);
        poll(items, 1, INTERRUPT_INTERVAL_MS);
    }
    return NULL;
}

static void query_free(void *user) {
    query *self = user;
    if (self->has_watcher) {
        eventfd_write(self->over, 1);
        pthread_join(self->watcher, NULL);
    }
    ncs_history_close(&self->history);
    ncs_client_close(&self->client);
    self->shared->queries--;
    if (self->over >= 0) close(self->over);
    pthread_mutex_destroy(&self->lock);
    buffer_free(&self->sending);
    buffer_free(&self->lines);
    free(self);
}

static ncs_status read_time(const request *asked, const char *name, int64_t *time) {
    const char *text = request_parameter(asked, name);
    if (!text) return NCS_OK;
    if (parse_time(text, time))
        return fail(NCS_INVALID, "%s: %s%s", name, ncs_last_error(),
                    strchr(text, ' ') ? "; in a URL, write + as %2B" : "");
    *time = MAX(*time, 1); /* 0 stands for no bound */
    return NCS_OK;
}

static ncs_status read_count(const request *asked, const char *name, uint64_t *count) {
    const char *text = request_parameter(asked, name);
    if (!text) return NCS_OK;
    errno = 0;
    *count = strtoull(text, NULL, 10);
    if (*count && !errno && !text[strspn(text, "0123456789")]) return NCS_OK;
    return fail(NCS_INVALID, "%s \"%.100s\" is not a whole number above 0", name, text);
}

static ncs_status read_flag(const request *asked, const char *name, bool *flag) {
    const char *text = request_parameter(asked, name);
    *flag = text && (!strcmp(text, "true") || !strcmp(text, "1"));
    if (!text || *flag || !strcmp(text, "false") || !strcmp(text, "0")) return NCS_OK;
    return fail(NCS_INVALID, "%s \"%.100s\" is not true or false", name, text);
}

static ncs_status read_options(const request *asked, ncs_history_options *options) {
    options->type = request_parameter(asked, "type");
    options->domain = request_parameter(asked, "domain");
    options->filter = request_parameter(asked, "filter");
    if (read_time(asked, "from", &options->from_time) ||
        read_time(asked, "until", &options->until_time) ||
        read_count(asked, "last", &options->last) || read_count(asked, "after", &options->after) ||
        read_count(asked, "before", &options->before) || read_flag(asked, "kept", &options->kept))
        return NCS_INVALID;
    if (options->until_time && options->until_time <= options->from_time)
        return fail(NCS_INVALID, "until is not after from");
    return options->filter ? ncs_filter_check(options->filter) : NCS_OK;
}

static ncs_status start(query *self, const request *asked) {
    if (++self->shared->queries > MAX_QUERIES)
        return fail(NCS_LIMIT, "%d history queries are under way, which is the limit; try again",
                    MAX_QUERIES);
    const char *channels = request_parameter(asked, "channels");
    if (!channels)
        return fail(NCS_INVALID, "give channels: a name, a pattern, or several with commas");
    ncs_history_options options = {.size = sizeof options, .on_loss = on_loss, .user = self};
    ncs_status status = read_options(asked, &options);
    if (status) return status;
    self->over = eventfd(0, EFD_CLOEXEC);
    if (self->over < 0) return fail(NCS_SYSTEM, "cannot start a query: %s", strerror(errno));
    status = self->shared->connect(self->shared->naming, on_log, self, &self->client);
    if (!status) status = thread_start(&self->watcher, watch_peer, self);
    self->has_watcher = !status;
    return status ? status : ncs_history_open(self->client, channels, &options, &self->history);
}

reply route_query(const request *asked) {
    query *self = malloc(sizeof *self);
    if (!self) return reply_failure(fail_memory());
    *self = (query){asked->shared, asked->connection, request_socket(asked), .over = -1};
    pthread_mutex_init(&self->lock, NULL);
    ncs_status status = start(self, asked);
    reply answer = status ? reply_failure(status)
                          : (reply){MHD_HTTP_OK, "application/x-ndjson",
                                    MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_SIZE,
                                                                      on_read, self, query_free)};
    if (status == NCS_UNSUPPORTED) answer.code = MHD_HTTP_CONFLICT; /* nothing is retained */
    if (status || !answer.response) query_free(self);
    return answer;
}
