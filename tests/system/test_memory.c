/* When the memory budget is spent and no disk is allowed, only the suppliers of the backlogged
 * channel wait. */
#include "tests/system/harness.h"

enum { BUDGET = 16 * 1024 * 1024, PADDING = 4000, TIMEOUT_MS = 500 };

typedef struct backlog {
    recorder *seen;
    ncs_consumer *laggard;
    ncs_supplier *supplier;
    int64_t published;
} backlog;

/* Publishes to a consumer that is stuck in its handler, until the channel holds the supplier back.
 */
static backlog fill_channel(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--memory", "16M", "--disk", "0"));
    backlog b = {.seen = recorder_new(s)};
    b.laggard = open_listener(site_client(s, NULL), "mount", "laggard", b.seen);
    recorder_hold(b.seen);
    ncs_supplier_options options = {.size = sizeof options,
                                    .name = "encoder",
                                    .buffer_size = (size_t)256 * 1024,
                                    .timeout_ms = TIMEOUT_MS};
    assert_ok(ncs_supplier_open(site_client(s, NULL), "mount", &options, &b.supplier));

    /* On a busy machine the short timeout may run out before the budget does. */
    ncs_status status = NCS_OK;
    int64_t deadline = now_ms() + PATIENCE_MS;
    while ((status == NCS_OK || status == NCS_TIMEOUT) && now_ms() < deadline) {
        status = publish_sample(b.supplier, 0, b.published + 1, PADDING);
        if (status == NCS_OK) b.published++;
        assert_true(b.published * PADDING < (int64_t)2 * BUDGET);
    }
    assert_fails(status, NCS_FULL, "\"laggard\"");
    assert_contains(ncs_last_error(), "\"mount\"");
    assert_contains(ncs_last_error(), "--disk");
    return b;
}

static void a_spent_budget_holds_the_supplier_back_naming_the_consumer(site *s) {
    backlog b = fill_channel(s);
    assert_fails(ncs_flush(b.supplier, 50), NCS_FULL, "\"laggard\"");
    assert_contains(report_text(site_supplier_info(s, "mount", "encoder"), "waiting"), "laggard");
    assert_in_range(report_integer(site_info(s, "mount"), "memory"), BUDGET / 4, BUDGET);
    assert_int_equal(report_integer(site_consumer_info(s, "mount", "laggard"), "pending"),
                     supplier_stats(b.supplier).accepted);
}

static void other_channels_go_on_beside_a_full_one(site *s) {
    enum { EVENTS = 2 * BUDGET / PADDING };
    backlog b = fill_channel(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    for (int64_t number = 1; number <= EVENTS; number++) {
        assert_ok(publish_sample(supplier, 0, number, PADDING));
    }
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_samples(seen, 1, EVENTS);
    assert_fails(ncs_flush(b.supplier, 50), NCS_FULL, "\"laggard\"");
}

static void all_resumes_with_nothing_lost_when_the_consumer_catches_up(site *s) {
    backlog b = fill_channel(s);
    recorder_release(b.seen);
    assert_ok(ncs_flush(b.supplier, PATIENCE_MS));
    send_samples(b.supplier, b.published + 1, b.published + 100);
    drain_consumer(b.laggard);
    assert_samples(b.seen, 1, b.published + 100);
    assert_int_equal(recorder_lines(b.seen, ""), 0);
    json_t *encoder = site_supplier_info(s, "mount", "encoder");
    assert_true(json_is_null(json_object_get(encoder, "waiting")));
    WAIT_UNTIL(report_integer(site_info(s, "mount"), "memory") == 0);
}

static void the_supplier_goes_on_when_the_slow_consumer_leaves(site *s) {
    backlog b = fill_channel(s);
    assert_ok(ncs_consumer_suspend(b.laggard));
    recorder_release(b.seen);
    assert_ok(ncs_consumer_close(&b.laggard));
    assert_ok(ncs_flush(b.supplier, PATIENCE_MS));
    assert_int_equal(report_integer(site_info(s, "mount"), "accepted"), b.published);
}

static void events_given_up_on_a_full_channel_are_refused_and_never_delivered(site *s) {
    backlog b = fill_channel(s);
    assert_fails(ncs_supplier_finish(b.supplier, TIMEOUT_MS), NCS_FULL, "\"laggard\"");
    ncs_supplier_stats stats = supplier_stats(b.supplier);
    assert_true(stats.refused > 0);
    assert_int_equal(stats.accepted + stats.refused, b.published);

    recorder_release(b.seen);
    drain_consumer(b.laggard);
    assert_samples(b.seen, 1, (int64_t)stats.accepted);
}

static void destroying_a_full_channel_ends_the_wait_and_settles_every_event(site *s) {
    backlog b = fill_channel(s);
    assert_ok(ncs_admin_destroy(site_client(s, NULL), "mount"));
    assert_fails(ncs_flush(b.supplier, PATIENCE_MS), NCS_CLOSED, "destroyed");
    assert_fails(ncs_supplier_finish(b.supplier, 0), NCS_CLOSED, "destroyed");
    ncs_supplier_stats stats = supplier_stats(b.supplier);
    assert_true(stats.refused > 0);
    assert_int_equal(stats.pending, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_spent_budget_holds_the_supplier_back_naming_the_consumer),
        SITE_TEST(other_channels_go_on_beside_a_full_one),
        SITE_TEST(all_resumes_with_nothing_lost_when_the_consumer_catches_up),
        SITE_TEST(the_supplier_goes_on_when_the_slow_consumer_leaves),
        SITE_TEST(events_given_up_on_a_full_channel_are_refused_and_never_delivered),
        SITE_TEST(destroying_a_full_channel_ends_the_wait_and_settles_every_event),
    };
    return RUN_TESTS(tests);
}
