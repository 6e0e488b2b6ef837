/* No channel takes the whole disk from the others, and an error names who holds the space. */
#include "tests/system/backlog.h"

#define SMALL_BUDGETS ARGS("--memory", "4M", "--disk", "16M")
#define RETAINED PERSISTENT_YAML "Retention: 1h\n"

static ncs_supplier *open_fridge(site *s) {
    ncs_supplier_options options = {
        .size = sizeof options, .buffer_size = (size_t)256 * 1024, .timeout_ms = 200};
    ncs_supplier *supplier = NULL;
    assert_ok(ncs_supplier_open(site_client(s, NULL), "fridge", &options, &supplier));
    return supplier;
}

static void a_channel_with_retention_goes_on_beside_a_full_one(site *s, const char *reliability) {
    site_configure(s, "fridge", RETAINED);
    backlog_start(s, reliability, "", SMALL_BUDGETS);
    backlog_stall(s, NULL);
    ncs_supplier *supplier = NULL;
    backlog_fill(s, "--disk", SAMPLES_IN(20), &supplier);
    assert_contains(ncs_last_error(), "MiB stored");
    assert_in_range(report_integer(site_info(s, "mount"), "disk"), 11 * MEBIBYTE, 13 * MEBIBYTE);
    backlog_send(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, SAMPLES_IN(2));

    ncs_supplier *fridge = open_fridge(s);
    WAIT_UNTIL(publish_sample(fridge, 0, 1, MEBIBYTE / 8) == NCS_FULL);
    assert_contains(ncs_last_error(), "channel \"fridge\" is full: channel \"mount\" has 1");
    assert_contains(ncs_last_error(), "MiB stored, as consumer \"laggard\"");
}
ON_BOTH_KINDS(a_channel_with_retention_goes_on_beside_a_full_one)

static void a_backlog_keeps_its_share_over_a_clean_stop(site *s) {
    backlog_start(s, BEST_EFFORT_YAML, "", SMALL_BUDGETS);
    backlog_stall(s, NULL);
    backlog_send(open_supplier(site_client(s, NULL), "mount", NULL, NULL), 1, SAMPLES_IN(8));
    assert_int_equal(process_stop(s->service), 0);
    site_restart_service(s);
    assert_in_range(report_integer(site_info(s, "mount"), "disk"), 7 * MEBIBYTE, 10 * MEBIBYTE);
}

static void another_backlog_still_moves_to_disk(site *s) {
    backlog_start(s, BEST_EFFORT_YAML, "", SMALL_BUDGETS);
    backlog_stall(s, NULL);
    ncs_supplier *supplier = NULL;
    backlog_fill(s, "--disk", SAMPLES_IN(20), &supplier);
    recorder *seen = recorder_new(s);
    ncs_consumer *other = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    assert_ok(ncs_consumer_suspend(other));
    backlog_send(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, SAMPLES_IN(2));
    assert_ok(ncs_consumer_resume(other));
    drain_consumer(other);
    assert_samples(seen, 1, SAMPLES_IN(2));
}

static void retention_stops_its_suppliers_until_it_has_a_limit_in_bytes(site *s) {
    backlog_start(s, RETAINED, "", SMALL_BUDGETS);
    ncs_supplier *supplier = NULL;
    int64_t last = backlog_fill(s, "--disk", SAMPLES_IN(20), &supplier);
    assert_contains(ncs_last_error(), "its Retention holds the events, with 1");

    site_configure(s, "mount", RETAINED "RetentionBytes: 4M\n");
    process_signal(s->service, SIGHUP);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    backlog_send(open_supplier(site_client(s, NULL), "mount", NULL, NULL), last + 1,
                 last + SAMPLES_IN(20));
    WAIT_UNTIL(report_integer(site_info(s, "mount"), "disk") < 5 * MEBIBYTE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(a_channel_with_retention_goes_on_beside_a_full_one),
        SITE_TEST(a_backlog_keeps_its_share_over_a_clean_stop),
        SITE_TEST(another_backlog_still_moves_to_disk),
        SITE_TEST(retention_stops_its_suppliers_until_it_has_a_limit_in_bytes),
    };
    return RUN_TESTS(tests);
}
