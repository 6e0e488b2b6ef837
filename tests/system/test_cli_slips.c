/* What ncs makes of common slips in typing. */
#include <stdlib.h>
#include <time.h>

#include "tests/system/cli.h"

static void a_type_that_is_a_channels_name_draws_a_hint(site *s) {
    site_start(s);
    run_ncs(s, 0, "pub", "weather", "T", "{}");
    assert_contains(process_err(start_sub(s, "fridge", "weather")), "ncs sub fridge,weather\n");
    assert_string_equal(process_err(start_sub(s, "fridge", "weather*", "mount")), "ready\n");
    run_ncs(s, 0, "pub", "fridge", "lab.weather", "{}");
    assert_string_equal(process_err(start_sub(s, "fridge", "weather")), "ready\n");
}

static void only_the_creator_says_that_it_created_the_channel(site *s) {
    site_configure(s, "mount", "");
    site_configure(s, "antennas", "Channels: ANT_*\n");
    site_start(s);
    assert_string_equal(run_ncs(s, 0, "pub", "fridge", "T", "{}").err,
                        "ncs pub: created channel \"fridge\"\n");
    assert_string_equal(run_ncs(s, 0, "pub", "fridge", "T", "{}").err, "");
    assert_string_equal(process_err(start_sub(s, "frigde")),
                        "ncs sub: created channel \"frigde\"; did you mean \"fridge\"?\nready\n");
    assert_string_equal(process_err(start_sub(s, "frigde")), "ready\n");
    assert_contains(run_ncs(s, 0, "pub", "muont", "T", "{}").err, "did you mean \"mount\"?");
    run_ncs(s, 0, "pub", "ANT_01", "T", "{}");
    assert_string_equal(run_ncs(s, 0, "pub", "ANT_02", "T", "{}").err,
                        "ncs pub: created channel \"ANT_02\"\n");
}

static void the_near_channel_may_be_on_another_service(site *s) {
    site_write(s, "cdb/services.yaml", "Channels:\n  fridge: cryo\n");
    site_start(s);
    site_start_service(s, ARGS("--name", "cryo"));
    run_ncs(s, 0, "pub", "fridge", "T", "{}");
    assert_contains(run_ncs(s, 0, "pub", "frigde", "T", "{}").err, "did you mean \"fridge\"?");
}

static void from_takes_typed_times_and_says_what_it_took(site *s) {
    site_configure(s, "c", "EventReliability: Persistent\nRetention: 1h\n");
    site_start(s);
    setenv("TZ", "<-03>3", 1);
    run_ncs(s, 0, "pub", "c", "T", "{}");
    assert_contains(run_ncs(s, 0, "sub", "c", "--from", "-5min", "--count=1").err,
                    "took --from \"-5min\" as ");
    assert_contains(run_ncs(s, 0, "sub", "c", "--from", "2020-12-25 19:00", "--count=1").err,
                    "as 2020-12-25 19:00:00 -0300, which is 2020-12-25T22:00:00Z\n");
    assert_string_equal(run_ncs(s, 0, "sub", "c", "--from=2020-12-25 19:00Z", "--count=1").err,
                        "ready\n");
}

static void a_header_takes_typed_times_and_whole_numbers(site *s) {
    site_configure(s, "c", "StartTimeSupported: true\nStopTimeSupported: true\n");
    site_start(s);
    setenv("TZ", "<-03>3", 1);
    process *sub = start_sub(s, "c", "--count=4", "--json");
    assert_contains(run_ncs(s, 0, "pub", "c", "T", "{}", "--header", "StartTime=2020-01-01",
                            "--header", "Priority=5.0", "--header", "Timeout=0.0")
                        .err,
                    "took StartTime \"2020-01-01\" as 2020-01-01 00:00:00 -0300");
    outcome fed =
        feed_ncs(s, 0,
                 "{\"type\": \"T\", \"header\": {\"Priority\": \"5\", \"StopTime\": \"+1h\"}}\n"
                 "{\"type\": \"T\", \"header\": {\"Priority\": 5.0, \"StopTime\": \"+2h\"}}\n"
                 "{\"type\": \"T\", \"header\": {\"Priority\": \"5.0\", \"own\": \"5\"}}\n",
                 "pub", "c", "--events");
    assert_int_equal(count_text(fed.err, "took StopTime"), 1);
    json_t *events = printed_events(s, sub);
    assert_int_equal(count_text(process_out(sub), "\"Priority\":5"), 4);
    assert_contains(process_out(sub), "\"StartTime\":\"2020-01-01T03:00:00.000000000Z\"");
    assert_json(s, json_object_get(json_array_get(events, 3), "header"),
                "{\"Priority\": 5, \"own\": \"5\"}");
    const char *const bad[] = {"Priority=\"5.5\"", "Priority=0x5",  "Priority=nan",
                               "Priority=",        "Priority=true", "Priority=1e30"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_refused(s, 2, "must be an integer", "pub", "c", "T", "{}", "--header", bad[i]);
}

static void a_time_of_day_in_a_header_is_yet_to_come(site *s) {
    site_configure(s, "c", "StopTimeSupported: true\n");
    site_start(s);
    time_t an_hour_ago = time(NULL) - 3600, tomorrow = an_hour_ago + 86400;
    struct tm parts;
    char flag[64], meant[64];
    strftime(flag, sizeof flag, "--header=StopTime=%TZ", gmtime_r(&an_hour_ago, &parts));
    strftime(meant, sizeof meant, "which is %FT%TZ", gmtime_r(&tomorrow, &parts));
    assert_contains(run_ncs(s, 0, "pub", "c", "T", "{}", flag).err, meant);
}

static void a_bare_nan_or_infinity_is_told_to_be_quoted(site *s) {
    site_start(s);
    const char *const words[] = {"NaN", "Infinity", "-Infinity", "nan", "inf"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        const char *body = site_format(s, "{\"absolute_diff\": %s}", words[i]);
        assert_refused(s, 2, "put it in quotes", "pub", "c", FRIDGE_TYPE, body, FRIDGE_PROTO);
        const char *line = site_format(s, "{\"type\": \"T\", \"body\": %s}\n", body);
        assert_contains(feed_ncs(s, 2, line, "pub", "c", "--events").err, "put it in quotes");
    }
    assert_null(strstr(run_ncs(s, 2, "pub", "c", "T", "{\"a\": nanny}").err, "quotes"));
    run_ncs(s, 0, "pub", "c", FRIDGE_TYPE, "{\"absolute_diff\": \"-Infinity\"}", FRIDGE_PROTO);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_type_that_is_a_channels_name_draws_a_hint),
        SITE_TEST(only_the_creator_says_that_it_created_the_channel),
        SITE_TEST(the_near_channel_may_be_on_another_service),
        SITE_TEST(from_takes_typed_times_and_says_what_it_took),
        SITE_TEST(a_header_takes_typed_times_and_whole_numbers),
        SITE_TEST(a_time_of_day_in_a_header_is_yet_to_come),
        SITE_TEST(a_bare_nan_or_infinity_is_told_to_be_quoted),
    };
    return RUN_TESTS(tests);
}
