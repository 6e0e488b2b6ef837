/* A supplier whose service is gone: its calls stay bounded, and it learns each event's fate. */
#include "tests/system/harness.h"

#include <stdatomic.h>

enum { TIMEOUT_MS = 1000, LATENESS_MS = 1500, PADDING = 1000 };

static ncs_supplier *open_small_supplier(site *s, recorder *told, int timeout_ms) {
    ncs_supplier_options options = recorder_supplier_options(told, NULL);
    options.buffer_size = (size_t)64 * 1024;
    options.timeout_ms = timeout_ms;
    ncs_supplier *supplier = NULL;
    assert_ok(ncs_supplier_open(site_client(s, NULL), "fridge", &options, &supplier));
    return supplier;
}

typedef struct flood {
    ncs_supplier *supplier;
    _Atomic int64_t published;
    int64_t failed_call_ms;
} flood;

static ncs_status publish_until_failure(void *object) {
    flood *f = object;
    for (;; f->published++) {
        int64_t start = now_ms();
        ncs_status status = publish_sample(f->supplier, 0, f->published + 1, PADDING);
        f->failed_call_ms = now_ms() - start;
        if (status != NCS_OK) return status;
    }
}

static void a_publish_caught_by_a_kill_returns_in_time_and_the_supplier_recovers(site *s) {
    site_start(s);
    recorder *told = recorder_new(s);
    flood *f = site_alloc(s, sizeof *f);
    f->supplier = open_small_supplier(s, told, TIMEOUT_MS);
    task *publishing = task_start(s, publish_until_failure, f);
    WAIT_UNTIL(f->published >= 1000 || task_done(publishing));
    assert_false(task_done(publishing));
    process_kill(s->service);
    assert_contains(task_expect(publishing, NCS_UNREACHABLE), "fridge");
    assert_in_range(f->failed_call_ms, TIMEOUT_MS, TIMEOUT_MS + LATENESS_MS);
    assert_int_equal(supplier_stats(f->supplier).published, f->published);

    site_restart_service(s);
    assert_ok(ncs_flush(f->supplier, PATIENCE_MS));
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    send_samples(f->supplier, 1, 5);
    drain_consumer(consumer);
    assert_samples(seen, 1, 5);
    assert_ok(ncs_supplier_close(&f->supplier));
    assert_int_equal(recorder_fates(told, NCS_FATE_ACCEPTED), f->published + 5);
}

static void a_flush_that_runs_out_in_an_outage_keeps_the_events(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    recorder *told = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, told);
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(told, NCS_STATE_RECONNECTING) == 1);

    /* Even a type's first event, whose schema no service has checked, goes into the buffer. */
    publish_samples(supplier, 1, 10);
    assert_fails(ncs_flush(supplier, 100), NCS_UNREACHABLE, "fridge");
    assert_int_equal(supplier_stats(supplier).pending, 10);

    site_restart_service(s);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_samples(seen, 1, 10);
    assert_int_equal(consumer_stats(consumer).gaps, 1);
}

static void giving_up_tells_the_accepted_the_unknown_and_the_refused_apart(site *s) {
    site_start(s);
    recorder *told = recorder_new(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, told);
    send_samples(supplier, 1, 5);
    process_freeze(s->service);
    publish_samples(supplier, 6, 6);
    assert_int_not_equal(ncs_flush(supplier, 100), NCS_OK);
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(told, NCS_STATE_RECONNECTING) == 1);
    publish_samples(supplier, 7, 9);

    assert_fails(ncs_supplier_finish(supplier, 100), NCS_UNREACHABLE, "4 ");
    ncs_supplier_stats stats = supplier_stats(supplier);
    assert_int_equal(stats.accepted, 5);
    assert_int_equal(stats.unknown, 1);
    assert_int_equal(stats.refused, 3);
    assert_int_equal(stats.pending, 0);
    assert_fails(publish_sample(supplier, 0, 10, 0), NCS_CLOSED, "");

    (void)ncs_supplier_close(&supplier);
    assert_int_equal(recorder_fates(told, NCS_FATE_ACCEPTED), 5);
    assert_int_equal(recorder_fates(told, NCS_FATE_UNKNOWN), 1);
    assert_int_equal(recorder_fates(told, NCS_FATE_REFUSED), 3);
    assert_non_null(recorder_line(told, "unknown 6+1"));
}

static void closing_in_an_outage_reports_what_stayed_unsent(site *s) {
    site_start(s);
    recorder *told = recorder_new(s);
    ncs_supplier *supplier = open_small_supplier(s, told, TIMEOUT_MS);
    send_samples(supplier, 1, 1);
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(told, NCS_STATE_RECONNECTING) == 1);
    publish_samples(supplier, 2, 38);

    int64_t start = now_ms();
    assert_fails(ncs_supplier_close(&supplier), NCS_UNREACHABLE, "37 ");
    assert_in_range(now_ms() - start, TIMEOUT_MS, TIMEOUT_MS + LATENESS_MS);
    assert_null(supplier);
    assert_int_equal(recorder_fates(told, NCS_FATE_REFUSED), 37);
}

static ncs_status close_on_a_stopped_service(site *s, bool with_unsent_events) {
    enum { SUPPLIERS = 8 };
    site_start(s);
    ncs_client_options options = recorder_client_options(recorder_new(s));
    options.timeout_ms = TIMEOUT_MS;
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(s->naming_endpoint, &options, client));
    ncs_supplier *suppliers[SUPPLIERS];
    for (int i = 0; i < SUPPLIERS; i++) {
        suppliers[i] = open_supplier(*client, site_format(s, "fridge%d", i), NULL, NULL);
        send_samples(suppliers[i], 1, 1);
    }
    process_freeze(s->service);
    for (int i = 0; with_unsent_events && i < SUPPLIERS; i++) publish_samples(suppliers[i], 2, 2);

    int64_t start = now_ms();
    ncs_status status = ncs_client_close(client);
    int64_t taken = now_ms() - start;
    process_thaw(s->service);
    assert_in_range(taken, 0, 2 * TIMEOUT_MS + LATENESS_MS);
    return status;
}

static void suppliers_share_one_timeout_when_their_client_closes(site *s) {
    assert_fails(close_on_a_stopped_service(s, true), NCS_TIMEOUT, "fridge");
}

static void idle_suppliers_share_one_timeout_too(site *s) {
    assert_ok(close_on_a_stopped_service(s, false));
}

static void a_publish_that_fails_takes_no_number(site *s) {
    site_start(s);
    recorder *told = recorder_new(s);
    flood *f = site_alloc(s, sizeof *f);
    f->supplier = open_small_supplier(s, told, NCS_NO_WAIT);
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(told, NCS_STATE_RECONNECTING) == 1);
    assert_fails(publish_until_failure(f), NCS_UNREACHABLE, "fridge");
    assert_in_range(f->published, 32, 66);
    assert_in_range(f->failed_call_ms, 0, LATENESS_MS);

    site_restart_service(s);
    assert_ok(ncs_flush(f->supplier, PATIENCE_MS));
    uint64_t number = 0;
    ncs_publish_options options = {.size = sizeof options, .number = &number};
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    assert_ok(ncs_publish(f->supplier, &sample.base, &options));
    assert_int_equal(number, f->published + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_publish_caught_by_a_kill_returns_in_time_and_the_supplier_recovers),
        SITE_TEST(a_flush_that_runs_out_in_an_outage_keeps_the_events),
        SITE_TEST(giving_up_tells_the_accepted_the_unknown_and_the_refused_apart),
        SITE_TEST(closing_in_an_outage_reports_what_stayed_unsent),
        SITE_TEST(suppliers_share_one_timeout_when_their_client_closes),
        SITE_TEST(idle_suppliers_share_one_timeout_too),
        SITE_TEST(a_publish_that_fails_takes_no_number),
    };
    return RUN_TESTS(tests);
}
