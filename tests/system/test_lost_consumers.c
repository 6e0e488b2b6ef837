/* What a channel counts, lists and logs when a consumer goes with events pending. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/system/http.h"
#include "tests/system/keys.h"
#include "tests/system/outcomes.h"

static void await_metric(site *s, process *browser, const char *name, const char *reason,
                         int64_t value) {
    const char *label = reason ? site_format(s, ",reason=\"%s\"", reason) : "";
    const char *line =
        site_format(s, "\nncs_channel_%s_total{service=\"default\",channel=\"c\"%s} %" PRId64 "\n",
                    name, label, value);
    WAIT_UNTIL(strstr(http_get(s, http_url(s, browser, "metrics")).body, line));
}

static json_t *printed_info(site *s) {
    return site_parse(s, run_ncs(s, 0, "info", "c", "--json").out);
}

/* "gui" is the only consumer that the channel has lost, in the JSON and in the table. */
static void assert_listed(site *s, pid_t pid, const char *reason, const char *events) {
    json_t *list = json_object_get(printed_info(s), "lost_consumers");
    assert_int_equal(json_array_size(list), 1);
    json_t *lost = json_array_get(list, 0);
    assert_string_equal(report_text(lost, "name"), "gui");
    assert_int_equal(report_integer(lost, "pid"), pid);
    assert_string_equal(report_text(lost, "reason"), reason);
    assert_false(report_flag(lost, "group"));
    assert_true(strcmp(report_text(lost, "time"), report_text(site_info(s, "c"), "created")) >= 0);
    const char *table = squeezed(s, run_ncs(s, 0, "info", "c").out);
    assert_contains(table, "ID LOST HOST PID WHEN REASON EVENTS\n");
    assert_contains(table, site_format(s, " gui %s %d %s %s %s\n", report_text(lost, "host"),
                                       (int)pid, report_text(lost, "time"), reason, events));
}

static void assert_hundred_lost(site *s, pid_t pid, const char *reason) {
    WAIT_UNTIL(channel_lost(s, "gui"));
    json_t *info = printed_info(s);
    assert_int_equal(report_integer(info, "pending"), 0);
    assert_int_equal(report_integer(info, "delivered"), 0);
    assert_int_equal(report_integer(info, "discarded"), 100);
    assert_int_equal(report_integer(json_object_get(info, "discards"), reason), 100);
    assert_int_equal(report_integer(channel_lost(s, "gui"), "events"), 100);
    assert_listed(s, pid, reason, "100");
    assert_contains(squeezed(s, run_ncs(s, 0, "info", "c").out),
                    site_format(s, "\nDiscarded 100\nReasons %s 100\nGaps 0\n", reason));
    process_await_err(
        s->service, site_format(s, "discarded 100 pending events, with the reason \"%s\"", reason));
    assert_contains(process_err(s->service), "removed consumer \"gui\"");

    process *browser = site_start_browser(s, NULL);
    await_metric(s, browser, "discarded_events", NULL, 100);
    await_metric(s, browser, "discarded_events_by_reason", reason, 100);
}

static process *suspended_with_a_hundred(site *s, process *reader) {
    run_ncs(s, 0, "suspend", "c", "gui");
    channel_send(s, 1, 100);
    assert_int_equal(channel_count(s, "pending"), 100);
    return reader;
}

static void a_killed_consumers_backlog_counts_as_lapsed(site *s) {
    channel_start(s, BEST_EFFORT, ARGS("--grace", "200ms"));
    process *reader = start_reader(s, "--as=gui");
    pid_t pid = process_pid(reader);
    process_freeze(reader);
    channel_send(s, 1, 100);
    process_kill(reader);
    assert_hundred_lost(s, pid, "lapsed");
}

static void a_silent_consumers_backlog_counts_as_a_timeout(site *s) {
    channel_start(s, BEST_EFFORT, ARGS("--client-timeout", "1s"));
    process *reader = suspended_with_a_hundred(s, start_reader(s, "--as=gui"));
    process_freeze(reader);
    assert_hundred_lost(s, process_pid(reader), "timeout");
    process_thaw(reader);
    process_await_err(reader, "gap in channel \"c\"");
    assert_int_equal(channel_count(s, "discarded"), 100);
}

static void what_a_frozen_consumer_still_handles_is_taken_off_the_count(site *s) {
    channel_start(s, BEST_EFFORT, ARGS("--client-timeout", "2s"));
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    process *reader = start_reader(s, "--as=gui", "--prefetch=10");
    process_freeze(reader);
    send_samples(supplier, 1, 100);
    WAIT_UNTIL(channel_discards(s, "timeout") == 100);
    process_thaw(reader);
    process_await_err(reader, "gap in channel \"c\"");
    assert_string_equal(printed_numbers(s, reader), "1-10");
    assert_int_equal(channel_count(s, "delivered"), 10);
    assert_int_equal(channel_discards(s, "timeout"), 90);
    assert_int_equal(report_integer(channel_lost(s, "gui"), "events"), 90);
}

static void a_kicked_consumers_backlog_counts_as_kicked(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    process *reader = suspended_with_a_hundred(s, start_reader(s, "--as=gui"));
    run_ncs(s, 0, "kick", "c", "gui");
    assert_hundred_lost(s, process_pid(reader), "kicked");
    assert_int_equal(process_wait(reader), 1);
}

static void the_backlog_of_a_revoked_key_counts_as_denied(site *s) {
    const char *every_right = "Publish: c, Subscribe: c, Admin: c";
    GRANT(s, "operator", every_right, "gui", "Subscribe: c");
    keys_start_site(s);
    process *reader = start_reader(s, "--as=gui", KEY_FLAGS(s, "gui"));
    setenv("NCS_KEY", key_secret_file(s, "operator"), 1);
    setenv("NCS_SERVER_KEY", key_public_file(s, "naming"), 1);
    suspended_with_a_hundred(s, reader);
    GRANT(s, "operator", every_right);
    keys_reload(s->service);
    assert_hundred_lost(s, process_pid(reader), "denied");
    assert_int_equal(process_wait(reader), 1);
}

static void what_a_consumer_gives_up_by_closing_fires_no_alert(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    assert_int_equal(process_stop(suspended_with_a_hundred(s, start_reader(s, "--as=gui"))), 0);
    WAIT_UNTIL(channel_discards(s, "closed") == 100);
    assert_int_equal(channel_count(s, "discarded"), 0);
    assert_null(channel_lost(s, "gui"));
    assert_null(strstr(process_err(s->service), "warning"));
    process *browser = site_start_browser(s, NULL);
    await_metric(s, browser, "discarded_events_by_reason", "closed", 100);
    await_metric(s, browser, "discarded_events", NULL, 0);
    await_metric(s, browser, "gaps", NULL, 0);
}

static void assert_restart_leaves_a_gap(site *s, process *reader) {
    site_restart_service(s);
    process_await_err(reader, "gap in channel \"c\"");
    assert_int_equal(channel_count(s, "gaps"), 1);
    assert_true(json_is_null(json_object_get(channel_lost(s, "gui"), "events")));
    assert_string_equal(report_text(channel_lost(s, "gui"), "reason"), "restart");
    assert_contains(squeezed(s, run_ncs(s, 0, "info", "c").out), " restart unknown\n");
    process_await_err(s->service, "may have a gap in channel \"c\"");
    await_metric(s, site_start_browser(s, NULL), "gaps", NULL, 1);
}

static void a_restart_of_a_best_effort_channel_is_a_gap_of_unknown_size(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    process *reader = suspended_with_a_hundred(s, start_reader(s, "--as=gui"));
    assert_restart_leaves_a_gap(s, reader);
    assert_listed(s, process_pid(reader), "restart", "unknown");
}

static void so_it_is_for_a_durable_consumer_where_only_connections_persist(site *s) {
    channel_start(s, PERSISTENT_CONNECTIONS, NULL);
    assert_restart_leaves_a_gap(s, suspended_with_a_hundred(s, start_reader(s, "--durable=gui")));
}

static void an_absent_consumers_backlog_that_a_restart_takes_is_counted(site *s) {
    channel_start(s, PERSISTENT_CONNECTIONS, NULL);
    assert_int_equal(process_stop(start_reader(s, "--durable=gui")), 0);
    channel_send(s, 1, 100);
    /* Its answer waits for a write, which has the consumer's record too. */
    run_ncs(s, 0, "suspend", "c", "gui");
    run_ncs(s, 0, "resume", "c", "gui");
    site_restart_service(s);
    assert_int_equal(channel_count(s, "pending"), 0);
    assert_int_equal(channel_discards(s, "restart"), 100);
    assert_int_equal(channel_count(s, "discarded"), 100);
    assert_string_equal(report_text(channel_lost(s, "gui"), "reason"), "restart");
    process_await_err(start_reader(s, "--durable=gui"), "gap in channel \"c\"");
    assert_int_equal(report_length(site_info(s, "c"), "lost_consumers"), 1);
}

static void a_restart_of_a_persistent_channel_keeps_the_list_and_adds_no_gap(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    suspended_with_a_hundred(s, start_reader(s, "--as=gui"));
    process *other = start_reader(s, "--as=other");
    run_ncs(s, 0, "kick", "c", "gui");
    json_t *before = json_object_get(site_info(s, "c"), "lost_consumers");
    site_restart_service(s);
    channel_send(s, 101, 101);
    await_printed(s, other, "101");
    assert_true(json_equal(json_object_get(site_info(s, "c"), "lost_consumers"), before));
    assert_int_equal(channel_discards(s, "kicked"), 100);
    assert_int_equal(channel_count(s, "gaps"), 0);
}

static void the_list_holds_the_last_thirty_two(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *supplier = open_supplier(client, "c", NULL, NULL);
    for (int i = 1; i <= 40; i++) {
        const char *name = site_format(s, "gui%d", i);
        assert_ok(ncs_consumer_suspend(open_listener(client, "c", name, recorder_new(s))));
        send_samples(supplier, i, i);
        assert_ok(ncs_admin_kick(client, "c", name));
    }
    json_t *list = json_object_get(site_info(s, "c"), "lost_consumers");
    assert_int_equal(json_array_size(list), 32);
    assert_string_equal(report_text(json_array_get(list, 0), "name"), "gui9");
    assert_string_equal(report_text(json_array_get(list, 31), "name"), "gui40");
    assert_int_equal(channel_discards(s, "kicked"), 40);
}

static void end_on_the_newest(site *s, const char *yaml, const char *flag) {
    channel_start(s, yaml, NULL);
    process *reader = start_reader(s, flag);
    process_freeze(reader);
    for (int number = 0; number <= 3; number++) channel_send(s, number, number);
    process_thaw(reader);
    await_printed(s, reader, "0 3");
    WAIT_UNTIL(told_count(s, reader, TOLD_LIMIT) == 2);
    assert_int_equal(channel_discards(s, "limit"), 2);
}

static void a_frozen_consumer_with_a_limit_of_one_ends_on_the_newest(site *s) {
    end_on_the_newest(s, BEST_EFFORT, "--max-events=1");
}

static void so_it_does_under_a_persistent_channels_own_limit(site *s) {
    end_on_the_newest(s, PERSISTENT_EVENTS "MaxEventsPerConsumer: 1\n", "--durable=gui");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_killed_consumers_backlog_counts_as_lapsed),
        SITE_TEST(a_silent_consumers_backlog_counts_as_a_timeout),
        SITE_TEST(what_a_frozen_consumer_still_handles_is_taken_off_the_count),
        SITE_TEST(a_kicked_consumers_backlog_counts_as_kicked),
        SITE_TEST(the_backlog_of_a_revoked_key_counts_as_denied),
        SITE_TEST(what_a_consumer_gives_up_by_closing_fires_no_alert),
        SITE_TEST(a_restart_of_a_best_effort_channel_is_a_gap_of_unknown_size),
        SITE_TEST(so_it_is_for_a_durable_consumer_where_only_connections_persist),
        SITE_TEST(an_absent_consumers_backlog_that_a_restart_takes_is_counted),
        SITE_TEST(a_restart_of_a_persistent_channel_keeps_the_list_and_adds_no_gap),
        SITE_TEST(the_list_holds_the_last_thirty_two),
        SITE_TEST(a_frozen_consumer_with_a_limit_of_one_ends_on_the_newest),
        SITE_TEST(so_it_does_under_a_persistent_channels_own_limit),
    };
    return RUN_TESTS(tests);
}
