/* What an operator does to a live channel: purging it, and suspending or kicking a consumer. */
#include "tests/system/scene.h"

#include <inttypes.h>

static uint64_t purge(const scene *c) {
    uint64_t count = 0;
    assert_ok(ncs_admin_purge(c->client, "fridge", &count));
    return count;
}

static const char *id_of(site *s, const json_t *consumer) {
    const json_t *id = json_object_get(consumer, "id");
    if (json_is_string(id)) return json_string_value(id);
    return site_format(s, "%" PRId64, report_integer(consumer, "id"));
}

static void a_purge_discards_every_consumer_s_backlog_and_nothing_later(site *s) {
    scene c = scene_start(s, "");
    recorder *other = recorder_new(s);
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_samples(c.supplier, 1, 4);
    assert_ok(ncs_consumer_suspend(open_listener(c.client, "fridge", "archive", other)));
    send_samples(c.supplier, 5, 10);
    assert_int_equal(purge(&c), 10 + 6);
    assert_int_equal(purge(&c), 0);
    assert_int_equal(report_integer(site_info(s, "fridge"), "memory"), 0);
    WAIT_UNTIL(recorder_lost(other, NCS_LOSS_PURGED) == 6);

    send_samples(c.supplier, 11, 12);
    scene_resume(&c);
    assert_handled(&c, "11-12");
    assert_lost(&c, "purged 10");
}

static void a_purge_reaches_the_events_already_in_the_client(site *s) {
    scene c = scene_start_with(s, "", (ncs_consumer_options){.prefetch = 6});
    scene_stall(&c);
    send_samples(c.supplier, 2, 10);
    assert_int_equal(purge(&c), 10);
    assert_int_equal(purge(&c), 0);
    send_samples(c.supplier, 11, 12);
    recorder_release(c.seen);
    assert_lost(&c, "purged 9");
    assert_handled(&c, "1 11-12");
}

static void a_purge_empties_the_client_of_a_suspended_consumer(site *s) {
    scene c = scene_start(s, "");
    scene_stall(&c);
    send_samples(c.supplier, 2, 10);
    assert_ok(ncs_consumer_suspend(c.consumer));
    recorder_release(c.seen);
    WAIT_UNTIL(report_integer(scene_info(&c), "delivered") == 1);
    assert_int_equal(purge(&c), 9);
    WAIT_UNTIL(report_integer(scene_info(&c), "pending") == 0);
    assert_lost(&c, "purged 9");
    assert_handled(&c, "1");
}

static void a_purge_lets_a_held_back_supplier_go_on(site *s) {
    scene c = scene_start(s, "MaxQueueLength: 5\n");
    assert_ok(ncs_consumer_suspend(c.consumer));
    publish_samples(c.supplier, 1, 8);
    WAIT_UNTIL(supplier_stats(c.supplier).accepted == 5);
    assert_int_equal(purge(&c), 5);
    assert_ok(ncs_flush(c.supplier, PATIENCE_MS));
    scene_resume(&c);
    assert_handled(&c, "6-8");
}

static void an_operator_suspends_and_resumes_a_consumer_by_name(site *s) {
    scene c = scene_start(s, "");
    scene_stall(&c);
    send_samples(c.supplier, 2, 3);
    assert_ok(ncs_admin_suspend(c.client, "fridge", "gui"));
    recorder_release(c.seen);
    send_samples(c.supplier, 4, 5);
    assert_fails(ncs_consumer_drain(c.consumer, 100), NCS_TIMEOUT, "suspended");
    assert_true(report_flag(scene_info(&c), "suspended"));
    assert_handled(&c, "1");
    WAIT_UNTIL(recorder_lines(c.seen, "an operator suspended") == 1);

    assert_ok(ncs_admin_resume(site_client(s, NULL), "fridge", "gui"));
    assert_lost(&c, "");
    assert_handled(&c, "1-5");
}

static void an_operator_s_suspension_survives_a_restart_and_a_new_subscription(site *s) {
    scene c = scene_start(s, "");
    assert_ok(ncs_admin_suspend(c.client, "fridge", "gui"));
    assert_ok(ncs_subscribe(c.consumer, ALARM, record_event, c.seen, NULL));
    scene_restart(&c);
    send_samples(c.supplier, 1, 5);
    assert_true(report_flag(scene_info(&c), "suspended"));
    assert_int_equal(report_integer(scene_info(&c), "pending"), 5);
    assert_handled(&c, "");
    assert_ok(ncs_admin_resume(c.client, "fridge", "gui"));
    drain_consumer(c.consumer);
    assert_handled(&c, "1-5");
}

static void the_operator_and_the_program_set_the_same_switch(site *s) {
    scene c = scene_start(s, "");
    assert_ok(ncs_admin_suspend(c.client, "fridge", "gui"));
    send_samples(c.supplier, 1, 2);
    scene_resume(&c);
    assert_handled(&c, "1-2");
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_samples(c.supplier, 3, 4);
    assert_ok(ncs_admin_resume(c.client, "fridge", "gui"));
    drain_consumer(c.consumer);
    assert_handled(&c, "1-4");
}

static void namesakes_are_told_apart_by_id(site *s) {
    scene c = scene_start(s, "");
    const char *id = id_of(s, scene_info(&c));
    recorder *other = recorder_new(s);
    ncs_consumer *namesake = open_listener(c.client, "fridge", "gui", other);
    assert_fails(ncs_admin_suspend(c.client, "fridge", "gui"), NCS_CONFLICT, "id");
    assert_fails(ncs_admin_kick(c.client, "fridge", "gui"), NCS_CONFLICT, "id");

    assert_ok(ncs_admin_suspend(c.client, "fridge", id));
    send_samples(c.supplier, 1, 3);
    drain_consumer(namesake);
    assert_handled(&c, "");
    assert_ok(ncs_admin_resume(c.client, "fridge", id));
    drain_consumer(c.consumer);
    assert_handled(&c, "1-3");

    assert_ok(ncs_admin_kick(c.client, "fridge", id));
    WAIT_UNTIL(recorder_states(c.seen, NCS_STATE_CLOSED) == 1);
    send_samples(c.supplier, 4, 4);
    drain_consumer(namesake);
    assert_samples(other, 1, 4);
    assert_handled(&c, "1-3");
}

static void a_kicked_consumer_is_told_and_stays_away(site *s) {
    scene c = scene_start(s, "MaxQueueLength: 2\n");
    assert_ok(ncs_consumer_suspend(c.consumer));
    publish_samples(c.supplier, 1, 5);
    WAIT_UNTIL(supplier_stats(c.supplier).accepted == 2);
    assert_ok(ncs_admin_kick(site_client(s, NULL), "fridge", "gui"));
    assert_ok(ncs_flush(c.supplier, PATIENCE_MS));
    WAIT_UNTIL(recorder_states(c.seen, NCS_STATE_CLOSED) == 1);
    assert_contains(recorder_line(c.seen, "closed fridge"), "kicked");
    assert_fails(ncs_consumer_drain(c.consumer, PATIENCE_MS), NCS_CLOSED, "kicked");

    site_restart_service(s);
    WAIT_UNTIL(recorder_states(c.told, NCS_STATE_CONNECTED) == 1);
    send_samples(c.supplier, 6, 6);
    assert_null(scene_info(&c));
    assert_handled(&c, "");
}

static void an_unknown_consumer_or_channel_is_not_found(site *s) {
    scene c = scene_start(s, "");
    assert_fails(ncs_admin_suspend(c.client, "fridge", "guy"), NCS_NOT_FOUND, "\"gui\"?");
    assert_fails(ncs_admin_kick(c.client, "fridge", "sensor"), NCS_NOT_FOUND, "sensor");
    assert_fails(ncs_admin_resume(c.client, "mount", "gui"), NCS_NOT_FOUND, "mount");
    assert_fails(ncs_admin_purge(c.client, "mount", NULL), NCS_NOT_FOUND, "mount");
    assert_int_equal(json_array_size(site_channels(s)), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_purge_discards_every_consumer_s_backlog_and_nothing_later),
        EVERY_SITE_TEST(a_purge_reaches_the_events_already_in_the_client),
        EVERY_SITE_TEST(a_purge_empties_the_client_of_a_suspended_consumer),
        EVERY_SITE_TEST(a_purge_lets_a_held_back_supplier_go_on),
        EVERY_SITE_TEST(an_operator_suspends_and_resumes_a_consumer_by_name),
        SITE_TEST(an_operator_s_suspension_survives_a_restart_and_a_new_subscription),
        EVERY_SITE_TEST(the_operator_and_the_program_set_the_same_switch),
        EVERY_SITE_TEST(namesakes_are_told_apart_by_id),
        SITE_TEST(a_kicked_consumer_is_told_and_stays_away),
        EVERY_SITE_TEST(an_unknown_consumer_or_channel_is_not_found),
    };
    return RUN_TESTS(tests);
}
