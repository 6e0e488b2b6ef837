/* Groups with a backlog on disk, and through restarts of the service. */
#include "tests/system/backlog.h"
#include "tests/system/cli.h"
#include "tests/system/farm.h"
#include "tests/system/persistence.h"
#include "tests/system/scene.h"

enum { BACKLOG = SAMPLES_IN(12) };

#define SMALL_BUDGET ARGS("--memory", "4M")

static void a_backlog_on_disk_is_shared_out(site *s, const char *reliability) {
    ncs_supplier *source =
        farm_start(s, site_format(s, STRICT_FARM "%s", reliability), SMALL_BUDGET);
    backlog_send(source, 1, BACKLOG);
    assert_int_equal(farm_count(s, "pending"), BACKLOG);
    assert_true(backlog_disk_bytes(s) > 6 * MEBIBYTE);
    assert_int_equal(ncs_run_stop(site_client(s, NULL), "jobs", 0), NCS_TIMEOUT);
    backlog_send(source, BACKLOG + 1, BACKLOG + 100);

    worker workers[] = {farm_hire(s, "a", 0), farm_hire(s, "b", 16)};
    worker_catch_up(workers[0]);
    assert_shared(s, workers, 2, 1, BACKLOG);
    assert_int_equal(farm_count(s, "dismissed"), 100);
    WAIT_UNTIL(recorder_lines(workers[0].seen, "run stop") == 1);
}
ON_BOTH_KINDS(a_backlog_on_disk_is_shared_out)

static void max_deliveries_holds_in_front_of_a_backlog(site *s, const char *reliability) {
    const char *yaml = site_format(s, "Groups:\n  farm:\n    MaxDeliveries: 2\n%s", reliability);
    ncs_supplier *source = farm_start(s, yaml, SMALL_BUDGET);
    for (int64_t round = 0; round < 2; round++) {
        backlog_send(source, round * BACKLOG + 1, (round + 1) * BACKLOG);
        process *doomed = farm_hire_stuck(s, "doomed", 1);
        process_await_out(doomed, "took 1\n");
        process_kill(doomed);
        farm_await_workers(s, 0);
    }
    WAIT_UNTIL(farm_count(s, "dead") == 1);
    worker_take(s, farm_hire_polled(s, "survivor", 0), 2);
}
ON_BOTH_KINDS(max_deliveries_holds_in_front_of_a_backlog)

static void restart_best_effort(site *s, const char *yaml) {
    ncs_supplier *source = farm_start(s, yaml, NULL);
    worker workers[] = {farm_hire(s, "a", 0), farm_hire(s, "b", 0)};
    send_samples(source, 1, 10);
    worker_catch_up(workers[0]);
    process_kill(s->service);
    publish_samples(source, 11, 50);
    site_restart_service(s);
    assert_ok(ncs_flush(source, PATIENCE_MS));
    farm_await_workers(s, 2);
    for (int i = 0; i < 2; i++) worker_catch_up(workers[i]);
    assert_shared(s, workers, 2, 1, 50);
    for (int i = 0; i < 2; i++) assert_int_equal(recorder_losses(workers[i].seen, NCS_LOSS_GAP), 1);
    assert_ok(ncs_supplier_await_worker(source, PATIENCE_MS));
}

static void a_configured_group_gets_what_was_published_in_an_outage(site *s) {
    restart_best_effort(s, STRICT_FARM);
}

static void an_unconfigured_group_gets_what_was_published_in_an_outage(site *s) {
    restart_best_effort(s, "");
}

static void killing_the_service_loses_no_persistent_job(site *s) {
    ncs_supplier *source = farm_start(s, PERSISTENT_EVENTS, NULL);
    worker workers[] = {farm_hire(s, "slow", 2), farm_hire(s, "quick", 0)};
    recorder_hold(workers[0].seen);
    send_samples(source, 1, 50);
    WAIT_UNTIL(farm_count(s, "pending") == 2);
    recorder_hold(workers[1].seen);
    send_samples(source, 51, 100);
    site_restart_service(s);
    for (int i = 0; i < 2; i++) recorder_release(workers[i].seen);
    send_samples(source, 101, 120);
    for (int i = 0; i < 2; i++) worker_catch_up(workers[i]);

    /* A job may be done twice, but only once unmarked. */
    int done[121] = {0}, unmarked[121] = {0};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(recorder_lines(workers[i].seen, "loss"), 0);
        for (size_t j = 0; j < recorder_count(workers[i].seen); j++) {
            recorded_event job = recorder_event(workers[i].seen, j);
            require(job.number >= 1 && job.number <= 120);
            done[job.number]++;
            unmarked[job.number] += !job.redelivered;
        }
    }
    for (int number = 1; number <= 120; number++)
        if (!done[number] || unmarked[number] > 1)
            FAIL("job %d was done %d times, %d unmarked", number, done[number], unmarked[number]);
    assert_int_equal(farm_count(s, "pending"), 0);
}

static void jobs_that_no_worker_saw_survive_unmarked(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM PERSISTENT_EVENTS, NULL);
    send_samples(source, 1, 30);
    site_restart_service(s);
    worker first = farm_hire(s, "first", 0);
    worker_catch_up(first);
    assert_samples(first.seen, 1, 30);
    assert_int_equal(count_redelivered(first.seen), 0);
}

static void a_job_held_when_all_died_comes_back_marked(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM PERSISTENT_EVENTS, NULL);
    process *doomed = farm_hire_stuck(s, "doomed", 1);
    send_samples(source, 1, 3);
    process_await_out(doomed, "took 1\n");
    process_kill(s->service);
    process_kill(doomed);
    site_restart_service(s);
    assert_true(ncs_event_redelivered(*worker_take(s, farm_hire_polled(s, "next", 0), 1)));
}

static void a_stopped_group_is_still_stopped_after_a_crash(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM PERSISTENT_EVENTS, NULL);
    ncs_client *control = site_client(s, NULL);
    send_samples(source, 1, 3);
    assert_int_equal(ncs_run_stop(control, "jobs", 0), NCS_TIMEOUT);
    send_samples(source, 4, 8);
    site_restart_service(s);
    send_samples(source, 9, 10);
    assert_true(report_flag(farm_info(s), "stopped"));
    assert_int_equal(farm_count(s, "dismissed"), 7);

    worker only = farm_hire(s, "only", 0);
    WAIT_UNTIL(recorder_lines(only.seen, "run stop jobs: after 3 events") == 1);
    assert_ok(ncs_run_start(control, "jobs", PATIENCE_MS));
    site_restart_service(s);
    send_samples(source, 11, 12);
    worker_catch_up(only);
    assert_string_equal(handled_numbers(s, only.seen), "1-3 11-12");
    assert_int_equal(recorder_lines(only.seen, "run stop"), 1);
}

static void a_terminate_is_stored_before_it_returns(site *s) {
    farm_start(s, STRICT_FARM PERSISTENT_EVENTS, NULL);
    assert_ok(ncs_run_terminate(site_client(s, NULL), "jobs", PATIENCE_MS, NULL));
    site_restart_service(s);
    assert_true(report_flag(farm_info(s), "stopped"));
}

static void purged_jobs_stay_purged_after_a_crash(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM PERSISTENT_EVENTS, SMALL_BUDGET);
    process *doomed = farm_hire_stuck(s, "doomed", 1);
    backlog_send(source, 1, BACKLOG);
    process_await_out(doomed, "took 1\n");
    assert_ok(ncs_admin_purge(site_client(s, NULL), "jobs", NULL));
    process_kill(s->service);
    process_kill(doomed);
    site_restart_service(s);
    worker next = farm_hire(s, "next", 8);
    worker_catch_up(next);
    assert_samples(next.seen, 1, 1);
    assert_int_equal(farm_discards(s, "purged"), BACKLOG - 1);
}

static void an_unconfigured_group_keeps_its_place_after_a_restart(site *s) {
    ncs_supplier *source = farm_start(s, PERSISTENT_EVENTS, ARGS("--grace", "300ms"));
    process *doomed = farm_hire_stuck(s, "doomed", 1);
    send_samples(source, 1, 3);
    process_kill(s->service);
    process_kill(doomed);
    site_restart_service(s);
    /* A consumer that lapses now shows that the grace period has passed for the group too. */
    process_kill(start_sub(s, "jobs", "--as", "witness"));
    process_await_err(s->service, "removed consumer \"witness\"");
    assert_int_equal(farm_count(s, "pending"), 3);

    run_ncs(s, 0, "kick", "jobs", "farm");
    assert_null(farm_info(s));
}

static void a_group_and_a_durable_consumer_may_share_a_name(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM PERSISTENT_EVENTS, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = {.size = sizeof options, .durable = "farm"};
    ncs_consumer *logger = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "jobs", &options, &logger));
    assert_ok(ncs_subscribe(logger, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(logger));
    site_restart_service(s);
    send_samples(source, 1, 5);
    drain_consumer(logger);
    assert_samples(seen, 1, 5);
    assert_int_equal(farm_count(s, "pending"), 5);
}

int main(int argc, char **argv) {
    if (argc > 1) return stuck_worker_main(argv);
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(a_backlog_on_disk_is_shared_out),
        BOTH_TESTS(max_deliveries_holds_in_front_of_a_backlog),
        SITE_TEST(a_configured_group_gets_what_was_published_in_an_outage),
        SITE_TEST(an_unconfigured_group_gets_what_was_published_in_an_outage),
        SITE_TEST(killing_the_service_loses_no_persistent_job),
        SITE_TEST(jobs_that_no_worker_saw_survive_unmarked),
        SITE_TEST(a_job_held_when_all_died_comes_back_marked),
        SITE_TEST(a_stopped_group_is_still_stopped_after_a_crash),
        SITE_TEST(a_terminate_is_stored_before_it_returns),
        SITE_TEST(purged_jobs_stay_purged_after_a_crash),
        SITE_TEST(an_unconfigured_group_keeps_its_place_after_a_restart),
        SITE_TEST(a_group_and_a_durable_consumer_may_share_a_name),
    };
    return RUN_TESTS(tests);
}
