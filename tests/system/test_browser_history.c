/* The browser's route for history queries. */
#include "tests/system/cli.h"
#include "tests/system/http.h"
#include "tests/system/keys.h"
#include "tests/system/tcp.h"

#include <stdio.h>
#include <sys/socket.h>

#define RETAINS "EventReliability: Persistent\nRetention: 1h\n"

enum { MAX_QUERIES = 16 };

static const char *url_of(site *s, process *browser, const char *parameters) {
    return http_url(s, browser, site_format(s, "api/history/events?%s", parameters));
}

static json_t *lines_of(site *s, process *browser, const char *parameters) {
    http_answer answer = http_get(s, url_of(s, browser, parameters));
    if (answer.status != 200) FAIL("%s gave %ld: %s", parameters, answer.status, answer.body);
    assert_contains(answer.headers, "Content-Type: application/x-ndjson");
    return json_lines(s, answer.body);
}

/* Its events and notices, as in "gap a1 b2 end". */
static const char *ask(site *s, process *browser, const char *parameters) {
    const char *text = "";
    size_t index = 0;
    json_t *lines = lines_of(s, browser, parameters), *line = NULL;
    json_array_foreach (lines, index, line) {
        json_t *body = json_object_get(line, "body");
        text = site_format(s, "%s%s%s%s", text, index ? " " : "",
                           report_text(line, body ? "channel" : "notice"),
                           body ? report_text(body, "number") : "");
    }
    return text;
}

static void expect_error(site *s, process *browser, const char *parameters, long status,
                         const char *text) {
    http_answer answer = http_get(s, url_of(s, browser, parameters));
    assert_contains(report_text(site_parse(s, answer.body), "error"), text);
    assert_int_equal(answer.status, status);
}

static ncs_supplier *start_retaining(site *s) {
    site_configure(s, "a", RETAINS);
    site_start(s);
    return open_supplier(site_client(s, NULL), "a", NULL, NULL);
}

static void each_parameter_narrows_the_answer(site *s) {
    site_write(s, "cdb/services.yaml", "Channels:\n  b: other\n");
    site_configure(s, "b", RETAINS);
    ncs_supplier *a = start_retaining(s);
    site_start_service(s, ARGS("--name", "other"));
    ncs_supplier *b = open_supplier(site_client(s, NULL), "b", NULL, NULL);
    for (int number = 1; number <= 6; number++) send_samples(number % 2 ? a : b, number, number);
    process *browser = site_start_browser(s, NULL);

    json_t *all = lines_of(s, browser, "channels=a,b");
    assert_json(s, json_array_get(all, 6), "{\"notice\":\"end\",\"events\":6,\"complete\":true}");
    const char *from = report_text(json_array_get(all, 1), "accepted");
    const char *until = report_text(json_array_get(all, 4), "accepted");
    long long third = report_integer(json_array_get(all, 2), "position");
    const char *const cases[][2] = {
        {"channels=*", "a1 b2 a3 b4 a5 b6 end"},
        {site_format(s, "channels=a,b&from=%s&until=%s", from, until), "b2 a3 b4 end"},
        {"channels=a,b&filter=$number%3E4", "a5 b6 end"},
        {"channels=a&type=probe.Alarm", "end"},
        {"channels=a&domain=other", "end"},
        {"channels=a&type=*.Sample&last=2&kept=false", "a3 a5 end"},
        {site_format(s, "channels=a&last=2&before=%lld", third), "a1 end"},
        {site_format(s, "channels=a&after=%lld", third), "a5 end"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(ask(s, browser, cases[i][0]), cases[i][1]);
}

static void what_is_lacking_or_wrong_is_told(site *s) {
    site_configure(s, "plain", "KeepLast: true\n");
    ncs_supplier *a = start_retaining(s);
    assert_ok(publish_sample(a, 0, 1, 1 << 20));
    send_samples(a, 2, 2);
    send_samples(open_supplier(site_client(s, NULL), "plain", NULL, NULL), 3, 4);
    process *browser = site_start_browser(s, NULL);

    assert_string_equal(ask(s, browser, "channels=a"), "large a2 end");
    assert_string_equal(ask(s, browser, "channels=plain&kept=true"), "plain4 end");
    json_t *lines = lines_of(s, browser, "channels=a,plain&last=1");
    assert_string_equal(report_text(report_find(lines, "notice", "gap"), "channel"), "plain");
    assert_false(report_flag(json_array_get(lines, 2), "complete"));
    expect_error(s, browser, "channels=plain", 409, "plain");
    expect_error(s, browser, "channels=absent", 404, "absent");
    expect_error(s, browser, "", 400, "give channels");
    expect_error(s, browser, "channels=a/b", 400, "a/b");
    expect_error(s, browser, "channels=a&from=2026-12-25T03:00:00+01:00", 400, "%2B");
    expect_error(s, browser, "channels=a&last=-1", 400, "last \"-1\"");
    expect_error(s, browser, "channels=a&kept=yes", 400, "kept \"yes\"");
    expect_error(s, browser, "channels=a&filter=$a%3E", 400, "column");
    expect_error(s, browser, "channels=a,plain&before=5", 400, "one channel");
}

static void it_reads_only_what_its_key_may(site *s) {
    GRANT(s, "plant", "Publish: \"*\"", "viewer", "Read: a, Admin: b");
    site_configure(s, "a", RETAINS);
    site_configure(s, "b", RETAINS);
    keys_start_site(s);
    ncs_client *plant = keys_client(s, "plant", NULL);
    send_samples(open_supplier(plant, "a", NULL, NULL), 1, 1);
    send_samples(open_supplier(plant, "b", NULL, NULL), 2, 2);
    process *browser = site_start_browser(s, ARGS(KEY_FLAGS(s, "viewer")));
    assert_string_equal(ask(s, browser, "channels=*"), "a1 end");
    expect_error(s, browser, "channels=b", 403, "does not grant");
}

/* The answer is far larger than what the sockets hold. */
static process *start_with_long_answer(site *s) {
    ncs_supplier *a = start_retaining(s);
    for (int number = 1; number <= 500; number++) assert_ok(publish_sample(a, 0, number, 50000));
    assert_ok(ncs_supplier_close(&a));
    return site_start_browser(s, NULL);
}

static bool close_reader(void *reader) {
    return fclose(reader) == 0;
}

/* Asks for that answer, and reads only its start. HTTP/1.0 keeps the body free of chunks. */
static FILE *start_reader(site *s, process *browser) {
    const char *address = process_endpoint(browser) + strlen("http://");
    int peer = tcp_connect(site_format(s, "tcp://%.*s", (int)strcspn(address, "/"), address));
    require(peer >= 0);
    const struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    dprintf(peer, "GET /api/history/events?channels=a HTTP/1.0\r\nHost: localhost\r\n\r\n");
    FILE *reader = fdopen(peer, "r");
    require(reader);
    site_defer(s, STAGE_MEMORY, close_reader, reader);
    char head[64];
    require(fgets(head, sizeof head, reader));
    assert_contains(head, " 200 ");
    return reader;
}

static void stalled_readers_block_nobody_and_free_their_places(site *s) {
    process *browser = start_with_long_answer(s);
    FILE *first = start_reader(s, browser);
    for (size_t i = 1; i < MAX_QUERIES; i++) start_reader(s, browser);
    expect_error(s, browser, "channels=a&last=1", 503, "limit");
    http_json(s, http_url(s, browser, "api/channels/a"));
    /* Only a close resets the connection, and the teardown still needs a descriptor. */
    require(freopen("/dev/null", "r", first));
    WAIT_UNTIL(http_get(s, url_of(s, browser, "channels=a&last=1")).status == 200);
    assert_int_equal(process_stop(browser), 0);
}

static void a_failure_half_way_is_the_last_line(site *s) {
    FILE *reader = start_reader(s, start_with_long_answer(s));
    run_ncs(s, 0, "destroy", "a");
    char *line = site_alloc(s, 1 << 20);
    while (fgets(line, 1 << 20, reader)) continue;
    assert_true(feof(reader));
    assert_contains(line, "{\"notice\":\"failure\",\"events\":");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(each_parameter_narrows_the_answer),
        SITE_TEST(what_is_lacking_or_wrong_is_told),
        SITE_TEST(it_reads_only_what_its_key_may),
        SITE_TEST(stalled_readers_block_nobody_and_free_their_places),
        SITE_TEST(a_failure_half_way_is_the_last_line),
    };
    return RUN_TESTS(tests);
}
