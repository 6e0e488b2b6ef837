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

static void purged_events_in_flight_stay_counted_after_a_restart(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT);
    sim_consumer *gui = join("gui", .prefetch = 2);
    publish_plain(antenna, 5);
    assert_int_equal(rig_purge(), 5);
    crash_and_return(gui);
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
    join("hoarder", .suspended = true, .limit = 1000); /* its index keeps memory short */
    for (int i = 0; i < 26; i++) publish_plain(antenna, 1);
    assert_true(info_count(rig_info(), "memory") > MEMORY / 2);
    set_suspended(gui, false);
    for (int i = 0; i < 26; i++) {
        rig_wait(100);
        acknowledge(gui, gui->received - gui->ack.settled);
    }
    expect_sent(gui, "1-26");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_successor_is_told_of_repeats_after_a_restart),
        RIG_TEST(purged_events_in_flight_stay_counted_after_a_restart),
        RIG_TEST(a_replay_after_a_purge_survives_a_restart),
        RIG_TEST(events_that_expire_on_disk_are_counted_once),
        RIG_TEST(a_joiner_on_a_full_disk_gets_the_last_events_after_a_restart),
        RIG_TEST(an_event_that_was_never_accepted_is_not_kept_as_the_last),
        RIG_TEST(a_paced_backlog_comes_back_from_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
