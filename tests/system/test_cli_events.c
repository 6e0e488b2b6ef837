/* ncs pub: headers, and whole events as ncs sub prints them. */
#include "tests/system/cli.h"

#define LAB_PROTO "--proto", "tests/data/filter/lab.proto"

static const char timed[] = "StartTimeSupported: true\nStopTimeSupported: true\n";

/* The events as they would be published again, without what describes their delivery. */
static json_t *contents(json_t *events) {
    static const char *const keys[] = {"channel",    "supplier",    "time",
                                       "count",      "redelivered", "position",
                                       "deliveries", "supplier_id", "accepted"};
    for (size_t i = 0; i < json_array_size(events); i++) {
        for (size_t k = 0; k < sizeof keys / sizeof *keys; k++)
            require(json_object_del(json_array_get(events, i), keys[k]) == 0);
    }
    return events;
}

static void header_values_keep_their_written_form(site *s) {
    site_configure(s, "c", timed);
    site_start(s);
    process *json = start_sub(s, "c", "--count=1", "--json"),
            *plain = start_sub(s, "c", "--count=1");
    run_ncs(s, 0, "pub", "c", "T", "{}", "--header=Priority=-7", "--header=Timeout=1.5min",
            "--header=StartTime=2020-01-01T02:00:00+02:00",
            "--header=StopTime=2200-01-01T00:00:00Z", "--header=site=OSF", "--header=shift=2");
    assert_json(s, json_object_get(json_array_get(printed_events(s, json), 0), "header"),
                "{\"Priority\": -7, \"Timeout\": \"90s\", \"site\": \"OSF\", \"shift\": 2,"
                " \"StartTime\": \"2020-01-01T00:00:00.000000000Z\","
                " \"StopTime\": \"2200-01-01T00:00:00.000000000Z\"}");
    assert_int_equal(process_wait(plain), 0);
    assert_contains(process_out(plain),
                    "header(Priority=-7 Timeout=90s StartTime=2020-01-01T00:00:00.000000000Z "
                    "StopTime=2200-01-01T00:00:00.000000000Z site=OSF shift=2)");
}

static void a_bad_header_is_refused_before_any_daemon_is_asked(site *s) {
    static const char *const cases[][2] = {
        {"Priority=high", "an integer from -32767 to 32767"},
        {"Priority=32768", "an integer from -32767 to 32767"},
        {"Priority=1.5", "an integer from -32767 to 32767"},
        {"Timeout=5", "ambiguous"},
        {"Timeout=0.5", "ambiguous"},
        {"Timeout=soon", "is not a duration"},
        {"StartTime=1700000000", "RFC 3339"},
        {"StopTime=tomorrow", "\"tomorrow\""},
        {"priority=1", "write \"Priority\""},
        {"STOPTIME=x", "write \"StopTime\""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(s, 2, cases[i][1], "pub", "c", "T", "{}", "--header", cases[i][0]);
}

static void a_time_needs_a_channel_that_takes_it(site *s) {
    site_start(s);
    assert_refused(s, 1, "StopTimeSupported", "pub", "c", "T", "{}", "--header",
                   "StopTime=2200-01-01T00:00:00Z");
    run_ncs(s, 0, "pub", "c", "T", "{}", "--header", "Timeout=0");
    assert_int_equal(report_integer(site_info(s, "c"), "accepted"), 1);
}

static void events_pass_unchanged_through_a_pipe_to_a_new_channel(site *s) {
    site_configure(s, "a", timed);
    site_configure(s, "b", timed);
    site_start(s);
    process *first = start_sub(s, "a", "--count=5", "--json");
    process *second = start_sub(s, "b", "--count=5", "--json");
    process *relay = once_ready(
        process_start(s, ARGS("sh", "-c", "\"$0\" sub a --count 5 --json | \"$0\" pub b --events",
                              built_program(s, "ncs"))));
    feed_ncs(s, 0,
             "{\"type\": \"Reading\", \"domain\": \"LAB\", \"name\": \"scan \\\"7\\\"\\n\","
             " \"header\": {\"Priority\": 3, \"Timeout\": \"1h\", \"own\": 2.0,"
             " \"StopTime\": \"2200-01-01T00:00:00.000000001Z\"},"
             " \"data\": {\"most\": 9223372036854775807, \"least\": -9223372036854775808,"
             " \"sum\": 0.30000000000000004, \"on\": true, \"digits\": \"12\"},"
             " \"body\": {\"big\": \"18446744073709551615\", \"count\": 9007199254740993,"
             " \"diff\": 3.7, \"device\": \"cúpula\", \"pos\": {\"az\": 5e-324, \"el\": -0.0}}}\n"
             "{\"type\": \"Position\", \"body\": {\"az\": 0.30000000000000004, \"el\": \"NaN\"}}\n"
             "{\"type\": \"Door\"}\n"
             "{\"type\": \"Blob\", \"body\": \"AAEC\"}\n"
             "{\"type\": \"lab.Reading\", \"error\": \"cut short\", \"body\": \"Gn8=\"}\n",
             "pub", "a", "--events", LAB_PROTO);
    assert_int_equal(process_wait(relay), 0);
    json_t *sent = contents(printed_events(s, first)),
           *copied = contents(printed_events(s, second));
    assert_true(json_equal(sent, copied));
    static const char *const parts[] = {
        "\"most\":9223372036854775807,\"least\":-9223372036854775808,\"sum\":0.30000000000000004",
        "\"count\":\"9007199254740993\",\"big\":\"18446744073709551615\"",
        "\"pos\":{\"az\":5e-324,\"el\":-0.0}",
        "\"own\":2.0,\"StopTime\":\"2200-01-01T00:00:00.000000001Z\"",
        "\"body\":{\"az\":0.30000000000000004,\"el\":\"NaN\"}",
        "\"body\":\"AAEC\"",
        "\"body\":\"Gn8=\"",
    };
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        assert_contains(process_out(second), parts[i]);
}

static void a_schema_that_grows_during_the_stream_is_followed(site *s) {
    site_start(s);
    const char *old = site_write(s, "old.proto", "syntax = 'proto3'; message M { int32 a = 1; }");
    const char *grown =
        site_write(s, "new.proto", "syntax = 'proto3'; message M { int32 a = 1; int32 b = 2; }");
    process *sub = start_sub(s, "b", "--count=2", "--json");
    process *relay = once_ready(
        process_start(s, ARGS("sh", "-c", "\"$0\" sub a --count 2 --json | \"$0\" pub b --events",
                              built_program(s, "ncs"))));
    run_ncs(s, 0, "pub", "a", "M", "{\"a\": 1}", "--proto", old);
    process_await_out(sub, "{\"a\":1}");
    run_ncs(s, 0, "pub", "a", "M", "{\"b\": 2}", "--proto", grown);
    assert_int_equal(process_wait(relay), 0);
    process_await_out(sub, "{\"a\":0,\"b\":2}");
}

static void flags_override_what_a_line_says(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--count=1", "--json");
    outcome result = feed_ncs(
        s, 0,
        "{\"type\": \"T\", \"domain\": \"OLD\", \"name\": \"old\", \"channel\": \"gone\","
        " \"supplier\": \"x\", \"time\": \"then\", \"count\": 9, \"redelivered\": true,"
        " \"header\": {\"Priority\": 1, \"kept\": 1}, \"data\": {\"a\": 1}, \"body\": null}",
        "pub", "c", "--events", "--domain=NEW", "--name=new", "--header=Priority=5", "--data=b=2",
        "--json");
    assert_json(s, site_parse(s, result.out),
                "{\"channel\": \"c\", \"type\": null, \"published\": 1, \"accepted\": 1,"
                " \"refused\": 0, \"unknown\": 0}");
    json_t *events = printed_events(s, sub);
    assert_int_equal(report_integer(json_array_get(events, 0), "count"), 1);
    assert_json(s, contents(events),
                "[{\"type\": \"T\", \"domain\": \"NEW\", \"name\": \"new\", \"body\": {},"
                " \"header\": {\"Priority\": 5, \"kept\": 1}, \"data\": {\"a\": 1, \"b\": 2}}]");
}

static void a_bad_line_is_named_and_ends_the_run(site *s) {
    static const char *const cases[][2] = {
        {"{\"type\": \"T\", \"haeder\": {}}", "unknown key \"haeder\"; did you mean \"header\"?"},
        {"{\"absolute_diff\": 1}", "an event has type, domain"},
        {"{\"name\": \"x\"}", "has no \"type\""},
        {"{\"type\": 7}", "\"type\" must be a string"},
        {"{\"type\": \"a b\"}", "a b"},
        {"{\"type\": \"T\", \"name\": \"a\\u0000b\"}", "may not hold"},
        {"{\"type\": \"T\", \"type\": \"U\"}", "duplicate"},
        {"{\"type\": \"T\",", "column 13"},
        {"{", "an event must be on one line"},
        {"[{\"type\": \"T\"}]", "jq -c '.[]'"},
        {"{\"type\": \"T\", \"data\": []}", "must be an object"},
        {"{\"type\": \"T\", \"data\": {\"a\": {}}}", "structures go in the body"},
        {"{\"type\": \"T\", \"data\": {\"a\": 9223372036854775808}}", "in quotes"},
        {"{\"type\": \"T\", \"header\": {\"Timeout\": 5}}", "ambiguous"},
        {"{\"type\": \"T\", \"header\": {\"timeout\": \"5s\"}}", "write \"Timeout\""},
        {"{\"type\": \"Reading\", \"body\": {\"dif\": 1}}", "did you mean \"diff\"?"},
        {"{\"type\": \"Raeding\", \"body\": {\"diff\": 1}}", "lab.Reading"},
    };
    enum { CASES = sizeof cases / sizeof *cases };
    site_start(s);
    for (size_t i = 0; i < CASES; i++) {
        const char *input =
            site_format(s, "{\"type\": \"T\"}\n\n%s\n{\"type\": \"T\"}\n", cases[i][0]);
        outcome result = feed_ncs(s, 2, input, "pub", "c", "--events", LAB_PROTO);
        assert_contains(result.err, "line 3: ");
        assert_contains(result.err, cases[i][1]);
    }
    assert_int_equal(report_integer(site_info(s, "c"), "accepted"), CASES);
    assert_contains(
        feed_ncs(s, 2, "{\"type\": \"U\", \"body\": {\"a\": 1}}", "pub", "c", "--events").err,
        "give its file with --proto");
    assert_refused(s, 2, "unexpected argument \"T\"", "pub", "c", "T", "--events");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(header_values_keep_their_written_form),
        SITE_TEST(a_bad_header_is_refused_before_any_daemon_is_asked),
        SITE_TEST(a_time_needs_a_channel_that_takes_it),
        SITE_TEST(events_pass_unchanged_through_a_pipe_to_a_new_channel),
        SITE_TEST(a_schema_that_grows_during_the_stream_is_followed),
        SITE_TEST(flags_override_what_a_line_says),
        SITE_TEST(a_bad_line_is_named_and_ends_the_run),
    };
    return RUN_TESTS(tests);
}
