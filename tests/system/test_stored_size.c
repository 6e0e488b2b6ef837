/* What small events take on disk, and what a destroyed channel leaves there. */
#include "tests/system/backlog.h"
#include "tests/system/persistence.h"

#define RETAINED PERSISTENT_EVENTS "Retention: 24h\n"

/* The size of the files of a service that has stopped. It is then started again. */
static int64_t bytes_at_rest(site *s) {
    assert_int_equal(process_stop(s->service), 0);
    int64_t bytes = backlog_disk_bytes(s);
    site_start_service(s, NULL);
    return bytes;
}

/* Each is a batch of its own. The first 8 bytes are random, like a reading, and the rest repeat. */
static void send_one_by_one(site *s, size_t size, int count, bool new_suppliers) {
    static uint64_t seed = 1;
    ncs_client **client = site_client_slot(s);
    ncs_supplier *supplier = NULL;
    ncs_type *type = NULL;
    assert_ok(ncs_client_open(s->naming_endpoint, NULL, client));
    assert_ok(ncs_type_opaque("probe.Reading", &type));
    for (int i = 0; i < count; i++) {
        uint8_t body[] = "________ kelvin, stage two";
        for (size_t at = 0; at < 8; at++) body[at] = (uint8_t)draw_below(&seed, 256);
        if (!supplier) supplier = open_supplier(*client, "fridge", "sensor", NULL);
        assert_ok(ncs_publish_bytes(supplier, type, body, size, NULL));
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
        if (new_suppliers) assert_ok(ncs_supplier_close(&supplier));
    }
    assert_ok(ncs_client_close(client));
    ncs_type_release(&type);
}

/* The first round pays for the empty tables, and for the rows that wait to be packed. */
static int64_t bytes_for_each(site *s, size_t size, int count, bool new_suppliers) {
    site_configure(s, "fridge", RETAINED);
    site_start(s);
    send_one_by_one(s, size, count / 4, new_suppliers);
    int64_t before = bytes_at_rest(s);
    send_one_by_one(s, size, count, new_suppliers);
    int64_t each = (bytes_at_rest(s) - before) / count;
    print_message("%d bytes for each event\n", (int)each);
    return each;
}

static void a_steady_suppliers_event_of_25_bytes_takes_under_100(site *s) {
    assert_in_range(bytes_for_each(s, 25, 1500, false), 0, 99);
}

static void a_short_lived_suppliers_event_of_3_bytes_takes_under_150(site *s) {
    assert_in_range(bytes_for_each(s, 3, 1000, true), 0, 149);
}

static void a_crash_right_after_destroying_a_large_backlog_leaves_none_of_it(site *s) {
    backlog_start(s, RETAINED, "", NULL);
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(s->naming_endpoint, NULL, client));
    ncs_supplier *supplier = open_supplier(*client, "mount", NULL, NULL);
    backlog_send(supplier, 1, SAMPLES_IN(40));
    assert_ok(ncs_supplier_close(&supplier));
    assert_ok(ncs_admin_destroy(*client, "mount"));
    site_restart_service(s);
    WAIT_UNTIL(backlog_disk_bytes(s) < 8 * MEBIBYTE);

    recorder *seen = recorder_new(s);
    ncs_consumer_options options = {.size = sizeof options, .from = NCS_FROM_START};
    ncs_consumer *consumer = NULL;
    ncs_client *later = site_client(s, NULL);
    send_samples(open_supplier(later, "mount", NULL, NULL), 1, 3);
    assert_ok(ncs_consumer_open(later, "mount", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    drain_consumer(consumer);
    assert_samples(seen, 1, 3);
}

static void a_supplier_that_waits_for_space_goes_on_as_a_purge_frees_it(site *s) {
    backlog_start(s, PERSISTENT_EVENTS, "", ARGS("--memory", "4M", "--disk", "40M"));
    backlog_stall(s, NULL);
    ncs_supplier *supplier = NULL;
    backlog_fill(s, "laggard", SAMPLES_IN(80), &supplier);
    assert_ok(ncs_admin_purge(site_client(s, NULL), "mount", &(uint64_t){0}));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    backlog_send(open_supplier(site_client(s, NULL), "mount", NULL, NULL), 1, SAMPLES_IN(16));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_steady_suppliers_event_of_25_bytes_takes_under_100),
        SITE_TEST(a_short_lived_suppliers_event_of_3_bytes_takes_under_150),
        SITE_TEST(a_crash_right_after_destroying_a_large_backlog_leaves_none_of_it),
        SITE_TEST(a_supplier_that_waits_for_space_goes_on_as_a_purge_frees_it),
    };
    return RUN_TESTS(tests);
}
