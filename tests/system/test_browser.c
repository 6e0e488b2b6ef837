/* The browser's JSON API, its files and its health. */
#include <glob.h>

#include "tests/system/cli.h"
#include "tests/system/http.h"
#include "tests/system/text_file.h"

#define PAGE "clients/browser/page/"
#define HOSTILE "<b a=\"1\">'\\\n\x1b[2J</script>"

static json_t *get(site *s, process *browser, const char *path) {
    return http_json(s, http_url(s, browser, path));
}

static json_t *item(const json_t *object, const char *key, size_t index) {
    return json_array_get(json_object_get(object, key), index);
}

static bool has_rate(const json_t *object) {
    return json_is_number(json_object_get(object, "rate"));
}

static void assert_error(site *s, process *browser, const char *path, long status,
                         const char *text) {
    http_answer answer = http_get(s, http_url(s, browser, path));
    assert_contains(report_text(site_parse(s, answer.body), "error"), text);
    assert_int_equal(answer.status, status);
}

static void the_overview_counts_and_selects_channels(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "Fridge", "screen", recorder_new(s));
    send_samples(open_supplier(client, "Fridge", "probe", NULL), 1, 3);
    drain_consumer(consumer);
    open_supplier(client, "fringe@LAB", NULL, NULL);
    open_supplier(client, "mount", NULL, NULL);
    process *browser = site_start_browser(s, NULL);

    json_t *all = NULL;
    WAIT_UNTIL(has_rate(item(all = get(s, browser, "api/overview"), "services", 0)));
    assert_json(s, json_object_get(all, "naming"),
                site_format(s,
                            "{\"endpoint\": \"%s\", \"up\": true, \"error\": null, \"daemons\": "
                            "[{\"endpoint\": \"%s\", \"up\": true, \"error\": null, "
                            "\"reload_refused\": null}]}",
                            s->naming_endpoint, s->naming_endpoint));
    assert_int_equal(report_integer(item(all, "services", 0), "channels"), 3);
    assert_int_equal(report_integer(all, "channel_count"), 3);
    assert_string_equal(report_text(item(all, "consumers", 0), "channel"), "Fridge");
    json_t *fridge = item(all, "channels", 0);
    assert_int_equal(json_object_del(fridge, "created") + json_object_del(fridge, "memory"), 0);
    assert_json(
        s, fridge,
        "{\"channel\": \"Fridge\", \"service\": \"default\", \"persistent\": false,"
        " \"accepted\": 3, \"rate\": 0.0, \"pending\": 0, \"backlog_age\": 0.0,"
        " \"discarded\": 0, \"dead\": 0, \"suppliers\": 1, \"consumers\": 1, \"workers\": 0,"
        " \"disk\": 0, \"trouble\": [], \"troubled\": false}");

    json_t *some = get(s, browser, "api/overview?match=FRI&limit=1");
    assert_int_equal(report_integer(some, "channel_count"), 2);
    assert_int_equal(report_length(some, "channels"), 1);
    assert_string_equal(report_text(get(s, browser, "api/channels/fringe%40LAB"), "channel"),
                        "fringe@LAB");
    assert_error(s, browser, "api/overview?limit=-1", 400, "not a whole number");
}

static void a_channel_shows_its_clients_settings_and_types(site *s) {
    site_configure(s, "c", "MaxConsumers: 7\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    open_listener(client, "c", HOSTILE, recorder_new(s));
    ncs_supplier *supplier = open_supplier(client, "c", HOSTILE, NULL);
    process *browser = site_start_browser(s, NULL);

    json_t *info = NULL;
    WAIT_UNTIL((send_samples(supplier, 1, 1), info = get(s, browser, "api/channels/c"),
                json_number_value(json_object_get(item(info, "consumers", 0), "rate")) > 0));
    assert_true(has_rate(info) && has_rate(item(info, "suppliers", 0)));
    assert_string_equal(report_text(item(info, "suppliers", 0), "name"), HOSTILE);
    assert_string_equal(report_text(item(info, "consumers", 0), "name"), HOSTILE);
    assert_int_equal(report_integer(json_object_get(info, "settings"), "MaxConsumers"), 7);

    json_t *type = report_find(get(s, browser, "api/channels/c/types"), "type", "probe.Sample");
    assert_contains(report_text(type, "schema"), "int64 number = 2;");

    const char *const histories[] = {"", "?channel=c", "?service=default"};
    for (size_t i = 0; i < 3; i++) {
        json_t *history = get(s, browser, site_format(s, "api/history%s", histories[i]));
        json_t *last = item(history, "points", report_length(history, "points") - 1);
        assert_int_equal(report_integer(history, "step"), 1);
        assert_true(
            strcmp(report_text(last, "time"), report_text(item(history, "points", 0), "time")) > 0);
        assert_true(has_rate(last));
    }
}

static void a_stalled_consumer_rises_to_the_top(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *stuck = recorder_new(s);
    recorder_hold(stuck);
    open_listener(client, "a", "first", recorder_new(s));
    open_listener(client, "z", "fine", recorder_new(s));
    assert_ok(ncs_consumer_suspend(open_listener(client, "z", "paused", recorder_new(s))));
    open_listener(client, "z", "stuck", stuck);
    send_samples(open_supplier(client, "z", NULL, NULL), 1, 5);
    process *browser = site_start_browser(s, NULL);

    json_t *all = NULL, *worst = NULL;
    WAIT_UNTIL((worst = item(all = get(s, browser, "api/overview"), "consumers", 0)) &&
               !strcmp(report_text(worst, "name"), "stuck"));
    assert_string_equal(json_string_value(item(worst, "trouble", 0)), "stalled");
    assert_json(s, json_object_get(item(all, "consumers", 1), "trouble"), "[\"suspended\"]");
    assert_json(s, json_object_get(item(all, "consumers", 2), "trouble"), "[]");
    assert_string_equal(report_text(item(all, "channels", 0), "channel"), "z");
    json_t *info = get(s, browser, "api/channels/z");
    assert_string_equal(report_text(item(info, "consumers", 0), "name"), "stuck");
}

static void paced_events_are_not_due_until_their_batch_goes(site *s) {
    site_configure(s, "c", "MaximumBatchSize: 3\nPacingInterval: 1h\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *stuck = recorder_new(s);
    recorder_hold(stuck);
    open_listener(client, "c", "fine", recorder_new(s));
    open_listener(site_client(s, NULL), "c", "stuck", stuck);
    send_samples(open_supplier(client, "c", NULL, NULL), 1, 5);
    process *browser = site_start_browser(s, NULL);

    WAIT_UNTIL(strstr(http_get(s, http_url(s, browser, "api/channels/c")).body, "stalled"));
    json_t *info = get(s, browser, "api/channels/c");
    assert_true(json_real_value(json_object_get(info, "pacing_interval")) == 3600);
    assert_string_equal(report_text(item(info, "consumers", 0), "name"), "stuck");
    assert_string_equal(json_string_value(item(item(info, "consumers", 0), "trouble", 0)),
                        "stalled");
    assert_json(s, json_object_get(item(info, "consumers", 1), "trouble"), "[]");
    assert_int_equal(report_integer(item(info, "consumers", 1), "paced"), 2);
}

static bool health_says(site *s, process *browser, long status, const char *text) {
    http_answer answer = http_get(s, http_url(s, browser, "healthz"));
    return answer.status == status && strstr(answer.body, text);
}

static void it_serves_through_outages_and_names_them(site *s) {
    process *browser = site_start_browser(s, NULL);
    json_t *naming = json_object_get(get(s, browser, "api/overview"), "naming");
    assert_false(report_flag(naming, "up"));
    WAIT_UNTIL(health_says(s, browser, 503, s->naming_endpoint));
    assert_error(s, browser, "api/channels/c", 503, s->naming_endpoint);
    assert_error(s, browser, "api/channels/c/events", 503, s->naming_endpoint);

    site_start_naming(s, NULL);
    WAIT_UNTIL(health_says(s, browser, 503, "no service is registered"));
    site_start_service(s, NULL);
    WAIT_UNTIL(health_says(s, browser, 200, "{\"status\":\"ok\"}"));
    assert_int_equal(process_stop(s->service), 0);
    WAIT_UNTIL(health_says(s, browser, 503, "service \\\"default\\\": it is no longer registered"));
    site_restart_service(s);
    WAIT_UNTIL(health_says(s, browser, 200, "ok"));
}

static void frozen_daemons_leave_the_other_services_readable(site *s) {
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    process *other = site_start_service(s, ARGS("--name", "other"));
    process *browser = site_start_browser(s, NULL);
    WAIT_UNTIL(health_says(s, browser, 200, "ok"));
    process_freeze(s->naming);
    process_freeze(other);
    WAIT_UNTIL(health_says(s, browser, 503, "naming: ") && health_says(s, browser, 503, "other"));
    send_samples(supplier, 1, 9);
    WAIT_UNTIL(report_integer(item(get(s, browser, "api/overview"), "channels", 0), "accepted") ==
               9);
    assert_int_equal(report_integer(get(s, browser, "api/channels/c"), "accepted"), 9);
    process_thaw(s->naming);
    process_thaw(other);
    WAIT_UNTIL(health_says(s, browser, 200, "ok"));
}

static void what_is_not_there_is_named_and_not_made(site *s) {
    site_start(s);
    process *browser = site_start_browser(s, NULL);
    WAIT_UNTIL(health_says(s, browser, 200, "ok"));
    assert_error(s, browser, "api/channels/nosuch", 404, "nosuch");
    assert_error(s, browser, "api/channels/nosuch/types", 404, "nosuch");
    assert_error(s, browser, "api/channels/nosuch/events", 404, "nosuch");
    assert_error(s, browser, "api/channels/nosuch/purge", 404, "nothing at");
    assert_error(s, browser, "api/history?channel=nosuch", 404, "channel \"nosuch\"");
    assert_error(s, browser, "api/history?service=nosuch", 404, "service \"nosuch\"");
    assert_error(s, browser, "api/history?service=a&channel=b", 400, "not both");
    assert_error(s, browser, "api/channels/", 400, "channel");
    assert_error(s, browser, "api/channels/%3Cb%3E%0A%FF", 400, "<b>\\n\\xff");
    assert_error(s, browser, site_format(s, "api/channels/%0300d", 0), 400, "200");
    assert_error(s, browser, "api/channels/a%00b", 400, "%00");
    assert_error(s, browser, "api/channels/a/events?filter=TRUE%00b", 400, "%00");
    assert_error(s, browser, "../Makefile", 404, "nothing at");
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

static void assert_served(site *s, process *browser, const char *path, const char *file,
                          const char *type) {
    size_t size = 0;
    const char *bytes = text_file_read(s, file, &size);
    http_answer answer = http_get(s, http_url(s, browser, path));
    assert_int_equal(answer.size, size);
    assert_memory_equal(answer.body, bytes, size);
    assert_contains(answer.headers, site_format(s, "Content-Type: %s", type));
}

static void files_come_from_the_program_with_their_types(site *s) {
    process *browser = site_start_browser(s, NULL);
    const char *const types[][2] = {{"html", "text/html"},
                                    {"js", "text/javascript"},
                                    {"css", "text/css"},
                                    {"svg", "image/svg+xml"}};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        glob_t found;
        require(glob(site_format(s, PAGE "*.%s", types[i][0]), 0, NULL, &found) == 0);
        for (char **file = found.gl_pathv; *file; file++)
            assert_served(s, browser, *file + strlen(PAGE), *file, types[i][1]);
        globfree(&found);
    }
    assert_served(s, browser, "", PAGE "index.html", "text/html");
    assert_error(s, browser, "lint/package.json", 404, "nothing at");

    http_answer chart = http_get(s, http_url(s, browser, "chart.js"));
    assert_int_equal(chart.status, 200);
    assert_contains(chart.headers, "Content-Type: text/javascript");
    assert_contains(chart.body, "Chart.js v");
    http_answer head = http_request(s, "HEAD", http_url(s, browser, "chart.js"), NULL, NULL);
    assert_contains(head.headers, site_format(s, "Content-Length: %zu\r\n", chart.size));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_overview_counts_and_selects_channels),
        SITE_TEST(a_channel_shows_its_clients_settings_and_types),
        SITE_TEST(a_stalled_consumer_rises_to_the_top),
        SITE_TEST(paced_events_are_not_due_until_their_batch_goes),
        SITE_TEST(it_serves_through_outages_and_names_them),
        SITE_TEST(frozen_daemons_leave_the_other_services_readable),
        SITE_TEST(what_is_not_there_is_named_and_not_made),
        SITE_TEST(files_come_from_the_program_with_their_types),
    };
    return RUN_TESTS(tests);
}
