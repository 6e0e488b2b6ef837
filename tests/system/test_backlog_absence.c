/* What is kept for a consumer that has yet to return after a restart may outgrow the memory. */
#include "tests/system/backlog.h"
#include "tests/system/peer.h"

#include <stdlib.h>
#include <string.h>

static void events_held_on_disk_reach_a_returning_consumer(site *s, const char *reliability) {
    enum { EVENTS = SAMPLES_IN(32) };
    backlog_start(s, reliability, "", ARGS("--memory", "4M", "--grace", "2min"));
    peer *absent = peer_start(s, "absent", "mount");
    peer_do(absent, "consume");
    process_freeze(absent->process);
    site_restart_service(s);
    backlog_send(open_supplier(site_client(s, NULL), "mount", NULL, NULL), 1, EVENTS);
    assert_true(backlog_disk_bytes(s) > 24 * MEBIBYTE);

    process_thaw(absent->process);
    WAIT_UNTIL(peer_printed(absent, "sample ") >= EVENTS);
    peer_do(absent, "drain");
    int64_t last = 0;
    for (const char *at = process_out(absent->process); (at = strstr(at, "sample ")); at++)
        assert_int_equal(strtoll(at + strlen("sample "), NULL, 10), ++last);
    assert_int_equal(last, EVENTS);
    assert_int_equal(peer_printed(absent, "gap"), !strcmp(reliability, BEST_EFFORT_YAML));
    peer_finish(absent);
}
ON_BOTH_KINDS(events_held_on_disk_reach_a_returning_consumer)

static void events_that_expire_on_disk_meanwhile_are_counted(site *s, const char *reliability) {
    enum { EVENTS = SAMPLES_IN(4) };
    backlog_start(s, reliability, "Timeout: 1ms\n", ARGS("--memory", "2M", "--grace", "2min"));
    peer *absent = peer_start(s, "absent", "mount");
    peer_do(absent, "consume");
    process_freeze(absent->process);
    site_restart_service(s);
    backlog_send(open_supplier(site_client(s, NULL), "mount", NULL, NULL), 1, EVENTS);

    process_thaw(absent->process);
    peer_do(absent, "drain");
    json_t *info = site_consumer_info(s, "mount", "absent");
    assert_int_equal(report_integer(info, "discarded") + report_integer(info, "delivered"), EVENTS);
    peer_finish(absent);
}
ON_BOTH_KINDS(events_that_expire_on_disk_meanwhile_are_counted)

static void the_space_is_given_back_when_nobody_returns(site *s, const char *reliability) {
    backlog_start(s, reliability, "", ARGS("--memory", "2M", "--grace", "5s"));
    peer *absent = peer_start(s, "absent", "mount");
    peer_do(absent, "consume");
    process_freeze(absent->process);
    site_restart_service(s);
    process_kill(absent->process);
    backlog_send(open_supplier(site_client(s, NULL), "mount", NULL, NULL), 1, SAMPLES_IN(12));
    assert_true(backlog_disk_bytes(s) > 6 * MEBIBYTE);
    WAIT_UNTIL(backlog_disk_bytes(s) < 4 * MEBIBYTE);
}
ON_BOTH_KINDS(the_space_is_given_back_when_nobody_returns)

int main(int argc, char **argv) {
    if (argc > 1) return peer_main(argv);
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(events_held_on_disk_reach_a_returning_consumer),
        BOTH_TESTS(events_that_expire_on_disk_meanwhile_are_counted),
        BOTH_TESTS(the_space_is_given_back_when_nobody_returns),
    };
    return RUN_TESTS(tests);
}
