/* What operators do: purge, suspend, resume and kick. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define order(action, name) assert_int_equal(rig_admin(NCS__ADMIN__ACTION__##action, name), NCS_OK)

static void a_purge_takes_the_waiting_the_delayed_and_those_in_flight(void **state) {
    (void)state;
    rig_start("StartTimeSupported: true");
    sim_consumer *gui = join("gui", .prefetch = 3), *log = join("log", .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 9);
    publish(mount, {.start = 1000});
    acknowledge(gui, 1);
    assert_int_equal(rig_purge(), 19);
    assert_int_equal(gui->losses.purged, 6);
    assert_int_equal(gui->losses.purge_through, 4);
    assert_int_equal(rig_purge(), 0);
    publish_plain(mount, 1);
    rig_wait(2000);
    expect_drained(gui, "11");
    expect_counts(gui, "delivered 2 purged 9");
    expect_counts(log, "pending 1 purged 10");
}

static void a_purge_reaches_a_consumer_that_was_away(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 2);
    publish_plain(mount, 3);
    assert_int_equal(drop_losing(gui, 1), 3);
    publish_plain(mount, 4);
    assert_int_equal(rig_purge(), 9);
    publish_plain(mount, 1);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    assert_int_equal(gui->losses.purge_through, 2);
    assert_int_equal(gui->losses.purged, 7);
    expect_drained(gui, "10");
    expect_counts(gui, "delivered 1 purged 9");
}

static void a_purge_whose_notice_was_lost_is_told_again(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 2);
    publish_plain(mount, 3);
    assert_int_equal(rig_purge(), 5);
    publish_plain(mount, 1);
    assert_int_equal(drop_losing(gui, 2), 4);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    expect_drained(gui, "6");
    expect_counts(gui, "delivered 1 purged 5");
}

static void a_purge_makes_room_for_suppliers(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 3");
    sim_consumer *gui = join("gui", .suspended = true);
    publish_plain(add_supplier("mount"), 5);
    assert_int_equal(rig_purge(), 3);
    set_suspended(gui, false);
    expect_drained(gui, "4 5");
}

static void an_operator_suspends_and_resumes_one_consumer(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui"), *log = join_plain("log");
    order(SUSPEND, "gui");
    assert_true(gui->suspension.suspended);
    publish_plain(add_supplier("mount"), 3);
    expect_sent(gui, "");
    expect_sent(log, "1-3");
    order(RESUME, "gui");
    assert_false(gui->suspension.suspended);
    expect_sent(gui, "1-3");
}

static void an_order_holds_until_the_consumer_has_heard_of_it(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    order(SUSPEND, "gui");
    publish_plain(add_supplier("mount"), 3);
    set_suspended(gui, false);
    expect_sent(gui, "");
    gui->wants.order = gui->suspension.order;
    set_suspended(gui, false);
    expect_sent(gui, "1-3");
}

static void an_order_reaches_a_consumer_that_was_away(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui"), *log = join("log", .suspended = true);
    peer_drop(&gui->peer);
    peer_drop(&log->peer);
    order(SUSPEND, "gui");
    order(RESUME, "log");
    publish_plain(add_supplier("mount"), 3);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    assert_int_equal(attach_consumer(log), NCS_OK);
    assert_true(gui->suspension.suspended);
    assert_int_not_equal(log->suspension.order, 0);
    expect_sent(gui, "");
    expect_sent(log, "1-3");
}

static void a_kick_is_final_and_frees_the_backlog(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 2");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 5);
    order(KICK, "gui");
    assert_int_equal(gui->peer.ended, NCS_CLOSED);
    expect_text(gui->peer.error, "was kicked off channel \"mount\"");
    assert_int_equal(mount->accepted, 5);
    expect_channel("memory", 0);
    assert_int_equal(attach_consumer(gui), NCS_CLOSED);
    expect_counts(gui, "gone");
}

static void a_consumer_that_was_kicked_while_away_is_told_on_returning(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    peer_drop(&gui->peer);
    order(KICK, "gui");
    rig_wait(2 * RIG_GRACE);
    assert_int_equal(attach_consumer(gui), NCS_CLOSED);
    expect_text(gui->peer.error, "was kicked");
}

static void an_order_needs_a_name_that_one_consumer_has(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *first = join_plain("gui"), *second = join_plain("gui");
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__KICK, "log"), NCS_NOT_FOUND);
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__KICK, "gui"), NCS_CONFLICT);
    order(KICK, "2");
    assert_int_equal(first->peer.ended, NCS_OK);
    assert_int_equal(second->peer.ended, NCS_CLOSED);
}

static void a_purge_of_one_type_leaves_the_others_in_memory_and_on_disk(void **state) {
    (void)state;
    for (int restarts = 0; restarts <= 2; restarts++) {
        rig_start_with((rig_options){.disks = true},
                       "{EventReliability: Persistent, Retention: 1h, KeepLast: true}");
        sim_consumer *log = join("log", .durable = "log", .suspended = true);
        sim_supplier *mount = add_supplier("mount");
        publish(mount, {0}, {.type = ALARM}, {.type = ALARM}, {0}, {.type = ALARM});
        if (restarts) rig_crash(false);
        assert_int_equal(rig_purge_type("lab.Alarm", ""), NCS_OK);
        assert_int_equal(rig_last_purge()->last_events, 1);
        assert_int_equal(rig_last_purge()->on_disk, restarts > 0);
        if (restarts > 1) rig_crash(false);
        assert_int_equal(attach_supplier(mount), NCS_OK);
        publish(mount, {.type = ALARM});

        log->wants.suspended = false;
        assert_int_equal(attach_consumer(log), NCS_OK);
        expect_drained(log, "1 4 6");
        expect_counts(log, "delivered 3 purged 3");
        sim_consumer *late = join("late", .from = SIM_FROM_START);
        expect_drained(late, "1 4 6");
        expect_counts(late, "delivered 3");
    }
    assert_int_equal(rig_purge_type("lab.Alarms", ""), NCS_NOT_FOUND);
    assert_int_equal(rig_purge_type("lab.Alarm", "12345678"), NCS_NOT_FOUND);
}

static void a_purge_of_one_type_reaches_the_events_held_after_a_restart(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true}, "Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    rig_crash(false);
    publish(add_supplier("mount"), {0}, {.type = ALARM}, {0}, {0});
    assert_int_equal(rig_purge_type("lab.Alarm", ""), NCS_OK);
    assert_int_equal(rig_last_purge()->held_events, 1);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    expect_drained(gui, "1 3 4");
}

static void a_consumer_whose_held_events_were_purged_is_told_of_a_gap(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true}, "Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    rig_crash(false);
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {0}, {0});
    assert_int_equal(rig_purge(), 0);
    assert_int_equal(rig_last_purge()->held_events, 2);
    publish(mount, {0});
    assert_int_equal(attach_consumer(gui), NCS_OK);
    expect_drained(gui, "3");
    assert_false(gui->kept); /* which the client reports as a gap */
}

static void a_name_that_is_destroyed_again_is_stored_once(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true}, "Timeout: 0");
    for (int i = 0; i < 5; i++) {
        sim_supplier *mount = add_supplier("mount");
        order(DESTROY, "");
        peer_drop(&mount->peer);
    }
    /* One for each supplier, and one for the name. */
    assert_int_equal(disk_count(rig_durable(), STORAGE_TOMBSTONE), 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_purge_takes_the_waiting_the_delayed_and_those_in_flight),
        RIG_TEST(a_purge_reaches_a_consumer_that_was_away),
        RIG_TEST(a_purge_whose_notice_was_lost_is_told_again),
        RIG_TEST(a_purge_makes_room_for_suppliers),
        RIG_TEST(an_operator_suspends_and_resumes_one_consumer),
        RIG_TEST(an_order_holds_until_the_consumer_has_heard_of_it),
        RIG_TEST(an_order_reaches_a_consumer_that_was_away),
        RIG_TEST(a_kick_is_final_and_frees_the_backlog),
        RIG_TEST(a_consumer_that_was_kicked_while_away_is_told_on_returning),
        RIG_TEST(an_order_needs_a_name_that_one_consumer_has),
        RIG_TEST(a_purge_of_one_type_leaves_the_others_in_memory_and_on_disk),
        RIG_TEST(a_purge_of_one_type_reaches_the_events_held_after_a_restart),
        RIG_TEST(a_consumer_whose_held_events_were_purged_is_told_of_a_gap),
        RIG_TEST(a_name_that_is_destroyed_again_is_stored_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
