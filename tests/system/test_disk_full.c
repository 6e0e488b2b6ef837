/* With no room on disk, only the suppliers of the backlogged channel wait, and nothing is lost. */
#include "tests/system/backlog.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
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

int main(void) {
    mount_refusal = make_mounts_private() ? 0 : errno;
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(a_spent_disk_budget_holds_back_one_channel),
        BOTH_TESTS(another_persistent_channel_goes_on),
        BOTH_TESTS(a_full_file_system_holds_back_one_channel),
        BOTH_TESTS(a_kick_makes_room_on_a_full_file_system),
    };
    return RUN_TESTS(tests);
}
