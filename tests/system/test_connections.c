/* Connections that break, and clients that fall silent, while the service lives on. */
#include "tests/system/harness.h"
#include "tests/system/peer.h"
#include "tests/system/relay.h"
#include "tests/system/stream.h"

typedef struct route {
    relay *relay;
    recorder *seen;
    recorder *told;
    ncs_consumer *consumer;
    ncs_supplier *supplier;
} route;

/* A supplier and a consumer, each with its own connection through the relay. */
static route open_route(site *s, const char *grace) {
    site_start_naming(s, NULL);
    route r = {.seen = recorder_new(s), .told = recorder_new(s)};
    r.relay = relay_start_with_service(s, grace);
    r.consumer = open_listener(site_client(s, NULL), "fridge", "gui", r.seen);
    r.supplier = open_supplier(site_client(s, NULL), "fridge", NULL, r.told);
    return r;
}

static void assert_nothing_lost_or_repeated(site *s, route *r, int64_t last) {
    assert_ok(ncs_supplier_close(&r->supplier));
    drain_consumer(r->consumer);
    assert_samples(r->seen, 1, last);
    assert_int_equal(recorder_losses(r->seen, NCS_LOSS_GAP), 0);
    assert_int_equal(recorder_fates(r->told, NCS_FATE_ACCEPTED), last);
    assert_int_equal(report_integer(site_info(s, "fridge"), "accepted"), last);
    WAIT_UNTIL(report_integer(site_consumer_info(s, "fridge", "gui"), "pending") == 0);
    assert_int_equal(report_integer(site_consumer_info(s, "fridge", "gui"), "delivered"), last);
}

static void cut_and_await_return(route *r) {
    size_t returns = recorder_states(r->seen, NCS_STATE_CONNECTED) + 1;
    relay_cut(r->relay, RELAY_PASS);
    WAIT_UNTIL(recorder_states(r->seen, NCS_STATE_CONNECTED) >= returns);
    WAIT_UNTIL(recorder_states(r->told, NCS_STATE_CONNECTED) >= returns);
}

static void connections_cut_under_traffic_resume_with_no_loss_duplicate_or_gap(site *s) {
    route r = open_route(s, "1h");
    stream *flow = stream_start(s, r.supplier);
    for (int i = 0; i < 8; i++) {
        stream_advance(flow, 300);
        cut_and_await_return(&r);
    }
    assert_nothing_lost_or_repeated(s, &r, stream_finish(flow));
}

static void cut_after_dropping(site *s, relay_mode mode) {
    route r = open_route(s, "1h");
    send_samples(r.supplier, 1, 10);
    relay_set(r.relay, mode);
    publish_samples(r.supplier, 11, 500);
    assert_int_not_equal(ncs_flush(r.supplier, 100), NCS_OK);
    WAIT_UNTIL(relay_dropped_bytes(r.relay) > 0);
    cut_and_await_return(&r);
    publish_samples(r.supplier, 501, 510);
    assert_nothing_lost_or_repeated(s, &r, 510);
}

static void events_lost_on_the_way_to_the_service_are_sent_again(site *s) {
    cut_after_dropping(s, RELAY_DROP_TO_SERVICE);
}

static void events_whose_acceptance_was_lost_are_not_accepted_twice(site *s) {
    cut_after_dropping(s, RELAY_DROP_TO_CLIENTS);
}

static void events_whose_acknowledgement_was_lost_are_not_handled_twice(site *s) {
    route r = open_route(s, "1h");
    recorder_hold(r.seen);
    send_samples(r.supplier, 1, 100);
    WAIT_UNTIL(recorder_count(r.seen) == 1);
    relay_set(r.relay, RELAY_DROP_TO_SERVICE);
    recorder_release(r.seen);
    WAIT_UNTIL(recorder_count(r.seen) > 1 && relay_dropped_bytes(r.relay) > 0);
    cut_and_await_return(&r);
    assert_nothing_lost_or_repeated(s, &r, 100);
}

static void a_cut_in_the_middle_of_a_handler_repeats_nothing(site *s) {
    route r = open_route(s, "1h");
    recorder_hold(r.seen);
    send_samples(r.supplier, 1, 100);
    WAIT_UNTIL(recorder_count(r.seen) == 1);
    cut_and_await_return(&r);
    send_samples(r.supplier, 101, 110);
    recorder_release(r.seen);
    assert_nothing_lost_or_repeated(s, &r, 110);
}

static void a_client_has_one_connection_for_all_its_channels(site *s) {
    site_start_naming(s, NULL);
    relay *between = relay_start_with_service(s, "1h");
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    for (int i = 0; i < 20; i++) {
        const char *channel = site_format(s, "antenna%d", i);
        open_listener(client, channel, NULL, seen);
        send_samples(open_supplier(client, channel, NULL, NULL), 1, 1);
    }
    WAIT_UNTIL(recorder_count(seen) == 20);
    assert_int_equal(relay_connections(between), 1);
}

static void a_dead_consumer_loses_its_place_and_backlog_after_the_grace_period(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "300ms"));
    peer *doomed = peer_start(s, "doomed", "fridge");
    peer_do(doomed, "consume");
    process_freeze(doomed->process);
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, 10);
    assert_int_equal(report_integer(site_info(s, "fridge"), "pending"), 10);

    int64_t start = now_ms();
    process_kill(doomed->process);
    WAIT_UNTIL(!site_consumer_info(s, "fridge", "doomed"));
    assert_in_range(now_ms() - start, 300, 3000);
    assert_int_equal(report_integer(site_info(s, "fridge"), "pending"), 0);
}

static void a_silent_consumer_is_removed_and_told_of_the_gap_on_its_return(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--client-timeout", "1s"));
    peer *sleeper = peer_start(s, "sleeper", "fridge");
    peer_do(sleeper, "consume");
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);

    process_freeze(sleeper->process);
    WAIT_WITHIN(4000, !site_consumer_info(s, "fridge", "sleeper"));
    send_samples(supplier, 1, 5);
    process_thaw(sleeper->process);
    WAIT_UNTIL(peer_printed(sleeper, "gap") == 1);
    peer_do(sleeper, "drain");

    send_samples(supplier, 6, 8);
    peer_do(sleeper, "drain");
    peer_finish(sleeper);
    assert_int_equal(peer_printed(sleeper, "sample "), 3);
    assert_int_equal(peer_printed(sleeper, "gap"), 1);
}

static void idle_and_busy_clients_do_not_count_as_silent(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--client-timeout", "1s"));
    recorder *told = recorder_new(s);
    ncs_client_options defaults = {.size = sizeof defaults};
    ncs_consumer *busy = open_listener(site_client(s, &defaults), "fridge", NULL, told);
    ncs_supplier *idle = open_supplier(site_client(s, &defaults), "fridge", NULL, told);
    recorder_hold(told);
    send_samples(idle, 1, 1);

    /* Two frozen clients in turn measure out twice the timeout. */
    for (int i = 0; i < 2; i++) {
        peer *sleeper = peer_start(s, "sleeper", "mount");
        peer_do(sleeper, "supply");
        process_freeze(sleeper->process);
        WAIT_UNTIL(!site_supplier_info(s, "mount", "sleeper"));
    }
    recorder_release(told);
    send_samples(idle, 2, 2);
    drain_consumer(busy);
    assert_samples(told, 1, 2);
    assert_int_equal(recorder_lines(told, ""), 0);
}

static void a_consumer_cut_off_past_the_grace_period_is_told_of_the_gap(site *s) {
    route r = open_route(s, "100ms");
    send_samples(r.supplier, 1, 5);
    drain_consumer(r.consumer);
    relay_cut(r.relay, RELAY_REFUSE);
    process_await_err(s->service, "\"gui\"");
    relay_set(r.relay, RELAY_PASS);
    WAIT_UNTIL(recorder_losses(r.seen, NCS_LOSS_GAP) == 1);
    drain_consumer(r.consumer);
    send_samples(r.supplier, 6, 10);
    drain_consumer(r.consumer);
    assert_samples(r.seen, 1, 10);
}

static void a_client_that_was_away_at_a_destroy_does_not_bring_the_channel_back(site *s) {
    site_start_naming(s, NULL);
    relay *between = relay_start_with_service(s, "1h");
    peer *away = peer_start(s, "away", "fridge");
    peer_do(away, "consume");
    process_freeze(away->process);
    relay_cut(between, RELAY_PASS);
    site_await_clients(s, "fridge", 0, 0);
    assert_ok(ncs_admin_destroy(site_client(s, NULL), "fridge"));

    process_thaw(away->process);
    process_await_err(away->process, "destroyed");
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

int main(int argc, char **argv) {
    if (argc > 1) return peer_main(argv);
    const struct CMUnitTest tests[] = {
        SITE_TEST(connections_cut_under_traffic_resume_with_no_loss_duplicate_or_gap),
        SITE_TEST(events_lost_on_the_way_to_the_service_are_sent_again),
        SITE_TEST(events_whose_acceptance_was_lost_are_not_accepted_twice),
        SITE_TEST(events_whose_acknowledgement_was_lost_are_not_handled_twice),
        SITE_TEST(a_cut_in_the_middle_of_a_handler_repeats_nothing),
        SITE_TEST(a_client_has_one_connection_for_all_its_channels),
        SITE_TEST(a_dead_consumer_loses_its_place_and_backlog_after_the_grace_period),
        SITE_TEST(a_silent_consumer_is_removed_and_told_of_the_gap_on_its_return),
        SITE_TEST(idle_and_busy_clients_do_not_count_as_silent),
        SITE_TEST(a_consumer_cut_off_past_the_grace_period_is_told_of_the_gap),
        SITE_TEST(a_client_that_was_away_at_a_destroy_does_not_bring_the_channel_back),
    };
    return RUN_TESTS(tests);
}
