/* Deliveries that frozen clients leave unread stay within a part of the memory budget. */
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

enum { BUDGET = 32 * 1024 * 1024, LARGE = BUDGET / 32, FROZEN = 45 };

static sim_supplier *start(const char *yaml) {
    rig_start_with((rig_options){.memory = BUDGET, .disks = true}, yaml);
    return add_supplier("camera");
}

static void expect_within_budget(void) {
    const json_t *service = rig_service();
    assert_in_range(info_count(service, "unread"), 0, BUDGET / 4);
    assert_in_range(info_count(service, "memory"), 0, BUDGET / 8 * 5);
}

/* Each is owed another event first, so that they share no batch. */
static void freeze_one_by_one(const char *yaml, sim_interest wants) {
    sim_supplier *camera = start(yaml);
    sim_consumer *healthy = join("healthy", .subscriptions = {{"lab.Status"}}), *frozen[FROZEN];
    for (uint64_t i = 0; i < FROZEN; i++) {
        frozen[i] = add_consumer("frozen", wants);
        frozen[i]->peer.frozen = true;
        publish(camera, {.type = ALARM}, {.padding = LARGE});
        take_drained(healthy);
        assert_int_equal(healthy->received, i + 1);
        expect_within_budget();
    }
    for (uint64_t i = FROZEN; i-- > FROZEN - 5;) {
        peer_thaw(&frozen[i]->peer);
        if (wants.watch) continue;
        take_drained(frozen[i]);
        assert_int_equal(frozen[i]->received, (FROZEN - i) * (wants.subscriptions->type ? 1 : 2));
        expect_within_budget();
    }
}

static void frozen_consumers_pin_little(void **state) {
    (void)state;
    freeze_one_by_one("Timeout: 0", (sim_interest){0});
    freeze_one_by_one("EventReliability: Persistent", (sim_interest){0});
}

static void frozen_consumers_of_copies_pin_little(void **state) {
    (void)state;
    freeze_one_by_one("Timeout: 0", (sim_interest){.subscriptions = {{"lab.Status"}}});
}

static void frozen_watchers_pin_little(void **state) {
    (void)state;
    freeze_one_by_one("Timeout: 0", (sim_interest){.watch = true});
}

static void copies_that_are_read_but_not_handled_take_no_memory(void **state) {
    (void)state;
    sim_supplier *camera = start("Timeout: 0");
    sim_consumer *stuck = NULL;
    for (int i = 0; i < FROZEN; i++) stuck = join("stuck", .subscriptions = {{"lab.Status"}});
    publish(camera, {.type = ALARM}, {.padding = LARGE});
    expect_sent(stuck, "2");
    assert_in_range(info_count(rig_info(), "memory"), 0, 2 * LARGE);
}

static void jobs_pass_frozen_workers_by(void **state) {
    (void)state;
    sim_supplier *camera = start("Timeout: 0");
    for (int i = 0; i < FROZEN; i++) join("frozen", .group = "farm")->peer.frozen = true;
    sim_consumer *healthy = join("healthy", .group = "farm");
    for (int i = 0; i < 10; i++) publish(camera, {.padding = LARGE});
    expect_drained(healthy, "4-10");
    expect_within_budget();
}

static void one_that_freezes_in_its_turn_holds_the_others_up_for_a_second(void **state) {
    (void)state;
    sim_supplier *camera = start("Timeout: 0");
    join("frozen", .subscriptions = {{"lab.Status"}})->peer.frozen = true;
    sim_consumer *late = join("late", .subscriptions = {{"lab.Status"}});
    sim_consumer *healthy = join_plain("healthy");
    late->peer.frozen = healthy->peer.frozen = true;
    publish(camera, {.padding = BUDGET / 8});
    Ncs__Request answer = request_empty(NCS__REQUEST__BODY_PING);
    peer_tell(&late->peer, &answer);
    peer_thaw(&healthy->peer);
    expect_sent(healthy, "");
    rig_wait(1000);
    expect_sent(healthy, "1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(frozen_consumers_pin_little),
        RIG_TEST(frozen_consumers_of_copies_pin_little),
        RIG_TEST(frozen_watchers_pin_little),
        RIG_TEST(copies_that_are_read_but_not_handled_take_no_memory),
        RIG_TEST(jobs_pass_frozen_workers_by),
        RIG_TEST(one_that_freezes_in_its_turn_holds_the_others_up_for_a_second),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
