/* Which transport a client of the service's own host gets, and that reports show it. */
#include <stdlib.h>

#include "tests/system/cli.h"
#include "tests/system/keys.h"

static ncs_client *client_with(site *s, const char *choice) {
    setenv("NCS_TRANSPORT", choice, 1);
    return site_client(s, NULL);
}

static const char *transport_of(site *s, const char *consumer) {
    return report_text(site_consumer_info(s, "fridge", consumer), "transport");
}

static void clients_of_both_transports_share_a_channel(site *s) {
    site_start(s);
    recorder *near = recorder_new(s), *far = recorder_new(s);
    ncs_consumer *gui = open_listener(client_with(s, ""), "fridge", "gui", near);
    ncs_consumer *logger = open_listener(client_with(s, "TCP"), "fridge", "logger", far);
    send_samples(open_supplier(client_with(s, "tcp"), "fridge", "old", NULL), 1, 1000);
    drain_consumer(gui);
    drain_consumer(logger);
    send_samples(open_supplier(client_with(s, "auto"), "fridge", "new", NULL), 1001, 2000);
    drain_consumer(gui);
    drain_consumer(logger);
    assert_samples(near, 1, 2000);
    assert_samples(far, 1, 2000);

    assert_string_equal(transport_of(s, "gui"), "same-host");
    assert_string_equal(transport_of(s, "logger"), "zeromq");
    assert_string_equal(report_text(site_supplier_info(s, "fridge", "old"), "transport"), "zeromq");
    assert_string_equal(report_text(site_supplier_info(s, "fridge", "new"), "transport"),
                        "same-host");
    const char *shown = run_ncs(s, 0, "info", "fridge").out;
    assert_contains(shown, "  same-host  ");
    assert_contains(shown, "  zeromq  ");
}

static void a_client_returns_by_it_to_a_service_at_the_same_port(site *s) {
    site_start_naming(s, NULL);
    const char *endpoint = site_reserve_endpoint(s);
    process *service = site_launch_service(s, endpoint, NULL);
    process_await_ready(service);
    recorder *seen = recorder_new(s);
    open_listener(client_with(s, "auto"), "fridge", "gui", seen);
    for (size_t i = 1; i <= 3; i++) {
        process_kill(service);
        service = site_launch_service(s, endpoint, NULL);
        WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) >= i);
        assert_string_equal(transport_of(s, "gui"), "same-host");
    }
}

static void a_service_with_only_a_socket_file_is_reached_through_that(site *s) {
    site_start_naming(s, NULL);
    process_await_ready(site_launch_service(s, site_format(s, "ipc://%s/socket", s->folder), NULL));
    open_listener(client_with(s, "auto"), "fridge", "gui", recorder_new(s));
    assert_string_equal(transport_of(s, "gui"), "zeromq");
}

static ncs_client *key_client_with(site *s, const char *key, const char *choice) {
    setenv("NCS_TRANSPORT", choice, 1);
    return keys_client(s, key, NULL);
}

static void keys_and_their_rights_hold_on_it(site *s) {
    GRANT(s, "gui", "Subscribe: fridge", "sensor", "Publish: fridge");
    keys_start_site(s);
    recorder *seen = recorder_new(s);
    ncs_client *gui = key_client_with(s, "gui", "auto");
    ncs_consumer *consumer = open_listener(gui, "fridge", "gui", seen);
    send_samples(open_supplier(key_client_with(s, "sensor", "auto"), "fridge", NULL, NULL), 1, 100);
    drain_consumer(consumer);
    assert_samples(seen, 1, 100);
    const char *shown = run_ncs(s, 0, "info", "fridge", KEY_FLAGS(s, "gui")).out;
    assert_int_equal(count_text(shown, "  same-host  "), 2);
    assert_refused(s, 1, "does not grant key \"gui\" Publish", "pub", "fridge", "Tick", "{}",
                   KEY_FLAGS(s, "gui"));
}

static void a_key_that_is_removed_is_cut_off_and_refused_as_over_tcp(site *s) {
    GRANT(s, "gui", "Subscribe: fridge, Publish: fridge");
    keys_start_site(s);
    recorder *seen = recorder_new(s);
    open_listener(key_client_with(s, "gui", "auto"), "fridge", "gui", seen);
    assert_contains(run_ncs(s, 0, "info", "fridge", KEY_FLAGS(s, "gui")).out, "  same-host  ");
    GRANT(s, "gui", NOT_LISTED);
    keys_reload(s->service);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CLOSED) == 1);

    const char *near = run_ncs(s, 1, "pub", "fridge", "Tick", "{}", KEY_FLAGS(s, "gui")).err;
    assert_contains(near, "denies access: unknown key");
    process_await_err(s->service, "refused a client at the same-host socket: unknown key");
    site_use_tcp(s);
    assert_string_equal(run_ncs(s, 1, "pub", "fridge", "Tick", "{}", KEY_FLAGS(s, "gui")).err,
                        near);
}

static void a_local_channel_is_in_the_process(site *s) {
    site_start(s);
    open_listener(client_with(s, "tcp"), "fridge", "gui", recorder_new(s));
    assert_string_equal(transport_of(s, "gui"), "in-process");
}

static void an_unknown_choice_is_refused(site *s) {
    site_start(s);
    setenv("NCS_TRANSPORT", "udp", 1);
    assert_int_equal(ncs_client_open(NULL, NULL, site_client_slot(s)), NCS_INVALID);
    assert_string_equal(ncs_last_error(), "NCS_TRANSPORT is \"udp\", and must be auto or tcp");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(clients_of_both_transports_share_a_channel),
        SITE_TEST(a_client_returns_by_it_to_a_service_at_the_same_port),
        SITE_TEST(a_service_with_only_a_socket_file_is_reached_through_that),
        SITE_TEST(keys_and_their_rights_hold_on_it),
        SITE_TEST(a_key_that_is_removed_is_cut_off_and_refused_as_over_tcp),
        LOCAL_TEST(a_local_channel_is_in_the_process),
        SITE_TEST(an_unknown_choice_is_refused),
    };
    return RUN_TESTS(tests);
}
