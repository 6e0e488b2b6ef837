/* A slow consumer hurts only itself: its backlog moves to disk, and comes back whole. */
#include "tests/system/backlog.h"
#include "tests/system/scene.h"

#define BUDGET ARGS("--memory", "16M")
#define MEMORY_LIMIT ((16 + 64) * MEBIBYTE)

enum { TEN_BUDGETS = SAMPLES_IN(160) + 1, SOURCES = 3 };

/* Publishes ten times the budget past a stalled consumer, while another gets all of it. */
static laggard outrun(site *s, const char *filter, int64_t count,
                      void (*send)(ncs_supplier *, int64_t first, int64_t last)) {
    laggard slow = backlog_stall(s, filter);
    recorder *seen = recorder_new(s);
    ncs_consumer *quick = open_listener(site_client(s, NULL), "mount", "quick", seen);
    send(open_supplier(site_client(s, NULL), "mount", NULL, NULL), 1, count);
    drain_consumer(quick);
    assert_int_equal(recorder_count(seen), count);
    assert_int_equal(recorder_lines(seen, ""), 0);
    int64_t newest[SOURCES] = {0};
    for (size_t i = 0; i < (size_t)count; i++) {
        recorded_event event = recorder_event(seen, i);
        assert_in_range(event.number, newest[event.source] + 1, count);
        newest[event.source] = event.number;
    }
    assert_int_equal(recorder_count(slow.seen), 1);
    return slow;
}

static void finish(site *s, laggard slow) {
    backlog_catch_up(slow);
    assert_int_equal(recorder_lines(slow.seen, ""), 0);
    assert_int_equal(report_integer(site_info(s, "mount"), "pending"), 0);
    backlog_check_memory(s, "VmHWM", MEMORY_LIMIT);
}

static void ten_budgets_wait_on_disk(site *s, const char *reliability) {
    backlog_start(s, reliability, "", BUDGET);
    laggard slow = outrun(s, NULL, TEN_BUDGETS, backlog_send);
    assert_int_equal(report_integer(site_consumer_info(s, "mount", "laggard"), "pending"),
                     TEN_BUDGETS);
    assert_true(backlog_disk_bytes(s) > 140 * MEBIBYTE);
    finish(s, slow);
    assert_samples(slow.seen, 1, TEN_BUDGETS);
}
ON_BOTH_KINDS(ten_budgets_wait_on_disk)

enum { LONE_EVENTS = 2560, LONE_PADDING = 65536 };

/* With each accepted before the next is published, none shares a batch. */
static void send_singly(ncs_supplier *supplier, int64_t first, int64_t last) {
    for (int64_t number = first; number <= last; number++) {
        assert_ok(publish_sample(supplier, 0, number, LONE_PADDING));
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
    }
}

static void lone_events_wait_on_disk(site *s, const char *reliability) {
    backlog_start(s, reliability, "", BUDGET);
    laggard slow = outrun(s, NULL, LONE_EVENTS, send_singly);
    finish(s, slow);
    assert_samples(slow.seen, 1, LONE_EVENTS);
}
ON_BOTH_KINDS(lone_events_wait_on_disk)

static void send_from_three_sources(ncs_supplier *supplier, int64_t first, int64_t last) {
    for (int64_t number = first; number <= last; number++)
        assert_ok(publish_sample(supplier, number % SOURCES, number, BACKLOG_PADDING));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static void a_filtered_backlog_comes_back_filtered(site *s, const char *reliability) {
    backlog_start(s, reliability, "", BUDGET);
    laggard slow = outrun(s, "$source == 2", TEN_BUDGETS, send_from_three_sources);
    size_t owed = (TEN_BUDGETS + 1) / 3;
    assert_int_equal(report_integer(site_consumer_info(s, "mount", "laggard"), "pending"), owed);
    finish(s, slow);
    assert_int_equal(recorder_count(slow.seen), owed);
    for (size_t i = 0; i < owed; i++)
        assert_int_equal(recorder_event(slow.seen, i).number, 3 * i + 2);
}
ON_BOTH_KINDS(a_filtered_backlog_comes_back_filtered)

enum { RUN = 10, ORDERED_PREFETCH = 16 };

/* A sample's source is its priority. */
static void send_with_priorities(ncs_supplier *supplier, int64_t first, int64_t last) {
    static uint8_t zeros[BACKLOG_PADDING];
    for (int64_t number = first; number <= last; number++) {
        Probe__Sample sample = PROBE__SAMPLE__INIT;
        sample.source = number / RUN % SOURCES;
        sample.number = number;
        sample.padding = (ProtobufCBinaryData){sizeof zeros, zeros};
        ncs_property priority = {"Priority", NCS_INTEGER, {.integer = sample.source}};
        ncs_publish_options options = {
            .size = sizeof options, .header = &priority, .header_count = 1};
        assert_ok(ncs_publish(supplier, &sample.base, &options));
    }
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static void a_backlog_comes_back_by_priority(site *s, const char *reliability) {
    backlog_start(s, reliability, "OrderPolicy: PriorityOrder\n", BUDGET);
    laggard slow = outrun(s, NULL, TEN_BUDGETS, send_with_priorities);
    finish(s, slow);
    assert_int_equal(recorder_count(slow.seen), TEN_BUDGETS);
    int64_t newest[SOURCES] = {0};
    for (size_t i = 0; i < TEN_BUDGETS; i++) {
        recorded_event event = recorder_event(slow.seen, i);
        assert_true(event.number > newest[event.source]);
        newest[event.source] = event.number;
        /* The first few were sent before the rest had arrived. */
        if (i > ORDERED_PREFETCH)
            assert_true(event.source <= recorder_event(slow.seen, i - 1).source);
    }
}
ON_BOTH_KINDS(a_backlog_comes_back_by_priority)

static void a_backlog_expires_on_disk(site *s, const char *reliability) {
    enum { EVENTS = SAMPLES_IN(12) };
    backlog_start(s, reliability, "Timeout: 5s\n", ARGS("--memory", "2M"));
    laggard slow = backlog_stall(s, NULL);
    assert_ok(ncs_consumer_suspend(slow.consumer));
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "mount", NULL, NULL);
    backlog_send(supplier, 1, EVENTS);
    assert_true(backlog_disk_bytes(s) > 6 * MEBIBYTE);
    WAIT_UNTIL(report_integer(site_consumer_info(s, "mount", "laggard"), "discarded") == EVENTS);
    WAIT_UNTIL(backlog_disk_bytes(s) < 4 * MEBIBYTE);

    assert_ok(ncs_consumer_resume(slow.consumer));
    backlog_send(supplier, EVENTS + 1, EVENTS + 1);
    backlog_catch_up(slow);
    assert_samples(slow.seen, EVENTS + 1, EVENTS + 1);
    assert_int_equal(recorder_lost(slow.seen, NCS_LOSS_EXPIRED), EVENTS);
}
ON_BOTH_KINDS(a_backlog_expires_on_disk)

/* In memory, the claims on these small events would take ten times the budget. */
static void many_events_of_ten_priorities_wait_on_disk(site *s, const char *reliability) {
    enum { PRIORITIES = 10, EACH = 8000, EVENTS = PRIORITIES * EACH };
    backlog_start(s, reliability, "OrderPolicy: PriorityOrder\n", ARGS("--memory", "2M"));
    laggard slow = backlog_stall(s, NULL);
    assert_ok(ncs_consumer_suspend(slow.consumer));
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "mount", NULL, NULL);
    for (int64_t i = 0; i < EVENTS; i++) {
        /* They are numbered in the order in which they are due. */
        ncs_property priority = {NCS_HEADER_PRIORITY, NCS_INTEGER, {.integer = -(i % PRIORITIES)}};
        assert_ok(publish_with(supplier, 1 + i % PRIORITIES * EACH + i / PRIORITIES, priority));
    }
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    assert_int_equal(report_integer(site_consumer_info(s, "mount", "laggard"), "pending"), EVENTS);

    assert_ok(ncs_consumer_resume(slow.consumer));
    finish(s, slow);
    assert_samples(slow.seen, 1, EVENTS);
}
ON_BOTH_KINDS(many_events_of_ten_priorities_wait_on_disk)

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(ten_budgets_wait_on_disk),
        BOTH_TESTS(lone_events_wait_on_disk),
        BOTH_TESTS(a_filtered_backlog_comes_back_filtered),
        BOTH_TESTS(a_backlog_comes_back_by_priority),
        BOTH_TESTS(many_events_of_ten_priorities_wait_on_disk),
        BOTH_TESTS(a_backlog_expires_on_disk),
    };
    return RUN_TESTS(tests);
}
