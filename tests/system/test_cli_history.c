/* ncs history, and what ncs info says of the events that a channel retains. */
#include "tests/system/cli.h"
#include "tests/system/keys.h"
#include "tests/system/shim/clock.h"

#include <stdlib.h>
#include <time.h>

#define RETAINS "EventReliability: Persistent\nRetention: 1h\n"

/* The answer's events, as in "a1 b2". */
#define history(s, status, ...)                                                                    \
    summary((s), run_ncs(s, status, "history", "--json", __VA_ARGS__).out)

static const char *summary(site *s, const char *lines) {
    const char *text = "";
    size_t index = 0;
    json_t *events = json_lines(s, lines), *event = NULL;
    json_array_foreach (events, index, event)
        text = site_format(s, "%s%s%s%s", text, index ? " " : "", report_text(event, "channel"),
                           report_text(json_object_get(event, "body"), "number"));
    return text;
}

static const char *accepted(site *s, const char *channels, size_t index) {
    json_t *events = json_lines(s, run_ncs(s, 0, "history", channels, "--json").out);
    return report_text(json_array_get(events, index), "accepted");
}

static ncs_supplier *start_retaining(site *s) {
    site_configure(s, "a", RETAINS);
    site_start(s);
    return open_supplier(site_client(s, NULL), "a", "probe", NULL);
}

static void channels_on_two_services_are_merged_by_time(site *s) {
    site_write(s, "cdb/services.yaml", "Channels:\n  b: other\n");
    site_configure(s, "b", RETAINS);
    ncs_supplier *a = start_retaining(s);
    process *other = site_start_service(s, ARGS("--name", "other"));
    ncs_supplier *b = open_supplier(site_client(s, NULL), "b", NULL, NULL);
    for (int number = 1; number <= 6; number++) send_samples(number % 2 ? a : b, number, number);

    assert_string_equal(history(s, 0, "a", "b"), "a1 b2 a3 b4 a5 b6");
    assert_string_equal(history(s, 0, "*", "--last", "3"), "b4 a5 b6");
    assert_string_equal(history(s, 0, "b,a", "--filter", "$number > 4"), "a5 b6");
    const char *from = accepted(s, "a,b", 1), *until = accepted(s, "a,b", 4);
    assert_string_equal(history(s, 0, "a", "b", "--from", from, "--until", until), "b2 a3 b4");
    assert_string_equal(history(s, 0, "a", "--domain", "other"), "");
    assert_refused(s, 0, "channel \"a\" retains events from 2", "history", "a", "--until", "-1h");
    assert_contains(run_ncs(s, 0, "history", "a", "b").out,
                    site_format(s, "\n%.23sZ a probe probe.Sample #3 {", until));

    process_kill(other);
    assert_refused(s, 1, "\"other\"", "history", "a", "b");
    outcome part = run_ncs(s, 3, "history", "*", "--json");
    assert_string_equal(summary(s, part.out), "a1 a3 a5");
    assert_contains(part.err, "warning: ");
}

static void a_type_may_be_a_short_name(site *s) {
    ncs_supplier *a = start_retaining(s);
    send_samples(a, 1, 2);
    send_alarms(a, 1);
    for (const char *const *type = ARGS("Sample", "probe.Sample", "Sam*", "*ple"); *type; type++)
        assert_string_equal(history(s, 0, "a*", "--type", *type, "--last", "1"), "a2");
    assert_refused(s, 0, "no type that matches \"Smaple\"", "history", "a", "--type", "Smaple");
    const char *bare = site_write(s, "bare.proto", "syntax = \"proto3\"; message Sample {}");
    run_ncs(s, 0, "pub", "a", "Sample", "{}", "--proto", bare);
    outcome both = run_ncs(s, 0, "history", "a", "--type", "Sample");
    assert_int_equal(count_text(both.out, "\n"), 1);
    assert_contains(both.err, "leaves out \"probe.Sample\"");
}

static void what_the_answer_lacks_is_said_and_sets_the_status(site *s) {
    site_configure(s, "brief", "EventReliability: Persistent\nRetention: 100ms\n");
    site_configure(s, "plain", "KeepLast: true\n");
    send_samples(start_retaining(s), 1, 1);
    ncs_client *client = site_client(s, NULL);
    send_samples(open_supplier(client, "plain", NULL, NULL), 2, 3);
    send_samples(open_supplier(client, "brief", NULL, NULL), 4, 4);

    outcome part = run_ncs(s, 3, "history", "a", "plain", "--json");
    assert_string_equal(summary(s, part.out), "a1");
    assert_contains(part.err, "\"plain\"");
    assert_refused(s, 1, "\"plain\"", "history", "plain");
    assert_string_equal(history(s, 0, "plain", "--kept"), "plain3");
    assert_refused(s, 1, "\"absent\"", "history", "a", "absent");
    assert_refused(s, 1, "z*", "history", "z*");
    WAIT_UNTIL(strstr(run_ncs(s, 0, "info", "brief").out, "Retained    no events\n"));
    assert_refused(s, 3, "\"brief\"", "history", "brief", "--from", "-1h");
}

static void a_filter_that_fails_and_matches_nothing_exits_with_3(site *s) {
    ncs_supplier *a = start_retaining(s);
    send_samples(a, 1, 2);
    assert_string_equal(history(s, 0, "a", "--filter=$number > 2"), "");
    assert_refused(s, 3, "matched nothing", "history", "a", "--filter=$number > 'x'");
    assert_refused(s, 3, "matched nothing", "history", "a", "--filter=$nubmer > 1", "--last=1");
    assert_refused(s, 3, "matched nothing", "record", "a", "--filter=$number > 'x'", "--until=now",
                   "-o", site_format(s, "%s/none.mcap", s->folder));

    run_ncs(s, 0, "pub", "a", "Door", "{}");
    outcome mixed = run_ncs(s, 0, "history", "a", "--filter=$number > 1", "--json");
    assert_string_equal(summary(s, mixed.out), "a2");
    assert_contains(mixed.err, "warning: the filter failed");
    run_ncs(s, 0, "record", "a", "--filter=$number > 1", "--until=now", "-o",
            site_format(s, "%s/some.mcap", s->folder));
    assert_string_equal(history(s, 3, "a", "--filter=$number > 2"), "");
    assert_string_equal(history(s, 0, "a", "--filter=$nubmer > 0", "--filter=$number == 2"), "a2");
    const char *wide = site_format(s, "--filter=$number %5000s 2", "==");
    assert_string_equal(history(s, 0, "a", wide), "a2");
    assert_refused(s, 1, "8192 bytes of text in all", "history", "a", wide, wide);
    assert_string_equal(history(s, 0, "a", "--filter=exist $number and $number > 2"), "");
    assert_string_equal(history(s, 0, "a", "--filter=$number > 2", "--type=Sample"), "");
}

static void a_timestamp_is_compared_by_its_seconds(site *s) {
    start_retaining(s);
    const char *proto =
        site_write(s, "taken.proto",
                   "syntax = \"proto3\"; import \"google/protobuf/timestamp.proto\";"
                   "message M { int64 number = 1; google.protobuf.Timestamp taken = 2; }");
    feed_ncs(s, 0,
             "{\"number\": 1, \"taken\": \"2026-12-25T02:59:59Z\"}\n"
             "{\"number\": 2, \"taken\": \"2026-12-25T03:00:00Z\"}\n",
             "pub", "a", "M", "--proto", proto);
    assert_string_equal(history(s, 3, "a", "--filter=$taken >= '2026-12-25T03:00:00Z'"), "");
    assert_string_equal(history(s, 0, "a", "--filter=$taken.seconds >= 1798167600"), "a2");
}

static void until_with_a_plus_counts_from_the_start(site *s) {
    ncs_supplier *a = start_retaining(s);
    for (int number = 1; number <= 3; number++) send_samples(a, number, number);
    const char *from = accepted(s, "a", 1);
    assert_string_equal(history(s, 0, "a", "--from", from, "--until=+1ns"), "a2");
    assert_refused(s, 0, "wrote 1 event ", "record", "a", "--from", from, "--until=+1ns", "-o",
                   site_format(s, "%s/one.mcap", s->folder));
}

static const char *time_of_day(site *s, time_t moment) {
    struct tm parts;
    char text[16];
    tzset();
    strftime(text, sizeof text, "%T", localtime_r(&moment, &parts));
    return site_format(s, "%s", text);
}

static void swapped_ends_are_refused_or_draw_a_warning(site *s) {
    /* The zone puts both times at noon, so that no midnight lies between them. */
    time_t now = time(NULL);
    setenv("TZ", site_format(s, "AAA%d", (int)(now % 86400 / 3600) - 12), 1);
    const char *early = time_of_day(s, now - 90), *late = time_of_day(s, now - 60);
    assert_refused(s, 2, "swap them", "history", "a", "--from", late, "--until", early);
    assert_refused(s, 2, "swap them", "record", "a", "--from", late, "--until", early, "-o",
                   site_format(s, "%s/none.mcap", s->folder));
    unsetenv("TZ");
    assert_refused(s, 1, "lasts until the next day", "history", "a", "--from=2020-12-25 03:15",
                   "--until=03:10");
}

static void mistakes_are_refused_with_no_daemon(site *s) {
    assert_refused(s, 2, "CHANNELS", "history");
    assert_refused(s, 2, "b/c", "history", "a", "b/c");
    assert_refused(s, 2, "--until: \"5min\" needs a sign", "history", "a", "--until", "5min");
    assert_refused(s, 2, "is not after", "history", "a", "--from", "-1h", "--until", "-2h");
    assert_refused(s, 2, "--filter: ", "history", "a", "--filter", "$a >");
    assert_refused(s, 2, "--last", "history", "a", "--last", "0");
}

static void info_has_the_span_and_pub_takes_the_lines(site *s) {
    site_configure(s, "copy", RETAINS);
    send_samples(start_retaining(s), 1, 1);
    run_ncs(s, 0, "pub", "a", "Sample", "{\"number\": 2}");
    assert_contains(run_ncs(s, 0, "info", "a").out,
                    site_format(s, "B, from %s to %s\n", accepted(s, "a", 0), accepted(s, "a", 1)));
    feed_ncs(s, 0, run_ncs(s, 0, "history", "a", "--json").out, "pub", "copy", "--events");
    assert_string_equal(history(s, 0, "copy"), "copy1 copy2");
    run_ncs(s, 0, "pub", "plain", "Door", "{}");
    assert_contains(run_ncs(s, 0, "info", "plain").out, "Retained    -\n");
}

static void a_key_gets_only_what_it_may_read(site *s) {
    GRANT(s, "plant", "Publish: \"*\"", "reader", "Read: a", "subscriber", "Subscribe: b");
    site_configure(s, "a", RETAINS);
    site_configure(s, "b", RETAINS);
    keys_start_site(s);
    ncs_client *plant = keys_client(s, "plant", NULL);
    send_samples(open_supplier(plant, "a", NULL, NULL), 1, 1);
    send_samples(open_supplier(plant, "b", NULL, NULL), 2, 2);
    assert_string_equal(history(s, 0, "*", "--type", "Sample", KEY_FLAGS(s, "reader")), "a1");
    assert_string_equal(history(s, 0, "*", KEY_FLAGS(s, "subscriber")), "b2");
    assert_refused(s, 1, "does not grant", "history", "a", "b", KEY_FLAGS(s, "reader"));
    assert_refused(s, 1, "does not grant", "history", "a", KEY_FLAGS(s, "plant"));
}

static void publish_with_wrong_clock(site *s, long long seconds, const char *body) {
    const char *build = getenv("NCS_BUILD"), *sanitizer = getenv("ASAN_OPTIONS");
    const char *control = site_write_bytes(s, "clock", &seconds, sizeof seconds);
    const char *const *command =
        ARGS("env", site_format(s, CLOCK_CONTROL "=%s", control),
             site_format(s, "LD_PRELOAD=%s/tests/system/clock.so", build ? build : "build"),
             site_format(s, "ASAN_OPTIONS=%s:verify_asan_link_order=0", sanitizer ? sanitizer : ""),
             built_program(s, "ncs"), "pub", "a", "Sample", body);
    assert_int_equal(process_run(s, NULL, command).status, 0);
}

static void a_supplier_with_a_wrong_clock_does_not_go_missing(site *s) {
    enum { WEEK = 7 * 24 * 3600 };
    send_samples(start_retaining(s), 1, 1);
    publish_with_wrong_clock(s, WEEK, "{\"number\": 2}");
    publish_with_wrong_clock(s, -WEEK, "{\"number\": 3}");
    publish_with_wrong_clock(s, WEEK, "{\"number\": 4}");
    const char *from = accepted(s, "a", 2);
    const char *lines =
        run_ncs(s, 0, "history", "a", "--from", from, "--until", "+1h", "--json").out;
    assert_string_equal(summary(s, lines), "a3 a4");
    assert_true(strncmp(report_text(json_array_get(json_lines(s, lines), 0), "time"), from, 10) <
                0);
    assert_memory_equal(run_ncs(s, 0, "history", "a", "--from", from).out, from, 23);
    outcome replay = run_ncs(s, 0, "sub", "a", "--from", from, "--count", "2", "--json");
    assert_string_equal(summary(s, replay.out), "a3 a4");
}

/* The shell's reader takes one line and then waits for its own input, so the query is under way. */
static process *start_behind_slow_reader(site *s) {
    const char *script =
        "exec 3<&0; exec \"$0\" history a > >(read -r; echo begun; read -r <&3; cat)";
    process *query = process_start(s, ARGS("bash", "-c", script, built_program(s, "ncs")));
    process_await_out(query, "begun\n");
    return query;
}

static void a_long_answer_can_be_cut_short(site *s) {
    ncs_supplier *a = start_retaining(s);
    for (int number = 1; number <= 400; number++) assert_ok(publish_sample(a, 0, number, 50000));
    assert_ok(ncs_supplier_close(&a));
    outcome piped = process_run(s, NULL,
                                ARGS("bash", "-c", "set -o pipefail; \"$0\" history a | head -c 9",
                                     built_program(s, "ncs")));
    assert_int_equal(piped.status, 0);
    assert_string_equal(piped.err, "");

    process *query = start_behind_slow_reader(s);
    process_signal(query, SIGINT);
    assert_int_equal(process_wait(query), 128 + SIGINT);
    assert_string_equal(process_err(query), "");
    process_close_input(query);

    query = start_behind_slow_reader(s);
    run_ncs(s, 0, "destroy", "a");
    process_close_input(query);
    assert_int_equal(process_wait(query), 1);
    assert_contains(process_err(query), "stopped after ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(channels_on_two_services_are_merged_by_time),
        SITE_TEST(a_type_may_be_a_short_name),
        SITE_TEST(what_the_answer_lacks_is_said_and_sets_the_status),
        SITE_TEST(a_filter_that_fails_and_matches_nothing_exits_with_3),
        SITE_TEST(a_timestamp_is_compared_by_its_seconds),
        SITE_TEST(until_with_a_plus_counts_from_the_start),
        SITE_TEST(swapped_ends_are_refused_or_draw_a_warning),
        SITE_TEST(mistakes_are_refused_with_no_daemon),
        SITE_TEST(info_has_the_span_and_pub_takes_the_lines),
        SITE_TEST(a_key_gets_only_what_it_may_read),
        SITE_TEST(a_supplier_with_a_wrong_clock_does_not_go_missing),
        SITE_TEST(a_long_answer_can_be_cut_short),
    };
    return RUN_TESTS(tests);
}
