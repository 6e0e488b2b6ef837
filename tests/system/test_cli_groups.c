/* Groups from the command line: ncs sub --group, ncs run and ncs info; and the example. */
#include <stdlib.h>

#include "tests/system/cli.h"

#define start_worker(s, ...) start_sub(s, "c", "--group=g", "--json", __VA_ARGS__)

/* The strict group "g" has no worker, and holds the samples from 1 to `last`. */
static ncs_supplier *hold_jobs(site *s, int64_t last) {
    site_configure(s, "c", "Groups:\n  g:\n    Lax: false\n");
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    send_samples(supplier, 1, last);
    return supplier;
}

static json_t *group_info(site *s) {
    return report_find(json_object_get(site_info(s, "c"), "groups"), "name", "g");
}

static int64_t group_figure(site *s, const char *key) {
    return report_integer(group_info(s), key);
}

static json_t *worker_of(const json_t *group, const char *name) {
    return report_find(json_object_get(group, "workers"), "name", name);
}

static json_t *only_line(site *s, outcome result) {
    json_t *lines = json_lines(s, result.out);
    assert_int_equal(json_array_size(lines), 1);
    return json_array_get(lines, 0);
}

static void workers_share_the_jobs_and_terminate_counts_them(site *s) {
    enum { JOBS = 200 };
    site_start(s);
    const char *const names[] = {"left", "right"};
    process *workers[] = {start_worker(s, "--as=left"), start_worker(s, "--as=right")};
    process *plain = start_sub(s, "c", "--count=200", "--json");
    send_samples(open_supplier(site_client(s, NULL), "c", NULL, NULL), 1, JOBS);

    json_t *result = only_line(s, run_ncs(s, 0, "run", "terminate", "c", "--json"));
    assert_true(report_flag(result, "terminated"));
    json_t *group = report_find(json_object_get(result, "groups"), "name", "g");
    int times_done[JOBS + 1] = {0};
    for (size_t i = 0; i < 2; i++) {
        json_t *jobs = printed_events(s, workers[i]);
        assert_true(json_array_size(jobs) > 0);
        assert_int_equal(report_integer(worker_of(group, names[i]), "events"),
                         json_array_size(jobs));
        for (size_t j = 0; j < json_array_size(jobs); j++) {
            int64_t number = report_integer(json_array_get(jobs, j), "count");
            require(number >= 1 && number <= JOBS);
            times_done[number]++;
        }
    }
    for (int number = 1; number <= JOBS; number++) assert_int_equal(times_done[number], 1);
    assert_int_equal(json_array_size(printed_events(s, plain)), JOBS);
}

static void a_worker_reports_the_run_and_a_stop_dismisses(site *s) {
    ncs_supplier *supplier = hold_jobs(s, 2);
    process *worker = start_worker(s, "--count=100");
    assert_string_equal(run_ncs(s, 0, "run", "stop", "c").out, "stopped the run on c\n");
    assert_json(s, only_line(s, run_ncs(s, 0, "run", "stop", "c", "--json")),
                "{\"channel\": \"c\", \"stopped\": true}");
    send_samples(supplier, 3, 5);
    assert_int_equal(group_figure(s, "dismissed"), 3);
    assert_json(s, only_line(s, run_ncs(s, 0, "run", "start", "c", "--json")),
                "{\"channel\": \"c\", \"started\": true}");
    send_samples(supplier, 6, 6);

    const char *text = squeezed(s, run_ncs(s, 0, "run", "terminate", "c").out);
    assert_contains(text, "terminated the run on c\n\nID WORKER GROUP HOST PID EVENTS\n");
    assert_contains(text, site_format(s, " %d 3\n", (int)process_pid(worker)));
    assert_int_equal(report_integer(json_array_get(printed_events(s, worker), 2), "count"), 6);
    assert_contains(process_err(worker), "ncs sub: run stopped on channel \"c\"\n"
                                         "ncs sub: run started on channel \"c\"\n"
                                         "ncs sub: run terminated on channel \"c\"\n");
}

static void a_stop_that_outlasts_wait_fails_and_still_arrives(site *s) {
    hold_jobs(s, 3);
    assert_refused(s, 1, "3 earlier events to finish, and no worker", "run", "stop", "c",
                   "--wait=50ms");
    assert_refused(s, 1, "3 earlier events", "run", "terminate", "c", "--wait=50ms");
    process *worker = start_worker(s, "--as=late");
    process_await_err(worker, "run stopped");
    assert_int_equal(process_stop(worker), 0);
    assert_int_equal(json_array_size(json_lines(s, process_out(worker))), 3);
    assert_contains(run_ncs(s, 0, "run", "terminate", "c").out, "No workers.");
}

static void count_takes_exactly_that_many_at_any_capacity(site *s) {
    hold_jobs(s, 600);
    const struct { int count, capacity; } runs[] = {{1, 1}, {7, 1}, {2, 50}, {300, 500}, {290, 3}};
    int done = 0;
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++) {
        json_t *jobs =
            printed_events(s, start_worker(s, site_format(s, "--count=%d", runs[i].count),
                                           site_format(s, "--prefetch=%d", runs[i].capacity)));
        assert_int_equal(json_array_size(jobs), runs[i].count);
        for (size_t j = 0; j < json_array_size(jobs); j++) {
            assert_int_equal(report_integer(json_array_get(jobs, j), "count"), ++done);
            assert_false(report_flag(json_array_get(jobs, j), "redelivered"));
        }
        assert_int_equal(group_figure(s, "pending"), 600 - done);
    }
}

static void assert_first_job_comes_again(site *s) {
    WAIT_UNTIL(report_length(group_info(s), "workers") == 0);
    assert_int_equal(group_figure(s, "events"), 0);
    json_t *job = json_array_get(printed_events(s, start_worker(s, "--count=1")), 0);
    assert_int_equal(report_integer(job, "count"), 1);
    assert_true(report_flag(job, "redelivered"));
}

static void a_job_that_a_full_disk_refused_goes_to_another(site *s) {
    hold_jobs(s, 3);
    outcome result = process_run(
        s, NULL, ARGS("sh", "-c", "\"$0\" sub c --group g >/dev/full", built_program(s, "ncs")));
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "cannot write to standard output");
    assert_first_job_comes_again(s);
}

/* The reader leaves while a write of more than the pipe holds is under way. */
static void a_job_that_a_closed_pipe_refused_goes_to_another(site *s) {
    ncs_supplier *supplier = hold_jobs(s, 0);
    process *shell = once_ready(process_start(
        s, ARGS("sh", "-c", "{ \"$0\" sub c --group g; echo \"status $?\" >&2; } | head -c1",
                built_program(s, "ncs"))));
    assert_ok(publish_sample(supplier, 0, 1, (size_t)1024 * 1024));
    assert_int_equal(process_wait(shell), 0);
    assert_string_equal(process_err(shell), "ready\nstatus 0\n");
    assert_first_job_comes_again(s);
}

static void info_shows_groups_and_workers(site *s) {
    ncs_supplier *supplier = hold_jobs(s, 0);
    process *worker = start_worker(s, "--as=%s né", "--prefetch=4", "--filter=$number > 1");
    send_samples(supplier, 1, 3);
    run_ncs(s, 0, "run", "stop", "c");
    send_samples(supplier, 4, 8);
    run_ncs(s, 0, "suspend", "c", "%s né");

    const char *text = squeezed(s, run_ncs(s, 0, "info", "c").out);
    assert_contains(text, "No consumers.");
    assert_contains(text, "GROUP WORKERS READY EVENTS PENDING AGE DISCARDED RATE MEAN SIZE STATE "
                          "TYPES\n 1 g 1 0 2 0 0s 5 ");
    assert_contains(text, " B strict, stopped *\n");
    assert_contains(text, " %s né g ");
    assert_contains(text,
                    site_format(s, " %d %s 4 2 0 ", (int)process_pid(worker), site_transport(s)));
    assert_contains(text, " B 0 suspended\n");
    assert_contains(text, "DAMAGED LAPSED KICKED RESTART\ng 5 0 0 0 0 0 0 0 0 0\n");
    assert_contains(text, "\ng * $number > 1 0 -\n");
    assert_int_equal(process_stop(worker), 0);
}

static void mistakes_are_refused_with_the_reason(site *s) {
    assert_refused(s, 2, "group name", "sub", "c", "--group", "two words");
    assert_refused(s, 2, "does not go with --durable", "sub", "c", "--group=g", "--durable=d");
    assert_refused(s, 2, "does not go with --from", "sub", "c", "--group=g", "--from=start");
    assert_refused(s, 2, "run terminate", "run");
    assert_refused(s, 2, "did you mean \"run stop\"?", "run", "stpo", "c");
    assert_refused(s, 2, "CHANNEL is missing", "run", "start");
    assert_refused(s, 2, "needs a unit", "run", "stop", "c", "--wait=5");
    site_start(s);
    assert_refused(s, 1, "\"c\"", "run", "stop", "c");
    run_ncs(s, 0, "pub", "c", "T", "{}");
    assert_refused(s, 1, "has no group", "run", "terminate", "c");
    assert_null(strstr(run_ncs(s, 0, "info", "c").out, "GROUP"));
}

static void the_example_does_every_job_each_time_it_runs(site *s) {
    site_start(s);
    for (int round = 0; round < 2; round++) {
        outcome ran =
            process_run(s, NULL, ARGS("sh", "-c", "exec \"${NCS_BUILD:-build}/examples/workers\""));
        assert_int_equal(ran.status, 0);
        long total = 0;
        for (int worker = 1; worker <= 3; worker++) {
            const char *start = site_format(s, "worker %d did ", worker);
            const char *line = strstr(ran.out, start);
            require(line);
            long jobs = strtol(line + strlen(start), NULL, 10);
            assert_true(jobs > 0);
            total += jobs;
        }
        assert_int_equal(total, 100);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(workers_share_the_jobs_and_terminate_counts_them),
        SITE_TEST(a_worker_reports_the_run_and_a_stop_dismisses),
        SITE_TEST(a_stop_that_outlasts_wait_fails_and_still_arrives),
        SITE_TEST(count_takes_exactly_that_many_at_any_capacity),
        SITE_TEST(a_job_that_a_full_disk_refused_goes_to_another),
        SITE_TEST(a_job_that_a_closed_pipe_refused_goes_to_another),
        SITE_TEST(info_shows_groups_and_workers),
        SITE_TEST(mistakes_are_refused_with_the_reason),
        EVERY_SITE_TEST(the_example_does_every_job_each_time_it_runs),
    };
    return RUN_TESTS(tests);
}
