/* Where patterns, newest values, supplier notices, commands and families of settings meet. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/system/cli.h"
#include "tests/system/cluster.h"
#include "tests/system/commands.h"
#include "tests/system/keys.h"
#include "tests/system/relay.h"

#define FAMILY "Channels: ANT_*\n"
#define STORED "ConnectionReliability: Persistent\n"

/* The example */

#define EXAMPLE(s, name, ...)                                                                      \
    ARGS(site_format((s), "%s/examples/" name, getenv("NCS_BUILD") ?: "build"), __VA_ARGS__)

/* The number of the first reading that the display has shown after that text, or 0. */
static size_t reading_after(process *display, const char *text) {
    const char *line = strstr(process_out(display), text);
    const char *reading = line ? strstr(line, "reading ") : NULL;
    return reading ? strtoul(reading + strlen("reading "), NULL, 10) : 0;
}

static void the_example_runs_an_array(site *s) {
    site_configure(
        s, "antennas",
        process_run(s, NULL, ARGS("cat", "examples/control-room/cdb/channels/antennas.yaml")).out);
    site_start(s);
    process *watchdog = process_start(s, EXAMPLE(s, "watchdog", NULL));
    process *display = process_start(s, EXAMPLE(s, "display", NULL)), *antennas[3];
    process_await_ready(watchdog);
    process_await_ready(display);
    for (int i = 0; i < 3; i++) {
        const char *channel = site_format(s, "ANT_%d", i + 1);
        antennas[i] = process_start(s, EXAMPLE(s, "antenna", channel));
        process_await_out(watchdog, site_format(s, "%s joined", channel));
        process_await_out(display, site_format(s, "%s at 0 degrees", channel));
    }

    WAIT_UNTIL(report_integer(site_supplier_info(s, "ANT_2", "antenna"), "published") > 200);
    assert_string_equal(process_run(s, NULL, EXAMPLE(s, "point", "ANT_2", "120")).out,
                        "ANT_2 turned by 120 degrees\n");
    assert_contains(process_run(s, NULL, EXAMPLE(s, "point", "ANT_2", "400")).err, "under 360");
    WAIT_UNTIL(reading_after(display, "ANT_2 at 120"));
    require(count_text(process_out(display), "ANT_2 at 0") <
            reading_after(display, "ANT_2 at 120") / 2);

    process_kill(antennas[1]);
    process_await_out(watchdog, "ANT_2 lost: supplier \"antenna\"");
    process_await_out(watchdog, "ANT_2 silent: supplier \"antenna\"");
    assert_int_equal(count_text(process_out(watchdog), " is lost: "), 1);
    outcome refused = process_run(s, NULL, EXAMPLE(s, "point", "ANT_2", "10"));
    assert_int_equal(refused.status, 1);
    assert_contains(refused.err, "safe to ask again");

    process *later = process_start(s, EXAMPLE(s, "display", NULL));
    process_await_out(later, "ANT_2 at 120");
    process *consumers[] = {watchdog, display, later};
    for (int i = 0; i < 3; i++) {
        process_close_input(consumers[i]);
        assert_int_equal(process_wait(consumers[i]), 0);
    }
}

/* What the other tests share */

/* Makes a line such as "ANT_1 joined a after 0;", with the number of events so far. */
static void record_notice(const ncs_supplier_notice *notice, void *user) {
    char line[256];
    snprintf(line, sizeof line, "%s %s %s%s%s after %zu;", notice->channel,
             ncs_supplier_change_name(notice->kind), notice->supplier ?: "-",
             notice->type ? "/" : "", notice->type ?: "", recorder_count(user));
    record_log(NCS_LOG_INFO, line, user);
}

static ncs_consumer *open_with(ncs_client *client, const char *channels, recorder *seen,
                               ncs_consumer_options options) {
    ncs_consumer *consumer = NULL;
    options.size = sizeof options;
    options.on_loss = record_loss;
    options.user = seen;
    assert_ok(ncs_consumer_open(client, channels, &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, options.polled ? NULL : record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    return consumer;
}

#define OPEN(client, channels, seen, ...)                                                          \
    open_with((client), (channels), (seen), (ncs_consumer_options){__VA_ARGS__})

static void send_range(ncs_supplier *supplier, int64_t source, int64_t first, int64_t last) {
    for (int64_t i = first; i <= last; i++) assert_ok(publish_sample(supplier, source, i, 0));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static int64_t newest_from(recorder *seen, int64_t source) {
    for (size_t i = recorder_count(seen); i-- > 0;)
        if (recorder_event(seen, i).source == source) return recorder_event(seen, i).number;
    return 0;
}

/* A supplier that can be killed. It has published one sample of source 0. */
static process *start_supplier(site *s, const char *channel, recorder *seen) {
    size_t before = recorder_count(seen);
    process *made =
        process_start(s, ARGS("ncs", "pub", channel, "probe.Sample", PROBE_PROTO, "--as", "a"));
    process_write(made, "{}\n");
    WAIT_UNTIL(recorder_count(seen) > before);
    return made;
}

static json_t *silences_of(site *s, const char *channel) {
    return json_object_get(site_info(s, channel), "silent");
}

/* Patterns and newest values */

static void a_pattern_counts_what_each_channel_supersedes(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *display = OPEN(client, "ANT_*,weather", seen, .max_rate = 5);
    recorder_hold(seen);
    const char *const channels[] = {"ANT_1", "ANT_2", "weather"};
    for (int i = 0; i < 3; i++)
        send_range(open_supplier(client, channels[i], NULL, NULL), i, 1, 100);
    recorder_release(seen);
    drain_consumer(display);
    for (int i = 0; i < 3; i++) assert_int_equal(newest_from(seen, i), 100);
    ncs_consumer_stats stats = consumer_stats(display);
    assert_in_range(stats.handled, 3, 6);
    assert_int_equal(stats.handled + stats.superseded, 300);
    assert_int_equal(stats.discarded + stats.gaps, 0);
}

static void a_pattern_that_receives_batches_is_sent_a_batch_ahead(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *supplier = open_supplier(client, "ANT_1", NULL, NULL);
    ncs_consumer *display = OPEN(client, "ANT_*", recorder_new(s), .latest = 1, .polled = true);
    /* More than any pace would earn it. */
    enum { KEYS = 400 };
    const ncs_event *events[KEYS];
    size_t count = 0;
    send_samples(supplier, 1, 1);
    WAIT_UNTIL(ncs_receive_batch(display, 10, events, KEYS, &count) == NCS_OK);
    ncs_events_release(events, count);
    drain_consumer(display);
    /* A value that has been sent is not replaced by the second of its key. The first ones are
     * sent all at once, as a program that takes none for 20 ms is sent no more. */
    assert_ok(ncs_consumer_suspend(display));
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    for (int i = 0; i < 2 * KEYS; i++) {
        ncs_publish_options named = {sizeof named, .name = site_format(s, "key%d", i % KEYS)};
        assert_ok(ncs_publish(supplier, &sample.base, &named));
        if (i % KEYS == KEYS - 1) assert_ok(ncs_flush(supplier, PATIENCE_MS));
        if (i != KEYS - 1) continue;
        assert_ok(ncs_consumer_resume(display));
        site_info(s, "ANT_1"); /* by its answer, they have left */
    }
    for (size_t received = 0; received < 2 * (size_t)KEYS; received += count) {
        assert_ok(ncs_receive_batch(display, PATIENCE_MS, events, KEYS, &count));
        ncs_events_release(events, count);
    }
}

static void a_pattern_counts_what_was_superseded_before_it_heard_of_the_channel(site *s) {
    site_start_naming(s, NULL);
    site_use_tcp(s);
    relay *between = relay_start_with_service(s, "10min");
    recorder *seen = recorder_new(s);
    ncs_consumer *display = OPEN(site_client(s, NULL), "ANT_*", seen, .latest = 1);
    relay_deafen(between);
    send_samples(open_supplier(site_client(s, NULL), "ANT_1", NULL, NULL), 1, 50);
    relay_cut(between, RELAY_PASS);
    drain_consumer(display);
    assert_samples(seen, 50, 50);
    assert_int_equal(consumer_stats(display).superseded, 49);
}

static void a_durable_pattern_keeps_its_choice_of_latest(site *s) {
    site_configure(s, "antennas", FAMILY "EventReliability: Persistent\n");
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *archiver = OPEN(client, "ANT_*", seen, .durable = "archiver");
    assert_ok(ncs_consumer_close(&archiver));
    ncs_consumer_options slip = {sizeof slip, .durable = "archiver", .max_rate = 1};
    assert_fails(ncs_consumer_open(client, "ANT_*", &slip, &archiver), NCS_CONFLICT,
                 "takes every event");
    send_samples(open_supplier(client, "ANT_1", NULL, NULL), 1, 20);
    drain_consumer(OPEN(client, "ANT_*", seen, .durable = "archiver"));
    assert_samples(seen, 1, 20);
}

/* Patterns and supplier notices */

static void a_pattern_tells_of_each_channel_from_its_creation(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    open_supplier(client, "ANT_1", "a", NULL);
    open_consumer(client, "ANT_2", NULL, recorder_new(s));
    drain_consumer(OPEN(site_client(s, NULL), "ANT_*", seen, .on_supplier = record_notice));
    ncs_supplier *brief = open_supplier(client, "ANT_3", "b", NULL);
    send_samples(brief, 1, 2);
    assert_ok(ncs_supplier_close(&brief));
    WAIT_UNTIL(recorder_lines(seen, "ANT_3 closed b after 2;"));
    const char *const told[] = {"ANT_1 present a", "ANT_2 present -", "ANT_3 present -",
                                "ANT_3 joined b"};
    for (int i = 0; i < 4; i++)
        require(recorder_line(seen, site_format(s, "%s after 0;", told[i])));
    assert_int_equal(recorder_lines(seen, " after "), 5);
}

static void a_stopped_watchdog_misses_nothing_of_a_new_channel(site *s) {
    site_start(s);
    process *watchdog = process_start(s, EXAMPLE(s, "watchdog", NULL));
    process_await_ready(watchdog);
    process_freeze(watchdog);
    ncs_supplier *brief = open_supplier(site_client(s, NULL), "ANT_1", "b", NULL);
    assert_ok(ncs_supplier_close(&brief));
    process_thaw(watchdog);
    process_await_out(watchdog, "ANT_1 closed");
    assert_contains(process_out(watchdog), "ANT_1 joined");
}

static void a_pattern_tells_of_a_supplier_that_died_with_the_service(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "1s"));
    recorder *seen = recorder_new(s);
    OPEN(site_client(s, NULL), "ANT_*", seen, .on_supplier = record_notice);
    process *supplier = start_supplier(s, "ANT_1", seen);
    process_kill(s->service);
    process_kill(supplier);
    site_restart_service(s);
    WAIT_UNTIL(recorder_lines(seen, "ANT_1 lost a after 1;"));
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 1);
    send_samples(open_supplier(site_client(s, NULL), "ANT_1", "b", NULL), 1, 1);
    WAIT_UNTIL(recorder_count(seen) == 2);
    require(recorder_line(seen, "ANT_1 joined b after 1;"));
}

/* Commands */

static void a_responder_refuses_what_it_cannot_do(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *responder = NULL;
    ncs_consumer_options plain = {sizeof plain, .respond = 1}, newest = plain, told = plain;
    newest.max_rate = 1;
    told.on_supplier = record_notice;
    assert_fails(ncs_consumer_open(client, "ANT_*", &plain, &responder), NCS_INVALID, "`respond`");
    assert_fails(ncs_consumer_open(client, "a,b", &plain, &responder), NCS_INVALID, "`respond`");
    assert_fails(ncs_consumer_open(client, "a", &newest, &responder), NCS_INVALID, "a responder");
    assert_fails(ncs_consumer_open(client, "a", &told, &responder), NCS_INVALID, "a responder");
}

static void a_display_skips_requests_and_the_responder_does_not(site *s) {
    site_configure(s, "mount", "KeepLast: true\n");
    site_start(s);
    recorder *begun = recorder_new(s), *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    open_responder(client, (ncs_consumer_options){0}, record_event, begun);
    ncs_supplier *caller = open_supplier(client, "mount", NULL, NULL);
    assert_ok(request_sample(caller, 1, PATIENCE_MS, NULL));
    recorder_hold(seen);
    ncs_consumer *display = OPEN(client, "m*", seen, .latest = 1, .from = NCS_FROM_LAST);
    WAIT_UNTIL(recorder_count(seen) == 1);
    for (int i = 2; i <= 20; i++) assert_ok(request_sample(caller, i, PATIENCE_MS, NULL));
    recorder_release(seen);
    drain_consumer(display);
    assert_int_equal(recorder_count(seen), 2);
    assert_int_equal(newest_from(seen, 0), 20);
    assert_samples(begun, 1, 20);
}

static void requests_neither_end_a_silence_nor_begin_one(site *s) {
    site_configure(s, "mount", "ExpectedInterval: 200ms\n");
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    open_responder(client, (ncs_consumer_options){0}, record_event, recorder_new(s));
    OPEN(client, "mount", seen, .on_supplier = record_notice);
    WAIT_UNTIL(recorder_lines(seen, "mount silent - after 0;"));
    assert_ok(
        request_sample(open_supplier(client, "mount", "console", NULL), 1, PATIENCE_MS, NULL));
    WAIT_UNTIL(recorder_count(seen) == 1);
    assert_int_equal(recorder_lines(seen, "resumed"), 0);
    send_samples(open_supplier(client, "mount", "a", NULL), 1, 1);
    WAIT_UNTIL(recorder_lines(seen, "mount silent a/probe.Sample"));
    assert_int_equal(json_array_size(silences_of(s, "mount")), 1);
}

/* Settings, keys and fail-over */

static void a_familys_interval_holds_for_its_types_and_after_a_restart(site *s) {
    site_write(s, "cdb/services.yaml", "OnlyConfiguredChannels: true\n");
    site_configure(s, "antennas",
                   FAMILY "ExpectedInterval: 200ms\nEvents: {Alarm: {MaxProcessTime: 1s}}\n");
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "1s"));
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *watchdog = OPEN(client, "*", seen, .on_supplier = record_notice), *other = NULL;
    ncs_supplier *supplier = open_supplier(client, "ANT_1@ARRAY", "a", NULL);
    send_samples(supplier, 1, 1);
    WAIT_UNTIL(recorder_lines(seen, "ANT_1@ARRAY silent a/probe.Sample"));
    WAIT_UNTIL(recorder_lines(seen, "ANT_1@ARRAY silent -/Alarm"));

    ncs_consumer_options responding = {sizeof responding, .respond = 1};
    assert_fails(ncs_consumer_open(client, "ATN_1", &responding, &other), NCS_NOT_FOUND,
                 "OnlyConfiguredChannels");
    assert_fails(ncs_consumer_open(client, "ANT_*,wether", NULL, &other), NCS_NOT_FOUND,
                 "OnlyConfiguredChannels");
    assert_ok(ncs_supplier_close(&supplier));
    assert_ok(ncs_consumer_close(&watchdog));
    site_restart_service(s);
    WAIT_UNTIL(json_array_size(silences_of(s, "ANT_1@ARRAY")) == 2);
    assert_int_equal(json_array_size(site_channels(s)), 1);
}

static void the_right_to_read_gives_newest_values_and_notices(site *s) {
    site_configure(s, "antennas", FAMILY "KeepLast: true\n");
    GRANT(s, "gui", "Read: ANT_1", "array", "Publish: ANT_*");
    keys_start_site(s);
    ncs_client *array = keys_client(s, "array", NULL);
    ncs_supplier *shown = open_supplier(array, "ANT_1", "a", NULL);
    send_range(shown, 1, 1, 5);
    recorder *seen = recorder_new(s);
    recorder_hold(seen);
    ncs_consumer *display = OPEN(keys_client(s, "gui", NULL), "ANT_*", seen, .latest = 1,
                                 .from = NCS_FROM_LAST, .on_supplier = record_notice);
    WAIT_UNTIL(newest_from(seen, 1) == 5);
    send_range(open_supplier(array, "ANT_2", "hidden", NULL), 2, 1, 5);
    send_range(shown, 1, 6, 50);
    assert_ok(ncs_supplier_close(&shown));
    recorder_release(seen);
    WAIT_UNTIL(recorder_lines(seen, "ANT_1 closed a after 2;"));
    drain_consumer(display);
    assert_int_equal(newest_from(seen, 1), 50);
    assert_int_equal(recorder_count(seen), 2);
    assert_int_equal(recorder_lines(seen, "ANT_2"), 0);
}

static void a_display_and_its_watchdog_go_through_a_fail_over(site *s) {
    static const char *const flags[] = {"--grace", "3s", NULL};
    site_configure(s, "antennas", FAMILY "ExpectedInterval: 500ms\n");
    site_configure(s, "ANT_2", "EventReliability: Persistent\n");
    site_configure(s, "ANT_unused", STORED);
    cluster *c = cluster_new(s, site_start_etcd(s), flags);
    cluster_start(c);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *display =
        OPEN(site_client(s, NULL), "ANT_*", seen, .latest = 1, .on_supplier = record_notice);
    process *doomed = start_supplier(s, "ANT_3", seen);
    ncs_supplier *living[] = {open_supplier(client, "ANT_1", "b", NULL),
                              open_supplier(client, "ANT_2", "c", NULL)};
    drain_consumer(display);
    recorder_hold(seen);
    for (int i = 0; i < 2; i++) send_range(living[i], i + 1, 1, 50);
    process_kill(c->instances[cluster_active(c)]);
    process_kill(doomed);
    for (int i = 0; i < 2; i++) {
        assert_ok(publish_sample(living[i], i + 1, 51, 0));
        assert_ok(ncs_flush(living[i], CLUSTER_PATIENCE_MS));
    }
    recorder_release(seen);
    WAIT_UNTIL(newest_from(seen, 1) == 51 && newest_from(seen, 2) == 51);
    WAIT_UNTIL(recorder_lines(seen, "ANT_3 lost a") && json_array_size(silences_of(s, "ANT_3")));
    assert_int_equal(recorder_lines(seen, " lost b") + recorder_lines(seen, " lost c"), 0);
    assert_in_range(recorder_count(seen), 3, 9);
    assert_int_equal(json_array_size(site_channels(s)), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_example_runs_an_array),
        EVERY_SITE_TEST(a_pattern_counts_what_each_channel_supersedes),
        SITE_TEST(a_pattern_that_receives_batches_is_sent_a_batch_ahead),
        SITE_TEST(a_pattern_counts_what_was_superseded_before_it_heard_of_the_channel),
        SITE_TEST(a_durable_pattern_keeps_its_choice_of_latest),
        EVERY_SITE_TEST(a_pattern_tells_of_each_channel_from_its_creation),
        SITE_TEST(a_stopped_watchdog_misses_nothing_of_a_new_channel),
        SITE_TEST(a_pattern_tells_of_a_supplier_that_died_with_the_service),
        LOCAL_TEST(a_responder_refuses_what_it_cannot_do),
        EVERY_SITE_TEST(a_display_skips_requests_and_the_responder_does_not),
        SITE_TEST(requests_neither_end_a_silence_nor_begin_one),
        SITE_TEST(a_familys_interval_holds_for_its_types_and_after_a_restart),
        SITE_TEST(the_right_to_read_gives_newest_values_and_notices),
        SITE_TEST(a_display_and_its_watchdog_go_through_a_fail_over),
    };
    return RUN_TESTS(tests);
}
