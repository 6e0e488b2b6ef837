/* The registry is soft state, and holds one live service of each name. */
#include "tests/system/harness.h"
#include "tests/system/stream.h"

#include <string.h>

static const char *support_id(site *s) {
    return report_text(report_find(site_names(s), "kind", "NCSupport"), "id");
}

static void assert_entries_point_to(site *s, const char *endpoint) {
    /* A service tells naming of a new channel without holding up the client that opened it. */
    WAIT_UNTIL(json_array_size(site_names(s)) > 0);
    json_t *names = site_names(s);
    assert_int_equal(json_array_size(names), 2);
    for (size_t i = 0; i < 2; i++) {
        assert_string_equal(report_text(json_array_get(names, i), "endpoint"), endpoint);
        assert_string_equal(report_text(json_array_get(names, i), "service"), "default");
    }
}

static void daemons_on_free_ports_say_which_they_took(site *s) {
    s->naming =
        process_start(s, ARGS("ncnaming", "--listen", "tcp://127.0.0.1:*", "--cdb", s->cdb));
    process_expect_clean_stop(s->naming);
    s->naming_endpoint = process_endpoint(s->naming);
    const char *endpoint = process_endpoint(site_launch_service(s, "tcp://127.0.0.1:*", NULL));
    open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    assert_entries_point_to(s, endpoint);
}

static void a_port_in_use_is_a_clear_error(site *s) {
    site_start(s);
    outcome naming =
        process_run(s, NULL, ARGS("ncnaming", "--listen", s->naming_endpoint, "--cdb", s->cdb));
    assert_int_equal(naming.status, 1);
    assert_contains(naming.err, s->naming_endpoint);
    assert_contains(naming.err, "in use");

    process *service = site_launch_service(s, s->service_endpoint, ARGS("--name", "other"));
    assert_int_equal(process_wait(service), 1);
    assert_contains(process_err(service), s->service_endpoint);
    assert_contains(process_err(service), "in use");
}

static void killing_naming_interrupts_no_delivery_and_its_entries_come_back(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    recorder *idle = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    open_consumer(site_client(s, NULL), "fridge", NULL, idle);
    stream *flow = stream_start(s, open_supplier(site_client(s, NULL), "fridge", NULL, seen));
    json_t *before = site_names(s);

    /* Enough events for the idle consumer to check on its channel several times. */
    process_kill(s->naming);
    size_t handled = recorder_count(seen);
    WAIT_UNTIL(recorder_count(seen) >= handled + 6000);
    site_restart_naming(s);
    WAIT_UNTIL(json_equal(site_names(s), before));
    stream_advance(flow, 3000);

    int64_t last = stream_finish(flow);
    drain_consumer(consumer);
    assert_samples(seen, 1, last);
    assert_int_equal(recorder_lines(seen, ""), 0);
    assert_int_equal(recorder_lines(idle, ""), 0);
}

static void clients_return_when_both_daemons_restart_and_naming_comes_last(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 1);
    drain_consumer(consumer);
    process_kill(s->naming);
    process_kill(s->service);
    publish_samples(supplier, 2, 5);

    process *service = site_launch_service(s, site_reserve_endpoint(s), NULL);
    process_await_err(service, "no naming daemon");
    site_restart_naming(s);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_samples(seen, 1, 5);
}

static void a_starting_service_clears_its_earlier_entries(site *s) {
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    assert_ok(ncs_supplier_close(&supplier));
    assert_entries_point_to(s, s->service_endpoint);

    s->data = site_format(s, "%s/blank", s->folder); /* no notes of earlier channels */
    site_restart_service(s);
    assert_int_equal(json_array_size(site_names(s)), 0);
}

static void a_restarted_service_takes_over_at_once_with_a_new_creation_time(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    open_listener(site_client(s, NULL), "fridge", NULL, seen);
    const char *earlier = support_id(s);

    int64_t start = now_ms();
    site_restart_service(s);
    assert_in_range(now_ms() - start, 0, 2000);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) == 1);
    assert_entries_point_to(s, s->service_endpoint);
    assert_true(strcmp(support_id(s), earlier) > 0);
}

static void entries_lapse_with_their_service(site *s) {
    site_start(s);
    open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    assert_entries_point_to(s, s->service_endpoint);
    process_kill(s->service);
    WAIT_UNTIL(json_array_size(site_names(s)) == 0);
}

static void a_second_live_service_of_a_name_is_refused(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);

    s->data = site_format(s, "%s/elsewhere", s->folder);
    process *second = site_launch_service(s, site_reserve_endpoint(s), NULL);
    assert_int_equal(process_wait(second), 1);
    assert_contains(process_err(second), "default");
    assert_contains(process_err(second), s->service_endpoint);

    assert_entries_point_to(s, s->service_endpoint);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 3);
    drain_consumer(consumer);
    assert_samples(seen, 1, 3);
    assert_int_equal(recorder_lines(seen, ""), 0);
}

static void a_frozen_service_is_replaced_and_its_clients_move(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_samples(supplier, 1, 3);
    drain_consumer(consumer);

    process *frozen = s->service;
    process_freeze(frozen);
    publish_samples(supplier, 4, 6);
    s->data = site_format(s, "%s/elsewhere", s->folder);
    site_start_service(s, NULL);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    WAIT_UNTIL(recorder_count(seen) >= 6);

    /* On waking it finds its name taken, and leaves. */
    process_thaw(frozen);
    assert_int_equal(process_wait(frozen), 1);
    assert_entries_point_to(s, s->service_endpoint);
    send_samples(supplier, 7, 9);
    drain_consumer(consumer);
    assert_samples(seen, 1, 9);
}

static void channels_go_to_the_service_that_the_configuration_names(site *s) {
    site_write(s, "cdb/services.yaml", "Channels:\n  CONTROL_*: control\n");
    site_start(s);
    site_start_service(s, ARGS("--name", "control"));
    recorder *control = recorder_new(s);
    recorder *other = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    open_listener(client, "CONTROL_mount", NULL, control);
    open_listener(client, "fridge", NULL, other);
    assert_string_equal(report_text(site_info(s, "CONTROL_mount"), "service"), "control");
    assert_string_equal(report_text(site_info(s, "fridge"), "service"), "default");

    site_restart_service(s);
    WAIT_UNTIL(recorder_states(control, NCS_STATE_CONNECTED) == 1);
    assert_int_equal(json_array_size(site_names(s)), 4);
    assert_int_equal(json_array_size(site_channels(s)), 2);
    assert_int_equal(recorder_lines(other, ""), 0);
}

/* The pause is the span measured, not a wait for something to happen. */
static void assert_rests(const process *daemon) {
    enum { SPAN_MS = 400 };
    int64_t before = process_cpu_ms(daemon);
    pause_ms(SPAN_MS);
    assert_in_range(process_cpu_ms(daemon) - before, 0, SPAN_MS / 8);
}

static void daemons_rest_when_their_peers_have_left(site *s) {
    site_start(s);
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(NULL, NULL, client));
    send_samples(open_supplier(*client, "fridge", NULL, NULL), 1, 1);
    assert_ok(ncs_client_close(client));
    assert_rests(s->service);
    assert_int_equal(process_stop(s->service), 0);
    assert_rests(s->naming);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(daemons_on_free_ports_say_which_they_took),
        SITE_TEST(a_port_in_use_is_a_clear_error),
        SITE_TEST(killing_naming_interrupts_no_delivery_and_its_entries_come_back),
        SITE_TEST(clients_return_when_both_daemons_restart_and_naming_comes_last),
        SITE_TEST(a_starting_service_clears_its_earlier_entries),
        SITE_TEST(a_restarted_service_takes_over_at_once_with_a_new_creation_time),
        SITE_TEST(entries_lapse_with_their_service),
        SITE_TEST(a_second_live_service_of_a_name_is_refused),
        SITE_TEST(a_frozen_service_is_replaced_and_its_clients_move),
        SITE_TEST(channels_go_to_the_service_that_the_configuration_names),
        SITE_TEST(daemons_rest_when_their_peers_have_left),
    };
    return RUN_TESTS(tests);
}
