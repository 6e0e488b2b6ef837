/* One consumer of many channels. Each channel's samples have a source of their own. */
#include <dirent.h>
#include <ncs/binding.h>
#include <string.h>

#include "tests/system/keys.h"
#include "tests/system/relay.h"

#define PERSISTENT "EventReliability: Persistent\n"

static void publish(ncs_supplier *supplier, int64_t source, int64_t first, int64_t last) {
    for (int64_t i = first; i <= last; i++) assert_ok(publish_sample(supplier, source, i, 0));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static void send_to(ncs_client *client, const char *channel, int64_t source, int64_t first,
                    int64_t last) {
    ncs_supplier *supplier = open_supplier(client, channel, NULL, NULL);
    publish(supplier, source, first, last);
    assert_ok(ncs_supplier_close(&supplier));
}

static ncs_consumer *subscribe(ncs_client *client, const char *channels,
                               const ncs_consumer_options *options) {
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(client, channels, options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, options->user, NULL));
    return consumer;
}

static ncs_consumer *listen_with(ncs_client *client, const char *channels,
                                 const ncs_consumer_options *options) {
    ncs_consumer *consumer = subscribe(client, channels, options);
    assert_ok(ncs_consumer_ready(consumer));
    return consumer;
}

static ncs_consumer_options archiver(recorder *r) {
    ncs_consumer_options options = recorder_consumer_options(r, NULL);
    options.durable = "archiver";
    return options;
}

static json_t *patterns_of(site *s, ncs_client *client) {
    char *text = NULL;
    assert_ok(ncs_admin_overview(client, &text));
    json_t *all = site_parse(s, text);
    ncs_free(text);
    return json_object_get(json_array_get(json_object_get(all, "services"), 0), "patterns");
}

static void it_gets_present_and_later_channels_from_their_first_event(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL), *sender = site_client(s, NULL);
    send_to(sender, "ANT_1", 1, 0, 0);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "ANT_*,weather", NULL, seen);
    assert_int_equal(json_array_size(site_channels(s)), 2);
    send_to(sender, "ANT_1", 1, 1, 50);
    send_to(sender, "ant_2", 2, 1, 50);
    send_to(sender, "weather", 3, 1, 50);
    send_to(sender, "mount", 4, 1, 50);
    drain_consumer(consumer);
    for (int source = 1; source <= 3; source++) assert_samples_from(seen, source, 1, 50);
    assert_int_equal(recorder_count(seen), 150);
    assert_int_equal(consumer_stats(consumer).handled, 150);
    assert_int_equal(consumer_stats(consumer).gaps, 0);
    assert_ok(ncs_consumer_close(&consumer));
    assert_int_equal(report_length(site_info(s, "ant_2"), "consumers"), 0);
    assert_int_equal(json_array_size(patterns_of(s, client)), 0);
}

static void what_makes_no_sense_is_refused(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = NULL;
    ncs_consumer_options options = {.size = sizeof options, .after = 7};
    assert_fails(ncs_consumer_open(client, "a*", &options, &consumer), NCS_INVALID, "`after`");
    options = (ncs_consumer_options){.size = sizeof options, .group = "farm"};
    assert_fails(ncs_consumer_open(client, "a,b", &options, &consumer), NCS_INVALID, "`group`");
    assert_fails(ncs_consumer_open(client, "a,,b", NULL, &consumer), NCS_INVALID, "is empty");
    assert_fails(ncs_consumer_open(client, "a?*", NULL, &consumer), NCS_INVALID, "character 2");
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

static void filters_and_suspension_reach_every_channel(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "ANT_*", "display", seen);
    send_to(client, "ANT_1", 1, 1, 0);
    assert_ok(ncs_filter_add(consumer, SAMPLE->name, NULL, "$number > 7", NULL));
    assert_ok(ncs_consumer_suspend(consumer));
    send_to(client, "ANT_1", 1, 1, 10);
    send_to(client, "ANT_2", 2, 1, 10);
    assert_int_equal(report_integer(site_consumer_info(s, "ANT_1", "display"), "pending"), 3);
    assert_int_equal(report_integer(site_consumer_info(s, "ANT_2", "display"), "pending"), 3);
    assert_int_equal(recorder_count(seen), 0);
    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    assert_samples_from(seen, 1, 8, 10);
    assert_samples_from(seen, 2, 8, 10);
}

static void a_polled_one_receives_bundles_and_dispatches(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, NULL);
    options.polled = true;
    ncs_consumer *consumer = listen_with(client, "ANT_*", &options);
    send_to(client, "ANT_1", 1, 1, 2);
    send_to(client, "ANT_2", 2, 1, 2);
    const ncs_event *events[4];
    size_t count = 0, on_first = 0;
    assert_ok(ncs_receive_batch(consumer, PATIENCE_MS, events, 4, &count));
    assert_int_equal(count, 4);
    for (size_t i = 0; i < 4; i++) on_first += strcmp(ncs_event_channel(events[i]), "ANT_1") == 0;
    assert_int_equal(on_first, 2);
    ncs_events_release(events, 4);

    uint64_t kinds[2];
    for (int i = 0; i < 2; i++) {
        const char *channel = i ? "ANT_2" : "ANT_1";
        send_to(client, channel, i + 1, 3, 3);
        ncs_bundle *lent = NULL, *second = NULL;
        assert_ok(ncs_bundle_take(consumer, PATIENCE_MS, &lent));
        assert_fails(ncs_bundle_take(consumer, 0, &second), NCS_INVALID, "still handling");
        assert_string_equal(ncs_bundle_channel(lent), channel);
        kinds[i] = lent->items[0].kind;
        lent->done = 1;
        ncs_bundle_finish(&lent, NULL);
    }
    assert_int_not_equal(kinds[0], kinds[1]);

    ncs_poller *poller = NULL;
    assert_ok(ncs_poller_open(&poller));
    assert_ok(ncs_poller_add_consumer(poller, consumer, NULL));
    send_to(client, "ANT_1", 1, 4, 6);
    send_to(client, "ANT_3", 3, 1, 3);
    while (recorder_count(seen) < 6) assert_ok(ncs_poller_dispatch(poller, PATIENCE_MS, NULL));
    ncs_poller_close(&poller);
    assert_samples_from(seen, 1, 4, 6);
    assert_samples_from(seen, 3, 1, 3);
    assert_int_equal(consumer_stats(consumer).handled, 12);
}

static void record_and_release(const ncs_event *const *events, size_t count, void *user) {
    for (size_t i = 0; i < count; i++) {
        const ncs_event *held = events[i];
        record_event(held, user);
        ncs_event_release(&held);
    }
}

static void a_pool_serves_batches_that_are_acknowledged_explicitly(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    for (uint32_t cap = 1; cap <= 2; cap++) {
        recorder *seen = recorder_new(s);
        ncs_consumer_options options = recorder_consumer_options(seen, NULL);
        options.explicit_ack = true;
        options.pool_cap = cap;
        assert_ok(ncs_pool_open(NULL, &options.pool));
        ncs_consumer *consumer = NULL;
        ncs_subscribe_options waiting = {.size = sizeof waiting, .max_wait_ms = 5};
        assert_ok(ncs_consumer_open(client, "ANT_*", &options, &consumer));
        assert_ok(ncs_subscribe_batch(consumer, SAMPLE, record_and_release, seen, &waiting));
        assert_ok(ncs_consumer_ready(consumer));
        send_to(client, "ANT_1", 1, 1, 100);
        send_to(client, "ANT_2", 2, 1, 100);
        drain_consumer(consumer);
        assert_int_equal(recorder_count(seen), 200);
        if (cap == 1) assert_samples_from(seen, 2, 1, 100);
        assert_ok(ncs_consumer_close(&consumer));
        assert_ok(ncs_pool_close(&options.pool));
    }
}

static void close_own(const ncs_event *event, void *slot) {
    (void)event;
    ncs_consumer_close(slot);
}

static void a_handler_may_close_it(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer **slot = site_alloc(s, sizeof(void *));
    send_to(client, "ANT_2", 2, 1, 0);
    assert_ok(ncs_listen(client, "ANT_*", SAMPLE, close_own, slot, slot));
    send_to(client, "ANT_1", 1, 1, 1);
    site_await_clients(s, "ANT_2", 0, 0);
    WAIT_UNTIL(report_integer(site_info(s, "ANT_1"), "delivered") == 1);
}

static void from_applies_where_events_are_kept(site *s) {
    site_configure(s, "ANT_1", PERSISTENT "Retention: 1h\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    send_to(client, "ANT_1", 1, 1, 5);
    send_to(client, "ANT_2", 2, 1, 5);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, NULL);
    options.from = NCS_FROM_START;
    ncs_consumer *consumer = listen_with(client, "ANT_*,weather", &options);
    send_to(client, "ANT_2", 2, 6, 7);
    drain_consumer(consumer);
    assert_samples_from(seen, 1, 1, 5);
    assert_samples_from(seen, 2, 6, 7);
}

static void a_channel_that_refuses_or_is_destroyed_stops_no_other(site *s) {
    site_configure(s, "ANT_1", "MaxConsumers: 1\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    open_listener(client, "ANT_1", NULL, recorder_new(s));
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "ANT_*", NULL, seen);
    WAIT_UNTIL(recorder_lines(seen, "closed ANT_1"));
    assert_contains(recorder_line(seen, "closed ANT_1"), "MaxConsumers");
    for (int round = 1; round <= 3; round++) {
        send_to(client, "ANT_2", 2, round, round);
        drain_consumer(consumer);
        assert_ok(ncs_admin_destroy(client, "ANT_2"));
    }
    WAIT_UNTIL(recorder_lines(seen, "closed ANT_2") == 3);
    assert_samples_from(seen, 2, 1, 3);
    assert_int_equal(consumer_stats(consumer).handled, 3);
}

static void it_follows_services_that_start_later(site *s) {
    site_configure(s, "ANT_far1", PERSISTENT "Retention: 1h\n");
    const char *steady = s->naming_endpoint, *flaky = site_reserve_endpoint(s);
    site_start_naming(s, NULL);
    process *second = site_start_naming_at(s, flaky, s->cdb, NULL);
    site_list_naming(s, steady, flaky);
    site_start_service(s, NULL);
    ncs_client *sender = site_client(s, NULL);
    recorder *prompt = recorder_new(s), *late = recorder_new(s);
    ncs_consumer *eager = open_listener(site_client(s, NULL), "ANT_*", "prompt", prompt);
    /* This one knows only a naming daemon that is down while the service starts. */
    ncs_client_options seldom = recorder_client_options(late);
    seldom.check_interval_ms = 3600 * 1000;
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(flaky, &seldom, client));
    process_await_err(second, "is at");
    ncs_consumer *consumer = open_listener(*client, "ANT_*", "late", late);
    process_kill(second);
    site_write(s, "cdb/services.yaml", "Channels:\n  ANT_far*: far\n");
    keys_reload(s->naming);
    process *first = s->service;
    site_start_service(s, ARGS("--name", "far"));
    send_to(sender, "ANT_far1", 1, 1, 3);
    send_to(sender, "ANT_far2", 2, 1, 3);
    WAIT_UNTIL(recorder_count(prompt));
    drain_consumer(eager);
    assert_samples_from(prompt, 1, 1, 3);
    process_kill(first);
    site_start_naming_at(s, flaky, s->cdb, NULL);
    WAIT_UNTIL(recorder_lines(late, "loss ANT_far2"));
    site_start_service(s, NULL);
    send_to(sender, "ANT_far2", 2, 4, 5);
    drain_consumer(consumer);
    assert_samples_from(late, 1, 1, 3);
    assert_samples_from(late, 2, 4, 5);
    assert_int_equal(consumer_stats(consumer).gaps, 1);
}

static void a_schema_conflict_ends_only_that_channel(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *other = open_consumer(client, "ANT_1", NULL, seen);
    assert_ok(ncs_subscribe(other, as_sample(s, ALARM), record_event, seen, NULL));
    send_to(client, "ANT_2", 2, 1, 0);
    ncs_consumer *consumer = open_consumer(client, "ANT_*", NULL, seen);
    assert_ok(ncs_consumer_ready(consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    WAIT_UNTIL(recorder_lines(seen, "closed ANT_1"));
    assert_contains(recorder_line(seen, "closed ANT_1"), "Sample");
    send_to(client, "ANT_2", 2, 1, 3);
    drain_consumer(consumer);
    assert_samples_from(seen, 2, 1, 3);
}

static void a_broken_connection_costs_nothing_even_on_a_new_channel(site *s) {
    site_start_naming(s, NULL);
    site_use_tcp(s);
    relay *between = relay_start_with_service(s, "10min");
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "ANT_*", NULL, seen);
    send_to(site_client(s, NULL), "ANT_1", 1, 1, 3);
    drain_consumer(consumer);
    relay_deafen(between);
    ncs_client *sender = site_client(s, NULL);
    send_to(sender, "ANT_1", 1, 4, 6);
    send_to(sender, "ANT_2", 2, 1, 6);
    relay_cut(between, RELAY_PASS);
    drain_consumer(consumer);
    assert_samples_from(seen, 1, 1, 6);
    assert_samples_from(seen, 2, 1, 6);
    assert_int_equal(consumer_stats(consumer).gaps, 0);
}

static void a_clean_stop_costs_nothing(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "ANT_*", NULL, seen);
    assert_ok(ncs_consumer_suspend(consumer));
    send_to(client, "ANT_1", 1, 1, 5);
    assert_int_equal(process_stop(s->service), 0);
    site_restart_service(s);
    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    assert_samples_from(seen, 1, 1, 5);
    assert_int_equal(consumer_stats(consumer).gaps, 0);
}

static void a_list_tells_of_an_outage_once_under_its_own_text(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "a,b", NULL, seen);
    site_restart_service(s);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) == 3);
    assert_ok(ncs_consumer_close(&consumer));
    assert_int_equal(recorder_states(seen, NCS_STATE_RECONNECTING), 3);
    assert_int_equal(recorder_lines(seen, "reconnecting a,b: cannot reach"), 1);
    assert_int_equal(recorder_lines(seen, "connected a,b:"), 1);
}

static void a_restart_is_told_as_a_gap_only_where_events_were_not_kept(site *s) {
    site_configure(s, "ANT_1", PERSISTENT);
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "ANT_*", NULL, seen);
    send_to(client, "ANT_2", 2, 1, 5);
    drain_consumer(consumer);
    assert_ok(ncs_consumer_suspend(consumer));
    send_to(client, "ANT_1", 1, 1, 5);
    site_restart_service(s);
    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    assert_int_equal(recorder_lines(seen, "loss ANT_2"), 1);
    assert_int_equal(json_array_size(site_channels(s)), 1);
    send_to(client, "ANT_1", 1, 6, 9);
    send_to(client, "ANT_2", 2, 6, 9);
    drain_consumer(consumer);
    assert_samples_from(seen, 1, 1, 9);
    assert_samples_from(seen, 2, 1, 9);
    assert_int_equal(consumer_stats(consumer).gaps, 1);
}

static void a_durable_one_is_owed_channels_that_are_created_while_it_is_away(site *s) {
    site_configure(s, "ANT_1", PERSISTENT);
    site_configure(s, "ANT_2", PERSISTENT);
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = archiver(seen);
    ncs_consumer *consumer = listen_with(client, "ANT_*", &options), *rival = NULL;
    assert_fails(ncs_consumer_open(site_client(s, NULL), "ANT_*", &options, &rival), NCS_CONFLICT,
                 "is in use");
    send_to(client, "ANT_1", 1, 1, 5);
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    site_restart_service(s);
    client = site_client(s, NULL);
    send_to(client, "ANT_1", 1, 6, 9);
    send_to(client, "ANT_2", 2, 1, 9);
    site_restart_service(s);
    ncs_client_options logging = recorder_client_options(seen);
    client = site_client(s, &logging);
    send_to(client, "ANT_3", 3, 1, 4);
    consumer = listen_with(client, "ANT_*", &options);
    send_to(client, "ANT_3", 3, 5, 9);
    drain_consumer(consumer);
    assert_samples_from(seen, 1, 1, 9);
    assert_samples_from(seen, 2, 1, 9);
    assert_samples_from(seen, 3, 5, 9);
    assert_int_equal(recorder_lines(seen, "loss ANT_3"), 1);
    assert_int_equal(consumer_stats(consumer).gaps, 1);
    WAIT_UNTIL(recorder_lines(seen, "\"ANT_3\" only while it runs"));
}

static void a_slip_costs_no_events_and_an_operator_removes_it(site *s) {
    site_configure(s, "ANT_1", PERSISTENT);
    site_configure(s, "ANT_2", PERSISTENT);
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = archiver(seen);
    ncs_consumer *consumer = listen_with(client, "ANT_*", &options);
    assert_ok(ncs_consumer_close(&consumer));
    consumer = subscribe(client, "ATN_*", &options);
    assert_fails(ncs_consumer_ready(consumer), NCS_CONFLICT, "takes the channels \"ANT_*\"");
    send_to(client, "ANT_1", 1, 1, 5);
    assert_ok(ncs_consumer_close(&consumer));
    assert_ok(ncs_consumer_open(client, "ANT_*", &options, &consumer));
    assert_fails(ncs_consumer_ready(consumer), NCS_CONFLICT, "subscribes to type");
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    drain_consumer(consumer);
    assert_samples_from(seen, 1, 1, 5);

    assert_non_null(report_find(patterns_of(s, client), "durable", "archiver"));
    assert_fails(ncs_admin_kick(client, "ANT_*", "nobody"), NCS_NOT_FOUND, "no consumer");
    assert_ok(ncs_admin_kick(client, "ANT_*", "archiver"));
    WAIT_UNTIL(recorder_lines(seen, "closed ANT_*"));
    assert_fails(ncs_consumer_drain(consumer, PATIENCE_MS), NCS_CLOSED, "kicked");
    site_restart_service(s);
    client = site_client(s, NULL);
    send_to(client, "ANT_2", 2, 1, 1);
    assert_int_equal(json_array_size(patterns_of(s, client)), 0);
    assert_int_equal(report_length(site_info(s, "ANT_1"), "consumers"), 0);
    assert_int_equal(report_length(site_info(s, "ANT_2"), "consumers"), 0);
}

static void it_takes_only_what_its_key_may_read(site *s) {
    GRANT(s, "sender", "Publish: '*'", "gui", "Read: ANT_1");
    keys_start_site(s);
    ncs_client *sender = keys_client(s, "sender", NULL), *client = keys_client(s, "gui", NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "ANT_*", "gui", seen);
    send_to(sender, "ANT_1", 1, 1, 3);
    send_to(sender, "ANT_2", 2, 1, 3);
    drain_consumer(consumer);
    assert_fails(ncs_admin_kick(client, "ANT_*", "gui"), NCS_DENIED, "Admin");
    GRANT(s, "sender", "Publish: '*'", "gui", "Read: ANT_2");
    keys_reload(s->service);
    send_to(sender, "ANT_1", 1, 4, 6);
    send_to(sender, "ANT_2", 2, 4, 6);
    drain_consumer(consumer);
    assert_samples_from(seen, 1, 1, 3);
    assert_samples_from(seen, 2, 4, 6);
    WAIT_UNTIL(recorder_lines(seen, "closed ANT_1") == 1);
}

static size_t count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    require(tasks);
    size_t count = 0;
    while (readdir(tasks)) count++;
    closedir(tasks);
    return count;
}

static void one_thread_and_one_connection_serve_5000_channels(site *s) {
    enum { CHANNELS = 5000 };
    site_start(s);
    ncs_client *sender = site_client(s, NULL), *client = site_client(s, NULL);
    ncs_supplier **suppliers = site_alloc(s, CHANNELS * sizeof(void *));
    for (int i = 0; i < CHANNELS; i++)
        suppliers[i] = open_supplier(sender, site_format(s, "ANT_%d", i), NULL, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, NULL);
    ncs_consumer *consumer = subscribe(client, "ANT_*", &options);
    size_t threads = count_threads();
    /* It needs naming for none of them. */
    process_freeze(s->naming);
    assert_ok(ncs_consumer_ready(consumer));
    process_thaw(s->naming);
    for (int i = 0; i < CHANNELS; i++) assert_ok(publish_sample(suppliers[i], i, 1, 0));
    WAIT_UNTIL(recorder_count(seen) == CHANNELS);
    drain_consumer(consumer);
    assert_true(count_threads() <= threads);
    assert_int_equal(consumer_stats(consumer).handled, CHANNELS);
    char *text = NULL;
    assert_ok(ncs_admin_overview(client, &text));
    json_t *service = json_array_get(json_object_get(site_parse(s, text), "services"), 0);
    ncs_free(text);
    assert_int_equal(report_integer(service, "connections"), 2);
    assert_ok(ncs_consumer_close(&consumer));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(it_gets_present_and_later_channels_from_their_first_event),
        EVERY_SITE_TEST(what_makes_no_sense_is_refused),
        EVERY_SITE_TEST(filters_and_suspension_reach_every_channel),
        EVERY_SITE_TEST(a_polled_one_receives_bundles_and_dispatches),
        SITE_TEST(a_pool_serves_batches_that_are_acknowledged_explicitly),
        SITE_TEST(a_handler_may_close_it),
        EVERY_SITE_TEST(from_applies_where_events_are_kept),
        EVERY_SITE_TEST(a_channel_that_refuses_or_is_destroyed_stops_no_other),
        SITE_TEST(it_follows_services_that_start_later),
        SITE_TEST(a_schema_conflict_ends_only_that_channel),
        SITE_TEST(a_broken_connection_costs_nothing_even_on_a_new_channel),
        SITE_TEST(a_clean_stop_costs_nothing),
        SITE_TEST(a_list_tells_of_an_outage_once_under_its_own_text),
        SITE_TEST(a_restart_is_told_as_a_gap_only_where_events_were_not_kept),
        SITE_TEST(a_durable_one_is_owed_channels_that_are_created_while_it_is_away),
        SITE_TEST(a_slip_costs_no_events_and_an_operator_removes_it),
        SITE_TEST(it_takes_only_what_its_key_may_read),
        SITE_TEST(one_thread_and_one_connection_serve_5000_channels),
    };
    return RUN_TESTS(tests);
}
