/* /metrics, and what the manual says of it. */
#include "tests/system/cli.h"
#include "tests/system/failing.h"
#include "tests/system/http.h"
#include "tests/system/text_file.h"

#define MANUAL "docs/operating/monitoring.md"
#define HOSTILE "<b>\"} 1\\\nncs_x 1\x1b[2J"
#define HOSTILE_LABEL "\"<b>\\\"} 1\\\\\\\\nncs_x 1\\\\x1b[2J\""
#define HOSTILE_REASON_LABEL "\"<img src=x>\\\"}],\\\\n\\\\x1b[2J%s\""

static void check_with_promtool(site *s, const char *input) {
    const char *promtool = built_program(s, "../tests/system/promtool");
    outcome result = process_run(s, input, ARGS(promtool, "check", "metrics"));
    if (result.status) FAIL("promtool: %s%s", result.out, result.err);
}

/* A site with every kind of client, each twice under one hostile name. */
static const char *scrape_busy_site(site *s) {
    site_configure(s, "history", "EventReliability: Persistent\nRetention: 1h\n");
    site_configure(s, "quiet",
                   "Events:\n  Sample: {ExpectedInterval: 1ms}\n"
                   "  Alarm: {ExpectedInterval: 1ms}\n");
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--disk", "1M"));
    ncs_client *client = site_client(s, NULL);
    assert_ok(publish_sample(open_supplier(client, "history", NULL, NULL), 0, 1, 650000));
    for (size_t i = 0; i < 2; i++) {
        assert_ok(ncs_consumer_suspend(open_listener(client, "c", HOSTILE, recorder_new(s))));
        recorder *r = recorder_new(s);
        ncs_consumer_options options = recorder_consumer_options(r, HOSTILE);
        ncs_consumer *worker = NULL;
        options.group = "farm";
        options.max_events = 1;
        assert_ok(ncs_consumer_open(client, "c", &options, &worker));
        assert_ok(ncs_subscribe_all(worker, record_event, r, NULL));
        assert_ok(ncs_consumer_ready(worker));
        assert_ok(ncs_consumer_suspend(worker));
    }
    open_failing(client, (ncs_consumer_options){.name = "display", .max_deliveries = 2}, retry_all,
                 NULL);
    open_failing(client, (ncs_consumer_options){.group = "retrying"}, retry_all, NULL);
    open_failing(client, (ncs_consumer_options){.group = "rejecting"}, reject_all, NULL);
    send_samples(open_supplier(client, "quiet", HOSTILE, NULL), 1, 1);
    process_freeze(start_sub(s, "dome", "--max-rate=0.001", "--as=panel"));
    process_freeze(start_sub(s, "jobs", "--group=stuck"));
    send_samples(open_supplier(client, "jobs", NULL, NULL), 1, 1);
    start_sub(s, "dome", "Open", "--respond", "--exec=:", "--as=motor");
    run_ncs(s, 0, "request", "dome", "Open");
    for (size_t i = 0; i < 3; i++) run_ncs(s, 1, "request", "dome", "Shut");
    process_freeze(start_sub(s, "shutter", "Open", "--respond", "--exec=:"));
    run_ncs(s, 4, "request", "shutter", "Open", "--timeout=500ms");
    process *browser = site_start_browser(s, NULL);
    send_samples(open_supplier(client, "c", HOSTILE, NULL), 1, 3);
    send_samples(open_supplier(client, "c", HOSTILE, NULL), 1, 4);
    http_answer answer;
    WAIT_UNTIL(
        (answer = http_get(s, http_url(s, browser, "metrics")),
         strstr(answer.body, "accepted_events_total{service=\"default\",channel=\"c\"} 7\n") &&
             strstr(answer.body, "group=\"farm\",trouble=") &&
             strstr(answer.body, "group=\"rejecting\",trouble=\"dead-letters\"} 1\n") &&
             strstr(answer.body, "channel=\"history\",trouble=\"filling\"} 1\n") &&
             strstr(answer.body, "channel=\"quiet\",trouble=\"silent\"} 1\n") &&
             count_text(answer.body, "\nncs_silent_since_seconds{") == 2 &&
             strstr(answer.body, "\nncs_worker_trouble{") &&
             strstr(answer.body, "\nncs_responder_trouble{") &&
             strstr(answer.body, "\nncs_group_failure_info{") &&
             strstr(answer.body, "\nncs_consumer_failure_info{")));
    assert_contains(answer.headers, "Content-Type: text/plain; version=0.0.4");
    return answer.body;
}

static void every_series_is_valid_unique_and_in_the_manual(site *s) {
    const char *text = scrape_busy_site(s), *manual = text_file_read(s, MANUAL, NULL);
    check_with_promtool(s, text);
    assert_null(strchr(text, '\x1b'));
    assert_contains(text, "\nncs_naming_up 1\n");
    assert_contains(text, "\nncs_service_up{service=\"default\"} 1\n");
    assert_contains(text, "\nncs_channel_pending_events{service=\"default\",channel=\"c\"} 7\n");
    assert_contains(text, "group=\"farm\",reason=\"limit\"} 6\n");
    assert_int_equal(count_text(text, ",trouble=\"failing\"} 1\n"), 2);
    assert_int_equal(count_text(text, ",reason=" HOSTILE_REASON_LABEL "} 1\n"), 2);
    assert_contains(text, ",reason=\"failed\"} 0\n");
    assert_int_equal(count_text(text, ",trouble=\"suspended\"} 1\n"), 2);
    assert_int_equal(count_text(text, "\nncs_consumer_pending_events{service=\"default\","
                                      "channel=\"c\",consumer=" HOSTILE_LABEL ",host="),
                     2);

    assert_contains(text, "channel=\"dome\",outcome=\"replied\"} 1\n");
    assert_contains(text, "channel=\"dome\",outcome=\"not_begun\"} 3\n");
    assert_null(strstr(text, "outcome=\"waiting\""));
    assert_contains(text, "superseded_events_total{service=\"default\",channel=\"dome\"} 2\n");
    assert_int_equal(count_text(text, "\nncs_consumer_max_rate{"), 1);
    assert_contains(text, "\"} 0.001\n");

    char *rest = site_format(s, "%s", text);
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        if (!strncmp(line, "# TYPE ", strlen("# TYPE "))) {
            const char *name = line + strlen("# TYPE ");
            name = site_format(s, "%.*s", (int)strcspn(name, " "), name);
            /* This site has no etcd. test_alerts.c has one with a standby. */
            if (!strcmp(name, "ncs_service_standbys"))
                assert_null(strstr(text, "\nncs_service_standbys"));
            else
                assert_contains(text, site_format(s, "\n%s", name));
            assert_contains(manual, site_format(s, "`%s`", name));
        } else if (*line != '#') {
            assert_memory_equal(line, "ncs_", strlen("ncs_"));
            const char *series = site_format(s, "\n%.*s ", (int)(strrchr(line, ' ') - line), line);
            assert_int_equal(count_text(text, series), 1);
        }
    }
}

static void an_outage_is_a_series_too(site *s) {
    const char *text = http_get(s, http_url(s, site_start_browser(s, NULL), "metrics")).body;
    assert_contains(text, "\nncs_naming_up 0\n");
    check_with_promtool(s, text);

    const char *manual = text_file_read(s, MANUAL, NULL);
    for (const char *name = manual; (name = strstr(name, "ncs_")); name++) {
        int length = (int)strspn(name, "abcdefghijklmnopqrstuvwxyz_");
        if (strncmp(name, "ncs_admin_", strlen("ncs_admin_")) != 0)
            assert_contains(text, site_format(s, "# TYPE %.*s ", length, name));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(every_series_is_valid_unique_and_in_the_manual),
        SITE_TEST(an_outage_is_a_series_too),
    };
    return RUN_TESTS(tests);
}
