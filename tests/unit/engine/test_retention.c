/* Replays from a time, and RetentionBytes. */
#include <stdio.h>

#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define PERSISTENT "EventReliability: Persistent\n"
#define FOR_A_DAY PERSISTENT "Retention: 24h\n"
#define ONE_MEBIBYTE "RetentionBytes: 1M\n"

enum { PADDING = 10000, FITTING = 1024 * 1024 / PADDING };

static sim_supplier *start(const char *yaml) {
    rig_start_with((rig_options){.disks = true}, yaml);
    return add_supplier("antenna");
}

static void publish_slowly(sim_supplier *from, size_t count, size_t padding) {
    while (count--) {
        publish(from, {.padding = padding});
        rig_wait(1);
    }
}

static sim_consumer *join_from(int64_t time) {
    return join("late", .from = SIM_FROM_TIME, .from_time = time);
}

static void a_replay_from_a_time_reads_few_of_the_earlier_rows(void **state) {
    (void)state;
    sim_supplier *antenna = start(FOR_A_DAY);
    publish_slowly(antenna, 1000, 0);
    int64_t since = rig_utc();
    publish_slowly(antenna, 3, 0);
    expect_drained(join_from(since), "1001-1003");
    assert_in_range(rig_durable()->rows_read, 3, 20);
}

static void a_replay_starts_at_the_right_batch_for_every_time(void **state) {
    (void)state;
    enum { BATCHES = 12 };
    sim_supplier *antenna = start(PERSISTENT "Retention: 1m");
    int64_t times[BATCHES];
    for (size_t i = 0; i < BATCHES; i++) {
        times[i] = rig_utc();
        publish_plain(antenna, 3 + i);
        rig_wait(100);
    }
    for (size_t i = 0, first = 1; i < BATCHES; first += 3 + i++) {
        char expected[32];
        snprintf(expected, sizeof expected, "%zu-102", first);
        expect_drained(join_from(times[i]), expected);
        expect_drained(join_from(times[i] - 1), expected);
    }
    expect_drained(join_from(rig_utc()), "");
}

static void a_date_that_went_back_a_little_hides_no_event(void **state) {
    (void)state;
    sim_supplier *antenna = start(FOR_A_DAY);
    int64_t since = rig_utc();
    publish_slowly(antenna, 3, 0);
    rig_step_utc(-50);
    publish_slowly(antenna, 20, 0);
    expect_drained(join_from(since), "1-3");
}

static void a_replay_goes_by_the_time_of_acceptance(void **state) {
    (void)state;
    sim_supplier *antenna = start(FOR_A_DAY "MaxQueueLength: 1");
    sim_consumer *gui = join_plain("gui");
    publish_slowly(antenna, 2, 0);
    int64_t since = rig_utc();
    expect_drained(gui, "1 2");
    expect_drained(join_from(since), "2");
}

/* Returns the number of the first event that is retained. */
static uint32_t expect_a_mebibyte_retained(uint64_t published) {
    rig_wait(200);
    assert_in_range(info_count(rig_info(), "disk"), 750 * KIB, MIB + 16 * KIB);
    sim_consumer *late = join("late", .from = SIM_FROM_START);
    take_drained(late);
    assert_in_range(late->received, FITTING / 4 * 3, FITTING);
    uint32_t first = arrival_at(late, 0)->number;
    assert_int_equal(first + late->received - 1, published);
    peer_detach(&late->peer);
    return first;
}

static void the_oldest_go_first_and_a_replay_of_them_is_told(void **state) {
    (void)state;
    static const char *const settings[] = {FOR_A_DAY ONE_MEBIBYTE, PERSISTENT ONE_MEBIBYTE};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        sim_supplier *antenna = start(settings[i]);
        int64_t began = rig_utc();
        publish_slowly(antenna, 300, PADDING);
        int64_t first = began + (expect_a_mebibyte_retained(300) - 1) * MILLISECOND;
        assert_int_equal(join_from(first)->losses.gaps, 0);
        assert_int_equal(join_from(first - MILLISECOND)->losses.gaps, 1);
    }
}

static void events_that_are_owed_stay(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT ONE_MEBIBYTE);
    sim_consumer *log = join("log", .durable = "log", .suspended = true);
    publish_slowly(antenna, 300, PADDING);
    rig_wait(200);
    rig_crash(false);
    log->wants.suspended = false;
    assert_int_equal(attach_consumer(log), NCS_OK);
    expect_drained(log, "1-300");
    expect_a_mebibyte_retained(300);
}

static void the_limit_holds_through_restarts(void **state) {
    (void)state;
    sim_supplier *antenna = start(PERSISTENT ONE_MEBIBYTE);
    for (int i = 0; i < 10; i++) {
        publish_slowly(antenna, 30, PADDING);
        rig_crash(false);
        assert_int_equal(attach_supplier(antenna), NCS_OK);
    }
    expect_a_mebibyte_retained(300);
    assert_int_equal(join_from(rig_utc())->losses.gaps, 0);
}

static void a_reload_brings_the_limit_and_takes_it_away(void **state) {
    (void)state;
    sim_supplier *antenna = start(FOR_A_DAY);
    publish_slowly(antenna, 300, PADDING);
    assert_int_equal(rig_reload(FOR_A_DAY ONE_MEBIBYTE), NCS_OK);
    expect_a_mebibyte_retained(300);
    assert_int_equal(rig_reload(FOR_A_DAY), NCS_OK);
    publish_slowly(antenna, 200, PADDING);
    rig_wait(200);
    assert_true(info_count(rig_info(), "disk") > 2 * MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_replay_from_a_time_reads_few_of_the_earlier_rows),
        RIG_TEST(a_replay_starts_at_the_right_batch_for_every_time),
        RIG_TEST(a_date_that_went_back_a_little_hides_no_event),
        RIG_TEST(a_replay_goes_by_the_time_of_acceptance),
        RIG_TEST(the_oldest_go_first_and_a_replay_of_them_is_told),
        RIG_TEST(events_that_are_owed_stay),
        RIG_TEST(the_limit_holds_through_restarts),
        RIG_TEST(a_reload_brings_the_limit_and_takes_it_away),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
