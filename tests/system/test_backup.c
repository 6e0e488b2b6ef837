/* ncs backup: under traffic, cut short, and refused. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/cluster.h"
#include "tests/system/keys.h"
#include "tests/system/persistence.h"

enum { STORED = 300, PADDING = 64 * 1024 };

static const char *in_site(site *s, const char *name) {
    return site_format(s, "%s/%s", s->folder, name);
}

static void send_padded(site *s, int64_t first, int64_t last) {
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    for (int64_t i = first; i <= last; i++) assert_ok(publish_sample(supplier, 0, i, PADDING));
    assert_ok(ncs_supplier_close(&supplier));
}

static void start_with_backlog(site *s) {
    fridge_enrol(s, fridge_start(s, PERSISTENT_EVENTS), "logger");
    send_padded(s, 1, STORED);
}

static off_t size_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

/* The command runs only in short turns, so it is caught with some of the store written. */
static process *freeze_backup_midway(site *s) {
    const char *unfinished = in_site(s, "copy/default/store.db.unfinished");
    for (int64_t deadline = now_ms() + PATIENCE_MS; now_ms() < deadline;) {
        process *backup = process_start(s, ARGS("ncs", "backup", in_site(s, "copy")));
        for (process_freeze(backup); !size_of(unfinished) && now_ms() < deadline;
             process_freeze(backup)) {
            if (size_of(in_site(s, "copy/default/store.db"))) break;
            process_thaw(backup);
            usleep(200);
        }
        off_t size = size_of(unfinished);
        if (size && size < (off_t)STORED * PADDING / 2) return backup;
        process_kill(backup);
        site_shell(s, "rm -rf copy");
    }
    FAIL("no backup was caught midway");
}

static void check_copy_holds_the_backlog(site *s) {
    process_kill(s->service);
    s->data = in_site(s, "copy");
    site_restart_service(s);
    assert_contains(process_err(s->service), "gone back in time: it is a backup");
    recorder *seen = fridge_collect(s, "logger");
    assert_samples(seen, 1, STORED);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 1);
    site_restart_service(s);
    assert_int_equal(recorder_losses(fridge_collect(s, "logger"), NCS_LOSS_GAP), 0);
}

static void check_copy_is_refused(site *s) {
    const char *own = s->data;
    s->data = in_site(s, "copy");
    process *service = site_launch_service(s, site_reserve_endpoint(s), NULL);
    s->data = own;
    assert_int_equal(process_wait(service), 1);
    assert_contains(process_err(service), "store.db.unfinished");
}

static void a_backup_is_of_one_moment_whatever_happens_meanwhile(site *s) {
    start_with_backlog(s);
    process *backup = freeze_backup_midway(s);
    assert_refused(s, 1, "already being backed up", "backup", in_site(s, "second"));
    /* Every page is freed and used again, and then the file is cut short. */
    assert_samples(fridge_collect(s, "logger"), 1, STORED);
    send_padded(s, STORED + 1, 2 * STORED);
    assert_samples(fridge_collect(s, "logger"), STORED + 1, 2 * STORED);
    WAIT_UNTIL(size_of(in_site(s, STORE_FILE "-wal")) < 1024 * 1024);
    process_thaw(backup);
    assert_int_equal(process_wait(backup), 0);
    assert_contains(process_out(backup), "backed up service default");
    assert_string_equal(process_err(backup), "");
    WAIT_UNTIL(size_of(in_site(s, STORE_FILE)) < 4 * 1024 * 1024);
    send_padded(s, 1, 3);
    site_restart_service(s);
    assert_samples(fridge_collect(s, "logger"), 1, 3);
    check_copy_holds_the_backlog(s);
}

static void a_killed_command_leaves_no_backup_and_can_be_run_again(site *s) {
    start_with_backlog(s);
    process_kill(freeze_backup_midway(s));
    process_await_err(s->service, "gave up a backup");
    check_copy_is_refused(s);
    run_ncs(s, 0, "backup", in_site(s, "copy"));
    assert_refused(s, 1, "is not empty", "backup", in_site(s, "copy"));
    check_copy_holds_the_backlog(s);
}

static void a_killed_service_leaves_no_backup_and_loses_nothing(site *s) {
    start_with_backlog(s);
    process *backup = freeze_backup_midway(s);
    send_padded(s, STORED + 1, 2 * STORED);
    site_restart_service(s);
    process_thaw(backup);
    assert_int_equal(process_wait(backup), 1);
    assert_contains(process_err(backup), "was not backed up");
    check_copy_is_refused(s);
    recorder *seen = fridge_collect(s, "logger");
    assert_samples(seen, 1, 2 * STORED);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
}

static void a_stalled_command_is_given_up(site *s) {
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--client-timeout", "1s"));
    fridge_enrol(s, site_client(s, NULL), "logger");
    send_padded(s, 1, STORED);
    process *backup = freeze_backup_midway(s);
    process_await_err(s->service, "gave up a backup");
    process_thaw(backup);
    assert_int_equal(process_wait(backup), 1);
    check_copy_is_refused(s);
}

static void a_backup_can_be_copied_over_a_crashed_store(site *s) {
    fridge_enrol(s, fridge_start(s, PERSISTENT_EVENTS), "logger");
    send_padded(s, 1, 5);
    run_ncs(s, 0, "backup", in_site(s, "copy"));
    send_padded(s, 6, 20);
    process_kill(s->service);
    site_shell(s, "cp copy/default/store.db data/default");
    site_restart_service(s);
    recorder *seen = fridge_collect(s, "logger");
    assert_samples(seen, 1, 5);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 1);
}

static void each_service_gets_a_folder(site *s) {
    site_start(s);
    site_start_service(s, ARGS("--name", "second"));
    outcome all = run_ncs(s, 0, "backup", in_site(s, "all"), "--json");
    assert_int_equal(json_array_size(json_lines(s, all.out)), 2);
    run_ncs(s, 0, "backup", in_site(s, "one"), "--service", "second");
    site_shell(s, "ls all/default/store.db all/second/store.db one/second && ! ls one/default");
    assert_refused(s, 1, "not running", "backup", in_site(s, "none"), "--service", "third");
}

static void a_backup_needs_admin_on_every_channel(site *s) {
    GRANT(s, "some", "Admin: [fridge, \"a*\", \"*@LAB\"], Subscribe: \"*\"", "all", "Admin: \"*\"");
    keys_start_site(s);
    assert_refused(s, 1, "needs Admin on every channel", "backup", in_site(s, "copy"),
                   KEY_FLAGS(s, "some"));
    site_shell(s, "test ! -e copy/default");
    run_ncs(s, 0, "backup", in_site(s, "copy"), KEY_FLAGS(s, "all"));
}

static void restart_etcd(site *s, etcd_nodes *etcd, const char *from, const char *to) {
    assert_int_equal(process_stop(s->service), 0);
    etcd_nodes_kill(etcd, 0);
    copy_folder(s, from, to);
    etcd_nodes_revive(etcd, 0);
    etcd_nodes_await(etcd);
    site_restart_service(s);
}

static void restoring_etcd_by_its_own_means_gives_a_gap(site *s) {
    etcd_nodes *etcd =
        etcd_nodes_start(1, ARGS("--heartbeat-interval", "20", "--election-timeout", "200"));
    site_defer(s, STAGE_MEMORY, etcd_nodes_end, etcd);
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--etcd", etcd->urls));

    recorder *seen = recorder_new(s);
    ncs_consumer *live = fridge_resume(site_client(s, NULL), "logger", seen);
    restart_etcd(s, etcd, etcd->folder, "snapshot");
    drain_consumer(live);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
    restart_etcd(s, etcd, "snapshot", etcd->folder);
    drain_consumer(live);
    assert_int_equal(recorder_lines(seen, "gone back in time"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_backup_is_of_one_moment_whatever_happens_meanwhile),
        SITE_TEST(a_killed_command_leaves_no_backup_and_can_be_run_again),
        SITE_TEST(a_killed_service_leaves_no_backup_and_loses_nothing),
        SITE_TEST(a_stalled_command_is_given_up),
        SITE_TEST(a_backup_can_be_copied_over_a_crashed_store),
        SITE_TEST(each_service_gets_a_folder),
        SITE_TEST(a_backup_needs_admin_on_every_channel),
        SITE_TEST(restoring_etcd_by_its_own_means_gives_a_gap),
    };
    return RUN_TESTS(tests);
}
