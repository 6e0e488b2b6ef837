/* ncs sub: what it prints, and how it ends. */
#include "tests/system/cli.h"

static void json_has_every_part_of_the_event(site *s) {
    site_start(s);
    process *sub = start_sub(s, "fridge", "--count", "1", "--json");
    run_ncs(s, 0, "pub", "fridge", FRIDGE_TYPE, "{\"absoluteDiff\": 3.7}", FRIDGE_PROTO);
    json_t *events = printed_events(s, sub), *event = json_array_get(events, 0);
    assert_contains(report_text(event, "time"), "Z");
    json_object_del(event, "time");
    assert_contains(report_text(event, "accepted"), "Z");
    json_object_del(event, "accepted");
    assert_true(report_integer(event, "position") > 0);
    json_object_del(event, "position");
    assert_int_equal(strspn(report_text(event, "supplier_id"), "0123456789abcdef"), 32);
    json_object_del(event, "supplier_id");
    assert_json(s, events,
                "[{\"channel\": \"fridge\", \"domain\": \"ALMA\", \"name\": \"\", \"count\": 1,"
                " \"type\": \"fridge.TemperatureDataBlockEvent\", \"supplier\": \"ncs\","
                " \"redelivered\": false, \"deliveries\": 1, \"header\": {}, \"data\": {},"
                " \"body\": {\"absolute_diff\": 3.7, \"status\": \"OVERREF\"}}]");
    assert_string_equal(process_err(sub), "ncs sub: created channel \"fridge\"\nready\n");
}

static void a_readable_event_is_one_inert_line(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--count", "1");
    run_ncs(s, 0, "pub", "c", "Alarm", "{\"text\": \"a\\u009bb\"}", PROBE_PROTO, "--as", "cúpula",
            "--name", "two\nlines", "--domain", "LAB", "--data", "clear=\x1b[2J", "--data", "x=2.0",
            "--data", "id=\"7\"");
    assert_int_equal(process_wait(sub), 0);
    const char *line = process_out(sub);
    assert_contains(line, "Z cúpula LAB/probe.Alarm #1 \"two\\nlines\" "
                          "data(clear=\\x1b[2J x=2.0 id=\"7\") {");
    assert_contains(line, "a\\u009bb");
    assert_string_equal(strchr(line, '\n'), "\n");
}

static void a_body_that_does_not_fit_its_schema_is_still_shown(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--count", "1");
    ncs_type *type = NULL;
    assert_ok(ncs_type_from_descriptor(ALARM, &type));
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    assert_ok(ncs_publish_bytes(supplier, type, "\x0a\x7f", 2, NULL));
    ncs_type_release(&type);
    assert_int_equal(process_wait(sub), 0);
    assert_contains(process_out(sub), "probe.Alarm #1 (2 unreadable bytes: ");
}

static void types_are_chosen_by_short_name_pattern_and_domain(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "Door", "Temp*", "x.Full", "--count", "4", "--json");
    process *lab = start_sub(s, "c", "--domain", "LAB", "--count", "1", "--json");
    const char *const published[] = {"Door", "a.BackDoor", "a.b.Door", "y.x.Full", "a.Temperature"};
    for (size_t i = 0; i < 5; i++) run_ncs(s, 0, "pub", "c", published[i], "{}");
    run_ncs(s, 0, "pub", "c", "x.Full", "{}", "--domain", "LAB");

    json_t *events = printed_events(s, sub);
    const char *const wanted[] = {"Door", "a.b.Door", "a.Temperature", "x.Full"};
    for (size_t i = 0; i < 4; i++)
        assert_string_equal(report_text(json_array_get(events, i), "type"), wanted[i]);
    assert_string_equal(report_text(json_array_get(printed_events(s, lab), 0), "domain"), "LAB");
}

static void a_misspelt_type_draws_a_note(site *s) {
    site_start(s);
    run_ncs(s, 0, "pub", "c", "Alarm", "{}", PROBE_PROTO);
    assert_contains(process_err(start_sub(s, "c", "Alram")), "did you mean \"probe.Alarm\"?");
    assert_string_equal(process_err(start_sub(s, "c", "Alarm", "Unrelated")), "ready\n");
}

static void count_takes_exactly_that_many_of_a_burst(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--count", "7", "--json");
    process_freeze(sub);
    send_samples(open_supplier(site_client(s, NULL), "c", NULL, NULL), 1, 500);
    process_thaw(sub);
    json_t *events = printed_events(s, sub);
    assert_int_equal(json_array_size(events), 7);
    assert_int_equal(report_integer(json_array_get(events, 6), "count"), 7);
}

static void an_event_is_written_out_before_it_is_acknowledged(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--json", "--as", "screen");
    send_samples(open_supplier(site_client(s, NULL), "c", NULL, NULL), 1, 3);
    WAIT_UNTIL(report_integer(site_consumer_info(s, "c", "screen"), "delivered") == 3);
    process_kill(sub);
    assert_int_equal(json_array_size(json_lines(s, process_out(sub))), 3);
}

static void idle_ends_it_and_fails_only_short_of_the_count(site *s) {
    site_start(s);
    assert_string_equal(run_ncs(s, 0, "sub", "c", "--idle", "50ms").out, "");
    assert_refused(s, 1, "got 0 of 2 events", "sub", "c", "--idle", "50ms", "--count", "2");
}

static void a_signal_ends_it_cleanly(site *s) {
    site_start(s);
    process *counting = start_sub(s, "c", "--count", "5");
    process *endless = start_sub(s, "c");
    process_signal(endless, SIGINT);
    assert_int_equal(process_wait(endless), 0);
    assert_string_equal(process_err(endless), "ready\n");
    assert_int_equal(process_stop(counting), 1);
    assert_contains(process_err(counting), "stopped after 0 of 5 events");
    WAIT_UNTIL(report_length(site_info(s, "c"), "consumers") == 0);
}

static void a_closed_pipe_ends_it_quietly(site *s) {
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    /* After one event it is idle when the reader leaves, and after many it is writing. */
    const int64_t bursts[] = {1, 5000};
    for (size_t i = 0; i < 2; i++) {
        process *shell = once_ready(
            process_start(s, ARGS("sh", "-c", "{ \"$0\" sub c; echo \"status $?\" >&2; } | head -1",
                                  built_program(s, "ncs"))));
        send_samples(supplier, 1, bursts[i]);
        assert_int_equal(process_wait(shell), 0);
        assert_string_equal(process_err(shell), "ready\nstatus 0\n");
    }
}

static void a_full_disk_is_a_failure_and_handles_nothing(site *s) {
    site_start(s);
    process *sub = once_ready(
        process_start(s, ARGS("sh", "-c", "\"$0\" sub c >/dev/full", built_program(s, "ncs"))));
    run_ncs(s, 0, "pub", "c", "Tick", "{}");
    assert_int_equal(process_wait(sub), 1);
    assert_contains(process_err(sub), "cannot write to standard output");
    WAIT_UNTIL(report_length(site_info(s, "c"), "consumers") == 0);
    json_t *channel = site_info(s, "c");
    assert_int_equal(report_integer(channel, "delivered"), 0);
    assert_int_equal(report_integer(json_object_get(channel, "discards"), "closed"), 1);
}

static void it_rides_out_a_restart_and_tells_of_it(site *s) {
    process *sub = process_start(s, ARGS("ncs", "sub", "c", "--count=1", "--json", "--wait=20s"));
    site_start(s);
    process_await_ready(sub);
    site_restart_service(s);
    process_await_err(sub, "reconnected");
    run_ncs(s, 0, "pub", "c", "Tick", "{}");
    assert_int_equal(json_array_size(printed_events(s, sub)), 1);
    assert_contains(process_err(sub), "reconnecting");
    assert_contains(process_err(sub), "warning: ");
}

static void a_refusal_by_the_channel_is_a_failure(site *s) {
    site_configure(s, "c", "MaxConsumers: 1\n");
    site_start(s);
    start_sub(s, "c");
    assert_refused(s, 1, "MaxConsumers", "sub", "c");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(json_has_every_part_of_the_event),
        SITE_TEST(a_readable_event_is_one_inert_line),
        SITE_TEST(a_body_that_does_not_fit_its_schema_is_still_shown),
        SITE_TEST(types_are_chosen_by_short_name_pattern_and_domain),
        SITE_TEST(a_misspelt_type_draws_a_note),
        SITE_TEST(count_takes_exactly_that_many_of_a_burst),
        SITE_TEST(an_event_is_written_out_before_it_is_acknowledged),
        SITE_TEST(idle_ends_it_and_fails_only_short_of_the_count),
        SITE_TEST(a_signal_ends_it_cleanly),
        SITE_TEST(a_closed_pipe_ends_it_quietly),
        SITE_TEST(a_full_disk_is_a_failure_and_handles_nothing),
        SITE_TEST(it_rides_out_a_restart_and_tells_of_it),
        SITE_TEST(a_refusal_by_the_channel_is_a_failure),
    };
    return RUN_TESTS(tests);
}
