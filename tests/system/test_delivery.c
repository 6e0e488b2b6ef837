/* Events reach every ready consumer, once and in order. */
#include "tests/system/harness.h"

static void a_consumer_that_opens_first_gets_every_event(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_listen(site_client(s, NULL), "fridge", SAMPLE, record_event, seen, &consumer));
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, 10);
    drain_consumer(consumer);
    assert_samples(seen, 1, 10);
    assert_int_equal(consumer_stats(consumer).handled, 10);
}

static void a_consumer_that_opens_after_the_supplier_gets_every_event(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    send_samples(supplier, 1, 10);
    drain_consumer(consumer);
    assert_samples(seen, 1, 10);
}

static void a_lone_event_arrives_without_a_flush(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    open_listener(client, "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    for (int64_t number = 1; number <= 3; number++) {
        publish_samples(supplier, number, number);
        WAIT_UNTIL(recorder_count(seen) == (size_t)number);
    }
    assert_samples(seen, 1, 3);
}

static void nothing_is_owed_before_ready(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    ncs_consumer *consumer = open_consumer(client, "fridge", NULL, seen);
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    send_samples(supplier, 1, 5);
    assert_ok(ncs_consumer_ready(consumer));
    send_samples(supplier, 6, 10);
    drain_consumer(consumer);
    assert_samples(seen, 6, 10);
    assert_int_equal(report_integer(site_info(s, "fridge"), "accepted"), 10);
}

static void an_event_published_right_after_ready_is_never_missed(site *s) {
    enum { ROUNDS = 1000 };
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    for (int64_t number = 1; number <= ROUNDS; number++) {
        ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
        send_samples(supplier, number, number);
        drain_consumer(consumer);
        assert_ok(ncs_consumer_close(&consumer));
    }
    assert_samples(seen, 1, ROUNDS);
}

typedef struct bursts {
    ncs_supplier *supplier;
    int64_t source;
    int64_t count;
} bursts;

static ncs_status publish_in_bursts(void *object) {
    const bursts *job = object;
    ncs_status status = NCS_OK;
    for (int64_t number = 1; number <= job->count && status == NCS_OK; number++) {
        status = publish_sample(job->supplier, job->source, number, 0);
        if (status == NCS_OK && number % 1000 == 0) status = ncs_flush(job->supplier, PATIENCE_MS);
    }
    return status;
}

static task *start_bursts(site *s, ncs_supplier *supplier, int64_t source, int64_t count) {
    bursts *job = site_alloc(s, sizeof *job);
    *job = (bursts){supplier, source, count};
    return task_start(s, publish_in_bursts, job);
}

static void threads_that_share_a_supplier_each_keep_their_order(site *s) {
    enum { THREADS = 6, EACH = 5000 };
    site_start(s);
    recorder *seen = recorder_new(s);
    recorder *fates = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, fates);
    task *threads[THREADS];
    for (int i = 0; i < THREADS; i++) threads[i] = start_bursts(s, supplier, i, EACH);
    for (int i = 0; i < THREADS; i++) task_expect(threads[i], NCS_OK);
    drain_consumer(consumer);

    for (int i = 0; i < THREADS; i++) assert_samples_from(seen, i, 1, EACH);
    for (size_t i = 0; i < recorder_count(seen); i++) {
        assert_int_equal(recorder_event(seen, i).count, i + 1);
    }
    assert_ok(ncs_supplier_close(&supplier));
    assert_int_equal(recorder_fates(fates, NCS_FATE_ACCEPTED), THREADS * EACH);
}

static void five_suppliers_reach_five_consumers(site *s) {
    enum { EACH_SIDE = 5, EVENTS = 2000 };
    site_start(s);
    recorder *seen[EACH_SIDE];
    ncs_consumer *consumers[EACH_SIDE];
    task *suppliers[EACH_SIDE];
    for (int i = 0; i < EACH_SIDE; i++) {
        seen[i] = recorder_new(s);
        consumers[i] = open_listener(site_client(s, NULL), "fridge", NULL, seen[i]);
    }
    for (int i = 0; i < EACH_SIDE; i++) {
        ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
        suppliers[i] = start_bursts(s, supplier, i, EVENTS);
    }
    for (int i = 0; i < EACH_SIDE; i++) task_expect(suppliers[i], NCS_OK);

    size_t deliveries = 0;
    for (int i = 0; i < EACH_SIDE; i++) {
        drain_consumer(consumers[i]);
        for (int from = 0; from < EACH_SIDE; from++) assert_samples_from(seen[i], from, 1, EVENTS);
        deliveries += recorder_count(seen[i]);
    }
    assert_int_equal(deliveries, 50000);
    WAIT_UNTIL(report_integer(site_info(s, "fridge"), "pending") == 0);
}

static void events_sent_during_a_suspension_wait_for_the_resume(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", "gui", seen);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 7);
    drain_consumer(consumer);

    assert_ok(ncs_consumer_suspend(consumer));
    send_samples(supplier, 8, 12);
    assert_int_equal(ncs_consumer_drain(consumer, 200), NCS_TIMEOUT);
    assert_samples(seen, 1, 7);
    json_t *gui = site_consumer_info(s, "fridge", "gui");
    assert_true(report_flag(gui, "suspended"));
    assert_int_equal(report_integer(gui, "delivered"), 7);
    assert_int_equal(report_integer(gui, "pending"), 5);

    assert_ok(ncs_consumer_resume(consumer));
    send_samples(supplier, 13, 15);
    drain_consumer(consumer);
    assert_samples(seen, 1, 15);
}

static void suspending_also_holds_the_events_already_received(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    recorder_hold(seen);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 100);
    WAIT_UNTIL(recorder_count(seen) == 1);

    assert_ok(ncs_consumer_suspend(consumer));
    recorder_release(seen);
    assert_int_equal(ncs_consumer_drain(consumer, 200), NCS_TIMEOUT);
    assert_samples(seen, 1, 1);
    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    assert_samples(seen, 1, 100);
}

static void closing_a_client_flushes_its_suppliers(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(NULL, NULL, client));
    publish_samples(open_supplier(*client, "fridge", NULL, NULL), 1, 10000);
    assert_ok(ncs_client_close(client));
    assert_null(*client);
    drain_consumer(consumer);
    assert_samples(seen, 1, 10000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_consumer_that_opens_first_gets_every_event),
        EVERY_SITE_TEST(a_consumer_that_opens_after_the_supplier_gets_every_event),
        EVERY_SITE_TEST(a_lone_event_arrives_without_a_flush),
        EVERY_SITE_TEST(nothing_is_owed_before_ready),
        EVERY_SITE_TEST(an_event_published_right_after_ready_is_never_missed),
        EVERY_SITE_TEST(threads_that_share_a_supplier_each_keep_their_order),
        EVERY_SITE_TEST(five_suppliers_reach_five_consumers),
        EVERY_SITE_TEST(events_sent_during_a_suspension_wait_for_the_resume),
        EVERY_SITE_TEST(suspending_also_holds_the_events_already_received),
        EVERY_SITE_TEST(closing_a_client_flushes_its_suppliers),
    };
    return RUN_TESTS(tests);
}
