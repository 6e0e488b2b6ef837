/* The commands that look at a running site: ls, names, info, schema, destroy and bench. */
#include <unistd.h>

#include "tests/system/cli.h"

static void an_empty_site_prints_no_rows(site *s) {
    site_start(s);
    outcome result = run_ncs(s, 0, "ls");
    assert_string_equal(result.out, "");
    assert_contains(result.err, "no channels yet");
    assert_string_equal(run_ncs(s, 0, "ls", "--json").out, "");
    assert_string_equal(run_ncs(s, 0, "names", "--json").out, "");
}

static void ls_has_a_row_for_each_channel(site *s) {
    site_start(s);
    feed_ncs(s, 0, "{}\n{}\n", "pub", "mount", "Tick");
    start_sub(s, "fridge");
    json_t *channels = json_lines(s, run_ncs(s, 0, "ls", "--json").out);
    assert_int_equal(json_array_size(channels), 2);
    assert_int_equal(report_integer(report_find(channels, "channel", "mount"), "accepted"), 2);
    assert_contains(run_ncs(s, 0, "ls").out, "CHANNEL  SERVICE  SUPPLIERS  CONSUMERS  WORKERS  "
                                             "WATCHERS  ACCEPTED  PENDING  AGE  DISCARDED  "
                                             "DEAD  CREATED\n"
                                             "fridge   default          0          1        0      "
                                             "   0         0        0   0s          0     0  2");
}

static void names_has_both_entries_of_a_channel(site *s) {
    site_start(s);
    run_ncs(s, 0, "pub", "fridge", "Tick", "{}");
    WAIT_UNTIL(json_array_size(site_names(s)) == 2);
    const char *created = report_text(site_info(s, "fridge"), "created");
    const char *place =
        site_format(s, "\"service\": \"default\", \"endpoint\": \"%s\"", s->service_endpoint);
    assert_json(s, json_lines(s, run_ncs(s, 0, "names", "--json").out),
                site_format(s,
                            "[{\"id\": \"fridge\", \"kind\": \"channels\", %s},"
                            " {\"id\": \"fridge-%s\", \"kind\": \"NCSupport\", %s}]",
                            place, created, place));
    assert_contains(run_ncs(s, 0, "names").out,
                    site_format(s, "%s  NCSupport  default  %s\n", created, s->service_endpoint));
}

static void info_names_each_client_with_its_counts(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "probe.Sample", "--as", "screen");
    send_samples(open_supplier(site_client(s, NULL), "c", "sensor", NULL), 1, 3);
    WAIT_UNTIL(report_integer(site_consumer_info(s, "c", "screen"), "delivered") == 3);

    json_t *info = json_array_get(json_lines(s, run_ncs(s, 0, "info", "c", "--json").out), 0);
    assert_string_equal(report_text(info, "channel"), "c");
    assert_string_equal(report_text(info, "service"), "default");
    assert_contains(report_text(info, "created"), "Z");
    assert_int_equal(report_integer(info, "accepted"), 3);
    json_t *supplier = report_find(json_object_get(info, "suppliers"), "name", "sensor");
    assert_int_equal(report_integer(supplier, "pid"), getpid());
    assert_int_equal(report_integer(supplier, "published"), 3);
    json_t *consumer = report_find(json_object_get(info, "consumers"), "name", "screen");
    assert_string_equal(report_text(consumer, "host"), report_text(supplier, "host"));
    assert_int_equal(report_integer(consumer, "pid"), process_pid(sub));
    assert_int_equal(report_integer(consumer, "delivered"), 3);
    assert_int_equal(report_integer(consumer, "pending"), 0);
    assert_int_equal(report_integer(consumer, "discarded"), 0);
    assert_int_equal(report_integer(consumer, "slow_handlers"), 0);

    const char *text = run_ncs(s, 0, "info", "c").out;
    assert_contains(text,
                    "Accepted    3\nPending     0\nAge         0s\nDead        0\nDiscarded   0\n");
    assert_contains(text, "Watchers    0\n");
    assert_contains(text, "Types       probe.Sample\n");
    assert_contains(text, "  3        0   0s          0     0  -        active  probe.Sample\n");
}

static void tables_escape_names_and_align_them_by_width(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    const char *const names[] = {"望遠鏡", "cu\u0301pula", "a\x1b[2J\nb"};
    for (size_t i = 0; i < 3; i++) open_supplier(client, "c", names[i], NULL);
    const char *host = report_text(site_supplier_info(s, "c", names[0]), "host");
    const char *text = run_ncs(s, 0, "info", "c").out;
    assert_contains(text, "\nSUPPLIER     HOST");
    assert_contains(text, site_format(s, "\n望遠鏡       %s ", host));
    assert_contains(text, site_format(s, "\ncu\u0301pula       %s ", host));
    assert_contains(text, site_format(s, "\na\\x1b[2J\\nb  %s ", host));
    assert_contains(text, "No consumers.\n");
}

static void schema_shows_each_type_or_one(site *s) {
    site_start(s);
    run_ncs(s, 0, "pub", "c", FRIDGE_TYPE, "{}", FRIDGE_PROTO);
    run_ncs(s, 0, "pub", "c", "Alarm", "{}", PROBE_PROTO);
    const char *text = run_ncs(s, 0, "schema", "c").out;
    assert_contains(text, "float absolute_diff = 1;");
    assert_contains(text, "string text = 1;");
    assert_int_equal(json_array_size(json_lines(s, run_ncs(s, 0, "schema", "c", "--json").out)), 2);
    json_t *one = site_parse(s, run_ncs(s, 0, "schema", "c", "Alarm", "--json").out);
    assert_string_equal(report_text(one, "type"), "probe.Alarm");
    assert_refused(s, 1, "did you mean \"probe.Alarm\"?", "schema", "c", "Alram");
}

static void looking_at_a_missing_channel_fails_and_creates_none(site *s) {
    site_start(s);
    assert_refused(s, 1, "nowhere", "info", "nowhere");
    assert_refused(s, 1, "nowhere", "schema", "nowhere");
    assert_refused(s, 1, "nowhere", "destroy", "nowhere");
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

static void destroy_removes_the_channel_and_fails_its_subscribers(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c");
    assert_json(s, json_lines(s, run_ncs(s, 0, "destroy", "c", "--json").out),
                "[{\"channel\": \"c\", \"destroyed\": true}]");
    assert_int_equal(process_wait(sub), 1);
    assert_contains(process_err(sub), "destroyed");
    assert_int_equal(json_array_size(site_channels(s)), 0);
    run_ncs(s, 0, "pub", "c", "Tick", "{}");
    assert_string_equal(run_ncs(s, 0, "destroy", "c").out, "destroyed c\n");
}

static void bench_measures_and_leaves_nothing_behind(site *s) {
    site_start(s);
    outcome run = run_ncs(s, 0, "bench", "--count=300", "--size=1K", "--consumers=2", "--json");
    json_t *result = site_parse(s, run.out);
    assert_int_equal(report_integer(result, "events"), 300);
    assert_int_equal(report_integer(result, "size"), 1024);
    assert_int_equal(report_integer(result, "consumers"), 2);
    assert_int_equal(report_integer(result, "lost"), 0);
    assert_true(report_integer(result, "events_per_second") > 0);
    double median = json_number_value(json_object_get(result, "latency_p50_us"));
    assert_true(median > 0 &&
                median <= json_number_value(json_object_get(result, "latency_p99_us")));
    assert_string_equal(run.err, "");
    assert_contains(run_ncs(s, 0, "bench", "--count=1", "--size=0").out, "events/s");
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

static void an_interrupted_bench_removes_its_channel(site *s) {
    site_start(s);
    process *bench = process_start(s, ARGS("ncs", "bench", "--count", "1000000000000"));
    WAIT_UNTIL(
        json_integer_value(json_object_get(json_array_get(site_channels(s), 0), "accepted")));
    assert_int_equal(process_stop(bench), 1);
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(an_empty_site_prints_no_rows),
        SITE_TEST(ls_has_a_row_for_each_channel),
        SITE_TEST(names_has_both_entries_of_a_channel),
        SITE_TEST(info_names_each_client_with_its_counts),
        SITE_TEST(tables_escape_names_and_align_them_by_width),
        SITE_TEST(schema_shows_each_type_or_one),
        SITE_TEST(looking_at_a_missing_channel_fails_and_creates_none),
        SITE_TEST(destroy_removes_the_channel_and_fails_its_subscribers),
        SITE_TEST(bench_measures_and_leaves_nothing_behind),
        SITE_TEST(an_interrupted_bench_removes_its_channel),
    };
    return RUN_TESTS(tests);
}
