/* What operators see of a group, and do to it. */
#include "tests/system/farm.h"

static double figure(const json_t *object, const char *key) {
    require(json_is_real(json_object_get(object, key)));
    return json_real_value(json_object_get(object, key));
}

static void info_gives_figures_by_group_and_by_worker(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    worker busy = farm_hire_polled(s, "busy", 0);
    for (int number = 1; number <= 4; number++) {
        assert_ok(publish_sample(source, 0, number, number % 2 ? 1000 : 3000));
        const ncs_event **job = worker_take(s, busy, number);
        if (number < 4) worker_finish(job);
    }
    farm_hire(s, "idle", 5);

    json_t *group = farm_info(s), *first = farm_worker_info(s, "busy");
    json_t *second = farm_worker_info(s, "idle");
    assert_int_equal(report_integer(group, "ready"), 1);
    assert_int_equal(report_integer(group, "dismissed"), 0);
    assert_int_equal(report_length(group, "subscriptions"), 1);
    const json_t *working[] = {group, first};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(report_integer(working[i], "events"), 3);
        assert_int_equal(report_integer(working[i], "pending"), 1);
        assert_in_range((uint64_t)figure(working[i], "mean_size"), 2000, 2100);
        assert_true(figure(working[i], "rate") > 0);
    }
    assert_int_equal(report_integer(first, "capacity"), 1);
    assert_int_equal(report_integer(first, "ready"), 0);
    assert_int_equal(report_integer(second, "capacity"), 5);
    assert_int_equal(report_integer(second, "ready"), 5);
    assert_int_equal(report_integer(second, "events"), 0);
    assert_true(figure(second, "rate") == 0 && figure(second, "mean_size") == 0);
    assert_int_equal(report_length(site_info(s, "jobs"), "consumers"), 0);
    json_t *counts = report_find(site_channels(s), "channel", "jobs");
    assert_int_equal(report_integer(counts, "consumers"), 0);
    assert_int_equal(report_integer(counts, "workers"), 2);
}

static void workers_count_against_max_consumers_and_groups_do_not(site *s) {
    farm_start(s, STRICT_FARM "MaxConsumers: 2\n", NULL);
    farm_hire(s, "a", 0);
    farm_hire(s, "b", 0);
    ncs_consumer_options options = {.size = sizeof options, .group = "farm"};
    ncs_consumer *third = NULL;
    assert_fails(ncs_consumer_open(site_client(s, NULL), "jobs", &options, &third), NCS_LIMIT,
                 "MaxConsumers");
}

static void purge_discards_waiting_jobs_and_leaves_those_that_workers_hold(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    worker only = farm_hire_polled(s, "only", 2);
    send_samples(source, 1, 10);
    uint64_t count = 0;
    assert_ok(ncs_admin_purge(site_client(s, NULL), "jobs", &count));
    assert_int_equal(count, 8);
    assert_int_equal(farm_discards(s, "purged"), 8);
    send_samples(source, 11, 11);
    worker_finish(worker_take(s, only, 1));
    worker_finish(worker_take(s, only, 2));
    worker_finish(worker_take(s, only, 11));
    WAIT_UNTIL(farm_count(s, "pending") == 0);
}

static void the_job_of_a_kicked_worker_goes_to_another(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    worker unwanted = farm_hire_polled(s, "unwanted", 0), other = farm_hire(s, "other", 0);
    send_samples(source, 1, 1);
    worker_take(s, unwanted, 1);
    assert_ok(ncs_admin_kick(site_client(s, NULL), "jobs", "unwanted"));
    WAIT_UNTIL(recorder_states(unwanted.seen, NCS_STATE_CLOSED) == 1);
    worker_catch_up(other);
    assert_samples(other.seen, 1, 1);
    assert_true(recorder_event(other.seen, 0).redelivered);
    assert_null(farm_worker_info(s, "unwanted"));
}

static void destroy_with_workers(site *s, const char *yaml) {
    ncs_supplier *source = farm_start(s, yaml, NULL);
    worker workers[3];
    for (int i = 0; i < 3; i++) workers[i] = farm_hire_polled(s, NULL, 2);
    send_samples(source, 1, 10);
    assert_ok(ncs_admin_destroy(site_client(s, NULL), "jobs"));
    for (int i = 0; i < 3; i++) WAIT_UNTIL(recorder_states(workers[i].seen, NCS_STATE_CLOSED) == 1);
    assert_fails(ncs_supplier_await_worker(source, PATIENCE_MS), NCS_CLOSED, "destroyed");

    farm_hire(s, "fresh", 0);
    assert_int_equal(farm_count(s, "pending") + farm_count(s, "events"), 0);
}

static void destroy_closes_the_workers_of_a_configured_group(site *s) {
    destroy_with_workers(s, STRICT_FARM);
}

static void destroy_closes_the_workers_of_an_unconfigured_group(site *s) {
    destroy_with_workers(s, "");
}

static void reload(site *s, const char *yaml) {
    site_configure(s, "jobs", yaml);
    process_signal(s->service, SIGHUP);
}

static void a_reload_adds_changes_and_removes_a_group(site *s) {
    ncs_supplier *source = farm_start(s, "", ARGS("--grace", "100ms"));
    send_samples(source, 1, 2);
    reload(s, STRICT_FARM);
    WAIT_UNTIL(farm_info(s));
    send_samples(source, 3, 7);
    assert_int_equal(farm_count(s, "pending"), 5);
    reload(s, LAX_FARM);
    WAIT_UNTIL(farm_count(s, "dismissed") == 5);
    reload(s, "");
    WAIT_UNTIL(!farm_info(s));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(info_gives_figures_by_group_and_by_worker),
        EVERY_SITE_TEST(workers_count_against_max_consumers_and_groups_do_not),
        EVERY_SITE_TEST(purge_discards_waiting_jobs_and_leaves_those_that_workers_hold),
        EVERY_SITE_TEST(the_job_of_a_kicked_worker_goes_to_another),
        EVERY_SITE_TEST(destroy_closes_the_workers_of_a_configured_group),
        EVERY_SITE_TEST(destroy_closes_the_workers_of_an_unconfigured_group),
        SITE_TEST(a_reload_adds_changes_and_removes_a_group),
    };
    return RUN_TESTS(tests);
}
