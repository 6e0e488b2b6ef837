/* With no room on disk, only the suppliers of the backlogged channel wait, and nothing is lost. */
#include "tests/system/backlog.h"
#include "tests/system/cli.h"
#include "tests/system/persistence.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Why this process has no mounts of its own, as an errno; or 0. */
static int mount_refusal;

static bool write_setting(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    if (!file) return false;
    fputs(text, file);
    return fclose(file) == 0;
}

/* So that no mount is seen outside the test, or outlasts it. Only one thread may exist. */
static bool make_mounts_private(void) {
    char user[32], group[32];
    snprintf(user, sizeof user, "0 %u 1", geteuid());
    snprintf(group, sizeof group, "0 %u 1", getegid());
    if (unshare(CLONE_NEWNS) != 0 &&
        (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 ||
         !write_setting("/proc/self/setgroups", "deny") ||
         !write_setting("/proc/self/uid_map", user) || !write_setting("/proc/self/gid_map", group)))
        return false;
    return mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static bool unmount(void *path) {
    return umount2(path, MNT_DETACH) == 0;
}

static void mount_small_disk(site *s) {
    require(mkdir(s->data, 0700) == 0 || errno == EEXIST);
    int refusal = mount_refusal;
    if (!refusal && mount("tmpfs", s->data, "tmpfs", 0, "size=48m") != 0) refusal = errno;
    if (refusal) {
        print_message("cannot mount a tmpfs here: %s\n", strerror(refusal));
        skip();
    }
    site_defer(s, STAGE_PROCESSES, unmount, site_format(s, "%s", s->data));
}

static void check_waits_and_resumes(site *s, const char *cause) {
    enum { OTHERS = SAMPLES_IN(16) };
    laggard slow = backlog_stall(s, NULL);
    ncs_supplier *supplier = NULL;
    int64_t last = backlog_fill(s, cause, SAMPLES_IN(52), &supplier);
    assert_contains(ncs_last_error(), "\"laggard\"");
    assert_contains(ncs_last_error(), "\"mount\"");
    assert_true(last > SAMPLES_IN(12));

    recorder *seen = recorder_new(s);
    ncs_consumer *other = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    backlog_send(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, OTHERS);
    drain_consumer(other);
    assert_samples(seen, 1, OTHERS);
    assert_fails(ncs_flush(supplier, 50), NCS_FULL, "\"laggard\"");
    assert_contains(report_text(site_supplier_info(s, "mount", "encoder"), "waiting"), cause);

    recorder_release(slow.seen);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    backlog_catch_up(slow);
    backlog_send(open_supplier(site_client(s, NULL), "mount", NULL, NULL), last + 1, last + OTHERS);
    backlog_catch_up(slow);
    assert_samples(slow.seen, 1, last + OTHERS);
    assert_int_equal(recorder_lines(slow.seen, ""), 0);
    assert_true(
        json_is_null(json_object_get(site_supplier_info(s, "mount", "encoder"), "waiting")));
}

static void a_spent_disk_budget_holds_back_one_channel(site *s, const char *reliability) {
    backlog_start(s, reliability, "", ARGS("--memory", "8M", "--disk", "24M"));
    check_waits_and_resumes(s, "--disk");
}
ON_BOTH_KINDS(a_spent_disk_budget_holds_back_one_channel)

static void another_persistent_channel_goes_on(site *s, const char *reliability) {
    site_configure(s, "fridge", PERSISTENT_YAML);
    a_spent_disk_budget_holds_back_one_channel(s, reliability);
}
ON_BOTH_KINDS(another_persistent_channel_goes_on)

static void a_full_file_system_holds_back_one_channel(site *s, const char *reliability) {
    mount_small_disk(s);
    backlog_start(s, reliability, "", ARGS("--memory", "8M"));
    check_waits_and_resumes(s, "the disk is full");
}
ON_BOTH_KINDS(a_full_file_system_holds_back_one_channel)

static void a_kick_makes_room_on_a_full_file_system(site *s, const char *reliability) {
    mount_small_disk(s);
    backlog_start(s, reliability, "", ARGS("--memory", "8M"));
    backlog_stall(s, NULL);
    ncs_supplier *supplier = NULL;
    int64_t last = backlog_fill(s, "the disk is full", SAMPLES_IN(52), &supplier);
    assert_ok(ncs_admin_kick(site_client(s, NULL), "mount", "laggard"));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    assert_int_equal(report_integer(site_info(s, "mount"), "accepted"), last);
    WAIT_UNTIL(backlog_disk_bytes(s) < 8 * MEBIBYTE);
}
ON_BOTH_KINDS(a_kick_makes_room_on_a_full_file_system)

static int64_t free_bytes(const site *s) {
    struct statvfs disk;
    require(statvfs(s->data, &disk) == 0);
    return (int64_t)(disk.f_bavail * disk.f_frsize);
}

/* Something else takes every block that is free. */
static void fill_file_system(site *s) {
    site_shell(s, "! cat /dev/zero >> data/filler 2> /dev/null");
}

/* Much of the backlog is only in the log when the disk fills. */
static void store_backlog_and_fill(site *s, int64_t count) {
    mount_small_disk(s);
    fridge_enrol(s, fridge_start(s, PERSISTENT_EVENTS), "logger");
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    for (int64_t i = 1; i <= count; i++) assert_ok(publish_sample(supplier, 0, i, 64 * 1024));
    assert_ok(ncs_supplier_close(&supplier));
    fill_file_system(s);
}

static void a_service_starts_and_delivers_on_a_full_file_system(site *s) {
    enum { COUNT = 200 };
    store_backlog_and_fill(s, COUNT);
    for (int round = 0; round < 4; round++) {
        if (round % 2) assert_int_equal(process_stop(s->service), 0);
        process_kill(s->service);
        fill_file_system(s);
        site_restart_service(s);
        /* Each of these takes a write, and together they need more log than the reserve holds. */
        ncs_client *client = site_client(s, NULL);
        for (int i = 0; i < 30; i++) {
            fridge_enrol(s, client, "visitor");
            assert_ok(ncs_admin_kick(client, "fridge", "visitor"));
        }
    }
    recorder *seen = fridge_collect(s, "logger");
    assert_samples(seen, 1, COUNT);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
    WAIT_UNTIL(free_bytes(s) > 8 * MEBIBYTE);
}

static void a_purge_makes_room_on_a_file_system_that_something_else_filled(site *s) {
    store_backlog_and_fill(s, 200);
    assert_ok(ncs_admin_purge(site_client(s, NULL), "fridge", NULL));
    WAIT_UNTIL(free_bytes(s) > 8 * MEBIBYTE);
}

static ncs_consumer *hold_best_effort_backlog(site *s, recorder *seen, int64_t count) {
    mount_small_disk(s);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--memory", "1M"));
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", "gui", seen);
    assert_ok(ncs_consumer_suspend(consumer));
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    for (int64_t i = 1; i <= count; i++) assert_ok(publish_sample(supplier, 0, i, 64 * 1024));
    assert_ok(ncs_supplier_close(&supplier));
    return consumer;
}

static void a_stop_on_a_full_file_system_keeps_what_is_on_disk_already(site *s) {
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = hold_best_effort_backlog(s, seen, 200);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(process_stop(s->service), 0);
        site_restart_service(s);
        fill_file_system(s);
    }
    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    assert_samples(seen, 1, 200);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
    WAIT_UNTIL(free_bytes(s) > 8 * MEBIBYTE);
}

static void a_service_restarts_while_something_takes_every_free_block(site *s) {
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = hold_best_effort_backlog(s, seen, 200);
    for (int round = 0; round < 3; round++) {
        fill_file_system(s);
        assert_int_equal(process_stop(s->service), 0);
        fill_file_system(s);
        site_restart_service(s);
    }
    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    if (!recorder_losses(seen, NCS_LOSS_GAP)) assert_samples(seen, 1, 200);
}

static void a_backup_that_fills_its_disk_fails_and_gives_the_space_back(site *s) {
    store_backlog_and_fill(s, 100);
    site_shell(s, "truncate -s -1M data/filler");
    assert_refused(s, 1, "No space left on device", "backup", site_format(s, "%s/copy", s->data));
    site_shell(s, "test ! -e data/copy/default/store.db");
    site_shell(s, "test ! -s data/copy/default/store.db.unfinished");
}

int main(void) {
    mount_refusal = make_mounts_private() ? 0 : errno;
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(a_spent_disk_budget_holds_back_one_channel),
        BOTH_TESTS(another_persistent_channel_goes_on),
        BOTH_TESTS(a_full_file_system_holds_back_one_channel),
        BOTH_TESTS(a_kick_makes_room_on_a_full_file_system),
        SITE_TEST(a_service_starts_and_delivers_on_a_full_file_system),
        SITE_TEST(a_purge_makes_room_on_a_file_system_that_something_else_filled),
        SITE_TEST(a_stop_on_a_full_file_system_keeps_what_is_on_disk_already),
        SITE_TEST(a_service_restarts_while_something_takes_every_free_block),
        SITE_TEST(a_backup_that_fills_its_disk_fails_and_gives_the_space_back),
    };
    return RUN_TESTS(tests);
}
