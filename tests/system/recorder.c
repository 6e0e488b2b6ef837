/* What the library tells a test. The callbacks run on the library's threads, where an assertion
 * would end the program without a teardown. */
#include "tests/system/recorder.h"

#include "tests/system/probe.pb-c.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KINDS = 16, REPORTED_LINES = 40 };

struct recorder {
    pthread_mutex_t lock;
    pthread_cond_t released;
    bool held;
    recorded_event *events;
    size_t event_count;
    char **lines;
    size_t line_count;
    size_t states[KINDS];
    size_t losses[KINDS];
    size_t lost[KINDS];
    uint64_t fates[KINDS];
    uint64_t fates_told;
    /* The fates cover 1 to n once each only if the numbers told add up as 1 to n do. */
    uint64_t fate_number_sum;
};

/* Makes room for one more element. An array's capacity is its count, up to a power of two. */
static void *grow(void *array, size_t count, size_t element_size) {
    if (count & (count - 1)) return array;
    void *grown = realloc(array, (count ? 2 * count : 1) * element_size);
    if (!grown) abort();
    return grown;
}

__attribute__((format(printf, 2, 3))) static void add_line(recorder *r, const char *format, ...) {
    r->lines = grow(r->lines, r->line_count, sizeof *r->lines);
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&r->lines[r->line_count++], format, arguments) < 0) abort();
    va_end(arguments);
}

void record_event(const ncs_event *event, void *user) {
    recorded_event seen = {.time = ncs_event_time(event),
                           .count = ncs_event_count(event),
                           .redelivered = ncs_event_redelivered(event),
                           .handled_ms = now_ms()};
    snprintf(seen.type, sizeof seen.type, "%s", ncs_event_type_name(event));
    snprintf(seen.domain, sizeof seen.domain, "%s", ncs_event_domain(event));
    snprintf(seen.name, sizeof seen.name, "%s", ncs_event_name(event));
    snprintf(seen.supplier, sizeof seen.supplier, "%s", ncs_event_supplier(event));
    ncs_event_bytes(event, &seen.size);
    const Probe__Sample *sample = ncs_event_body(event);
    if (sample && sample->base.descriptor == &probe__sample__descriptor) {
        seen.source = sample->source;
        seen.number = sample->number;
    }

    recorder *r = user;
    pthread_mutex_lock(&r->lock);
    r->events = grow(r->events, r->event_count, sizeof seen);
    r->events[r->event_count++] = seen;
    while (r->held) pthread_cond_wait(&r->released, &r->lock);
    pthread_mutex_unlock(&r->lock);
}

void record_state(ncs_state state, const char *channel, const char *reason, void *user) {
    static const char *const names[KINDS] = {"?", "connected", "reconnecting", "closed"};
    recorder *r = user;
    pthread_mutex_lock(&r->lock);
    r->states[state]++;
    add_line(r, "%s %s: %s", names[state], channel, reason);
    pthread_mutex_unlock(&r->lock);
}

void record_loss(const ncs_loss *loss, void *user) {
    recorder *r = user;
    pthread_mutex_lock(&r->lock);
    r->losses[loss->reason]++;
    r->lost[loss->reason] += loss->count;
    add_line(r, "loss %s: %s", loss->channel, loss->message);
    pthread_mutex_unlock(&r->lock);
}

void record_fate(ncs_fate fate, uint64_t first, uint64_t count, const char *reason, void *user) {
    recorder *r = user;
    pthread_mutex_lock(&r->lock);
    r->fates[fate] += count;
    r->fates_told += count;
    r->fate_number_sum += count * first + count * (count - 1) / 2;
    if (fate != NCS_FATE_ACCEPTED) {
        add_line(r, "%s %" PRIu64 "+%" PRIu64 ": %s",
                 fate == NCS_FATE_REFUSED ? "refused" : "unknown", first, count, reason);
    }
    pthread_mutex_unlock(&r->lock);
}

void record_run(ncs_run run, const char *channel, void *user) {
    static const char *const names[KINDS] = {"?", "start", "stop", "terminate"};
    recorder *r = user;
    pthread_mutex_lock(&r->lock);
    add_line(r, "run %s %s: after %zu events", names[run], channel, r->event_count);
    pthread_mutex_unlock(&r->lock);
}

void record_log(ncs_log_level level, const char *message, void *user) {
    static const char *const names[KINDS] = {"?", "debug", "info", "warning", "error"};
    recorder *r = user;
    pthread_mutex_lock(&r->lock);
    add_line(r, "%s: %s", names[level], message);
    pthread_mutex_unlock(&r->lock);
}

ncs_client_options recorder_client_options(recorder *r) {
    return (ncs_client_options){.size = sizeof(ncs_client_options),
                                .idle_ms = 100,
                                .check_interval_ms = 100,
                                .log = record_log,
                                .log_user = r};
}

ncs_consumer_options recorder_consumer_options(recorder *r, const char *name) {
    return (ncs_consumer_options){.size = sizeof(ncs_consumer_options),
                                  .name = name,
                                  .on_state = record_state,
                                  .on_loss = record_loss,
                                  .on_run = record_run,
                                  .user = r};
}

ncs_supplier_options recorder_supplier_options(recorder *r, const char *name) {
    return (ncs_supplier_options){.size = sizeof(ncs_supplier_options),
                                  .name = name,
                                  .on_state = record_state,
                                  .on_fate = record_fate,
                                  .user = r};
}

static void set_held(recorder *r, bool held) {
    pthread_mutex_lock(&r->lock);
    r->held = held;
    pthread_cond_broadcast(&r->released);
    pthread_mutex_unlock(&r->lock);
}

void recorder_hold(recorder *r) {
    set_held(r, true);
}

void recorder_release(recorder *r) {
    set_held(r, false);
}

static size_t read_counter(recorder *r, const size_t *counter) {
    pthread_mutex_lock(&r->lock);
    size_t value = *counter;
    pthread_mutex_unlock(&r->lock);
    return value;
}

size_t recorder_count(recorder *r) {
    return read_counter(r, &r->event_count);
}

size_t recorder_states(recorder *r, ncs_state state) {
    return read_counter(r, &r->states[state]);
}

size_t recorder_losses(recorder *r, ncs_loss_reason reason) {
    return read_counter(r, &r->losses[reason]);
}

uint64_t recorder_lost(recorder *r, ncs_loss_reason reason) {
    return read_counter(r, &r->lost[reason]);
}

recorded_event recorder_event(recorder *r, size_t index) {
    require(index < recorder_count(r));
    pthread_mutex_lock(&r->lock);
    recorded_event event = r->events[index];
    pthread_mutex_unlock(&r->lock);
    return event;
}

uint64_t recorder_fates(recorder *r, ncs_fate fate) {
    pthread_mutex_lock(&r->lock);
    uint64_t count = r->fates[fate];
    bool each_told_once = r->fate_number_sum == r->fates_told * (r->fates_told + 1) / 2;
    pthread_mutex_unlock(&r->lock);
    require(each_told_once);
    return count;
}

static size_t find_lines(recorder *r, const char *text, const char **first) {
    size_t count = 0;
    pthread_mutex_lock(&r->lock);
    for (size_t i = 0; i < r->line_count; i++) {
        if (strstr(r->lines[i], text) && count++ == 0) *first = r->lines[i];
    }
    pthread_mutex_unlock(&r->lock);
    return count;
}

size_t recorder_lines(recorder *r, const char *text) {
    const char *first = NULL;
    return find_lines(r, text, &first);
}

const char *recorder_line(recorder *r, const char *text) {
    const char *first = NULL;
    find_lines(r, text, &first);
    return first;
}

static bool unblock_recorder(void *r) {
    recorder_release(r);
    return true;
}

static bool report_recorder(void *object) {
    recorder *r = object;
    pthread_mutex_lock(&r->lock);
    if (r->event_count || r->line_count) {
        fprintf(stderr, "--- a recorder of %zu events\n", r->event_count);
    }
    for (size_t i = 0; i < r->line_count && i < REPORTED_LINES; i++) {
        fprintf(stderr, "%s\n", r->lines[i]);
    }
    pthread_mutex_unlock(&r->lock);
    return true;
}

static bool free_recorder(void *object) {
    recorder *r = object;
    for (size_t i = 0; i < r->line_count; i++) free(r->lines[i]);
    free(r->lines);
    free(r->events);
    pthread_cond_destroy(&r->released);
    pthread_mutex_destroy(&r->lock);
    return true;
}

recorder *recorder_new(site *s) {
    recorder *r = site_alloc(s, sizeof *r);
    pthread_mutex_init(&r->lock, NULL);
    pthread_cond_init(&r->released, NULL);
    site_defer(s, STAGE_UNBLOCK, unblock_recorder, r);
    site_defer(s, STAGE_REPORT, report_recorder, r);
    site_defer(s, STAGE_MEMORY, free_recorder, r);
    return r;
}
