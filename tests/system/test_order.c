/* The order of delivery, and the times at which events start and expire. */
#include "tests/system/scene.h"

static void priority_order_sends_the_highest_first_and_ties_by_arrival(site *s) {
    scene c = scene_start(s, "OrderPolicy: PriorityOrder\nPriority: 3\n");
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_with(c.supplier, 1, NCS_HEADER_PRIORITY, -32767);
    send_with(c.supplier, 2, NCS_HEADER_PRIORITY, 4);
    send_samples(c.supplier, 3, 3);
    send_with(c.supplier, 4, NCS_HEADER_PRIORITY, 0);
    send_with(c.supplier, 5, NCS_HEADER_PRIORITY, 32767);
    send_with(c.supplier, 6, NCS_HEADER_PRIORITY, 4);
    scene_resume(&c);
    assert_handled(&c, "5 2 6 3-4 1");
    assert_lost(&c, "");
}

static void deadline_order_sends_the_soonest_first_and_the_timeless_last(site *s) {
    scene c = scene_start(s, "OrderPolicy: DeadlineOrder\nTimeout: 3h\nStopTimeSupported: true\n");
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_with(c.supplier, 1, NCS_HEADER_TIMEOUT, 0);
    send_with(c.supplier, 2, NCS_HEADER_TIMEOUT, 4 * HOUR_NS);
    send_samples(c.supplier, 3, 3);
    send_with(c.supplier, 4, NCS_HEADER_STOP_TIME, utc_ns() + 2 * HOUR_NS);
    send_with(c.supplier, 5, NCS_HEADER_TIMEOUT, HOUR_NS);
    scene_resume(&c);
    assert_handled(&c, "5 4 3 2 1");
}

static void priorities_change_nothing_without_an_order_policy(site *s) {
    scene c = scene_start(s, "");
    assert_ok(ncs_consumer_suspend(c.consumer));
    for (int64_t i = 1; i <= 5; i++) send_with(c.supplier, i, NCS_HEADER_PRIORITY, i);
    scene_resume(&c);
    assert_handled(&c, "1-5");
}

static void check_overtaking(scene c, const char *header, int64_t value, const char *expected) {
    scene_stall(&c);
    send_samples(c.supplier, 2, 500);
    send_with(c.supplier, 999, header, value);
    recorder_release(c.seen);
    drain_consumer(c.consumer);
    assert_handled(&c, expected);
}

static void an_urgent_event_waits_behind_at_most_sixteen(site *s) {
    check_overtaking(scene_start(s, "OrderPolicy: PriorityOrder\n"), NCS_HEADER_PRIORITY, 1,
                     "1-16 999 17-500");
}

static void an_event_with_a_deadline_waits_behind_at_most_sixteen(site *s) {
    check_overtaking(scene_start(s, "OrderPolicy: DeadlineOrder\n"), NCS_HEADER_TIMEOUT, HOUR_NS,
                     "1-16 999 17-500");
}

static void with_a_prefetch_of_one_an_urgent_event_is_next(site *s) {
    ncs_consumer_options own = {.prefetch = 1};
    check_overtaking(scene_start_with(s, "OrderPolicy: PriorityOrder\n", own), NCS_HEADER_PRIORITY,
                     1, "1 999 2-500");
}

static void an_event_expires_in_the_service_unless_it_sets_its_own_timeout(site *s) {
    scene c = scene_start(s, "Timeout: 50ms\n");
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_with(c.supplier, 1, NCS_HEADER_TIMEOUT, 0);
    send_with(c.supplier, 2, NCS_HEADER_TIMEOUT, HOUR_NS);
    send_samples(c.supplier, 3, 9);
    WAIT_UNTIL(recorder_lost(c.seen, NCS_LOSS_EXPIRED) == 7);
    scene_resume(&c);
    assert_handled(&c, "1-2");
    assert_lost(&c, "expired 7");
}

static void an_event_that_expires_while_it_waits_in_the_client_is_not_handled(site *s) {
    scene c = scene_start(s, "");
    recorder *clock = recorder_new(s);
    assert_ok(ncs_consumer_suspend(open_listener(c.client, "fridge", "clock", clock)));
    scene_stall(&c);
    send_with(c.supplier, 2, NCS_HEADER_TIMEOUT, 200 * MILLISECOND_NS);
    send_with(c.supplier, 3, NCS_HEADER_TIMEOUT, HOUR_NS);

    /* A later expiry, of an event that "gui" is not owed, shows that the time has passed. */
    assert_ok(ncs_filter_add(c.consumer, SAMPLE->name, NULL, "FALSE", NULL));
    send_with(c.supplier, 4, NCS_HEADER_TIMEOUT, 700 * MILLISECOND_NS);
    WAIT_UNTIL(recorder_lost(clock, NCS_LOSS_EXPIRED) == 2);
    assert_int_equal(report_integer(scene_info(&c), "discarded"), 0);

    recorder_release(c.seen);
    assert_lost(&c, "expired 1");
    assert_handled(&c, "1 3");
}

static void an_event_is_not_delivered_before_its_start_time_and_holds_up_no_other(site *s) {
    scene c = scene_start(s, "StartTimeSupported: true\n");
    send_with(c.supplier, 1, NCS_HEADER_START_TIME, utc_ns() + HOUR_NS);
    send_with(c.supplier, 2, NCS_HEADER_START_TIME, utc_ns() - HOUR_NS);
    int64_t start = now_ms() + 400;
    send_with(c.supplier, 3, NCS_HEADER_START_TIME, utc_ns() + 401 * MILLISECOND_NS);
    WAIT_UNTIL(recorder_count(c.seen) == 2);
    assert_handled(&c, "2-3");
    assert_true(recorder_event(c.seen, 1).handled_ms >= start);
    WAIT_UNTIL(report_integer(scene_info(&c), "pending") == 1);
}

static void a_delayed_event_is_handled_after_a_later_one(site *s) {
    scene c = scene_start(s, "StartTimeSupported: true\n");
    send_with(c.supplier, 1, NCS_HEADER_START_TIME, utc_ns() + 1500 * MILLISECOND_NS);
    send_samples(c.supplier, 2, 3);
    assert_lost(&c, "");
    assert_handled(&c, "2-3 1");
}

static void an_event_expires_at_its_stop_time(site *s) {
    scene c = scene_start(s, "StopTimeSupported: true\n");
    send_with(c.supplier, 1, NCS_HEADER_STOP_TIME, utc_ns() - HOUR_NS);
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_with(c.supplier, 2, NCS_HEADER_STOP_TIME, utc_ns() + HOUR_NS);
    send_with(c.supplier, 3, NCS_HEADER_STOP_TIME, utc_ns() + 100 * MILLISECOND_NS);
    WAIT_UNTIL(recorder_lost(c.seen, NCS_LOSS_EXPIRED) == 2);
    scene_resume(&c);
    assert_handled(&c, "2");
    assert_lost(&c, "expired 2");
}

static void an_event_that_expires_before_its_start_is_never_handled(site *s) {
    scene c = scene_start(s, "StartTimeSupported: true\nTimeout: 50ms\n");
    send_with(c.supplier, 1, NCS_HEADER_START_TIME, utc_ns() + HOUR_NS);
    assert_lost(&c, "expired 1");
    assert_handled(&c, "");
}

static void start_and_stop_times_are_refused_where_they_are_not_supported(site *s) {
    scene c = scene_start(s, "");
    ncs_property start = {NCS_HEADER_START_TIME, NCS_INTEGER, {.integer = 1}};
    ncs_property stop = {NCS_HEADER_STOP_TIME, NCS_STRING, {.string = "2200-01-01T00:00:00Z"}};
    assert_fails(publish_with(c.supplier, 1, start), NCS_UNSUPPORTED, "StartTimeSupported");
    assert_fails(publish_with(c.supplier, 2, stop), NCS_UNSUPPORTED, "StopTimeSupported");
    assert_int_equal(supplier_stats(c.supplier).published, 0);

    scene_reload(&c, "StopTimeSupported: true\n");
    assert_fails(publish_with(c.supplier, 3, start), NCS_UNSUPPORTED, "StartTimeSupported");
    assert_ok(publish_with(c.supplier, 4, stop));
    assert_ok(ncs_flush(c.supplier, PATIENCE_MS));
    drain_consumer(c.consumer);
    assert_handled(&c, "4");
}

static void a_bad_header_value_is_refused_naming_its_key(site *s) {
    scene c = scene_start(s, "StartTimeSupported: true\nStopTimeSupported: true\n");
    const ncs_property bad[] = {
        {NCS_HEADER_PRIORITY, NCS_INTEGER, {.integer = 32768}},
        {NCS_HEADER_PRIORITY, NCS_INTEGER, {.integer = -32768}},
        {NCS_HEADER_PRIORITY, NCS_REAL, {.real = 1.5}},
        {NCS_HEADER_PRIORITY, NCS_STRING, {.string = "high"}},
        {NCS_HEADER_TIMEOUT, NCS_INTEGER, {.integer = -1}},
        {NCS_HEADER_TIMEOUT, NCS_BOOLEAN, {.boolean = true}},
        {NCS_HEADER_TIMEOUT, NCS_STRING, {.string = "500"}},
        {NCS_HEADER_TIMEOUT, NCS_STRING, {.string = "soon"}},
        {NCS_HEADER_START_TIME, NCS_REAL, {.real = 1e18}},
        {NCS_HEADER_START_TIME, NCS_STRING, {.string = "tomorrow"}},
        {NCS_HEADER_STOP_TIME, NCS_STRING, {.string = "2030-02-30T00:00:00Z"}},
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_fails(publish_with(c.supplier, 1, bad[i]), NCS_INVALID, bad[i].name);
    assert_int_equal(supplier_stats(c.supplier).published, 0);
}

static void extreme_times_do_not_wrap_around(site *s) {
    scene c = scene_start(s, "StartTimeSupported: true\nStopTimeSupported: true\n");
    send_with(c.supplier, 1, NCS_HEADER_TIMEOUT, INT64_MAX);
    send_with(c.supplier, 2, NCS_HEADER_STOP_TIME, INT64_MAX);
    send_with(c.supplier, 3, NCS_HEADER_START_TIME, INT64_MIN);
    send_with(c.supplier, 4, NCS_HEADER_STOP_TIME, INT64_MIN);
    assert_lost(&c, "expired 1");
    send_with(c.supplier, 5, NCS_HEADER_START_TIME, INT64_MAX);
    send_samples(c.supplier, 6, 6);
    WAIT_UNTIL(recorder_count(c.seen) >= 4);
    assert_handled(&c, "1-3 6");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(priority_order_sends_the_highest_first_and_ties_by_arrival),
        EVERY_SITE_TEST(deadline_order_sends_the_soonest_first_and_the_timeless_last),
        EVERY_SITE_TEST(priorities_change_nothing_without_an_order_policy),
        EVERY_SITE_TEST(an_urgent_event_waits_behind_at_most_sixteen),
        EVERY_SITE_TEST(an_event_with_a_deadline_waits_behind_at_most_sixteen),
        EVERY_SITE_TEST(with_a_prefetch_of_one_an_urgent_event_is_next),
        EVERY_SITE_TEST(an_event_expires_in_the_service_unless_it_sets_its_own_timeout),
        EVERY_SITE_TEST(an_event_that_expires_while_it_waits_in_the_client_is_not_handled),
        EVERY_SITE_TEST(an_event_is_not_delivered_before_its_start_time_and_holds_up_no_other),
        EVERY_SITE_TEST(a_delayed_event_is_handled_after_a_later_one),
        EVERY_SITE_TEST(an_event_expires_at_its_stop_time),
        EVERY_SITE_TEST(an_event_that_expires_before_its_start_is_never_handled),
        SITE_TEST(start_and_stop_times_are_refused_where_they_are_not_supported),
        EVERY_SITE_TEST(a_bad_header_value_is_refused_naming_its_key),
        EVERY_SITE_TEST(extreme_times_do_not_wrap_around),
    };
    return RUN_TESTS(tests);
}
