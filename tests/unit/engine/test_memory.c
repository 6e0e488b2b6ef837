/* The memory budget, and giving memory back. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

enum { BUDGET = 1024 * 1024 };

static uint64_t memory(void) {
    return info_count(rig_info(), "memory");
}

static void expect_all_delivered(sim_consumer *reader, uint64_t count) {
    set_suspended(reader, false);
    take_drained(reader);
    assert_int_equal(reader->received, count);
    expect_channel("accepted", count);
    expect_channel("memory", 0);
}

static void a_backlog_stays_within_the_budget_and_loses_nothing(void **state) {
    (void)state;
    rig_start_with((rig_options){.memory = BUDGET}, "Timeout: 0");
    sim_consumer *gui = join("gui", .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    for (int i = 0; i < 100; i++) {
        publish_copies(mount, 4, (sim_event){.padding = 10000});
        assert_in_range(memory(), 0, BUDGET);
    }
    expect_text(mount->waiting, "consumer \"gui\"");
    set_suspended(gui, false);
    expect_drained(gui, "1-400");
    assert_string_equal(mount->waiting, "");
    expect_channel("memory", 0);
}

/* Each brings an allowance of its own, which must not add up. */
static void many_short_lived_suppliers_do_not_get_past_the_budget(void **state) {
    (void)state;
    rig_start_with((rig_options){.memory = BUDGET}, "Timeout: 0");
    sim_consumer *gui = join("gui", .suspended = true);
    uint64_t accepted = 0;
    for (int i = 0; i < 400; i++) {
        sim_supplier *brief = add_supplier("brief");
        publish(brief, {.padding = 15000});
        peer_detach(&brief->peer);
        accepted += brief->accepted;
        assert_in_range(memory(), 0, BUDGET);
    }
    assert_true(accepted >= BUDGET / 2 / 15000);
    expect_all_delivered(gui, accepted);
}

/* Each of these costs more to keep track of than it weighs. */
static void small_events_that_all_differ_do_not_get_past_the_budget(void **state) {
    (void)state;
    rig_start_with((rig_options){.memory = BUDGET}, "OrderPolicy: PriorityOrder");
    sim_consumer *gui = join("gui", .suspended = true, .prefetch = 1000);
    sim_supplier *mount = add_supplier("mount");
    sim_event events[100] = {0};
    for (size_t i = 0; i < COUNT_OF(events); i++) events[i].priority = (int64_t)i;
    for (int i = 0; i < 80; i++) {
        publish_batch(mount, events, COUNT_OF(events));
        assert_in_range(memory(), 0, BUDGET);
    }
    expect_all_delivered(gui, 8000);
}

static void an_event_larger_than_the_budget_still_passes(void **state) {
    (void)state;
    rig_start_with((rig_options){.memory = BUDGET}, "Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {.padding = 2 * MIB});
    publish(mount, {.padding = 2 * MIB});
    expect_drained(gui, "1 2");
    expect_channel("memory", 0);
}

static void memory_returns_to_nothing_however_the_events_go(void **state) {
    (void)state;
    static const char *const limits[] = {"Timeout: 0", "MaxEventsPerConsumer: 4",
                                         "MaxQueueLength: 100",
                                         "MaxQueueLength: 4\nRejectNewEvents: false"};
    enum { HANDLED, EXPIRED, PURGED, LEFT, LAPSED, WAYS };
    for (size_t i = 0; i < COUNT_OF(limits) * WAYS; i++) {
        rig_start("%s", limits[i / WAYS]);
        sim_consumer *gui = join("gui", .prefetch = 2);
        sim_supplier *mount = add_supplier("mount");
        publish_copies(mount, 5, (sim_event){.timeout = 60000});
        publish(mount, {.timeout = 50000}, {.type = ALARM, .timeout = 40000});
        assert_int_not_equal(memory(), 0);
        size_t way = i % WAYS;
        if (way == EXPIRED) rig_wait(60000);
        if (way == PURGED) rig_purge();
        if (way == LEFT) {
            peer_detach(&gui->peer);
        } else if (way == LAPSED) {
            peer_drop(&gui->peer);
            rig_wait(RIG_GRACE);
        } else {
            take_drained(gui);
        }
        expect_channel("memory", 0);
    }
}

/* Each takes a part of every batch, so what is in flight to it is a copy that cannot move to disk.
 */
static void many_stalled_consumers_leave_a_small_budget_to_the_others(void **state) {
    (void)state;
    enum { STALLED = 40, BATCHES = 80 };
    rig_start_with((rig_options){.memory = 16 * MIB, .disks = true}, "Timeout: 0");
    sim_consumer *stalled = NULL;
    for (int i = 0; i < STALLED; i++) stalled = join("stalled", .subscriptions = {{"lab.Status"}});
    sim_consumer *gui = join("gui", .subscriptions = {{"lab.Status"}});
    sim_supplier *mount = add_supplier("mount");
    for (uint64_t i = 1; i <= BATCHES; i++) {
        publish(mount, {.padding = 30000}, {.type = ALARM});
        take_drained(gui);
        assert_int_equal(gui->received, i);
    }
    assert_in_range(memory(), 0, 8 * MIB);
    take_drained(stalled);
    assert_int_equal(stalled->received, BATCHES);
}

/* Two frames take less than half of the budget, and the idle suppliers' credit takes the room for a
 * third. */
static void a_backlog_moves_to_disk_to_make_room_for_a_large_event(void **state) {
    (void)state;
    enum { IDLE = 3, FRAMES = 6 };
    rig_start_with((rig_options){.memory = 16 * MIB, .disks = true}, "Timeout: 0");
    for (int i = 0; i < IDLE; i++) publish(add_supplier("idle"), {.padding = 15000});
    sim_consumer *gui = join("gui", .suspended = true);
    sim_supplier *camera = add_supplier("camera");
    for (uint64_t i = 1; i <= FRAMES; i++) {
        publish(camera, {.padding = 4000000});
        assert_int_equal(camera->accepted, i);
    }
    set_suspended(gui, false);
    expect_drained(gui, "4-9");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_backlog_stays_within_the_budget_and_loses_nothing),
        RIG_TEST(many_short_lived_suppliers_do_not_get_past_the_budget),
        RIG_TEST(small_events_that_all_differ_do_not_get_past_the_budget),
        RIG_TEST(an_event_larger_than_the_budget_still_passes),
        RIG_TEST(memory_returns_to_nothing_however_the_events_go),
        RIG_TEST(many_stalled_consumers_leave_a_small_budget_to_the_others),
        RIG_TEST(a_backlog_moves_to_disk_to_make_room_for_a_large_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
