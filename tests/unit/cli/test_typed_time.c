/* Times as people type them, in zones whose clocks change. */
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/units.h"
#include "clients/cli/support/typed_time.h"

/* In 2026 the first changes on 29 March and 25 October, and the second, at midnight, on 5 April
 * and 6 September. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define SANTIAGO "<-04>4<-03>,M9.1.6/24,M4.1.6/24"
#define NOON "2026-12-25T12:00:00Z"

static int64_t at(const char *text) {
    int64_t time = 0;
    assert_int_equal(parse_time(text, &time), NCS_OK);
    return time;
}

static void each_form_gives_its_time(void **state) {
    (void)state;
    static const struct {
        const char *zone, *now, *text, *utc;
        bool is_assumed;
    } cases[] = {
        {BERLIN, NOON, "now", NOON, true},
        {BERLIN, NOON, "-5min", "2026-12-25T11:55:00Z", true},
        {BERLIN, NOON, "+1.5 h", "2026-12-25T13:30:00Z", true},
        {BERLIN, NOON, "2026-12-25 19:00:00Z", "2026-12-25T19:00:00Z", false},
        {BERLIN, NOON, "2026-12-25 19:00 utc", "2026-12-25T19:00:00Z", false},
        {BERLIN, NOON, "2026-12-25t19:00-0300", "2026-12-25T22:00:00Z", false},
        {BERLIN, NOON, "2026-12-25 19:00 +05:30", "2026-12-25T13:30:00Z", false},
        {BERLIN, NOON, "2026-12-25Z", "2026-12-25T00:00:00Z", false},
        {BERLIN, NOON, "2026-12-25T19:00:01.25", "2026-12-25T18:00:01.25Z", true},
        {BERLIN, NOON, "2026-07-01 19:00", "2026-07-01T17:00:00Z", true},
        {BERLIN, NOON, "2026-12-25", "2026-12-24T23:00:00Z", true},
        {BERLIN, NOON, "3:12", "2026-12-25T02:12:00Z", true},
        {BERLIN, NOON, "13:00", NOON, true},
        {BERLIN, NOON, "13:00:00.5", "2026-12-24T12:00:00.5Z", true},
        {BERLIN, NOON, "12:30Z", "2026-12-24T12:30:00Z", true},
        {BERLIN, NOON, "01:00+14:00", "2026-12-25T11:00:00Z", true},
        {BERLIN, "2026-03-29T12:00:00Z", "02:30", "2026-03-28T01:30:00Z", true},
        {BERLIN, "2026-03-29T12:00:00Z", "19:00", "2026-03-28T18:00:00Z", true},
        {BERLIN, "2026-10-25T01:10:00Z", "02:30", "2026-10-25T00:30:00Z", true},
        {BERLIN, "2026-10-25T01:40:00Z", "02:30", "2026-10-25T01:30:00Z", true},
        {SANTIAGO, NOON, "2026-09-06", "2026-09-06T04:00:00Z", true},
        {SANTIAGO, NOON, "2026-04-05", "2026-04-05T04:00:00Z", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv("TZ", cases[i].zone, 1);
        typed_time time;
        if (typed_time_parse(cases[i].text, at(cases[i].now), TIME_LAST, &time))
            fail_msg("%s", ncs_last_error());
        assert_string_equal(format_time(time.utc).text, format_time(at(cases[i].utc)).text);
        assert_int_equal(time.is_assumed, cases[i].is_assumed);
    }
}

static void a_time_of_day_can_be_the_next_such_time(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {NOON, "3:12", "2026-12-26T02:12:00Z"},
        {NOON, "19:00", "2026-12-25T18:00:00Z"},
        {NOON, "13:00", NOON},
        {NOON, "01:00+14:00", "2026-12-26T11:00:00Z"},
        {"2026-12-25T01:00:00Z", "23:00-03:00", "2026-12-25T02:00:00Z"},
        {"2026-03-28T12:00:00Z", "02:30", "2026-03-30T00:30:00Z"},
        {"2026-10-25T00:10:00Z", "02:30", "2026-10-25T00:30:00Z"},
        {"2026-10-25T00:40:00Z", "02:30", "2026-10-25T01:30:00Z"},
        {NOON, "2020-01-01 03:12", "2020-01-01T02:12:00Z"},
    };
    setenv("TZ", BERLIN, 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        typed_time time;
        assert_int_equal(typed_time_parse(cases[i][1], at(cases[i][0]), TIME_NEXT, &time), NCS_OK);
        assert_string_equal(format_time(time.utc).text, format_time(at(cases[i][2])).text);
    }
}

static void what_is_unclear_is_refused_with_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"2026-03-29 02:30", "is skipped"},
        {"2026-10-25 02:30", "\"2026-10-25 02:30:00 +0200\" or \"2026-10-25 02:30:00 +0100\""},
        {"5min", "-5min is in the past"},
        {"-5", "needs a unit"},
        {"+106000d", "outside the years"},
        {"2263-01-01", "outside the years"},
        {"7:30 pm", "24-hour clock"},
        {"2026-12-25 19:00 CST", "an offset"},
        {"2026-02-30", "not a time"},
        {"01/02/2026", "not a time"},
        {"26-12-25", "not a time"},
        {"2026-12-25 19", "not a time"},
        {"24:00", "not a time"},
        {"3:5", "not a time"},
        {"03:12:61", "not a time"},
        {"Z", "not a time"},
        {"", "not a time"},
    };
    setenv("TZ", BERLIN, 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        typed_time time;
        if (typed_time_parse(cases[i][0], at(NOON), TIME_LAST, &time) != NCS_INVALID ||
            !strstr(ncs_last_error(), cases[i][1]))
            fail_msg("%s: %s", cases[i][0], ncs_last_error());
    }
}

static void a_window_is_the_one_that_began_last(void **state) {
    (void)state;
    static const struct {
        const char *now, *from, *until, *first, *end;
    } cases[] = {
        {NOON, "03:10", "03:15", "2026-12-25T03:10:00Z", "2026-12-25T03:15:00Z"},
        {"2026-12-25T03:12:00Z", "03:10", "03:15", "2026-12-25T03:10:00Z", "2026-12-25T03:15:00Z"},
        {"2026-12-25T03:00:00Z", "03:10", "03:15", "2026-12-24T03:10:00Z", "2026-12-24T03:15:00Z"},
        {NOON, "23:50", "00:10", "2026-12-24T23:50:00Z", "2026-12-25T00:10:00Z"},
        {"2026-12-25T23:55:00Z", "23:50", "00:10", "2026-12-25T23:50:00Z", "2026-12-26T00:10:00Z"},
        {"2026-12-25T00:05:00Z", "23:50", "00:10", "2026-12-24T23:50:00Z", "2026-12-25T00:10:00Z"},
        {NOON, "2026-12-20 23:50", "0:10", "2026-12-20T23:50:00Z", "2026-12-21T00:10:00Z"},
        {NOON, "23:50", "2026-12-21 00:10", "2026-12-20T23:50:00Z", "2026-12-21T00:10:00Z"},
        {NOON, "12:30", "+1h", "2026-12-24T12:30:00Z", "2026-12-24T13:30:00Z"},
        {NOON, "-1h", "+5min", "2026-12-25T11:00:00Z", "2026-12-25T11:05:00Z"},
        {NOON, "+1h", "+2h", "2026-12-25T13:00:00Z", "2026-12-25T14:00:00Z"},
        {NOON, "start", "+1h", NULL, "2026-12-25T13:00:00Z"},
        {NOON, "22:00", "03:00", "2026-12-24T22:00:00Z", "2026-12-25T03:00:00Z"},
        {"2026-12-25T18:00:00Z", "17:00", "09:00", "2026-12-25T17:00:00Z", "2026-12-26T09:00:00Z"},
        {NOON, "00:00", "23:59", "2026-12-25T00:00:00Z", "2026-12-25T23:59:00Z"},
        {NOON, "13:00", "11:00", "2026-12-24T13:00:00Z", "2026-12-25T11:00:00Z"},
        {NOON, "now", "11:00", NOON, "2026-12-26T11:00:00Z"},
        {NOON, "-1h", "-5min", "2026-12-25T11:00:00Z", "2026-12-25T11:55:00Z"},
        {NOON, "13:00", NULL, "2026-12-24T13:00:00Z", NULL},
        {NOON, NULL, "13:00", NULL, "2026-12-24T13:00:00Z"},
        {NOON, "start", "11:00", NULL, "2026-12-25T11:00:00Z"},
        {NOON, NULL, "1970-01-01", NULL, "1970-01-01T00:00:00.000000001Z"},
    };
    setenv("TZ", "UTC", 1);
    time_window window;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (typed_window_parse(cases[i].from, cases[i].until, at(cases[i].now), TIME_LAST, &window))
            fail_msg("%s", ncs_last_error());
        assert_int_equal(window.from, cases[i].first ? at(cases[i].first) : 0);
        assert_int_equal(window.until, cases[i].end ? at(cases[i].end) : 0);
    }
    assert_int_equal(typed_window_parse(NULL, "11:00", at(NOON), TIME_NEXT, &window), NCS_OK);
    assert_int_equal(window.until, at("2026-12-26T11:00:00Z"));
    assert_int_equal(typed_window_parse("3:10", "3:10", at(NOON), TIME_LAST, &window), NCS_INVALID);
    assert_int_equal(typed_window_parse("3:15", "3:10", at(NOON), TIME_LAST, &window), NCS_INVALID);
    assert_int_equal(typed_window_parse("-1h", "-2h", at(NOON), TIME_LAST, &window), NCS_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_gives_its_time),
        cmocka_unit_test(a_time_of_day_can_be_the_next_such_time),
        cmocka_unit_test(a_window_is_the_one_that_began_last),
        cmocka_unit_test(what_is_unclear_is_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
