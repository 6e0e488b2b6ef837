/* Keeping, listing, retrying and purging the events that a program could not handle. */
#include <string.h>

#include "tests/system/tries.h"

static tries *rejecting(site *s, int64_t first, int64_t last) {
    tries *t = tries_new(s, first, last);
    t->rejects = true;
    return t;
}

static void send_to_fridge(ncs_client *client, int64_t first, int64_t last) {
    ncs_supplier *supplier = open_supplier(client, "fridge", "probe", NULL);
    send_samples(supplier, first, last);
    assert_ok(ncs_supplier_close(&supplier));
}

static void a_rejected_event_outlasts_a_crash_and_is_handled_after_a_retry(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    tries *t = rejecting(s, 2, 2);
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.durable = "logger"));
    fridge_enrol(s, client, "other");
    send_to_fridge(client, 1, 3);
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    site_restart_service(s);

    json_t *letter = json_array_get(dead_letters(s, NULL, NULL), 0);
    assert_string_equal(report_text(letter, "consumer"), "logger");
    assert_string_equal(report_text(letter, "reason"), FAILURE_REASON);
    assert_string_equal(report_text(letter, "supplier"), "probe");
    assert_int_equal(strlen(report_text(letter, "supplier_id")), 32);
    assert_int_equal(report_integer(letter, "deliveries"), 1);
    assert_int_equal(report_integer(letter, "position"), t->noted[1].position);

    uint64_t count = 0;
    assert_ok(ncs_admin_retry_dead(site_client(s, NULL), "fridge", NULL, NULL, &count));
    assert_int_equal(count, 1);
    site_restart_service(s);
    assert_int_equal(dead_count(s), 0);
    assert_samples(fridge_collect(s, "logger"), 2, 2);
    assert_samples(fridge_collect(s, "other"), 1, 3);
    assert_int_equal(fridge_count(s, "logger", "delivered"), 3);
}

static void a_filter_chooses_among_them(site *s) {
    ncs_client *client = fridge_start(s, "Groups:\n  farm: {}\n");
    tries *t = rejecting(s, 1, 6);
    ncs_consumer *worker = tries_open(client, t, OPTIONS(.group = "farm"));
    send_to_fridge(client, 1, 7);
    drain_consumer(worker);
    assert_string_equal(dead_numbers(s, NULL, "$.number > 4"), "5 6");

    uint64_t count = 0;
    t->failing_tries = 0;
    assert_ok(ncs_admin_purge_dead(client, "fridge", "farm", "$.number < 3", &count));
    assert_int_equal(count, 2);
    assert_ok(ncs_admin_retry_dead(client, "fridge", "farm", "$.number == 4", &count));
    assert_int_equal(count, 1);
    drain_consumer(worker);
    assert_string_equal(tries_text(s, t), "1 2 3 4 5 6 7 4");
    assert_string_equal(dead_numbers(s, NULL, NULL), "3 5 6");
    assert_int_equal(report_integer(site_info(s, "fridge"), "discarded"), 2);
    assert_fails(ncs_admin_retry_dead(client, "fridge", "frm", NULL, NULL), NCS_NOT_FOUND,
                 "did you mean \"farm\"");
    assert_fails(ncs_admin_purge_dead(client, "fridge", NULL, "$.number <", NULL), NCS_INVALID, "");
}

static void a_retry_takes_each_once_though_they_die_again(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    tries *t = rejecting(s, 1, 5000);
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.durable = "logger"));
    send_to_fridge(client, 1, 5000);
    drain_consumer(consumer);
    uint64_t count = 0;
    assert_ok(ncs_admin_retry_dead(client, "fridge", NULL, NULL, &count));
    assert_int_equal(count, 5000);
    drain_consumer(consumer);
    assert_int_equal(t->count, 10000);
    assert_int_equal(dead_count(s), 5000);
}

static void they_hold_up_neither_the_channel_nor_the_end_of_a_run(site *s) {
    ncs_client *client =
        fridge_start(s, PERSISTENT_EVENTS "MaxQueueLength: 4\nGroups:\n  farm: {}\n");
    tries *t = rejecting(s, 1, 20);
    ncs_consumer *worker = tries_open(client, t, OPTIONS(.group = "farm"));
    send_to_fridge(client, 1, 21);
    assert_ok(ncs_run_stop(client, "fridge", PATIENCE_MS));
    assert_int_equal(dead_count(s), 20);

    /* On their way back they keep to the limit, and none is discarded. */
    t->failing_tries = 0;
    assert_ok(ncs_admin_retry_dead(client, "fridge", NULL, NULL, NULL));
    drain_consumer(worker);
    assert_int_equal(recorder_count(t->handled), 21);
    assert_int_equal(report_integer(site_info(s, "fridge"), "discarded"), 0);
}

static void a_lax_group_keeps_those_that_find_no_worker_after_a_retry(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS "Groups:\n  farm: {Lax: true}\n");
    tries *t = rejecting(s, 1, 3);
    ncs_consumer *worker = tries_open(client, t, OPTIONS(.group = "farm", .prefetch = 3));
    send_to_fridge(client, 1, 3);
    drain_consumer(worker);
    assert_ok(ncs_consumer_close(&worker));
    assert_ok(ncs_admin_retry_dead(client, "fridge", NULL, NULL, NULL));
    WAIT_UNTIL(report_integer(site_info(s, "fridge"), "pending") == 0);
    assert_string_equal(dead_numbers(s, NULL, NULL), "1 2 3");
    assert_int_equal(report_integer(site_info(s, "fridge"), "discarded"), 0);
}

static void check_many_in_little_memory(site *s, const char *yaml, bool restarts) {
    enum { MANY = 400000, MEMORY = 8 << 20 };
    site_configure(s, "fridge", yaml);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--memory", "8MiB"));
    ncs_client *client = site_client(s, NULL);
    tries *t = rejecting(s, 1, MANY);
    ncs_consumer *consumer = tries_open(client, t, OPTIONS(.durable = "logger"));
    send_to_fridge(client, 1, MANY);
    drain_consumer(consumer);
    if (restarts) site_restart_service(s);
    WAIT_UNTIL(dead_count(s) == MANY);
    WAIT_UNTIL(report_integer(site_info(s, "fridge"), "memory") < MEMORY / 8);
    assert_string_equal(dead_numbers(s, NULL, "$.number == 399999"), "399999");

    t->failing_tries = 0;
    assert_ok(ncs_admin_retry_dead(site_client(s, NULL), "fridge", NULL, NULL, NULL));
    drain_consumer(consumer);
    assert_samples(t->handled, 1, MANY);
    assert_int_equal(dead_count(s), 0);
}

static void many_are_kept_on_disk(site *s) {
    check_many_in_little_memory(s, PERSISTENT_EVENTS, true);
}

static void many_of_a_best_effort_channel_are_kept_on_disk(site *s) {
    check_many_in_little_memory(s, PERSISTENT_CONNECTIONS, false);
}

static void a_restart_counts_those_of_a_best_effort_channel_as_lost(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_CONNECTIONS);
    ncs_consumer *consumer = tries_open(client, rejecting(s, 1, 2), OPTIONS(.durable = "logger"));
    send_to_fridge(client, 1, 3);
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    site_restart_service(s);
    assert_int_equal(dead_count(s), 0);
    assert_int_equal(report_integer(json_object_get(site_info(s, "fridge"), "discards"), "restart"),
                     2);
}

static void a_kick_discards_them_and_a_purge_does_not(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    ncs_consumer *consumer = tries_open(client, rejecting(s, 1, 2), OPTIONS(.durable = "logger"));
    send_to_fridge(client, 1, 3);
    drain_consumer(consumer);
    assert_ok(ncs_admin_purge(client, "fridge", NULL));
    assert_int_equal(dead_count(s), 2);
    assert_ok(ncs_admin_kick(client, "fridge", "logger"));
    site_restart_service(s);
    assert_int_equal(dead_count(s), 0);
    assert_int_equal(report_integer(json_object_get(site_info(s, "fridge"), "discards"), "kicked"),
                     2);
    fridge_enrol(s, site_client(s, NULL), "logger");
    assert_string_equal(dead_numbers(s, NULL, NULL), "");
}

static ncs_status listen_to_alarms(site *s, int resubscribe, ncs_consumer **consumer) {
    ncs_consumer_options options = recorder_consumer_options(recorder_new(s), "logger");
    options.durable = "logger";
    options.resubscribe = resubscribe;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "fridge", &options, consumer));
    assert_ok(ncs_subscribe(*consumer, ALARM, record_event, options.user, NULL));
    return ncs_consumer_ready(*consumer);
}

static void a_program_that_drops_a_type_is_refused_and_the_backlog_is_kept(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "logger");
    send_to_fridge(client, 1, 3);
    ncs_consumer *consumer = NULL;
    assert_fails(listen_to_alarms(s, 0, &consumer), NCS_CONFLICT, "\"probe.Sample\"");
    send_to_fridge(client, 4, 5);
    assert_ok(ncs_consumer_close(&consumer));
    assert_samples(fridge_collect(s, "logger"), 1, 5);
}

static void a_program_that_means_to_drop_a_type_leaves_its_backlog_as_dead_letters(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "logger");
    send_to_fridge(client, 1, 3);
    ncs_consumer *consumer = NULL;
    assert_ok(listen_to_alarms(s, 1, &consumer));
    send_to_fridge(client, 4, 5);
    drain_consumer(consumer);
    assert_string_equal(dead_numbers(s, NULL, NULL), "1 2 3");
    assert_contains(report_text(json_array_get(dead_letters(s, NULL, NULL), 0), "reason"),
                    "no handler");
    assert_int_equal(fridge_count(s, "logger", "delivered"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_rejected_event_outlasts_a_crash_and_is_handled_after_a_retry),
        EVERY_SITE_TEST(a_filter_chooses_among_them),
        EVERY_SITE_TEST(a_retry_takes_each_once_though_they_die_again),
        SITE_TEST(they_hold_up_neither_the_channel_nor_the_end_of_a_run),
        SITE_TEST(a_lax_group_keeps_those_that_find_no_worker_after_a_retry),
        SITE_TEST(many_are_kept_on_disk),
        SITE_TEST(many_of_a_best_effort_channel_are_kept_on_disk),
        SITE_TEST(a_restart_counts_those_of_a_best_effort_channel_as_lost),
        SITE_TEST(a_kick_discards_them_and_a_purge_does_not),
        EVERY_SITE_TEST(a_program_that_drops_a_type_is_refused_and_the_backlog_is_kept),
        EVERY_SITE_TEST(a_program_that_means_to_drop_a_type_leaves_its_backlog_as_dead_letters),
    };
    return RUN_TESTS(tests);
}
