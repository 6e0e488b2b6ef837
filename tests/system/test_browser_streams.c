/* The browser's streams of events. */
#include "tests/system/cli.h"
#include "tests/system/http.h"

#define HOSTILE "<b a=\"1\">'\\\r\n\ndata: {}\n\n\x1b[2J"

enum { MAX_STREAMS = 32 };

typedef struct stage {
    ncs_client *client;
    ncs_supplier *supplier;
    process *browser;
    const char *url;
} stage;

static stage set_stage(site *s) {
    site_start(s);
    stage made = {.client = site_client(s, NULL)};
    made.supplier = open_supplier(made.client, "c", HOSTILE, NULL);
    made.browser = site_start_browser(s, NULL);
    made.url = http_url(s, made.browser, "api/channels/c/events");
    return made;
}

static json_t *next_body(http_stream *stream) {
    return json_object_get(http_stream_next(stream, ""), "body");
}

static void await_connected(http_stream *stream, bool connected) {
    WAIT_UNTIL(report_flag(http_stream_next(stream, "status"), "connected") == connected);
}

static int64_t watchers(site *s) {
    return report_integer(site_info(s, "c"), "watchers");
}

static void publish_bytes(ncs_supplier *supplier, ncs_type *type, const char *bytes) {
    assert_ok(ncs_publish_bytes(supplier, type, bytes, strlen(bytes), NULL));
    ncs_type_release(&type);
}

static void every_kind_of_event_is_shown_as_ncs_sub_prints_it(site *s) {
    stage on = set_stage(s);
    process *sub = start_sub(s, "c", "--json", "--count", "4");
    http_stream *stream = http_stream_open(s, on.url);
    assert_json(s, http_stream_next(stream, "status"),
                "{\"connected\": true, \"shown\": 0, \"skipped\": 0}");

    send_samples(on.supplier, 0, 0);
    Probe__Alarm alarm = PROBE__ALARM__INIT;
    alarm.text = HOSTILE;
    assert_ok(ncs_publish(on.supplier, &alarm.base, NULL));
    ncs_type *type = NULL;
    assert_ok(ncs_type_opaque("Blob", &type));
    publish_bytes(on.supplier, type, "abc");
    assert_ok(ncs_type_from_descriptor(SAMPLE, &type));
    publish_bytes(on.supplier, type, "\xff\xff\xff");

    json_t *printed = printed_events(s, sub), *shown[4];
    for (size_t i = 0; i < 4; i++) {
        shown[i] = http_stream_next(stream, "");
        assert_true(json_equal(shown[i], json_array_get(printed, i)));
    }
    assert_int_equal(json_object_size(json_object_get(shown[0], "body")), 3);
    assert_string_equal(report_text(shown[1], "supplier"), HOSTILE);
    assert_string_equal(report_text(json_object_get(shown[1], "body"), "text"), HOSTILE);
    assert_string_equal(report_text(shown[2], "body"), "YWJj");
    assert_string_equal(report_text(shown[3], "body"), "////");
    assert_non_null(json_object_get(shown[3], "error"));
    assert_null(strpbrk(http_stream_text(stream), "\r\x1b"));
    WAIT_UNTIL(report_integer(http_stream_next(stream, "status"), "shown") == 4);
}

static const char *filtered(site *s, const stage *on, const char *filter) {
    return site_format(s, "%s?filter=%s", on->url, http_escape(s, filter));
}

static void filters_select_and_their_mistakes_are_told(site *s) {
    stage on = set_stage(s);
    http_stream *stream = http_stream_open(s, filtered(s, &on, "$.number + 1 == 4"));
    http_stream *misspelt = http_stream_open(s, filtered(s, &on, "$.numbr == 3"));
    send_samples(on.supplier, 1, 5);
    assert_int_equal(report_integer(http_stream_next(stream, ""), "count"), 3);
    assert_contains(report_text(http_stream_next(misspelt, "warning"), "message"), "numbr");

    http_answer refusal = http_get(s, filtered(s, &on, "$.number == "));
    assert_int_equal(refusal.status, 400);
    assert_contains(refusal.body, "column");
    refusal = http_get(s, filtered(s, &on, site_format(s, "TRUE%9000s", "")));
    assert_int_equal(refusal.status, 400);
}

static void a_stream_outlives_its_service_and_its_channel(site *s) {
    stage on = set_stage(s);
    http_stream *stream = http_stream_open(s, filtered(s, &on, "$.number != 1"));
    process_kill(s->service);
    await_connected(stream, false);
    site_restart_service(s);
    await_connected(stream, true);
    send_samples(on.supplier, 1, 2);
    assert_int_equal(report_integer(http_stream_next(stream, ""), "count"), 2);

    assert_ok(ncs_admin_destroy(on.client, "c"));
    await_connected(stream, false);
    await_connected(stream, false);
    assert_int_equal(json_array_size(site_channels(s)), 0);
    ncs_supplier *another = open_supplier(on.client, "c", NULL, NULL);
    await_connected(stream, true);
    send_alarms(another, 1);
    send_samples(another, 7, 7);
    assert_string_equal(report_text(next_body(stream), "number"), "7");
}

static void watching_takes_no_consumers_place(site *s) {
    site_configure(s, "c", "MaxConsumers: 1\n");
    stage on = set_stage(s);
    http_stream *before = http_stream_open(s, on.url);
    open_listener(on.client, "c", NULL, recorder_new(s));
    http_stream *after = http_stream_open(s, on.url);
    send_samples(on.supplier, 1, 1);
    assert_true(next_body(before) && next_body(after));
    assert_int_equal(report_length(site_info(s, "c"), "consumers"), 1);
    assert_int_equal(watchers(s), 2);

    assert_int_equal(http_request(s, "HEAD", on.url, NULL, NULL).status, 200);
    http_stream_close(before);
    http_stream_close(after);
    WAIT_UNTIL(watchers(s) == 0);
}

static void a_stalled_reader_holds_up_nothing_and_is_told_what_it_missed(site *s) {
    enum { EVENTS = 100, LENGTH = 200 * 1000 };
    site_configure(s, "c", "MaxQueueLength: 10\n");
    stage on = set_stage(s);
    http_stream *stalled = http_stream_open(s, on.url);
    http_stream_open(s, on.url); /* still stalled when the browser is stopped */
    /* Six times as long in JSON, so that even a sample of them overfills the sockets. */
    Probe__Alarm alarm = PROBE__ALARM__INIT;
    alarm.text = memset(site_alloc(s, LENGTH + 1), '\x01', LENGTH);
    for (int i = 0; i < EVENTS; i++) assert_ok(ncs_publish(on.supplier, &alarm.base, NULL));
    assert_ok(ncs_flush(on.supplier, PATIENCE_MS));
    assert_int_equal(
        report_integer(http_json(s, http_url(s, on.browser, "api/channels/c")), "pending"), 0);

    json_t *status = NULL;
    WAIT_UNTIL((status = http_stream_next(stalled, "status")) &&
               report_integer(status, "shown") + report_integer(status, "skipped") == EVENTS);
    assert_true(report_integer(status, "shown") > 0 && report_integer(status, "skipped") > 0);
    assert_int_equal(process_stop(on.browser), 0);
}

static void a_huge_event_is_skipped_with_a_warning(site *s) {
    stage on = set_stage(s);
    http_stream *stream = http_stream_open(s, on.url);
    assert_ok(publish_sample(on.supplier, 0, 1, 1024 * 1024));
    assert_contains(report_text(http_stream_next(stream, "warning"), "message"), "1 MiB");
    WAIT_UNTIL(report_integer(http_stream_next(stream, "status"), "skipped") == 1);
}

static void streams_are_bounded_and_do_not_prevent_a_stop(site *s) {
    stage on = set_stage(s);
    for (size_t i = 0; i < MAX_STREAMS; i++) http_stream_open(s, on.url);
    http_answer refusal = http_get(s, on.url);
    assert_int_equal(refusal.status, 503);
    assert_contains(refusal.body, "32 event streams");
    http_json(s, http_url(s, on.browser, "api/overview"));
    assert_int_equal(process_stop(on.browser), 0);
    WAIT_UNTIL(watchers(s) == 0);
}

static json_t *read_live(site *s, const stage *on, const char *cursor) {
    const char *path = site_format(s, "api/channels/c/live?cursor=%s", cursor);
    return json_lines(s, http_get(s, http_url(s, on->browser, path)).body);
}

static void short_requests_read_on_from_a_cursor(site *s) {
    stage on = set_stage(s);
    json_t *lines = NULL;
    WAIT_UNTIL(report_flag(json_array_get(lines = read_live(s, &on, ""), 0), "connected"));
    const char *cursor = report_text(json_array_get(lines, 0), "cursor");
    send_samples(on.supplier, 1, 2);
    WAIT_UNTIL(json_array_size(lines = read_live(s, &on, cursor)) == 3);
    assert_int_equal(report_integer(json_array_get(lines, 1), "count"), 2);
    cursor = report_text(json_array_get(lines, 2), "cursor");
    assert_int_equal(json_array_size(read_live(s, &on, cursor)), 1);

    assert_string_equal(report_text(json_array_get(read_live(s, &on, "1-0-0"), 0), "notice"),
                        "interrupted");
    assert_contains(http_get(s, http_url(s, on.browser, "api/channels/c/live?cursor=1-")).body,
                    "is not one that an answer gave");
    assert_int_equal(process_stop(on.browser), 0);
    WAIT_UNTIL(watchers(s) == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(every_kind_of_event_is_shown_as_ncs_sub_prints_it),
        SITE_TEST(filters_select_and_their_mistakes_are_told),
        SITE_TEST(a_stream_outlives_its_service_and_its_channel),
        SITE_TEST(watching_takes_no_consumers_place),
        SITE_TEST(a_stalled_reader_holds_up_nothing_and_is_told_what_it_missed),
        SITE_TEST(a_huge_event_is_skipped_with_a_warning),
        SITE_TEST(streams_are_bounded_and_do_not_prevent_a_stop),
        SITE_TEST(short_requests_read_on_from_a_cursor),
    };
    return RUN_TESTS(tests);
}
