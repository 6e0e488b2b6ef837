/* Looking at a site without touching it: watchers, and the overview. */
#include "tests/system/harness.h"

static ncs_status open_watcher(ncs_client *client, recorder *r, ncs_consumer **eye) {
    ncs_consumer_options options = recorder_consumer_options(r, "eye");
    options.watch = true;
    ncs_status status = ncs_consumer_open(client, "fridge", &options, eye);
    if (!status) status = ncs_subscribe(*eye, SAMPLE, record_event, r, NULL);
    return status ? status : ncs_consumer_ready(*eye);
}

static json_t *overview(site *s, ncs_client *client) {
    char *text = NULL;
    assert_ok(ncs_admin_overview(client, &text));
    json_t *report = site_parse(s, text);
    ncs_free(text);
    return report;
}

static void a_watcher_sees_events_and_is_no_consumer(site *s) {
    site_configure(s, "fridge", "MaxConsumers: 1");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s), *handled = recorder_new(s);
    ncs_consumer *eye = NULL;
    assert_fails(open_watcher(client, seen, &eye), NCS_NOT_FOUND, "no channel \"fridge\"");
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    assert_ok(open_watcher(client, seen, &eye));
    ncs_consumer *gui = open_listener(client, "fridge", "gui", handled);
    send_samples(supplier, 1, 20);
    drain_consumer(eye);
    drain_consumer(gui);
    assert_samples(seen, 1, 20);
    assert_samples(handled, 1, 20);
    assert_int_equal(report_length(site_info(s, "fridge"), "consumers"), 1);
    assert_int_equal(report_integer(site_info(s, "fridge"), "watchers"), 1);
    assert_int_equal(report_integer(json_array_get(site_channels(s), 0), "watchers"), 1);
    assert_ok(ncs_consumer_close(&eye));
    assert_int_equal(report_integer(site_info(s, "fridge"), "watchers"), 0);
}

static void a_stuck_watcher_leaves_no_backlog_and_counts_what_it_missed(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *eye = NULL;
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    assert_ok(open_watcher(client, seen, &eye));
    recorder_hold(seen);
    send_samples(supplier, 1, 20000);
    assert_int_equal(report_integer(site_info(s, "fridge"), "pending"), 0);
    assert_int_equal(report_integer(site_info(s, "fridge"), "memory"), 0);
    recorder_release(seen);
    drain_consumer(eye);
    ncs_consumer_stats stats = consumer_stats(eye);
    assert_in_range(stats.handled, 200, 512);
    assert_int_equal(stats.handled + stats.skipped, 20000);
    assert_int_equal(stats.discarded, 0);
}

static void a_watcher_returns_after_a_restart_once_the_channel_has(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *eye = NULL;
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    assert_ok(open_watcher(client, seen, &eye));
    assert_ok(ncs_supplier_close(&supplier));
    site_restart_service(s);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_RECONNECTING) == 1);
    assert_int_equal(json_array_size(site_channels(s)), 0);
    supplier = open_supplier(client, "fridge", NULL, NULL);
    WAIT_UNTIL(recorder_losses(seen, NCS_LOSS_GAP) == 1);
    send_samples(supplier, 1, 3);
    drain_consumer(eye);
    assert_samples(seen, 1, 3);
}

static void a_watcher_takes_no_place_to_start_from(site *s) {
    site_start(s);
    ncs_consumer *eye = NULL;
    ncs_consumer_options options = {.size = sizeof options, .watch = true, .from = NCS_FROM_LAST};
    assert_fails(ncs_consumer_open(site_client(s, NULL), "fridge", &options, &eye), NCS_INVALID,
                 "a watcher takes none of");
}

static void listings_of_many_channels_are_whole_and_sorted(site *s) {
    enum { CHANNELS = 450 };
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    for (int i = CHANNELS; i-- > 0;)
        open_supplier(client, site_format(s, "antenna%03d", i), "mount", NULL);
    json_t *report = overview(s, client), *counts = site_channels(s);
    json_t *channels = json_object_get(report, "channels");
    assert_int_equal(json_array_size(channels), CHANNELS);
    assert_int_equal(json_array_size(counts), CHANNELS);
    for (int i = 0; i < CHANNELS; i++) {
        const char *name = site_format(s, "antenna%03d", i);
        assert_string_equal(report_text(json_array_get(channels, i), "channel"), name);
        assert_string_equal(report_text(json_array_get(counts, i), "channel"), name);
        assert_int_equal(report_length(json_array_get(channels, i), "suppliers"), 1);
    }
    assert_int_equal(report_length(report, "services"), 1);
    const json_t *service = json_array_get(json_object_get(report, "services"), 0);
    assert_true(report_flag(service, "up"));
    assert_int_equal(report_integer(service, "memory_budget"), 256 << 20);
}

static void the_overview_names_a_service_that_does_not_answer(site *s) {
    site_start(s);
    ncs_client *client = site_client(
        s, &(ncs_client_options){.size = sizeof(ncs_client_options), .timeout_ms = 1000});
    process_freeze(s->service);
    json_t *report = overview(s, client);
    process_thaw(s->service);
    const json_t *service = report_find(json_object_get(report, "services"), "service", "default");
    assert_false(report_flag(service, "up"));
    assert_contains(report_text(service, "error"), "cannot reach service \"default\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_watcher_sees_events_and_is_no_consumer),
        EVERY_SITE_TEST(a_stuck_watcher_leaves_no_backlog_and_counts_what_it_missed),
        SITE_TEST(a_watcher_returns_after_a_restart_once_the_channel_has),
        LOCAL_TEST(a_watcher_takes_no_place_to_start_from),
        EVERY_SITE_TEST(listings_of_many_channels_are_whole_and_sorted),
        SITE_TEST(the_overview_names_a_service_that_does_not_answer),
    };
    return RUN_TESTS(tests);
}
