/* Workers that leave their group, in order or not. */
#include <ncs/binding.h>

#include "tests/system/farm.h"
#include "tests/system/persistence.h"
#include "tests/system/relay.h"

static void killing_a_worker_loses_no_job(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    process *doomed = farm_hire_stuck(s, "doomed", 3);
    send_samples(source, 1, 200);
    process_await_out(doomed, "took 1\n");
    worker others[] = {farm_hire(s, "a", 0), farm_hire(s, "b", 0)};
    WAIT_UNTIL(farm_count(s, "pending") == 3);
    process_kill(doomed);
    worker_catch_up(others[0]);

    assert_shared(s, others, 2, 1, 200);
    for (int i = 0; i < 2; i++) {
        for (size_t j = 0; j < recorder_count(others[i].seen); j++) {
            recorded_event job = recorder_event(others[i].seen, j);
            assert_int_equal(job.redelivered, job.number <= 3);
        }
    }
    assert_null(farm_worker_info(s, "doomed"));
    assert_int_equal(farm_count(s, "events"), 200);
    assert_int_equal(farm_count(s, "discarded"), 0);
}

static void a_job_that_outlives_max_deliveries_workers_is_kept_and_logged(site *s) {
    ncs_supplier *source = farm_start(s, "Groups:\n  farm:\n    MaxDeliveries: 2\n", NULL);
    send_samples(source, 1, 3);
    for (int i = 1; i <= 2; i++) {
        assert_int_equal(farm_count(s, "dead"), 0);
        process *doomed = farm_hire_stuck(s, site_format(s, "doomed%d", i), 1);
        process_await_out(doomed, "took 1\n");
        process_kill(doomed);
        farm_await_workers(s, 0);
    }
    assert_int_equal(farm_count(s, "dead"), 1);
    process_await_err(s->service,
                      "group \"farm\" of channel \"jobs\" has a dead letter: worker \"doomed2\"");
    assert_contains(process_err(s->service), "left it unfinished");

    worker survivor = farm_hire(s, "survivor", 0);
    worker_catch_up(survivor);
    assert_samples(survivor.seen, 2, 3);
    assert_int_equal(count_redelivered(survivor.seen), 0);
}

static void a_clean_close_hands_jobs_back_unmarked(site *s) {
    ncs_supplier *source = farm_start(s, "Groups:\n  farm:\n    MaxDeliveries: 1\n", NULL);
    worker leaving = farm_hire_polled(s, "leaving", 4);
    send_samples(source, 1, 6);
    worker_finish(worker_take(s, leaving, 1));
    assert_ok(ncs_consumer_close(&leaving.consumer));

    worker next = farm_hire(s, "next", 0);
    worker_catch_up(next);
    assert_samples(next.seen, 2, 6);
    assert_int_equal(count_redelivered(next.seen), 0);
}

static void a_job_begun_but_unfinished_at_a_close_comes_back_marked(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM, NULL);
    worker leaving = farm_hire_polled(s, "leaving", 3);
    send_samples(source, 1, 3);
    worker_finish(worker_take(s, leaving, 1));
    worker_take(s, leaving, 2);
    assert_ok(ncs_consumer_close(&leaving.consumer));

    worker next = farm_hire(s, "next", 0);
    worker_catch_up(next);
    assert_samples(next.seen, 2, 3);
    assert_true(recorder_event(next.seen, 0).redelivered);
}

static void a_worker_whose_connection_broke_returns_to_work(site *s) {
    site_start_naming(s, NULL);
    relay *line = relay_start_with_service(s, "10s");
    worker only = farm_hire(s, "only", 2);
    ncs_supplier *source = open_supplier(site_client(s, NULL), "jobs", NULL, NULL);
    recorder_hold(only.seen);
    send_samples(source, 1, 10);
    WAIT_UNTIL(recorder_count(only.seen) == 1);
    size_t connections = recorder_states(only.seen, NCS_STATE_CONNECTED);
    relay_cut(line, RELAY_PASS);
    WAIT_UNTIL(recorder_states(only.seen, NCS_STATE_CONNECTED) > connections);
    recorder_release(only.seen);
    worker_catch_up(only);
    assert_samples(only.seen, 1, 10);
    assert_int_equal(recorder_losses(only.seen, NCS_LOSS_GAP), 0);
}

static void an_unconfigured_group_keeps_its_jobs_for_the_grace_period(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    worker first = farm_hire(s, "first", 0);
    assert_ok(ncs_consumer_close(&first.consumer));
    send_samples(source, 1, 5);
    worker second = farm_hire(s, "second", 0);
    worker_catch_up(second);
    assert_samples(second.seen, 1, 5);
}

static void only_an_unconfigured_group_lapses(site *s) {
    ncs_supplier *source = farm_start(s, "Groups:\n  kept: {}\n", ARGS("--grace", "100ms"));
    worker kept = farm_hire_with(s, (ncs_consumer_options){.group = "kept"}, NULL);
    worker passing = farm_hire_polled(s, "passing", 0);
    assert_ok(ncs_consumer_close(&kept.consumer));
    send_samples(source, 1, 5);
    assert_ok(ncs_consumer_close(&passing.consumer));
    WAIT_UNTIL(!farm_info(s));
    process_await_err(s->service, "removed group \"farm\"");

    json_t *groups = json_object_get(site_info(s, "jobs"), "groups");
    assert_int_equal(report_integer(report_find(groups, "name", "kept"), "pending"), 5);
    farm_hire(s, "late", 0);
    assert_int_equal(farm_count(s, "pending") + farm_count(s, "events"), 0);
}

static void a_job_abandoned_at_a_close_counts_towards_max_deliveries(site *s) {
    ncs_supplier *source = farm_start(s, "Groups:\n  farm:\n    MaxDeliveries: 2\n", NULL);
    send_samples(source, 1, 3);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(farm_count(s, "dead"), 0);
        worker leaving = farm_hire_polled(s, "leaving", 1);
        worker_take(s, leaving, 1);
        assert_ok(ncs_consumer_close(&leaving.consumer));
    }
    assert_int_equal(farm_count(s, "dead"), 1);
    worker next = farm_hire(s, "next", 0);
    worker_catch_up(next);
    assert_samples(next.seen, 2, 3);
}

static void a_held_job_that_was_not_begun_loses_no_try(site *s) {
    send_samples(farm_start(s, "Groups:\n  farm:\n    MaxDeliveries: 1\n", NULL), 1, 1);
    for (int i = 0; i < 2; i++) {
        worker leaving = farm_hire_polled(s, "leaving", 1);
        const ncs_event *job = *worker_take(s, leaving, 1);
        assert_int_equal(ncs_event_deliveries(job), 1);
        assert_false(ncs_event_redelivered(job));
        ncs_consumer_mark_unbegun(leaving.consumer);
        assert_ok(ncs_consumer_close(&leaving.consumer));
    }
}

int main(int argc, char **argv) {
    if (argc > 1) return stuck_worker_main(argv);
    const struct CMUnitTest tests[] = {
        SITE_TEST(killing_a_worker_loses_no_job),
        SITE_TEST(a_job_that_outlives_max_deliveries_workers_is_kept_and_logged),
        EVERY_SITE_TEST(a_clean_close_hands_jobs_back_unmarked),
        EVERY_SITE_TEST(a_job_begun_but_unfinished_at_a_close_comes_back_marked),
        SITE_TEST(a_worker_whose_connection_broke_returns_to_work),
        EVERY_SITE_TEST(an_unconfigured_group_keeps_its_jobs_for_the_grace_period),
        SITE_TEST(only_an_unconfigured_group_lapses),
        EVERY_SITE_TEST(a_job_abandoned_at_a_close_counts_towards_max_deliveries),
        EVERY_SITE_TEST(a_held_job_that_was_not_begun_loses_no_try),
    };
    return RUN_TESTS(tests);
}
