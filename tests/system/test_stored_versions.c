/* A store in which release 0.1.0 left versions of a type that conflict with each other. */
#include "tests/system/outcomes.h"
#include "tests/system/scene.h"
#include "tests/system/text_file.h"

#define FIXTURE "tests/data/store-v1-conflicts"
#define SWAPPED_PROTO "--proto", "tests/data/store-v1-conflicts/swapped.proto"

static void start_on_a_copy(site *s) {
    const char *const files[] = {"store.db", "channels"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        size_t size = 0;
        const char *bytes = text_file_read(s, site_format(s, FIXTURE "/%s", files[i]), &size);
        site_write_bytes(s, site_format(s, "data/default/%s", files[i]), bytes, size);
    }
    site_configure(s, "history", PERSISTENT_EVENTS "Retention: 876600h\n");
    channel_start(s, PERSISTENT_EVENTS, ARGS("--grace", "200ms"));
}

/* What a durable consumer or a worker with that schema makes of its backlog. */
static recorder *collect(site *s, const char *durable, const char *group,
                         const ProtobufCMessageDescriptor *schema) {
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, NULL);
    options.durable = durable;
    options.group = group;
    options.resubscribe = true;
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "c", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, schema, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    return seen;
}

static void publish_both_versions(site *s, int first) {
    run_ncs(s, 0, "pub", "c", "Sample", site_format(s, "{\"number\": %d}", first), SWAPPED_PROTO);
    channel_send(s, first + 1, first + 1);
}

static void both_versions_stay_publishable_and_a_third_is_refused(site *s) {
    start_on_a_copy(s);
    publish_both_versions(s, 4);
    site_restart_service(s);
    publish_both_versions(s, 6);
    const char *third =
        site_write(s, "third.proto",
                   "syntax = \"proto3\"; package probe; message Sample { string number = 1; }");
    assert_refused(s, 1, "has events pending", "pub", "c", "Sample", "{}", "--proto", third);
    await_printed(s, start_reader(s, "--durable=logger"), "1-7");
}

static void a_typed_consumer_finds_the_version_that_it_would_misread_unreadable(site *s) {
    start_on_a_copy(s);
    recorder *seen = collect(s, "logger", NULL, SAMPLE);
    assert_string_equal(handled_numbers(s, seen), "1 3");
    assert_int_equal(recorder_lost(seen, NCS_LOSS_UNREADABLE), 1);
    assert_contains(recorder_line(seen, "loss c"), "field ");
    assert_int_equal(channel_count(s, "dead"), 1);
}

static void a_consumer_of_the_other_version_reads_only_that(site *s) {
    start_on_a_copy(s);
    recorder *seen = collect(s, "logger", NULL, as_sample(s, &probe__sample_swapped__descriptor));
    assert_int_equal(recorder_count(seen), 1);
    assert_int_equal(recorder_lost(seen, NCS_LOSS_UNREADABLE), 2);
}

static void the_group_keeps_its_backlog_and_its_subscription(site *s) {
    start_on_a_copy(s);
    outlast_grace(s);
    run_ncs(s, 0, "pub", "c", "Alarm", "{}", PROBE_PROTO);
    channel_send(s, 4, 4);
    site_restart_service(s);
    assert_int_equal(report_integer(channel_group(s), "pending"), 4);
    recorder *seen = collect(s, NULL, "g", SAMPLE);
    assert_string_equal(handled_numbers(s, seen), "1 3-4");
    assert_int_equal(recorder_lost(seen, NCS_LOSS_UNREADABLE), 1);
    assert_int_equal(report_integer(channel_group(s), "pending"), 0);
}

static void each_retained_event_is_printed_by_its_own_schema(site *s) {
    start_on_a_copy(s);
    const char *text = run_ncs(s, 0, "sub", "history", "--from=start", "--count=2").out;
    assert_contains(text, " {\"pressure\":900");
    assert_contains(text, " {\"absolute_diff\":3.5,");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(both_versions_stay_publishable_and_a_third_is_refused),
        SITE_TEST(a_typed_consumer_finds_the_version_that_it_would_misread_unreadable),
        SITE_TEST(a_consumer_of_the_other_version_reads_only_that),
        SITE_TEST(the_group_keeps_its_backlog_and_its_subscription),
        SITE_TEST(each_retained_event_is_printed_by_its_own_schema),
    };
    return RUN_TESTS(tests);
}
