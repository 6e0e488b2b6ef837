/* A channel's life: its creation, its name, its limits on clients, and its end. */
#include "tests/system/harness.h"
#include "tests/system/peer.h"

#include <string.h>
#include <unistd.h>

static void processes_that_open_a_new_channel_at_once_share_it(site *s) {
    enum { PEERS = 4 };
    site_start(s);
    peer *peers[PEERS];
    for (int i = 0; i < PEERS; i++) peers[i] = peer_start(s, "rival", "fridge");
    for (int i = 0; i < PEERS; i++) peer_tell(peers[i], i % 2 ? "supply" : "consume");
    for (int i = 0; i < PEERS; i++) peer_await(peers[i]);

    assert_int_equal(json_array_size(site_channels(s)), 1);
    json_t *info = site_info(s, "fridge");
    assert_int_equal(report_length(info, "suppliers"), 2);
    assert_int_equal(report_length(info, "consumers"), 2);
    json_t *names = site_names(s);
    assert_int_equal(json_array_size(names), 2);
    assert_string_equal(report_text(report_find(names, "kind", "channels"), "id"), "fridge");
    assert_string_equal(report_text(report_find(names, "kind", "NCSupport"), "id"),
                        site_format(s, "fridge-%s", report_text(info, "created")));
    for (int i = 0; i < PEERS; i++) peer_finish(peers[i]);
}

static void a_channel_and_its_counters_outlive_its_clients(site *s) {
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", "cryostat", NULL);
    send_samples(supplier, 1, 3);
    json_t *cryostat = site_supplier_info(s, "fridge", "cryostat");
    assert_int_equal(report_integer(cryostat, "published"), 3);
    assert_int_equal(report_integer(cryostat, "pid"), getpid());
    assert_ok(ncs_supplier_close(&supplier));

    WAIT_UNTIL(report_length(site_info(s, "fridge"), "suppliers") == 0);
    json_t *info = site_info(s, "fridge");
    assert_int_equal(report_integer(info, "accepted"), 3);
    assert_int_equal(report_integer(info, "pending"), 0);
}

static void a_consumer_past_the_limit_is_refused_until_one_leaves(site *s) {
    site_configure(s, "fridge", "MaxConsumers: 3\n");
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *third = NULL;
    for (int i = 0; i < 3; i++) third = open_listener(client, "fridge", NULL, seen);

    ncs_consumer *fourth = NULL;
    assert_fails(ncs_consumer_open(client, "fridge", NULL, &fourth), NCS_LIMIT, "MaxConsumers");
    assert_contains(ncs_last_error(), "3");
    assert_null(fourth);
    assert_ok(ncs_consumer_close(&third));
    assert_ok(ncs_consumer_open(client, "fridge", NULL, &fourth));
}

static void a_supplier_past_the_limit_is_refused_until_one_leaves(site *s) {
    site_configure(s, "fridge", "MaxSuppliers: 3\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *third = NULL;
    for (int i = 0; i < 3; i++) third = open_supplier(client, "fridge", NULL, NULL);

    ncs_supplier *fourth = NULL;
    assert_fails(ncs_supplier_open(client, "fridge", NULL, &fourth), NCS_LIMIT, "MaxSuppliers");
    assert_contains(ncs_last_error(), "3");
    assert_null(fourth);
    assert_ok(ncs_supplier_close(&third));
    assert_ok(ncs_supplier_open(client, "fridge", NULL, &fourth));
}

static void a_newcomer_takes_the_place_of_a_dead_consumer(site *s) {
    site_configure(s, "fridge", "MaxConsumers: 1\n");
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "1h"));
    peer *doomed = peer_start(s, "doomed", "fridge");
    peer_do(doomed, "consume");
    process_kill(doomed->process);
    site_await_clients(s, "fridge", 0, 0);
    assert_non_null(site_consumer_info(s, "fridge", "doomed"));

    open_listener(site_client(s, NULL), "fridge", "newcomer", recorder_new(s));
    assert_null(site_consumer_info(s, "fridge", "doomed"));
}

static void a_reload_changes_the_limit_of_a_live_channel(site *s) {
    site_configure(s, "fridge", "MaxSuppliers: 1\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    open_supplier(client, "fridge", NULL, NULL);

    ncs_supplier *second = NULL;
    site_configure(s, "fridge", "MaxSupliers: 2\n");
    process_signal(s->service, SIGHUP);
    process_await_err(s->service, "fridge.yaml:1");
    assert_fails(ncs_supplier_open(client, "fridge", NULL, &second), NCS_LIMIT, "MaxSuppliers");

    site_configure(s, "fridge", "MaxSuppliers: 2\n");
    process_signal(s->service, SIGHUP);
    WAIT_UNTIL(ncs_supplier_open(client, "fridge", NULL, &second) == NCS_OK);
}

static void a_bad_channel_name_is_refused(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    const char *const names[] = {
        "", ".hidden", "two words", "../up", "a@", "@b", "a@b@c", site_format(s, "%0201d", 0),
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        ncs_supplier *supplier = NULL;
        ncs_consumer *consumer = NULL;
        assert_fails(ncs_supplier_open(client, names[i], NULL, &supplier), NCS_INVALID, "channel");
        assert_fails(ncs_consumer_open(client, names[i], NULL, &consumer), NCS_INVALID, "channel");
    }
    assert_int_equal(json_array_size(site_names(s)), 0);
    open_supplier(client, site_format(s, "%0200d", 0), NULL, NULL);
}

static void a_name_that_differs_only_in_case_is_refused(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    open_supplier(client, "Fridge", NULL, NULL);
    ncs_supplier *supplier = NULL;
    ncs_consumer *consumer = NULL;
    assert_fails(ncs_supplier_open(client, "FRIDGE", NULL, &supplier), NCS_CONFLICT, "Fridge");
    assert_fails(ncs_consumer_open(client, "fridge", NULL, &consumer), NCS_CONFLICT, "Fridge");
    assert_int_equal(json_array_size(site_channels(s)), 1);
}

static void a_domain_makes_another_channel_with_the_same_settings(site *s) {
    site_configure(s, "fridge", "MaxSuppliers: 1\n");
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge@LAB", NULL, seen);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 3);
    send_samples(open_supplier(client, "fridge@LAB", NULL, NULL), 4, 6);
    drain_consumer(consumer);
    assert_samples(seen, 4, 6);

    ncs_supplier *second = NULL;
    assert_fails(ncs_supplier_open(client, "fridge@LAB", NULL, &second), NCS_LIMIT, "MaxSuppliers");
}

static void looking_at_a_channel_does_not_create_it(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    char *json = NULL;
    ncs_type **types = NULL;
    size_t count = 0;
    assert_fails(ncs_admin_info(client, "fridge", &json), NCS_NOT_FOUND, "fridge");
    assert_fails(ncs_admin_types(client, "fridge", &types, &count), NCS_NOT_FOUND, "fridge");
    assert_fails(ncs_admin_destroy(client, "fridge"), NCS_NOT_FOUND, "fridge");
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

static void destroying_a_channel_is_final(site *s) {
    site_start(s);
    recorder *told = recorder_new(s);
    recorder *witness = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, told);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, told);
    open_listener(client, "mount", NULL, witness);

    assert_ok(ncs_admin_destroy(site_client(s, NULL), "fridge"));
    WAIT_UNTIL(recorder_states(told, NCS_STATE_CLOSED) == 2);
    assert_contains(recorder_line(told, "closed fridge"), "destroyed");
    assert_fails(publish_sample(supplier, 0, 1, 0), NCS_CLOSED, "destroyed");
    assert_fails(ncs_consumer_drain(consumer, PATIENCE_MS), NCS_CLOSED, "destroyed");
    WAIT_UNTIL(!report_find(site_names(s), "id", "fridge"));

    /* Neither the clients nor the service's notes bring it back when the other channel returns. */
    site_restart_service(s);
    WAIT_UNTIL(recorder_states(witness, NCS_STATE_CONNECTED) == 1);
    assert_null(report_find(site_channels(s), "channel", "fridge"));
    assert_int_equal(recorder_states(told, NCS_STATE_RECONNECTING), 0);
    assert_int_equal(recorder_states(told, NCS_STATE_CLOSED), 2);
}

static void the_name_of_a_destroyed_channel_starts_afresh(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    send_samples(open_supplier(client, "fridge", NULL, seen), 1, 3);
    const char *created = report_text(site_info(s, "fridge"), "created");
    assert_ok(ncs_admin_destroy(client, "fridge"));

    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 4, 5);
    drain_consumer(consumer);
    assert_samples(seen, 4, 5);
    json_t *info = site_info(s, "fridge");
    assert_int_equal(report_integer(info, "accepted"), 2);
    assert_int_equal(report_length(info, "suppliers"), 1);
    assert_true(strcmp(report_text(info, "created"), created) > 0);
}

int main(int argc, char **argv) {
    if (argc > 1) return peer_main(argv);
    const struct CMUnitTest tests[] = {
        SITE_TEST(processes_that_open_a_new_channel_at_once_share_it),
        EVERY_SITE_TEST(a_channel_and_its_counters_outlive_its_clients),
        EVERY_SITE_TEST(a_consumer_past_the_limit_is_refused_until_one_leaves),
        EVERY_SITE_TEST(a_supplier_past_the_limit_is_refused_until_one_leaves),
        SITE_TEST(a_newcomer_takes_the_place_of_a_dead_consumer),
        SITE_TEST(a_reload_changes_the_limit_of_a_live_channel),
        EVERY_SITE_TEST(a_bad_channel_name_is_refused),
        EVERY_SITE_TEST(a_name_that_differs_only_in_case_is_refused),
        EVERY_SITE_TEST(a_domain_makes_another_channel_with_the_same_settings),
        EVERY_SITE_TEST(looking_at_a_channel_does_not_create_it),
        SITE_TEST(destroying_a_channel_is_final),
        EVERY_SITE_TEST(the_name_of_a_destroyed_channel_starts_afresh),
    };
    return RUN_TESTS(tests);
}
