/* The C peer of the soak; cast.h says what a peer does. */
#include <inttypes.h>
#include <ncs.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/languages/matrix.pb-c.h"

enum { TIMEOUT_MS = 2000, CHECK_MS = 500, MOST_OPEN = 256, MOST_WORDS = 10, MOST_BYTES = 1 << 20 };
enum { MOST_HELD = 16, HOLD_MS = 10, MAX_RATE = 2, POOL_THREADS = 3 };
enum { HANDLED, RETRIED, REJECTED };

typedef struct opening {
    unsigned long id; /* 0 if it is free */
    ncs_supplier *supplier;
    ncs_consumer *consumer;
} opening;

static ncs_client *client;
static ncs_pool *pool;
static opening openings[MOST_OPEN];

/* The events that are acknowledged explicitly. */
static struct {
    pthread_mutex_t lock;
    const ncs_event *events[MOST_HELD];
    size_t count, room;
} held = {PTHREAD_MUTEX_INITIALIZER, .room = MOST_HELD};

static void report(const ncs_event *event, void *id, int outcome) {
    const Matrix__Observation *got = ncs_event_body(event);
    bool intact = (int64_t)got->raw.len == got->exact;
    for (size_t i = 0; i < got->raw.len; i++) intact &= got->raw.data[i] == got->number % 128;
    printf("got %" PRIuPTR " %" PRIu32 " %d %d %d %" PRIu64 " %s\n", (uintptr_t)id, got->number,
           ncs_event_redelivered(event), intact, outcome, ncs_event_position(event),
           ncs_event_channel(event));
    if (outcome == RETRIED) ncs_event_retry(event, "not yet", 1);
    if (outcome == REJECTED) ncs_event_reject(event, "not this one");
}

static bool is_retried(const ncs_event *event) {
    return ncs_event_position(event) % 29 == 0 && ncs_event_deliveries(event) <= 2;
}

static void on_event(const ncs_event *event, void *id) {
    report(event, id, HANDLED);
}

static void on_exact(const ncs_event *event, void *id) {
    report(event, id, is_retried(event) ? RETRIED : HANDLED);
}

static void on_fallible(const ncs_event *event, void *id) {
    int last = ncs_event_position(event) % 41 == 0 ? REJECTED : HANDLED;
    report(event, id, is_retried(event) ? RETRIED : last);
}

static void on_batch(const ncs_event *const *events, size_t count, void *id) {
    for (size_t i = 0; i < count; i++) on_fallible(events[i], id);
}

static void on_explicit(const ncs_event *event, void *id) {
    on_fallible(event, id);
    pthread_mutex_lock(&held.lock);
    if (held.count < held.room)
        held.events[held.count++] = event;
    else
        ncs_event_release(&event);
    pthread_mutex_unlock(&held.lock);
}

/* The newest goes first. The caller has the lock. */
static void release_held(void) {
    while (held.count) ncs_event_release(&held.events[--held.count]);
}

static void *keep_releasing(void *unused) {
    while (usleep(HOLD_MS * 1000) == 0) {
        pthread_mutex_lock(&held.lock);
        release_held();
        pthread_mutex_unlock(&held.lock);
    }
    return unused;
}

static void hold_at_most(size_t room) {
    pthread_mutex_lock(&held.lock);
    release_held();
    held.room = room;
    pthread_mutex_unlock(&held.lock);
}

/* An event that was reported and still held at the close would come again. */
static ncs_status close_consumer(opening *self) {
    hold_at_most(0);
    ncs_status status = ncs_consumer_close(&self->consumer);
    hold_at_most(MOST_HELD);
    return status;
}

static void on_loss(const ncs_loss *loss, void *id) {
    printf("lost %" PRIuPTR " %" PRIu64 " %s: %s\n", (uintptr_t)id, loss->count, loss->channel,
           loss->message);
}

static void on_fate(ncs_fate fate, uint64_t first, uint64_t count, const char *reason, void *id) {
    printf("fate %" PRIuPTR " %d %" PRIu64 " %" PRIu64 " %s\n", (uintptr_t)id, (int)fate, first,
           count, reason);
}

static void on_state(ncs_state state, const char *channel, const char *reason, void *id) {
    if (state == NCS_STATE_RECONNECTING)
        printf("outage %" PRIuPTR " %s: %s\n", (uintptr_t)id, channel, reason);
}

/* A supplier's name is its id. */
static void on_supplier(const ncs_supplier_notice *notice, void *id) {
    if (notice->supplier)
        printf("notice %" PRIuPTR " %d %s %s\n", (uintptr_t)id, (int)notice->kind, notice->supplier,
               notice->channel);
}

static int64_t steady_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void on_request(const ncs_event *request, void *id) {
    (void)id;
    const Matrix__Observation *asked = ncs_event_body(request);
    printf("begun %" PRIu32 " %" PRId64 "\n", asked->number, steady_ms());
    if (asked->number % 4 == 0) usleep(HOLD_MS * 3000); /* so that others wait, and time out */
    ncs_event_reply(request, &asked->base);
}

static void on_reply(ncs_status status, const ncs_event *reply, void *number) {
    if (!status) status = ncs_reply_unpack(reply, &matrix__observation__descriptor);
    const Matrix__Observation *echo = status ? NULL : ncs_event_body(reply);
    printf("ended %" PRIuPTR " %d %" PRIu32 " %s\n", (uintptr_t)number, (int)status,
           echo ? echo->number : 0, status ? ncs_last_error() : "");
    ncs_event_release(&reply);
}

/* Once one call is refused, so are the rest. */
static ncs_status request(opening *self, char **words) {
    uintptr_t first = strtoul(words[2], NULL, 10), end = first + strtoul(words[3], NULL, 10);
    int timeout_ms = (int)strtol(words[4], NULL, 10);
    ncs_status status = NCS_OK;
    for (uintptr_t number = first; number < end; number++) {
        Matrix__Observation asked = MATRIX__OBSERVATION__INIT;
        asked.number = (uint32_t)number;
        asked.wanted = number % 3 != 0;
        void *user = (void *)number; /* NOLINT(performance-no-int-to-ptr): it is only a number */
        if (!status)
            status =
                ncs_request_async(self->supplier, &asked.base, NULL, timeout_ms, on_reply, user);
        if (status) on_reply(status, NULL, user);
        printf("made %" PRIuPTR " %" PRId64 "\n", number, steady_ms() + timeout_ms);
    }
    return status;
}

/* A pattern becomes ready even if a service is out of reach, so this asks the channel. */
static ncs_status check_reached(ncs_consumer *consumer, const char *channel, const char *name) {
    char *info = NULL;
    ncs_status status = ncs_admin_info(client, channel, &info);
    if (!status && !strstr(info, name)) status = NCS_NOT_FOUND;
    ncs_free(info);
    return status ? status : ncs_consumer_drain(consumer, TIMEOUT_MS);
}

static ncs_status subscribe(ncs_consumer *consumer, const char *share, const char *manner,
                            void *id) {
    const ProtobufCMessageDescriptor *type = &matrix__observation__descriptor;
    ncs_subscribe_options wanted = {
        sizeof wanted, .filter = strcmp(share, "some") == 0 ? "$.wanted == TRUE" : NULL};
    if (strcmp(manner, "batches") == 0) {
        wanted.max_batch = 8;
        wanted.max_wait_ms = HOLD_MS;
        return ncs_subscribe_batch(consumer, type, on_batch, id, &wanted);
    }
    ncs_handler_fn *handler = on_event;
    if (strcmp(manner, "fallible") == 0) handler = on_fallible;
    if (strcmp(manner, "explicit") == 0) handler = on_explicit;
    if (strcmp(manner, "responder") == 0) handler = on_request;
    if (strcmp(manner, "exact") == 0) handler = on_exact;
    return ncs_subscribe(consumer, type, handler, id, &wanted);
}

static ncs_status consume(opening *self, char **words, void *id) {
    const char *kind = words[3], *name = words[4], *pattern = words[9];
    uint32_t cap = (uint32_t)strtoul(words[8], NULL, 10);
    bool responds = strcmp(kind, "responder") == 0;
    char unique[128];
    snprintf(unique, sizeof unique, "%s-%s-", name, words[1]);
    ncs_consumer_options options = {
        .size = sizeof options,
        .name = *pattern ? unique : name,
        .on_loss = on_loss,
        .user = id,
        .durable = strcmp(kind, "durable") == 0 ? name : NULL,
        .group = strcmp(kind, "worker") == 0 ? "crew" : NULL,
        .prefetch = strcmp(kind, "worker") == 0 ? 4 : 0,
        .from = strcmp(kind, "replay") == 0 ? NCS_FROM_START : NCS_FROM_NOW,
        .explicit_ack = strcmp(words[6], "explicit") == 0,
        .after = strtoull(words[7], NULL, 10),
        .pool = cap ? pool : NULL,
        .pool_cap = cap,
        .respond = responds,
        .on_supplier = strcmp(words[6], "watchdog") == 0 ? on_supplier : NULL,
        .max_rate = strcmp(words[6], "latest") == 0 ? MAX_RATE : 0,
    };
    ncs_status status =
        ncs_consumer_open(client, *pattern ? pattern : words[2], &options, &self->consumer);
    if (!status) status = subscribe(self->consumer, words[5], responds ? kind : words[6], id);
    if (!status) status = ncs_consumer_ready(self->consumer);
    return status || !*pattern ? status : check_reached(self->consumer, words[2], unique);
}

static ncs_status publish_frame(ncs_supplier *supplier, const ProtobufCMessage *event,
                                const ncs_publish_options *options) {
    ncs_type *type = NULL;
    ncs_buffer *frame = NULL;
    ncs_status status = ncs_type_opaque(event->descriptor->name, &type);
    if (!status)
        status = ncs_supplier_borrow(supplier, protobuf_c_message_get_packed_size(event), &frame);
    if (!status) protobuf_c_message_pack(event, ncs_buffer_data(frame));
    if (!status) status = ncs_publish_buffer(supplier, type, frame, options);
    ncs_buffer_release(&frame);
    ncs_type_release(&type);
    return status;
}

static ncs_status publish(opening *self, char **words, unsigned long *published) {
    static uint8_t raw[MOST_BYTES];
    unsigned long first = strtoul(words[2], NULL, 10), count = strtoul(words[3], NULL, 10);
    Matrix__Observation event = MATRIX__OBSERVATION__INIT;
    event.raw = (ProtobufCBinaryData){strtoul(words[4], NULL, 10) % MOST_BYTES, raw};
    event.exact = (int64_t)event.raw.len;
    for (; *published < count; ++*published) {
        event.number = (uint32_t)(first + *published);
        event.wanted = event.number % 3 != 0;
        memset(raw, (int)(event.number % 128), event.raw.len);
        ncs_property priority = {"Priority", NCS_INTEGER, {.integer = event.number % 4}};
        const char key[] = {(char)('a' + event.number % 4), '\0'};
        ncs_publish_options options = {sizeof options, .name = key, .header = &priority,
                                       .header_count = 1};
        ncs_property number = {"number", NCS_INTEGER, {.integer = event.number}};
        bool is_frame = event.raw.len > 1 << 16;
        options.data = &number;
        options.data_count = is_frame;
        ncs_status status = is_frame ? publish_frame(self->supplier, &event.base, &options)
                                     : ncs_publish(self->supplier, &event.base, &options);
        if (status) return status;
    }
    return NCS_OK;
}

static ncs_status obey(opening *self, char **words, unsigned long *published) {
    void *id = (void *)self->id; /* NOLINT(performance-no-int-to-ptr): it outlives the opening */
    if (strcmp(words[0], "connect") == 0) {
        ncs_client_options options = {sizeof options, .timeout_ms = TIMEOUT_MS, .idle_ms = CHECK_MS,
                                      .check_interval_ms = CHECK_MS};
        return ncs_client_open(NULL, &options, &client);
    }
    if (strcmp(words[0], "supply") == 0) {
        ncs_supplier_options options = {sizeof options, .name = words[1], .on_state = on_state,
                                        .on_fate = on_fate, .user = id};
        return ncs_supplier_open(client, words[2], &options, &self->supplier);
    }
    if (strcmp(words[0], "consume") == 0) return consume(self, words, id);
    if (strcmp(words[0], "publish") == 0) return publish(self, words, published);
    if (strcmp(words[0], "request") == 0) return request(self, words);
    if (strcmp(words[0], "flush") == 0) return ncs_flush(self->supplier, TIMEOUT_MS);
    if (strcmp(words[0], "drain") == 0) return ncs_consumer_drain(self->consumer, TIMEOUT_MS);
    if (strcmp(words[0], "suspend") == 0) return ncs_consumer_suspend(self->consumer);
    if (strcmp(words[0], "resume") == 0) return ncs_consumer_resume(self->consumer);
    if (strcmp(words[0], "revive") == 0)
        return ncs_admin_retry_dead(client, words[2], NULL, NULL, NULL);
    if (strcmp(words[0], "purge") == 0) return ncs_admin_purge(client, words[2], NULL);
    return self->supplier ? ncs_supplier_close(&self->supplier) : close_consumer(self);
}

static opening *find(unsigned long id) {
    opening *vacant = openings;
    for (opening *each = openings; each < openings + MOST_OPEN; each++) {
        if (each->id == id) return each;
        if (!each->id) vacant = each;
    }
    vacant->id = id;
    return vacant;
}

int main(void) {
    setlinebuf(stdout);
    pthread_t releaser;
    if (pthread_create(&releaser, NULL, keep_releasing, NULL)) return 1;
    ncs_pool_options threads = {sizeof threads, .threads = POOL_THREADS};
    if (ncs_pool_open(&threads, &pool)) return 1;
    for (char line[256], cause[512]; fgets(line, sizeof line, stdin);) {
        char *words[MOST_WORDS], *rest = line;
        for (size_t i = 0; i < MOST_WORDS; i++) words[i] = rest ? strsep(&rest, " \n") : "";
        opening *self = find(strtoul(words[1], NULL, 10));
        unsigned long published = 0;
        ncs_status status = obey(self, words, &published);
        snprintf(cause, sizeof cause, "%s", status ? ncs_last_error() : "");
        if (status && strcmp(words[0], "consume") == 0) (void)close_consumer(self);
        if (!self->supplier && !self->consumer) self->id = 0;
        printf("%s %lu %s\n", status ? "failed" : "done", published, cause);
    }
    hold_at_most(0);
    (void)ncs_client_close(&client);
    return ncs_pool_close(&pool) != NCS_OK;
}
