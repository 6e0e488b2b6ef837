/* The command line on channels that keep events: durable consumers, and earlier events. */
#include "tests/system/cli.h"

/* The durable consumer "logger" is away, and is owed the samples from 1 to `last`. */
static ncs_supplier *owe_samples(site *s, int64_t last) {
    site_configure(s, "c", "EventReliability: Persistent\nRetention: 1h\nKeepLast: true\n");
    site_start(s);
    assert_int_equal(process_stop(start_sub(s, "c", "--durable", "logger")), 0);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    send_samples(supplier, 1, last);
    return supplier;
}

/* Runs ncs sub with one more flag, and checks that it prints just those samples. */
static json_t *take(site *s, const char *flag, int first, int last) {
    const char *count = site_format(s, "--count=%d", last - first + 1);
    json_t *events = json_lines(s, run_ncs(s, 0, "sub", "c", flag, count, "--json").out);
    assert_int_equal(json_array_size(events), last - first + 1);
    for (int number = first; number <= last; number++)
        assert_int_equal(report_integer(json_array_get(events, (size_t)(number - first)), "count"),
                         number);
    return events;
}

static int64_t pending(site *s) {
    return report_integer(site_consumer_info(s, "c", "logger"), "pending");
}

static void count_acknowledges_exactly_that_many(site *s) {
    owe_samples(s, 2000);
    const int ends[] = {1, 8, 264, 1000, 2000};
    for (int i = 0, first = 1; i < 5; first = ends[i++] + 1) {
        json_t *events = take(s, "--durable=logger", first, ends[i]);
        assert_false(report_flag(json_array_get(events, 0), "redelivered"));
        assert_int_equal(pending(s), 2000 - ends[i]);
    }
}

static void the_place_is_on_disk_when_it_exits(site *s) {
    owe_samples(s, 10);
    take(s, "--durable=logger", 1, 4);
    site_restart_service(s);
    take(s, "--durable=logger", 5, 10);
}

static void a_place_that_is_not_confirmed_is_a_failure(site *s) {
    owe_samples(s, 1);
    process *sub = start_sub(s, "c", "--durable=logger");
    process_await_out(sub, "#1");
    process_kill(s->service);
    assert_int_equal(process_stop(sub), 1);
    assert_contains(process_err(sub), "may not be stored");
}

static void events_that_a_full_disk_refused_stay_owed(site *s) {
    owe_samples(s, 10);
    outcome result = process_run(
        s, NULL,
        ARGS("sh", "-c", "\"$0\" sub c --durable logger >/dev/full", built_program(s, "ncs")));
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "cannot write to standard output");
    assert_int_equal(pending(s), 10);
    take(s, "--durable=logger", 1, 10);
}

/* The reader leaves while a write of more than the pipe holds is under way. */
static void events_that_a_closed_pipe_refused_stay_owed(site *s) {
    owe_samples(s, 0);
    process *shell = once_ready(process_start(
        s, ARGS("sh", "-c", "{ \"$0\" sub c --durable logger; echo \"status $?\" >&2; } | head -c1",
                built_program(s, "ncs"))));
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    assert_ok(publish_sample(supplier, 0, 1, (size_t)1024 * 1024));
    assert_int_equal(process_wait(shell), 0);
    assert_string_equal(process_err(shell), "ready\nstatus 0\n");
    assert_true(report_flag(json_array_get(take(s, "--durable=logger", 1, 1), 0), "redelivered"));
}

static void info_lists_a_durable_consumer_and_kick_removes_it(site *s) {
    ncs_supplier *supplier = owe_samples(s, 3);
    const char *text = run_ncs(s, 0, "info", "c").out;
    assert_contains(text, "Persistent  true\n");
    assert_contains(text, "DURABLE  STATE");
    assert_contains(text, "  0        3  ");
    assert_contains(text, "s          0     0  logger   away");
    run_ncs(s, 0, "kick", "c", "logger");
    site_restart_service(s);
    assert_contains(run_ncs(s, 0, "info", "c").out, "No consumers.");

    process *sub = start_sub(s, "c", "--durable=logger", "--count=1");
    send_samples(supplier, 4, 4);
    assert_int_equal(process_wait(sub), 0);
    assert_contains(process_out(sub), "#4");
}

static void from_begins_at_the_start_a_time_or_the_last_event(site *s) {
    send_samples(owe_samples(s, 3), 4, 6);
    json_t *events = take(s, "--from=start", 1, 6);
    take(s, site_format(s, "--from=%s", report_text(json_array_get(events, 3), "time")), 4, 6);
    take(s, "--from=last", 6, 6);
}

static void from_applies_only_to_a_durable_consumers_first_run(site *s) {
    owe_samples(s, 600);
    const char *const *command =
        ARGS("ncs", "sub", "c", "--durable=late", "--from=start", "--count=300", "--json");
    for (int first = 1; first < 600; first += 300) {
        outcome result = process_run(s, NULL, command);
        assert_int_equal(result.status, 0);
        assert_int_equal(report_integer(json_array_get(json_lines(s, result.out), 0), "count"),
                         first);
    }
}

static void after_starts_just_past_a_position_and_overrides_the_place(site *s) {
    owe_samples(s, 6);
    json_t *events = take(s, "--durable=logger", 1, 5);
    const char *after = site_format(
        s, "--after=%lld", (long long)report_integer(json_array_get(events, 1), "position"));
    site_restart_service(s);
    take(s, after, 3, 6);
    assert_contains(run_ncs(s, 0, "sub", "c", "--durable=logger", after, "--count=1").out, " #3 ");
    take(s, "--durable=logger", 4, 6);

    run_ncs(s, 0, "destroy", "c");
    assert_refused(s, 1, "position", "sub", "c", after);
    assert_refused(s, 1, "ersistent", "sub", "other", after);
}

static void a_name_drops_a_type_only_with_resubscribe(site *s) {
    ncs_supplier *supplier = owe_samples(s, 3);
    assert_refused(s, 1, "give --resubscribe", "sub", "c", "Alarm", "--durable=logger");
    assert_int_equal(pending(s), 3);
    process *sub = start_sub(s, "c", "Alarm", "--durable=logger", "--resubscribe", "--count=1");
    send_alarms(supplier, 1);
    assert_int_equal(process_wait(sub), 0);
    assert_int_equal(report_integer(site_consumer_info(s, "c", "logger"), "dead"), 3);
}

static void flags_that_make_no_sense_are_refused(site *s) {
    assert_refused(s, 2, "more than 0", "sub", "c", "--after=0");
    for (const char *const *bad = ARGS("-1", "0x10", "1e3", "7 ", ""); *bad; bad++)
        assert_refused(s, 2, "not a whole number", "sub", "c", "--after", *bad);
    assert_refused(s, 2, "too large", "sub", "c", "--after=99999999999999999999");
    assert_refused(s, 2, "does not go with --from", "sub", "c", "--after=1", "--from=start");
    assert_refused(s, 2, "does not go with --after", "sub", "c", "--after=1", "--group=g");
    assert_refused(s, 2, "more than 0", "sub", "c", "--max-deliveries=0");
    assert_refused(s, 2, "MaxDeliveries", "sub", "c", "--max-deliveries=2", "--group=g");
    assert_refused(s, 2, "needs --durable", "sub", "c", "--resubscribe");
    assert_refused(s, 2, "empty", "sub", "c", "--exec=");
}

static void what_cannot_be_had_is_refused_with_the_remedy(site *s) {
    assert_refused(s, 2, "start, last or a time", "sub", "c", "--from", "yesterday");
    assert_refused(s, 2, "durable name", "sub", "c", "--durable", "two words");
    site_start(s);
    assert_refused(s, 1, "Persistent", "sub", "c", "--durable", "logger");
    assert_refused(s, 1, "Retention", "sub", "c", "--from", "start");
    assert_refused(s, 1, "KeepLast", "sub", "c", "--from", "last");
    assert_contains(run_ncs(s, 0, "info", "c").out, "Persistent  false\n");
}

static void up_passes_the_disk_budget_on(site *s) {
    process *up = once_ready(
        process_start(s, ARGS("ncs", "up", "--data", s->data, "--memory=256K", "--disk=1M")));
    process *stuck = start_sub(s, "c");
    process_freeze(stuck);
    outcome result = process_run(
        s, NULL, ARGS("sh", "-c", "yes {} | \"$0\" pub c T --wait 1s", built_program(s, "ncs")));
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "--disk of 1 MiB");
    process_kill(stuck);
    assert_int_equal(process_stop(up), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(count_acknowledges_exactly_that_many),
        SITE_TEST(the_place_is_on_disk_when_it_exits),
        SITE_TEST(a_place_that_is_not_confirmed_is_a_failure),
        SITE_TEST(events_that_a_full_disk_refused_stay_owed),
        SITE_TEST(events_that_a_closed_pipe_refused_stay_owed),
        SITE_TEST(info_lists_a_durable_consumer_and_kick_removes_it),
        SITE_TEST(from_begins_at_the_start_a_time_or_the_last_event),
        SITE_TEST(from_applies_only_to_a_durable_consumers_first_run),
        SITE_TEST(after_starts_just_past_a_position_and_overrides_the_place),
        SITE_TEST(a_name_drops_a_type_only_with_resubscribe),
        SITE_TEST(flags_that_make_no_sense_are_refused),
        SITE_TEST(what_cannot_be_had_is_refused_with_the_remedy),
        SITE_TEST(up_passes_the_disk_budget_on),
    };
    return RUN_TESTS(tests);
}
