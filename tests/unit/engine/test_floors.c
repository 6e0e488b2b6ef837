/* Floors: the simulated consumer checks that none passes an event, and here they must rise too. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

static uint64_t last_floor(const sim_consumer *reader) {
    return arrival_at(reader, reader->received - 1)->header.floor;
}

static void the_floor_follows_what_is_settled(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 5);
    publish_plain(mount, 5);
    assert_int_equal(last_floor(gui), 0);
    acknowledge(gui, 7);
    publish_plain(mount, 1);
    assert_int_equal(last_floor(gui), 7);
}

static void the_floor_stays_below_what_the_supplier_may_resend(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 2");
    sim_consumer *gui = join_plain("gui");
    publish_plain(add_supplier("mount"), 10);
    expect_drained(gui, "1-10");
    assert_int_equal(last_floor(gui), 0);
}

static void the_floor_waits_for_an_event_that_was_overtaken(void **state) {
    (void)state;
    static const sim_event laggards[] = {{.priority = -1}, {.start = 1000}};
    for (size_t i = 0; i < COUNT_OF(laggards); i++) {
        rig_start("OrderPolicy: PriorityOrder\nStartTimeSupported: true");
        sim_consumer *gui = join("gui", .prefetch = 1);
        sim_supplier *mount = add_supplier("mount");
        publish(mount, {0}, laggards[i]);
        for (int event = 3; event <= 9; event++) {
            publish_plain(mount, 1);
            acknowledge(gui, 1);
            assert_in_range(last_floor(gui), 0, 1);
        }
        rig_wait(1000);
        expect_drained(gui, "9 2");
        publish_plain(mount, 1);
        assert_int_equal(last_floor(gui), 9);
    }
}

static void the_floor_stays_below_what_a_broken_connection_may_lose(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    for (int i = 0; i < 6; i++) publish_plain(mount, 2);
    acknowledge(gui, 3);
    expect_sent(gui, "1-12");
    assert_int_equal(drop_losing(gui, 4), 8);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    expect_sent(gui, "5-12");
    assert_in_range(last_floor(gui), 3, 4);
}

static void discarding_the_newest_leaves_the_floor_below_the_rest(void **state) {
    (void)state;
    rig_start("MaxEventsPerConsumer: 4\nDiscardPolicy: LifoOrder");
    sim_consumer *gui = join("gui", .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 10);
    publish_plain(mount, 10);
    set_suspended(gui, false);
    assert_int_equal(last_floor(gui), 0);
    expect_drained(gui, "1-4");
}

static void the_floor_passes_what_a_filter_left_out(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join("gui", .subscriptions = {{.type = "lab.Alarm"}});
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 50);
    publish(mount, {.type = ALARM});
    assert_int_equal(last_floor(gui), 50);
}

static void a_source_is_forgotten_after_its_last_event(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *tidy = add_supplier("tidy"), *lost = add_supplier("lost");
    publish_plain(tidy, 1);
    publish_plain(lost, 1);
    peer_detach(&tidy->peer);
    peer_drop(&lost->peer);
    assert_int_equal(gui->forgotten, 0);
    expect_drained(gui, "1 2");
    assert_int_equal(gui->forgotten, 1);
    assert_int_equal(gui->finished, 1);
    rig_wait(RIG_GRACE);
    assert_int_equal(gui->forgotten, 2);
    assert_int_equal(gui->finished, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_floor_follows_what_is_settled),
        RIG_TEST(the_floor_stays_below_what_the_supplier_may_resend),
        RIG_TEST(the_floor_waits_for_an_event_that_was_overtaken),
        RIG_TEST(the_floor_stays_below_what_a_broken_connection_may_lose),
        RIG_TEST(discarding_the_newest_leaves_the_floor_below_the_rest),
        RIG_TEST(the_floor_passes_what_a_filter_left_out),
        RIG_TEST(a_source_is_forgotten_after_its_last_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
