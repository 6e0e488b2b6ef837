/* The C peer of the soak; cast.h says what a peer does. */
#include <inttypes.h>
#include <ncs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/languages/matrix.pb-c.h"

enum { TIMEOUT_MS = 2000, CHECK_MS = 500, MOST_OPEN = 256, MOST_WORDS = 6, MOST_BYTES = 1 << 16 };

typedef struct opening {
    unsigned long id; /* 0 if it is free */
    ncs_supplier *supplier;
    ncs_consumer *consumer;
} opening;

static ncs_client *client;
static opening openings[MOST_OPEN];

static void on_event(const ncs_event *event, void *id) {
    const Matrix__Observation *got = ncs_event_body(event);
    bool intact = (int64_t)got->raw.len == got->exact;
    for (size_t i = 0; i < got->raw.len; i++) intact &= got->raw.data[i] == got->number % 128;
    printf("got %" PRIuPTR " %" PRIu32 " %d %d\n", (uintptr_t)id, got->number,
           ncs_event_redelivered(event), intact);
}

static void on_loss(const ncs_loss *loss, void *id) {
    printf("lost %" PRIuPTR " %" PRIu64 " %s\n", (uintptr_t)id, loss->count, loss->message);
}

static void on_fate(ncs_fate fate, uint64_t first, uint64_t count, const char *reason, void *id) {
    printf("fate %" PRIuPTR " %d %" PRIu64 " %" PRIu64 " %s\n", (uintptr_t)id, (int)fate, first,
           count, reason);
}

static ncs_status consume(opening *self, char **words, void *id) {
    const char *kind = words[3], *name = words[4];
    ncs_consumer_options options = {
        .size = sizeof options,
        .name = name,
        .on_loss = on_loss,
        .user = id,
        .durable = strcmp(kind, "durable") == 0 ? name : NULL,
        .group = strcmp(kind, "worker") == 0 ? "crew" : NULL,
        .prefetch = strcmp(kind, "worker") == 0 ? 4 : 0,
        .from = strcmp(kind, "replay") == 0 ? NCS_FROM_START : NCS_FROM_NOW,
    };
    ncs_subscribe_options wanted = {
        sizeof wanted, .filter = strcmp(words[5], "some") == 0 ? "$.wanted == TRUE" : NULL};
    ncs_status status = ncs_consumer_open(client, words[2], &options, &self->consumer);
    if (!status)
        status =
            ncs_subscribe(self->consumer, &matrix__observation__descriptor, on_event, id, &wanted);
    return status ? status : ncs_consumer_ready(self->consumer);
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
        ncs_publish_options options = {sizeof options, .header = &priority, .header_count = 1};
        ncs_status status = ncs_publish(self->supplier, &event.base, &options);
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
        ncs_supplier_options options = {sizeof options, .on_fate = on_fate, .user = id};
        return ncs_supplier_open(client, words[2], &options, &self->supplier);
    }
    if (strcmp(words[0], "consume") == 0) return consume(self, words, id);
    if (strcmp(words[0], "publish") == 0) return publish(self, words, published);
    if (strcmp(words[0], "flush") == 0) return ncs_flush(self->supplier, TIMEOUT_MS);
    if (strcmp(words[0], "drain") == 0) return ncs_consumer_drain(self->consumer, TIMEOUT_MS);
    if (strcmp(words[0], "suspend") == 0) return ncs_consumer_suspend(self->consumer);
    if (strcmp(words[0], "resume") == 0) return ncs_consumer_resume(self->consumer);
    return self->supplier ? ncs_supplier_close(&self->supplier)
                          : ncs_consumer_close(&self->consumer);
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
    for (char line[256], cause[512]; fgets(line, sizeof line, stdin);) {
        char *words[MOST_WORDS], *rest = line;
        for (size_t i = 0; i < MOST_WORDS; i++) words[i] = rest ? strsep(&rest, " \n") : "";
        opening *self = find(strtoul(words[1], NULL, 10));
        unsigned long published = 0;
        ncs_status status = obey(self, words, &published);
        snprintf(cause, sizeof cause, "%s", status ? ncs_last_error() : "");
        if (status && strcmp(words[0], "consume") == 0) (void)ncs_consumer_close(&self->consumer);
        if (!self->supplier && !self->consumer) self->id = 0;
        printf("%s %lu %s\n", status ? "failed" : "done", published, cause);
    }
    (void)ncs_client_close(&client);
    return 0;
}
