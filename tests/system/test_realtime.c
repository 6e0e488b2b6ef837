/* The real-time supplier: what it delivers, what it turns down, and how it ends. */
#include "tests/system/realtime.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/resource.h>

static const ncs_realtime_options defaults = {0};

static void events_are_sent_unprompted_and_in_order(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    open_listener(site_client(s, NULL), "fridge", NULL, seen);
    logbook *book = logbook_new(s);
    ncs_realtime *supplier =
        open_realtime(site_client(s, NULL), book, (ncs_realtime_options){.name = "loop"});
    stage_samples(supplier, 1, 1000);
    WAIT_UNTIL(recorder_count(seen) == 1000);
    assert_samples(seen, 1, 1000);
    assert_string_equal(recorder_event(seen, 999).supplier, "loop");
    assert_int_equal(recorder_event(seen, 999).count, 1000);
    expect_fates(book, 1, 1000, NCS_FATE_ACCEPTED);
    assert_int_equal(book->queued_count, 0);
    assert_int_equal(ncs_realtime_queue_length(supplier), 0);
}

static void bytes_keep_their_domain_name_and_data(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_consumer(client, "fridge", NULL, seen);
    ncs_subscribe_options wanted = {.size = sizeof wanted, .domain = "*", .filter = "$level == 3"};
    assert_ok(ncs_subscribe_bytes(consumer, "frame", record_event, seen, &wanted));
    assert_ok(ncs_consumer_ready(consumer));
    ncs_realtime *supplier = open_realtime(client, logbook_new(s), defaults);

    ncs_type *type = NULL;
    assert_ok(ncs_type_opaque("frame", &type));
    assert_ok(ncs_realtime_declare_bytes(supplier, type, NULL));
    assert_ok(ncs_realtime_declare_bytes(supplier, type, "LAB"));
    ncs_type_release(&type);
    assert_ok(ncs_type_opaque("frame", &type));
    ncs_property level = {"level", NCS_INTEGER, {.integer = 3}};
    ncs_publish_options options = {
        .size = sizeof options, .domain = "LAB", .name = "door", .data = &level, .data_count = 1};
    assert_ok(ncs_realtime_publish_bytes(supplier, type, NULL, 0, NULL));
    assert_ok(ncs_realtime_publish_bytes(supplier, type, "12345", 5, &options));
    ncs_type_release(&type);

    assert_ok(ncs_realtime_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_int_equal(recorder_count(seen), 1);
    recorded_event event = recorder_event(seen, 0);
    assert_string_equal(event.domain, "LAB");
    assert_string_equal(event.name, "door");
    assert_int_equal(event.size, 5);
    assert_int_equal(event.count, 2);
}

static void a_faulty_event_publishes_nothing(site *s) {
    site_start(s);
    ncs_realtime *supplier = open_realtime(site_client(s, NULL), logbook_new(s),
                                           (ncs_realtime_options){.max_event_size = 64});
    Probe__Alarm alarm = PROBE__ALARM__INIT;
    assert_fails(ncs_realtime_publish(supplier, &alarm.base, NULL), NCS_NOT_FOUND, "probe.Alarm");
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    ncs_publish_options options = {.size = sizeof options, .domain = "LAB"};
    assert_fails(ncs_realtime_publish(supplier, &sample.base, &options), NCS_NOT_FOUND, "LAB");
    ncs_property start = {NCS_HEADER_START_TIME, NCS_STRING, {.string = "2026-03-01T12:00:00Z"}};
    options = (ncs_publish_options){.size = sizeof options, .header = &start, .header_count = 1};
    assert_fails(ncs_realtime_publish(supplier, &sample.base, &options), NCS_INVALID, "1970");
    start = (ncs_property){NCS_HEADER_START_TIME, NCS_INTEGER, {.integer = 1}};
    assert_fails(ncs_realtime_publish(supplier, &sample.base, &options), NCS_UNSUPPORTED,
                 "StartTimeSupported");
    sample.padding = (ProtobufCBinaryData){63, site_alloc(s, 63)};
    assert_fails(ncs_realtime_publish(supplier, &sample.base, NULL), NCS_TOO_LARGE, "65 bytes");
    assert_fails(ncs_realtime_publish(supplier, NULL, NULL), NCS_INVALID, "message");
    assert_int_equal(realtime_stats(supplier).published, 0);

    sample.padding.len = 62;
    assert_ok(ncs_realtime_publish(supplier, &sample.base, NULL));
    assert_ok(ncs_realtime_flush(supplier, PATIENCE_MS));
    assert_int_equal(realtime_stats(supplier).accepted, 1);
}

static void bad_options_are_refused_by_name(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    const struct {
        ncs_realtime_options options;
        const char *named;
    } cases[] = {
        {{sizeof defaults, .capacity = 1}, "capacity"},
        {{sizeof defaults, .capacity = SIZE_MAX}, "capacity"},
        {{sizeof defaults, .max_event_size = 8 * 1024 * 1024 + 1}, "max_event_size"},
        {{sizeof defaults, .overflow = (ncs_overflow)3}, "overflow"},
        {{sizeof defaults, .send_interval_ms = -1}, "send_interval_ms"},
    };
    ncs_realtime *supplier = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(ncs_realtime_open(client, "fridge", &cases[i].options, &supplier), NCS_INVALID,
                     cases[i].named);
    assert_fails(ncs_realtime_open(client, "no good", NULL, &supplier), NCS_INVALID, "no good");
    assert_null(supplier);
}

static void a_clashing_schema_fails_its_declaration_or_else_its_events(site *s) {
    site_start(s);
    logbook *book = logbook_new(s);
    ncs_realtime *supplier = open_realtime(site_client(s, NULL), book, defaults);
    ProtobufCMessageDescriptor *other = site_alloc(s, sizeof *other);
    *other = probe__sample_with_text_number__descriptor;
    other->name = SAMPLE->name;
    other->short_name = SAMPLE->short_name;
    Probe__SampleWithTextNumber clashing = PROBE__SAMPLE_WITH_TEXT_NUMBER__INIT;
    clashing.base.descriptor = other;
    assert_fails(ncs_realtime_declare(supplier, other, NULL), NCS_CONFLICT, "number");
    assert_fails(ncs_realtime_publish(supplier, &clashing.base, NULL), NCS_NOT_FOUND, "declare");

    begin_outage(s, book);
    assert_ok(ncs_realtime_declare(supplier, other, "LAB"));
    site_restart_service(s);
    ncs_publish_options options = {.size = sizeof options, .domain = "LAB"};
    for (uint64_t number = 1; number <= 3; number += 2) {
        assert_ok(ncs_realtime_publish(supplier, &clashing.base, &options));
        stage_samples(supplier, 1, 1);
        assert_fails(ncs_realtime_flush(supplier, PATIENCE_MS), NCS_CONFLICT, "number");
        expect_fates(book, number, number, NCS_FATE_REFUSED);
        expect_fates(book, number + 1, number + 1, NCS_FATE_ACCEPTED);
    }
}

static void closing_it_or_its_client_sends_what_is_in_the_ring(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(s->naming_endpoint, NULL, client));
    ncs_realtime_options seldom = {.send_interval_ms = 3600000, .buffer_size = 1};

    logbook *book = logbook_new(s);
    ncs_realtime *supplier = open_realtime(*client, book, seldom);
    stage_samples(supplier, 1, 500);
    assert_ok(ncs_realtime_close(&supplier));
    assert_null(supplier);
    assert_int_equal(recorder_fates(book->told, NCS_FATE_ACCEPTED), 500);

    stage_samples(open_realtime(*client, logbook_new(s), seldom), 501, 1000);
    assert_ok(ncs_client_close(client));
    drain_consumer(consumer);
    assert_samples(seen, 1, 1000);
}

static void closing_in_an_outage_reports_what_stayed_in_the_ring(site *s) {
    site_start(s);
    logbook *book = logbook_new(s);
    ncs_realtime *supplier =
        open_realtime(site_client(s, NULL), book, (ncs_realtime_options){.timeout_ms = 100});
    begin_outage(s, book);
    stage_samples(supplier, 1, 37);
    assert_fails(ncs_realtime_close(&supplier), NCS_UNREACHABLE, "37 of 37");
    assert_int_equal(recorder_fates(book->told, NCS_FATE_REFUSED), 37);
}

static void a_destroyed_channel_ends_it(site *s) {
    site_start(s);
    logbook *book = logbook_new(s);
    ncs_realtime *supplier = open_realtime(site_client(s, NULL), book, defaults);
    assert_ok(ncs_admin_destroy(site_client(s, NULL), "fridge"));
    WAIT_UNTIL(recorder_states(book->told, NCS_STATE_CLOSED) == 1);
    assert_fails(stage_sample(supplier, 0, 1, NULL), NCS_CLOSED, "fridge");
    assert_fails(ncs_realtime_declare(supplier, ALARM, NULL), NCS_CLOSED, "fridge");
    assert_ok(ncs_realtime_close(&supplier));
}

static int threads_below_ours(void) {
    DIR *tasks = opendir("/proc/self/task");
    require(tasks);
    int count = 0, ours = getpriority(PRIO_PROCESS, 0);
    for (const struct dirent *each; (each = readdir(tasks));)
        count += getpriority(PRIO_PROCESS, (id_t)strtol(each->d_name, NULL, 10)) > ours;
    closedir(tasks);
    return count;
}

static void only_the_sending_thread_has_a_low_priority(site *s) {
    if (getpriority(PRIO_PROCESS, 0) == PRIO_MAX - 1) skip();
    site_start(s);
    logbook *book = logbook_new(s);
    ncs_realtime *supplier = open_realtime(site_client(s, NULL), book, defaults);
    stage_samples(supplier, 1, 1);
    expect_fates(book, 1, 1, NCS_FATE_ACCEPTED);
    assert_int_equal(threads_below_ours(), 1);
    assert_ok(ncs_realtime_close(&supplier));
    WAIT_UNTIL(threads_below_ours() == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(events_are_sent_unprompted_and_in_order),
        SITE_TEST(bytes_keep_their_domain_name_and_data),
        SITE_TEST(a_faulty_event_publishes_nothing),
        SITE_TEST(bad_options_are_refused_by_name),
        SITE_TEST(a_clashing_schema_fails_its_declaration_or_else_its_events),
        SITE_TEST(closing_it_or_its_client_sends_what_is_in_the_ring),
        SITE_TEST(closing_in_an_outage_reports_what_stayed_in_the_ring),
        SITE_TEST(a_destroyed_channel_ends_it),
        SITE_TEST(only_the_sending_thread_has_a_low_priority),
    };
    return RUN_TESTS(tests);
}
