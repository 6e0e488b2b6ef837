/* Each order policy with each discard policy, under each kind of limit. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

static const char *const orders[] = {"AnyOrder", "FifoOrder", "PriorityOrder", "DeadlineOrder"};

/* No two policies agree on these. Events 2 and 5 tie in priority, and 3 and 6 never expire. */
static const sim_event events[] = {
    {.priority = 5, .timeout = 7000}, /* 1 */
    {.priority = 3, .timeout = 2000}, /* 2 */
    {.priority = -1},                 /* 3 */
    {.priority = 9, .timeout = 1000}, /* 4 */
    {.priority = 3, .timeout = 8000}, /* 5 */
    {.priority = 7},                  /* 6 */
    {.priority = 1, .timeout = 3000}, /* 7 */
};

/* The four that are left, as each of the orders sends them. */
static const struct {
    const char *discard, *sent[COUNT_OF(orders)];
} outcomes[] = {
    {"AnyOrder", {"4-7", "4-7", "4 6 5 7", "4 7 5 6"}},
    {"FifoOrder", {"4-7", "4-7", "4 6 5 7", "4 7 5 6"}},
    {"LifoOrder", {"1-4", "1-4", "4 1-3", "4 2 1 3"}},
    {"PriorityOrder", {"1 4-6", "1 4-6", "4 6 1 5", "4 1 5 6"}},
    {"DeadlineOrder", {"1 3 5 6", "1 3 5 6", "6 1 5 3", "1 5 3 6"}},
};

static void check_pair(const char *limit, size_t order, size_t discard, size_t batch_size) {
    rig_start("%s\nOrderPolicy: %s\nDiscardPolicy: %s", limit, orders[order],
              outcomes[discard].discard);
    sim_consumer *both[] = {join("gui", .suspended = true), join("log", .suspended = true)};
    sim_supplier *mount = add_supplier("mount");
    for (size_t i = 0; i < COUNT_OF(events); i += batch_size)
        publish_batch(mount, &events[i], batch_size);
    assert_int_equal(mount->accepted, 7);
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        expect_counts(both[i], "pending 4 limit 3");
        set_suspended(both[i], false);
        const char *sent = take_drained(both[i]), *wanted = outcomes[discard].sent[order];
        if (strcmp(sent, wanted) != 0)
            fail_msg("order %s, discard %s, batches of %zu: wanted %s but got %s", orders[order],
                     outcomes[discard].discard, batch_size, wanted, sent);
        assert_int_equal(both[i]->losses.limit, 3);
        expect_counts(both[i], "delivered 4 limit 3");
    }
    expect_channel("memory", 0);
}

static void check_all_pairs(const char *limit) {
    for (size_t order = 0; order < COUNT_OF(orders); order++) {
        for (size_t discard = 0; discard < COUNT_OF(outcomes); discard++) {
            check_pair(limit, order, discard, 1);
            check_pair(limit, order, discard, COUNT_OF(events));
        }
    }
}

static void every_pair_holds_under_the_limit_per_consumer(void **state) {
    (void)state;
    check_all_pairs("MaxEventsPerConsumer: 4");
}

static void every_pair_holds_under_the_limit_of_the_channel(void **state) {
    (void)state;
    check_all_pairs("MaxQueueLength: 4\nRejectNewEvents: false");
}

static void a_batch_of_like_events_is_cut_at_the_right_end(void **state) {
    (void)state;
    static const char *const left[] = {"96-100", "96-100", "1-5", "96-100", "96-100"};
    for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
        rig_start("MaxEventsPerConsumer: 5\nDiscardPolicy: %s", outcomes[i].discard);
        sim_consumer *gui = join("gui", .suspended = true);
        publish_plain(add_supplier("mount"), 100);
        set_suspended(gui, false);
        expect_drained(gui, left[i]);
        assert_int_equal(gui->losses.limit, 95);
    }
}

static void the_channels_priority_is_for_events_that_set_none(void **state) {
    (void)state;
    rig_start("OrderPolicy: PriorityOrder\nPriority: 5");
    sim_consumer *gui = join_plain("gui");
    publish(add_supplier("mount"), {.priority = EXPLICIT_ZERO}, {.priority = 4}, {0},
            {.priority = 6}, {.priority = -32767}, {.level = 1}, {.priority = 32767});
    expect_sent(gui, "7 4 3 6 2 1 5");
}

static void an_urgent_event_waits_behind_at_most_sixteen(void **state) {
    (void)state;
    for (size_t order = 2; order < COUNT_OF(orders); order++) {
        rig_start("OrderPolicy: %s", orders[order]);
        sim_consumer *gui = join_plain("gui");
        sim_supplier *mount = add_supplier("mount");
        publish_plain(mount, 100);
        publish(mount, {.priority = 1, .timeout = 1000});
        expect_sent(gui, "1-16");
        acknowledge(gui, 2);
        expect_sent(gui, "101 17");
    }
}

static uint64_t in_flight(const sim_consumer *self) {
    return self->received - self->ack.settled;
}

static void the_window_is_wider_only_while_a_millisecond_empties_it(void **state) {
    (void)state;
    rig_start("OrderPolicy: PriorityOrder");
    sim_consumer *gui = join_plain("gui"), *steady = join("steady", .prefetch = 16);
    sim_supplier *mount = add_supplier("mount");
    for (int i = 0; i < 4; i++) publish_plain(mount, 1000);
    static const struct {
        uint64_t handled, then_in_flight;
    } milliseconds[] = {{10, 16}, {40, 16},  {1, 40}, {400, 16},
                        {1, 256}, {255, 16}, {0, 16}, {1, 16}};
    for (size_t i = 0; i < COUNT_OF(milliseconds); i++) {
        for (uint64_t j = 0; j < milliseconds[i].handled; j++) {
            acknowledge(gui, 1);
            acknowledge(steady, 1);
        }
        assert_int_equal(in_flight(gui), milliseconds[i].then_in_flight);
        assert_int_equal(in_flight(steady), 16);
        rig_wait(1);
    }
}

static void a_channel_in_order_of_arrival_sends_all_at_once(void **state) {
    (void)state;
    rig_start("OrderPolicy: FifoOrder");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish_plain(mount, 100);
    publish(mount, {.priority = 1, .timeout = 1000});
    expect_sent(gui, "1-101");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_pair_holds_under_the_limit_per_consumer),
        RIG_TEST(every_pair_holds_under_the_limit_of_the_channel),
        RIG_TEST(a_batch_of_like_events_is_cut_at_the_right_end),
        RIG_TEST(the_channels_priority_is_for_events_that_set_none),
        RIG_TEST(an_urgent_event_waits_behind_at_most_sixteen),
        RIG_TEST(the_window_is_wider_only_while_a_millisecond_empties_it),
        RIG_TEST(a_channel_in_order_of_arrival_sends_all_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
