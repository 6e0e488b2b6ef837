/* Loading a store into etcd, and ncs backup of a service on etcd. */
#include <sys/random.h>
#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/cluster.h"
#include "tests/system/tries.h"

#define KEEPING PERSISTENT_EVENTS "Retention: 1h\nKeepLast: true\n"

enum { STORED = 150, PADDING = 64 * 1024, LARGE = 5 * 1024 * 1024 };

static const char *in_site(site *s, const char *name) {
    return site_format(s, "%s/%s", s->folder, name);
}

static const char *const small_quota[] = {"--heartbeat-interval=20", "--election-timeout=200",
                                          "--quota-backend-bytes=4194304", NULL};

static etcd_nodes *start_etcd(site *s) {
    etcd_nodes *etcd =
        etcd_nodes_start(1, ARGS("--heartbeat-interval", "20", "--election-timeout", "200"));
    site_defer(s, STAGE_MEMORY, etcd_nodes_end, etcd);
    return etcd;
}

#define LOAD(etcd, ...)                                                                            \
    ARGS("ncservice", "--etcd", (etcd)->urls, "--etcd-lease=2s", "--etcd-load", __VA_ARGS__)

static void expect_load(site *s, int status, const char *text, const char *const *command) {
    outcome load = check_exit(process_run(s, NULL, command), status, __FILE__, __LINE__);
    assert_contains(status ? load.err : load.out, text);
}

/* With NULL the service uses its files. */
static void start_service(site *s, const char *data, const etcd_nodes *etcd) {
    s->data = in_site(s, data);
    const char **flags = site_alloc(s, 3 * sizeof *flags);
    flags[0] = etcd ? "--etcd" : NULL;
    flags[1] = etcd ? etcd->urls : NULL;
    site_start_service(s, flags);
}

/* Their padding is random, so that no store can make them small. */
static void send_padded(site *s, int64_t first, int64_t last, size_t size) {
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.padding = (ProtobufCBinaryData){size, site_alloc(s, size + 1)};
    for (sample.number = first; sample.number <= last; sample.number++) {
        assert_int_equal(getrandom(sample.padding.data, size, 0), size);
        assert_ok(ncs_publish(supplier, &sample.base, NULL));
    }
    assert_ok(ncs_supplier_close(&supplier));
}

static tries *collect(site *s, tries *t, ncs_consumer_options options) {
    ncs_consumer *consumer = tries_open(site_client(s, NULL), t, options);
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    return t;
}

static void check_owed(site *s, const char *durable, int64_t first, int64_t last, size_t gaps) {
    recorder *seen = fridge_collect(s, durable);
    assert_samples(seen, first, last);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), gaps);
}

static void check_history(site *s, uint64_t second_position) {
    assert_string_equal(dead_numbers(s, "picky", NULL), "2 3");
    recorder *later = collect(s, tries_new(s, 0, 0), OPTIONS(.after = second_position))->handled;
    assert_samples(later, 3, 7);
    assert_true(recorder_event(later, 3).size > LARGE);
    assert_samples(collect(s, tries_new(s, 0, 0), OPTIONS(.from = NCS_FROM_START))->handled, 1, 7);
    assert_samples(collect(s, tries_new(s, 0, 0), OPTIONS(.from = NCS_FROM_LAST))->handled, 7, 7);
}

static void a_store_goes_from_a_file_to_etcd_and_back(site *s) {
    etcd_nodes *etcd = start_etcd(s);
    ncs_client *client = fridge_start(s, KEEPING);
    for (const char *const *name = ARGS("picky", "first", "second", "third"); *name; name++)
        fridge_enrol(s, client, *name);
    send_padded(s, 1, 5, 0);
    tries *picky = tries_new(s, 2, 3);
    picky->rejects = true;
    uint64_t position = collect(s, picky, OPTIONS(.durable = "picky"))->noted[1].position;
    send_padded(s, 6, 6, LARGE);
    send_padded(s, 7, 7, 0);
    expect_load(s, 1, "stop it first", LOAD(etcd, s->data));
    assert_int_equal(process_stop(s->service), 0);

    copy_folder(s, "data", "before");
    expect_load(s, 1, "--etcd-budget is 1", LOAD(etcd, s->data, "--etcd-budget=1M"));
    etcd_nodes *small = etcd_nodes_start(1, small_quota);
    site_defer(s, STAGE_MEMORY, etcd_nodes_end, small);
    expect_load(s, 1, "has a quota of 4", LOAD(small, s->data));
    expect_load(s, 1, "data/default/default/store.db", LOAD(etcd, in_site(s, "data/default")));
    expect_load(s, 0, "loaded 1 persistent channel ", LOAD(etcd, s->data));
    expect_load(s, 1, "already has persistent channels", LOAD(etcd, s->data));
    site_shell(s, "diff -r data before && rm " STORE_FILE);
    start_service(s, "data", etcd);
    check_history(s, position);
    check_owed(s, "picky", 6, 7, 0);
    check_owed(s, "first", 1, 7, 0);
    run_ncs(s, 0, "backup", in_site(s, "copy"));
    assert_int_equal(process_stop(s->service), 0);

    /* Into another etcd, where the gap is told once. */
    etcd = start_etcd(s);
    expect_load(s, 0, "loaded", LOAD(etcd, in_site(s, "copy")));
    start_service(s, "data", etcd);
    assert_contains(process_err(s->service), "gone back in time: it is a backup");
    check_owed(s, "second", 1, 7, 1);
    assert_int_equal(process_stop(s->service), 0);
    start_service(s, "data", etcd);
    assert_int_equal(recorder_losses(fridge_collect(s, "second"), NCS_LOSS_GAP), 0);
    assert_int_equal(process_stop(s->service), 0);

    start_service(s, "copy", NULL);
    check_history(s, position);
    check_owed(s, "third", 1, 7, 1);
    assert_int_equal(recorder_count(fridge_collect(s, "first")), 0);
}

static double puts_in(const etcd_nodes *etcd) {
    return etcd_nodes_metric(etcd, 0, "etcd_mvcc_put_total");
}

/* The process runs only in short turns, until the condition holds. */
#define FREEZE_WHEN(p, condition)                                                                  \
    for (process_freeze(p); !(condition); process_freeze(p)) process_thaw(p), usleep(2000)

static void a_killed_load_is_never_served_and_can_be_run_again(site *s) {
    etcd_nodes *etcd = start_etcd(s);
    fridge_enrol(s, fridge_start(s, PERSISTENT_EVENTS), "logger");
    send_padded(s, 1, STORED, PADDING);
    process_kill(s->service);
    const char *source = s->data;
    process *load = process_start(s, LOAD(etcd, source));
    FREEZE_WHEN(load, puts_in(etcd) > 50);
    process_kill(load);

    s->data = in_site(s, "other");
    process *early = site_launch_service(s, site_reserve_endpoint(s), ARGS("--etcd", etcd->urls));
    assert_int_equal(process_wait(early), 2);
    assert_contains(process_err(early), "run ncservice --etcd-load again");
    expect_load(s, 0, "loaded", LOAD(etcd, source));
    start_service(s, "other", etcd);
    process *late = process_start(s, LOAD(etcd, source));
    check_owed(s, "logger", 1, STORED, 0);
    assert_int_equal(process_wait(late), 1);
    assert_contains(process_err(late), "is active; stop them all");
}

static bool has_mirror(site *s) {
    return access(in_site(s, "data/default/backup.db"), F_OK) == 0;
}

/* The service copies a little for each request, so it stops with the command. */
static process *freeze_backup_midway(site *s) {
    process *backup = process_start(s, ARGS("ncs", "backup", in_site(s, "copy")));
    FREEZE_WHEN(backup, has_mirror(s));
    return backup;
}

static void a_backup_has_what_happened_while_it_was_copied(site *s) {
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
    start_service(s, "data", start_etcd(s));
    fridge_enrol(s, site_client(s, NULL), "logger");
    send_padded(s, 1, STORED, PADDING);
    process_kill(freeze_backup_midway(s));
    WAIT_UNTIL(!has_mirror(s));

    process *backup = freeze_backup_midway(s);
    check_owed(s, "logger", 1, STORED, 0);
    send_padded(s, STORED + 1, 2 * STORED, PADDING);
    process_thaw(backup);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    int64_t sent = 2 * STORED;
    for (; process_running(backup); sent += 10) send_samples(supplier, sent + 1, sent + 10);
    assert_int_equal(process_wait(backup), 0);
    WAIT_UNTIL(!has_mirror(s));
    assert_ok(ncs_supplier_close(&supplier));
    assert_int_equal(process_stop(s->service), 0);

    start_service(s, "copy", NULL);
    int64_t accepted = report_integer(site_info(s, "fridge"), "accepted");
    assert_in_range(accepted, 2 * STORED, sent);
    check_owed(s, "logger", STORED + 1, accepted, 1);
}

static void a_backup_fails_when_its_instance_stops(site *s) {
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
    start_service(s, "data", start_etcd(s));
    fridge_enrol(s, site_client(s, NULL), "logger");
    send_padded(s, 1, STORED, PADDING);
    process *backup = freeze_backup_midway(s);
    assert_int_equal(process_stop(s->service), 0);
    assert_false(has_mirror(s));
    process_thaw(backup);
    assert_int_equal(process_wait(backup), 1);
    site_shell(s, "test ! -e copy/default/store.db");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_store_goes_from_a_file_to_etcd_and_back),
        SITE_TEST(a_killed_load_is_never_served_and_can_be_run_again),
        SITE_TEST(a_backup_has_what_happened_while_it_was_copied),
        SITE_TEST(a_backup_fails_when_its_instance_stops),
    };
    return RUN_TESTS(tests);
}
