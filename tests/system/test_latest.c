/* Consumers of newest values, through libncs. */
#include <math.h>

#include "tests/system/persistence.h"
#include "tests/system/relay.h"

typedef struct display {
    ncs_consumer *consumer;
    recorder *seen;
} display;

/* `asked` has only the options under test. */
static display open_display(site *s, ncs_client *client, ncs_consumer_options asked) {
    display self = {.seen = recorder_new(s)};
    asked.size = sizeof asked;
    asked.name = "display";
    asked.on_loss = record_loss;
    asked.user = self.seen;
    assert_ok(ncs_consumer_open(client, "fridge", &asked, &self.consumer));
    assert_ok(ncs_subscribe(self.consumer, SAMPLE, record_event, self.seen, NULL));
    assert_ok(ncs_consumer_ready(self.consumer));
    return self;
}

static void publish_named(ncs_supplier *supplier, const char *name, int64_t number) {
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.number = number;
    ncs_publish_options options = {.size = sizeof options, .name = name};
    assert_ok(ncs_publish(supplier, &sample.base, &options));
}

static void send_named(ncs_supplier *supplier, const char *name, int64_t number) {
    publish_named(supplier, name, number);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static const char *handled(site *s, display gui) {
    drain_consumer(gui.consumer);
    const char *text = "";
    for (size_t i = 0; i < recorder_count(gui.seen); i++)
        text =
            site_format(s, "%s%s%d", text, i ? " " : "", (int)recorder_event(gui.seen, i).number);
    return text;
}

static void a_slow_display_gets_the_newest_of_each_key(site *s) {
    ncs_client *client = fridge_start(s, "KeepLast: true\nMaxEventsPerConsumer: 2\n");
    ncs_supplier *sensor = open_supplier(client, "fridge", "sensor", NULL);
    send_named(sensor, "door", 1);
    display gui =
        open_display(s, client, (ncs_consumer_options){.latest = 1, .from = NCS_FROM_LAST});
    drain_consumer(gui.consumer);
    assert_ok(ncs_consumer_suspend(gui.consumer));
    publish_named(sensor, "temperature", 2);
    publish_named(sensor, "door", 3);
    publish_named(sensor, "light", 4);
    for (int i = 5; i <= 5000; i++) publish_named(sensor, "temperature", i);
    assert_ok(ncs_flush(sensor, PATIENCE_MS));
    assert_ok(ncs_consumer_resume(gui.consumer));

    assert_string_equal(handled(s, gui), "1 5000 3 4");
    ncs_consumer_stats stats = consumer_stats(gui.consumer);
    assert_int_equal(stats.superseded, 4996);
    assert_int_equal(stats.discarded, 0);
    assert_int_equal(recorder_lines(gui.seen, "loss"), 0);
    assert_true(report_flag(site_consumer_info(s, "fridge", "display"), "latest"));
    assert_int_equal(fridge_count(s, "display", "superseded"), 4996);
    assert_int_equal(report_integer(site_info(s, "fridge"), "superseded"), 4996);
}

static void nothing_stale_waits_behind_a_slow_handler(site *s) {
    ncs_client *client = fridge_start(s, "{}");
    ncs_supplier *sensor = open_supplier(client, "fridge", "sensor", NULL);
    display gui = open_display(s, client, (ncs_consumer_options){.latest = 1});
    recorder_hold(gui.seen);
    for (int i = 1; i <= 20; i++) send_named(sensor, NULL, i);
    recorder_release(gui.seen);
    assert_string_equal(handled(s, gui), "1 20");
}

/* Events that the service has sent cannot be replaced, so the count tells how many were. */
static void a_program_that_takes_batches_is_sent_every_key_at_once(site *s) {
    enum { KEYS = 100 };
    ncs_client *client = fridge_start(s, "{}");
    ncs_supplier *sensor = open_supplier(client, "fridge", "sensor", NULL);
    display gui = open_display(s, client, (ncs_consumer_options){.latest = 1, .polled = true});
    for (int i = 0; i <= KEYS; i++) publish_named(sensor, site_format(s, "k%d", i), i);
    assert_ok(ncs_flush(sensor, PATIENCE_MS));
    const ncs_event *events[KEYS];
    size_t count = 0;
    assert_ok(ncs_receive_batch(gui.consumer, PATIENCE_MS, events, KEYS, &count));
    ncs_events_release(events, count);
    /* The answer to this comes after the acknowledgement has had its effect. */
    assert_ok(ncs_consumer_resume(gui.consumer));
    send_named(sensor, site_format(s, "k%d", KEYS), KEYS + 1);
    assert_int_equal(fridge_count(s, "display", "superseded"), 0);
}

static void a_drain_waits_for_the_value_that_the_rate_holds_back(site *s) {
    ncs_client *client = fridge_start(s, "{}");
    ncs_supplier *sensor = open_supplier(client, "fridge", "sensor", NULL);
    display gui = open_display(s, client, (ncs_consumer_options){.max_rate = 4});
    int64_t began = now_ms();
    for (int i = 1; i <= 50; i++) send_named(sensor, NULL, i);
    drain_consumer(gui.consumer);
    size_t count = recorder_count(gui.seen);
    assert_in_range(count, 2, 1 + (now_ms() - began + 1) / 250);
    assert_int_equal(recorder_event(gui.seen, count - 1).number, 50);
    assert_int_equal(consumer_stats(gui.consumer).superseded, 50 - count);
}

static void a_durable_display_finds_the_newest_values_after_a_crash(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    ncs_consumer_options asked = {.durable = "display", .latest = 1};
    display gui = open_display(s, client, asked);
    assert_ok(ncs_consumer_close(&gui.consumer));
    ncs_supplier *sensor = open_supplier(client, "fridge", "sensor", NULL);
    send_named(sensor, "door", 1);
    for (int i = 2; i <= 20; i++) send_named(sensor, "temperature", i);
    site_restart_service(s);
    send_named(sensor, "temperature", 21);

    ncs_consumer *other = NULL;
    assert_fails(fridge_claim(client, "display", recorder_new(s), &other), NCS_CONFLICT,
                 "takes only the newest values");
    assert_string_equal(handled(s, open_display(s, client, asked)), "1 21");
    assert_int_equal(fridge_count(s, "display", "superseded"), 19);
}

/* The supplier never hears that 2 and 3 were accepted, so it sends both to the next service. */
static void a_display_ends_on_the_newest_value_when_a_supplier_resends(site *s) {
    site_start_naming(s, NULL);
    relay *between = relay_start_with_service(s, "1h");
    ncs_supplier *sensor = open_supplier(site_client(s, NULL), "fridge", "sensor", NULL);
    send_named(sensor, "door", 1);
    relay_deafen(between);
    display gui = open_display(s, site_client(s, NULL), (ncs_consumer_options){.latest = 1});
    assert_ok(ncs_consumer_suspend(gui.consumer));
    publish_named(sensor, "door", 2);
    WAIT_UNTIL(report_integer(site_info(s, "fridge"), "accepted") == 2);
    publish_named(sensor, "door", 3);
    WAIT_UNTIL(report_integer(site_info(s, "fridge"), "accepted") == 3);
    assert_ok(ncs_consumer_resume(gui.consumer));
    assert_string_equal(handled(s, gui), "3");

    relay_restart_service(between, s);
    assert_ok(ncs_flush(sensor, PATIENCE_MS));
    drain_consumer(gui.consumer);
    size_t count = recorder_count(gui.seen);
    assert_in_range(count, 2, 3);
    assert_int_equal(recorder_event(gui.seen, count - 1).number, 3);
}

static void check_refused(ncs_client *client, ncs_consumer_options asked, const char *text) {
    ncs_consumer *consumer = NULL;
    asked.size = sizeof asked;
    assert_fails(ncs_consumer_open(client, "fridge", &asked, &consumer), NCS_INVALID, text);
}

static void options_that_do_not_fit_are_refused(site *s) {
    ncs_client *client = fridge_start(s, "{}");
    check_refused(client, (ncs_consumer_options){.latest = 1, .group = "farm"}, "a worker");
    check_refused(client, (ncs_consumer_options){.max_rate = 1, .watch = true}, "a watcher");
    check_refused(client, (ncs_consumer_options){.latest = 1, .after = 1}, "`after`");
    check_refused(client, (ncs_consumer_options){.max_rate = -1}, "`max_rate` is -1");
    check_refused(client, (ncs_consumer_options){.max_rate = NAN}, "`max_rate`");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_slow_display_gets_the_newest_of_each_key),
        EVERY_SITE_TEST(nothing_stale_waits_behind_a_slow_handler),
        SITE_TEST(a_program_that_takes_batches_is_sent_every_key_at_once),
        EVERY_SITE_TEST(a_drain_waits_for_the_value_that_the_rate_holds_back),
        SITE_TEST(a_durable_display_finds_the_newest_values_after_a_crash),
        SITE_TEST(a_display_ends_on_the_newest_value_when_a_supplier_resends),
        SITE_TEST(options_that_do_not_fit_are_refused),
    };
    return RUN_TESTS(tests);
}
