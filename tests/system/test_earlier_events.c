/* Consumers that begin in the past, with Retention or KeepLast, and then join the live events. */
#include "tests/system/backlog.h"
#include "tests/system/scene.h"
#include "tests/system/stream.h"

#define SMALL_MEMORY ARGS("--memory", "4M")

enum { HISTORY = SAMPLES_IN(16), LIVE = 500 };

typedef struct joiner {
    ncs_consumer *consumer;
    recorder *seen;
} joiner;

static ncs_status try_join(site *s, joiner *late, ncs_from from, int64_t time, const char *filter) {
    late->seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(late->seen, NULL);
    options.from = from;
    options.from_time = time;
    ncs_subscribe_options only = {.size = sizeof only, .filter = filter};
    ncs_status status = ncs_consumer_open(site_client(s, NULL), "mount", &options, &late->consumer);
    if (!status) status = ncs_subscribe(late->consumer, SAMPLE, record_event, late->seen, &only);
    return status ? status : ncs_consumer_ready(late->consumer);
}

static joiner join(site *s, ncs_from from, int64_t time, const char *filter) {
    joiner late = {0};
    assert_ok(try_join(s, &late, from, time, filter));
    return late;
}

static const char *handled(site *s, joiner late) {
    drain_consumer(late.consumer);
    return handled_numbers(s, late.seen);
}

static ncs_supplier *open_encoder(site *s) {
    return open_supplier(site_client(s, NULL), "mount", "encoder", NULL);
}

static ncs_status publish_after_history(ncs_supplier *supplier, int64_t number) {
    return publish_sample(supplier, 0, HISTORY + number, 0);
}

typedef enum restart { NO_RESTART, RESTART_BEFORE, RESTART_DURING } restart;

static void check_replays(site *s, restart when) {
    backlog_start(s, PERSISTENT_YAML, "Retention: 1h\n", SMALL_MEMORY);
    ncs_supplier *supplier = open_encoder(s);
    backlog_send(supplier, 1, HISTORY / 2);
    int64_t halfway = utc_ns();
    backlog_send(supplier, HISTORY / 2 + 1, HISTORY);
    if (when == RESTART_BEFORE) site_restart_service(s);

    stream *flow = stream_start_with(s, supplier, publish_after_history);
    stream_advance(flow, LIVE);
    joiner all = join(s, NCS_FROM_START, 0, NULL);
    recorder_hold(all.seen);
    joiner recent = join(s, NCS_FROM_TIME, halfway, NULL);
    joiner filtered = join(s, NCS_FROM_START, 0, "$number < 10 or $number > 3000");
    if (when == RESTART_DURING) site_restart_service(s);
    stream_advance(flow, LIVE);
    recorder_release(all.seen);
    WAIT_UNTIL(recorder_count(all.seen) > HISTORY + LIVE);
    stream_advance(flow, LIVE);
    int last = HISTORY + (int)stream_finish(flow);

    assert_string_equal(handled(s, all), site_format(s, "1-%d", last));
    assert_string_equal(handled(s, recent), site_format(s, "%d-%d", HISTORY / 2 + 1, last));
    assert_string_equal(handled(s, filtered), site_format(s, "1-9 3001-%d", last));
    assert_int_equal(recorder_lines(all.seen, "loss"), 0);
    assert_int_equal(recorder_lines(recent.seen, "loss"), 0);
    assert_int_equal(recorder_lines(filtered.seen, "loss"), 0);
}

static void replays_join_the_live_events(site *s) {
    check_replays(s, NO_RESTART);
}

static void retained_events_survive_a_restart(site *s) {
    check_replays(s, RESTART_BEFORE);
}

static void replays_under_way_survive_a_restart(site *s) {
    check_replays(s, RESTART_DURING);
}

static void handled_events_are_replayed_only_to_those_who_ask(site *s) {
    backlog_start(s, PERSISTENT_YAML, "Retention: 1h\n", NULL);
    joiner first = join(s, NCS_FROM_START, 0, NULL);
    ncs_supplier *supplier = open_encoder(s);
    send_samples(supplier, 1, 5);
    assert_string_equal(handled(s, first), "1-5");
    joiner asking = join(s, NCS_FROM_START, 0, NULL), plain = join(s, NCS_FROM_NOW, 0, NULL);
    send_samples(supplier, 6, 7);
    assert_string_equal(handled(s, asking), "1-7");
    assert_string_equal(handled(s, plain), "6-7");
}

static void retention_lets_go_of_all_but_what_is_owed(site *s) {
    backlog_start(s, PERSISTENT_YAML, "Retention: 1h\n", SMALL_MEMORY);
    laggard slow = backlog_stall(s, "$number <= 3");
    ncs_supplier *supplier = open_encoder(s);
    backlog_send(supplier, 1, HISTORY);
    assert_true(backlog_disk_bytes(s) > 12 * MEBIBYTE);
    site_configure(s, "mount", PERSISTENT_YAML "Retention: 2s\n");
    process_signal(s->service, SIGHUP);
    process_await_err(s->service, "reloaded");
    WAIT_UNTIL(backlog_disk_bytes(s) < 4 * MEBIBYTE);

    /* Once the newest has gone, all have. */
    const char *newest = site_format(s, "$number == %d", HISTORY);
    WAIT_UNTIL(!*handled(s, join(s, NCS_FROM_START, 0, newest)));
    joiner late = join(s, NCS_FROM_START, 0, NULL);
    send_samples(supplier, 9001, 9002);
    assert_string_equal(handled(s, late), "9001-9002");
    backlog_catch_up(slow);
    assert_samples(slow.seen, 1, 3);
}

static void send_named(ncs_supplier *supplier, const char *name, int64_t number) {
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.source = 1;
    sample.number = number;
    ncs_publish_options options = {.size = sizeof options, .name = name};
    assert_ok(ncs_publish(supplier, &sample.base, &options));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static ncs_supplier *report_axes(site *s, const char *reliability) {
    backlog_start(s, reliability, "KeepLast: true\n", NULL);
    ncs_supplier *supplier = open_encoder(s);
    send_named(supplier, "azimuth", 10);
    send_named(supplier, "elevation", 20);
    send_named(supplier, "azimuth", 30);
    return supplier;
}

static void the_last_of_each_name_comes_first(site *s, const char *reliability) {
    ncs_supplier *supplier = report_axes(s, reliability);
    joiner late = join(s, NCS_FROM_LAST, 0, NULL);
    joiner filtered = join(s, NCS_FROM_LAST, 0, "$number != 30");
    send_named(supplier, "elevation", 40);
    assert_string_equal(handled(s, late), "20 30 40");
    assert_string_equal(handled(s, filtered), "20 40");
    assert_string_equal(recorder_event(late.seen, 0).name, "elevation");
    assert_string_equal(recorder_event(late.seen, 0).supplier, "encoder");
}
ON_BOTH_KINDS(the_last_of_each_name_comes_first)

static void check_last_joins(site *s, const char *reliability, restart when) {
    enum { JOINERS = 10 };
    ncs_supplier *supplier = report_axes(s, reliability);
    if (when == RESTART_BEFORE) site_restart_service(s);
    stream *flow = stream_start(s, supplier);
    joiner late[JOINERS];
    int64_t accepted[JOINERS];
    for (size_t i = 0; i < JOINERS; i++) {
        stream_advance(flow, 50);
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
        accepted[i] = (int64_t)supplier_stats(supplier).accepted - 3;
        late[i] = join(s, NCS_FROM_LAST, 0, NULL);
        recorder_hold(late[i].seen);
    }
    if (when == RESTART_DURING) site_restart_service(s);
    stream_advance(flow, LIVE);
    int last = (int)stream_finish(flow);
    for (size_t i = 0; i < JOINERS; i++) {
        recorder_release(late[i].seen);
        const char *numbers = handled(s, late[i]);
        int first = (int)recorder_event(late[i].seen, 2).number;
        assert_true(first >= accepted[i]);
        assert_string_equal(numbers, site_format(s, "20 30 %d-%d", first, last));
    }
}

static void the_last_events_join_the_live_ones(site *s, const char *reliability) {
    check_last_joins(s, reliability, NO_RESTART);
}
ON_BOTH_KINDS(the_last_events_join_the_live_ones)

static void the_last_events_survive_a_restart(site *s) {
    check_last_joins(s, PERSISTENT_YAML, RESTART_BEFORE);
}

static void a_restart_does_not_repeat_the_last_events(site *s) {
    check_last_joins(s, PERSISTENT_YAML, RESTART_DURING);
}

static void a_best_effort_restart_forgets_the_last_events(site *s) {
    ncs_supplier *supplier = report_axes(s, BEST_EFFORT_YAML);
    joiner early = join(s, NCS_FROM_LAST, 0, NULL);
    assert_string_equal(handled(s, early), "20 30");
    site_restart_service(s);
    send_named(supplier, "azimuth", 40);
    assert_string_equal(handled(s, join(s, NCS_FROM_LAST, 0, NULL)), "40");
    assert_string_equal(handled(s, early), "20 30 40");
}

static void a_channel_that_keeps_nothing_refuses(site *s, const char *reliability) {
    backlog_start(s, reliability, "", NULL);
    joiner late = {0};
    assert_fails(try_join(s, &late, NCS_FROM_START, 0, NULL), NCS_UNSUPPORTED, "Retention");
    assert_fails(try_join(s, &late, NCS_FROM_TIME, utc_ns(), NULL), NCS_UNSUPPORTED, "Retention");
    assert_fails(try_join(s, &late, NCS_FROM_LAST, 0, NULL), NCS_UNSUPPORTED, "KeepLast");
}
ON_BOTH_KINDS(a_channel_that_keeps_nothing_refuses)

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(replays_join_the_live_events),
        SITE_TEST(retained_events_survive_a_restart),
        SITE_TEST(replays_under_way_survive_a_restart),
        EVERY_SITE_TEST(handled_events_are_replayed_only_to_those_who_ask),
        SITE_TEST(retention_lets_go_of_all_but_what_is_owed),
        BOTH_TESTS(the_last_of_each_name_comes_first),
        BOTH_TESTS(the_last_events_join_the_live_ones),
        SITE_TEST(the_last_events_survive_a_restart),
        SITE_TEST(a_restart_does_not_repeat_the_last_events),
        SITE_TEST(a_best_effort_restart_forgets_the_last_events),
        BOTH_TESTS(a_channel_that_keeps_nothing_refuses),
    };
    return RUN_TESTS(tests);
}
