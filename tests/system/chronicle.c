/* Numbered traffic through a cluster, and its checker. */
#include "tests/system/chronicle.h"

#include "tests/system/persistence.h"
#include "tests/system/stream.h"

#include <inttypes.h>
#include <stdio.h>

/* Sources 0 to 2 publish on "fridge", and the last on "weather". */
enum { FRIDGE_SOURCES = 3, WEATHER = FRIDGE_SOURCES, SOURCES };
enum { DURABLE, PLAIN, FIRST_WORKER, SECOND_WORKER, FORECASTER, READERS };
enum { PUBLISHING_INTERVAL_MS = 5, WORKER_CAPACITY = 64, STANDSTILL_EVENTS = 100 };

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

static void open_reader(chronicle *log, int which) {
    reader *own = &log->readers[which];
    own->seen = recorder_new(log->cluster->site);
    ncs_consumer_options options = recorder_consumer_options(own->seen, NULL);
    if (which == DURABLE) options.durable = "logger";
    if (which == FIRST_WORKER || which == SECOND_WORKER) {
        options.group = "farm";
        options.prefetch = WORKER_CAPACITY;
    }
    assert_ok(ncs_consumer_open(open_client(log, own->seen),
                                which == FORECASTER ? "weather" : "fridge", &options,
                                &own->consumer));
    assert_ok(ncs_subscribe(own->consumer, SAMPLE, record_event, own->seen, NULL));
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
    int64_t began = now_ms();
    cluster_start(c);
    for (int i = 0; i < READERS; i++) open_reader(log, i);
    for (int i = 0; i < SOURCES; i++) {
        recorder *told = recorder_new(s);
        log->suppliers[i] =
            open_supplier(open_client(log, told), i == WEATHER ? "weather" : "fridge", NULL, told);
        log->streams[i] = stream_start_with(s, log->suppliers[i], publishers[i]);
    }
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
        if (newest(log, DURABLE, i) <= marks[i] || newest(log, PLAIN, i) <= marks[i] ||
            (newest(log, FIRST_WORKER, i) <= marks[i] && newest(log, SECOND_WORKER, i) <= marks[i]))
            return false;
    }
    return newest(log, FORECASTER, WEATHER) > marks[WEATHER];
}

void chronicle_await_flow(chronicle *log, const char *fault, int64_t since) {
    int64_t marks[SOURCES];
    mark(log, marks);
    WAIT_WITHIN(CLUSTER_PATIENCE_MS, have_passed(log, marks));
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

void chronicle_finish(chronicle *log) {
    int64_t last[SOURCES];
    for (int i = 0; i < SOURCES; i++) {
        last[i] = stream_finish(log->streams[i]);
        assert_int_equal(supplier_stats(log->suppliers[i]).accepted, last[i]);
    }
    for (int which = 0; which < READERS; which++) drain_consumer(log->readers[which].consumer);
    for (int i = 0; i < FRIDGE_SOURCES; i++) {
        assert_samples_from(log->readers[DURABLE].seen, i, 1, last[i]);
        assert_samples_from(log->readers[PLAIN].seen, i, 1, last[i]);
        check_jobs(log, i, last[i]);
    }
    check_weather(log->readers[FORECASTER].seen, last[WEATHER]);
    for (int which = 0; which < READERS; which++) {
        newest(log, which, 0); /* which fails on an event from any other source */
        if (which != FORECASTER)
            assert_int_equal(recorder_lines(log->readers[which].seen, "loss "), 0);
    }
}
