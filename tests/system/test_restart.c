/* Clients come back by themselves when the service is killed and started on another port. */
#include "tests/system/harness.h"
#include "tests/system/peer.h"
#include "tests/system/stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void events_flow_within_three_seconds_of_a_restart_with_default_options(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client_options defaults = {.size = sizeof defaults, .log = record_log, .log_user = seen};
    ncs_consumer *consumer = open_listener(site_client(s, &defaults), "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(site_client(s, &defaults), "fridge", NULL, seen);
    send_samples(supplier, 1, 1);
    drain_consumer(consumer);

    process_kill(s->service);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_RECONNECTING) == 2);
    int64_t restart = now_ms();
    site_restart_service(s);
    publish_samples(supplier, 2, 2);
    WAIT_UNTIL(recorder_count(seen) == 2);
    assert_in_range(recorder_event(seen, 1).handled_ms - restart, 0, 3000);
    assert_samples(seen, 1, 2);
}

static void an_idle_consumer_returns_with_its_subscriptions(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", "gui", seen);
    ncs_subscribe_options lab = {.size = sizeof lab, .domain = "LAB"};
    assert_ok(ncs_subscribe_bytes(consumer, "probe.A*", record_event, seen, &lab));
    json_t *before = site_consumer_info(s, "fridge", "gui");

    site_restart_service(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_alarms(supplier, 2);
    send_samples(supplier, 1, 5);
    drain_consumer(consumer);
    assert_samples(seen, 1, 5);
    json_t *after = site_consumer_info(s, "fridge", "gui");
    assert_int_equal(report_length(after, "subscriptions"), 2);
    assert_true(json_equal(json_object_get(before, "subscriptions"),
                           json_object_get(after, "subscriptions")));
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) == 1);
    assert_int_equal(recorder_states(seen, NCS_STATE_RECONNECTING), 1);
}

static void a_suspended_consumer_returns_suspended(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", "gui", seen);
    assert_ok(ncs_consumer_suspend(consumer));

    site_restart_service(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_alarms(supplier, 2);
    send_samples(supplier, 1, 5);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) == 1);
    json_t *gui = site_consumer_info(s, "fridge", "gui");
    assert_true(report_flag(gui, "suspended"));
    assert_int_equal(report_integer(gui, "pending"), 5);
    assert_int_equal(recorder_count(seen), 0);

    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    assert_samples(seen, 1, 5);
}

static void changes_made_during_an_outage_hold_after_it(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", "gui", seen);
    assert_ok(ncs_subscribe(consumer, ALARM, record_event, seen, NULL));
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_RECONNECTING) == 1);
    assert_ok(ncs_unsubscribe(consumer, ALARM->name, NULL));
    assert_ok(ncs_consumer_suspend(consumer));

    site_restart_service(s);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) == 1);
    json_t *gui = site_consumer_info(s, "fridge", "gui");
    assert_true(report_flag(gui, "suspended"));
    assert_int_equal(report_length(gui, "subscriptions"), 1);
}

static void three_processes_of_many_clients_survive_two_restarts(site *s) {
    enum { PEERS = 3, CONSUMERS = 5, ALL_CONSUMERS = PEERS * CONSUMERS };
    site_start(s);
    peer *peers[PEERS];
    for (int i = 0; i < PEERS; i++) {
        peers[i] = peer_start(s, "station", "fridge");
        peer_tell(peers[i], "supply");
        for (int k = 0; k < CONSUMERS; k++) peer_do(peers[i], "consume");
    }
    site_restart_service(s);
    site_await_clients(s, "fridge", PEERS, ALL_CONSUMERS);
    site_restart_service(s);

    for (int i = 0; i < PEERS; i++) peer_tell(peers[i], "send 20");
    for (int i = 0; i < PEERS; i++) peer_await(peers[i]);
    for (int i = 0; i < PEERS; i++) {
        peer_do(peers[i], "drain");
        peer_finish(peers[i]);
        assert_int_equal(peer_printed(peers[i], "sample "), 300);
        assert_int_equal(peer_printed(peers[i], "sample 20 "), PEERS * CONSUMERS);
    }
}

static void with_reconnection_off_the_loss_is_told_once_and_is_final(site *s) {
    site_start(s);
    recorder *consumer_told = recorder_new(s);
    recorder *supplier_told = recorder_new(s);
    recorder *witness = recorder_new(s);
    ncs_client_options options = recorder_client_options(recorder_new(s));
    options.no_reconnect = true;
    ncs_client *client = site_client(s, &options);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, consumer_told);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, supplier_told);
    open_listener(site_client(s, NULL), "fridge", NULL, witness);

    /* A client that does reconnect shows, twice over, that there has been time to. */
    for (size_t restarts = 1; restarts <= 2; restarts++) {
        site_restart_service(s);
        WAIT_UNTIL(recorder_states(witness, NCS_STATE_CONNECTED) == restarts);
    }
    WAIT_UNTIL(recorder_states(consumer_told, NCS_STATE_CLOSED) == 1);
    WAIT_UNTIL(recorder_states(supplier_told, NCS_STATE_CLOSED) == 1);
    assert_fails(publish_sample(supplier, 0, 1, 0), NCS_CLOSED, "fridge");
    assert_fails(ncs_consumer_drain(consumer, PATIENCE_MS), NCS_CLOSED, "fridge");
    assert_int_equal(recorder_lines(consumer_told, ""), 1);
    assert_int_equal(recorder_lines(supplier_told, ""), 1);
    json_t *info = site_info(s, "fridge");
    assert_int_equal(report_length(info, "suppliers"), 0);
    assert_int_equal(report_length(info, "consumers"), 1);
}

/* The numbers rise to `last`, and skip only after a gap was told and only below `safe`. */
static void assert_no_silent_gap(const char *output, int64_t safe, int64_t last) {
    int64_t previous = 0;
    bool gap_told = false;
    for (const char *line = output; *line; line += strcspn(line, "\n") + 1) {
        if (strncmp(line, "gap", 3) == 0) gap_told = true;
        if (strncmp(line, "sample ", 7) != 0) continue;
        int64_t number = strtoll(line + 7, NULL, 10);
        if (number <= previous || (number > previous + 1 && (!gap_told || number > safe))) {
            FAIL("sample %" PRId64 " follows %" PRId64, number, previous);
        }
        previous = number;
    }
    assert_int_equal(previous, last);
}

static void a_consumer_that_returns_after_the_supplier_has_no_silent_gap_or_duplicate(site *s) {
    site_start(s);
    peer *late = peer_start(s, "late", "fridge");
    peer_do(late, "consume");
    recorder *told = recorder_new(s);
    stream *flow = stream_start(s, open_supplier(site_client(s, NULL), "fridge", NULL, told));
    WAIT_UNTIL(peer_printed(late, "sample ") >= 500);

    process_freeze(late->process);
    stream_advance(flow, 200);
    process_kill(s->service);
    int64_t after_the_kill = stream_published(flow) + 2;
    site_restart_service(s);
    WAIT_UNTIL(recorder_states(told, NCS_STATE_CONNECTED) == 1);
    stream_advance(flow, 200);
    process_thaw(late->process);
    stream_advance(flow, 200);

    int64_t last = stream_finish(flow);
    peer_do(late, "drain");
    peer_finish(late);
    assert_int_equal(peer_printed(late, "gap"), 1);
    assert_no_silent_gap(process_out(late->process), after_the_kill, last);
}

static void repeated_restarts_under_traffic_repeat_no_event(site *s) {
    enum { RESTARTS = 5 };
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    stream *flow = stream_start(s, open_supplier(site_client(s, NULL), "fridge", NULL, NULL));
    for (size_t i = 1; i <= RESTARTS; i++) {
        size_t handled = recorder_count(seen);
        WAIT_UNTIL(recorder_count(seen) >= handled + 300);
        site_restart_service(s);
        WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) == i);
    }
    stream_advance(flow, 100);
    int64_t last = stream_finish(flow);
    drain_consumer(consumer);

    int64_t previous = 0;
    size_t skips = 0;
    for (size_t i = 0; i < recorder_count(seen); i++) {
        recorded_event event = recorder_event(seen, i);
        assert_true(event.number > previous);
        assert_int_equal(event.count, event.number);
        if (event.number > previous + 1) skips++;
        previous = event.number;
    }
    assert_int_equal(previous, last);
    assert_in_range(skips, 0, RESTARTS);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), RESTARTS);
}

static void events_published_during_an_outage_reach_only_returning_consumers(site *s) {
    site_start(s);
    recorder *told = recorder_new(s);
    peer *veteran = peer_start(s, "veteran", "fridge");
    peer_do(veteran, "consume");
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, told);
    send_samples(supplier, 1, 5);
    peer_do(veteran, "drain");

    process_freeze(veteran->process);
    process_kill(s->service);
    publish_samples(supplier, 6, 50);
    site_restart_service(s);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    recorder *seen = recorder_new(s);
    ncs_consumer *newcomer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    process_thaw(veteran->process);
    send_samples(supplier, 51, 55);

    peer_do(veteran, "drain");
    peer_finish(veteran);
    assert_no_silent_gap(process_out(veteran->process), 0, 55);
    assert_int_equal(peer_printed(veteran, "gap"), 1);
    drain_consumer(newcomer);
    assert_samples(seen, 51, 55);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
}

static void events_are_kept_for_returning_consumers_only_for_the_grace_period(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "300ms"));
    peer *late = peer_start(s, "late", "fridge");
    peer_do(late, "consume");
    process_freeze(late->process);
    site_restart_service(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_samples(supplier, 1, 5);
    WAIT_UNTIL(report_integer(site_info(s, "fridge"), "memory") == 0);

    process_thaw(late->process);
    site_await_clients(s, "fridge", 1, 1);
    peer_do(late, "drain");
    send_samples(supplier, 6, 6);
    peer_do(late, "drain");
    peer_finish(late);
    assert_int_equal(peer_printed(late, "gap"), 1);
    assert_int_equal(peer_printed(late, "sample "), 1);
}

static void clients_return_after_an_orderly_stop_too(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    assert_int_equal(process_stop(s->service), 0);
    site_restart_service(s);
    send_samples(supplier, 1, 5);
    drain_consumer(consumer);
    assert_samples(seen, 1, 5);
}

int main(int argc, char **argv) {
    if (argc > 1) return peer_main(argv);
    const struct CMUnitTest tests[] = {
        SITE_TEST(events_flow_within_three_seconds_of_a_restart_with_default_options),
        SITE_TEST(an_idle_consumer_returns_with_its_subscriptions),
        SITE_TEST(a_suspended_consumer_returns_suspended),
        SITE_TEST(changes_made_during_an_outage_hold_after_it),
        SITE_TEST(three_processes_of_many_clients_survive_two_restarts),
        SITE_TEST(with_reconnection_off_the_loss_is_told_once_and_is_final),
        SITE_TEST(a_consumer_that_returns_after_the_supplier_has_no_silent_gap_or_duplicate),
        SITE_TEST(repeated_restarts_under_traffic_repeat_no_event),
        SITE_TEST(events_published_during_an_outage_reach_only_returning_consumers),
        SITE_TEST(events_are_kept_for_returning_consumers_only_for_the_grace_period),
        SITE_TEST(clients_return_after_an_orderly_stop_too),
    };
    return RUN_TESTS(tests);
}
