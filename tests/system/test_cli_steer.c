/* ncs suspend, resume, kick and purge, and the limits and losses of ncs sub. */
#include <inttypes.h>

#include "tests/system/cli.h"

static ncs_supplier *sensor(site *s) {
    return open_supplier(site_client(s, NULL), "c", NULL, NULL);
}

static process *suspended(site *s, process *sub, const char *name) {
    run_ncs(s, 0, "suspend", "c", name);
    process_await_err(sub, "an operator suspended");
    return sub;
}

static int64_t count_at(const json_t *events, size_t index) {
    return report_integer(json_array_get(events, index), "count");
}

static void events_wait_for_a_suspended_consumer(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--as=screen", "--count=3", "--json");
    assert_string_equal(run_ncs(s, 0, "suspend", "c", "screen").out, "suspended screen on c\n");
    send_samples(sensor(s), 1, 3);
    const char *text = run_ncs(s, 0, "info", "c").out;
    assert_contains(text, "  0        3  ");
    assert_contains(text, "s          0     0  -        suspended");
    assert_string_equal(process_out(sub), "");
    assert_json(s, json_lines(s, run_ncs(s, 0, "resume", "c", "screen", "--json").out),
                "[{\"channel\": \"c\", \"consumer\": \"screen\", \"resumed\": true}]");
    assert_int_equal(json_array_size(printed_events(s, sub)), 3);
}

static void idle_does_not_count_while_suspended(site *s) {
    site_start(s);
    process *sub = suspended(s, start_sub(s, "c", "--as=screen", "--idle=1s", "--json"), "screen");
    /* One that began later, and waits longer, ends first. */
    run_ncs(s, 0, "sub", "c", "--idle=1200ms");
    assert_true(process_running(sub));
    send_samples(sensor(s), 1, 2);
    run_ncs(s, 0, "resume", "c", "screen");
    assert_int_equal(json_array_size(printed_events(s, sub)), 2);
}

static void namesakes_are_kicked_by_id(site *s) {
    site_start(s);
    process *first = start_sub(s, "c", "--as=a\x1b[2J");
    int64_t id = report_integer(site_consumer_info(s, "c", "a\x1b[2J"), "id");
    process *second = start_sub(s, "c", "--as=a\x1b[2J");
    assert_refused(s, 1, "give the id", "kick", "c", "a\x1b[2J");
    assert_contains(run_ncs(s, 0, "info", "c").out,
                    site_format(s, "\n%2" PRId64 "  a\\x1b[2J ", id));
    outcome result = run_ncs(s, 0, "kick", "c", site_format(s, "%" PRId64, id), "--json");
    assert_true(report_flag(site_parse(s, result.out), "kicked"));
    assert_int_equal(process_wait(first), 1);
    assert_contains(process_err(first), "kicked");
    assert_true(process_running(second));
    assert_string_equal(run_ncs(s, 0, "kick", "c", "a\x1b[2J").out, "kicked a\\x1b[2J on c\n");
    assert_int_equal(process_wait(second), 1);
}

static void an_order_to_nobody_fails_and_creates_nothing(site *s) {
    site_start(s);
    start_sub(s, "c", "--as=screen");
    assert_refused(s, 1, "did you mean \"screen\"?", "suspend", "c", "scren");
    assert_refused(s, 1, "nowhere", "resume", "nowhere", "screen");
    assert_refused(s, 1, "nowhere", "purge", "nowhere");
    assert_refused(s, 2, "CONSUMER is missing", "kick", "c");
    assert_int_equal(json_array_size(site_channels(s)), 1);
}

static void each_loss_is_told_and_counted_by_reason(site *s) {
    site_start(s);
    process *sub = suspended(s, start_sub(s, "c", "--as=screen", "--max-events=4"), "screen");
    run_ncs(s, 0, "pub", "c", "T", "{}", "--header=Timeout=1ms");
    process_await_err(sub, "warning: 1 event on channel \"c\" expired");
    send_samples(sensor(s), 1, 5);
    process_await_err(sub, "warning: 1 event on channel \"c\" had to be discarded at a limit");
    assert_string_equal(run_ncs(s, 0, "purge", "c").out, "purged 4 pending events from c\n");
    process_await_err(sub, "warning: 4 events on channel \"c\" got purged");
    const char *text = run_ncs(s, 0, "info", "c").out;
    assert_contains(
        text, "ID  DISCARDED FOR  LIMIT  EXPIRED  PURGED  UNREADABLE  DAMAGED  RESTART  FAILED\n");
    assert_contains(
        text, "  screen             1        1       4           0        0        0       0\n");
    assert_json(
        s, json_lines(s, run_ncs(s, 0, "purge", "c", "--json").out),
        "[{\"channel\": \"c\", \"purged\": 0, \"handled\": 0, \"open\": 0, \"last_events\": 0, "
        "\"held_events\": 0, \"replays\": 0, \"jobs_left\": 0, \"on_disk\": false, \"retained\": "
        "false}]");
}

static void discard_chooses_what_goes_at_the_consumers_limit(site *s) {
    static const struct {
        const char *policy;
        int64_t kept[2];
    } cases[] = {
        {"oldest", {3, 4}}, {"newest", {1, 2}}, {"priority", {1, 3}}, {"DeadlineOrder", {2, 4}}};
    site_start(s);
    process *subs[4];
    for (size_t i = 0; i < 4; i++) {
        const char *policy = cases[i].policy;
        subs[i] = start_sub(s, "c", "--as", policy, "--max-events=2", "--discard", policy,
                            "--count=2", "--json");
        suspended(s, subs[i], policy);
    }
    feed_ncs(s, 0,
             "{\"type\": \"T\", \"header\": {\"Priority\": 9, \"Timeout\": \"1h\"}}\n"
             "{\"type\": \"T\", \"header\": {\"Priority\": 1, \"Timeout\": \"4h\"}}\n"
             "{\"type\": \"T\", \"header\": {\"Priority\": 8, \"Timeout\": \"2h\"}}\n"
             "{\"type\": \"T\", \"header\": {\"Priority\": 2, \"Timeout\": \"3h\"}}\n",
             "pub", "c", "--events");
    for (size_t i = 0; i < 4; i++) {
        run_ncs(s, 0, "resume", "c", cases[i].policy);
        json_t *events = printed_events(s, subs[i]);
        assert_int_equal(count_at(events, 0), cases[i].kept[0]);
        assert_int_equal(count_at(events, 1), cases[i].kept[1]);
    }
    assert_refused(s, 2, "is not oldest, newest", "sub", "c", "--max-events=1", "--discard=any");
    assert_refused(s, 2, "--discard needs --max-events", "sub", "c", "--discard=oldest");
}

static void prefetch_bounds_what_an_urgent_event_waits_behind(site *s) {
    site_configure(s, "c", "OrderPolicy: PriorityOrder\n");
    site_start(s);
    process *sub = start_sub(s, "c", "--prefetch=2", "--count=3", "--json");
    process_freeze(sub);
    send_samples(sensor(s), 1, 50);
    run_ncs(s, 0, "pub", "c", "Urgent", "{}", "--header=Priority=1");
    process_thaw(sub);
    assert_string_equal(report_text(json_array_get(printed_events(s, sub), 2), "type"), "Urgent");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(events_wait_for_a_suspended_consumer),
        SITE_TEST(idle_does_not_count_while_suspended),
        SITE_TEST(namesakes_are_kicked_by_id),
        SITE_TEST(an_order_to_nobody_fails_and_creates_nothing),
        SITE_TEST(each_loss_is_told_and_counted_by_reason),
        SITE_TEST(discard_chooses_what_goes_at_the_consumers_limit),
        SITE_TEST(prefetch_bounds_what_an_urgent_event_waits_behind),
    };
    return RUN_TESTS(tests);
}
