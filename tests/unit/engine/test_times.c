/* Timeout, StartTime and StopTime. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define BOTH_TIMES "StartTimeSupported: true\nStopTimeSupported: true\n"

static void the_channels_timeout_is_for_events_that_set_none(void **state) {
    (void)state;
    rig_start("Timeout: 1s");
    sim_consumer *gui = join("gui", .suspended = true);
    publish(add_supplier("mount"), {0}, {.timeout = 500}, {.timeout = 2000},
            {.timeout = EXPLICIT_ZERO}, {.priority = 1});
    rig_wait(499);
    expect_counts(gui, "pending 5");
    rig_wait(1);
    expect_counts(gui, "pending 4 expired 1");
    rig_wait(500);
    expect_counts(gui, "pending 2 expired 3");
    rig_wait(100000);
    assert_int_equal(gui->losses.expired, 4);
    set_suspended(gui, false);
    expect_drained(gui, "4");
}

static void a_timeout_counts_from_acceptance(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 1");
    sim_consumer *gui = join_plain("gui");
    publish(add_supplier("mount"), {0}, {.timeout = 100});
    rig_wait(5000);
    expect_drained(gui, "1 2");
    assert_int_equal(arrival_at(gui, 1)->header.deadline, rig_steady() + 100 * MILLISECOND);
}

static void an_event_in_flight_expires_in_the_consumer(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    publish(add_supplier("mount"), {.timeout = 100}, {0}, {.timeout = 300});
    rig_wait(200);
    expect_counts(gui, "pending 3");
    expect_drained(gui, "2 3");
    expect_counts(gui, "delivered 2 expired 1");
    assert_int_equal(gui->losses.expired, 0);
}

static void an_event_that_expired_on_a_broken_connection_is_not_sent_again(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    publish(add_supplier("mount"), {.timeout = 100}, {0});
    assert_int_equal(drop_losing(gui, 2), 2);
    rig_wait(100);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    expect_sent(gui, "2");
    assert_int_equal(gui->losses.expired, 1);
}

static void expired_events_go_before_a_limit_takes_any(void **state) {
    (void)state;
    rig_start(BOTH_TIMES "MaxEventsPerConsumer: 2");
    sim_consumer *gui = join("gui", .suspended = true);
    publish(add_supplier("mount"), {0}, {0}, {.stop = -1}, {.stop = EXPLICIT_ZERO});
    expect_counts(gui, "pending 2 expired 2");
    set_suspended(gui, false);
    expect_drained(gui, "1 2");
}

static void an_event_waits_for_its_start_and_holds_up_no_other(void **state) {
    (void)state;
    rig_start(BOTH_TIMES);
    sim_consumer *gui = join_plain("gui");
    publish(add_supplier("mount"), {.start = 2000}, {.start = 1000}, {0}, {.start = -1000},
            {.start = 1000});
    expect_drained(gui, "3 4");
    expect_counts(gui, "delivered 2 pending 3");
    rig_wait(999);
    expect_sent(gui, "");
    rig_wait(1);
    expect_sent(gui, "2 5");
    rig_wait(1000);
    expect_sent(gui, "1");
}

static void an_event_that_stops_by_its_start_is_never_sent(void **state) {
    (void)state;
    rig_start(BOTH_TIMES);
    sim_consumer *gui = join_plain("gui");
    publish(add_supplier("mount"), {.start = 200, .stop = 100}, {.start = 200, .stop = 200},
            {.start = 200, .stop = 201});
    rig_wait(1000);
    expect_sent(gui, "3");
    assert_int_equal(gui->losses.expired, 2);
}

static void the_sooner_of_stop_time_and_timeout_counts(void **state) {
    (void)state;
    rig_start(BOTH_TIMES "OrderPolicy: DeadlineOrder\nTimeout: 400ms");
    sim_consumer *gui = join_plain("gui");
    publish(add_supplier("mount"), {.stop = 900}, {.stop = 300, .timeout = 800},
            {.stop = 700, .timeout = 200}, {.stop = 100});
    expect_sent(gui, "4 3 2 1");
    for (int64_t i = 0; i < 4; i++)
        assert_int_equal(arrival_at(gui, (uint64_t)i)->header.deadline,
                         rig_steady() + (i + 1) * 100 * MILLISECOND);
}

static void a_step_of_the_date_after_acceptance_moves_nothing(void **state) {
    (void)state;
    for (int64_t step = -3600000; step <= 3600000; step += 7200000) {
        rig_start(BOTH_TIMES);
        sim_consumer *gui = join_plain("gui"), *log = join("log", .suspended = true);
        sim_supplier *mount = add_supplier("mount");
        publish(mount, {.start = 1000, .stop = 2000});
        rig_step_utc(step);
        publish(mount, {.start = 1500});
        rig_wait(999);
        expect_sent(gui, "");
        rig_wait(1);
        expect_sent(gui, "1");
        rig_wait(500);
        expect_sent(gui, "2");
        rig_wait(499);
        expect_counts(log, "pending 2");
        rig_wait(1);
        expect_counts(log, "pending 1 expired 1");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_channels_timeout_is_for_events_that_set_none),
        RIG_TEST(a_timeout_counts_from_acceptance),
        RIG_TEST(an_event_in_flight_expires_in_the_consumer),
        RIG_TEST(an_event_that_expired_on_a_broken_connection_is_not_sent_again),
        RIG_TEST(expired_events_go_before_a_limit_takes_any),
        RIG_TEST(an_event_waits_for_its_start_and_holds_up_no_other),
        RIG_TEST(an_event_that_stops_by_its_start_is_never_sent),
        RIG_TEST(the_sooner_of_stop_time_and_timeout_counts),
        RIG_TEST(a_step_of_the_date_after_acceptance_moves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
