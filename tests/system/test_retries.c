/* What follows when a handler asks for a retry. */
#include "tests/system/tries.h"

#define FARM(more) "Groups:\n  farm: {" more "}\n"

static void send_to_fridge(ncs_client *client, int64_t first, int64_t last) {
    send_samples(open_supplier(client, "fridge", NULL, NULL), first, last);
}

static json_t *group_info(site *s) {
    return report_find(json_object_get(site_info(s, "fridge"), "groups"), "name", "farm");
}

static void a_durable_consumer_retries_and_keeps_its_order(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_CONNECTIONS);
    tries *t = tries_new(s, 2, 3);
    t->failing_tries = 2;
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.durable = "logger"));
    send_to_fridge(client, 1, 5);
    drain_consumer(consumer);
    assert_string_equal(tries_text(s, t), "1 2 2#2 2#3 3 3#2 3#3 4 5");
    assert_int_equal(consumer_stats(consumer).handled, 5);
    assert_int_equal(consumer_stats(consumer).failed, 4);
    assert_int_equal(fridge_count(s, "logger", "delivered"), 5);
    assert_int_equal(fridge_count(s, "logger", "retrying"), 0);
    assert_int_equal(count_redelivered(t->handled), 2);
}

static void retries_in_a_long_stream_lose_and_reorder_nothing(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    tries *t = tries_new(s, 9950, 10050);
    t->failing_tries = 1;
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.durable = "logger"));
    send_to_fridge(client, 1, 20000);
    drain_consumer(consumer);
    assert_samples(t->handled, 1, 20000);
    assert_int_equal(t->count, 20101);
}

static void the_pause_grows_with_each_try(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_CONNECTIONS);
    tries *t = tries_new(s, 1, 1);
    t->failing_tries = 3;
    t->delay_ms = 0;
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.durable = "logger"));
    send_to_fridge(client, 1, 1);
    drain_consumer(consumer);
    for (int i = 0; i < 3; i++)
        assert_true(t->noted[i + 1].time_ms - t->noted[i].time_ms >= (100 << i) - 1);
}

static void the_count_of_tries_outlasts_the_service_and_the_program(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    tries *t = tries_new(s, 2, 2);
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.durable = "logger"));
    send_to_fridge(client, 1, 3);
    WAIT_UNTIL(t->count >= 6);
    assert_ok(ncs_consumer_close(&consumer));
    size_t failed = t->count - 1;
    site_restart_service(s);
    json_t *failure = json_object_get(site_consumer_info(s, "fridge", "logger"), "last_failure");
    assert_string_equal(report_text(failure, "reason"), FAILURE_REASON);
    assert_int_equal(report_integer(failure, "deliveries"), failed);

    tries *next = tries_new(s, 0, 0);
    drain_consumer(tries_open(site_client(s, NULL), next, OPTIONS(.durable = "logger")));
    assert_string_equal(tries_text(s, next), site_format(s, "2#%zu 3", failed + 1));
}

static void a_consumer_that_is_failing_goes_on_after_a_restart(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    tries *t = tries_new(s, 500, 500);
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.durable = "logger"));
    send_to_fridge(client, 1, 1000);
    for (size_t restarts = 1; restarts <= 3; restarts++) {
        size_t before = t->count > 500 ? t->count : 500;
        WAIT_UNTIL(t->count > before + 3);
        site_restart_service(s);
        WAIT_UNTIL(recorder_states(t->handled, NCS_STATE_CONNECTED) == restarts);
    }
    t->failing_tries = 0;
    drain_consumer(consumer);
    assert_samples(t->handled, 1, 1000);
    assert_int_equal(fridge_count(s, "logger", "delivered"), 1000);
}

static void an_option_limits_the_tries(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    tries *t = tries_new(s, 2, 2);
    ncs_consumer *consumer =
        tries_open(client, t, OPTIONS(.durable = "logger", .max_deliveries = 3));
    send_to_fridge(client, 1, 3);
    drain_consumer(consumer);
    assert_string_equal(tries_text(s, t), "1 2 2#2 2#3 3");
    assert_int_equal(report_integer(json_array_get(dead_letters(s, NULL, NULL), 0), "deliveries"),
                     3);
}

static void an_operator_sets_the_failing_event_aside(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    tries *t = tries_new(s, 2, 2);
    t->delay_ms = 3600000;
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.durable = "logger"));
    uint64_t count = 0;
    assert_fails(ncs_admin_set_aside(client, "fridge", "logger", &count), NCS_NOT_FOUND,
                 "retrying no event");
    send_to_fridge(client, 1, 3);
    WAIT_UNTIL(fridge_count(s, "logger", "retrying") == 1);
    assert_ok(ncs_admin_set_aside(client, "fridge", "logger", &count));
    assert_int_equal(count, 1);
    drain_consumer(consumer);
    assert_string_equal(tries_text(s, t), "1 2 3");
    assert_string_equal(dead_numbers(s, "logger", NULL), "2");
}

static void the_pause_ends_when_the_failing_event_is_purged(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    tries *t = tries_new(s, 1, 1);
    t->delay_ms = 3600000;
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.durable = "logger"));
    send_to_fridge(client, 1, 1);
    WAIT_UNTIL(fridge_count(s, "logger", "retrying") == 1);
    assert_ok(ncs_admin_purge(client, "fridge", NULL));
    send_to_fridge(client, 2, 2);
    drain_consumer(consumer);
    assert_string_equal(tries_text(s, t), "1 2");
}

static void a_plain_consumer_goes_on_and_its_failure_counts_as_discarded(site *s) {
    ncs_client *client = fridge_start(s, "Priority: 1\n");
    tries *t = tries_new(s, 2, 2);
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.name = "gui"));
    send_to_fridge(client, 1, 3);
    drain_consumer(consumer);
    assert_string_equal(tries_text(s, t), "1 2 3");
    assert_int_equal(recorder_lost(t->handled, NCS_LOSS_FAILED), 1);
    json_t *info = site_consumer_info(s, "fridge", "gui");
    assert_int_equal(report_integer(info, "delivered"), 2);
    assert_int_equal(report_integer(json_object_get(info, "discards"), "failed"), 1);
    assert_string_equal(report_text(json_object_get(info, "last_failure"), "reason"),
                        FAILURE_REASON);
    assert_int_equal(dead_count(s), 0);
}

static void a_failed_job_waits_alone_and_is_kept_after_its_last_try(site *s) {
    ncs_client *client = fridge_start(s, FARM("MaxDeliveries: 3"));
    tries *t = tries_new(s, 1, 1);
    t->delay_ms = 200;
    ncs_consumer *worker = tries_open(client, t, OPTIONS(.group = "farm"));
    send_to_fridge(client, 1, 2);
    drain_consumer(worker);
    assert_string_equal(tries_text(s, t), "1 2 1#2 1#3");
    assert_string_equal(dead_numbers(s, "farm", NULL), "1");
    assert_int_equal(report_integer(group_info(s), "discarded"), 0);
}

static void a_worker_that_fails_every_job_pauses(site *s) {
    ncs_client *client = fridge_start(s, FARM("MaxDeliveries: 1"));
    tries *t = tries_new(s, 1, 1000);
    ncs_consumer *worker = tries_open(client, t, OPTIONS(.group = "farm"));
    send_to_fridge(client, 1, 1000);
    WAIT_UNTIL(t->count >= 6);
    t->failing_tries = 0;
    drain_consumer(worker);
    assert_true(t->noted[5].time_ms - t->noted[2].time_ms >= 100 + 200 + 400 - 3);
    assert_int_equal(dead_count(s) + (int64_t)recorder_count(t->handled), 1000);
    assert_in_range(dead_count(s), 6, 12);
}

static void a_worker_takes_no_limit_of_its_own(site *s) {
    ncs_client *client = fridge_start(s, FARM(""));
    ncs_consumer *worker = NULL;
    assert_fails(tries_claim(client, tries_new(s, 0, 0),
                             OPTIONS(.group = "farm", .max_deliveries = 2), &worker),
                 NCS_INVALID, "MaxDeliveries");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_durable_consumer_retries_and_keeps_its_order),
        EVERY_SITE_TEST(retries_in_a_long_stream_lose_and_reorder_nothing),
        SITE_TEST(the_pause_grows_with_each_try),
        SITE_TEST(the_count_of_tries_outlasts_the_service_and_the_program),
        SITE_TEST(a_consumer_that_is_failing_goes_on_after_a_restart),
        EVERY_SITE_TEST(an_option_limits_the_tries),
        EVERY_SITE_TEST(an_operator_sets_the_failing_event_aside),
        EVERY_SITE_TEST(the_pause_ends_when_the_failing_event_is_purged),
        EVERY_SITE_TEST(a_plain_consumer_goes_on_and_its_failure_counts_as_discarded),
        EVERY_SITE_TEST(a_failed_job_waits_alone_and_is_kept_after_its_last_try),
        SITE_TEST(a_worker_that_fails_every_job_pauses),
        SITE_TEST(a_worker_takes_no_limit_of_its_own),
    };
    return RUN_TESTS(tests);
}
