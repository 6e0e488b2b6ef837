/* Watchers: what they are shown, and that they cost the channel nothing. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define watch(name, ...) join(name, .watch = true, __VA_ARGS__)
#define watch_plain(name) join(name, .watch = true)

/* Acknowledges all that it has, and waits until it has been told what it missed. */
static uint64_t skipped(sim_consumer *eye) {
    acknowledge(eye, eye->received - eye->ack.settled);
    rig_wait(100);
    return eye->losses.skipped;
}

static void a_watcher_gets_every_event_while_they_are_few(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 2);
    sim_consumer *eye = watch_plain("eye");
    for (int i = 0; i < 100; i++) {
        publish_plain(mount, 15);
        assert_int_equal(skipped(eye), 0);
    }
    expect_sent(eye, "3-1502");
    expect_channel("watchers", 1);
    assert_null(info_member(rig_info(), "consumers", "eye"));
}

static void in_a_flood_it_gets_a_sample_and_the_count_of_the_rest(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch_plain("eye"), *gui = join_plain("gui");
    for (int i = 0; i < 50; i++) {
        publish_plain(mount, 500);
        take_drained(gui);
        skipped(eye);
    }
    /* Five seconds of earnings, and one of credit. */
    assert_in_range(eye->received, 1100, 1210);
    assert_int_equal(eye->received + skipped(eye), 25000);
    expect_counts(gui, "delivered 25000");
}

/* Two suppliers send 10,000 events a second each, in batches of 50 ms, one just after the other. */
static void a_lasting_flood_is_sampled_evenly(void **state) {
    (void)state;
    enum { BATCH = 500, SETTLING = 30, ROUNDS = 40, SENSORS = 10 };
    rig_start("Timeout: 0");
    sim_supplier *first = add_supplier("first"), *second = add_supplier("second");
    sim_consumer *eye = watch_plain("eye");
    uint64_t begin = 0;
    for (int i = 0; i < SETTLING + ROUNDS; i++) {
        if (i == SETTLING) begin = eye->received;
        publish_plain(first, BATCH);
        publish_plain(second, BATCH);
        acknowledge(eye, eye->received - eye->ack.settled);
        rig_wait(50);
    }
    assert_in_range(eye->received - begin, 360, 400);
    int by_sensor[SENSORS] = {0};
    for (uint64_t i = begin; i < eye->received; i++) {
        uint64_t position = arrival_at(eye, i)->position;
        assert_in_range(position - arrival_at(eye, i - 1)->position, 45, 175);
        by_sensor[position % SENSORS]++;
    }
    for (int i = 0; i < SENSORS; i++) assert_in_range(by_sensor[i], 20, 60);
    assert_int_equal(eye->received + skipped(eye), (SETTLING + ROUNDS) * 2 * BATCH);

    publish(first, {STATUS}, {.type = ALARM});
    assert_int_equal(arrival_at(eye, eye->received - 1)->position,
                     arrival_at(eye, 0)->position + (SETTLING + ROUNDS) * 2 * BATCH + 1);
    rig_wait(2000);
    uint64_t before = eye->received;
    publish_plain(first, 150);
    assert_int_equal(eye->received - before, 150);
}

static void what_the_filter_leaves_out_is_not_counted_as_skipped(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch("eye", .subscriptions = {{"*", {"$level == 2"}}});
    for (int i = 0; i < 20; i++) {
        publish_copies(mount, 100, (sim_event){.level = 2});
        for (int k = 0; k < 4; k++) publish_copies(mount, 475, (sim_event){.level = 1});
        skipped(eye);
    }
    assert_in_range(eye->received, 450, 610);
    assert_int_equal(eye->received + skipped(eye), 2000);
}

static void what_comes_too_fast_to_be_filtered_is_counted_as_skipped(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch("eye", .subscriptions = {{"*", {"$level == 2"}}});
    for (int i = 0; i < 120; i++) publish_copies(mount, 500, (sim_event){.level = 1});
    publish(mount, {.level = 2}, {.type = ALARM, .level = 2});
    expect_sent(eye, "60002");
    assert_in_range(60000 - skipped(eye), 45000, 50000);
}

static void a_rare_type_shows_amid_a_flood(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch_plain("eye");
    publish_plain(mount, 300);
    take_sent(eye);
    publish(mount, {STATUS}, {.type = ALARM}, {STATUS}, {.type = ALARM}, {.type = SCAN});
    expect_sent(eye, "302 305");
}

static void a_filter_finds_more_than_a_sample_would(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch("eye", .subscriptions = {{"*", {"$level == 2"}}});
    for (int i = 0; i < 10; i++) publish_copies(mount, 300, (sim_event){.level = 1});
    publish(mount, {.level = 2}, {.level = 1}, {STATUS}, {STATUS}, {.level = 2});
    expect_sent(eye, "3001 3005");
    assert_int_equal(skipped(eye), 0);
    assert_int_equal(eye->warnings, 1);
    expect_text(eye->warning, "$level == 2");
}

static void types_that_it_does_not_want_are_not_counted(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch("eye", .subscriptions = {{sim_type_names[ALARM]}});
    publish_plain(mount, 400);
    publish(mount, {STATUS}, {.type = ALARM});
    expect_sent(eye, "402");
    assert_int_equal(skipped(eye), 0);
}

static void a_stalled_watcher_holds_nothing_back(void **state) {
    (void)state;
    rig_start("MaxQueueLength: 5\nMaxConsumers: 1");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch_plain("eye");
    for (int i = 0; i < 400; i++) {
        publish_plain(mount, 5);
        rig_wait(100);
    }
    assert_int_equal(mount->accepted, 2000);
    assert_int_equal(eye->received, 512);
    expect_channel("memory", 0);
    expect_channel("pending", 0);
    assert_int_equal(skipped(eye), 2000 - 512);

    sim_consumer *gui = join_plain("gui"), *second = watch_plain("second");
    take_sent(eye);
    publish_plain(mount, 1);
    expect_sent(gui, "2001");
    expect_sent(eye, "2001");
    expect_sent(second, "2001");
}

static void large_events_are_limited_by_their_bytes(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch_plain("eye");
    for (int i = 0; i < 10; i++) publish(mount, {.padding = 600000});
    expect_sent(eye, "1 2");
    assert_int_equal(skipped(eye), 8);
}

static void a_frame_delays_the_next_frame_but_not_the_small_events(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch_plain("eye");
    const sim_event frame = {.type = SCAN, .padding = 20 * MIB};
    publish_copies(mount, 1, frame);
    expect_sent(eye, "1");
    assert_int_equal(skipped(eye), 0);
    rig_wait(1000);
    publish_copies(mount, 1, frame);
    publish_plain(mount, 2);
    expect_sent(eye, "3 4");
    assert_int_equal(skipped(eye), 1);
    rig_wait(20000);
    publish_copies(mount, 1, frame);
    expect_sent(eye, "5");
}

static void a_suspended_watcher_skips_what_comes_meanwhile(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch("eye", .suspended = true);
    publish_plain(mount, 3);
    set_suspended(eye, false);
    publish_plain(mount, 1);
    expect_sent(eye, "4");
    assert_int_equal(skipped(eye), 3);
}

static void it_sees_a_persistent_event_only_once_that_is_stored(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true}, "EventReliability: Persistent");
    sim_supplier *mount = add_supplier("mount");
    sim_consumer *eye = watch_plain("eye");
    rig_durable()->slow = true;
    publish(mount, {STATUS}, {.type = ALARM});
    expect_sent(eye, "");
    while (rig_finish_job(rig_durable())) {
    }
    expect_sent(eye, "1 2");
    rig_crash(true);
    expect_channel("watchers", 0);
}

static void an_awaited_channel_keeps_its_first_events_for_a_while(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *eye = new_consumer("eye");
    eye->wants.watch = true;
    assert_int_equal(attach_consumer(eye), NCS_NOT_FOUND);
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 250);
    peer_detach(&mount->peer);
    expect_channel("pending", 0);
    assert_int_equal(attach_consumer(eye), NCS_OK);
    expect_sent(eye, "1-200");
    assert_int_equal(skipped(eye), 50);
    rig_wait(10000);
    expect_sent(watch_plain("late"), "");
    expect_channel("memory", 0);
}

static void it_creates_no_channel_and_keeps_no_place(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *eye = new_consumer("eye");
    eye->wants.watch = true;
    assert_int_equal(attach_consumer(eye), NCS_NOT_FOUND);
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__INFO, ""), NCS_NOT_FOUND);
    sim_supplier *mount = add_supplier("mount");
    assert_int_equal(attach_consumer(eye), NCS_OK);
    publish_plain(mount, 1);
    peer_drop(&eye->peer);
    expect_channel("watchers", 0);
    publish_plain(mount, 1);
    assert_int_equal(attach_consumer(eye), NCS_OK);
    publish_plain(mount, 1);
    expect_sent(eye, "3");
    rig_wait(10000); /* the copies of the first events hold their source until then */
    peer_detach(&mount->peer);
    assert_int_equal(eye->finished, 1);
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__DESTROY, ""), NCS_OK);
    assert_int_equal(eye->peer.ended, NCS_CLOSED);
}

static void a_channel_takes_64_watchers_and_none_that_is_durable(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    add_supplier("mount");
    sim_consumer *extra = new_consumer("extra");
    extra->wants = (sim_interest){.watch = true, .durable = "archive"};
    assert_int_equal(attach_consumer(extra), NCS_INVALID);
    for (int i = 0; i < 64; i++) watch_plain("eye");
    extra->wants.durable = NULL;
    assert_int_equal(attach_consumer(extra), NCS_LIMIT);
    expect_text(extra->peer.error, "64 watchers");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_watcher_gets_every_event_while_they_are_few),
        RIG_TEST(in_a_flood_it_gets_a_sample_and_the_count_of_the_rest),
        RIG_TEST(a_lasting_flood_is_sampled_evenly),
        RIG_TEST(what_the_filter_leaves_out_is_not_counted_as_skipped),
        RIG_TEST(what_comes_too_fast_to_be_filtered_is_counted_as_skipped),
        RIG_TEST(a_rare_type_shows_amid_a_flood),
        RIG_TEST(a_filter_finds_more_than_a_sample_would),
        RIG_TEST(types_that_it_does_not_want_are_not_counted),
        RIG_TEST(a_stalled_watcher_holds_nothing_back),
        RIG_TEST(large_events_are_limited_by_their_bytes),
        RIG_TEST(a_frame_delays_the_next_frame_but_not_the_small_events),
        RIG_TEST(a_suspended_watcher_skips_what_comes_meanwhile),
        RIG_TEST(it_sees_a_persistent_event_only_once_that_is_stored),
        RIG_TEST(an_awaited_channel_keeps_its_first_events_for_a_while),
        RIG_TEST(it_creates_no_channel_and_keeps_no_place),
        RIG_TEST(a_channel_takes_64_watchers_and_none_that_is_durable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
