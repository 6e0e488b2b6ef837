/* A schema is checked against the events that a channel holds and the consumers that are away, and
 * the ways out that a refusal names work. */
#include "tests/system/http.h"
#include "tests/system/outcomes.h"

#define SWAPPED_PROTO "--proto", "tests/data/store-v1-conflicts/swapped.proto"
#define PUBLISH_SWAPPED "pub", "c", "Sample", "{\"number\": 50, \"source\": 7}", SWAPPED_PROTO
#define CHECK_SWAPPED "schema", "check", "c", SWAPPED_PROTO

static const ProtobufCMessageDescriptor *swapped(site *s) {
    return as_sample(s, &probe__sample_swapped__descriptor);
}

/* A durable consumer or a worker with that schema comes, is ready, and leaves. */
static void visit(site *s, ncs_consumer_options own, const ProtobufCMessageDescriptor *schema) {
    ncs_consumer *consumer = NULL;
    own.size = sizeof own;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "c", &own, &consumer));
    assert_ok(ncs_subscribe(consumer, schema, record_event, recorder_new(s), NULL));
    assert_ok(ncs_consumer_suspend(consumer));
    assert_ok(ncs_consumer_ready(consumer));
    assert_ok(ncs_consumer_close(&consumer));
}

static const ncs_consumer_options LOGGER = {.durable = "logger"}, WORKER = {.group = "g"};

/* Gives the refusal, which names the field and what has the other version. */
static const char *refusal_for(site *s, const char *holder) {
    assert_contains(run_ncs(s, 3, CHECK_SWAPPED).out, holder);
    outcome result = run_ncs(s, 1, PUBLISH_SWAPPED);
    assert_contains(result.err, "type probe.Sample conflicts");
    assert_contains(result.err, "field number");
    assert_contains(result.err, holder);
    assert_contains(result.err, "Give the message a new name");
    return result.err;
}

static const char *refusal_also_after_a_restart(site *s, const char *holder) {
    refusal_for(s, holder);
    site_restart_service(s);
    return refusal_for(s, holder);
}

/* Runs the command that a refusal quotes, which must begin as `start` does. */
static const char *follow_advice(site *s, const char *refusal, const char *start) {
    const char *quote = strstr(refusal, site_format(s, "\"%s", start));
    if (!quote) FAIL("no \"%s\" in: %s", start, refusal);
    char *rest = site_format(s, "%.*s", (int)strcspn(quote + 1, "\""), quote + 1);
    const char *words[10] = {0};
    for (size_t i = 0; rest && i < 9; i++) words[i] = strsep(&rest, " ");
    outcome result = process_run(s, NULL, words);
    if (result.status) FAIL("the command of \"%s\" failed: %s", refusal, result.err);
    return result.out;
}

#define PURGE_ADVICE "ncs purge c --type probe.Sample --schema "
#define KICK_ADVICE "ncs kick c "

/* Events that the channel holds */

static void pending_events_refuse_a_version_until_the_named_purge(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    assert_int_equal(process_stop(start_reader(s, "--durable=logger")), 0);
    channel_send(s, 1, 3);
    run_ncs(s, 0, "pub", "c", "Alarm", "{}", PROBE_PROTO);
    const char *refusal = refusal_also_after_a_restart(s, "\"logger\"");
    assert_contains(refusal, "has events pending");
    follow_advice(s, refusal, PURGE_ADVICE);
    run_ncs(s, 0, PUBLISH_SWAPPED);

    process *logger = start_reader(s, "--durable=logger", "--count=2");
    json_t *events = printed_events(s, logger);
    assert_string_equal(report_text(json_array_get(events, 0), "type"), "probe.Alarm");
    assert_json(s, json_object_get(json_array_get(events, 1), "body"),
                "{\"number\": \"50\", \"source\": \"7\"}");
    assert_int_equal(channel_discards(s, "purged"), 3);
}

static void pending_events_refuse_a_version_until_they_are_handled(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    process *reader = start_reader(s, "--as=gui");
    run_ncs(s, 0, "suspend", "c", "gui");
    channel_send(s, 1, 3);
    refusal_for(s, "\"gui\"");
    run_ncs(s, 0, "resume", "c", "gui");
    WAIT_UNTIL(channel_count(s, "pending") == 0);
    run_ncs(s, 0, PUBLISH_SWAPPED);
    await_printed(s, reader, "1-3 50");
}

static void a_groups_jobs_refuse_a_version(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    assert_int_equal(process_stop(start_worker(s, "Sample")), 0);
    channel_send(s, 1, 3);
    follow_advice(s, refusal_also_after_a_restart(s, "group \"g\""), PURGE_ADVICE);
    run_ncs(s, 0, PUBLISH_SWAPPED);
    await_printed(s, start_worker(s, "Sample"), "50");
    assert_int_equal(channel_discards(s, "purged"), 3);
}

static void refuse_for_earlier_events(site *s, const char *holder, const char *from) {
    channel_send(s, 1, 3);
    const char *refusal = refusal_also_after_a_restart(s, holder);
    ncs_consumer *consumer = open_consumer(site_client(s, NULL), "c", NULL, recorder_new(s));
    assert_fails(ncs_subscribe(consumer, swapped(s), record_event, recorder_new(s), NULL),
                 NCS_CONFLICT, holder);
    follow_advice(s, refusal, PURGE_ADVICE);
    site_restart_service(s);
    run_ncs(s, 0, PUBLISH_SWAPPED);
    await_printed(s, start_reader(s, from), "50");
    assert_refused(s, 1, holder, "pub", "c", "Sample", "{}", PROBE_PROTO);
}

static void retained_events_refuse_a_version_until_the_named_purge(site *s) {
    channel_start(s, PERSISTENT_EVENTS "Retention: 1h\n", NULL);
    refuse_for_earlier_events(s, "Retention holds events", "--from=start");
}

static void a_last_event_refuses_a_version_until_the_named_purge(site *s) {
    channel_start(s, PERSISTENT_EVENTS "KeepLast: true\n", NULL);
    refuse_for_earlier_events(s, "KeepLast holds an event", "--from=last");
}

static void a_version_is_accepted_once_the_retention_has_passed(site *s) {
    channel_start(s, PERSISTENT_EVENTS "Retention: 200ms\n", NULL);
    channel_send(s, 1, 3);
    WAIT_UNTIL(process_run(s, NULL, ARGS("ncs", PUBLISH_SWAPPED)).status == 0);
    assert_int_equal(channel_count(s, "accepted"), 4);
}

/* Consumers that are away */

static void refuse_until_kicked(site *s, ncs_consumer_options own, const char *holder) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    visit(s, own, SAMPLE);
    const char *refusal = refusal_also_after_a_restart(s, holder);
    assert_contains(refusal, "is away");
    assert_int_equal(channel_count(s, "accepted"), 0);
    assert_contains(run_ncs(s, 0, CHECK_SWAPPED, "--consumer").out, "refused from a supplier");
    follow_advice(s, refusal, KICK_ADVICE);
    run_ncs(s, 0, CHECK_SWAPPED);
    run_ncs(s, 0, PUBLISH_SWAPPED);
}

static void an_absent_durable_consumer_refuses_a_version_until_the_named_kick(site *s) {
    refuse_until_kicked(s, LOGGER, "\"logger\"");
}

static void an_absent_group_refuses_a_version_until_the_named_kick(site *s) {
    refuse_until_kicked(s, WORKER, "group \"g\"");
}

static void a_check_names_the_connected_client_that_has_another_version(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    ncs_consumer *consumer = open_consumer(site_client(s, NULL), "c", NULL, recorder_new(s));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, recorder_new(s), NULL));
    assert_contains(run_ncs(s, 3, CHECK_SWAPPED, "--consumer").out, "has that other schema in use");
    assert_ok(ncs_consumer_close(&consumer));
    run_ncs(s, 0, CHECK_SWAPPED);
}

static void replace_the_expectation(site *s, ncs_consumer_options own) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    visit(s, own, SAMPLE);
    refusal_for(s, "is away");
    visit(s, own, swapped(s));
    site_restart_service(s);
    assert_refused(s, 1, "is away", "pub", "c", "Sample", "{}", PROBE_PROTO);
    run_ncs(s, 0, PUBLISH_SWAPPED);
    assert_int_equal(channel_count(s, "pending"), 1);
}

static void a_durable_consumer_replaces_its_own_expectation(site *s) {
    replace_the_expectation(s, LOGGER);
}

static void a_worker_replaces_its_groups_expectation(site *s) {
    replace_the_expectation(s, WORKER);
}

/* The new worker's filter is narrower, so the old subscriptions stay beside its own. */
static void old_subscriptions_refuse_a_version_until_the_named_kick(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    visit(s, WORKER, SAMPLE);
    process *worker = start_worker(s, "Sample", "--filter=$number > 10");
    follow_advice(s, refusal_for(s, "group \"g\""), KICK_ADVICE);
    run_ncs(s, 0, PUBLISH_SWAPPED);
    await_printed(s, worker, "50");
}

static void a_consumer_cannot_take_a_schema_that_misreads_its_own_backlog(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    visit(s, LOGGER, SAMPLE);
    channel_send(s, 1, 3);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, NULL);
    options.durable = "logger";
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "c", &options, &consumer));
    assert_fails(ncs_subscribe(consumer, swapped(s), record_event, seen, NULL), NCS_CONFLICT,
                 "has events pending");
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    drain_consumer(consumer);
    assert_samples(seen, 1, 3);
}

/* The newest version */

static void offer(site *s, const char *fields) {
    const char *text = site_format(s, "syntax = \"proto3\"; message P { %s }", fields);
    run_ncs(s, 0, "pub", "c", "P", "{\"az\": 5}", "--proto", site_write(s, "p.proto", text));
}

static void assert_elevation_is_known(site *s) {
    assert_contains(run_ncs(s, 0, "schema", "c").out, "double el = 2;");
    json_t *types = http_json(s, http_url(s, site_start_browser(s, NULL), "api/channels/c/types"));
    assert_contains(report_text(report_find(types, "type", "P"), "schema"), "double el = 2;");

    process *reader = start_reader(s, "--count=2");
    run_ncs(s, 0, "pub", "c", "P", "{\"az\": 1, \"el\": 2}");
    feed_ncs(s, 0, "{\"type\": \"P\", \"body\": {\"az\": 1, \"el\": 2}}\n", "pub", "c", "--events");
    json_t *events = printed_events(s, reader);
    for (size_t i = 0; i < 2; i++) {
        json_t *body = json_object_get(json_array_get(events, i), "body");
        assert_true(json_number_value(json_object_get(body, "el")) == 2);
    }
}

static void the_newest_version_is_the_most_complete(site *s) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    offer(s, "double az = 1; double el = 2;");
    offer(s, "double az = 1;");
    assert_elevation_is_known(s);
    offer(s, "double az = 1;");
    site_restart_service(s);
    assert_elevation_is_known(s);
}

static void a_conflicting_version_that_is_accepted_becomes_the_newest(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    offer(s, "double az = 1; double el = 2;");
    offer(s, "double az = 2;");
    const char *text = run_ncs(s, 0, "schema", "c").out;
    assert_contains(text, "double az = 2;");
    assert_null(strstr(text, "el = "));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(pending_events_refuse_a_version_until_the_named_purge),
        SITE_TEST(pending_events_refuse_a_version_until_they_are_handled),
        SITE_TEST(a_groups_jobs_refuse_a_version),
        SITE_TEST(retained_events_refuse_a_version_until_the_named_purge),
        SITE_TEST(a_last_event_refuses_a_version_until_the_named_purge),
        SITE_TEST(a_version_is_accepted_once_the_retention_has_passed),
        SITE_TEST(an_absent_durable_consumer_refuses_a_version_until_the_named_kick),
        SITE_TEST(an_absent_group_refuses_a_version_until_the_named_kick),
        SITE_TEST(a_check_names_the_connected_client_that_has_another_version),
        SITE_TEST(a_durable_consumer_replaces_its_own_expectation),
        SITE_TEST(a_worker_replaces_its_groups_expectation),
        SITE_TEST(old_subscriptions_refuse_a_version_until_the_named_kick),
        SITE_TEST(a_consumer_cannot_take_a_schema_that_misreads_its_own_backlog),
        SITE_TEST(the_newest_version_is_the_most_complete),
        SITE_TEST(a_conflicting_version_that_is_accepted_becomes_the_newest),
    };
    return RUN_TESTS(tests);
}
