/* What an event carries, and the limits on it. */
#include "tests/system/harness.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

enum { TEXT_SIZE = 1024 };

static int64_t utc_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static bool release_type(void *slot) {
    ncs_type_release(slot);
    return true;
}

static ncs_type **type_slot(site *s) {
    ncs_type **type = site_alloc(s, sizeof(ncs_type *));
    site_defer(s, STAGE_CLIENTS, release_type, type);
    return type;
}

static const ncs_type *opaque_type(site *s, const char *name) {
    ncs_type **type = type_slot(s);
    assert_ok(ncs_type_opaque(name, type));
    return *type;
}

typedef struct inspection {
    char json[TEXT_SIZE];
    size_t header_count;
    size_t data_count;
    int64_t exposure;
    bool data_found_in_header;
} inspection;

static void inspect_event(const ncs_event *event, void *user) {
    inspection *found = user;
    char *json = NULL;
    ncs_status status = ncs_event_to_json(event, &json);
    snprintf(found->json, TEXT_SIZE, "%s", status == NCS_OK ? json : ncs_last_error());
    ncs_free(json);
    ncs_event_header(event, &found->header_count);
    ncs_event_data(event, &found->data_count);
    const ncs_property *exposure = ncs_event_find_data(event, "exposure");
    if (exposure && exposure->kind == NCS_INTEGER) found->exposure = exposure->value.integer;
    found->data_found_in_header = ncs_event_find_header(event, "exposure") != NULL;
}

static void assert_member(site *s, const json_t *event, const char *key, const char *expected) {
    if (!json_equal(json_object_get(event, key), site_parse(s, expected))) {
        FAIL("\"%s\" is not %s in %s", key, expected, json_dumps(event, 0));
    }
}

static void an_event_carries_its_domain_name_header_and_data(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    inspection *found = site_alloc(s, sizeof *found);
    ncs_consumer *consumer = open_consumer(client, "fridge", NULL, recorder_new(s));
    assert_ok(ncs_subscribe_all(consumer, inspect_event, found, NULL));
    assert_ok(ncs_consumer_ready(consumer));

    const ncs_property header[] = {{"operator", NCS_STRING, {.string = "Zoë"}}};
    const ncs_property data[] = {
        {"cold", NCS_BOOLEAN, {.boolean = true}},
        {"exposure", NCS_INTEGER, {.integer = INT64_MIN}},
        {"kelvin", NCS_REAL, {.real = 4.25}},
        {"antenna", NCS_STRING, {.string = ""}},
    };
    ncs_publish_options options = {.size = sizeof options,
                                   .domain = "LAB",
                                   .name = "door",
                                   .header = header,
                                   .header_count = 1,
                                   .data = data,
                                   .data_count = 4};
    Probe__Alarm alarm = PROBE__ALARM__INIT;
    alarm.text = "open";
    ncs_supplier *supplier = open_supplier(client, "fridge", "cryostat", NULL);
    assert_ok(ncs_publish(supplier, &alarm.base, &options));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);

    json_t *event = site_parse(s, found->json);
    assert_string_equal(report_text(event, "channel"), "fridge");
    assert_string_equal(report_text(event, "domain"), "LAB");
    assert_string_equal(report_text(event, "type"), "probe.Alarm");
    assert_string_equal(report_text(event, "name"), "door");
    assert_string_equal(report_text(event, "supplier"), "cryostat");
    assert_false(report_flag(event, "redelivered"));
    assert_member(s, event, "body", "{\"text\": \"open\"}");
    assert_member(s, event, "header", "{\"operator\": \"Zoë\"}");
    assert_member(s, event, "data",
                  "{\"cold\": true, \"exposure\": -9223372036854775808, \"kelvin\": 4.25,"
                  " \"antenna\": \"\"}");
    assert_int_equal(found->header_count, 1);
    assert_int_equal(found->data_count, 4);
    assert_true(found->exposure == INT64_MIN);
    assert_false(found->data_found_in_header);
}

static void a_plain_event_has_the_default_domain_and_the_name_of_its_client(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client_options options = {.size = sizeof options, .name = "cryostat"};
    ncs_client *client = site_client(s, &options);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 0, 0);
    drain_consumer(consumer);

    recorded_event event = recorder_event(seen, 0);
    assert_string_equal(event.domain, "ALMA");
    assert_string_equal(event.name, "");
    assert_string_equal(event.supplier, "cryostat");
    assert_int_equal(event.size, 0);
}

static void the_time_of_an_event_is_that_of_the_publish_call(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 1);

    process_freeze(s->service);
    int64_t before = utc_now();
    publish_samples(supplier, 2, 2);
    int64_t between = utc_now();
    publish_samples(supplier, 3, 3);
    int64_t after = utc_now();
    process_thaw(s->service);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_in_range(recorder_event(seen, 1).time, before, between);
    assert_in_range(recorder_event(seen, 2).time, between, after);
}

static void each_supplier_counts_each_type_from_one(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    assert_ok(ncs_subscribe_all(consumer, record_event, seen, NULL));
    ncs_supplier *first = open_supplier(client, "fridge", NULL, NULL);
    send_samples(first, 1, 2);
    send_alarms(first, 1);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 1);
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    ncs_publish_options elsewhere = {.size = sizeof elsewhere, .domain = "LAB"};
    assert_ok(ncs_publish(first, &sample.base, &elsewhere));
    send_alarms(first, 1);
    drain_consumer(consumer);

    const uint64_t counts[] = {1, 2, 1, 1, 3, 2};
    assert_int_equal(recorder_count(seen), 6);
    for (size_t i = 0; i < 6; i++) assert_int_equal(recorder_event(seen, i).count, counts[i]);
}

static void bad_options_publish_nothing(site *s) {
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    const ncs_property no_kind = {.name = "level"};
    const ncs_property no_name = {.kind = NCS_BOOLEAN};
    const ncs_property not_utf8 = {"level", NCS_STRING, {.string = "\xff"}};
    const size_t size = sizeof(ncs_publish_options);
    const ncs_publish_options bad[] = {
        {.size = size, .domain = "LAB*"},
        {.size = size, .name = "\xff"},
        {.size = size, .data = &no_kind, .data_count = 1},
        {.size = size, .data = &not_utf8, .data_count = 1},
        {.size = size, .header = &no_name, .header_count = 1},
    };
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        assert_fails(ncs_publish(supplier, &sample.base, &bad[i]), NCS_INVALID, "");
    }
    send_samples(supplier, 1, 1);
    assert_int_equal(supplier_stats(supplier).published, 1);
}

typedef struct comparison {
    const uint8_t *expected;
    size_t matches;
} comparison;

static void compare_body(const ncs_event *event, void *user) {
    comparison *c = user;
    size_t size = 0;
    const void *bytes = ncs_event_bytes(event, &size);
    if (size == LARGEST_EVENT && memcmp(bytes, c->expected, size) == 0) c->matches++;
}

static void the_largest_event_arrives_and_one_byte_more_is_refused(site *s) {
    site_start(s);
    uint8_t *body = site_alloc(s, LARGEST_EVENT + 1);
    for (size_t i = 0; i < LARGEST_EVENT; i++) body[i] = (uint8_t)(i % 251);
    comparison *c = site_alloc(s, sizeof *c);
    c->expected = body;
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_consumer(client, "camera", NULL, recorder_new(s));
    assert_ok(ncs_subscribe_bytes(consumer, "frame", compare_body, c, NULL));
    assert_ok(ncs_consumer_ready(consumer));

    const ncs_type *frame = opaque_type(s, "frame");
    ncs_supplier *supplier = open_supplier(client, "camera", NULL, NULL);
    ncs_publish_options named = {.size = sizeof named, .name = "x"};
    assert_ok(ncs_publish_bytes(supplier, frame, body, LARGEST_EVENT, NULL));
    assert_fails(ncs_publish_bytes(supplier, frame, body, LARGEST_EVENT + 1, NULL), NCS_TOO_LARGE,
                 "limit of 64 MiB");
    assert_fails(ncs_publish_bytes(supplier, frame, body, LARGEST_EVENT, &named), NCS_TOO_LARGE,
                 "limit of 64 MiB");
    assert_ok(ncs_publish_bytes(supplier, frame, body, LARGEST_EVENT, NULL));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_int_equal(c->matches, 2);
    assert_int_equal(consumer_stats(consumer).handled, 2);
}

static const ProtobufCMessage *nest_trees(site *s, size_t levels) {
    Probe__Tree *trees = site_alloc(s, levels * sizeof *trees);
    for (size_t i = 0; i < levels; i++) {
        probe__tree__init(&trees[i]);
        if (i + 1 < levels) trees[i].child = &trees[i + 1];
    }
    return &trees->base;
}

static void a_message_nested_too_deep_is_refused(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = NULL;
    assert_ok(
        ncs_listen(client, "forest", &probe__tree__descriptor, record_event, seen, &consumer));
    ncs_supplier *supplier = open_supplier(client, "forest", NULL, NULL);
    assert_fails(ncs_publish(supplier, nest_trees(s, 65), NULL), NCS_TOO_LARGE, "64");
    assert_fails(ncs_publish(supplier, nest_trees(s, 200000), NULL), NCS_TOO_LARGE, "64");
    assert_ok(ncs_publish(supplier, nest_trees(s, 64), NULL));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_int_equal(recorder_count(seen), 1);
}

/* Encodes from the innermost tree outwards, with each length as a varint of three bytes. */
static const uint8_t *encode_trees(site *s, size_t levels, size_t *size) {
    *size = 4 * levels;
    uint8_t *bytes = site_alloc(s, *size);
    for (size_t inner = 0; inner < *size; inner += 4) {
        uint8_t *field = bytes + *size - inner - 4;
        field[0] = 0x0a;
        field[1] = (uint8_t)(inner | 0x80);
        field[2] = (uint8_t)(inner >> 7 | 0x80);
        field[3] = (uint8_t)(inner >> 14);
    }
    return bytes;
}

static void an_encoded_body_nested_too_deep_is_refused(site *s) {
    site_start(s);
    ncs_type **tree = type_slot(s);
    assert_ok(ncs_type_from_descriptor(&probe__tree__descriptor, tree));
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "forest", NULL, NULL);
    size_t size = 0;
    const uint8_t *deep = encode_trees(s, 200000, &size);
    assert_fails(ncs_publish_bytes(supplier, *tree, deep, size, NULL), NCS_TOO_LARGE, "64");
    assert_int_equal(supplier_stats(supplier).published, 0);
}

/* A supplier with no schema cannot check its bodies, so the consumer has to. */
static void a_body_that_cannot_be_unpacked_is_told_as_a_loss(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_consumer(client, "forest", NULL, seen);
    assert_ok(ncs_subscribe(consumer, &probe__tree__descriptor, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));

    const ncs_type *tree = opaque_type(s, "probe.Tree");
    ncs_supplier *supplier = open_supplier(client, "forest", NULL, NULL);
    size_t size = 0;
    const uint8_t *deep = encode_trees(s, 200000, &size);
    assert_ok(ncs_publish_bytes(supplier, tree, deep, size, NULL));
    assert_ok(ncs_publish_bytes(supplier, tree, "\x0a\x7f", 2, NULL));
    assert_ok(ncs_publish_bytes(supplier, tree, "\x0a\x00", 2, NULL));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);

    assert_int_equal(recorder_count(seen), 1);
    assert_int_equal(recorder_event(seen, 0).count, 3);
    assert_true(recorder_losses(seen, NCS_LOSS_UNREADABLE) > 0);
    assert_contains(recorder_line(seen, "loss forest"), "probe.Tree");
    assert_int_equal(consumer_stats(consumer).discarded, 2);
    assert_int_equal(consumer_stats(consumer).handled, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(an_event_carries_its_domain_name_header_and_data),
        EVERY_SITE_TEST(a_plain_event_has_the_default_domain_and_the_name_of_its_client),
        SITE_TEST(the_time_of_an_event_is_that_of_the_publish_call),
        EVERY_SITE_TEST(each_supplier_counts_each_type_from_one),
        EVERY_SITE_TEST(bad_options_publish_nothing),
        EVERY_SITE_TEST(the_largest_event_arrives_and_one_byte_more_is_refused),
        EVERY_SITE_TEST(a_message_nested_too_deep_is_refused),
        EVERY_SITE_TEST(an_encoded_body_nested_too_deep_is_refused),
        EVERY_SITE_TEST(a_body_that_cannot_be_unpacked_is_told_as_a_loss),
    };
    return RUN_TESTS(tests);
}
