/* What a persistent channel brings back after its service is killed, and when it refuses to. */
#include "tests/system/persistence.h"
#include "tests/system/scene.h"

#include <stdio.h>
#include <string.h>

/* So that nothing is told to the next service by a client that returns. */
static void restart_without(site *s, ncs_client **client) {
    assert_ok(ncs_client_close(client));
    site_restart_service(s);
}

static ncs_client **start_with_passing_client(site *s, const char *yaml) {
    site_configure(s, "fridge", yaml);
    site_start(s);
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(s->naming_endpoint, NULL, client));
    return client;
}

static void a_channel_returns_with_its_count_and_a_new_creation_time(site *s) {
    ncs_client **client = start_with_passing_client(s, PERSISTENT_EVENTS);
    send_samples(open_supplier(*client, "fridge", NULL, NULL), 1, 7);
    json_t *before = site_info(s, "fridge");
    restart_without(s, client);

    json_t *after = site_info(s, "fridge");
    assert_true(report_flag(after, "persistent"));
    assert_int_equal(report_integer(after, "accepted"), 7);
    const char *created = report_text(after, "created");
    assert_true(strcmp(created, report_text(before, "created")) > 0);
    json_t *names = site_names(s);
    assert_int_equal(json_array_size(names), 2);
    assert_non_null(report_find(names, "id", site_format(s, "fridge-%s", created)));
}

static const char *sample_schema(site *s) {
    ncs_type **types = NULL;
    size_t count = 0;
    assert_ok(ncs_admin_types(site_client(s, NULL), "fridge", &types, &count));
    assert_int_equal(count, 1);
    char *text = NULL;
    assert_ok(ncs_type_to_proto(types[0], &text));
    const char *copy = site_format(s, "%s", text);
    ncs_free(text);
    ncs_type_release(&types[0]);
    ncs_free(types);
    return copy;
}

static void schemas_outlive_their_suppliers_and_the_service(site *s) {
    ncs_client **client = start_with_passing_client(s, PERSISTENT_EVENTS);
    send_samples(open_supplier(*client, "fridge", NULL, NULL), 1, 1);
    const char *before = sample_schema(s);
    assert_contains(before, "int64 number = 2");
    restart_without(s, client);
    assert_string_equal(sample_schema(s), before);
}

static void subscriptions_and_filters_go_on_selecting_for_an_absent_consumer(site *s) {
    ncs_client **client = start_with_passing_client(s, PERSISTENT_EVENTS);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = NULL;
    ncs_subscribe_options few = {.size = sizeof few, .filter = "$number > 3 and $number < 14"};
    assert_ok(fridge_claim(*client, "logger", seen, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, &few));
    assert_ok(ncs_consumer_ready(consumer));
    assert_ok(ncs_consumer_close(&consumer));
    send_samples(open_supplier(*client, "fridge", NULL, NULL), 1, 10);
    json_t *before = site_consumer_info(s, "fridge", "logger");
    restart_without(s, client);

    json_t *after = site_consumer_info(s, "fridge", "logger");
    assert_int_equal(report_length(after, "subscriptions"), 1);
    assert_true(json_equal(json_object_get(before, "subscriptions"),
                           json_object_get(after, "subscriptions")));
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_alarms(supplier, 2);
    send_samples(supplier, 11, 20);
    assert_int_equal(fridge_count(s, "logger", "pending"), 10);
    assert_samples(fridge_collect(s, "logger"), 4, 13);
}

static void each_consumer_goes_on_from_its_own_position(site *s) {
    ncs_client **client = start_with_passing_client(s, PERSISTENT_EVENTS);
    fridge_enrol(s, *client, "ahead");
    fridge_enrol(s, *client, "behind");
    ncs_supplier *supplier = open_supplier(*client, "fridge", "sensor", NULL);
    send_samples(supplier, 1, 5);
    recorded_event original = recorder_event(fridge_collect(s, "ahead"), 0);
    fridge_enrol(s, *client, "late");
    send_samples(supplier, 6, 9);
    assert_samples(fridge_collect(s, "late"), 6, 9);
    restart_without(s, client);

    assert_int_equal(fridge_count(s, "ahead", "delivered"), 5);
    assert_samples(fridge_collect(s, "ahead"), 6, 9);
    assert_int_equal(recorder_count(fridge_collect(s, "late")), 0);
    recorder *behind = fridge_collect(s, "behind");
    assert_samples(behind, 1, 9);
    assert_int_equal(recorder_event(behind, 0).time, original.time);
    assert_string_equal(recorder_event(behind, 0).supplier, "sensor");
}

static void priorities_order_old_and_new_events_together(site *s) {
    ncs_client **client =
        start_with_passing_client(s, PERSISTENT_EVENTS "OrderPolicy: PriorityOrder\nPriority: 5\n");
    fridge_enrol(s, *client, "logger");
    ncs_supplier *supplier = open_supplier(*client, "fridge", NULL, NULL);
    send_with(supplier, 1, NCS_HEADER_PRIORITY, -1);
    send_samples(supplier, 2, 3);
    send_with(supplier, 4, NCS_HEADER_PRIORITY, 9);
    restart_without(s, client);

    send_with(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 5, NCS_HEADER_PRIORITY, 7);
    assert_string_equal(handled_numbers(s, fridge_collect(s, "logger")), "4-5 2-3 1");
}

static void deadlines_keep_their_order_and_pass_while_the_service_is_down(site *s) {
    ncs_client **client = start_with_passing_client(
        s, PERSISTENT_EVENTS "OrderPolicy: DeadlineOrder\nStopTimeSupported: true\n");
    fridge_enrol(s, *client, "logger");
    ncs_supplier *supplier = open_supplier(*client, "fridge", NULL, NULL);
    send_with(supplier, 1, NCS_HEADER_TIMEOUT, 3 * HOUR_NS);
    send_with(supplier, 2, NCS_HEADER_STOP_TIME, utc_ns() + 2 * HOUR_NS);
    send_with(supplier, 3, NCS_HEADER_TIMEOUT, HOUR_NS);
    send_with(supplier, 4, NCS_HEADER_TIMEOUT, 500 * MILLISECOND_NS);
    int64_t expiry = utc_ns() + 500 * MILLISECOND_NS;
    send_with(supplier, 5, NCS_HEADER_STOP_TIME, expiry);
    assert_ok(ncs_client_close(client));
    process_kill(s->service);
    WAIT_UNTIL(utc_ns() > expiry);
    site_restart_service(s);

    recorder *seen = fridge_collect(s, "logger");
    assert_string_equal(handled_numbers(s, seen), "3 2 1");
    assert_int_equal(recorder_lost(seen, NCS_LOSS_EXPIRED), 2);
}

static void an_event_still_waits_for_its_start_time(site *s) {
    ncs_client **client =
        start_with_passing_client(s, PERSISTENT_EVENTS "StartTimeSupported: true\n");
    fridge_enrol(s, *client, "logger");
    ncs_supplier *supplier = open_supplier(*client, "fridge", NULL, NULL);
    int64_t due_ms = now_ms() + 1500;
    send_with(supplier, 1, NCS_HEADER_START_TIME, utc_ns() + HOUR_NS);
    send_with(supplier, 2, NCS_HEADER_START_TIME, utc_ns() + 1510 * MILLISECOND_NS);
    send_samples(supplier, 3, 3);
    restart_without(s, client);

    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = fridge_resume(site_client(s, NULL), "logger", seen);
    WAIT_UNTIL(recorder_count(seen) == 2);
    for (size_t i = 0; i < 2; i++) {
        recorded_event event = recorder_event(seen, i);
        assert_true(event.number == 3 || (event.number == 2 && event.handled_ms >= due_ms));
    }

    /* The two that overtook the first do not come back with it. */
    assert_ok(ncs_consumer_close(&consumer));
    site_restart_service(s);
    assert_int_equal(fridge_count(s, "logger", "pending"), 1);
    fridge_resume(site_client(s, NULL), "logger", seen);
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 4, 4);
    WAIT_UNTIL(recorder_count(seen) >= 3);
    assert_int_equal(recorder_event(seen, 2).number, 4);
}

static void a_suspended_consumer_that_is_not_durable_keeps_its_backlog(site *s) {
    scene c = scene_start(s, PERSISTENT_EVENTS);
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_samples(c.supplier, 1, 50);
    scene_restart(&c);
    send_samples(c.supplier, 51, 60);
    assert_int_equal(recorder_count(c.seen), 0);
    scene_resume(&c);
    assert_handled(&c, "1-60");
    assert_int_equal(recorder_losses(c.seen, NCS_LOSS_GAP), 0);
}

static void a_consumer_that_is_not_durable_lapses_after_a_fresh_grace_period(site *s) {
    enum { GRACE_MS = 2000 };
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "2s"));
    recorder *seen = recorder_new(s);
    ncs_client_options once = recorder_client_options(seen);
    once.no_reconnect = true;
    ncs_client *client = site_client(s, &once);
    fridge_enrol(s, client, "logger");
    assert_ok(ncs_consumer_suspend(open_listener(client, "fridge", "gui", seen)));
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 5);

    site_restart_service(s);
    int64_t first_start = now_ms();
    assert_int_equal(fridge_count(s, "gui", "pending"), 5);
    process_kill(s->service);
    WAIT_UNTIL(now_ms() > first_start + GRACE_MS);
    int64_t second_start = now_ms();
    site_restart_service(s);
    assert_int_equal(fridge_count(s, "gui", "pending"), 5);
    WAIT_UNTIL(!site_consumer_info(s, "fridge", "gui"));
    assert_true(now_ms() >= second_start + GRACE_MS);

    assert_samples(fridge_collect(s, "logger"), 1, 5);
    site_restart_service(s);
    assert_null(site_consumer_info(s, "fridge", "gui"));
}

static void persistent_connections_alone_keep_a_place_and_tell_of_a_gap(site *s) {
    ncs_client **client = start_with_passing_client(s, PERSISTENT_CONNECTIONS);
    fridge_enrol(s, *client, "logger");
    send_samples(open_supplier(*client, "fridge", NULL, NULL), 1, 5);
    restart_without(s, client);

    assert_int_equal(report_length(site_consumer_info(s, "fridge", "logger"), "subscriptions"), 1);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_alarms(supplier, 2);
    send_samples(supplier, 6, 8);
    assert_int_equal(fridge_count(s, "logger", "pending"), 3);
    recorder *seen = fridge_collect(s, "logger");
    assert_samples(seen, 6, 8);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 1);
    assert_int_equal(recorder_losses(fridge_collect(s, "logger"), NCS_LOSS_GAP), 0);
}

static void persistent_connections_alone_tell_a_live_consumer_of_a_gap(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_CONNECTIONS);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = fridge_resume(client, "logger", seen);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 5);
    drain_consumer(consumer);
    site_restart_service(s);
    send_samples(supplier, 6, 8);
    drain_consumer(consumer);
    assert_samples(seen, 1, 8);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 1);
}

static void a_destroyed_channel_stays_destroyed(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "logger");
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 5);
    assert_ok(ncs_admin_destroy(client, "fridge"));
    site_restart_service(s);

    assert_int_equal(json_array_size(site_channels(s)), 0);
    fridge_enrol(s, client, "logger");
    send_samples(open_supplier(client, "fridge", NULL, NULL), 6, 7);
    site_restart_service(s);
    assert_int_equal(report_integer(site_info(s, "fridge"), "accepted"), 2);
    assert_samples(fridge_collect(s, "logger"), 6, 7);
}

static void purged_events_stay_purged_and_are_still_told(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "logger");
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 5);
    uint64_t purged = 0;
    assert_ok(ncs_admin_purge(client, "fridge", &purged));
    site_restart_service(s);
    assert_int_equal(purged, 5);

    send_samples(supplier, 6, 7);
    recorder *seen = fridge_collect(s, "logger");
    assert_samples(seen, 6, 7);
    assert_int_equal(recorder_lost(seen, NCS_LOSS_PURGED), 5);
}

static void a_second_service_on_the_same_data_is_refused(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "logger");
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 5);

    process *second = site_launch_service(s, site_reserve_endpoint(s), NULL);
    assert_int_equal(process_wait(second), 1);
    assert_contains(process_err(second), "already running on the data in");
    assert_contains(process_err(second), s->data);
    send_samples(supplier, 6, 10);
    site_restart_service(s);
    assert_samples(fridge_collect(s, "logger"), 1, 10);
}

static void check_start_refused(site *s) {
    process *refused = site_launch_service(s, site_reserve_endpoint(s), NULL);
    assert_int_equal(process_wait(refused), 2);
    assert_contains(process_err(refused), "\"fridge\" is stored with \"EventReliability: Pers");
    assert_contains(process_err(refused), "put that back");
    assert_contains(process_err(refused), "ncs destroy");
}

static void a_stored_channel_that_is_no_longer_persistent_refuses_the_start(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "logger");
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 5);
    /* If it returned after the channel's destruction, it would create another. */
    assert_ok(ncs_supplier_close(&supplier));
    process_kill(s->service);

    site_configure(s, "fridge", PERSISTENT_CONNECTIONS);
    check_start_refused(s);
    const char *settings = site_format(s, "%s/channels/fridge.yaml", s->cdb);
    assert_int_equal(remove(settings), 0);
    check_start_refused(s);

    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_restart_service(s);
    assert_samples(fridge_collect(s, "logger"), 1, 5);
    assert_ok(ncs_admin_destroy(client, "fridge"));
    assert_int_equal(remove(settings), 0);
    site_restart_service(s);
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_channel_returns_with_its_count_and_a_new_creation_time),
        SITE_TEST(schemas_outlive_their_suppliers_and_the_service),
        SITE_TEST(subscriptions_and_filters_go_on_selecting_for_an_absent_consumer),
        SITE_TEST(each_consumer_goes_on_from_its_own_position),
        SITE_TEST(priorities_order_old_and_new_events_together),
        SITE_TEST(deadlines_keep_their_order_and_pass_while_the_service_is_down),
        SITE_TEST(an_event_still_waits_for_its_start_time),
        SITE_TEST(a_suspended_consumer_that_is_not_durable_keeps_its_backlog),
        SITE_TEST(a_consumer_that_is_not_durable_lapses_after_a_fresh_grace_period),
        SITE_TEST(persistent_connections_alone_keep_a_place_and_tell_of_a_gap),
        SITE_TEST(persistent_connections_alone_tell_a_live_consumer_of_a_gap),
        SITE_TEST(a_destroyed_channel_stays_destroyed),
        SITE_TEST(purged_events_stay_purged_and_are_still_told),
        SITE_TEST(a_second_service_on_the_same_data_is_refused),
        SITE_TEST(a_stored_channel_that_is_no_longer_persistent_refuses_the_start),
    };
    return RUN_TESTS(tests);
}
