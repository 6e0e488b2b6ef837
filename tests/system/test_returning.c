/* Consumers that come back after a pause or a restart, or that ask for more than is retained. */
#include "tests/system/outcomes.h"

#define RETAINED_LONG PERSISTENT_EVENTS "Retention: 1h\n"
#define RETAINED_BRIEFLY PERSISTENT_EVENTS "Retention: 2s\n"
#define SHORT_TIMEOUT ARGS("--client-timeout", "1s")
#define PLACE_KEPT "its place is kept for the Retention"
#define LONG_AGO "--from=2020-01-01T00:00:00Z"

/* A pause */

/* The reader has printed 1 to 3, and has timed out with 4 to 10 pending, of which 2 were sent. */
static process *pause_past_the_timeout(site *s) {
    process *reader = start_reader(s, "--as=gui", "--prefetch=2");
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    send_samples(supplier, 1, 3);
    WAIT_UNTIL(channel_count(s, "delivered") == 3);
    process_freeze(reader);
    send_samples(supplier, 4, 10);
    process_await_err(s->service, PLACE_KEPT);
    assert_ok(ncs_supplier_close(&supplier));
    return reader;
}

static void assert_nothing_lost(site *s, process *reader, const char *numbers) {
    await_printed(s, reader, numbers);
    WAIT_UNTIL(channel_count(s, "delivered") == printed_count(reader));
    assert_int_equal(channel_count(s, "pending"), 0);
    assert_int_equal(channel_count(s, "discarded"), 0);
    assert_int_equal(channel_count(s, "gaps"), 0);
    assert_null(channel_lost(s, "gui"));
    assert_null(strstr(process_err(reader), "gap"));
}

static void a_paused_consumer_goes_on_from_where_it_was(site *s) {
    channel_start(s, RETAINED_LONG, SHORT_TIMEOUT);
    process *reader = pause_past_the_timeout(s);
    channel_send(s, 11, 20);
    assert_false(report_flag(site_consumer_info(s, "c", "gui"), "connected"));
    process_thaw(reader);
    channel_send(s, 21, 25);
    assert_nothing_lost(s, reader, "1-25");
}

static void it_does_so_across_a_restart_and_past_the_grace_period(site *s) {
    channel_start(s, RETAINED_LONG, ARGS("--client-timeout", "1s", "--grace", "200ms"));
    process *reader = pause_past_the_timeout(s);
    channel_send(s, 11, 15);
    site_restart_service(s);
    outlast_grace(s);
    channel_send(s, 16, 20);
    process_thaw(reader);
    assert_nothing_lost(s, reader, "1-20");
}

static void one_that_misses_the_grace_period_of_a_restart_goes_on_too(site *s) {
    channel_start(s, RETAINED_LONG, ARGS("--grace", "200ms"));
    channel_send(s, 1, 2);
    process *reader = start_reader(s, "--as=gui", "--prefetch=2");
    process_freeze(reader);
    channel_send(s, 3, 10);
    site_restart_service(s);
    process_await_err(s->service, PLACE_KEPT);
    channel_send(s, 11, 20);
    process_thaw(reader);
    assert_nothing_lost(s, reader, "3-20");
}

static void a_paused_consumer_holds_no_supplier_back_and_takes_no_seat(site *s) {
    channel_start(s, RETAINED_LONG "MaxQueueLength: 10\nMaxConsumers: 1\nRejectNewEvents: true\n",
                  SHORT_TIMEOUT);
    process *reader = pause_past_the_timeout(s);
    channel_send(s, 11, 40);
    assert_int_equal(process_stop(start_reader(s, "--as=other")), 0);
    process_thaw(reader);
    assert_nothing_lost(s, reader, "1-40");
}

static void a_purge_during_the_pause_is_counted_and_told(site *s) {
    channel_start(s, RETAINED_LONG, SHORT_TIMEOUT);
    process *reader = pause_past_the_timeout(s);
    channel_send(s, 11, 15);
    assert_contains(run_ncs(s, 0, "purge", "c", "--wait=0").out, "unread part of 1 replay\n");
    channel_send(s, 16, 20);
    process_thaw(reader);
    process_await_err(reader, "an operator purged the earlier events");
    WAIT_UNTIL(strstr(printed_numbers(s, reader), " 16-20") && channel_count(s, "pending") == 0);
    /* The two that had been sent may be handled before the news of the purge comes. */
    int64_t handled = printed_count(reader);
    assert_in_range(handled, 8, 10);
    assert_int_equal(channel_count(s, "delivered"), handled);
    assert_int_equal(channel_discards(s, "purged"), 15 - handled);
    WAIT_UNTIL(told_count(s, reader, TOLD_PURGED) == 15 - handled);
}

static void a_kick_ends_the_pause_for_good(site *s) {
    channel_start(s, RETAINED_LONG, SHORT_TIMEOUT);
    process *reader = pause_past_the_timeout(s);
    run_ncs(s, 0, "kick", "c", "gui");
    site_restart_service(s);
    process_thaw(reader);
    assert_int_equal(process_wait(reader), 1);
    assert_contains(process_err(reader), "kicked");
    assert_int_equal(channel_discards(s, "kicked"), 7);
}

static void a_pause_longer_than_the_retention_costs_only_what_is_gone(site *s) {
    channel_start(s, RETAINED_BRIEFLY, SHORT_TIMEOUT);
    process *reader = pause_past_the_timeout(s);
    WAIT_UNTIL(channel_lost(s, "gui"));
    assert_string_equal(report_text(channel_lost(s, "gui"), "reason"), "timeout");
    assert_int_equal(channel_discards(s, "timeout"), 7);

    /* A longer Retention keeps the next events however slow the return is. */
    site_configure(s, "c", RETAINED_LONG);
    process_signal(s->service, SIGHUP);
    process_await_err(s->service, "reloaded");
    channel_send(s, 11, 15);
    process_thaw(reader);
    await_printed(s, reader, "1-5 11-15");
    process_await_err(reader, "gap in channel \"c\"");
    WAIT_UNTIL(channel_count(s, "delivered") == 10);
    assert_int_equal(channel_count(s, "discarded"), 5);
}

/* A start before the history */

static bool retains_nothing(site *s) {
    return !*run_ncs(s, 0, "sub", "c", "--from=start", "--idle=200ms").out;
}

static const char *time_of_first_event(site *s, process *reader) {
    return report_text(json_array_get(json_lines(s, process_out(reader)), 0), "time");
}

/* Gives the time that the notice names. */
static const char *await_start_of_history(site *s, process *reader) {
    const char *notice = "there is a gap in channel \"c\": its history begins at ";
    process_await_err(reader, "are no longer retained");
    const char *start = strstr(process_err(reader), notice);
    require(start);
    start += strlen(notice);
    return site_format(s, "%.*s", (int)strcspn(start, ","), start);
}

static void a_start_before_the_history_is_told_where_that_begins(site *s) {
    channel_start(s, PERSISTENT_EVENTS "Retention: 200ms\n", NULL);
    process *live = start_reader(s, "--count=1");
    channel_send(s, 1, 3);
    assert_int_equal(process_wait(live), 0);
    WAIT_UNTIL(retains_nothing(s));
    site_configure(s, "c", RETAINED_LONG);
    process_signal(s->service, SIGHUP);
    process_await_err(s->service, "reloaded");
    channel_send(s, 4, 6);

    process *reader = start_reader(s, LONG_AGO);
    await_printed(s, reader, "4-6");
    const char *begins = await_start_of_history(s, reader);
    assert_true(strcmp(time_of_first_event(s, live), begins) < 0);
    assert_true(strcmp(begins, time_of_first_event(s, reader)) <= 0);

    process *exact = start_reader(s, "--from", begins, "--count=3");
    assert_int_equal(process_wait(exact), 0);
    assert_string_equal(printed_numbers(s, exact), "4-6");
    assert_string_equal(process_err(exact), "ready\n");

    site_restart_service(s);
    await_start_of_history(s, start_reader(s, LONG_AGO));
}

static void a_start_before_a_whole_history_is_no_gap(site *s) {
    channel_start(s, RETAINED_LONG, NULL);
    channel_send(s, 1, 3);
    process *reader = start_reader(s, LONG_AGO, "--count=3");
    assert_int_equal(process_wait(reader), 0);
    assert_string_equal(process_err(reader), "ready\n");
}

/* Naming comes back late */

enum { GRACE_MS = 3000 };

/* Nobody can reach the service meanwhile, so there is no sign of the time to wait for. */
static void restart_with_naming_late(site *s) {
    process_kill(s->naming);
    process_kill(s->service);
    s->service = site_launch_service(s, site_reserve_endpoint(s), s->service_flags);
    process_await_err(s->service, "listening on");
    pause_ms(GRACE_MS + 500);
    site_start_naming(s, NULL);
    process_await_ready(s->service);
}

static process *return_after_naming(site *s, const char *yaml) {
    channel_start(s, yaml, ARGS("--grace", site_format(s, "%dms", GRACE_MS)));
    process *reader = start_reader(s, "--as=gui");
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    send_samples(supplier, 1, 3);
    WAIT_UNTIL(channel_count(s, "delivered") == 3);
    process_freeze(reader);
    restart_with_naming_late(s);
    send_samples(supplier, 4, 6);
    process_thaw(reader);
    return reader;
}

static void a_place_is_kept_from_when_naming_knows_the_service(site *s) {
    assert_nothing_lost(s, return_after_naming(s, PERSISTENT_EVENTS), "1-6");
}

static void best_effort_events_are_held_from_when_naming_knows_the_service(site *s) {
    await_printed(s, return_after_naming(s, BEST_EFFORT), "1-6");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_paused_consumer_goes_on_from_where_it_was),
        SITE_TEST(it_does_so_across_a_restart_and_past_the_grace_period),
        SITE_TEST(one_that_misses_the_grace_period_of_a_restart_goes_on_too),
        SITE_TEST(a_paused_consumer_holds_no_supplier_back_and_takes_no_seat),
        SITE_TEST(a_purge_during_the_pause_is_counted_and_told),
        SITE_TEST(a_kick_ends_the_pause_for_good),
        SITE_TEST(a_pause_longer_than_the_retention_costs_only_what_is_gone),
        SITE_TEST(a_start_before_the_history_is_told_where_that_begins),
        SITE_TEST(a_start_before_a_whole_history_is_no_gap),
        SITE_TEST(a_place_is_kept_from_when_naming_knows_the_service),
        SITE_TEST(best_effort_events_are_held_from_when_naming_knows_the_service),
    };
    return RUN_TESTS(tests);
}
