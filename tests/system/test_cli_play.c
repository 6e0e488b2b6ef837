/* ncs play, on files that ncs record made. tests/python/test_play.py has those of another tool. */
#include "tests/system/cli.h"

static const char *recording(site *s) {
    return site_format(s, "%s/night.mcap", s->folder);
}

static process *start_recording(site *s, const char *channels) {
    return once_ready(process_start(s, ARGS("ncs", "record", channels, "-o", recording(s))));
}

static void an_event_keeps_its_domain_name_header_data_and_supplier(site *s) {
    site_start(s);
    process *record = start_recording(s, "c");
    process *first = start_sub(s, "c", "--count", "4", "--json", "--domain", "*");
    run_ncs(s, 0, "pub", "c", "Sample", "{\"number\": 1}", PROBE_PROTO, "--as", "mount");
    run_ncs(s, 0, "pub", "c", "Sample", "{\"number\": 2}", "--as", "caña", "--domain", "LAB",
            "--name", "slew", "--header", "Priority=0", "--header", "Timeout=1h", "--header",
            "who=me", "--data", "open=true", "--data", "count=-9007199254740993", "--data",
            "angle=0.1", "--data", "e=\"\"");
    run_ncs(s, 0, "pub", "c", "Sample", "{\"number\": 3}", "--as", "mount");
    run_ncs(s, 0, "pub", "c", "Frame", "\"AAEC\"", "--as", "camera");
    json_t *before = printed_events(s, first);
    assert_int_equal(process_stop(record), 0);

    process *second = start_sub(s, "copy", "--count", "4", "--json", "--domain", "*");
    outcome result = run_ncs(s, 0, "play", recording(s), "--rename", "c=copy", "--speed", "max");
    assert_string_equal(result.err, "ncs play: played 4 events\n");
    json_t *after = printed_events(s, second);
    const char *keys[] = {"type", "domain", "name", "header", "data", "supplier", "body"};
    for (size_t i = 0; i < 4; i++) {
        for (size_t k = 0; k < sizeof keys / sizeof *keys; k++) {
            json_t *was = json_object_get(json_array_get(before, i), keys[k]);
            json_t *is = json_object_get(json_array_get(after, i), keys[k]);
            if (was ? !json_equal(was, is) : is != NULL) FAIL("event %zu: %s differs", i, keys[k]);
        }
    }
    assert_int_equal(json_object_size(json_object_get(json_array_get(after, 1), "data")), 4);
}

/* Records the samples 1 to `count` on "c", from that many suppliers in turn. */
static void record_samples(site *s, int count, int suppliers) {
    process *record = start_recording(s, "c");
    ncs_client *client = site_client(s, NULL);
    for (int number = 1; number <= count; number++) {
        const char *name = site_format(s, "source%d", number % suppliers);
        ncs_supplier *supplier = open_supplier(client, "c", name, NULL);
        send_samples(supplier, number, number);
        assert_ok(ncs_supplier_close(&supplier));
    }
    assert_int_equal(process_stop(record), 0);
}

static void suppliers_that_take_turns_keep_their_order_also_past_max_suppliers(site *s) {
    site_configure(s, "narrow", "MaxSuppliers: 2\n");
    site_start(s);
    record_samples(s, 100, 3);
    for (int i = 0; i < 2; i++) {
        const char *channel = i ? "narrow" : "wide";
        recorder *r = recorder_new(s);
        ncs_consumer *consumer = open_listener(site_client(s, NULL), channel, NULL, r);
        run_ncs(s, 0, "play", recording(s), "--speed", "max", "--rename",
                site_format(s, "c=%s", channel));
        drain_consumer(consumer);
        assert_samples(r, 1, 100);
        assert_string_equal(recorder_event(r, 97).supplier, "source2");
    }
}

static void a_request_is_skipped_unless_asked_for(site *s) {
    site_start(s);
    process *record = start_recording(s, "dome");
    process *responder = start_sub(s, "dome", "--respond", "--exec", "echo carried out >&2");
    run_ncs(s, 0, "request", "dome", "Open");
    assert_int_equal(process_stop(record), 0);

    outcome result = run_ncs(s, 0, "play", recording(s));
    assert_contains(result.err, "skipped 1 request;");
    assert_contains(result.err, "played 0 events");
    result = run_ncs(s, 0, "play", recording(s), "--requests");
    assert_contains(result.err, "1 of 1 request got a reply");
    process_stop(responder);
    assert_int_equal(count_text(process_err(responder), "carried out"), 2);
    result = run_ncs(s, 1, "play", recording(s), "--requests", "--request-timeout", "100ms");
    assert_contains(result.err, "0 of 1 request got a reply");
}

static void a_stop_time_moves_with_its_event(site *s) {
    site_configure(s, "c", "StopTimeSupported: true\n");
    site_start(s);
    process *record = start_recording(s, "c");
    process *sub = start_sub(s, "c", "--count", "3", "--json");
    run_ncs(s, 0, "pub", "c", "Alert", "{}", "--header", "StopTime=2200-01-01T00:00:00Z");
    assert_int_equal(process_stop(record), 0);
    run_ncs(s, 0, "play", recording(s), "--header-times", "keep");
    assert_contains(run_ncs(s, 0, "play", recording(s)).err, "StopTime move with their events");
    json_t *events = printed_events(s, sub);
    const char *times[3];
    for (size_t i = 0; i < 3; i++)
        times[i] = report_text(json_object_get(json_array_get(events, i), "header"), "StopTime");
    assert_string_equal(times[1], times[0]);
    assert_true(strcmp(times[2], times[0]) > 0);
    assert_contains(times[2], "2200-01-01T00:");

    outcome result = run_ncs(s, 1, "play", recording(s), "--rename", "c=plain");
    assert_contains(result.err, "--header-times drop");
    assert_contains(result.err, "0 accepted, 1 refused");
    run_ncs(s, 0, "play", recording(s), "--rename", "c=plain", "--header-times", "drop");
}

static void a_slip_in_the_arguments_publishes_nothing(site *s) {
    site_start(s);
    record_samples(s, 1, 1);
    const char *file = recording(s);
    assert_refused(s, 2, "matches no channel of the recording, which has c", "play", file,
                   "--rename", "weather=test");
    assert_refused(s, 2, "matches no channel", "play", file, "--exclude", "c,weather");
    assert_refused(s, 2, "must be OLD=NEW", "play", file, "--rename", "c");
    assert_refused(s, 2, "bad channel name", "play", file, "--rename", "c=a/b");
    assert_refused(s, 2, "or max", "play", file, "--speed", "0");
    assert_refused(s, 2, "write +5s", "play", file, "--from", "5");
    assert_refused(s, 2, "--from is after that", "play", file, "--from", "+1h");
    assert_refused(s, 2, "named twice", "play", file, file);
    assert_refused(s, 2, "README.md: it is not an MCAP file", "play", file, "README.md");
    assert_refused(s, 2, "it is a folder", "play", s->folder);
    assert_refused(s, 2, "No such file", "play", "missing.mcap");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(an_event_keeps_its_domain_name_header_data_and_supplier),
        SITE_TEST(suppliers_that_take_turns_keep_their_order_also_past_max_suppliers),
        SITE_TEST(a_request_is_skipped_unless_asked_for),
        SITE_TEST(a_stop_time_moves_with_its_event),
        SITE_TEST(a_slip_in_the_arguments_publishes_nothing),
    };
    return RUN_TESTS(tests);
}
