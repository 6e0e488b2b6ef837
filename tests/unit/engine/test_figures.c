/* The figures by which an operator finds a slow consumer: a backlog's age, and discards. */
#include <math.h>

#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

/* In milliseconds; the channel's own for a NULL name. */
static long age_of(const char *name) {
    const json_t *object = name ? info_member(rig_info(), "consumers", name) : rig_info();
    const json_t *age = json_object_get(object, "backlog_age");
    assert_true(json_is_real(age));
    return lround(json_real_value(age) * 1000);
}

static void a_backlog_is_as_old_as_its_oldest_event(void **state) {
    (void)state;
    rig_start("Timeout: 0");
    sim_consumer *gui = join_plain("gui"), *log = join("log", .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    rig_wait(500);
    assert_int_equal(age_of("gui"), 0);
    publish_plain(mount, 1);
    rig_wait(1000);
    publish_plain(mount, 1);
    rig_wait(250);
    rig_step_utc(3600000);
    assert_int_equal(age_of("gui"), 1250);
    acknowledge(gui, 1);
    assert_int_equal(age_of("gui"), 250);
    assert_int_equal(age_of(NULL), 1250);
    acknowledge(gui, 1);
    set_suspended(log, false);
    take_drained(log);
    assert_int_equal(age_of(NULL), 0);
}

static void waiting_for_a_start_time_is_no_backlog(void **state) {
    (void)state;
    rig_start("StartTimeSupported: true");
    sim_consumer *gui = join_plain("gui");
    sim_supplier *mount = add_supplier("mount");
    publish(mount, {.start = 5000});
    rig_wait(1000);
    assert_int_equal(age_of("gui"), 0);
    publish_plain(mount, 1);
    rig_wait(300);
    assert_int_equal(age_of("gui"), 300);
    acknowledge(gui, 1);
    rig_wait(4000);
    assert_int_equal(age_of("gui"), 300);
}

static void the_age_holds_for_a_backlog_on_disk_and_across_a_restart(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true, .memory = 1 * MIB}, "EventReliability: Persistent");
    sim_consumer *log = join("log", .durable = "log", .suspended = true);
    sim_supplier *mount = add_supplier("mount");
    for (int i = 0; i < 40; i++) {
        publish(mount, {.padding = 100000});
        rig_wait(100);
    }
    expect_counts(log, "pending 40");
    assert_true(info_count(rig_info(), "memory") < 1 * MIB);
    assert_int_equal(age_of("log"), 4000);
    rig_crash(true);
    rig_wait(1000);
    assert_int_equal(age_of("log"), 5000);
}

static void a_channel_s_discards_outlast_their_consumer(void **state) {
    (void)state;
    rig_start("MaxEventsPerConsumer: 2");
    sim_consumer *gui = join("gui", .suspended = true);
    join("log", .suspended = true);
    publish_plain(add_supplier("mount"), 5);
    expect_channel("discarded", 6);
    peer_detach(&gui->peer);
    expect_channel("discarded", 6);
    assert_int_equal(info_count(json_object_get(rig_info(), "settings"), "MaxEventsPerConsumer"),
                     2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_backlog_is_as_old_as_its_oldest_event),
        RIG_TEST(waiting_for_a_start_time_is_no_backlog),
        RIG_TEST(the_age_holds_for_a_backlog_on_disk_and_across_a_restart),
        RIG_TEST(a_channel_s_discards_outlast_their_consumer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
