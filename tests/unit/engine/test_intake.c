/* A storage that takes only so much in one write, for which suppliers take turns. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

enum { WRITE_BYTES = 4000, WRITE_BATCHES = 4 };

static void start(const char *yaml) {
    rig_start_with((rig_options){.disks = true}, yaml);
    rig_durable()->storage.write_bytes = WRITE_BYTES;
    rig_durable()->storage.write_batches = WRITE_BATCHES;
}

static sim_supplier *start_slowly(void) {
    start("EventReliability: Persistent\n");
    sim_supplier *antenna = add_supplier("antenna");
    rig_durable()->slow = true;
    return antenna;
}

static void publish_singly(sim_supplier *from, size_t count, size_t padding) {
    while (count--) publish(from, {.padding = padding});
}

/* Returns the most events that one write took. */
static uint64_t write_all(sim_supplier *from) {
    uint64_t most = 0;
    while (from->accepted < from->published) {
        uint64_t before = from->accepted;
        rig_wait(2000);
        assert_string_equal(from->waiting, "");
        assert_true(rig_finish_job(rig_durable()));
        most = MAX(most, from->accepted - before);
    }
    return most;
}

static void a_write_takes_no_more_than_the_storage_allows(void **state) {
    (void)state;
    sim_supplier *antenna = start_slowly();
    publish_singly(antenna, 20, 0);
    assert_int_equal(write_all(antenna), WRITE_BATCHES);
    publish_singly(antenna, 9, WRITE_BYTES * 2 / 5);
    assert_int_equal(write_all(antenna), 2);
    publish_singly(antenna, 3, WRITE_BYTES + 1);
    assert_int_equal(write_all(antenna), 1);
}

static void a_large_batch_gets_its_turn_among_busy_suppliers(void **state) {
    (void)state;
    sim_supplier *first = start_slowly(), *second = add_supplier("second");
    sim_supplier *camera = add_supplier("camera");
    publish_singly(first, 50, 0);
    publish_singly(second, 50, 0);
    publish_singly(camera, 1, WRITE_BYTES);
    /* The write under way, the one that is filled, and a turn for each of the three. */
    for (int writes = 0; writes < 5; writes++) {
        publish_singly(first, WRITE_BATCHES, 0);
        publish_singly(second, WRITE_BATCHES, 0);
        assert_true(rig_finish_job(rig_durable()));
    }
    assert_int_equal(camera->accepted, 1);
    assert_true(first->accepted && second->accepted);
}

static void one_that_was_held_back_is_told_when_it_only_waits_its_turn(void **state) {
    (void)state;
    start("{EventReliability: Persistent, MaxQueueLength: 30}");
    sim_supplier *antenna = add_supplier("antenna");
    sim_consumer *gui = join_plain("gui");
    publish_singly(antenna, 55, 0);
    expect_text(antenna->waiting, "MaxQueueLength");
    rig_durable()->slow = true;
    acknowledge(gui, 30);
    assert_in_range(write_all(antenna), 1, WRITE_BATCHES);
    expect_drained(gui, "31-55");
}

static void a_best_effort_channel_waits_for_no_write(void **state) {
    (void)state;
    start("ConnectionReliability: Persistent\n");
    sim_supplier *antenna = add_supplier("antenna");
    rig_durable()->slow = true;
    publish_singly(antenna, 20, WRITE_BYTES);
    assert_int_equal(antenna->accepted, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_write_takes_no_more_than_the_storage_allows),
        RIG_TEST(a_large_batch_gets_its_turn_among_busy_suppliers),
        RIG_TEST(one_that_was_held_back_is_told_when_it_only_waits_its_turn),
        RIG_TEST(a_best_effort_channel_waits_for_no_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
