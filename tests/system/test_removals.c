/* A destroy and a kick are final, also for a client that hears of them only after a restart. */
#include "tests/system/outcomes.h"
#include "tests/system/relay.h"

static relay *start_behind_relay(site *s, const char *yaml) {
    site_configure(s, "c", yaml);
    site_start_naming(s, NULL);
    return relay_start_with_service(s, "1h");
}

/* It is connected, and waits for more input. */
static process *start_publisher(site *s) {
    process *publisher = process_start(s, ARGS("ncs", "pub", "c", "Sample", PROBE_PROTO));
    process_write(publisher, "{\"number\": 1}\n");
    WAIT_UNTIL(json_array_size(site_channels(s)) == 1 && channel_count(s, "accepted") == 1);
    return publisher;
}

/* With its connection cut, no notice can wait for it there. */
static void send_away(relay *link, process *client) {
    process_freeze(client);
    relay_cut(link, RELAY_PASS);
}

static void assert_shut_out(process *client, const char *cause) {
    process_thaw(client);
    assert_int_equal(process_wait(client), 1);
    assert_contains(process_err(client), cause);
}

static void assert_publisher_shut_out(process *publisher) {
    process_write(publisher, "{\"number\": 99}\n");
    process_close_input(publisher);
    assert_shut_out(publisher, "destroyed");
}

/* Destroying */

static void destroy_for_good(site *s, const char *yaml, bool keeps_durables) {
    relay *link = start_behind_relay(s, yaml);
    process *publisher = start_publisher(s);
    process *readers[] = {start_reader(s, "--as=gui"), start_worker(s, "--as=worker"),
                          start_reader(s, keeps_durables ? "--durable=logger" : "--as=logger")};
    for (size_t i = 0; i < 3; i++) process_freeze(readers[i]);
    send_away(link, publisher);
    run_ncs(s, 0, "destroy", "c");
    relay_restart_service(link, s);

    for (size_t i = 0; i < 3; i++) assert_shut_out(readers[i], "destroyed");
    assert_publisher_shut_out(publisher);
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

static void a_destroyed_best_effort_channel_stays_destroyed(site *s) {
    destroy_for_good(s, BEST_EFFORT, false);
}

static void a_destroyed_persistent_channel_stays_destroyed(site *s) {
    destroy_for_good(s, PERSISTENT_EVENTS, true);
}

static void a_destroy_reaches_a_client_that_the_service_no_longer_knows(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    process *reader = start_reader(s, "--as=gui");
    process_freeze(reader);
    site_restart_service(s);
    channel_send(s, 1, 1);
    run_ncs(s, 0, "destroy", "c");
    site_restart_service(s);
    assert_shut_out(reader, "destroyed");
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

static void open_the_name_anew(site *s, const char *yaml) {
    relay *link = start_behind_relay(s, yaml);
    process *old = start_reader(s, "--as=old");
    send_away(link, old);
    run_ncs(s, 0, "destroy", "c");
    process *reader = start_reader(s, "--as=new"), *worker = start_worker(s, "--as=worker");
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    for (int round = 1; round <= 2; round++) {
        relay_restart_service(link, s);
        send_samples(supplier, round, round);
        await_printed(s, reader, round == 1 ? "1" : "1-2");
        WAIT_UNTIL(channel_group(s) && report_length(channel_group(s), "workers") == 1);
    }
    assert_shut_out(old, "destroyed");
    assert_null(site_consumer_info(s, "c", "old"));
    send_samples(supplier, 3, 3);
    process_await_out(worker, "\"number\":\"3\"");
}

static void a_new_best_effort_channel_of_that_name_survives_restarts(site *s) {
    open_the_name_anew(s, BEST_EFFORT);
}

static void a_new_persistent_channel_of_that_name_survives_restarts(site *s) {
    open_the_name_anew(s, PERSISTENT_EVENTS);
}

/* Kicking */

/* The client is named "gui", and `kicked` is that or its group. */
static void kick_for_good(site *s, const char *yaml, const char *flag, const char *kicked) {
    relay *link = start_behind_relay(s, yaml);
    process *bystander = start_reader(s, "--as=bystander");
    process *client = start_reader(s, "--as=gui", flag);
    send_away(link, client);
    run_ncs(s, 0, "kick", "c", kicked);
    relay_restart_service(link, s);
    assert_shut_out(client, "kicked");
    channel_send(s, 1, 2);
    await_printed(s, bystander, "1-2");
    assert_null(site_consumer_info(s, "c", "gui"));
    assert_null(channel_group(s));

    process *successor = start_reader(s, "--as=gui", flag);
    relay_restart_service(link, s);
    process_await_err(successor, "reconnected");
    channel_send(s, 3, 4);
    await_printed(s, successor, "3-4");
}

static void a_kick_from_a_best_effort_channel_is_final(site *s) {
    kick_for_good(s, BEST_EFFORT, "Sample", "gui");
}

static void a_kick_from_a_persistent_channel_is_final(site *s) {
    kick_for_good(s, PERSISTENT_EVENTS, "Sample", "gui");
}

static void a_kick_of_a_durable_consumer_is_final(site *s) {
    kick_for_good(s, PERSISTENT_EVENTS, "--durable=logger", "gui");
}

static void a_kick_of_a_best_effort_group_is_final_for_its_workers(site *s) {
    kick_for_good(s, BEST_EFFORT, "--group=g", "g");
}

static void a_kick_of_a_persistent_group_is_final_for_its_workers(site *s) {
    kick_for_good(s, PERSISTENT_EVENTS, "--group=g", "g");
}

static void a_kick_of_one_worker_is_final_and_leaves_its_group(site *s) {
    relay *link = start_behind_relay(s, PERSISTENT_EVENTS);
    process *worker = start_worker(s, "--as=worker");
    process_freeze(worker);
    run_ncs(s, 0, "suspend", "c", "worker");
    channel_send(s, 1, 3);
    relay_deafen(link);
    run_ncs(s, 0, "kick", "c", "worker");
    relay_restart_service(link, s);
    assert_shut_out(worker, "kicked");
    await_printed(s, start_worker(s, "--as=worker"), "1-3");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_destroyed_best_effort_channel_stays_destroyed),
        SITE_TEST(a_destroyed_persistent_channel_stays_destroyed),
        SITE_TEST(a_destroy_reaches_a_client_that_the_service_no_longer_knows),
        SITE_TEST(a_new_best_effort_channel_of_that_name_survives_restarts),
        SITE_TEST(a_new_persistent_channel_of_that_name_survives_restarts),
        SITE_TEST(a_kick_from_a_best_effort_channel_is_final),
        SITE_TEST(a_kick_from_a_persistent_channel_is_final),
        SITE_TEST(a_kick_of_a_durable_consumer_is_final),
        SITE_TEST(a_kick_of_a_best_effort_group_is_final_for_its_workers),
        SITE_TEST(a_kick_of_a_persistent_group_is_final_for_its_workers),
        SITE_TEST(a_kick_of_one_worker_is_final_and_leaves_its_group),
    };
    return RUN_TESTS(tests);
}
