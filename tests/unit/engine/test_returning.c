/* Clients that go away: the grace period, the client timeout, and attaching again. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

static void a_consumer_keeps_its_place_for_the_grace_period(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 3);
    publish_plain(mount, 3);
    expect_sent(gui, "1-6");
    settle_quietly(gui, 2);
    drop_losing(gui, 1);
    publish_plain(mount, 3);
    rig_wait(RIG_GRACE - 1);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    assert_int_equal(gui->sessions, 1);
    expect_sent(gui, "4-9");
    rig_wait(2 * RIG_GRACE);
    expect_counts(gui, "delivered 2 pending 7");
}

static void a_consumer_that_lapsed_gets_a_new_session(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 3);
    peer_drop(&gui->peer);
    rig_wait(RIG_GRACE);
    expect_counts(gui, "gone");
    expect_channel("memory", 0);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    assert_int_equal(gui->sessions, 2);
    publish_plain(mount, 1);
    expect_drained(gui, "4");
}

static void a_supplier_that_returns_resends_only_what_was_not_accepted(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 4");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 10);
    peer_drop(&mount->peer);
    mount->accepted = 0; /* the answer went down with the connection */
    expect_drained(gui, "1-4");
    assert_int_equal(attach_supplier(mount), NCS_OK);
    expect_drained(gui, "5-10");
}

static void a_silent_client_frees_its_place_on_time(void **state) {
    (void)state;
    rig_start("MaxConsumers: 1");
    sim_consumer *frozen = join_plain("frozen"), *gui = new_consumer("gui");
    frozen->peer.silent = true;
    rig_wait(RIG_CLIENT_TIMEOUT - 1);
    assert_int_equal(attach_consumer(gui), NCS_LIMIT);
    rig_wait(1);
    assert_int_equal(frozen->peer.ended, NCS_UNREACHABLE);
    expect_text(frozen->peer.error, "silent");
    expect_counts(frozen, "gone");
    assert_int_equal(attach_consumer(gui), NCS_OK);
    rig_wait(3 * RIG_CLIENT_TIMEOUT);
    assert_int_equal(gui->peer.ended, NCS_OK);
}

static void a_newcomer_takes_the_place_of_one_that_is_away(void **state) {
    (void)state;
    rig_start("MaxConsumers: 1");
    sim_consumer *gui = join_plain("gui");
    peer_drop(&gui->peer);
    join_plain("log");
    expect_counts(gui, "gone");
    assert_int_equal(attach_consumer(gui), NCS_LIMIT);
}

/* Makes `copy` the same client on a connection of its own, about to make that attempt. */
static void become(peer *copy, const peer *original, uint64_t attempt) {
    copy->identity = original->identity;
    copy->session = original->session;
    copy->attempt = attempt - 1;
}

static void a_delayed_attach_does_not_displace_a_later_one(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui"), *old_gui = new_consumer("gui");
    sim_supplier *mount = add_supplier("mount"), *old_mount = new_supplier("mount");
    become(&old_gui->peer, &gui->peer, ++gui->peer.attempt);
    become(&old_mount->peer, &mount->peer, ++mount->peer.attempt);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    assert_int_equal(attach_supplier(mount), NCS_OK);
    publish_plain(mount, 2);
    assert_int_equal(attach_consumer(old_gui), NCS_UNREACHABLE);
    assert_int_equal(attach_supplier(old_mount), NCS_UNREACHABLE);
    publish_plain(mount, 2);
    expect_drained(gui, "1-4");
    expect_sent(old_gui, "");
}

static void the_end_of_a_replaced_connection_harms_nothing(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *old = join_plain("gui"), *gui = new_consumer("gui");
    old->peer.silent = true;
    publish_plain(add_supplier("mount"), 3);
    become(&gui->peer, &old->peer, 2);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    rig_wait(RIG_CLIENT_TIMEOUT + RIG_GRACE);
    assert_int_equal(old->peer.ended, NCS_UNREACHABLE);
    expect_drained(gui, "1-3");
    expect_counts(gui, "delivered 3");
}

static void a_refused_return_does_not_renew_the_grace_period(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    publish_plain(add_supplier("mount"), 3);
    peer_drop(&gui->peer);
    gui->wants.subscriptions[0] = (struct sim_subscription){"*", {"$level ="}};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(attach_consumer(gui), NCS_INVALID);
        expect_counts(gui, "pending 3");
        rig_wait(RIG_GRACE / 4);
    }
    expect_counts(gui, "gone");
}

static void a_return_that_claims_more_than_was_sent_is_refused(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui");
    publish_plain(add_supplier("mount"), 3);
    gui->received++;
    assert_int_equal(attach_consumer(gui), NCS_PROTOCOL);
    gui->received--;
    assert_int_equal(attach_consumer(gui), NCS_OK);
    expect_drained(gui, "1-3");
}

static sim_supplier *start_retaining(const char *more) {
    char yaml[128];
    snprintf(yaml, sizeof yaml, "EventReliability: Persistent\nRetention: 100s\n%s", more);
    rig_start_with((rig_options){.disks = true}, yaml);
    return add_supplier("mount");
}

static void a_place_that_retention_keeps_holds_nobody_back(void **state) {
    (void)state;
    sim_supplier *mount = start_retaining("MaxQueueLength: 2\nMaxConsumers: 1");
    sim_consumer *gui = join_plain("gui");
    publish_plain(mount, 5);
    peer_drop(&gui->peer);
    assert_int_equal(mount->accepted, 2);
    rig_wait(RIG_GRACE);
    assert_int_equal(mount->accepted, 5);

    sim_consumer *log = join_plain("log");
    assert_int_equal(attach_consumer(gui), NCS_LIMIT);
    peer_detach(&log->peer);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    expect_drained(gui, "1-5");
    assert_int_equal(gui->losses.gaps, 0);
    expect_channel("discarded", 0);
}

static void only_what_retention_has_let_go_is_lost(void **state) {
    (void)state;
    sim_supplier *mount = start_retaining("");
    sim_consumer *gui = join_plain("gui");
    peer_drop(&gui->peer);
    publish_plain(mount, 2);
    rig_wait(60000);
    publish_plain(mount, 3);
    expect_counts(gui, "pending 2");
    rig_wait(60000);
    expect_counts(gui, "gone");
    expect_channel("discarded", 2);

    assert_int_equal(attach_consumer(gui), NCS_OK);
    assert_false(gui->kept);
    expect_drained(gui, "3-5");
    expect_channel("discarded", 2);
}

static void a_shorter_retention_ends_a_kept_place_sooner(void **state) {
    (void)state;
    sim_supplier *mount = start_retaining("");
    sim_consumer *gui = join_plain("gui");
    peer_drop(&gui->peer);
    publish_plain(mount, 2);
    rig_wait(RIG_GRACE);
    assert_int_equal(rig_reload("EventReliability: Persistent"), NCS_OK);
    rig_wait(100);
    expect_counts(gui, "gone");
    expect_channel("memory", 0);
}

/* A program says that it is not ready when its call to become so has timed out. */
static void starting_after_a_position_takes_back_what_is_in_flight(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true}, "{EventReliability: Persistent, Retention: 1h}");
    sim_consumer *gui = join_plain("gui");
    publish_plain(add_supplier("mount"), 2);
    rig_wait(100);
    sim_consumer *logger = join("logger", .durable = "logger", .prefetch = 1);
    publish_plain(add_supplier("dome"), 1);
    rig_wait(100);
    expect_sent(logger, "3");
    logger->wants.unready = true;
    assert_int_equal(tell_interest(logger), NCS_OK);
    logger->wants.unready = false;
    logger->wants.from = SIM_FROM_AFTER;
    logger->wants.after = arrival_at(gui, 0)->position;
    assert_int_equal(tell_interest(logger), NCS_OK);
    rig_wait(100);
    expect_sent(logger, "2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_consumer_keeps_its_place_for_the_grace_period),
        RIG_TEST(a_consumer_that_lapsed_gets_a_new_session),
        RIG_TEST(a_supplier_that_returns_resends_only_what_was_not_accepted),
        RIG_TEST(a_silent_client_frees_its_place_on_time),
        RIG_TEST(a_newcomer_takes_the_place_of_one_that_is_away),
        RIG_TEST(a_delayed_attach_does_not_displace_a_later_one),
        RIG_TEST(the_end_of_a_replaced_connection_harms_nothing),
        RIG_TEST(a_refused_return_does_not_renew_the_grace_period),
        RIG_TEST(a_return_that_claims_more_than_was_sent_is_refused),
        RIG_TEST(a_place_that_retention_keeps_holds_nobody_back),
        RIG_TEST(only_what_retention_has_let_go_is_lost),
        RIG_TEST(a_shorter_retention_ends_a_kept_place_sooner),
        RIG_TEST(starting_after_a_position_takes_back_what_is_in_flight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
