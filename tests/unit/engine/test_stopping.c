/* What a clean stop keeps and what it marks as redelivered, where it comes at a bad moment. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define BEST_EFFORT "Timeout: 0\n"
#define PERSISTENT "EventReliability: Persistent\n"

enum { MEMORY = 16384, NEXT_JOB = 1 };

static sim_supplier *start(uint64_t memory, const char *yaml) {
    rig_start_with((rig_options){.memory = memory, .disks = true}, yaml);
    return add_supplier("antenna");
}

static void come_back(sim_consumer *reader) {
    assert_int_equal(attach_consumer(reader), NCS_OK);
}

static size_t count_marked(const sim_consumer *reader) {
    size_t marked = 0;
    for (uint64_t i = 0; i < reader->received; i++)
        marked += (arrival_at(reader, i)->header.flags & DELIVERY_REDELIVERED) != 0;
    return marked;
}

/* After a failed write */

/* The first retry comes after 100 ms and leaves events out, and the second after 200 ms. */
static void a_backlog_is_kept_though_a_write_has_just_failed(void **state) {
    (void)state;
    for (int64_t pause = 0; pause <= 200; pause += 100) {
        sim_supplier *antenna = start(MEMORY, BEST_EFFORT);
        sim_consumer *gui = join("gui", .suspended = true);
        rig_scratch()->slow = true;
        for (int i = 0; i < 4; i++) publish(antenna, {.padding = 2000});
        rig_scratch()->failing = NEXT_JOB;
        assert_true(rig_finish_job(rig_scratch()));
        rig_scratch()->slow = false;
        rig_wait(pause);
        assert_true(rig_restart());
        come_back(gui);
        assert_true(gui->kept);
        set_suspended(gui, false);
        expect_drained(gui, "1-4");
    }
}

static void what_was_sent_is_marked_though_a_write_has_just_failed(void **state) {
    (void)state;
    sim_supplier *antenna = start(MEMORY, "ConnectionReliability: Persistent");
    sim_consumer *first = join("first", .durable = "log", .suspended = true);
    rig_scratch()->failing = NEXT_JOB;
    for (int i = 0; i < 4; i++) publish(antenna, {.padding = 2000});
    assert_int_equal(rig_scratch()->failing, 0);
    set_suspended(first, false);
    expect_drained(first, "1-4");
    publish_plain(antenna, 2);
    expect_sent(first, "5 6");
    assert_true(rig_restart());
    sim_consumer *second = join("second", .durable = "log");
    expect_drained(second, "5 6");
    assert_int_equal(count_marked(second), 2);
}

static void a_place_is_stored_though_a_write_has_just_failed(void **state) {
    (void)state;
    sim_supplier *antenna = start(0, PERSISTENT);
    sim_consumer *first = join("first", .durable = "log");
    publish_plain(antenna, 3);
    rig_durable()->failing = NEXT_JOB;
    acknowledge(first, 2);
    rig_wait(60);
    assert_int_equal(rig_durable()->failing, 0);
    assert_true(rig_restart());
    expect_drained(join("second", .durable = "log"), "3");
}

/* After a crash */

static void events_that_are_held_after_a_crash_outlast_clean_stops(void **state) {
    (void)state;
    sim_supplier *antenna = start(0, BEST_EFFORT);
    sim_consumer *gui = join_plain("gui");
    rig_crash(false);
    assert_int_equal(attach_supplier(antenna), NCS_OK);
    publish_plain(antenna, 3);
    assert_true(rig_restart());
    assert_true(rig_restart());
    come_back(gui);
    assert_false(gui->kept); /* the crash is still a gap */
    expect_drained(gui, "1-3");
}

/* What was sent */

/* A batch that ends beyond the stored send limit waits for a write, so the window is not full. */
static void only_the_part_of_a_window_that_was_sent_is_marked(void **state) {
    (void)state;
    sim_supplier *antenna = start(0, PERSISTENT);
    peer_detach(&join("first", .durable = "log")->peer);
    publish_plain(antenna, 2);
    publish_plain(antenna, BATCH_MAX_EVENTS);
    rig_durable()->slow = true;
    expect_sent(join("second", .durable = "log", .prefetch = 3), "1 2");
    rig_durable()->slow = false;
    assert_true(rig_restart());
    sim_consumer *third = join("third", .durable = "log", .prefetch = 3);
    expect_sent(third, "1-3");
    assert_int_equal(count_marked(third), 2);
}

static void an_event_that_is_sent_again_as_purged_never_counts_as_handled(void **state) {
    (void)state;
    sim_supplier *antenna = start(0, BEST_EFFORT);
    sim_consumer *gui = join_plain("gui");
    publish_plain(antenna, 1);
    rig_purge();
    assert_true(rig_restart());
    come_back(gui);
    assert_true(arrival_at(gui, 0)->header.flags & DELIVERY_PURGED);
    peer_drop(&gui->peer);
    assert_int_equal(attach_supplier(antenna), NCS_OK);
    publish_plain(antenna, 2);
    rig_wait(RIG_GRACE);
    come_back(gui);
    expect_channel("delivered", 0);
    expect_channel("discarded", 3);
}

/* What suppliers resend */

static void publish_into_the_void(sim_supplier *from, size_t count) {
    peer_drop(&from->peer);
    publish_plain(from, count);
    from->ever_sent = from->published;
}

static void events_whose_answer_was_lost_are_not_accepted_again(void **state) {
    (void)state;
    sim_supplier *antenna = start(0, BEST_EFFORT);
    sim_consumer *worker = join("worker", .group = "farm");
    publish_plain(antenna, 3);
    expect_drained(worker, "1-3");
    antenna->accepted = 0;
    for (int i = 0; i < 2; i++) {
        assert_true(rig_restart());
        come_back(worker);
        rig_wait(RIG_GRACE - 1);
    }
    assert_int_equal(attach_supplier(antenna), NCS_OK);
    assert_int_equal(antenna->accepted, 3);
    expect_drained(worker, "");
    expect_channel("accepted", 3);
}

/* `handled` events are accepted and handled first, and then two are on their way at the stop. */
static void expect_no_marks(const char *yaml, size_t handled, const char *events) {
    sim_supplier *antenna = start(0, yaml);
    sim_consumer *first = join("first", .durable = "log");
    if (handled) publish_plain(antenna, handled);
    take_drained(first);
    peer_detach(&first->peer);
    publish_into_the_void(antenna, 2);
    assert_true(rig_restart());
    rig_wait(1000);
    assert_int_equal(attach_supplier(antenna), NCS_OK);
    sim_consumer *second = join("second", .durable = "log");
    expect_drained(second, events);
    assert_int_equal(count_marked(second), 0);
}

static void events_that_were_not_accepted_are_not_marked(void **state) {
    (void)state;
    expect_no_marks("ConnectionReliability: Persistent", 3, "4 5");
    expect_no_marks("ConnectionReliability: Persistent", 0, "1 2");
    expect_no_marks(PERSISTENT, 0, "1 2");
}

static void events_from_before_a_crash_are_marked_after_a_clean_stop_too(void **state) {
    (void)state;
    sim_supplier *antenna = start(0, "ConnectionReliability: Persistent\nMaxQueueLength: 2");
    peer_detach(&join("first", .durable = "log")->peer);
    publish_into_the_void(antenna, 4);
    rig_crash(false);
    assert_int_equal(attach_supplier(antenna), NCS_OK);
    assert_int_equal(antenna->accepted, 2);
    assert_true(rig_restart());
    assert_int_equal(attach_supplier(antenna), NCS_OK);
    publish_plain(antenna, 1);
    rig_wait(RIG_GRACE);
    sim_consumer *second = join("second", .durable = "log");
    expect_drained(second, "1-5");
    assert_int_equal(count_marked(second), 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_backlog_is_kept_though_a_write_has_just_failed),
        RIG_TEST(what_was_sent_is_marked_though_a_write_has_just_failed),
        RIG_TEST(a_place_is_stored_though_a_write_has_just_failed),
        RIG_TEST(events_that_are_held_after_a_crash_outlast_clean_stops),
        RIG_TEST(only_the_part_of_a_window_that_was_sent_is_marked),
        RIG_TEST(an_event_that_is_sent_again_as_purged_never_counts_as_handled),
        RIG_TEST(events_whose_answer_was_lost_are_not_accepted_again),
        RIG_TEST(events_that_were_not_accepted_are_not_marked),
        RIG_TEST(events_from_before_a_crash_are_marked_after_a_clean_stop_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
