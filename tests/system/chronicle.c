/* Numbered traffic through a cluster, and its checker. */
#include "tests/system/chronicle.h"

#include "base/clock.h"
#include "tests/system/commands.h"
#include "tests/system/persistence.h"
#include "tests/system/stream.h"
#include "tests/system/task.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Sources 0 to 2 publish on "fridge", and the last on "weather". */
enum { FRIDGE_SOURCES = 3, WEATHER = FRIDGE_SOURCES, SOURCES };
/* Those before the workers are each owed all of "fridge", in order. */
enum { DURABLE, PLAIN, PATTERN, FUSSY, FIRST_WORKER, SECOND_WORKER, FORECASTER, READERS };
enum { PUBLISHING_INTERVAL_MS = 5, WORKER_CAPACITY = 64, STANDSTILL_EVENTS = 100 };
enum { RETRIED_EVERY = 47, REJECTED_EVERY = 101 };
enum { REQUEST_INTERVAL_MS = 5, REQUEST_TIMEOUT_MS = 500, MAX_REQUESTS = 1 << 24 };

/* Requests numbered from 1, made one at a time. */
typedef struct caller {
    ncs_supplier *supplier;
    task *task;
    uint8_t *outcomes; /* an ncs_status for each number */
    _Atomic int64_t made, last_answered;
    atomic_bool stopping;
    recorder *begun;
} caller;

typedef struct reader {
    ncs_consumer *consumer;
    recorder *seen;
    size_t scanned;
    int64_t newest[SOURCES];
} reader;

struct chronicle {
    cluster *cluster;
    bool defaults;
    ncs_supplier *suppliers[SOURCES];
    stream *streams[SOURCES];
    reader readers[READERS];
    caller requests;
};

#define PUBLISHER(source)                                                                          \
    static ncs_status publish_##source(ncs_supplier *supplier, int64_t number) {                   \
        pause_ms(PUBLISHING_INTERVAL_MS);                                                          \
        return publish_sample(supplier, source, number, 0);                                        \
    }
PUBLISHER(0)
PUBLISHER(1)
PUBLISHER(2)
PUBLISHER(3)

/* A lease may lapse by itself on a loaded machine, so opening waits for the next instance. */
static ncs_client *open_client(const chronicle *log, recorder *r) {
    ncs_client_options options = recorder_client_options(r);
    options.wait_ms = options.timeout_ms = PATIENCE_MS;
    if (log->defaults) options.idle_ms = options.check_interval_ms = 0;
    return site_client(log->cluster->site, &options);
}

static int64_t number_of(const ncs_event *event) {
    return ((const Probe__Sample *)ncs_event_body(event))->number;
}

static atomic_int retry_count;

/* A retry holds up later events for a write or two, so one that is behind retries nothing. */
static bool retries(const ncs_event *event) {
    if (clock_utc() - ncs_event_time(event) > 200 * MILLISECOND) return false;
    bool fails = number_of(event) % RETRIED_EVERY == 1 && ncs_event_deliveries(event) == 1;
    if (fails) ncs_event_retry(event, "not yet", 1);
    retry_count += fails;
    return fails;
}

static void work(const ncs_event *event, void *seen) {
    if (!retries(event)) record_event(event, seen);
}

static bool is_rejected(int64_t number) {
    return number % REJECTED_EVERY == 1;
}

static void fuss(const ncs_event *event, void *seen) {
    if (retries(event)) return;
    if (is_rejected(number_of(event)))
        ncs_event_reject(event, "never");
    else
        record_event(event, seen);
}

static ncs_status make_requests(void *object) {
    caller *self = object;
    while (!self->stopping && self->made + 1 < MAX_REQUESTS) {
        int64_t number = ++self->made;
        ncs_status status = request_sample(self->supplier, number, REQUEST_TIMEOUT_MS, NULL);
        if (status && status != NCS_NOT_BEGUN && status != NCS_MAYBE_BEGUN) return status;
        self->outcomes[number] = (uint8_t)status;
        if (!status) self->last_answered = number;
        pause_ms(REQUEST_INTERVAL_MS);
    }
    return NCS_OK;
}

static bool stop_requests(void *object) {
    ((caller *)object)->stopping = true;
    return true;
}

static void start_requests(chronicle *log) {
    site *s = log->cluster->site;
    caller *self = &log->requests;
    self->begun = recorder_new(s);
    self->outcomes = site_alloc(s, MAX_REQUESTS);
    open_responder(open_client(log, self->begun), (ncs_consumer_options){0}, record_event,
                   self->begun);
    self->supplier = open_supplier(open_client(log, recorder_new(s)), "mount", NULL, NULL);
    site_defer(s, STAGE_UNBLOCK, stop_requests, self);
    self->task = task_start(s, make_requests, self);
}

static void open_reader(chronicle *log, int which) {
    reader *own = &log->readers[which];
    own->seen = recorder_new(log->cluster->site);
    ncs_consumer_options options = recorder_consumer_options(own->seen, NULL);
    if (which == DURABLE) options.durable = "logger";
    if (which == PATTERN) options.durable = "archiver";
    if (which == FUSSY) options.durable = "fussy";
    ncs_handler_fn *handler = which == FUSSY ? fuss : record_event;
    if (which == FIRST_WORKER || which == SECOND_WORKER) {
        handler = work;
        options.group = "farm";
        options.prefetch = WORKER_CAPACITY;
    }
    assert_ok(ncs_consumer_open(open_client(log, own->seen),
                                which == FORECASTER ? "weather"
                                : which == PATTERN  ? "fri*"
                                                    : "fridge",
                                &options, &own->consumer));
    assert_ok(ncs_subscribe(own->consumer, SAMPLE, handler, own->seen, NULL));
    assert_ok(ncs_consumer_ready(own->consumer));
}

chronicle *chronicle_start(cluster *c) {
    static const char *const brisk[] = {"--etcd-lease", "2s", "--grace", "60s", NULL};
    static stream_publish_fn *const publishers[] = {publish_0, publish_1, publish_2, publish_3};
    site *s = c->site;
    chronicle *log = site_alloc(s, sizeof *log);
    log->cluster = c;
    log->defaults = number_from_environment("CLUSTER_DEFAULTS", 0);
    c->flags = log->defaults ? NULL : brisk;
    site_configure(s, "fridge", PERSISTENT_EVENTS "Groups:\n  farm: {MaxDeliveries: 1000}\n");
    site_configure(s, "mount", PERSISTENT_EVENTS);
    int64_t began = now_ms();
    cluster_start(c);
    for (int i = 0; i < READERS; i++) open_reader(log, i);
    for (int i = 0; i < SOURCES; i++) {
        recorder *told = recorder_new(s);
        log->suppliers[i] =
            open_supplier(open_client(log, told), i == WEATHER ? "weather" : "fridge", NULL, told);
        log->streams[i] = stream_start_with(s, log->suppliers[i], publishers[i]);
    }
    start_requests(log);
    chronicle_await_flow(log, "the start", began);
    return log;
}

/* While it runs */

/* An event counts as published once the call has returned, so one more may be on its way. */
static void mark(const chronicle *log, int64_t marks[SOURCES]) {
    for (int i = 0; i < SOURCES; i++) marks[i] = stream_published(log->streams[i]) + 1;
}

static int64_t newest(chronicle *log, int which, int source) {
    reader *own = &log->readers[which];
    for (size_t count = recorder_count(own->seen); own->scanned < count; own->scanned++) {
        recorded_event event = recorder_event(own->seen, own->scanned);
        if (!event.number) continue;
        if (event.source >= SOURCES) FAIL("an event came from source %" PRId64, event.source);
        if (event.number > own->newest[event.source]) own->newest[event.source] = event.number;
    }
    return own->newest[source];
}

static bool have_passed(chronicle *log, const int64_t marks[SOURCES]) {
    for (int i = 0; i < FRIDGE_SOURCES; i++) {
        for (int which = 0; which < FIRST_WORKER; which++)
            if (newest(log, which, i) <= marks[i]) return false;
        if (newest(log, FIRST_WORKER, i) <= marks[i] && newest(log, SECOND_WORKER, i) <= marks[i])
            return false;
    }
    return newest(log, FORECASTER, WEATHER) > marks[WEATHER];
}

void chronicle_await_flow(chronicle *log, const char *fault, int64_t since) {
    int64_t marks[SOURCES];
    mark(log, marks);
    caller *requests = &log->requests;
    int64_t made = requests->made;
    WAIT_WITHIN(CLUSTER_PATIENCE_MS, have_passed(log, marks));
    WAIT_WITHIN(CLUSTER_PATIENCE_MS, requests->last_answered > made || task_done(requests->task));
    if (task_done(requests->task)) task_expect(requests->task, NCS_OK);
    printf("delivery resumed %" PRId64 " ms after %s\n", now_ms() - since, fault);
    /* So that the next fault meets steady traffic. */
    stream_advance(log->streams[0], 20);
}

void chronicle_expect_standstill(chronicle *log, bool (*over)(cluster *c)) {
    int64_t marks[SOURCES], later[SOURCES];
    mark(log, marks);
    WAIT_WITHIN(CLUSTER_PATIENCE_MS, over(log->cluster));
    mark(log, later);
    marks[WEATHER] = later[WEATHER];
    stream_advance(log->streams[WEATHER], STANDSTILL_EVENTS);
    for (int i = 0; i < SOURCES; i++) {
        require(stream_published(log->streams[i]) > marks[i]);
        assert_in_range(supplier_stats(log->suppliers[i]).accepted, 0, marks[i]);
        for (int which = 0; which < READERS; which++)
            assert_in_range(newest(log, which, i), 0, marks[i]);
    }
}

/* The whole history */

/* Each job was done, and no more than one of its deliveries was unmarked. */
static void check_jobs(chronicle *log, int source, int64_t last) {
    struct {
        int all, unmarked;
    } *times = site_alloc(log->cluster->site, (size_t)(last + 1) * sizeof *times);
    for (int which = FIRST_WORKER; which <= SECOND_WORKER; which++) {
        recorder *seen = log->readers[which].seen;
        for (size_t i = 0; i < recorder_count(seen); i++) {
            recorded_event job = recorder_event(seen, i);
            if (job.source != source) continue;
            assert_in_range(job.number, 1, last);
            times[job.number].all++;
            times[job.number].unmarked += !job.redelivered;
        }
    }
    for (int64_t number = 1; number <= last; number++) {
        if (!times[number].all || times[number].unmarked > 1)
            FAIL("job %" PRId64 " of source %d was done %d times, %d of them unmarked", number,
                 source, times[number].all, times[number].unmarked);
    }
}

/* In order and never twice, with no more holes than the gaps that it was told of. */
static void check_weather(recorder *seen, int64_t last) {
    int64_t previous = 0;
    size_t holes = 0;
    for (size_t i = 0; i < recorder_count(seen); i++) {
        int64_t number = recorder_event(seen, i).number;
        if (!number) continue;
        assert_in_range(number, previous + 1, last);
        holes += number > previous + 1;
        previous = number;
    }
    assert_in_range(holes + (previous < last), 0, recorder_losses(seen, NCS_LOSS_GAP));
}

/* It handled all that it did not reject, once and in order. */
static void check_fussy(recorder *seen, int source, int64_t last) {
    int64_t due = 1 + is_rejected(1);
    for (size_t i = 0; i < recorder_count(seen); i++) {
        recorded_event event = recorder_event(seen, i);
        if (event.source != source) continue;
        assert_int_equal(event.number, due);
        due += 1 + is_rejected(due + 1);
    }
    assert_int_equal(due, last + 1 + is_rejected(last + 1));
}

/* None was begun twice, and what its caller was told is true. */
static void check_requests(chronicle *log) {
    caller *self = &log->requests;
    int *times = site_alloc(log->cluster->site, (size_t)(self->made + 1) * sizeof *times);
    for (size_t i = 0; i < recorder_count(self->begun); i++) {
        int64_t number = recorder_event(self->begun, i).number;
        assert_in_range(number, 1, self->made);
        times[number]++;
    }
    int64_t answered = 0, unsure = 0;
    for (int64_t number = 1; number <= self->made; number++) {
        ncs_status told = self->outcomes[number];
        if (times[number] < (told == NCS_OK) || times[number] > (told != NCS_NOT_BEGUN))
            FAIL("request %" PRId64 " was begun %d times, and its caller got %s", number,
                 times[number], ncs_status_name(told));
        answered += told == NCS_OK;
        unsure += told == NCS_MAYBE_BEGUN;
    }
    printf("of %" PRId64 " requests, %" PRId64 " were answered and %" PRId64 " maybe begun\n",
           self->made, answered, unsure);
}

/* JSON leaves out a field that is 0. */
static int64_t field_of(const json_t *letter, const char *name) {
    const char *text = json_string_value(json_object_get(json_object_get(letter, "body"), name));
    return text ? strtoll(text, NULL, 10) : 0;
}

/* The dead letters are the rejected events, each once. */
static void check_dead_letters(chronicle *log, const int64_t last[SOURCES]) {
    site *s = log->cluster->site;
    ncs_client *client = open_client(log, recorder_new(s));
    int64_t counts[FRIDGE_SOURCES] = {0};
    bool *listed[FRIDGE_SOURCES];
    for (int i = 0; i < FRIDGE_SOURCES; i++) listed[i] = site_alloc(s, (size_t)last[i] + 1);
    uint64_t cursor = 0;
    do {
        char *text = NULL;
        assert_ok(ncs_admin_dead_letters(client, "fridge", NULL, NULL, &cursor, &text));
        const json_t *page = site_parse(s, text);
        ncs_free(text);
        for (size_t i = 0; i < json_array_size(page); i++) {
            int64_t source = field_of(json_array_get(page, i), "source");
            require(source >= 0 && source < FRIDGE_SOURCES);
            int64_t number = field_of(json_array_get(page, i), "number");
            if (!is_rejected(number) || number > last[source] || listed[source][number])
                FAIL("event %" PRId64 " of source %" PRId64
                     " is a dead letter twice, or was never rejected",
                     number, source);
            listed[source][number] = true;
            counts[source]++;
        }
    } while (cursor);
    for (int i = 0; i < FRIDGE_SOURCES; i++)
        assert_int_equal(counts[i], (last[i] - 1) / REJECTED_EVERY + 1);
    printf("%" PRId64 " persistent events made %d retries and %" PRId64 " dead letters\n",
           last[0] + last[1] + last[2], retry_count, counts[0] + counts[1] + counts[2]);
}

void chronicle_finish(chronicle *log) {
    stop_requests(&log->requests);
    task_expect(log->requests.task, NCS_OK);
    int64_t last[SOURCES];
    for (int i = 0; i < SOURCES; i++) {
        last[i] = stream_finish(log->streams[i]);
        assert_int_equal(supplier_stats(log->suppliers[i]).accepted, last[i]);
    }
    for (int which = 0; which < READERS; which++) drain_consumer(log->readers[which].consumer);
    for (int i = 0; i < FRIDGE_SOURCES; i++) {
        for (int which = 0; which < FUSSY; which++)
            assert_samples_from(log->readers[which].seen, i, 1, last[i]);
        check_fussy(log->readers[FUSSY].seen, i, last[i]);
        check_jobs(log, i, last[i]);
    }
    check_dead_letters(log, last);
    check_requests(log);
    check_weather(log->readers[FORECASTER].seen, last[WEATHER]);
    for (int which = 0; which < READERS; which++) {
        newest(log, which, 0); /* which fails on an event from any other source */
        if (which != FORECASTER)
            assert_int_equal(recorder_lines(log->readers[which].seen, "loss "), 0);
    }
}
