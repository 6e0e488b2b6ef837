/* The disk space of a backlog goes back to the file system, however the backlog ends. */
#include "tests/system/backlog.h"

#define NEARLY_EMPTY (8 * MEBIBYTE)

enum { EVENTS = SAMPLES_IN(40) };

static laggard pile_up(site *s, const char *reliability) {
    backlog_start(s, reliability, "", ARGS("--memory", "4M"));
    laggard slow = backlog_stall(s, NULL);
    backlog_send(open_supplier(site_client(s, NULL), "mount", NULL, NULL), 1, EVENTS);
    assert_true(backlog_disk_bytes(s) > 32 * MEBIBYTE);
    return slow;
}

static void draining_gives_space_back(site *s, const char *reliability) {
    laggard slow = pile_up(s, reliability);
    backlog_catch_up(slow);
    assert_samples(slow.seen, 1, EVENTS);
    WAIT_UNTIL(backlog_disk_bytes(s) < NEARLY_EMPTY);
    WAIT_UNTIL(report_integer(site_info(s, "mount"), "memory") == 0);
}
ON_BOTH_KINDS(draining_gives_space_back)

static void purging_gives_space_back(site *s, const char *reliability) {
    laggard slow = pile_up(s, reliability);
    uint64_t purged = 0;
    assert_ok(ncs_admin_purge(site_client(s, NULL), "mount", &purged));
    assert_int_equal(purged, EVENTS);
    WAIT_UNTIL(backlog_disk_bytes(s) < NEARLY_EMPTY);
    backlog_catch_up(slow);
    assert_samples(slow.seen, 1, 1);
    assert_int_equal(recorder_lost(slow.seen, NCS_LOSS_PURGED), EVENTS - 1);
}
ON_BOTH_KINDS(purging_gives_space_back)

static void kicking_gives_space_back(site *s, const char *reliability) {
    pile_up(s, reliability);
    assert_ok(ncs_admin_kick(site_client(s, NULL), "mount", "laggard"));
    WAIT_UNTIL(backlog_disk_bytes(s) < NEARLY_EMPTY);
    assert_int_equal(report_integer(site_info(s, "mount"), "pending"), 0);
}
ON_BOTH_KINDS(kicking_gives_space_back)

static void destroying_gives_space_back(site *s, const char *reliability) {
    pile_up(s, reliability);
    assert_ok(ncs_admin_destroy(site_client(s, NULL), "mount"));
    WAIT_UNTIL(backlog_disk_bytes(s) < NEARLY_EMPTY);
}
ON_BOTH_KINDS(destroying_gives_space_back)

/* A leak of a tenth of each backlog would pass either margin. */
static void use_levels_off_over_ten_backlogs(site *s, const char *reliability) {
    enum { ROUNDS = 10, SETTLING_ROUNDS = 3 };
    backlog_start(s, reliability, "", ARGS("--memory", "4M"));
    laggard slow = backlog_stall(s, NULL);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "mount", NULL, NULL);
    int64_t memory = 0;
    for (int64_t round = 1; round <= ROUNDS; round++) {
        recorder_hold(slow.seen);
        backlog_send(supplier, (round - 1) * EVENTS + 1, round * EVENTS);
        assert_true(backlog_disk_bytes(s) > 32 * MEBIBYTE);
        backlog_catch_up(slow);
        WAIT_UNTIL(backlog_disk_bytes(s) < NEARLY_EMPTY);
        if (round == SETTLING_ROUNDS) memory = backlog_memory_bytes(s, "VmHWM");
    }
    backlog_check_memory(s, "VmHWM", memory + 12 * MEBIBYTE);
    assert_samples(slow.seen, 1, (int64_t)ROUNDS * EVENTS);
}
ON_BOTH_KINDS(use_levels_off_over_ten_backlogs)

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(draining_gives_space_back),        BOTH_TESTS(purging_gives_space_back),
        BOTH_TESTS(kicking_gives_space_back),         BOTH_TESTS(destroying_gives_space_back),
        BOTH_TESTS(use_levels_off_over_ten_backlogs),
    };
    return RUN_TESTS(tests);
}
