/* MaximumBatchSize and PacingInterval. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define PACED "MaximumBatchSize: 5\nPacingInterval: 1s\n"

static bool continues(const sim_consumer *reader, uint64_t place) {
    return arrival_at(reader, place)->header.flags & DELIVERY_CONTINUES;
}

static void a_full_batch_leaves_at_once(void **state) {
    (void)state;
    rig_start(PACED);
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 4);
    expect_sent(gui, "");
    publish_plain(mount, 1);
    expect_sent(gui, "1-5");
    assert_true(continues(gui, 3));
    assert_false(continues(gui, 4));
}

static void a_short_batch_leaves_an_interval_after_its_first_event(void **state) {
    (void)state;
    rig_start(PACED);
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    rig_wait(300);
    publish_plain(mount, 1);
    rig_wait(600);
    publish_plain(mount, 2);
    rig_wait(399);
    expect_sent(gui, "");
    rig_wait(1);
    expect_sent(gui, "1-3");
}

static void a_burst_is_cut_into_batches_and_the_rest_waits_afresh(void **state) {
    (void)state;
    rig_start(PACED);
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 1);
    rig_wait(900);
    publish_plain(mount, 11);
    expect_sent(gui, "1-10");
    assert_false(continues(gui, 4));
    assert_true(arrival_at(gui, 5)->first);
    rig_wait(999);
    expect_sent(gui, "");
    rig_wait(1);
    expect_sent(gui, "11 12");
}

static void an_interval_alone_holds_any_number(void **state) {
    (void)state;
    rig_start("PacingInterval: 250ms");
    sim_consumer *gui = join_plain("gui");
    publish_plain(add_supplier("mount"), 300);
    rig_wait(249);
    expect_sent(gui, "");
    rig_wait(1);
    expect_sent(gui, "1-300");
}

static void held_events_leave_in_the_channels_order(void **state) {
    (void)state;
    rig_start(PACED "OrderPolicy: PriorityOrder");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    for (int priority = 1; priority <= 5; priority++) publish(mount, {.priority = priority});
    expect_sent(gui, "5 4 3 2 1");
}

static void a_held_event_can_expire(void **state) {
    (void)state;
    rig_start(PACED);
    sim_consumer *gui = join_plain("gui");
    publish(add_supplier("mount"), {.timeout = 500}, {0});
    rig_wait(1000);
    expect_sent(gui, "2");
    assert_int_equal(gui->losses.expired, 1);
}

static void a_batch_waits_until_the_window_takes_all_of_it(void **state) {
    (void)state;
    rig_start(PACED);
    sim_consumer *gui = join("gui", .prefetch = 7), *slow = join("slow", .prefetch = 2);
    publish_plain(add_supplier("mount"), 10);
    expect_sent(gui, "1-5");
    acknowledge(gui, 2);
    expect_sent(gui, "");
    acknowledge(gui, 1);
    expect_sent(gui, "6-10");
    expect_sent(slow, "1 2");
    expect_drained(slow, "1-10");
}

/* A client handles and acknowledges nothing of a batch that continues. If the rest moved to disk
 * meanwhile, it would never be read back into so full a window. */
static void a_batch_ends_where_the_transport_takes_no_more(void **state) {
    (void)state;
    rig_start_with((rig_options){.memory = 2 * 1024 * 1024, .disks = true}, PACED);
    sim_consumer *gui = join_plain("gui");
    sim_supplier *camera = add_supplier("camera");
    gui->peer.frozen = true;
    for (int i = 0; i < 5; i++) publish_copies(camera, 1, (sim_event){.padding = 100000});
    peer_thaw(&gui->peer);
    assert_true(continues(gui, 0));
    assert_false(continues(gui, 1));
    expect_drained(gui, "1-5");
}

static void what_fell_due_during_a_suspension_leaves_on_resuming(void **state) {
    (void)state;
    rig_start(PACED);
    sim_consumer *gui = join("gui", .suspended = true);
    publish_plain(add_supplier("mount"), 7);
    rig_wait(5000);
    expect_sent(gui, "");
    set_suspended(gui, false);
    expect_sent(gui, "1-7");
}

static void a_reload_that_ends_pacing_frees_what_was_held(void **state) {
    (void)state;
    rig_start(PACED);
    sim_consumer *gui = join_plain("gui");
    publish_plain(add_supplier("mount"), 3);
    assert_int_equal(rig_reload("PacingInterval: 0"), NCS_OK);
    expect_sent(gui, "1-3");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_full_batch_leaves_at_once),
        RIG_TEST(a_short_batch_leaves_an_interval_after_its_first_event),
        RIG_TEST(a_burst_is_cut_into_batches_and_the_rest_waits_afresh),
        RIG_TEST(an_interval_alone_holds_any_number),
        RIG_TEST(held_events_leave_in_the_channels_order),
        RIG_TEST(a_held_event_can_expire),
        RIG_TEST(a_batch_waits_until_the_window_takes_all_of_it),
        RIG_TEST(a_batch_ends_where_the_transport_takes_no_more),
        RIG_TEST(what_fell_due_during_a_suspension_leaves_on_resuming),
        RIG_TEST(a_reload_that_ends_pacing_frees_what_was_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
