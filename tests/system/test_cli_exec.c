/* ncs sub --exec: what the command is given, and what becomes of its event. */
#include "tests/system/cli.h"

#define DURABLE "--durable=job"
#define WORKER "--group=job"

/* The durable consumer or the group "job" is away, and is owed the samples from 1 to `last`. The
 * group gives each one try, so a try that is wrongly counted leaves a dead letter. */
static ncs_supplier *owe_samples(site *s, const char *role, int64_t last) {
    site_configure(s, "c",
                   site_format(s, "EventReliability: Persistent\n%s",
                               strcmp(role, WORKER) ? "" : "Groups: {job: {MaxDeliveries: 1}}\n"));
    site_start(s);
    assert_int_equal(process_stop(start_sub(s, "c", role)), 0);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    send_samples(supplier, 1, last);
    return supplier;
}

static json_t *job_info(site *s) {
    json_t *group = report_find(json_object_get(site_info(s, "c"), "groups"), "name", "job");
    return group ? group : site_consumer_info(s, "c", "job");
}

static int64_t figure(site *s, const char *key) {
    return report_integer(job_info(s), key);
}

/* Takes the next event, which must be the first sample on its first try. */
static json_t *take_first(site *s, const char *role) {
    assert_int_equal(figure(s, "dead"), 0);
    json_t *event = json_array_get(
        json_lines(s, run_ncs(s, 0, "sub", "c", role, "--count=1", "--json").out), 0);
    assert_int_equal(report_integer(event, "count"), 1);
    assert_int_equal(report_integer(event, "deliveries"), 1);
    return event;
}

static void the_command_reads_what_json_prints_and_count_is_exact(site *s) {
    ncs_supplier *supplier = owe_samples(s, DURABLE, 0);
    process *printer = start_sub(s, "c", "--count=3", "--json");
    send_samples(supplier, 1, 5);
    assert_int_equal(process_wait(printer), 0);
    outcome ran = run_ncs(s, 0, "sub", "c", DURABLE, "--count=3", "--exec=cat");
    assert_string_equal(ran.out, process_out(printer));
    assert_string_equal(ran.err, "ready\n");
    assert_int_equal(figure(s, "pending"), 2);
    assert_string_equal(run_ncs(s, 0, "sub", "c", DURABLE, "--count=2", "--exec=:").out, "");
    assert_refused(s, 1, "got 0 of 1", "sub", "c", DURABLE, "--count=1", "--idle=50ms", "--exec=:");
}

static void a_failure_is_tried_again_before_later_events(site *s) {
    owe_samples(s, DURABLE, 2);
    const char *command = "e=$(cat); echo \"$e\"; case $e in"
                          " *'\"count\":2,'*) ;; *'\"deliveries\":1,'*) exit 3;;"
                          " *'\"deliveries\":2,'*) kill -9 $$;; esac";
    outcome ran = run_ncs(s, 0, "sub", "c", DURABLE, "--count=2", "--exec", command);
    json_t *tries = json_lines(s, ran.out);
    assert_int_equal(json_array_size(tries), 4);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(report_integer(json_array_get(tries, i), "count"), i < 3 ? 1 : 2);
        assert_int_equal(report_integer(json_array_get(tries, i), "deliveries"), i < 3 ? i + 1 : 1);
    }
    assert_contains(ran.err, "try 1 of probe.Sample #1 failed: the command exited with status 3\n");
    assert_contains(ran.err, "try 2 of probe.Sample #1 failed: the command was killed by signal 9");
    assert_int_equal(figure(s, "delivered"), 2);
}

static void the_last_try_leaves_a_dead_letter(site *s) {
    owe_samples(s, DURABLE, 2);
    run_ncs(s, 0, "sub", "c", DURABLE, "--count=1", "--max-deliveries=2", "--exec",
            "grep -q '\"count\":2,'");
    json_t *letters = json_lines(s, run_ncs(s, 0, "dead", "c", "--json").out);
    assert_int_equal(json_array_size(letters), 1);
    assert_int_equal(report_integer(json_array_get(letters, 0), "deliveries"), 2);
    assert_contains(report_text(json_array_get(letters, 0), "reason"), "status 1");
}

static void a_plain_consumer_goes_on_and_counts_the_failure(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--as=job", "--exec", "grep -q '\"count\":2,'");
    send_samples(open_supplier(site_client(s, NULL), "c", NULL, NULL), 1, 2);
    WAIT_UNTIL(figure(s, "delivered") == 1);
    assert_int_equal(report_integer(json_object_get(job_info(s), "discards"), "failed"), 1);
    assert_contains(squeezed(s, run_ncs(s, 0, "info", "c").out),
                    "RESTART FAILED\n 1 job 0 0 0 0 0 0 1\n");
    assert_int_equal(process_stop(sub), 0);
}

static void check_unrunnable_commands(site *s, const char *role) {
    owe_samples(s, role, 2);
    assert_refused(s, 1, "cannot run \"./no-such-program\": sh gave status 127", "sub", "c", role,
                   "--exec=./no-such-program");
    assert_refused(s, 1, "status 126, for a command that is not executable", "sub", "c", role,
                   "--exec", site_write(s, "text", ""));
    assert_int_equal(figure(s, "pending"), 2);
    assert_false(report_flag(take_first(s, role), "redelivered"));
}

static void a_command_that_cannot_be_run_costs_a_durable_consumer_no_try(site *s) {
    check_unrunnable_commands(s, DURABLE);
}

static void a_command_that_cannot_be_run_costs_a_job_no_try(site *s) {
    check_unrunnable_commands(s, WORKER);
}

static void a_large_event_need_not_be_read(site *s) {
    ncs_supplier *supplier = owe_samples(s, DURABLE, 0);
    for (int i = 1; i <= 3; i++) assert_ok(publish_sample(supplier, 0, i, (size_t)1024 * 1024));
    run_ncs(s, 0, "sub", "c", DURABLE, "--count=1", "--exec=true");
    run_ncs(s, 0, "sub", "c", DURABLE, "--count=1",
            "--exec=exec <&-; head -c 200000 /dev/zero >&2");
    json_t *events =
        json_lines(s, run_ncs(s, 0, "sub", "c", DURABLE, "--count=1", "--exec=cat").out);
    assert_int_equal(report_integer(json_array_get(events, 0), "count"), 3);
}

static void the_command_inherits_nothing_of_ours_or_of_the_event(site *s) {
    owe_samples(s, DURABLE, 0);
    run_ncs(s, 0, "pub", "c", "Alarm", "{\"text\": \"$(marker)\"}", PROBE_PROTO, "--name=marker",
            "--data=marker=1", "--as=marker");
    outcome ran = process_run(
        s, NULL,
        ARGS("env", "--ignore-signal=HUP,CHLD", "--block-signal=USR1,CHLD", built_program(s, "ncs"),
             "sub", "c", DURABLE, "--count=1", "--exec",
             "echo \"$0\" \"$@\"; env; ls -l /proc/$$/fd; exec grep ^Sig /proc/self/status"));
    assert_int_equal(ran.status, 0);
    assert_null(strstr(ran.out, "marker"));
    assert_null(strstr(ran.out, "socket:"));
    assert_null(strstr(ran.out, "anon_inode:"));
    assert_contains(ran.out, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}

/* The command prints "began PID" once it can be signalled. */
static process *interrupt(site *s, const char *role, const char *command, int signal_number) {
    process *sub = start_sub(s, "c", role, "--exec", command);
    process_await_out(sub, "began ");
    process_signal(sub, signal_number);
    assert_int_equal(process_wait(sub), 0);
    return sub;
}

static bool has_ended(site *s, const char *announcement) {
    const char *pid = announcement + strlen("began ");
    const char *path = site_format(s, "/proc/%.*s/stat", (int)strcspn(pid, "\n"), pid);
    outcome state = process_run(s, NULL, ARGS("cat", path));
    return state.status || strstr(state.out, ") Z ");
}

static void a_signal_stops_the_whole_command_and_leaves_the_event_owed(site *s) {
    owe_samples(s, DURABLE, 2);
    const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < 2; i++) {
        process *sub =
            interrupt(s, DURABLE, "sh -c 'echo began $$; exec sleep 60' | cat", signals[i]);
        WAIT_UNTIL(has_ended(s, process_out(sub)));
        assert_null(strstr(process_err(sub), "failed"));
        assert_int_equal(figure(s, "pending"), 2);
    }
    assert_true(report_flag(take_first(s, DURABLE), "redelivered"));
}

static void a_command_that_finishes_at_the_signal_has_handled_its_event(site *s) {
    owe_samples(s, WORKER, 2);
    interrupt(s, WORKER, "trap 'exit 0' TERM; echo began $$; while :; do sleep 1; done", SIGTERM);
    assert_int_equal(figure(s, "events"), 1);
    assert_int_equal(figure(s, "pending"), 1);
}

static void a_command_that_ignores_the_signal_is_killed(site *s) {
    owe_samples(s, DURABLE, 1);
    process *sub = interrupt(s, DURABLE, "trap '' TERM; echo began $$; sleep 60", SIGTERM);
    assert_contains(process_err(sub), "is killed");
    take_first(s, DURABLE);
}

static void a_closed_pipe_ends_it_and_fails_no_event(site *s) {
    owe_samples(s, DURABLE, 3);
    const char *script = "{ \"$0\" sub c " DURABLE " --max-deliveries 1 --exec yes;"
                         " echo \"status $?\" >&2; } | head -1";
    outcome ran = process_run(s, NULL, ARGS("sh", "-c", script, built_program(s, "ncs")));
    assert_string_equal(ran.err, "ready\nstatus 0\n");
    take_first(s, DURABLE);
}

static void it_rides_out_a_restart_while_the_command_runs(site *s) {
    owe_samples(s, DURABLE, 2);
    const char *gate = site_format(s, "%s/gate", s->folder);
    process *sub = start_sub(s, "c", DURABLE, "--exec",
                             site_format(s, "cat; until [ -e %s ]; do sleep 0.05; done", gate));
    process_await_out(sub, "\"count\":1,");
    site_restart_service(s);
    site_write(s, "gate", "");
    process_await_out(sub, "\"count\":2,");
    WAIT_UNTIL(figure(s, "pending") == 0);
    assert_int_equal(process_stop(sub), 0);
    assert_int_equal(json_array_size(json_lines(s, process_out(sub))), 2);
}

static void it_ends_with_the_run_or_at_a_kick(site *s) {
    owe_samples(s, WORKER, 3);
    process *worker = start_sub(s, "c", WORKER, "--exec=cat");
    process *plain = start_sub(s, "c", "--as=plain", "--exec=cat");
    run_ncs(s, 0, "run", "terminate", "c");
    assert_int_equal(json_array_size(printed_events(s, worker)), 3);
    run_ncs(s, 0, "kick", "c", "plain");
    assert_int_equal(process_wait(plain), 1);
    assert_contains(process_err(plain), "was kicked");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_command_reads_what_json_prints_and_count_is_exact),
        SITE_TEST(a_failure_is_tried_again_before_later_events),
        SITE_TEST(the_last_try_leaves_a_dead_letter),
        SITE_TEST(a_plain_consumer_goes_on_and_counts_the_failure),
        SITE_TEST(a_command_that_cannot_be_run_costs_a_durable_consumer_no_try),
        SITE_TEST(a_command_that_cannot_be_run_costs_a_job_no_try),
        SITE_TEST(a_large_event_need_not_be_read),
        SITE_TEST(the_command_inherits_nothing_of_ours_or_of_the_event),
        SITE_TEST(a_signal_stops_the_whole_command_and_leaves_the_event_owed),
        SITE_TEST(a_command_that_finishes_at_the_signal_has_handled_its_event),
        SITE_TEST(a_command_that_ignores_the_signal_is_killed),
        SITE_TEST(a_closed_pipe_ends_it_and_fails_no_event),
        SITE_TEST(it_rides_out_a_restart_while_the_command_runs),
        SITE_TEST(it_ends_with_the_run_or_at_a_kick),
    };
    return RUN_TESTS(tests);
}
