/* A store that has gone back in time says so, once, and one that has only crashed never does. */
#include "tests/system/cli.h"
#include "tests/system/persistence.h"

#define WENT_BACK "gone back in time"

static void send_and_leave(site *s, int64_t first, int64_t last) {
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_samples(supplier, first, last);
    assert_ok(ncs_supplier_close(&supplier));
}

static size_t gaps(recorder *r) {
    return recorder_losses(r, NCS_LOSS_GAP);
}

static size_t log_lines(site *s) {
    return count_text(process_err(s->service), WENT_BACK);
}

static void stop_and_copy(site *s) {
    assert_int_equal(process_stop(s->service), 0);
    copy_folder(s, "data", "copy");
    site_restart_service(s);
}

/* No file is left to tell of what came later. */
static void replace_folder(site *s) {
    process_kill(s->service);
    copy_folder(s, "copy", "data");
    site_restart_service(s);
}

static ncs_consumer *open_worker(site *s, recorder *r) {
    ncs_consumer_options options = recorder_consumer_options(r, NULL);
    options.group = "farm";
    ncs_consumer *worker = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "fridge", &options, &worker));
    assert_ok(ncs_subscribe(worker, SAMPLE, record_event, r, NULL));
    assert_ok(ncs_consumer_ready(worker));
    return worker;
}

static void a_live_consumer_shows_a_restore_and_all_are_told_once(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "away");
    ncs_consumer *worker = open_worker(s, recorder_new(s));
    assert_ok(ncs_consumer_close(&worker));
    recorder *seen = recorder_new(s);
    ncs_consumer *live = fridge_resume(client, "live", seen);
    stop_and_copy(s);
    /* The second time, its count of gaps is ahead of the store's. */
    for (size_t round = 1; round <= 2; round++) {
        drain_consumer(live);
        replace_folder(s);
        drain_consumer(live);
        assert_int_equal(gaps(seen), round);
        assert_int_equal(recorder_lines(seen, WENT_BACK), round);
        assert_int_equal(log_lines(s), 1);
    }
    assert_ok(ncs_consumer_close(&live));
    site_restart_service(s);
    assert_int_equal(gaps(fridge_collect(s, "away")), 1);
    assert_int_equal(gaps(fridge_collect(s, "away")), 0);
    assert_int_equal(gaps(fridge_collect(s, "live")), 0);
    recorder *worked = recorder_new(s);
    open_worker(s, worked);
    WAIT_UNTIL(recorder_lines(worked, WENT_BACK) == 1);
    assert_int_equal(log_lines(s), 0);
}

/* The copy is of the same run, as a snapshot of the file system or of etcd would be. */
static void copy_while_frozen(site *s) {
    process_freeze(s->service);
    copy_folder(s, "data", "copy");
    process_thaw(s->service);
}

static void check_late_witness(site *s, process *witness) {
    process_freeze(witness);
    replace_folder(s);
    send_and_leave(s, 11, 30);
    site_restart_service(s);
    process_thaw(witness);
    process_await_err(s->service, WENT_BACK);
    recorder *seen = fridge_collect(s, "away");
    assert_samples(seen, 11, 30);
    assert_int_equal(gaps(seen), 1);
}

static void a_consumer_shows_it_after_new_events_took_the_lost_positions(site *s) {
    fridge_enrol(s, fridge_start(s, PERSISTENT_EVENTS), "away");
    process *witness = start_sub(s, "fridge", "--durable", "live");
    copy_while_frozen(s);
    send_and_leave(s, 777, 777);
    process_await_out(witness, "777");
    check_late_witness(s, witness);
    process_await_err(witness, WENT_BACK);
}

static void a_supplier_shows_it_too(site *s) {
    fridge_enrol(s, fridge_start(s, PERSISTENT_EVENTS), "away");
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    copy_while_frozen(s);
    send_samples(supplier, 1, 3);
    replace_folder(s);
    send_samples(supplier, 4, 5);
    recorder *seen = fridge_collect(s, "away");
    assert_samples(seen, 4, 5);
    assert_int_equal(gaps(seen), 1);
}

static void a_program_that_took_the_name_after_the_copy_keeps_it(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "logger");
    stop_and_copy(s);
    recorder *seen = recorder_new(s), *worked = recorder_new(s);
    ncs_consumer *later = fridge_resume(site_client(s, NULL), "logger", seen);
    open_worker(s, worked);
    replace_folder(s);
    send_and_leave(s, 1, 3);
    drain_consumer(later);
    assert_samples(seen, 1, 3);
    assert_int_equal(gaps(seen), 1);
    /* The copy does not have its group at all. */
    WAIT_UNTIL(gaps(worked) == 1);
}

static void a_stale_log_is_not_applied_to_a_copy(site *s) {
    fridge_enrol(s, fridge_start(s, PERSISTENT_EVENTS), "away");
    send_and_leave(s, 1, 2000);
    stop_and_copy(s);
    send_and_leave(s, 2001, 6000);
    process_kill(s->service);
    site_shell(s, "test -s data/default/store.db-wal && cp -a copy/. data");
    site_restart_service(s);
    assert_int_equal(log_lines(s), 1);
    recorder *seen = fridge_collect(s, "away");
    assert_samples(seen, 1, 2000);
    assert_int_equal(gaps(seen), 1);
}

static void check_damaged_log(site *s, const char *damage) {
    fridge_enrol(s, fridge_start(s, PERSISTENT_EVENTS), "away");
    assert_int_equal(process_stop(s->service), 0);
    site_restart_service(s);
    for (int64_t i = 1; i <= 10; i++) send_and_leave(s, i, i);
    process_kill(s->service);
    site_shell(s, site_format(s,
                              "log=data/default/store.db-wal half=$(($(wc -c < "
                              "data/default/store.db-wal) / 2)) && %s",
                              damage));
    site_restart_service(s);
    assert_int_equal(log_lines(s), 1);
    recorder *seen = fridge_collect(s, "away");
    assert_true(recorder_count(seen) < 10);
    assert_int_equal(gaps(seen), 1);
    site_restart_service(s);
    assert_int_equal(log_lines(s), 0);
}

static void a_cut_log_gives_a_gap(site *s) {
    check_damaged_log(s, "truncate -s $half $log");
}

static void a_damaged_log_gives_a_gap(site *s) {
    check_damaged_log(s, "echo damage | dd of=$log bs=1 seek=$half conv=notrunc");
}

static void crashes_and_a_move_give_no_gap(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    recorder *seen = recorder_new(s), *worked = recorder_new(s);
    ncs_consumer *live = fridge_resume(client, "live", seen);
    open_worker(s, worked);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    for (int64_t round = 0; round < 6; round++) {
        send_samples(supplier, 100 * round + 1, 100 * round + 50);
        publish_samples(supplier, 100 * round + 51, 100 * round + 100);
        assert_int_equal(log_lines(s), 0);
        process_kill(s->service);
        copy_folder(s, "data", "copy");
        replace_folder(s);
    }
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(live);
    assert_samples(seen, 1, 600);
    assert_int_equal(gaps(seen) + gaps(worked) + log_lines(s), 0);
}

static void destroyed_channels_leave_nothing_behind(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    open_supplier(client, "lasting", NULL, NULL);
    for (int i = 0; i < 600; i++) {
        const char *name = site_format(s, "brief%d", i);
        ncs_supplier *supplier = open_supplier(client, name, NULL, NULL);
        assert_ok(ncs_supplier_close(&supplier));
        assert_ok(ncs_admin_destroy(client, name));
    }
    assert_int_equal(process_stop(s->service), 0);
    site_shell(s, "test $(wc -l < data/default/channels) -lt 300");
    site_shell(s, "grep -qx lasting data/default/channels && ! grep -q brief " STORE_FILE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_live_consumer_shows_a_restore_and_all_are_told_once),
        SITE_TEST(a_consumer_shows_it_after_new_events_took_the_lost_positions),
        SITE_TEST(a_supplier_shows_it_too),
        SITE_TEST(a_program_that_took_the_name_after_the_copy_keeps_it),
        SITE_TEST(a_stale_log_is_not_applied_to_a_copy),
        SITE_TEST(a_cut_log_gives_a_gap),
        SITE_TEST(a_damaged_log_gives_a_gap),
        SITE_TEST(crashes_and_a_move_give_no_gap),
        SITE_TEST(destroyed_channels_leave_nothing_behind),
    };
    return RUN_TESTS(tests);
}
