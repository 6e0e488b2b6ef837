/* What channels keep in etcd, and what the next instance finds. The lease is an hour long here, so
 * an instance takes over only because the other has handed over. */
#include "tests/system/cli.h"
#include "tests/system/cluster.h"
#include "tests/system/farm.h"
#include "tests/system/scene.h"
#include "tests/system/tries.h"

#include <stdio.h>
#include <stdlib.h>

enum { KIBIBYTE = 1024, MEBIBYTE = 1024 * KIBIBYTE };

static etcd_nodes *shared_nodes;

static etcd_nodes *nodes(void) {
    if (!shared_nodes) shared_nodes = etcd_nodes_start(ETCD_MAX_NODES, NULL);
    return shared_nodes;
}

static cluster *start_with_budget(site *s, const char *budget) {
    const char **flags = site_alloc(s, 5 * sizeof *flags);
    memcpy(flags, ARGS("--etcd-lease", "1h", "--etcd-budget", budget), 5 * sizeof *flags);
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_configure(s, "jobs", PERSISTENT_EVENTS STRICT_FARM);
    cluster *c = cluster_new(s, nodes(), flags);
    cluster_start(c);
    /* It is ready once one has it, and a client does not wait long for that one. */
    for (size_t i = 0; i < NAMING_DAEMONS; i++) process_await_err(c->naming[i], "is at");
    return c;
}

static cluster *start(site *s) {
    return start_with_budget(s, "1G");
}

static void hand_over(cluster *c) {
    assert_int_equal(process_stop(c->instances[0]), 0);
    const char *endpoint = process_endpoint(c->instances[1]);
    for (size_t i = 0; i < NAMING_DAEMONS; i++)
        process_await_err(c->naming[i], site_format(c->site, "is at %s", endpoint));
}

static size_t count_keys(cluster *c, const char *start) {
    return json_array_size(json_object_get(cluster_ask_etcd(c, "kv/range", start), "kvs"));
}

static long long etcd_revision(cluster *c) {
    json_t *header = json_object_get(cluster_ask_etcd(c, "kv/range", "leader"), "header");
    return strtoll(report_text(header, "revision"), NULL, 10);
}

static void schemas_durable_places_and_groups_outlive_the_instance(site *s) {
    cluster *c = start(s);
    ncs_client *client = site_client(s, NULL);
    fridge_enrol(s, client, "logger");
    ncs_supplier *fridge = open_supplier(client, "fridge", NULL, NULL);
    send_samples(fridge, 1, 10);
    assert_samples(fridge_collect(s, "logger"), 1, 10);
    send_samples(fridge, 11, 20);
    assert_ok(ncs_supplier_close(&fridge));
    worker early = farm_hire(s, "early", 0);
    assert_ok(ncs_consumer_close(&early.consumer));
    ncs_supplier *jobs = open_supplier(client, "jobs", NULL, NULL);
    send_samples(jobs, 1, 5);
    assert_ok(ncs_supplier_close(&jobs));

    hand_over(c);
    assert_contains(run_ncs(s, 0, "schema", "fridge").out, "Sample");
    assert_samples(fridge_collect(s, "logger"), 11, 20);
    worker late = farm_hire(s, "late", 0);
    worker_catch_up(late);
    assert_samples(late.seen, 1, 5);
}

static void history_is_read_from_etcd_by_the_next_instance(site *s) {
    site_configure(s, "mount", PERSISTENT_EVENTS "Retention: 1h\n");
    cluster *c = start(s);
    ncs_supplier *mount = open_supplier(site_client(s, NULL), "mount", NULL, NULL);
    int64_t times[8];
    for (int i = 0; i < 8; i++) {
        times[i] = utc_ns();
        assert_ok(publish_sample(mount, 0, i, i % 2 ? 0 : 600 * (size_t)KIBIBYTE));
        assert_ok(ncs_flush(mount, PATIENCE_MS));
    }
    assert_ok(ncs_supplier_close(&mount));

    hand_over(c);
    for (uint64_t last = 0; last <= 3; last += 3) {
        ncs_history_options options = {
            .size = sizeof options, .from_time = times[2], .until_time = times[7], .last = last};
        ncs_history *history = NULL;
        assert_ok(ncs_history_open(site_client(s, NULL), "mount", &options, &history));
        size_t next = last ? 7 - last : 2;
        for (const ncs_event *event; !ncs_history_next(history, &event) && event; next++) {
            assert_in_range(next, 2, 6);
            assert_in_range(ncs_event_accepted(event), times[next], times[next + 1]);
        }
        ncs_history_close(&history);
        assert_int_equal(next, 7);
    }
}

/* A sample whose padding cannot be compressed. */
static ncs_status publish_large_noise(ncs_supplier *supplier, int64_t number, size_t size) {
    static uint8_t noise[8 * MEBIBYTE];
    uint64_t state = (uint64_t)number;
    for (size_t i = 0; i < size; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        noise[i] = (uint8_t)(state >> 56);
    }
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.number = number;
    sample.padding = (ProtobufCBinaryData){size, noise};
    return ncs_publish(supplier, &sample.base, NULL);
}

static void suppliers_wait_at_the_budget_until_handled_events_are_deleted(site *s) {
    cluster *c = start_with_budget(s, "7M"); /* of which one channel may have 5.25 MiB */
    ncs_client *client = site_client(s, NULL);
    fridge_enrol(s, client, "logger");
    ncs_supplier *fridge = open_supplier(client, "fridge", "sensor", NULL);
    for (int i = 1; i <= 6; i++) {
        assert_ok(publish_large_noise(fridge, i, 900 * (size_t)KIBIBYTE));
        assert_ok(ncs_flush(fridge, PATIENCE_MS));
    }
    publish_samples(fridge, 7, 7);
    WAIT_UNTIL(ncs_flush(fridge, 50) == NCS_FULL);
    assert_contains(ncs_last_error(), "\"logger\"");
    assert_contains(ncs_last_error(), "--etcd-budget of 7 MiB");
    assert_int_equal(supplier_stats(fridge).accepted, 6);
    assert_int_equal(count_keys(c, "batches/"), 6);
    send_samples(open_supplier(client, "weather", NULL, NULL), 1, 10);

    recorder *seen = recorder_new(s);
    ncs_consumer *logger = fridge_resume(client, "logger", seen);
    assert_ok(ncs_flush(fridge, PATIENCE_MS));
    drain_consumer(logger);
    assert_samples(seen, 1, 7);
    WAIT_UNTIL(count_keys(c, "batches/") + count_keys(c, "pieces/") == 0);
}

static void an_event_in_etcd_holds_8_mib(site *s) {
    cluster *c = start(s);
    ncs_client *client = site_client(s, NULL);
    fridge_enrol(s, client, "logger");
    ncs_supplier *fridge = open_supplier(client, "fridge", NULL, NULL);
    /* The sample's own fields take 7 bytes. */
    assert_fails(publish_large_noise(fridge, 1, 8 * MEBIBYTE - 6), NCS_TOO_LARGE, "stored in etcd");
    assert_ok(publish_large_noise(fridge, 1, 8 * MEBIBYTE - 7));
    assert_ok(ncs_flush(fridge, PATIENCE_MS));
    ncs_supplier *weather = open_supplier(client, "weather", NULL, NULL);
    assert_ok(publish_large_noise(weather, 1, 8 * MEBIBYTE));
    assert_ok(ncs_flush(weather, PATIENCE_MS));

    hand_over(c);
    recorder *seen = fridge_collect(s, "logger");
    assert_samples(seen, 1, 1);
    assert_int_equal(recorder_event(seen, 0).size, 8 * MEBIBYTE);
}

static void best_effort_channels_never_touch_etcd(site *s) {
    /* A standby's own key would change the revision as it comes and goes, and so would those that
     * the earlier cases left. */
    site_ask_etcd(s, nodes(), "kv/deleterange", "{\"key\": \"AA==\", \"range_end\": \"AA==\"}");
    cluster *c = start(s);
    WAIT_UNTIL(count_keys(c, "standbys/") == 1);
    assert_int_equal(process_stop(c->instances[1]), 0);
    cluster_ask_etcd(c, "kv/deleterange", "standbys/");
    long long before = etcd_revision(c);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "weather", NULL, seen);
    send_samples(open_supplier(client, "weather", NULL, NULL), 1, 1000);
    drain_consumer(consumer);
    assert_samples(seen, 1, 1000);
    assert_int_equal(etcd_revision(c), before);

    /* A stop writes all that is still unwritten. It has no consumer to keep a place for, and after
     * the grace period no events that are held for those of an earlier term. */
    assert_ok(ncs_consumer_close(&consumer));
    WAIT_UNTIL(report_integer(site_info(s, "weather"), "memory") == 0);
    assert_int_equal(process_stop(c->instances[0]), 0);
    assert_int_equal(count_keys(c, "state/") + count_keys(c, "batches/"), 0);
    assert_int_equal(etcd_revision(c), before + 1); /* the leader key has gone */
}

static void take_a_millisecond(const ncs_event *event, void *seen) {
    pause_ms(1);
    record_event(event, seen);
}

static void a_hand_over_lets_consumers_finish_and_counts_the_rest(site *s) {
    cluster *c = start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *slow = recorder_new(s), *stuck = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(slow, "slow");
    options.prefetch = 10;
    ncs_consumer *reader = NULL, *idle = open_listener(client, "weather", "stuck", stuck);
    assert_ok(ncs_consumer_open(client, "weather", &options, &reader));
    assert_ok(ncs_subscribe(reader, SAMPLE, take_a_millisecond, slow, NULL));
    assert_ok(ncs_consumer_ready(reader));
    assert_ok(ncs_consumer_suspend(idle));
    ncs_supplier *supplier = open_supplier(client, "weather", NULL, NULL);
    send_samples(supplier, 1, 200);
    hand_over(c);
    assert_contains(process_err(c->instances[0]), "200 pending events; they are kept on this host");

    send_samples(supplier, 201, 202);
    drain_consumer(reader);
    assert_samples(slow, 1, 202);
    assert_int_equal(recorder_losses(slow, NCS_LOSS_GAP), 0);
    assert_ok(ncs_consumer_resume(idle));
    drain_consumer(idle);
    assert_samples(stuck, 201, 202);
    assert_int_equal(recorder_losses(stuck, NCS_LOSS_GAP), 1);
    assert_int_equal(
        report_integer(json_object_get(site_info(s, "weather"), "discards"), "restart"), 200);
}

static void a_lone_instance_keeps_its_backlogs_over_a_stop(site *s) {
    cluster *c = start(s);
    assert_int_equal(process_stop(c->instances[1]), 0);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "weather", NULL, seen);
    assert_ok(ncs_consumer_suspend(consumer));
    send_samples(open_supplier(client, "weather", NULL, NULL), 1, 200);
    assert_int_equal(process_stop(c->instances[0]), 0);
    cluster_start_instance(c, 0);
    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    assert_samples(seen, 1, 200);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
}

static void a_standby_is_ready_and_reloads(site *s) {
    cluster *c = start(s);
    process *standby = c->instances[1];
    assert_contains(process_err(standby), process_endpoint(c->instances[0]));
    assert_int_equal(instance_terms(standby), 0);
    site_configure(s, "weather", "MaxQueLength: 7\n");
    process_signal(standby, SIGHUP);
    process_await_err(standby, "MaxQueLength");
    site_configure(s, "weather", "MaxQueueLength: 7\n");
    process_signal(standby, SIGHUP);
    process_await_err(standby, "reloaded");
    site_configure(s, "weather", "MaxQueueLength: 8\n");
    assert_contains(run_ncs(s, 0, "reload", "--at", process_endpoint(standby)).out,
                    "was 7, and is 8");
    site_configure(s, "weather", "MaxQueueLength: 7\n");
    run_ncs(s, 0, "reload", "--at", process_endpoint(standby));

    hand_over(c);
    run_ncs(s, 0, "pub", "weather", "Rain");
    json_t *settings = json_object_get(site_info(s, "weather"), "settings");
    assert_int_equal(report_integer(settings, "MaxQueueLength"), 7);
}

static void deleting_the_leader_key_ends_the_term(site *s) {
    cluster *c = start(s);
    /* The instance may notice before its successor does. */
    ncs_client_options patient = recorder_client_options(recorder_new(s));
    patient.wait_ms = PATIENCE_MS;
    ncs_client *client = site_client(s, &patient);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    cluster_ask_etcd(c, "kv/deleterange", "leader");
    process_await_err(c->instances[0], "no longer active");
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 10);
    drain_consumer(consumer);
    assert_samples(seen, 1, 10);
}

/* Both instances begin with the first node of the list. That is made a follower, as the time that
 * an election in etcd takes depends on the machine. */
static void a_stop_hands_over_though_a_node_has_just_frozen(site *s) {
    etcd_nodes *etcd = nodes();
    size_t leader = etcd_nodes_leader(etcd);
    const etcd_node *follower = &etcd->nodes[(leader + 1) % etcd->count];
    const char *urls = site_format(s, "%s,%s", follower->url, etcd->nodes[leader].url);
    snprintf(etcd->urls, sizeof etcd->urls, "%s", urls);
    cluster *c = start(s);
    require(kill(follower->pid, SIGSTOP) == 0);
    hand_over(c);
    require(kill(follower->pid, SIGCONT) == 0);
}

static void hand_back(cluster *c) {
    cluster_start_instance(c, 0);
    assert_int_equal(process_stop(c->instances[1]), 0);
    const char *line = site_format(c->site, "is at %s", process_endpoint(c->instances[0]));
    for (size_t i = 0; i < NAMING_DAEMONS; i++) process_await_err(c->naming[i], line);
}

/* The first hand-over cuts the frozen clients off, so only the third term can tell them. */
static void a_kick_and_a_destroy_outlive_the_instance(site *s) {
    cluster *c = start(s);
    const struct {
        process *client;
        const char *cause;
    } removed[] = {
        {start_sub(s, "fridge", "--durable=logger"), "kicked"},
        {start_sub(s, "fridge", "--as=gui"), "kicked"},
        {start_sub(s, "fridge", "--group=crew"), "kicked"},
        {start_sub(s, "jobs", "--group=farm"), "destroyed"},
        {start_sub(s, "plain"), "destroyed"},
    };
    const size_t count = sizeof removed / sizeof *removed;
    for (size_t i = 0; i < count; i++) process_freeze(removed[i].client);
    hand_over(c);
    run_ncs(s, 0, "kick", "fridge", "logger");
    run_ncs(s, 0, "kick", "fridge", "gui");
    run_ncs(s, 0, "kick", "fridge", "crew");
    run_ncs(s, 0, "destroy", "jobs");
    run_ncs(s, 0, "pub", "plain", "T", "{}");
    run_ncs(s, 0, "destroy", "plain");
    process *newcomer = start_sub(s, "plain", "--count=1");

    hand_back(c);
    for (size_t i = 0; i < count; i++) {
        process_thaw(removed[i].client);
        assert_int_equal(process_wait(removed[i].client), 1);
        assert_contains(process_err(removed[i].client), removed[i].cause);
    }
    assert_refused(s, 1, "jobs", "info", "jobs");
    assert_int_equal(report_length(site_info(s, "fridge"), "consumers"), 0);
    assert_int_equal(report_length(site_info(s, "fridge"), "groups"), 0);
    site_await_clients(s, "plain", 0, 1);
    run_ncs(s, 0, "pub", "plain", "T", "{}");
    assert_int_equal(process_wait(newcomer), 0);
}

/* Sample 2 is a dead letter, and the consumer leaves while it is failing on sample 4. */
static void tries_dead_letters_and_positions_outlive_the_instance(site *s) {
    cluster *c = start(s);
    ncs_client *client = site_client(s, NULL);
    fridge_enrol(s, client, "archiver");
    tries *first = tries_new(s, 2, 2), *second = tries_new(s, 4, 4);
    first->rejects = true;
    ncs_consumer *logger = tries_open(client, first, OPTIONS(.durable = "logger"));
    ncs_supplier *fridge = open_supplier(client, "fridge", NULL, NULL);
    send_samples(fridge, 1, 3);
    drain_consumer(logger);
    assert_ok(ncs_consumer_close(&logger));
    logger = tries_open(client, second, OPTIONS(.durable = "logger"));
    send_samples(fridge, 4, 5);
    WAIT_UNTIL(second->count >= 3);
    assert_ok(ncs_consumer_close(&logger));
    assert_ok(ncs_supplier_close(&fridge));

    hand_over(c);
    client = site_client(s, NULL);
    assert_string_equal(dead_numbers(s, NULL, NULL), "2");
    json_t *letter = json_array_get(dead_letters(s, NULL, NULL), 0);
    assert_string_equal(report_text(letter, "reason"), FAILURE_REASON);
    assert_int_equal(report_integer(letter, "position"), first->noted[1].position);
    assert_contains(run_ncs(s, 0, "dead", "fridge", "--retry").out, "retried 1");
    tries *third = tries_new(s, 0, 0), *archived = tries_new(s, 0, 0);
    drain_consumer(tries_open(client, third, OPTIONS(.durable = "logger")));
    assert_string_equal(tries_text(s, third), site_format(s, "4#%zu 5 2", second->count + 1));
    assert_int_equal(third->noted[0].position, second->noted[0].position);
    assert_true(third->noted[2].position > third->noted[1].position);
    assert_int_equal(dead_count(s), 0);
    drain_consumer(tries_open(client, archived,
                              OPTIONS(.durable = "archiver", .after = first->noted[2].position)));
    assert_string_equal(tries_text(s, archived), "4 5");
}

static void reject_all(const ncs_event *const *events, size_t count, void *unused) {
    (void)unused;
    for (size_t i = 0; i < count; i++) ncs_event_reject(events[i], FAILURE_REASON);
}

/* They die in one batch, and one request retries them all. */
static void dead_letters_may_be_too_large_for_one_transaction(site *s) {
    enum { COUNT = 4, PADDING = 900 * KIBIBYTE };
    cluster *c = start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *logger = NULL;
    ncs_subscribe_options whole = {sizeof whole, .max_batch = COUNT, .max_wait_ms = NCS_FOREVER};
    assert_ok(fridge_claim(client, "logger", recorder_new(s), &logger));
    assert_ok(ncs_subscribe_batch(logger, SAMPLE, reject_all, NULL, &whole));
    assert_ok(ncs_consumer_ready(logger));
    ncs_supplier *fridge = open_supplier(client, "fridge", NULL, NULL);
    for (int i = 1; i <= COUNT; i++) assert_ok(publish_large_noise(fridge, i, PADDING));
    assert_ok(ncs_supplier_close(&fridge));
    drain_consumer(logger);
    assert_ok(ncs_consumer_close(&logger));

    hand_over(c);
    assert_string_equal(dead_numbers(s, NULL, NULL), "1 2 3 4");
    assert_contains(run_ncs(s, 0, "dead", "fridge", "--retry").out, "retried 4");
    hand_back(c);
    assert_int_equal(dead_count(s), 0);
    recorder *seen = fridge_collect(s, "logger");
    assert_samples(seen, 1, COUNT);
    assert_true(recorder_event(seen, COUNT - 1).size > PADDING);
    WAIT_UNTIL(count_keys(c, "batches/") + count_keys(c, "pieces/") == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(schemas_durable_places_and_groups_outlive_the_instance),
        SITE_TEST(history_is_read_from_etcd_by_the_next_instance),
        SITE_TEST(suppliers_wait_at_the_budget_until_handled_events_are_deleted),
        SITE_TEST(an_event_in_etcd_holds_8_mib),
        SITE_TEST(best_effort_channels_never_touch_etcd),
        SITE_TEST(a_hand_over_lets_consumers_finish_and_counts_the_rest),
        SITE_TEST(a_lone_instance_keeps_its_backlogs_over_a_stop),
        SITE_TEST(a_standby_is_ready_and_reloads),
        SITE_TEST(deleting_the_leader_key_ends_the_term),
        SITE_TEST(a_kick_and_a_destroy_outlive_the_instance),
        SITE_TEST(tries_dead_letters_and_positions_outlive_the_instance),
        SITE_TEST(dead_letters_may_be_too_large_for_one_transaction),
        SITE_TEST(a_stop_hands_over_though_a_node_has_just_frozen), /* last, as it leaves a mess */
    };
    bool failed = RUN_TESTS(tests);
    return (shared_nodes && !etcd_nodes_end(shared_nodes)) || failed;
}
