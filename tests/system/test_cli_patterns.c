/* ncs with a pattern or a list in place of a channel. */
#include "tests/system/cli.h"

static void each_line_names_its_channel(site *s) {
    site_start(s);
    process *sub = start_sub(s, "ANT_*,weather", "--count=2", "--filter=$n > 1");
    assert_string_equal(process_err(sub),
                        "ncs sub: created channel \"weather\"\n"
                        "ncs sub: note: no channel matches \"ANT_*\" yet\nready\n");
    run_ncs(s, 0, "pub", "mount", "T", "{}", "--data=n=2");
    run_ncs(s, 0, "pub", "ANT_1", "T", "{}", "--data=n=1");
    run_ncs(s, 0, "pub", "ANT_2", "T", "{}", "--data=n=2", "--as=dish");
    run_ncs(s, 0, "pub", "weather", "T", "{}", "--data=n=3", "--as=mast");
    assert_int_equal(process_wait(sub), 0);
    assert_contains(process_out(sub), "Z ANT_2 dish T #1 data(n=2) {}\n");
    assert_contains(process_out(sub), "Z weather mast T #1 data(n=3) {}\n");
}

static void it_outlasts_a_channel_but_not_a_whole_list(site *s) {
    site_start(s);
    process *sub = start_sub(s, "a,b");
    run_ncs(s, 0, "destroy", "a");
    process_await_err(sub, "warning: left channel \"a\"");
    run_ncs(s, 0, "pub", "b", "T", "{}");
    process_await_out(sub, " b ncs T #1");
    run_ncs(s, 0, "destroy", "b");
    assert_int_equal(process_wait(sub), 1);
}

static void an_outage_is_told_once_for_a_pattern(site *s) {
    site_start(s);
    process *sub = start_sub(s, "ANT_*");
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *first = open_supplier(client, "ANT_1", NULL, NULL);
    send_samples(first, 1, 1);
    send_samples(open_supplier(client, "ANT_2", NULL, NULL), 1, 1);
    WAIT_UNTIL(count_text(process_out(sub), "\n") == 2);
    site_restart_service(s);
    process_await_err(sub, "reconnected to channel \"ANT_*\"");
    send_samples(first, 2, 2);
    process_await_out(sub, "#2");
    assert_int_equal(count_text(process_err(sub), "reconnecting"), 1);
}

static void a_durable_pattern_counts_exactly_across_channels(site *s) {
    site_configure(s, "antennas", "Channels: ANT_*\nEventReliability: Persistent\nRetention: 1h\n");
    site_start(s);
    assert_int_equal(process_stop(start_sub(s, "ANT_*", "--durable=log")), 0);
    ncs_client *client = site_client(s, NULL);
    for (int i = 0; i < 3; i++)
        send_samples(open_supplier(client, site_format(s, "ANT_%d", i), NULL, NULL), 1, 300);
    const char *first = run_ncs(s, 0, "sub", "ANT_*", "--durable=log", "--count=700", "--json").out;
    const char *second =
        run_ncs(s, 0, "sub", "ANT_*", "--durable=log", "--count=200", "--exec=cat").out;
    const char *both = site_format(s, "%s%s", first, second);
    assert_int_equal(count_text(first, "\n"), 700);
    for (int count = 1; count <= 300; count++)
        assert_int_equal(count_text(both, site_format(s, "\"count\":%d,", count)), 3);
    const char *replay = run_ncs(s, 0, "sub", "ANT_*", "--from=start", "--count=900").out;
    assert_int_equal(count_text(replay, "Z ANT_2 "), 300);
}

static void a_space_in_place_of_a_comma_draws_a_note(site *s) {
    site_start(s);
    run_ncs(s, 0, "pub", "ANT_1", "T", "{}");
    run_ncs(s, 0, "pub", "weather", "T", "{}");
    assert_contains(process_err(start_sub(s, "ANT_*", "weather")), "ncs sub 'ANT_*,weather'\n");
    assert_contains(process_err(start_sub(s, "ANT_*", "w*")), "ncs sub 'ANT_*,w*'\n");
    assert_string_equal(process_err(start_sub(s, "ANT_*", "Weather", "ANT_*", "*")), "ready\n");
}

static void a_refusal_is_told_once(site *s) {
    site_start(s);
    assert_int_equal(process_stop(start_sub(s, "ANT_*", "--durable=log")), 0);
    const char *told = run_ncs(s, 1, "sub", "ANT_*", "--durable=log", "--latest").err;
    assert_int_equal(count_text(told, "takes every event"), 1);
}

static void an_absent_durable_pattern_is_listed_released_and_kicked(site *s) {
    site_configure(s, "weather", "EventReliability: Persistent\n");
    site_start(s);
    assert_refused(s, 0, "no consumer has a pattern", "ls", "--patterns");
    process *display = start_sub(s, "*", "--as=display");
    assert_int_equal(process_stop(start_sub(s, "ANT_*,weather", "--durable=log")), 0);
    json_t *rows = json_lines(s, run_ncs(s, 0, "ls", "--patterns", "--json").out);
    assert_true(report_flag(report_find(rows, "name", "display"), "connected"));
    assert_string_equal(report_text(report_find(rows, "name", "log"), "service"), "default");
    const char *table = squeezed(s, run_ncs(s, 0, "ls", "--patterns").out);
    assert_contains(table, "\n* display default ");
    assert_contains(table, " log away\n");
    assert_contains(squeezed(s, run_ncs(s, 0, "top", "--once").out),
                    "\nANT_*,weather log default ");

    run_ncs(s, 0, "release", "ANT_*,weather", "log");
    assert_string_equal(run_ncs(s, 0, "kick", "ANT_*,weather", "log").out,
                        "kicked log on weather\nkicked log on ANT_*,weather\n");
    assert_null(site_consumer_info(s, "weather", "log"));
    assert_refused(s, 1, "log", "kick", "ANT_*,weather", "log");
    run_ncs(s, 0, "kick", "*", "display");
    assert_int_equal(process_wait(display), 1);
    assert_refused(s, 0, "no consumer has a pattern", "ls", "--patterns");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(each_line_names_its_channel),
        SITE_TEST(it_outlasts_a_channel_but_not_a_whole_list),
        SITE_TEST(an_outage_is_told_once_for_a_pattern),
        SITE_TEST(a_durable_pattern_counts_exactly_across_channels),
        SITE_TEST(a_space_in_place_of_a_comma_draws_a_note),
        SITE_TEST(a_refusal_is_told_once),
        SITE_TEST(an_absent_durable_pattern_is_listed_released_and_kicked),
    };
    return RUN_TESTS(tests);
}
