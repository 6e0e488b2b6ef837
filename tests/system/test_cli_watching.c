/* ncs sub for displays and watchdogs: --latest, --max-rate and --suppliers. */
#include "tests/system/cli.h"

static void a_slow_reader_gets_one_old_line_and_then_the_newest(site *s) {
    site_start(s);
    const char *script = "exec 3<&0; \"$0\" sub c --latest --as=panel --count=2 |"
                         " { read -r _ <&3; cat; }";
    process *pipeline =
        once_ready(process_start(s, ARGS("sh", "-c", script, built_program(s, "ncs"))));
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    for (int64_t number = 1; number <= 200; number++) send_samples(supplier, number, number);
    process_write(pipeline, "go\n");
    assert_int_equal(process_wait(pipeline), 0);
    assert_contains(process_out(pipeline), " #1 ");
    assert_contains(process_out(pipeline), " #200 ");
    assert_null(strstr(process_err(pipeline), "discarded"));
}

static void max_rate_holds_each_key_back_and_shows_in_info(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--max-rate=0.001", "--as=panel");
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    send_samples(supplier, 1, 1);
    process_await_out(sub, "Sample #1");
    send_samples(supplier, 2, 10);
    send_alarms(supplier, 1);
    process_await_out(sub, "Alarm #1");
    assert_int_equal(count_text(process_out(sub), "\n"), 2);
    const char *info = squeezed(s, run_ncs(s, 0, "info", "c").out);
    assert_contains(info, "\nDiscarded 0\n");
    assert_contains(info, "\nSuperseded 8\n");
    assert_contains(info, " panel 0.001/s 8\n");
}

static void a_durable_name_keeps_its_choice_of_latest(site *s) {
    site_configure(s, "c", "EventReliability: Persistent\n");
    site_start(s);
    assert_int_equal(process_stop(start_sub(s, "c", "--durable=log")), 0);
    const char *error = run_ncs(s, 1, "sub", "c", "--durable=log", "--latest").err;
    assert_contains(error, "takes every event");
    assert_null(strstr(error, "resubscribe"));
}

static void notices_are_lines_that_count_and_pub_pass_over(site *s) {
    site_start(s);
    process *json = start_sub(s, "c", "--suppliers", "--json", "--count=2");
    process *text = start_sub(s, "c,d", "--suppliers");
    run_ncs(s, 0, "pub", "c", "T", "{}", "--as=mast");
    process_await_out(json, "\"closed\"");
    run_ncs(s, 0, "pub", "c", "T", "{}");
    json_t *lines = printed_events(s, json);
    assert_int_equal(json_array_size(lines), 6);
    json_t *nobody = json_array_get(lines, 0), *joined = json_array_get(lines, 1);
    assert_string_equal(report_text(nobody, "notice"), "present");
    assert_true(json_is_null(json_object_get(nobody, "pid")));
    assert_string_equal(report_text(joined, "notice"), "joined");
    assert_string_equal(report_text(joined, "supplier"), "mast");
    assert_null(json_object_get(joined, "type"));
    assert_string_equal(report_text(json_array_get(lines, 2), "type"), "T");
    const char *id = report_text(joined, "id");
    assert_string_equal(report_text(json_array_get(lines, 2), "supplier_id"), id);
    assert_string_not_equal(report_text(json_array_get(lines, 5), "supplier_id"), id);
    process_await_out(text, "Z c notice closed: ");

    feed_ncs(s, 0, process_out(json), "pub", "copy", "--events");
    assert_int_equal(report_integer(site_info(s, "copy"), "accepted"), 2);
}

static void a_watchdog_hears_of_a_silent_and_a_lost_supplier(site *s) {
    site_configure(s, "c", "ExpectedInterval: 100ms\n");
    site_start(s);
    process *watchdog = start_sub(s, "c", "--suppliers", "--filter=FALSE", "--json");
    process *runner = start_sub(s, "c", "--suppliers", "--exec=echo ran");
    process *supplier = process_start(s, ARGS("ncs", "pub", "c", "T"));
    process_write(supplier, "{}\n");
    process_await_out(watchdog, "\"event_type\":\"T\"");
    process_kill(supplier);
    process_await_out(watchdog, "{\"notice\":\"lost\"");
    assert_null(strstr(process_out(watchdog), "\"body\""));
    process_await_out(runner, "Z notice lost: ");
    assert_contains(process_out(runner), "\nran\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_slow_reader_gets_one_old_line_and_then_the_newest),
        SITE_TEST(max_rate_holds_each_key_back_and_shows_in_info),
        SITE_TEST(a_durable_name_keeps_its_choice_of_latest),
        SITE_TEST(notices_are_lines_that_count_and_pub_pass_over),
        SITE_TEST(a_watchdog_hears_of_a_silent_and_a_lost_supplier),
    };
    return RUN_TESTS(tests);
}
