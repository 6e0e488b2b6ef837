/* The service keeps each type's schema, and refuses one that clashes with a schema in use. */
#include "tests/system/harness.h"

static const ProtobufCMessage *clashing_sample(site *s) {
    Probe__SampleWithTextNumber *sample = site_alloc(s, sizeof *sample);
    probe__sample_with_text_number__init(sample);
    sample->base.descriptor = as_sample(s, sample->base.descriptor);
    sample->number = "seven";
    return &sample->base;
}

static void a_supplier_that_clashes_with_a_consumer_is_refused_naming_the_field(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    assert_fails(ncs_publish(supplier, clashing_sample(s), NULL), NCS_CONFLICT, "number");
    assert_contains(ncs_last_error(), "probe.Sample");
    assert_int_equal(supplier_stats(supplier).published, 0);

    send_samples(supplier, 1, 3);
    drain_consumer(consumer);
    assert_samples(seen, 1, 3);
}

static void a_consumer_that_clashes_with_a_supplier_keeps_its_subscription(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    recorder *refused = recorder_new(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_samples(supplier, 1, 1);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    assert_fails(
        ncs_subscribe(consumer, clashing_sample(s)->descriptor, record_event, refused, NULL),
        NCS_CONFLICT, "number");

    send_samples(supplier, 2, 3);
    drain_consumer(consumer);
    assert_samples(seen, 2, 3);
    assert_int_equal(recorder_count(refused), 0);
}

static void a_clash_between_suppliers_ends_when_the_first_leaves(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *first = open_supplier(client, "fridge", NULL, NULL);
    ncs_supplier *second = open_supplier(client, "fridge", NULL, NULL);
    const ProtobufCMessage *clashing = clashing_sample(s);
    send_samples(first, 1, 1);
    assert_fails(ncs_publish(second, clashing, NULL), NCS_CONFLICT, "number");

    assert_ok(ncs_supplier_close(&first));
    assert_ok(ncs_publish(second, clashing, NULL));
    assert_ok(ncs_flush(second, PATIENCE_MS));
}

static void events_buffered_in_an_outage_are_refused_if_their_schema_then_clashes(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    recorder *told = recorder_new(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, told);
    send_samples(supplier, 1, 1);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(told, NCS_STATE_RECONNECTING) == 1);
    publish_samples(supplier, 2, 3);
    assert_ok(ncs_publish(supplier, clashing_sample(s), NULL));
    publish_samples(supplier, 4, 5);

    site_restart_service(s);
    assert_fails(ncs_flush(supplier, PATIENCE_MS), NCS_CONFLICT, "number");
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_samples(seen, 2, 5);
    WAIT_UNTIL(recorder_lines(told, "refused 4+1") == 1);
    assert_int_equal(supplier_stats(supplier).accepted, 5);
}

static void versions_with_added_and_removed_fields_work_together(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 1);

    Probe__SampleWithUnit newer = PROBE__SAMPLE_WITH_UNIT__INIT;
    newer.base.descriptor = as_sample(s, newer.base.descriptor);
    newer.number = 2;
    newer.unit = "kelvin";
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    assert_ok(ncs_publish(supplier, &newer.base, NULL));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_samples(seen, 1, 2);
}

static void a_channel_lists_its_schemas_after_their_suppliers_have_left(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 1);
    send_alarms(supplier, 1);
    assert_ok(ncs_supplier_close(&supplier));

    ncs_type **types = NULL;
    size_t count = 0;
    char *text = NULL;
    assert_ok(ncs_admin_types(client, "fridge", &types, &count));
    assert_int_equal(count, 2);
    assert_string_equal(ncs_type_name(types[0]), "probe.Alarm");
    assert_ok(ncs_type_to_proto(types[1], &text));
    assert_contains(text, "int64 number = 2;");
    ncs_free(text);
    for (size_t i = 0; i < count; i++) ncs_type_release(&types[i]);
    ncs_free(types);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_supplier_that_clashes_with_a_consumer_is_refused_naming_the_field),
        EVERY_SITE_TEST(a_consumer_that_clashes_with_a_supplier_keeps_its_subscription),
        EVERY_SITE_TEST(a_clash_between_suppliers_ends_when_the_first_leaves),
        SITE_TEST(events_buffered_in_an_outage_are_refused_if_their_schema_then_clashes),
        EVERY_SITE_TEST(versions_with_added_and_removed_fields_work_together),
        EVERY_SITE_TEST(a_channel_lists_its_schemas_after_their_suppliers_have_left),
    };
    return RUN_TESTS(tests);
}
