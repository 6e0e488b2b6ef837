/* Backlogs on disk and persistent channels, where a failure or a crash comes at a bad moment. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define PERSISTENT "EventReliability: Persistent\n"

enum { MEMORY = 16384 };

/* Some of the bits of a disk's `failing`. After a failure, every second write leaves events out. */
enum { NEXT_JOB = 1, WRITES_OF_EVENTS = 0x55555555 };

static sim_supplier *start(const char *yaml) {
    rig_start_with((rig_options){.memory = MEMORY, .disks = true}, yaml);
    return add_supplier("antenna");
}

static void publish_large(sim_supplier *from, size_t count, int64_t timeout) {
    while (count--) publish(from, {.padding = 2000, .timeout = timeout});
}

static void crash_and_return(sim_consumer *reader) {
    rig_crash(false);
    assert_int_equal(attach_consumer(reader), NCS_OK);
}

static void a_successor_is_told_of_repeats_after_a_restart(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT);
    sim_consumer *first = join("first", .durable = "log");
    publish_plain(antenna, 2);
    peer_drop(&first->peer);
    sim_consumer *second = join("second", .durable = "log", .suspended = true);
    crash_and_return(second);
    set_suspended(second, false);
    expect_sent(second, "1 2");
    assert_true(arrival_at(second, 0)->header.flags & DELIVERY_REDELIVERED);
}

static void events_in_flight_stay_purged_after_a_restart(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT);
    sim_consumer *gui = join("gui", .prefetch = 2);
    publish_plain(antenna, 5);
    assert_int_equal(rig_purge(), 5);
    crash_and_return(gui);
    expect_counts(gui, "pending 2 purged 3");
    expect_drained(gui, "");
    expect_counts(gui, "purged 5");
}

static void a_replay_after_a_purge_survives_a_restart(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT "Retention: 1h");
    publish_plain(antenna, 3);
    sim_consumer *gui = join("gui", .from = SIM_FROM_START, .unready = true, .suspended = true);
    rig_purge();
    gui->wants.unready = false;
    assert_int_equal(tell_interest(gui), NCS_OK);
    crash_and_return(gui);
    set_suspended(gui, false);
    expect_drained(gui, "1-3");
}

static void events_that_expire_on_disk_are_counted_once(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT "Retention: 1h");
    sim_consumer *gui = join("gui", .prefetch = 1);
    publish_plain(antenna, 1);
    publish_large(antenna, 20, 100);
    rig_wait(1000);
    expect_counts(gui, "pending 1 expired 20");
    crash_and_return(gui);
    expect_drained(gui, "1");
    expect_counts(gui, "delivered 1 expired 20");
}

static void a_joiner_on_a_full_disk_gets_the_last_events_after_a_restart(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT "KeepLast: true");
    publish_plain(antenna, 3);
    rig_durable()->failing = WRITES_OF_EVENTS;
    sim_consumer *gui = join("gui", .from = SIM_FROM_LAST);
    expect_sent(gui, "");
    crash_and_return(gui);
    expect_drained(gui, "3");
}

static void an_event_that_was_never_accepted_is_not_kept_as_the_last(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT "KeepLast: true");
    rig_wait(1000);
    rig_durable()->failing = WRITES_OF_EVENTS;
    rig_durable()->applied = NEXT_JOB;
    publish_plain(antenna, 1);
    rig_wait(150);
    rig_crash(false);
    sim_consumer *gui = join("gui", .from = SIM_FROM_LAST);
    expect_sent(gui, "");
    assert_int_equal(attach_supplier(antenna), NCS_OK);
    expect_drained(gui, "1");
}

static void a_paced_backlog_comes_back_from_disk(void **state) {
    (void)state;
    sim_supplier *antenna = start("PacingInterval: 100ms");
    sim_consumer *gui = join("gui", .suspended = true);
    for (int i = 0; i < 10; i++) join_plain("hoarder"); /* their windows keep memory short */
    for (int i = 0; i < 26; i++) publish_plain(antenna, 1);
    rig_wait(100);
    assert_true(info_count(rig_info(), "memory") > MEMORY / 2);
    set_suspended(gui, false);
    for (int i = 0; i < 26; i++) {
        rig_wait(100);
        acknowledge(gui, gui->received - gui->ack.settled);
    }
    expect_sent(gui, "1-26");
}

static sim_supplier *fail_to_store_two_events(const char *yaml) {
    sim_supplier *antenna = start(yaml);
    publish(antenna, {.type = SCAN});
    rig_durable()->failing = WRITES_OF_EVENTS;
    publish(antenna, {.type = STATUS}, {.type = ALARM});
    assert_int_equal(antenna->accepted, 1);
    return antenna;
}

static void let_disk_recover(const sim_supplier *antenna) {
    assert_int_equal(antenna->accepted, 1);
    rig_durable()->failing = 0;
    rig_wait(1000);
    assert_int_equal(antenna->accepted, 3);
}

static void
one_that_becomes_ready_while_the_disk_fails_is_owed_what_is_accepted_later(void **state) {
    (void)state;
    static const char *const expected[] = {
        [0] = "2 3", [SIM_FROM_START] = "1-3", [SIM_FROM_LAST] = "1-3"};
    for (uint32_t from = 0; from < COUNT_OF(expected); from++) {
        if (!expected[from]) continue;
        sim_supplier *antenna =
            fail_to_store_two_events(PERSISTENT "Retention: 1h\nKeepLast: true");
        sim_consumer *gui = join("gui", .from = from, .suspended = true);
        sim_consumer *worker = join("worker", .group = "farm");
        let_disk_recover(antenna);
        expect_drained(worker, "2 3");
        crash_and_return(gui);
        set_suspended(gui, false);
        expect_drained(gui, expected[from]);
    }
}

static void a_new_subscription_holds_while_the_disk_fails(void **state) {
    (void)state;
    sim_supplier *antenna = fail_to_store_two_events(PERSISTENT);
    sim_consumer *gui = join("gui", .subscriptions = {{"lab.Status"}});
    gui->wants.subscriptions[0].type = "lab.Alarm";
    assert_int_equal(tell_interest(gui), NCS_OK);
    let_disk_recover(antenna);
    expect_drained(gui, "3");
}

static void a_discard_is_stored_before_the_consumer_hears_of_it_or_gets_later_events(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT);
    sim_consumer *gui = join("gui", .prefetch = 1);
    publish(antenna, {0}, {.timeout = 500}, {0});
    rig_wait(400);
    rig_durable()->slow = true;
    rig_wait(200);
    acknowledge(gui, 1);
    expect_sent(gui, "1");
    assert_int_equal(gui->losses.expired, 0);
    while (rig_finish_job(rig_durable())) {
    }
    expect_sent(gui, "3");
    assert_int_equal(gui->losses.expired, 1);
}

static void a_consumer_gets_its_turn_though_every_write_brings_discards(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT);
    sim_consumer *gui = join("gui", .limit = 2);
    rig_durable()->slow = true;
    for (int i = 0; i < 30; i++) {
        publish_plain(antenna, 5);
        rig_finish_job(rig_durable());
        acknowledge(gui, gui->received - gui->ack.settled);
    }
    assert_in_range(gui->received, 10, 30);
}

static void a_backlog_that_a_restart_takes_is_counted_where_that_is_known(void **state) {
    (void)state;
    sim_supplier *antenna = start("ConnectionReliability: Persistent");
    peer_detach(&join("away", .durable = "away")->peer);
    join("present", .durable = "present");
    publish_plain(antenna, 5);
    rig_wait(100);
    for (int restarts = 1; restarts <= 2; restarts++) {
        rig_crash(false);
        rig_wait(100);
        assert_int_equal(info_count(json_object_get(rig_info(), "discards"), "restart"), 5);
        expect_channel("gaps", 2 * restarts);
    }
    assert_int_equal(info_count(info_member(rig_info(), "lost_consumers", "away"), "events"), 5);
    assert_true(json_is_null(
        json_object_get(info_member(rig_info(), "lost_consumers", "present"), "events")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_successor_is_told_of_repeats_after_a_restart),
        RIG_TEST(events_in_flight_stay_purged_after_a_restart),
        RIG_TEST(a_replay_after_a_purge_survives_a_restart),
        RIG_TEST(events_that_expire_on_disk_are_counted_once),
        RIG_TEST(a_joiner_on_a_full_disk_gets_the_last_events_after_a_restart),
        RIG_TEST(an_event_that_was_never_accepted_is_not_kept_as_the_last),
        RIG_TEST(a_paced_backlog_comes_back_from_disk),
        RIG_TEST(one_that_becomes_ready_while_the_disk_fails_is_owed_what_is_accepted_later),
        RIG_TEST(a_new_subscription_holds_while_the_disk_fails),
        RIG_TEST(a_discard_is_stored_before_the_consumer_hears_of_it_or_gets_later_events),
        RIG_TEST(a_consumer_gets_its_turn_though_every_write_brings_discards),
        RIG_TEST(a_backlog_that_a_restart_takes_is_counted_where_that_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
