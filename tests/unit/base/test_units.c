/* Durations, sizes and times as people write them. */
#include "tests/unit/unit.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"

typedef struct sample {
    const char *text;
    int64_t value;
} sample;

static void assert_refusal(ncs_status status, const char *text, const char *cause) {
    if (status != NCS_INVALID) fail_msg("\"%s\" was accepted", text);
    if (!strstr(ncs_last_error(), cause)) fail_msg("\"%s\" gave: %s", text, ncs_last_error());
}

static void durations_take_any_usual_unit(void **state) {
    (void)state;
    static const sample samples[] = {
        {"0", 0},
        {"0.0", 0},
        {"7ns", 7},
        {"3µs", 3 * MICROSECOND},
        {"250ms", 250 * MILLISECOND},
        {"0.1s", 100 * MILLISECOND},
        {".5s", 500 * MILLISECOND},
        {" 2 Seconds ", 2 * SECOND},
        {"2m", 120 * SECOND},
        {"1.5 h", 5400 * SECOND},
        {"2d", 172800 * SECOND},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        int64_t duration = -1;
        assert_int_equal(parse_duration(samples[i].text, 0, &duration), NCS_OK);
        assert_int_equal(duration, samples[i].value);
    }
}

static void a_bare_duration_needs_an_agreed_unit(void **state) {
    (void)state;
    int64_t duration = 0;
    assert_int_equal(parse_duration("1.5", SECOND, &duration), NCS_OK);
    assert_int_equal(duration, 1500 * MILLISECOND);
    assert_refusal(parse_duration("30", 0, &duration), "30", "as in \"30s\"");
}

static void bad_durations_are_refused(void **state) {
    (void)state;
    static const char *const malformed[] = {"",     "s",    ".",   "-1s",  "1,5s",  "1.2.3s",
                                            "1e3s", "0x1s", "inf", "2 sx", "1h30m", "1 000ms"};
    int64_t duration = 42;
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_refusal(parse_duration(malformed[i], SECOND, &duration), malformed[i],
                       "is not a duration");
    assert_refusal(parse_duration("110000d", 0, &duration), "110000d", "too large");
    assert_refusal(parse_duration("0.1ns", 0, &duration), "0.1ns", "too small");
    assert_int_equal(duration, 42);
}

static void a_printed_duration_parses_back(void **state) {
    (void)state;
    static const sample samples[] = {
        {"0", 0},
        {"1001ns", 1001},
        {"1500ms", 1500 * MILLISECOND},
        {"90min", 5400 * SECOND},
        {"1d", 86400 * SECOND},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        int64_t duration = -1;
        assert_string_equal(format_duration(samples[i].value).text, samples[i].text);
        assert_int_equal(parse_duration(samples[i].text, 0, &duration), NCS_OK);
        assert_int_equal(duration, samples[i].value);
    }
}

static void sizes_are_powers_of_1024(void **state) {
    (void)state;
    static const sample samples[] = {
        {"0", 0},
        {"4096", 4096},
        {"12 B", 12},
        {"64k", 64 << 10},
        {"256MB", 256 << 20},
        {"1.5 GiB", INT64_C(3) << 29},
        {"2T", INT64_C(2) << 40},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        uint64_t size = 1;
        assert_int_equal(parse_size(samples[i].text, &size), NCS_OK);
        assert_int_equal(size, samples[i].value);
    }
    assert_string_equal(format_size(0).text, "0 B");
    assert_string_equal(format_size(1023).text, "1023 B");
    assert_string_equal(format_size(1536).text, "1.5 KiB");
    assert_string_equal(format_size(256 * MIB).text, "256 MiB");
    assert_string_equal(format_size(UINT64_MAX).text, "16777215.9 TiB");
}

static void bad_sizes_are_refused(void **state) {
    (void)state;
    static const char *const malformed[] = {"", "M", "-1", "1,5G", "12 parsecs"};
    uint64_t size = 0;
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_refusal(parse_size(malformed[i], &size), malformed[i], "is not a size");
    assert_refusal(parse_size("9000000T", &size), "9000000T", "too large");
}

#define NOON (1772366400 * SECOND) /* of 1 March 2026, UTC */

static void times_take_any_offset_and_fraction(void **state) {
    (void)state;
    static const sample samples[] = {
        {"2026-03-01T12:00:00Z", NOON},
        {"2026-03-01t12:00:00z", NOON},
        {"2026-03-01 17:30:00+05:30", NOON},
        {"2026-02-28T23:00:00-13:00", NOON},
        {"2026-03-01T12:00:00.25Z", NOON + 250 * MILLISECOND},
        {"2026-03-01T12:00:00.0000000019Z", NOON + 1},
        {"2024-02-29T00:00:00Z", 1709164800 * SECOND},
        {"1969-12-31T23:59:59.5Z", -500 * MILLISECOND},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        int64_t time = 0;
        assert_int_equal(parse_time(samples[i].text, &time), NCS_OK);
        assert_int_equal(time, samples[i].value);
    }
}

static void bad_times_are_refused(void **state) {
    (void)state;
    static const char *const malformed[] = {
        "",
        "2026-03-01",
        "2026-03-01T12:00:00",
        "2026-03-01T12:00:00.Z",
        "2026-03-01T12:00:00Z!",
        "2026-02-30T12:00:00Z",
        "2026-03-01T24:00:00Z",
        "2026-03-01T12:00:61Z",
        "2026-03-01T12:00:00+99:00",
        "01/03/2026 12:00:00Z",
    };
    int64_t time = 0;
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_refusal(parse_time(malformed[i], &time), malformed[i], "not an RFC 3339 time");
    assert_refusal(parse_time("2263-01-01T00:00:00Z", &time), "2263", "outside the years");
    assert_refusal(parse_time("1600-01-01T00:00:00Z", &time), "1600", "outside the years");
}

static void times_print_in_utc_with_nine_digits(void **state) {
    (void)state;
    assert_string_equal(format_time(NOON + 5).text, "2026-03-01T12:00:00.000000005Z");
    assert_string_equal(format_time(-1).text, "1969-12-31T23:59:59.999999999Z");
    assert_string_equal(format_time(INT64_MAX).text, "2262-04-11T23:47:16.854775807Z");
    assert_string_equal(format_time(INT64_MIN).text, "1677-09-21T00:12:43.145224192Z");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_take_any_usual_unit),
        cmocka_unit_test(a_bare_duration_needs_an_agreed_unit),
        cmocka_unit_test(bad_durations_are_refused),
        cmocka_unit_test(a_printed_duration_parses_back),
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(bad_sizes_are_refused),
        cmocka_unit_test(times_take_any_offset_and_fraction),
        cmocka_unit_test(bad_times_are_refused),
        cmocka_unit_test(times_print_in_utc_with_nine_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
