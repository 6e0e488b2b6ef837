/* SIGHUP brings new settings to a live channel, all of them or none. */
#include "tests/system/scene.h"

static void a_lower_limit_trims_the_backlog_and_a_higher_one_lets_it_grow(site *s) {
    scene c = scene_start(s, "");
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_samples(c.supplier, 1, 20);
    scene_reload(&c, "MaxEventsPerConsumer: 5\nDiscardPolicy: LifoOrder\n");
    assert_int_equal(report_integer(scene_info(&c), "pending"), 5);
    scene_reload(&c, "MaxEventsPerConsumer: 8\n");
    send_samples(c.supplier, 21, 25);
    scene_resume(&c);
    assert_handled(&c, "3-5 21-25");
    assert_lost(&c, "limit 17");
}

static void a_new_queue_length_counts_the_backlog_and_a_longer_one_frees_the_supplier(site *s) {
    scene c = scene_start(s, "");
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_samples(c.supplier, 1, 10);
    scene_reload(&c, "MaxQueueLength: 12\n");
    publish_samples(c.supplier, 11, 20);
    WAIT_UNTIL(ncs_flush(c.supplier, 0) == NCS_FULL);
    assert_int_equal(supplier_stats(c.supplier).accepted, 12);
    scene_reload(&c, "MaxQueueLength: 20\n");
    assert_ok(ncs_flush(c.supplier, PATIENCE_MS));
    scene_resume(&c);
    assert_handled(&c, "1-20");
}

static void ending_the_pacing_releases_what_it_held(site *s) {
    scene c = scene_start(s, "PacingInterval: 1h\n");
    send_samples(c.supplier, 1, 3);
    assert_fails(ncs_consumer_drain(c.consumer, 100), NCS_TIMEOUT, "gui");
    scene_reload(&c, "");
    drain_consumer(c.consumer);
    assert_handled(&c, "1-3");
}

static void a_shorter_pacing_interval_applies_to_what_is_held(site *s) {
    scene c = scene_start(s, "PacingInterval: 1h\n");
    send_samples(c.supplier, 1, 3);
    scene_reload(&c, "PacingInterval: 10ms\n");
    send_samples(c.supplier, 4, 4);
    drain_consumer(c.consumer);
    assert_handled(&c, "1-4");
}

/* The old settings keep three events, in their order of arrival. */
static void check_refused_reload(site *s, const char *yaml, const char *complaint) {
    scene c = scene_start(s, "MaxEventsPerConsumer: 3\n");
    site_configure(s, "fridge", yaml);
    process_signal(s->service, SIGHUP);
    process_await_err(s->service, complaint);
    assert_contains(process_err(s->service), "the old configuration stays");

    assert_ok(ncs_consumer_suspend(c.consumer));
    for (int64_t i = 1; i <= 5; i++) send_with(c.supplier, i, NCS_HEADER_PRIORITY, i);
    scene_resume(&c);
    assert_handled(&c, "3-5");
    assert_lost(&c, "limit 2");
}

static void a_changed_order_policy_is_reported_and_the_old_settings_stay(site *s) {
    check_refused_reload(s, "MaxEventsPerConsumer: 4\nOrderPolicy: PriorityOrder\n",
                         "OrderPolicy of channel \"fridge\"");
}

static void a_bad_tree_is_reported_and_the_old_settings_stay(site *s) {
    check_refused_reload(s, "MaxEventsPerConsumer: 4\nTimeout: 500\n", "fridge.yaml:2");
}

static void a_type_under_events_applies_in_any_letter_case(site *s) {
    scene c = scene_start(s, "MaxProcessTime: 1h\nEvents:\n  SAMPLE:\n    MaxProcessTime: 20ms\n");
    scene_stall(&c);
    WAIT_UNTIL(recorder_lines(c.seen, "MaxProcessTime of 20ms") == 1);
    recorder_release(c.seen);
    drain_consumer(c.consumer);

    scene_reload(&c, "MaxProcessTime: 1h\nEvents:\n  Probe.sample:\n    MaxProcessTime: 30ms\n");
    recorder_hold(c.seen);
    send_samples(c.supplier, 2, 2);
    WAIT_UNTIL(recorder_lines(c.seen, "MaxProcessTime of 30ms") == 1);
    assert_int_equal(consumer_stats(c.consumer).slow_handlers, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_lower_limit_trims_the_backlog_and_a_higher_one_lets_it_grow),
        SITE_TEST(a_new_queue_length_counts_the_backlog_and_a_longer_one_frees_the_supplier),
        SITE_TEST(ending_the_pacing_releases_what_it_held),
        SITE_TEST(a_shorter_pacing_interval_applies_to_what_is_held),
        SITE_TEST(a_changed_order_policy_is_reported_and_the_old_settings_stay),
        SITE_TEST(a_bad_tree_is_reported_and_the_old_settings_stay),
        SITE_TEST(a_type_under_events_applies_in_any_letter_case),
    };
    return RUN_TESTS(tests);
}
