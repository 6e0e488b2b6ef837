/* Limits on events: holding suppliers back, what is in flight, and what a consumer asks for. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

static void a_full_channel_accepts_a_prefix_and_the_rest_as_room_is_made(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 10");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 30);
    assert_int_equal(mount->accepted, 10);
    expect_sent(gui, "1-10");
    acknowledge(gui, 3);
    assert_int_equal(mount->accepted, 13);
    expect_sent(gui, "11-13");
    expect_drained(gui, "4-30");
    assert_int_equal(mount->accepted, 30);
    assert_string_equal(mount->waiting, "");
    expect_counts(gui, "delivered 30");
}

static void a_supplier_that_is_held_back_is_told_which_consumer_is_slow(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 10");
    sim_consumer *log = join_plain("log"), *gui = join("gui", .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 10);
    expect_drained(log, "1-10");
    assert_string_equal(mount->waiting, "");
    publish_plain(mount, 1);
    assert_string_equal(mount->waiting,
                        "channel \"mount\" is full: consumer \"gui\" (console, pid 4121) has 10 "
                        "events pending, and MaxQueueLength is 10");
    peer_detach(&gui->peer);
    assert_string_equal(mount->waiting, "");
    expect_sent(log, "11");
}

static void suppliers_that_wait_take_turns_at_the_room(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 2");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *all[] = {add_supplier("a"), add_supplier("b"), add_supplier("c")};
    publish_plain(all[0], 2);
    for (size_t i = 0; i < COUNT_OF(all); i++) publish_plain(all[i], 100);
    for (uint64_t round = 1; round <= 10; round++) {
        for (size_t i = 0; i < COUNT_OF(all); i++) acknowledge(gui, 1);
        assert_int_equal(all[0]->accepted, 2 + round);
        assert_int_equal(all[1]->accepted, round);
        assert_int_equal(all[2]->accepted, round);
    }
}

static void suppliers_keep_their_turns_however_slowly_room_is_made(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 2");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *all[] = {add_supplier("a"), add_supplier("b"), add_supplier("c")};
    publish_plain(all[0], 2);
    for (size_t i = 0; i < COUNT_OF(all); i++) publish_plain(all[i], 100);
    for (int i = 0; i < 30; i++) {
        rig_wait(700);
        acknowledge(gui, 1);
    }
    assert_int_equal(all[0]->accepted, 12);
    assert_int_equal(all[1]->accepted, 10);
    assert_int_equal(all[2]->accepted, 10);
}

static void what_was_not_accepted_when_a_supplier_left_is_never_sent(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 10");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 30);
    peer_detach(&mount->peer);
    assert_int_equal(mount->accepted, 10);
    expect_drained(gui, "1-10");
}

static void events_that_nobody_is_owed_take_no_room(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 2");
    sim_consumer *gui = join("gui", .subscriptions = {{.type = "lab.Alarm"}});
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {.type = ALARM}, {0}, {0}, {0}, {.type = ALARM}, {.type = ALARM});
    assert_int_equal(mount->accepted, 5);
    expect_drained(gui, "1 5 6");
}

static void events_in_flight_count_and_are_at_most_half_the_limit(void **state) {
    (void)state;
    static const char *const limits[] = {"MaxEventsPerConsumer: 7",
                                         "MaxQueueLength: 7\nRejectNewEvents: false"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        rig_start("%s", limits[i]);
        sim_consumer *gui = join_plain("gui");
        sim_supplier *mount = add_supplier("mount");
        for (int event = 0; event < 20; event++) publish_plain(mount, 1);
        expect_sent(gui, "1-3");
        assert_true(arrival_at(gui, 2)->header.flags & DELIVERY_ACK_SOON);
        expect_counts(gui, "pending 7 limit 13");
        acknowledge(gui, 1);
        expect_sent(gui, "17");
        assert_int_equal(gui->losses.limit, 13);
        expect_drained(gui, "2 3 17-20");
    }
}

static void a_limit_of_one_lets_an_event_fly_and_keeps_the_newest(void **state) {
    (void)state;
    rig_start("MaxEventsPerConsumer: 1");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 3);
    publish_plain(mount, 3);
    expect_drained(gui, "3 6");
    expect_counts(gui, "delivered 2 limit 4");
}

static void events_in_flight_never_cost_the_newest_at_the_channels_limit(void **state) {
    (void)state;
    rig_start("{MaxQueueLength: 1, RejectNewEvents: false}");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    for (int i = 0; i < 4; i++) publish_plain(mount, 1);
    expect_drained(gui, "1 4");
    expect_counts(gui, "delivered 2 limit 2");
}

static void the_channel_spares_an_event_that_is_in_flight_to_anyone(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 4\nRejectNewEvents: false");
    sim_consumer *gui = join_plain("gui"), *log = join("log", .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 2);
    publish_plain(mount, 6);
    expect_drained(gui, "1 2 7 8");
    publish_plain(mount, 1);
    expect_counts(gui, "delivered 4 pending 1 limit 4");
    set_suspended(log, false);
    expect_drained(log, "2 7-9");
    expect_counts(log, "delivered 4 limit 5");
}

static void a_suspended_consumer_is_sent_nothing(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 7);
    set_suspended(gui, true);
    publish_plain(mount, 5);
    rig_wait(100000);
    expect_drained(gui, "1-7");
    set_suspended(gui, false);
    publish_plain(mount, 3);
    expect_sent(gui, "8-15");
}

static void the_lower_of_a_consumers_limit_and_the_channels_counts(void **state) {
    (void)state;
    rig_start("MaxEventsPerConsumer: 6");
    sim_consumer *low = join("low", .limit = 2), *high = join("high", .limit = 50);
    sim_consumer *plain = join_plain("plain");
    publish_plain(add_supplier("mount"), 10);
    expect_drained(low, "9 10");
    expect_drained(high, "5-10");
    expect_drained(plain, "5-10");
}

static void a_consumers_own_policy_touches_no_other(void **state) {
    (void)state;
    rig_start("DiscardPolicy: LifoOrder");
    sim_consumer *usual = join("usual", .limit = 2), *all = join_plain("all");
    sim_consumer *oldest = join("oldest", .limit = 2, .discard = OWN_OLDEST);
    sim_consumer *newest = join("newest", .limit = 2, .discard = OWN_NEWEST);
    sim_consumer *lowest = join("lowest", .limit = 2, .discard = OWN_LOWEST);
    sim_consumer *soonest = join("soonest", .limit = 2, .discard = OWN_SOONEST);
    publish(add_supplier("mount"), {.priority = 2, .timeout = 10}, {.timeout = 40},
            {.priority = 1, .timeout = 20}, {.timeout = 30});
    expect_drained(usual, "1 2");
    expect_drained(oldest, "3 4");
    expect_drained(newest, "1 2");
    expect_drained(lowest, "1 3");
    expect_drained(soonest, "2 4");
    expect_drained(all, "1-4");
}

static void an_unknown_policy_is_refused_and_changes_nothing(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    gui->wants = (sim_interest){.limit = 1, .discard = OWN_SOONEST + 1};
    assert_int_equal(tell_interest(gui), NCS_INVALID);
    publish_plain(add_supplier("mount"), 3);
    expect_sent(gui, "1-3");
}

static void prefetch_sets_what_is_in_flight_up_to_half_a_limit(void **state) {
    (void)state;
    rig_start("OrderPolicy: PriorityOrder");
    sim_consumer *few = join("few", .prefetch = 3), *many = join("many", .prefetch = 40);
    sim_consumer *limited = join("limited", .prefetch = 90, .limit = 100);
    publish_plain(add_supplier("mount"), 100);
    expect_sent(few, "1-3");
    expect_sent(many, "1-40");
    expect_sent(limited, "1-50");
    few->wants.prefetch = 6;
    assert_int_equal(tell_interest(few), NCS_OK);
    expect_sent(few, "4-6");
}

static void the_last_losses_are_told_though_no_event_follows(void **state) {
    (void)state;
    rig_start("MaxEventsPerConsumer: 1");
    sim_consumer *gui = join("gui", .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    for (int i = 0; i < 50; i++) publish_plain(mount, 1);
    rig_wait(100);
    assert_int_equal(gui->losses.limit, 49);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_full_channel_accepts_a_prefix_and_the_rest_as_room_is_made),
        RIG_TEST(a_supplier_that_is_held_back_is_told_which_consumer_is_slow),
        RIG_TEST(suppliers_that_wait_take_turns_at_the_room),
        RIG_TEST(suppliers_keep_their_turns_however_slowly_room_is_made),
        RIG_TEST(what_was_not_accepted_when_a_supplier_left_is_never_sent),
        RIG_TEST(events_that_nobody_is_owed_take_no_room),
        RIG_TEST(events_in_flight_count_and_are_at_most_half_the_limit),
        RIG_TEST(a_limit_of_one_lets_an_event_fly_and_keeps_the_newest),
        RIG_TEST(events_in_flight_never_cost_the_newest_at_the_channels_limit),
        RIG_TEST(the_channel_spares_an_event_that_is_in_flight_to_anyone),
        RIG_TEST(a_suspended_consumer_is_sent_nothing),
        RIG_TEST(the_lower_of_a_consumers_limit_and_the_channels_counts),
        RIG_TEST(a_consumers_own_policy_touches_no_other),
        RIG_TEST(an_unknown_policy_is_refused_and_changes_nothing),
        RIG_TEST(prefetch_sets_what_is_in_flight_up_to_half_a_limit),
        RIG_TEST(the_last_losses_are_told_though_no_event_follows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
