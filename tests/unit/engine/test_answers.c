/* When a supplier hears that its events are accepted. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

static sim_supplier *add_with_delayed_ack(void) {
    sim_supplier *mount = add_supplier("mount");
    mount->delayed_ack = true;
    return mount;
}

static void events_with_delayed_acks_are_delivered_at_once_and_answered_together(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_with_delayed_ack();
    publish_plain(mount, 1);
    expect_sent(gui, "1");
    rig_wait(9);
    publish_plain(mount, 1);
    assert_int_equal(mount->accepted, 0);
    rig_wait(1);
    assert_int_equal(mount->accepted, 2);
}

static void a_demand_or_a_hurried_batch_brings_the_answer_at_once(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_with_delayed_ack();
    publish_plain(mount, 1);
    Ncs__Demand nothing = NCS__DEMAND__INIT;
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, demand, DEMAND, &nothing);
    peer_tell(&mount->peer, &request);
    rig_run();
    assert_int_equal(mount->accepted, 1);
    publish_plain(mount, 1);
    mount->delayed_ack = false;
    publish_plain(mount, 1);
    assert_int_equal(mount->accepted, 3);
}

static void a_delayed_ack_does_not_delay_the_answer_to_an_earlier_one(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true}, "EventReliability: Persistent");
    sim_supplier *mount = add_supplier("mount");
    rig_durable()->slow = true;
    publish_plain(mount, 1);
    mount->delayed_ack = true;
    publish_plain(mount, 1);
    assert_true(rig_finish_job(rig_durable()));
    assert_int_equal(mount->accepted, 1);
}

static void being_held_back_is_told_at_once(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 1");
    join("gui", .suspended = true);
    sim_supplier *mount = add_with_delayed_ack();
    publish_plain(mount, 1);
    publish_plain(mount, 1);
    expect_text(mount->waiting, "MaxQueueLength is 1");
}

static void an_answer_that_was_put_off_comes_before_the_channel_ends(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_with_delayed_ack();
    publish_plain(mount, 1);
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__DESTROY, ""), NCS_OK);
    assert_int_equal(mount->peer.ended, NCS_CLOSED);
    assert_int_equal(mount->accepted, 1);
}

static void a_stopping_service_puts_off_no_answer(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true}, "EventReliability: Persistent");
    sim_supplier *mount = add_with_delayed_ack();
    rig_durable()->slow = true;
    publish_plain(mount, 1);
    assert_true(rig_finish_job(rig_durable()));
    publish_plain(mount, 1);
    assert_int_equal(mount->accepted, 0);
    rig_stop();
    assert_int_equal(mount->accepted, 1);
    assert_true(rig_finish_job(rig_durable()));
    assert_int_equal(mount->accepted, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(events_with_delayed_acks_are_delivered_at_once_and_answered_together),
        RIG_TEST(a_demand_or_a_hurried_batch_brings_the_answer_at_once),
        RIG_TEST(a_delayed_ack_does_not_delay_the_answer_to_an_earlier_one),
        RIG_TEST(being_held_back_is_told_at_once),
        RIG_TEST(an_answer_that_was_put_off_comes_before_the_channel_ends),
        RIG_TEST(a_stopping_service_puts_off_no_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
