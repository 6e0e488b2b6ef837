/* A client's opening, its logs, and the ways to end a wait. */
#include "tests/system/harness.h"

#include <stdatomic.h>
#include <string.h>

static void opening_without_naming_says_how_to_start_it(site *s) {
    ncs_client **client = site_client_slot(s);
    assert_fails(ncs_client_open(NULL, NULL, client), NCS_UNREACHABLE, "ncs up");
    assert_contains(ncs_last_error(), s->naming_endpoint);
    assert_null(*client);
}

static void opening_a_channel_without_a_service_says_how_to_start_one(site *s) {
    site_start_naming(s, NULL);
    ncs_supplier *supplier = NULL;
    assert_fails(ncs_supplier_open(site_client(s, NULL), "fridge", NULL, &supplier),
                 NCS_UNREACHABLE, "ncservice");
}

static void a_malformed_endpoint_is_refused(site *s) {
    assert_fails(ncs_client_open("no endpoint", NULL, site_client_slot(s)), NCS_INVALID,
                 "no endpoint");
}

static void the_wait_for_the_daemons_is_bounded(site *s) {
    ncs_client_options options = recorder_client_options(recorder_new(s));
    options.wait_ms = 300;
    int64_t start = now_ms();
    assert_fails(ncs_client_open(NULL, &options, site_client_slot(s)), NCS_UNREACHABLE, "");
    assert_in_range(now_ms() - start, 300, 3000);
}

typedef struct early_bird {
    ncs_client_options options;
    ncs_client **client;
    ncs_consumer *consumer;
    recorder *seen;
    atomic_bool opening;
    atomic_bool open;
} early_bird;

static ncs_status open_early(void *object) {
    early_bird *bird = object;
    bird->opening = true;
    ncs_status status = ncs_client_open(NULL, &bird->options, bird->client);
    bird->open = true;
    if (status != NCS_OK) return status;
    return ncs_listen(*bird->client, "fridge", SAMPLE, record_event, bird->seen, &bird->consumer);
}

static void a_client_that_asks_to_wait_can_open_before_the_daemons(site *s) {
    early_bird *bird = site_alloc(s, sizeof *bird);
    bird->seen = recorder_new(s);
    bird->options = recorder_client_options(bird->seen);
    bird->options.wait_ms = PATIENCE_MS;
    bird->client = site_client_slot(s);
    task *opening = task_start(s, open_early, bird);
    WAIT_UNTIL(bird->opening);
    site_start_naming(s, NULL);
    WAIT_UNTIL(bird->open);
    assert_false(task_done(opening));
    site_start_service(s, NULL);
    task_expect(opening, NCS_OK);

    send_samples(open_supplier(*bird->client, "fridge", NULL, NULL), 1, 3);
    drain_consumer(bird->consumer);
    assert_samples(bird->seen, 1, 3);
}

/* Sends five samples through a channel, and returns what the client logged. */
static recorder *log_of_five_events(site *s, const char *channel, ncs_log_level level) {
    recorder *log = recorder_new(s);
    ncs_client_options options = recorder_client_options(log);
    options.log_level = level;
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(NULL, &options, client));
    ncs_consumer *consumer = open_listener(*client, channel, NULL, recorder_new(s));
    send_samples(open_supplier(*client, channel, NULL, NULL), 1, 5);
    drain_consumer(consumer);
    assert_ok(ncs_client_close(client));
    return log;
}

static void integration_logs_give_a_line_for_each_event_published_and_handled(site *s) {
    site_configure(s, "fridge", "IntegrationLogs: true\n");
    site_start(s);
    recorder *log = log_of_five_events(s, "fridge", NCS_LOG_INFO);
    assert_int_equal(recorder_lines(log, "probe.Sample"), 10);
    assert_int_equal(recorder_lines(log, "published"), 5);
    assert_int_equal(recorder_lines(log, "handled"), 5);
    assert_contains(recorder_line(log, "published"), "fridge");
    assert_int_equal(recorder_lines(log_of_five_events(s, "mount", NCS_LOG_INFO), "Sample"), 0);
}

static void the_sink_gets_nothing_below_the_log_level(site *s) {
    site_configure(s, "fridge", "IntegrationLogs: true\n");
    site_start(s);
    assert_int_equal(recorder_lines(log_of_five_events(s, "fridge", NCS_LOG_WARNING), ""), 0);
}

static void a_loss_with_no_callback_goes_to_the_sink_as_a_warning(site *s) {
    site_start(s);
    recorder *log = recorder_new(s);
    ncs_client_options options = recorder_client_options(log);
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_listen(site_client(s, &options), "fridge", SAMPLE, record_event, log, &consumer));
    site_restart_service(s);
    WAIT_UNTIL(consumer_stats(consumer).gaps == 1 && recorder_lines(log, "gap") > 0);
    assert_contains(recorder_line(log, "gap"), "warning: ");
    assert_contains(recorder_line(log, "gap"), "fridge");
}

static ncs_status drain_forever(void *consumer) {
    return ncs_consumer_drain(consumer, NCS_FOREVER);
}

static ncs_status flush_forever(void *supplier) {
    return ncs_flush(supplier, NCS_FOREVER);
}

/* An interrupt ends only the waits that have begun, so it is repeated until the task's has. */
static bool interrupt_ends(ncs_client *client, task *waiting) {
    if (task_done(waiting)) return true;
    ncs_client_interrupt(client);
    return false;
}

static void an_interrupt_ends_the_waits_under_way_and_no_later_one(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    assert_ok(ncs_consumer_suspend(consumer));
    send_samples(supplier, 1, 3);
    process_freeze(s->service);
    publish_samples(supplier, 4, 6);

    task *draining = task_start(s, drain_forever, consumer);
    task *flushing = task_start(s, flush_forever, supplier);
    WAIT_UNTIL(interrupt_ends(client, draining) && interrupt_ends(client, flushing));
    task_expect(draining, NCS_INTERRUPTED);
    task_expect(flushing, NCS_INTERRUPTED);

    ncs_client_interrupt(client);
    process_thaw(s->service);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    assert_samples(seen, 1, 6);
}

static void calls_to_a_frozen_service_return_in_time(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client_options options = recorder_client_options(seen);
    options.timeout_ms = 500;
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(NULL, &options, client));
    ncs_consumer *consumer = open_listener(*client, "fridge", NULL, seen);
    process_freeze(s->service);

    int64_t start = now_ms();
    ncs_supplier *supplier = NULL;
    char *json = NULL;
    assert_int_not_equal(ncs_supplier_open(*client, "fridge", NULL, &supplier), NCS_OK);
    assert_int_not_equal(ncs_subscribe(consumer, ALARM, record_event, seen, NULL), NCS_OK);
    assert_int_not_equal(ncs_admin_info(*client, "fridge", &json), NCS_OK);
    assert_true(now_ms() - start < 3 * 500 + 1500);

    /* The service now finds the requests that were given up, and they must leave no trace. */
    process_thaw(s->service);
    ncs_supplier *other = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    site_await_clients(s, "fridge", 1, 1);
    send_alarms(other, 1);
    send_samples(other, 1, 1);
    drain_consumer(consumer);
    assert_samples(seen, 1, 1);
    json_t *consumers = json_object_get(site_info(s, "fridge"), "consumers");
    assert_int_equal(report_length(json_array_get(consumers, 0), "subscriptions"), 1);
}

static void options_from_an_older_release_take_defaults_for_the_rest(site *s) {
    site_start(s);
    ncs_supplier_options options;
    memset(&options, 0xff, sizeof options);
    options.size = offsetof(ncs_supplier_options, buffer_size);
    options.name = "veteran";
    ncs_supplier *supplier = NULL;
    assert_ok(ncs_supplier_open(site_client(s, NULL), "fridge", &options, &supplier));
    send_samples(supplier, 1, 3);
    assert_int_equal(report_integer(site_supplier_info(s, "fridge", "veteran"), "published"), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(opening_without_naming_says_how_to_start_it),
        SITE_TEST(opening_a_channel_without_a_service_says_how_to_start_one),
        SITE_TEST(a_malformed_endpoint_is_refused),
        SITE_TEST(the_wait_for_the_daemons_is_bounded),
        SITE_TEST(a_client_that_asks_to_wait_can_open_before_the_daemons),
        SITE_TEST(integration_logs_give_a_line_for_each_event_published_and_handled),
        SITE_TEST(the_sink_gets_nothing_below_the_log_level),
        SITE_TEST(a_loss_with_no_callback_goes_to_the_sink_as_a_warning),
        SITE_TEST(an_interrupt_ends_the_waits_under_way_and_no_later_one),
        SITE_TEST(calls_to_a_frozen_service_return_in_time),
        SITE_TEST(options_from_an_older_release_take_defaults_for_the_rest),
    };
    return RUN_TESTS(tests);
}
