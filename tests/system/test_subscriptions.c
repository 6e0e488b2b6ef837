/* Subscriptions choose which events leave the service, and which handler gets each. */
#include "tests/system/harness.h"

#include "schemas/fridge.pb-c.h"

#include <stdatomic.h>

typedef struct pair {
    ncs_supplier *supplier;
    ncs_consumer *consumer;
} pair;

/* A supplier, and a ready consumer "gui" with no subscription. */
static pair open_pair(site *s) {
    site_start(s);
    pair p = {open_supplier(site_client(s, NULL), "fridge", NULL, NULL),
              open_consumer(site_client(s, NULL), "fridge", "gui", recorder_new(s))};
    assert_ok(ncs_consumer_ready(p.consumer));
    return p;
}

static void send_temperatures(ncs_supplier *supplier, int count) {
    Fridge__TemperatureDataBlockEvent block = FRIDGE__TEMPERATURE_DATA_BLOCK_EVENT__INIT;
    for (int i = 0; i < count; i++) assert_ok(ncs_publish(supplier, &block.base, NULL));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static void send_in_domain(ncs_supplier *supplier, const char *domain, int64_t number) {
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.number = number;
    ncs_publish_options options = {.size = sizeof options, .domain = domain};
    assert_ok(ncs_publish(supplier, &sample.base, &options));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static recorder *subscribe_pattern(site *s, ncs_consumer *consumer, const char *type,
                                   const char *domain) {
    recorder *seen = recorder_new(s);
    ncs_subscribe_options options = {.size = sizeof options, .domain = domain};
    assert_ok(ncs_subscribe_bytes(consumer, type, record_event, seen, &options));
    return seen;
}

/* The service counts what it owed, so this tells an event withheld from one thrown away later. */
static void assert_owed(site *s, int64_t count) {
    json_t *gui = site_consumer_info(s, "fridge", "gui");
    assert_int_equal(report_integer(gui, "delivered") + report_integer(gui, "pending"), count);
    assert_int_equal(report_integer(gui, "discarded"), 0);
}

static void each_type_goes_to_its_handler_and_others_stay_in_the_service(site *s) {
    pair p = open_pair(s);
    recorder *samples = recorder_new(s);
    recorder *alarms = recorder_new(s);
    assert_ok(ncs_subscribe(p.consumer, SAMPLE, record_event, samples, NULL));
    assert_ok(ncs_subscribe(p.consumer, ALARM, record_event, alarms, NULL));
    Probe__Alarm alarm = PROBE__ALARM__INIT;
    Probe__Tree tree = PROBE__TREE__INIT;
    for (int64_t number = 1; number <= 10; number++) {
        publish_samples(p.supplier, number, number);
        assert_ok(ncs_publish(p.supplier, &tree.base, NULL));
        assert_ok(ncs_publish(p.supplier, &alarm.base, NULL));
    }
    assert_ok(ncs_flush(p.supplier, PATIENCE_MS));
    drain_consumer(p.consumer);

    assert_samples(samples, 1, 10);
    assert_int_equal(recorder_count(alarms), 10);
    assert_string_equal(recorder_event(alarms, 9).type, "probe.Alarm");
    assert_int_equal(report_integer(site_info(s, "fridge"), "accepted"), 30);
    assert_owed(s, 20);
}

static void the_catch_all_gets_what_has_no_handler_until_it_is_removed(site *s) {
    pair p = open_pair(s);
    recorder *samples = recorder_new(s);
    recorder *rest = recorder_new(s);
    assert_ok(ncs_subscribe_all(p.consumer, record_event, rest, NULL));
    assert_ok(ncs_subscribe(p.consumer, SAMPLE, record_event, samples, NULL));
    send_samples(p.supplier, 1, 5);
    send_alarms(p.supplier, 3);
    drain_consumer(p.consumer);
    assert_samples(samples, 1, 5);
    assert_int_equal(recorder_count(rest), 3);
    assert_string_equal(recorder_event(rest, 0).type, "probe.Alarm");

    assert_ok(ncs_unsubscribe(p.consumer, "*", NULL));
    send_alarms(p.supplier, 3);
    send_samples(p.supplier, 6, 10);
    drain_consumer(p.consumer);
    assert_samples(samples, 1, 10);
    assert_int_equal(recorder_count(rest), 3);
    assert_owed(s, 13);
}

static void subscribing_again_replaces_the_handler_unless_it_fails(site *s) {
    pair p = open_pair(s);
    recorder *old = recorder_new(s);
    recorder *current = recorder_new(s);
    recorder *refused = recorder_new(s);
    assert_ok(ncs_subscribe(p.consumer, SAMPLE, record_event, old, NULL));
    send_samples(p.supplier, 1, 3);
    drain_consumer(p.consumer);

    assert_ok(ncs_subscribe(p.consumer, SAMPLE, record_event, current, NULL));
    send_samples(p.supplier, 4, 6);
    ncs_subscribe_options options = {.size = sizeof options, .filter = "$level =="};
    assert_int_not_equal(ncs_subscribe(p.consumer, SAMPLE, record_event, refused, &options),
                         NCS_OK);
    assert_contains(ncs_last_error(), "filter");
    send_samples(p.supplier, 7, 9);
    drain_consumer(p.consumer);

    assert_samples(old, 1, 3);
    assert_samples(current, 4, 9);
    assert_int_equal(recorder_count(refused), 0);
    assert_int_equal(report_length(site_consumer_info(s, "fridge", "gui"), "subscriptions"), 1);
}

static void a_subscription_is_owed_only_what_comes_after_it(site *s) {
    pair p = open_pair(s);
    recorder *seen = recorder_new(s);
    assert_ok(ncs_consumer_suspend(p.consumer));
    send_samples(p.supplier, 1, 3);
    assert_ok(ncs_subscribe(p.consumer, SAMPLE, record_event, seen, NULL));
    send_samples(p.supplier, 4, 6);
    assert_ok(ncs_consumer_resume(p.consumer));
    drain_consumer(p.consumer);
    assert_samples(seen, 4, 6);
}

static void removing_an_unknown_subscription_is_an_error(site *s) {
    pair p = open_pair(s);
    subscribe_pattern(s, p.consumer, "probe.Sample", "LAB");
    assert_fails(ncs_unsubscribe(p.consumer, "probe.Sample", NULL), NCS_NOT_FOUND, "probe.Sample");
    assert_ok(ncs_unsubscribe(p.consumer, "probe.Sample", "LAB"));
    assert_fails(ncs_unsubscribe(p.consumer, "probe.Sample", "LAB"), NCS_NOT_FOUND, "probe.Sample");
}

static void a_wildcard_covers_the_types_that_it_matches(site *s) {
    pair p = open_pair(s);
    recorder *probes = subscribe_pattern(s, p.consumer, "probe.*", NULL);
    send_samples(p.supplier, 1, 2);
    send_temperatures(p.supplier, 4);
    send_alarms(p.supplier, 1);
    drain_consumer(p.consumer);
    assert_int_equal(recorder_count(probes), 3);
    assert_owed(s, 3);
}

static void a_subscription_to_a_domain_gets_that_domain_alone(site *s) {
    pair p = open_pair(s);
    recorder *seen = recorder_new(s);
    ncs_subscribe_options options = {.size = sizeof options, .domain = "LAB*"};
    assert_ok(ncs_subscribe(p.consumer, SAMPLE, record_event, seen, &options));
    send_in_domain(p.supplier, NULL, 100);
    send_in_domain(p.supplier, "LAB", 1);
    send_in_domain(p.supplier, "SLAB", 101);
    send_in_domain(p.supplier, "LAB2", 2);
    drain_consumer(p.consumer);
    assert_samples(seen, 1, 2);
    assert_string_equal(recorder_event(seen, 1).domain, "LAB2");
    assert_owed(s, 2);
}

static void an_event_goes_to_the_most_specific_subscription_alone(site *s) {
    pair p = open_pair(s);
    recorder *anything_in_lab = subscribe_pattern(s, p.consumer, "*", "LAB");
    recorder *lab_samples = subscribe_pattern(s, p.consumer, "probe.Sample", "LAB");
    recorder *samples = subscribe_pattern(s, p.consumer, "probe.Sample", NULL);
    recorder *probes = subscribe_pattern(s, p.consumer, "probe.*", NULL);
    recorder *rest = subscribe_pattern(s, p.consumer, "*", NULL);
    send_in_domain(p.supplier, "LAB", 1);
    send_samples(p.supplier, 1, 2);
    send_alarms(p.supplier, 3);
    send_temperatures(p.supplier, 4);
    drain_consumer(p.consumer);
    assert_int_equal(recorder_count(anything_in_lab), 0);
    assert_int_equal(recorder_count(lab_samples), 1);
    assert_int_equal(recorder_count(samples), 2);
    assert_int_equal(recorder_count(probes), 3);
    assert_int_equal(recorder_count(rest), 4);
}

typedef struct binding {
    recorder *seen;
    atomic_int releases;
} binding;

static void handle_for_binding(const ncs_event *event, void *user) {
    record_event(event, ((binding *)user)->seen);
}

static void release_binding(void *user) {
    ((binding *)user)->releases++;
}

static binding *bind_type(site *s, ncs_consumer *consumer, const char *type, ncs_status expected) {
    binding *b = site_alloc(s, sizeof *b);
    b->seen = recorder_new(s);
    ncs_subscribe_options options = {.size = sizeof options, .release = release_binding};
    assert_fails(ncs_subscribe_bytes(consumer, type, handle_for_binding, b, &options), expected,
                 "");
    return b;
}

static void a_subscription_is_released_once_however_it_ends(site *s) {
    pair p = open_pair(s);
    binding *replaced = bind_type(s, p.consumer, "probe.Sample", NCS_OK);
    binding *closed = bind_type(s, p.consumer, "probe.Sample", NCS_OK);
    binding *removed = bind_type(s, p.consumer, "probe.Alarm", NCS_OK);
    binding *failed = bind_type(s, p.consumer, "not a type", NCS_INVALID);
    assert_ok(ncs_unsubscribe(p.consumer, "probe.Alarm", NULL));
    WAIT_UNTIL(replaced->releases == 1 && removed->releases == 1);
    assert_int_equal(closed->releases, 0);

    assert_ok(ncs_consumer_close(&p.consumer));
    WAIT_UNTIL(closed->releases == 1);
    assert_int_equal(replaced->releases, 1);
    assert_int_equal(removed->releases, 1);
    assert_int_equal(failed->releases, 0);
}

static void the_release_waits_for_the_handler_under_way(site *s) {
    pair p = open_pair(s);
    binding *b = bind_type(s, p.consumer, "probe.Sample", NCS_OK);
    recorder_hold(b->seen);
    send_samples(p.supplier, 1, 10);
    WAIT_UNTIL(recorder_count(b->seen) == 1);

    assert_ok(ncs_unsubscribe(p.consumer, "probe.Sample", NULL));
    assert_int_equal(ncs_consumer_drain(p.consumer, 100), NCS_TIMEOUT);
    assert_int_equal(b->releases, 0);
    recorder_release(b->seen);
    WAIT_UNTIL(b->releases == 1);
    drain_consumer(p.consumer);
    assert_int_equal(recorder_count(b->seen), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(each_type_goes_to_its_handler_and_others_stay_in_the_service),
        EVERY_SITE_TEST(the_catch_all_gets_what_has_no_handler_until_it_is_removed),
        EVERY_SITE_TEST(subscribing_again_replaces_the_handler_unless_it_fails),
        EVERY_SITE_TEST(a_subscription_is_owed_only_what_comes_after_it),
        EVERY_SITE_TEST(removing_an_unknown_subscription_is_an_error),
        EVERY_SITE_TEST(a_wildcard_covers_the_types_that_it_matches),
        EVERY_SITE_TEST(a_subscription_to_a_domain_gets_that_domain_alone),
        EVERY_SITE_TEST(an_event_goes_to_the_most_specific_subscription_alone),
        EVERY_SITE_TEST(a_subscription_is_released_once_however_it_ends),
        EVERY_SITE_TEST(the_release_waits_for_the_handler_under_way),
    };
    return RUN_TESTS(tests);
}
