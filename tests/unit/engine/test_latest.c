/* Consumers of newest values: what is replaced, the order of the rest, the rate, and memory. */
#include <math.h>

#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define PERSISTENT "EventReliability: Persistent\n"

static void start_with_disks(uint64_t memory, const char *yaml) {
    rig_start_with((rig_options){.memory = memory, .disks = true}, yaml);
}

static void the_newest_of_each_key_arrives_and_the_rest_is_no_loss(void **state) {
    (void)state;
    rig_start("MaxEventsPerConsumer: 2");
    sim_consumer *gui = join("gui", .latest = true, .suspended = true);
    sim_supplier *first = add_supplier("first"), *second = add_supplier("second");
    publish(first, {.type = ALARM}, {.name = 1}, {.name = 2}, {0});
    publish_plain(first, 100);
    publish(second, {.name = 1}, {0});
    expect_counts(gui, "pending 4 superseded 102");
    set_suspended(gui, false);
    expect_drained(gui, "1 105 3 106");
    rig_wait(1000);
    assert_int_equal(gui->superseded, 102);
    assert_int_equal(gui->losses.limit, 0);
    expect_channel("memory", 0);
    peer_detach(&gui->peer);
    expect_channel("superseded", 102);
    expect_channel("discarded", 0);
}

static void a_key_keeps_its_place_in_line(void **state) {
    (void)state;
    rig_start("{}");
    sim_consumer *gui = join("gui", .latest = true);
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {.name = 1}, {.name = 2}, {.name = 3});
    expect_sent(gui, "1");
    publish(mount, {.name = 1}, {.name = 3}, {.name = 2});
    publish(mount, {.name = 1});
    expect_drained(gui, "1 6 5 7");
}

static void only_events_that_pass_the_filter_replace_others(void **state) {
    (void)state;
    rig_start("{}");
    sim_consumer *gui =
        join("gui", .latest = true, .suspended = true, .subscriptions = {{"*", {"$level > 1"}}});
    publish(add_supplier("mount"), {.level = 2}, {.level = 3}, {.level = 1});
    set_suspended(gui, false);
    expect_drained(gui, "2");
    expect_counts(gui, "delivered 1 superseded 1");
}

static void acknowledge_with_window(sim_consumer *gui, uint32_t window) {
    gui->ack.window = window;
    acknowledge(gui, gui->received - gui->ack.settled);
}

static void the_window_follows_the_client_and_closes_when_that_stalls(void **state) {
    (void)state;
    rig_start("{}");
    sim_consumer *gui = join("gui", .latest = true);
    sim_supplier *mount = add_supplier("mount");
    for (uint32_t i = 1; i <= 6; i++) publish(mount, {.name = i});
    expect_sent(gui, "1");
    acknowledge_with_window(gui, 3);
    expect_sent(gui, "2-4");
    acknowledge_with_window(gui, 100);
    publish_plain(mount, 1);
    expect_sent(gui, "5-7");
    rig_wait(100);
    for (int i = 0; i < 10; i++) publish_plain(mount, 1);
    expect_sent(gui, "");
    acknowledge_with_window(gui, 1);
    expect_sent(gui, "17");
}

static void the_rate_holds_for_each_key_and_the_last_event_follows(void **state) {
    (void)state;
    rig_start("{}");
    sim_consumer *gui = join("gui", .max_rate = 2.5, .prefetch = 100);
    sim_supplier *mount = add_supplier("mount");
    for (int i = 0; i < 3; i++) publish_plain(mount, 1);
    publish(mount, {.type = ALARM});
    expect_drained(gui, "1 4");
    rig_wait(399);
    expect_sent(gui, "");
    rig_wait(1);
    expect_drained(gui, "3");
    rig_wait(100);
    publish_plain(mount, 1);
    rig_wait(299);
    expect_sent(gui, "");
    rig_wait(1);
    expect_drained(gui, "5");
    rig_wait(400);
    publish_plain(mount, 1);
    expect_drained(gui, "6");
    peer_detach(&gui->peer);
    expect_channel("memory", 0);
}

static void a_drain_waits_for_the_replacement_of_what_was_owed(void **state) {
    (void)state;
    rig_start("{}");
    sim_consumer *gui = join("gui", .max_rate = 1);
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 1);
    expect_drained(gui, "1");
    publish_plain(mount, 1);
    Ncs__Request drain = request_empty(NCS__REQUEST__BODY_DRAIN);
    drain.id = ++gui->peer.last_request;
    peer_tell(&gui->peer, &drain);
    publish_plain(mount, 1);
    rig_wait(1000);
    publish_plain(mount, 1);
    assert_int_not_equal(gui->peer.last_answered, drain.id);
    expect_drained(gui, "3");
    assert_int_equal(gui->peer.last_answered, drain.id);
    assert_int_equal(gui->superseded, 1);
}

static void a_newer_event_ends_the_retries_of_an_older(void **state) {
    (void)state;
    rig_start("{}");
    sim_consumer *gui = join("gui", .latest = true, .prefetch = 4);
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 1);
    expect_sent(gui, "1");
    fail_next(gui, NCS__OUTCOME__KIND__RETRY, 100);
    rig_wait(100);
    expect_sent(gui, "1");
    publish_plain(mount, 1);
    expect_sent(gui, "2");
    fail_next(gui, NCS__OUTCOME__KIND__RETRY, 5000);
    expect_drained(gui, "2");
    expect_counts(gui, "delivered 1 superseded 1");
}

static void what_is_lost_with_a_connection_can_be_replaced(void **state) {
    (void)state;
    rig_start("{}");
    sim_consumer *gui = join("gui", .latest = true, .prefetch = 4);
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {0}, {.type = ALARM});
    assert_int_equal(drop_losing(gui, 1), 2);
    publish_plain(mount, 1);
    assert_int_equal(attach_consumer(gui), NCS_OK);
    expect_drained(gui, "3 2");
}

static void a_replacement_has_its_own_priority_and_deadline(void **state) {
    (void)state;
    rig_start("OrderPolicy: PriorityOrder");
    sim_consumer *gui = join("gui", .latest = true, .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {.name = 1, .priority = 9}, {.name = 2, .timeout = 10}, {.name = 3});
    publish(mount, {.name = 1, .priority = -1}, {.name = 2}, {.name = 3, .timeout = 10});
    rig_wait(10);
    set_suspended(gui, false);
    expect_drained(gui, "5 4");
    expect_counts(gui, "delivered 2 superseded 3 expired 1");
}

static void an_event_replaces_others_only_from_its_start_time(void **state) {
    (void)state;
    rig_start("StartTimeSupported: true");
    sim_consumer *gui = join("gui", .latest = true);
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {0}, {.start = 300}, {.start = 100}, {.start = 500});
    expect_drained(gui, "1");
    rig_wait(100);
    expect_drained(gui, "3");
    expect_counts(gui, "delivered 2 pending 1 superseded 1");
    rig_wait(400);
    expect_drained(gui, "4");
}

static void a_replay_gives_the_newest_of_each_key(void **state) {
    (void)state;
    start_with_disks(65536, PERSISTENT "Retention: 1h\nKeepLast: true");
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {.type = ALARM});
    for (int i = 0; i < 300; i++) publish_copies(mount, 2, (sim_event){.padding = 200});
    expect_drained(join("log", .latest = true, .from = SIM_FROM_START), "1 601");
    sim_consumer *gui = join("gui", .latest = true, .from = SIM_FROM_LAST);
    publish_plain(mount, 1);
    expect_drained(gui, "1 602");
}

/* Each batch has one event that is never replaced, and all of them are ten times the memory. */
static void check_rare_keys_hold_no_supplier_back(void) {
    enum { BATCHES = 100, BATCH = 50 };
    sim_consumer *gui = join("gui", .latest = true, .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    sim_event events[BATCH];
    for (uint32_t i = 1; i <= BATCHES; i++) {
        for (int j = 0; j < BATCH; j++) events[j] = (sim_event){.padding = 2000};
        events[1] = (sim_event){.name = i};
        publish_batch(mount, events, BATCH);
    }
    assert_int_equal(mount->accepted, BATCHES * BATCH);
    expect_counts(gui, "pending 101 superseded 4899");
    set_suspended(gui, false);
    take_drained(gui);
    assert_int_equal(gui->received, BATCHES + 1);
    assert_int_equal(arrival_at(gui, 0)->number, BATCHES * BATCH);
    for (uint32_t i = 1; i <= BATCHES; i++) {
        const sim_arrival *rare = arrival_at(gui, i);
        assert_int_equal(rare->number, (i - 1) * BATCH + 2);
        assert_int_equal(rare->position - arrival_at(gui, 1)->position, rare->number - 2);
    }
    rig_wait(1000);
    expect_channel("memory", 0);
}

static void rare_keys_pin_no_batches_with_or_without_a_disk(void **state) {
    (void)state;
    start_with_disks(1 << 20, "{}");
    check_rare_keys_hold_no_supplier_back();
    rig_start_with((rig_options){.memory = 1 << 20}, "{}");
    check_rare_keys_hold_no_supplier_back();
}

static void publish_new_keys(sim_supplier *mount) {
    for (uint32_t i = 1; i <= 1500; i++) publish(mount, {.name = i});
}

static void too_many_keys_are_a_loss_that_is_told(void **state) {
    (void)state;
    start_with_disks(4 << 20, PERSISTENT "Retention: 1h");
    sim_consumer *gui = join("gui", .latest = true, .suspended = true);
    publish_new_keys(add_supplier("mount"));
    sim_consumer *log = join("log", .latest = true, .suspended = true, .from = SIM_FROM_START);
    rig_wait(1000);
    expect_counts(gui, "pending 1024 limit 476");
    expect_counts(log, "pending 1024 limit 476");
    assert_int_equal(gui->losses.limit, 476);
}

static void a_durable_consumer_keeps_its_values_and_counts_through_a_crash(void **state) {
    (void)state;
    start_with_disks(0, PERSISTENT);
    sim_consumer *gui = join("gui", .latest = true, .durable = "gui");
    peer_detach(&gui->peer);
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {.type = ALARM}, {0});
    for (int i = 0; i < 10; i++) publish_plain(mount, 1);
    rig_crash(true);
    assert_int_equal(attach_supplier(mount), NCS_OK);
    publish_plain(mount, 1);
    expect_counts(gui, "pending 2 superseded 11");
    gui = join("gui", .latest = true, .durable = "gui");
    expect_drained(gui, "1 13");
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__KICK, "gui"), NCS_OK);
    assert_true(rig_restart());
    expect_channel("superseded", 11);
}

static void check_refused(sim_interest wants, ncs_status status, const char *text) {
    sim_consumer *refused = new_consumer("refused");
    refused->wants = wants;
    assert_int_equal(attach_consumer(refused), status);
    expect_text(refused->peer.error, text);
}

static void what_cannot_have_newest_values_is_refused(void **state) {
    (void)state;
    start_with_disks(0, PERSISTENT);
    peer_detach(&join("log", .durable = "log")->peer);
    peer_detach(&join("gui", .durable = "gui", .latest = true)->peer);
    check_refused((sim_interest){.durable = "log", .max_rate = 1}, NCS_CONFLICT, "every event");
    check_refused((sim_interest){.durable = "gui"}, NCS_CONFLICT, "only the newest values");
    check_refused((sim_interest){.group = "farm", .latest = true}, NCS_INVALID, "a worker");
    check_refused((sim_interest){.watch = true, .max_rate = 1}, NCS_INVALID, "a watcher");
    check_refused((sim_interest){.from = SIM_FROM_AFTER, .latest = true}, NCS_INVALID, "in order");
    check_refused((sim_interest){.max_rate = -1}, NCS_INVALID, "no rate");
    check_refused((sim_interest){.max_rate = NAN}, NCS_INVALID, "no rate");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_newest_of_each_key_arrives_and_the_rest_is_no_loss),
        RIG_TEST(a_key_keeps_its_place_in_line),
        RIG_TEST(only_events_that_pass_the_filter_replace_others),
        RIG_TEST(the_window_follows_the_client_and_closes_when_that_stalls),
        RIG_TEST(the_rate_holds_for_each_key_and_the_last_event_follows),
        RIG_TEST(a_drain_waits_for_the_replacement_of_what_was_owed),
        RIG_TEST(a_newer_event_ends_the_retries_of_an_older),
        RIG_TEST(what_is_lost_with_a_connection_can_be_replaced),
        RIG_TEST(a_replacement_has_its_own_priority_and_deadline),
        RIG_TEST(an_event_replaces_others_only_from_its_start_time),
        RIG_TEST(a_replay_gives_the_newest_of_each_key),
        RIG_TEST(rare_keys_pin_no_batches_with_or_without_a_disk),
        RIG_TEST(too_many_keys_are_a_loss_that_is_told),
        RIG_TEST(a_durable_consumer_keeps_its_values_and_counts_through_a_crash),
        RIG_TEST(what_cannot_have_newest_values_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
