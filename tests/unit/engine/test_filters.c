/* Filters in the service: what they pass, and how their failures are made known. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

static const json_t *first_filter(const char *name) {
    const json_t *own = info_member(rig_info(), "consumers", name);
    const json_t *subscription = json_array_get(json_object_get(own, "subscriptions"), 0);
    return json_array_get(json_object_get(subscription, "filters"), 0);
}

static uint64_t filter_errors(const char *name) {
    return info_count(info_member(rig_info(), "consumers", name), "filter_errors");
}

static void an_event_must_match_one_filter_of_its_own_subscription(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join("gui", .subscriptions = {{"lab.Status", {"$level > 5", "$level == 1"}},
                                                      {.type = "lab.S*"}});
    publish(add_supplier("mount"), {.level = 1}, {.level = 2}, {.level = 6},
            {.type = ALARM, .level = 6}, {.type = SCAN, .level = 2});
    expect_drained(gui, "1 3 5");
    expect_counts(gui, "delivered 3");
    assert_int_equal(gui->warnings, 0);
}

static void every_failure_is_counted_and_only_the_first_draws_a_warning(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join("gui", .subscriptions = {{"*", {"$levle > 1"}}});
    sim_consumer *log = join("log", .subscriptions = {{"*", {"$level > 1"}}});
    publish_copies(add_supplier("a"), 3, (sim_event){.level = 2});
    publish_copies(add_supplier("b"), 4, (sim_event){.type = ALARM, .level = 2});
    expect_counts(gui, "");
    assert_int_equal(gui->warnings, 1);
    expect_text(gui->warning, "filter \"$levle > 1\" on channel \"mount\" failed");
    assert_int_equal(filter_errors("gui"), 7);
    const json_t *filter = first_filter("gui");
    assert_int_equal(info_count(filter, "errors"), 7);
    expect_text(json_string_value(json_object_get(filter, "last_error")), "levle");
    expect_sent(log, "1-7");
    assert_int_equal(log->warnings + filter_errors("log"), 0);
}

static void a_filter_keeps_its_count_through_changes_and_reconnections(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join("gui", .subscriptions = {{"*", {"$levle > 1"}}});
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 2);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    publish_plain(mount, 2);
    assert_int_equal(gui->warnings, 1);
    gui->wants.subscriptions[0].filters[1] = "$other";
    assert_int_equal(tell_interest(gui), NCS_OK);
    publish_plain(mount, 2);
    assert_int_equal(gui->warnings, 2);
    expect_text(gui->warning, "$other");
    assert_int_equal(info_count(first_filter("gui"), "errors"), 6);
    assert_int_equal(filter_errors("gui"), 8);
}

static void a_warning_waits_for_a_consumer_that_is_away(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join("gui", .subscriptions = {{"*", {"$levle > 1"}}});
    peer_drop(&gui->peer);
    publish_plain(add_supplier("mount"), 2);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    assert_int_equal(gui->warnings, 1);
}

static void a_refused_filter_leaves_the_interest_as_it_was(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join("gui", .subscriptions = {{"*", {"$level > 1"}}});
    gui->wants = (sim_interest){.subscriptions = {{"*", {"$level = 1"}}}, .suspended = true};
    assert_int_equal(tell_interest(gui), NCS_INVALID);
    expect_text(gui->peer.error, "column 8");
    publish(add_supplier("mount"), {.level = 1}, {.level = 2});
    expect_sent(gui, "2");
}

static void an_event_is_owed_by_the_interest_at_its_acceptance(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join("gui", .unready = true);
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {.level = 1});
    gui->wants = (sim_interest){.subscriptions = {{"*", {"$level == 1"}}}};
    set_suspended(gui, true);
    publish(mount, {.level = 1}, {.level = 2});
    gui->wants.subscriptions[0].filters[0] = "$level == 2";
    set_suspended(gui, false);
    publish(mount, {.level = 1}, {.level = 2});
    expect_sent(gui, "2 5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_event_must_match_one_filter_of_its_own_subscription),
        RIG_TEST(every_failure_is_counted_and_only_the_first_draws_a_warning),
        RIG_TEST(a_filter_keeps_its_count_through_changes_and_reconnections),
        RIG_TEST(a_warning_waits_for_a_consumer_that_is_away),
        RIG_TEST(a_refused_filter_leaves_the_interest_as_it_was),
        RIG_TEST(an_event_is_owed_by_the_interest_at_its_acceptance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
