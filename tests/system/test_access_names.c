/* With keys, nobody uses up another's events: the right Read, and who may have a name. */
#include <stdatomic.h>

#include "tests/system/cli.h"
#include "tests/system/keys.h"

#define PERSISTENT "EventReliability: Persistent\n"
#define OPERATOR "operator", "Publish: '*', Admin: '*'"
#define SUBSCRIBES "Subscribe: '*'"
#define DURABLE(name) ((ncs_consumer_options){.durable = (name)})
#define GROUP(name) ((ncs_consumer_options){.group = (name)})

/* Opens a consumer of channel "c", and closes it again. */
static ncs_status visit(site *s, const char *key, ncs_consumer_options options) {
    ncs_consumer *consumer = NULL;
    options.size = sizeof options;
    ncs_status status = ncs_consumer_open(keys_client(s, key, NULL), "c", &options, &consumer);
    return status ? status : ncs_consumer_close(&consumer);
}

static ncs_consumer *listen_as(site *s, const char *key, recorder *r) {
    return open_listener(keys_client(s, key, NULL), "c", key, r);
}

static void read_allows_what_takes_nothing_from_others(site *s) {
    GRANT(s, OPERATOR, "display", "Read: c");
    site_configure(s, "c", PERSISTENT);
    keys_start_site(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = listen_as(s, "display", seen);
    send_samples(open_supplier(keys_client(s, "operator", NULL), "c", NULL, NULL), 1, 10);
    drain_consumer(consumer);
    assert_samples(seen, 1, 10);
    assert_ok(visit(s, "display", (ncs_consumer_options){.watch = true}));
    run_ncs(s, 0, "dead", "c", KEY_FLAGS(s, "display"));
    const char *denial = "does not grant key \"display\" Subscribe on channel \"c\"";
    assert_fails(visit(s, "display", DURABLE("d")), NCS_DENIED, denial);
    assert_fails(visit(s, "display", GROUP("g")), NCS_DENIED, denial);
}

/* The display is suspended, and the archiver gets every event with the supplier never stopped. */
static void check_stalled_display(site *s, const char *settings, int count, size_t padding) {
    GRANT(s, OPERATOR, "display", "Read: c", "archiver", SUBSCRIBES);
    site_configure(s, "c", settings);
    keys_start_naming(s);
    site_start_service(s, ARGS(KEY_FLAGS(s, "service"), "--memory=2M", "--disk=4M"));
    recorder *shown = recorder_new(s), *kept = recorder_new(s);
    ncs_consumer *display = listen_as(s, "display", shown),
                 *archiver = listen_as(s, "archiver", kept);
    ncs_client *admin = keys_client(s, "operator", NULL);
    assert_ok(ncs_admin_suspend(admin, "c", "display"));
    ncs_supplier *supplier = open_supplier(admin, "c", NULL, NULL);
    for (int i = 1; i <= count; i++) {
        assert_ok(publish_sample(supplier, 0, i, padding));
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
        drain_consumer(archiver);
    }
    assert_samples(kept, 1, count);
    assert_ok(ncs_admin_resume(admin, "c", "display"));
    drain_consumer(display);
    assert_true(recorder_count(shown) < (size_t)count);
    WAIT_UNTIL(recorder_count(shown) + recorder_lost(shown, NCS_LOSS_LIMIT) == (size_t)count);
}

static void a_reader_does_not_fill_the_queue_that_stops_suppliers(site *s) {
    check_stalled_display(s, "MaxQueueLength: 4\nRejectNewEvents: true\n", 12, 0);
}

static void a_reader_does_not_cost_others_the_newest_events(site *s) {
    check_stalled_display(
        s, "MaxQueueLength: 4\nRejectNewEvents: false\nDiscardPolicy: LifoOrder\n", 12, 0);
}

static void a_readers_backlog_goes_when_the_disk_is_full(site *s) {
    check_stalled_display(s, "", 40, 200000);
}

static void so_it_does_on_a_persistent_channel(site *s) {
    check_stalled_display(s, PERSISTENT, 40, 200000);
}

/* The display's program takes every event, and settles none. */
typedef struct hoard {
    const ncs_event *events[6000];
    atomic_int count;
} hoard;

static void keep(const ncs_event *event, void *user) {
    hoard *self = user;
    self->events[self->count] = event;
    self->count++;
}

static void check_hoarding_display(site *s, const char *settings, const char *const *flags,
                                   int count, size_t padding) {
    GRANT(s, OPERATOR, "display", "Read: c");
    site_configure(s, "c", settings);
    keys_start_naming(s);
    site_start_service(s, flags);
    hoard *held = site_alloc(s, sizeof *held);
    recorder *told = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(told, "display");
    options.explicit_ack = true;
    ncs_consumer *display = NULL;
    assert_ok(ncs_consumer_open(keys_client(s, "display", NULL), "c", &options, &display));
    assert_ok(ncs_subscribe(display, SAMPLE, keep, held, NULL));
    assert_ok(ncs_consumer_ready(display));
    ncs_supplier *supplier = open_supplier(keys_client(s, "operator", NULL), "c", NULL, NULL);
    for (int i = 1; i <= count; i++) {
        assert_ok(publish_sample(supplier, 0, i, padding));
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
    }
    WAIT_UNTIL(recorder_lost(told, NCS_LOSS_LIMIT) > 0);
    /* Its late acknowledgements still fit. */
    int settled = 0;
    while (settled < held->count / 2) ncs_event_release(&held->events[settled++]);
    assert_ok(ncs_consumer_close(&display));
    while (settled < held->count) ncs_event_release(&held->events[settled++]);
    assert_int_equal(recorder_states(told, NCS_STATE_RECONNECTING), 0);
}

static void a_reader_that_settles_nothing_does_not_hold_the_disk(site *s) {
    check_hoarding_display(s, PERSISTENT, ARGS(KEY_FLAGS(s, "service"), "--disk=8M"), 60, 200000);
}

static void nor_does_it_hold_the_memory(site *s) {
    check_hoarding_display(s, "", ARGS(KEY_FLAGS(s, "service"), "--memory=1M"), 6000, 0);
}

static void readers_take_no_place_from_other_consumers(site *s) {
    GRANT(s, "display", "Read: c", "archiver", SUBSCRIBES);
    site_configure(s, "c", "MaxConsumers: 1\n");
    keys_start_site(s);
    listen_as(s, "display", recorder_new(s));
    assert_fails(visit(s, "display", (ncs_consumer_options){0}), NCS_LIMIT, "MaxConsumers");
    listen_as(s, "archiver", recorder_new(s));
}

static void names_are_reserved_for_the_keys_that_list_them(site *s) {
    const char *reserves = SUBSCRIBES ", Durable: log*, Groups: [reducers]";
    GRANT(s, "main", reserves, "spare", reserves, "guest", SUBSCRIBES);
    site_configure(s, "c", PERSISTENT);
    keys_start_site(s);
    assert_fails(visit(s, "guest", DURABLE("logger")), NCS_DENIED,
                 "reserves the durable name \"logger\"");
    assert_fails(visit(s, "guest", GROUP("reducers")), NCS_DENIED,
                 "reserves the group \"reducers\"");
    assert_ok(visit(s, "guest", DURABLE("reducers")));
    assert_ok(visit(s, "guest", GROUP("logger")));
    assert_ok(visit(s, "main", GROUP("reducers")));
    assert_ok(visit(s, "main", DURABLE("logger")));
    assert_ok(visit(s, "spare", DURABLE("logger")));
}

static void a_reload_cuts_off_those_whose_names_it_reserves(site *s) {
    GRANT(s, "guest", SUBSCRIBES);
    site_configure(s, "c", PERSISTENT);
    keys_start_site(s);
    process *durable = start_sub(s, "c", "--durable=d", KEY_FLAGS(s, "guest"));
    process *worker = start_sub(s, "c", "--group=g", KEY_FLAGS(s, "guest"));
    GRANT(s, "guest", SUBSCRIBES, "main", (SUBSCRIBES ", Durable: d, Groups: g"));
    keys_reload(s->naming);
    keys_reload(s->service);
    assert_int_equal(process_wait(durable), 1);
    assert_contains(process_err(durable), "reserves the durable name \"d\" for key \"main\"");
    assert_int_equal(process_wait(worker), 1);
    assert_ok(visit(s, "main", DURABLE("d")));
}

static void a_durable_name_stays_with_its_key_until_it_is_released(site *s) {
    GRANT(s, OPERATOR, "first", SUBSCRIBES, "second", SUBSCRIBES);
    site_configure(s, "c", PERSISTENT);
    keys_start_site(s);
    process *sub = start_sub(s, "c", "--durable=d", KEY_FLAGS(s, "first"));
    assert_int_equal(process_stop(sub), 0);
    assert_int_equal(process_stop(start_sub(s, "x*", "--durable=d", KEY_FLAGS(s, "first"))), 0);
    assert_refused(s, 1, "ncs release 'x*' d", "sub", "x*", "--durable=d", KEY_FLAGS(s, "second"));
    run_ncs(s, 0, "pub", "c", "Tick", "{}", KEY_FLAGS(s, "operator"));
    site_restart_service(s);
    assert_fails(visit(s, "second", DURABLE("d")), NCS_DENIED, "ncs release c d");
    assert_contains(run_ncs(s, 0, "info", "c", KEY_FLAGS(s, "second")).out, "d (key first)");

    assert_refused(s, 1, "Admin", "release", "c", "d", KEY_FLAGS(s, "second"));
    run_ncs(s, 0, "release", "c", "d", KEY_FLAGS(s, "operator"));
    site_restart_service(s);
    assert_contains(
        run_ncs(s, 0, "sub", "c", "--durable=d", "--count=1", KEY_FLAGS(s, "second")).out, "Tick");
    assert_fails(visit(s, "first", DURABLE("d")), NCS_DENIED, "belongs to key \"second\"");

    GRANT(s, "first", SUBSCRIBES);
    keys_reload(s->service);
    assert_ok(visit(s, "first", DURABLE("d")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(read_allows_what_takes_nothing_from_others),
        SITE_TEST(a_reader_does_not_fill_the_queue_that_stops_suppliers),
        SITE_TEST(a_reader_does_not_cost_others_the_newest_events),
        SITE_TEST(a_readers_backlog_goes_when_the_disk_is_full),
        SITE_TEST(so_it_does_on_a_persistent_channel),
        SITE_TEST(a_reader_that_settles_nothing_does_not_hold_the_disk),
        SITE_TEST(nor_does_it_hold_the_memory),
        SITE_TEST(readers_take_no_place_from_other_consumers),
        SITE_TEST(names_are_reserved_for_the_keys_that_list_them),
        SITE_TEST(a_reload_cuts_off_those_whose_names_it_reserves),
        SITE_TEST(a_durable_name_stays_with_its_key_until_it_is_released),
    };
    return RUN_TESTS(tests);
}
