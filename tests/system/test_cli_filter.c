/* ncs sub --filter: what gets through, and how a bad filter is explained. */
#include "tests/system/cli.h"

static ncs_supplier *sensor(site *s) {
    return open_supplier(site_client(s, NULL), "c", NULL, NULL);
}

static void any_of_the_filters_lets_an_event_of_any_subscription_through(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "Sample", "Door", "--filter", "$number == 2", "--filter",
                             "$number > 8", "--count=4", "--json");
    send_samples(sensor(s), 1, 10);
    run_ncs(s, 0, "pub", "c", "Door", "{}", "--data=number=3", "--name=out");
    run_ncs(s, 0, "pub", "c", "Door", "{}", "--data=number=9", "--name=in");
    json_t *events = printed_events(s, sub);
    const int64_t wanted[] = {2, 9, 10};
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(report_integer(json_array_get(events, i), "count"), wanted[i]);
    assert_string_equal(report_text(json_array_get(events, 3), "name"), "in");
}

static void count_is_exact_however_the_batches_fall(site *s) {
    site_start(s);
    ncs_supplier *supplier = sensor(s);
    process *all = start_sub(s, "c", "--count=1300", "--json");
    process *one = start_sub(s, "c", "Sample", "--count=1300", "--json", "--filter=$number > 100");
    process *two = start_sub(s, "c", "--count=1300", "--json", "--filter=$number <= 50",
                             "--filter=$number > 250");
    process *const subs[] = {all, one, two};
    for (size_t i = 0; i < 3; i++) process_freeze(subs[i]);
    send_samples(supplier, 1, 5000);
    for (size_t i = 0; i < 3; i++) {
        process_thaw(subs[i]);
        json_t *events = printed_events(s, subs[i]);
        assert_int_equal(json_array_size(events), 1300);
        assert_int_equal(report_integer(json_array_get(events, 1299), "count"), 1300 + 100 * i);
        assert_string_equal(process_err(subs[i]), "ready\n");
    }
}

static void a_mistake_is_marked_with_no_daemon(site *s) {
    assert_string_equal(run_ncs(s, 2, "sub", "c", "--filter=$ok", "--filter=$a && $b").err,
                        "ncs sub: --filter: column 4: unexpected \"&&\"; write \"and\"\n"
                        "  $a && $b\n"
                        "     ^\n");
    assert_refused(s, 2, "\n  $a >\n      ^\n", "sub", "c", "--filter=$a >");
    assert_refused(s, 2, "\n  or $b = 1\n        ^\n", "sub", "c", "--filter=$a\nor $b = 1\nor $c");
}

static void the_mark_allows_for_wide_escaped_and_long_text(site *s) {
    assert_refused(s, 2, "\n  '望\\x1b' = $a\n           ^\n", "sub", "c",
                   "--filter='望\x1b' = $a");
    const char *filter = site_format(s, "$a == '%0300d' && $b == '%0300d'", 0, 0);
    assert_refused(s, 2, site_format(s, "\n  ...%046d' && $b == '%014d...\n%53s^\n", 0, 0, ""),
                   "sub", "c", "--filter", filter);
}

static void a_filter_that_fails_warns_once_and_shows_in_info(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--filter", "$numbr > 1", "--as=screen");
    send_samples(sensor(s), 1, 3);
    process_await_err(sub, "did you mean \"number\"?");
    const char *text = run_ncs(s, 0, "info", "c").out;
    assert_contains(text, "FILTERED FOR  TYPE  FILTER      ERRORS  LAST ERROR\n");
    assert_contains(text, "  screen        *     $numbr > 1       3  column 1: ");
    assert_int_equal(process_stop(sub), 0);
    const char *warning = strstr(process_err(sub), "warning: ");
    require(warning);
    assert_string_equal(strchr(warning, '\n'), "\n");
    assert_string_equal(process_out(sub), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(any_of_the_filters_lets_an_event_of_any_subscription_through),
        SITE_TEST(count_is_exact_however_the_batches_fall),
        SITE_TEST(a_mistake_is_marked_with_no_daemon),
        SITE_TEST(the_mark_allows_for_wide_escaped_and_long_text),
        SITE_TEST(a_filter_that_fails_warns_once_and_shows_in_info),
    };
    return RUN_TESTS(tests);
}
