/* A group's jobs when its workers leave, and when they differ in what they subscribe to. */
#include <inttypes.h>

#include "tests/system/outcomes.h"

#define SHORT_GRACE ARGS("--grace", "200ms")

static int64_t group_count(site *s, const char *key) {
    return report_integer(channel_group(s), key);
}

static void dismiss(process *worker) {
    assert_int_equal(process_stop(worker), 0);
}

static void send_some_alarms(site *s, int count) {
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    send_alarms(supplier, count);
    assert_ok(ncs_supplier_close(&supplier));
}

static void assert_all_done(site *s, int64_t jobs) {
    WAIT_UNTIL(group_count(s, "pending") == 0);
    assert_int_equal(group_count(s, "events"), jobs);
    assert_int_equal(channel_count(s, "discarded"), 0);
}

/* With no workers */

static void keep_a_place(site *s, const char *yaml) {
    channel_start(s, yaml, SHORT_GRACE);
    dismiss(start_worker(s, "--as=first"));
    channel_send(s, 1, 5);
    outlast_grace(s);
    assert_int_equal(group_count(s, "pending"), 5);
    await_printed(s, start_worker(s, "--as=next"), "1-5");
    assert_all_done(s, 5);
}

static void a_group_keeps_its_place_on_a_persistent_channel(site *s) {
    keep_a_place(s, PERSISTENT_EVENTS);
}

static void a_group_keeps_its_place_where_only_connections_persist(site *s) {
    keep_a_place(s, PERSISTENT_CONNECTIONS);
}

static void a_group_keeps_its_place_through_a_restart(site *s) {
    channel_start(s, PERSISTENT_EVENTS, SHORT_GRACE);
    dismiss(start_worker(s, "--as=first"));
    channel_send(s, 1, 5);
    site_restart_service(s);
    outlast_grace(s);
    channel_send(s, 6, 7);
    await_printed(s, start_worker(s, "--as=next"), "1-7");
    assert_all_done(s, 7);
}

static void a_kick_removes_a_group_and_counts_its_jobs(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    dismiss(start_worker(s, "--as=first"));
    channel_send(s, 1, 5);
    assert_string_equal(run_ncs(s, 0, "kick", "c", "g").out, "kicked g on c\n");
    site_restart_service(s);
    assert_null(channel_group(s));
    assert_int_equal(channel_discards(s, "kicked"), 5);
    assert_true(report_flag(channel_lost(s, "g"), "group"));
    assert_int_equal(report_integer(channel_lost(s, "g"), "events"), 5);

    channel_send(s, 6, 6);
    process *next = start_worker(s, "--as=next");
    channel_send(s, 7, 8);
    await_printed(s, next, "7-8");
}

static void a_kicked_group_that_the_settings_name_starts_afresh(site *s) {
    channel_start(s, "Groups:\n  g: {}\n", NULL);
    process *first = start_worker(s, "--as=first");
    run_ncs(s, 0, "suspend", "c", "first");
    channel_send(s, 1, 5);
    run_ncs(s, 0, "kick", "c", "g");
    assert_int_equal(process_wait(first), 1);
    assert_contains(process_err(first), "kicked");
    channel_send(s, 6, 7);
    await_printed(s, start_worker(s, "--as=next"), "6-7");
    assert_int_equal(channel_count(s, "discarded"), 5);
}

static void let_five_jobs_lapse(site *s) {
    channel_start(s, BEST_EFFORT, SHORT_GRACE);
    process *first = start_worker(s, "--as=first");
    run_ncs(s, 0, "suspend", "c", "first");
    channel_send(s, 1, 5);
    dismiss(first);
    WAIT_UNTIL(!channel_group(s));
}

static void a_lapse_is_counted_and_told_to_the_next_worker_alone(site *s) {
    let_five_jobs_lapse(s);
    assert_int_equal(channel_discards(s, "lapsed"), 5);
    assert_string_equal(report_text(channel_lost(s, "g"), "reason"), "lapsed");
    assert_int_equal(report_integer(channel_lost(s, "g"), "events"), 5);
    process_await_err(s->service, "discarded 5 pending events, with the reason \"lapsed\"");

    process *next = start_worker(s, "--as=next", "--count=1");
    process_await_err(next, TOLD_LAPSED);
    process *third = start_worker(s, "--as=third", "--count=1");
    channel_send(s, 6, 7);
    assert_int_equal(process_wait(next), 0);
    assert_int_equal(process_wait(third), 0);
    assert_int_equal(told_count(s, next, TOLD_LAPSED), 5);
    assert_string_equal(process_err(third), "ready\n");
    assert_int_equal(channel_count(s, "discarded"), 5);
    assert_int_equal(channel_count(s, "gaps"), 0);
}

static void what_came_after_a_lapse_is_told_as_a_gap(site *s) {
    let_five_jobs_lapse(s);
    channel_send(s, 6, 7);
    process *next = start_worker(s, "--as=next");
    process_await_err(next, "there is a gap in channel \"c\": group \"g\" lapsed at ");
    WAIT_UNTIL(told_count(s, next, TOLD_LAPSED) == 5);
    assert_int_equal(channel_count(s, "gaps"), 1);
}

/* Workers that differ */

static void each_job_goes_to_a_worker_of_its_type(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    process *samples = start_worker(s, "Sample"), *alarms = start_worker(s, "Alarm");
    channel_send(s, 1, 10);
    send_some_alarms(s, 3);
    await_printed(s, samples, "1-10");
    assert_all_done(s, 13);
    assert_int_equal(count_text(process_out(alarms), "\"probe.Alarm\""), 3);
}

static void each_job_goes_to_a_worker_whose_filter_it_passes(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    process *low = start_worker(s, "--filter=$number <= 4");
    process *high = start_worker(s, "--filter=$number > 6");
    channel_send(s, 1, 10);
    await_printed(s, low, "1-4");
    await_printed(s, high, "7-10");
    assert_all_done(s, 8);
}

static void a_newcomers_tighter_limit_costs_no_job(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    dismiss(start_worker(s, "--as=roomy"));
    channel_send(s, 1, 10);
    process *tight = start_worker(s, "--as=tight", "--max-events=2");
    await_printed(s, tight, "1-10");
    process_freeze(tight);
    channel_send(s, 11, 20);
    site_restart_service(s);
    channel_send(s, 21, 30);
    process_thaw(tight);
    WAIT_UNTIL(strstr(process_out(tight), "\"number\":\"30\""));
    assert_string_equal(printed_numbers(s, tight), "1-30");
    assert_int_equal(channel_count(s, "discarded"), 0);
}

static void jobs_wait_for_their_kind_of_worker_and_hold_up_no_others(site *s) {
    channel_start(s, PERSISTENT_EVENTS, SHORT_GRACE);
    dismiss(start_worker(s, "Alarm"));
    process *samples = start_worker(s, "Sample");
    send_some_alarms(s, 3);
    channel_send(s, 1, 10);
    await_printed(s, samples, "1-10");
    outlast_grace(s);
    WAIT_UNTIL(group_count(s, "pending") == 3);
    assert_int_equal(json_array_size(printed_events(s, start_worker(s, "Alarm", "--count=3"))), 3);
    assert_all_done(s, 13);
}

static void differing_subscriptions_outlast_a_restart(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    dismiss(start_worker(s, "Sample", "--filter=$number <= 4"));
    dismiss(start_worker(s, "Sample", "--filter=$number > 6"));
    dismiss(start_worker(s, "Alarm"));
    channel_send(s, 1, 8);
    site_restart_service(s);
    channel_send(s, 9, 10);
    send_some_alarms(s, 2);
    assert_int_equal(group_count(s, "pending"), 10);

    process *high = start_worker(s, "Sample", "--filter=$number > 6");
    await_printed(s, high, "7-10");
    dismiss(high);
    assert_int_equal(process_stop(s->service), 0);
    site_restart_service(s);
    assert_int_equal(group_count(s, "pending"), 6);
    assert_int_equal(json_array_size(printed_events(s, start_worker(s, "Alarm", "--count=2"))), 2);
    await_printed(s, start_worker(s, "Sample", "--filter=$number <= 4"), "1-4");
    assert_all_done(s, 10);
}

static void an_upgrade_that_widens_needs_no_step(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    process *old = start_worker(s, "Sample", "--as=old", "--filter=$number > 2");
    channel_send(s, 1, 4);
    await_printed(s, old, "3-4");
    run_ncs(s, 0, "suspend", "c", "old");
    channel_send(s, 5, 8);
    process *new = start_worker(s, "Sample", "Alarm", "--as=new");
    dismiss(old);
    channel_send(s, 1, 2);
    await_printed(s, new, "5-8 1-2");
    assert_all_done(s, 8);
    assert_int_equal(report_length(channel_group(s), "absent"), 0);
    dismiss(new);
    site_restart_service(s);
    assert_int_equal(report_length(channel_group(s), "absent"), 1);
}

/* Leaves three alarms that only the old worker wanted. */
static process *upgrade_to_fewer_types(site *s) {
    process *old = start_worker(s, "Sample", "Alarm", "--as=old");
    run_ncs(s, 0, "suspend", "c", "old");
    send_some_alarms(s, 3);
    channel_send(s, 1, 2);
    process *new = start_worker(s, "Sample", "--as=new");
    await_printed(s, new, "1-2");
    dismiss(old);
    return new;
}

static void after_an_upgrade_that_narrows_a_kick_removes_the_old_subscriptions(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    process *new = upgrade_to_fewer_types(s);
    json_t *absent = json_object_get(channel_group(s), "absent");
    assert_int_equal(json_array_size(absent), 1);
    const char *id = site_format(s, "%" PRId64, report_integer(json_array_get(absent, 0), "id"));
    const char *table = strstr(squeezed(s, run_ncs(s, 0, "info", "c").out), "NO WORKER IN GROUP");
    assert_contains(table, site_format(s, "\n %s g ", id));

    run_ncs(s, 0, "kick", "c", id);
    WAIT_UNTIL(channel_discards(s, "kicked") == 3);
    site_restart_service(s);
    send_some_alarms(s, 2);
    channel_send(s, 3, 4);
    await_printed(s, new, "1-4");
    WAIT_UNTIL(group_count(s, "pending") == 0);
    assert_int_equal(channel_discards(s, "kicked"), 3);
    assert_int_equal(channel_count(s, "discarded"), 3);
    assert_int_equal(report_length(channel_group(s), "absent"), 0);
}

static void on_a_best_effort_channel_the_old_subscriptions_lapse(site *s) {
    channel_start(s, BEST_EFFORT, SHORT_GRACE);
    process *new = upgrade_to_fewer_types(s);
    WAIT_UNTIL(told_count(s, new, TOLD_LAPSED) == 3);
    assert_int_equal(channel_discards(s, "lapsed"), 3);
    assert_int_equal(group_count(s, "pending"), 0);
    assert_int_equal(report_length(channel_group(s), "absent"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_group_keeps_its_place_on_a_persistent_channel),
        SITE_TEST(a_group_keeps_its_place_where_only_connections_persist),
        SITE_TEST(a_group_keeps_its_place_through_a_restart),
        SITE_TEST(a_kick_removes_a_group_and_counts_its_jobs),
        SITE_TEST(a_kicked_group_that_the_settings_name_starts_afresh),
        SITE_TEST(a_lapse_is_counted_and_told_to_the_next_worker_alone),
        SITE_TEST(what_came_after_a_lapse_is_told_as_a_gap),
        SITE_TEST(each_job_goes_to_a_worker_of_its_type),
        SITE_TEST(each_job_goes_to_a_worker_whose_filter_it_passes),
        SITE_TEST(a_newcomers_tighter_limit_costs_no_job),
        SITE_TEST(jobs_wait_for_their_kind_of_worker_and_hold_up_no_others),
        SITE_TEST(differing_subscriptions_outlast_a_restart),
        SITE_TEST(an_upgrade_that_widens_needs_no_step),
        SITE_TEST(after_an_upgrade_that_narrows_a_kick_removes_the_old_subscriptions),
        SITE_TEST(on_a_best_effort_channel_the_old_subscriptions_lapse),
    };
    return RUN_TESTS(tests);
}
