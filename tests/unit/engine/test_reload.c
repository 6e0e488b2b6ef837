/* Changing the settings of a channel that has a backlog. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define reload(yaml) assert_int_equal(rig_reload(yaml), NCS_OK)
#define DISCARDING "RejectNewEvents: false\n"

static void turn_on_lower_and_off(const char *on, const char *lower) {
    rig_start("Timeout: 0");
    sim_consumer *gui = join("gui", .prefetch = 2);
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 20);
    reload(on);
    expect_counts(gui, "pending 10 limit 10");
    reload(lower);
    expect_counts(gui, "pending 4 limit 16");
    reload("Timeout: 0");
    publish_plain(mount, 20);
    expect_drained(gui, "1 2 19-40");
    assert_int_equal(gui->losses.limit, 16);
    expect_channel("memory", 0);
}

static void the_limit_per_consumer_goes_on_lower_and_off(void **state) {
    (void)state;
    turn_on_lower_and_off("MaxEventsPerConsumer: 10", "MaxEventsPerConsumer: 4");
}

static void a_discarding_queue_length_goes_on_lower_and_off(void **state) {
    (void)state;
    turn_on_lower_and_off(DISCARDING "MaxQueueLength: 10", DISCARDING "MaxQueueLength: 4");
}

static void a_rejecting_queue_length_goes_on_lower_and_off_with_no_loss(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 20);
    reload("MaxQueueLength: 10");
    publish_plain(mount, 20);
    acknowledge(gui, 10);
    assert_int_equal(mount->accepted, 20);
    acknowledge(gui, 1);
    assert_int_equal(mount->accepted, 21);
    reload("MaxQueueLength: 4");
    acknowledge(gui, 7);
    assert_int_equal(mount->accepted, 22);
    reload("Timeout: 0");
    assert_int_equal(mount->accepted, 40);
    expect_drained(gui, "19-40");
    expect_channel("memory", 0);
}

static void a_channel_that_stops_rejecting_lets_its_suppliers_in(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 3");
    sim_consumer *gui = join("gui", .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 10);
    reload(DISCARDING "MaxQueueLength: 3");
    assert_int_equal(mount->accepted, 10);
    set_suspended(gui, false);
    expect_drained(gui, "8-10");
}

static void a_lower_limit_takes_nothing_that_is_in_flight(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui"), *log = join("log", .suspended = true);
    publish_plain(add_supplier("mount"), 10);
    reload(DISCARDING "MaxQueueLength: 4");
    expect_counts(log, "pending 10");
    expect_drained(gui, "1-10");
    expect_counts(log, "pending 4 limit 6");
}

static void a_lower_limit_catches_up_when_the_consumer_with_those_in_flight_leaves(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui"), *log = join("log", .suspended = true);
    publish_plain(add_supplier("mount"), 10);
    reload(DISCARDING "MaxQueueLength: 4");
    peer_detach(&gui->peer);
    expect_counts(log, "pending 4 limit 6");
}

static void a_new_discard_policy_ranks_the_backlog_afresh(void **state) {
    (void)state;
    static const char *const steps[][2] = {
        {"MaxEventsPerConsumer: 4", "MaxEventsPerConsumer: 2\nDiscardPolicy: PriorityOrder"},
        {DISCARDING "MaxQueueLength: 4",
         DISCARDING "MaxQueueLength: 2\nDiscardPolicy: PriorityOrder"},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        rig_start("%s", steps[i][0]);
        sim_consumer *gui = join("gui", .suspended = true);
        publish(add_supplier("mount"), {.priority = 2}, {0}, {.priority = 1}, {0});
        reload(steps[i][1]);
        set_suspended(gui, false);
        expect_drained(gui, "1 3");
    }
}

static void new_defaults_are_for_later_events_only(void **state) {
    (void)state;
    rig_start("OrderPolicy: PriorityOrder");
    sim_consumer *gui = join("gui", .suspended = true), *log = join("log", .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 1);
    reload("OrderPolicy: PriorityOrder\nPriority: 1\nTimeout: 1s");
    publish_plain(mount, 1);
    set_suspended(gui, false);
    expect_drained(gui, "2 1");
    rig_wait(1000);
    set_suspended(log, false);
    expect_drained(log, "1");
}

static void lower_limits_on_clients_keep_those_that_are_there(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui"), *log = join_plain("log"), *late = new_consumer("late");
    sim_supplier *mount = add_supplier("mount"), *spare = new_supplier("spare");
    reload("MaxConsumers: 1\nMaxSuppliers: 1");
    assert_int_equal(attach_consumer(late), NCS_LIMIT);
    expect_text(late->peer.error, "MaxConsumers is 1");
    assert_int_equal(attach_supplier(spare), NCS_LIMIT);
    expect_text(spare->peer.error, "MaxSuppliers is 1");
    publish_plain(mount, 1);
    expect_sent(gui, "1");
    expect_sent(log, "1");
    reload("Timeout: 0");
    assert_int_equal(attach_consumer(late), NCS_OK);
    assert_int_equal(attach_supplier(spare), NCS_OK);
}

static void a_changed_order_is_refused_with_all_that_came_with_it(void **state) {
    (void)state;
    rig_start("MaxEventsPerConsumer: 3");
    sim_consumer *gui = join("gui", .suspended = true);
    assert_int_equal(rig_reload("OrderPolicy: PriorityOrder\nMaxEventsPerConsumer: 1"),
                     NCS_CONFLICT);
    expect_text(ncs_last_error(), "OrderPolicy of channel \"mount\"");
    publish(add_supplier("mount"), {0}, {0}, {0}, {.priority = 1});
    set_suspended(gui, false);
    expect_drained(gui, "2-4");
    reload("OrderPolicy: FifoOrder"); /* the same order by its other name */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_limit_per_consumer_goes_on_lower_and_off),
        RIG_TEST(a_discarding_queue_length_goes_on_lower_and_off),
        RIG_TEST(a_rejecting_queue_length_goes_on_lower_and_off_with_no_loss),
        RIG_TEST(a_channel_that_stops_rejecting_lets_its_suppliers_in),
        RIG_TEST(a_lower_limit_takes_nothing_that_is_in_flight),
        RIG_TEST(a_lower_limit_catches_up_when_the_consumer_with_those_in_flight_leaves),
        RIG_TEST(a_new_discard_policy_ranks_the_backlog_afresh),
        RIG_TEST(new_defaults_are_for_later_events_only),
        RIG_TEST(lower_limits_on_clients_keep_those_that_are_there),
        RIG_TEST(a_changed_order_is_refused_with_all_that_came_with_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
