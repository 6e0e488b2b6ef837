/* Groups whose workers differ in their subscriptions, filters and limits. */
#include <stdio.h>

#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

#define hire(name, ...) join(name, .group = "farm", __VA_ARGS__)
#define expect_group(key, count) assert_int_equal(info_count(farm(), key), count)

static const json_t *farm(void) {
    return info_member(rig_info(), "groups", "farm");
}

static size_t absent_count(void) {
    return json_array_size(json_object_get(farm(), "absent"));
}

static sim_supplier *start(uint64_t memory, const char *yaml) {
    rig_start_with((rig_options){.memory = memory, .disks = true}, yaml);
    return add_supplier("mount");
}

static void a_backlog_on_disk_for_a_busy_worker_holds_up_no_other(void **state) {
    (void)state;
    sim_supplier *mount = start(1024 * KIB, "Timeout: 0");
    sim_consumer *status = hire("status", .subscriptions = {{"lab.Status"}}, .prefetch = 1);
    sim_consumer *alarms = hire("alarms", .subscriptions = {{"lab.Alarm"}}, .suspended = true);
    for (int i = 0; i < 100; i++) publish_copies(mount, 10, (sim_event){.padding = 2000});
    publish(mount, {.type = ALARM});
    assert_int_not_equal(disk_count(rig_scratch(), STORAGE_BATCH), 0);
    set_suspended(alarms, false);
    expect_drained(alarms, "1001");
    expect_drained(status, "1-1000");
    expect_channel("memory", 0);
}

static void jobs_past_the_memory_for_setting_aside_wait_and_are_not_lost(void **state) {
    (void)state;
    sim_supplier *mount = start(64 * KIB, "Timeout: 0");
    sim_consumer *status = hire("status", .subscriptions = {{"lab.Status"}});
    sim_consumer *alarms = hire("alarms", .subscriptions = {{"lab.Alarm"}});
    for (int i = 0; i < 1000; i++) publish_plain(mount, 1);
    publish(mount, {.type = ALARM});
    assert_int_equal(mount->accepted, 1001);
    expect_drained(status, "1-1000");
    expect_drained(alarms, "1001");
}

static void jobs_that_were_set_aside_keep_their_priorities(void **state) {
    (void)state;
    sim_supplier *mount = start(0, "OrderPolicy: PriorityOrder");
    sim_consumer *status = hire("status", .subscriptions = {{"lab.Status"}}, .suspended = true);
    hire("alarms", .subscriptions = {{"lab.Alarm"}});
    publish(mount, {.priority = 1}, {.priority = 3}, {.priority = 2});
    set_suspended(status, false);
    publish(mount, {.priority = 5});
    expect_drained(status, "2 4 3 1");
}

static void the_loosest_limit_holds(void **state) {
    (void)state;
    sim_supplier *mount = start(0, "EventReliability: Persistent");
    peer_detach(&hire("patient", .limit = 8)->peer);
    publish_plain(mount, 6);
    sim_consumer *hasty = hire("hasty", .limit = 2, .suspended = true);
    publish_plain(mount, 4);
    set_suspended(hasty, false);
    expect_drained(hasty, "3-10");
    assert_int_equal(hasty->losses.limit, 2);
}

static void a_wider_filter_replaces_a_narrower_one_with_no_step(void **state) {
    (void)state;
    sim_supplier *mount = start(0, "EventReliability: Persistent");
    peer_detach(&hire("old", .subscriptions = {{"lab.Status", {"$level == 1"}}})->peer);
    publish(mount, {.level = 1}, {.level = 2});
    sim_consumer *new = hire(
        "new", .subscriptions = {{"lab.Status", {"$level == 2", "$level == 1"}}, {"lab.Alarm"}});
    assert_int_equal(absent_count(), 0);
    publish(mount, {.level = 2}, {.level = 3});
    expect_drained(new, "1 3");
}

static void the_jobs_of_a_filter_that_lapses_go_to_a_worker_of_their_type(void **state) {
    (void)state;
    sim_supplier *mount = start(0, "Timeout: 0");
    sim_consumer *new = hire("new", .subscriptions = {{"lab.Status", {"$level == 2"}}});
    peer_detach(&hire("old", .subscriptions = {{"*", {"$level == 1"}}})->peer);
    publish(mount, {.level = 1}, {.level = 2}, {.type = ALARM, .level = 1});
    expect_drained(new, "2");
    rig_wait(RIG_GRACE);
    publish(mount, {.level = 1});
    expect_drained(new, "1");
    assert_int_equal(new->losses.lapsed, 1);
    expect_group("pending", 0);
}

static void a_worker_that_changes_its_type_leaves_the_old_jobs_pending(void **state) {
    (void)state;
    sim_supplier *mount = start(0, "EventReliability: Persistent");
    sim_consumer *worker = hire("worker", .subscriptions = {{"lab.Status"}}, .suspended = true);
    publish_plain(mount, 2);
    worker->wants.subscriptions[0].type = "lab.Alarm";
    set_suspended(worker, false);
    publish(mount, {0}, {.type = ALARM});
    expect_drained(worker, "4");
    rig_wait(100);
    rig_crash(false);
    expect_group("pending", 2);

    expect_drained(hire("other", .subscriptions = {{"lab.Status"}}), "1 2");
}

static void a_group_takes_64_ways_of_subscribing(void **state) {
    (void)state;
    static char filters[65][16];
    start(0, "Timeout: 0");
    for (int i = 0; i < 65; i++) {
        snprintf(filters[i], sizeof filters[i], "$level == %u", (uint8_t)i);
        sim_consumer *worker = new_consumer("worker");
        worker->wants = (sim_interest){.group = "farm", .subscriptions = {{"*", {filters[i]}}}};
        assert_int_equal(attach_consumer(worker), i < 64 ? NCS_OK : NCS_LIMIT);
    }
    sim_consumer *last = hire("twin", .subscriptions = {{"*", {filters[63]}}});
    publish(add_supplier("mount"), {.level = 63}, {.level = 63});
    expect_drained(last, "2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_backlog_on_disk_for_a_busy_worker_holds_up_no_other),
        RIG_TEST(jobs_past_the_memory_for_setting_aside_wait_and_are_not_lost),
        RIG_TEST(jobs_that_were_set_aside_keep_their_priorities),
        RIG_TEST(the_loosest_limit_holds),
        RIG_TEST(a_wider_filter_replaces_a_narrower_one_with_no_step),
        RIG_TEST(the_jobs_of_a_filter_that_lapses_go_to_a_worker_of_their_type),
        RIG_TEST(a_worker_that_changes_its_type_leaves_the_old_jobs_pending),
        RIG_TEST(a_group_takes_64_ways_of_subscribing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
