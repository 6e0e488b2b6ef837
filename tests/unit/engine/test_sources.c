/* What the service keeps of suppliers that have left. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define RETAINED "EventReliability: Persistent\nRetention: 1h"

static void publish_singly(size_t count) {
    while (count--) {
        sim_supplier *script = add_supplier("script");
        publish_plain(script, 1);
        peer_detach(&script->peer);
    }
}

static void a_supplier_that_has_left_costs_only_its_rows(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true}, RETAINED);
    publish_singly(1);
    rig_wait(1000);
    size_t records = disk_count(rig_durable(), STORAGE_CHANNEL);
    publish_singly(99);
    rig_wait(1000);
    assert_int_equal(disk_count(rig_durable(), STORAGE_CHANNEL), records);
    assert_int_equal(disk_count(rig_durable(), STORAGE_SOURCE), 0);
    expect_channel("memory", 0);

    rig_crash(false);
    sim_consumer *late = join("late", .from = SIM_FROM_START);
    expect_drained(late, "1-100");
    rig_wait(1000);
    assert_int_equal(late->finished, 100);
}

static void one_that_vanished_is_remembered_through_a_restart(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true}, RETAINED);
    sim_supplier *antenna = add_supplier("antenna");
    publish_plain(antenna, 3);
    peer_drop(&antenna->peer);
    rig_wait(2 * RIG_GRACE);
    rig_crash(false);
    antenna->accepted = 0; /* it never heard the answer */
    assert_int_equal(attach_supplier(antenna), NCS_OK);
    expect_channel("accepted", 3);
}

/* Each batch is read on its own, so the source ends and is made anew between them. */
static void a_consumer_forgets_no_supplier_whose_events_may_be_repeated(void **state) {
    (void)state;
    enum { EVENTS = 8, PADDING = 600000 };
    rig_start_with((rig_options){.disks = true}, RETAINED);
    sim_consumer *logger = join("logger", .durable = "log", .suspended = true);
    sim_supplier *twice = add_supplier("twice");
    publish(twice, {.padding = PADDING});
    for (int i = 2; i < EVENTS; i++) {
        sim_supplier *other = add_supplier("other");
        publish(other, {.padding = PADDING});
        peer_detach(&other->peer);
    }
    publish(twice, {.padding = PADDING});
    peer_detach(&twice->peer);
    rig_wait(1000);
    set_suspended(logger, false);
    rig_durable()->slow = true;
    expect_drained(logger, "1-8");
    rig_crash(false);
    rig_durable()->slow = false;

    assert_int_equal(attach_consumer(logger), NCS_OK);
    assert_int_not_equal(logger->received, 0);
    acknowledge(logger, 1);
    rig_wait(1000);
    assert_int_equal(logger->forgotten, 1);
    assert_int_equal(logger->finished, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_supplier_that_has_left_costs_only_its_rows),
        RIG_TEST(one_that_vanished_is_remembered_through_a_restart),
        RIG_TEST(a_consumer_forgets_no_supplier_whose_events_may_be_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
