/* Backlogs under an order policy or a limit that are many times the size of the memory. */
#include <stdio.h>

#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define PERSISTENT "EventReliability: Persistent\n"

enum { MEMORY = 262144, EVENTS = 20000, BATCH = 50, PRIORITIES = 10, HOUR_MS = 3600000 };

static const char *const reliabilities[] = {"", PERSISTENT};

static sim_supplier *start(const char *reliability, const char *settings) {
    char yaml[256];
    snprintf(yaml, sizeof yaml, "%s%s", reliability, settings);
    rig_start_with((rig_options){.memory = MEMORY, .disks = true}, yaml);
    return add_supplier("antenna");
}

static uint32_t priority_of(uint32_t number) {
    return 1 + number % PRIORITIES;
}

/* The lower an event's priority, the sooner its deadline. */
static void publish_all(sim_supplier *from) {
    for (uint32_t first = 1; first <= EVENTS; first += BATCH) {
        sim_event events[BATCH];
        for (uint32_t i = 0; i < BATCH; i++) {
            int64_t priority = priority_of(first + i);
            events[i] = (sim_event){.priority = priority, .timeout = priority * HOUR_MS};
        }
        publish_batch(from, events, BATCH);
    }
    assert_true(info_count(rig_info(), "memory") < MEMORY * 3 / 4);
}

static void drain(sim_consumer *reader) {
    set_suspended(reader, false);
    while (reader->received > reader->ack.settled)
        acknowledge(reader, reader->received - reader->ack.settled);
}

static void restart_if_persistent(const char *reliability, sim_consumer *reader) {
    if (!*reliability) return;
    rig_wait(100);
    rig_crash(false);
    assert_true(info_count(rig_info(), "memory") < MEMORY * 3 / 4);
    assert_int_equal(attach_consumer(reader), NCS_OK);
}

/* It was sent the events from `first` to `last` that have at least that priority, in order. */
static void expect_in_order(const sim_consumer *reader, uint32_t first, uint32_t last,
                            uint32_t least) {
    uint64_t place = 0;
    for (uint32_t number = first; number <= last; number++)
        if (priority_of(number) >= least)
            assert_int_equal(arrival_at(reader, place++)->number, number);
    assert_int_equal(reader->received, place);
}

static void check_order(const char *reliability, const char *settings, bool highest_first,
                        const char *group) {
    sim_supplier *antenna = start(reliability, settings);
    sim_consumer *gui = join("gui", .suspended = true, .group = group, .prefetch = 16);
    publish_all(antenna);
    assert_int_equal(antenna->accepted, EVENTS);
    restart_if_persistent(reliability, gui);

    size_t read_before = rig_durable()->rows_read + rig_scratch()->rows_read;
    drain(gui);
    uint64_t place = 0;
    for (uint32_t i = 0; i < PRIORITIES; i++)
        for (uint32_t number = 1; number <= EVENTS; number++)
            if (priority_of(number) == (highest_first ? PRIORITIES - i : 1 + i))
                assert_int_equal(arrival_at(gui, place++)->number, number);
    assert_int_equal(gui->received, EVENTS);
    /* Each priority takes one pass over the batches, and few are read twice in it. */
    size_t read = rig_durable()->rows_read + rig_scratch()->rows_read - read_before;
    assert_in_range(read, EVENTS / BATCH, 2 * PRIORITIES * EVENTS / BATCH);
}

static void an_ordered_backlog_drains_in_a_pass_for_each_priority(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(reliabilities); i++) {
        check_order(reliabilities[i], "OrderPolicy: PriorityOrder", true, NULL);
        check_order(reliabilities[i], "OrderPolicy: DeadlineOrder", false, NULL);
        check_order(reliabilities[i], "OrderPolicy: PriorityOrder", true, "farm");
    }
}

static void a_large_limit_discards_by_its_policy(void **state) {
    (void)state;
    static const char *const limits[] = {"MaxEventsPerConsumer", "MaxQueueLength"};
    static const struct {
        const char *policy;
        uint32_t first, last, least;
    } kept[] = {{"Fifo", EVENTS / 2 + 1, EVENTS, 0},
                {"Lifo", 1, EVENTS / 2, 0},
                {"Priority", 1, EVENTS, PRIORITIES / 2 + 1},
                {"Deadline", 1, EVENTS, PRIORITIES / 2 + 1}};
    for (size_t i = 0; i < 4 * COUNT_OF(kept); i++) {
        const char *reliability = reliabilities[i % 2];
        char settings[128];
        snprintf(settings, sizeof settings,
                 "%s: %d\nRejectNewEvents: false\nDiscardPolicy: %sOrder", limits[i / 2 % 2],
                 EVENTS / 2, kept[i / 4].policy);
        sim_supplier *antenna = start(reliability, settings);
        sim_consumer *both[] = {join("gui", .suspended = true, .prefetch = 16),
                                join("worker", .suspended = true, .prefetch = 16, .group = "farm")};
        publish_all(antenna);
        assert_int_equal(antenna->accepted, EVENTS);
        restart_if_persistent(reliability, both[0]);
        if (*reliability) assert_int_equal(attach_consumer(both[1]), NCS_OK);
        expect_counts(both[0], "pending 10000 limit 10000");
        for (size_t who = 0; who < COUNT_OF(both); who++) {
            drain(both[who]);
            expect_in_order(both[who], kept[i / 4].first, kept[i / 4].last, kept[i / 4].least);
        }
    }
}

static void events_on_disk_count_once_towards_the_channels_length(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(reliabilities); i++) {
        sim_supplier *antenna =
            start(reliabilities[i], "MaxQueueLength: 15000\nRejectNewEvents: true");
        sim_consumer *early = join("early", .suspended = true);
        for (int batch = 0; batch < 5000 / BATCH; batch++) publish_plain(antenna, BATCH);
        sim_consumer *late = join("late", .suspended = true, .prefetch = 16);
        for (int batch = 0; batch < 16000 / BATCH; batch++) publish_plain(antenna, BATCH);
        assert_int_equal(antenna->accepted, 15000);
        peer_detach(&early->peer);
        assert_int_equal(antenna->accepted, 20000);
        drain(late);
        expect_in_order(late, 5001, 21000, 0);
    }
}

static void suppliers_wait_for_discards_that_wait_for_the_disk(void **state) {
    (void)state;
    sim_supplier *antenna = start("", "MaxEventsPerConsumer: 20000");
    sim_consumer *gui = join("gui", .suspended = true, .prefetch = 16);
    publish_all(antenna);
    rig_scratch()->slow = true;
    for (int i = 0; i < 3; i++) publish_plain(antenna, BATCH);
    set_suspended(gui, false);
    assert_int_equal(antenna->accepted, EVENTS + BATCH);
    assert_string_equal(antenna->waiting, "");
    expect_sent(gui, "");
    rig_scratch()->slow = false;
    rig_run();
    assert_int_equal(antenna->accepted, EVENTS + 3 * BATCH);
    assert_int_equal(arrival_at(gui, 0)->number, BATCH + 1);
    expect_counts(gui, "pending 20000 limit 150");
}

static void an_ordered_replay_stays_within_the_memory(void **state) {
    (void)state;
    publish_all(start(PERSISTENT, "Retention: 1h\nOrderPolicy: PriorityOrder"));
    sim_consumer *gui = join("gui", .from = SIM_FROM_START);
    assert_true(info_count(rig_info(), "memory") < MEMORY * 3 / 4);
    expect_counts(gui, "pending 20000");
    drain(gui);
    assert_int_equal(gui->received, EVENTS);
    for (uint32_t place = 0; place < EVENTS; place++)
        assert_int_equal(priority_of(arrival_at(gui, place)->number),
                         PRIORITIES - place / (EVENTS / PRIORITIES));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_ordered_backlog_drains_in_a_pass_for_each_priority),
        RIG_TEST(a_large_limit_discards_by_its_policy),
        RIG_TEST(events_on_disk_count_once_towards_the_channels_length),
        RIG_TEST(suppliers_wait_for_discards_that_wait_for_the_disk),
        RIG_TEST(an_ordered_replay_stays_within_the_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
