/* Run control: start, stop and terminate. */
#include "tests/system/farm.h"

static size_t times_told(worker w, const char *text) {
    worker_catch_up(w);
    return recorder_lines(w.seen, text);
}

static ncs_status stop_run(void *client) {
    return ncs_run_stop(client, "jobs", PATIENCE_MS);
}

static void stop_reaches_every_worker_once_after_all_earlier_events(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    ncs_client *control = site_client(s, NULL);
    worker workers[] = {farm_hire(s, "slow", 0), farm_hire(s, "quick", 0)};
    recorder_hold(workers[0].seen);
    send_samples(source, 1, 10);
    task *stopping = task_start(s, stop_run, control);
    WAIT_UNTIL(report_flag(farm_info(s), "stopped") && farm_count(s, "pending") == 1);
    assert_fails(ncs_run_stop(control, "jobs", 30), NCS_TIMEOUT, "1 earlier events to finish");
    assert_false(task_done(stopping));
    assert_int_equal(recorder_lines(workers[1].seen, "run "), 0);

    recorder_release(workers[0].seen);
    task_expect(stopping, NCS_OK);
    assert_ok(stop_run(control));
    assert_int_equal(times_told(workers[0], "run stop jobs: after 1 events"), 1);
    assert_int_equal(times_told(workers[1], "run stop jobs: after 9 events"), 1);
    for (int i = 0; i < 2; i++) assert_int_equal(times_told(workers[i], "run "), 1);
}

static void events_between_stop_and_start_are_dismissed_and_counted(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    ncs_client *control = site_client(s, NULL);
    worker only = farm_hire(s, "only", 0);
    recorder *seen = recorder_new(s);
    ncs_consumer *monitor = open_listener(control, "jobs", "monitor", seen);
    assert_ok(stop_run(control));
    send_samples(source, 1, 7);
    send_alarms(source, 2);
    assert_int_equal(farm_count(s, "dismissed"), 7);
    assert_int_equal(ncs_supplier_await_worker(source, 0), NCS_TIMEOUT);

    for (int i = 0; i < 2; i++) assert_ok(ncs_run_start(control, "jobs", PATIENCE_MS));
    assert_false(report_flag(farm_info(s), "stopped"));
    assert_ok(ncs_supplier_await_worker(source, PATIENCE_MS));
    send_samples(source, 8, 10);
    assert_int_equal(times_told(only, "run start jobs: after 0 events"), 1);
    assert_samples(only.seen, 8, 10);
    assert_int_equal(farm_count(s, "dismissed"), 7);
    drain_consumer(monitor);
    assert_samples(seen, 1, 10);
    assert_int_equal(recorder_lines(seen, "run "), 0);

    assert_ok(stop_run(control));
    assert_int_equal(times_told(only, "run stop jobs: after 3 events"), 1);
}

static void a_stop_that_timed_out_still_arrives_when_due(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM, NULL);
    ncs_client *control = site_client(s, NULL);
    send_samples(source, 1, 4);
    assert_fails(ncs_run_stop(control, "jobs", 0), NCS_TIMEOUT,
                 "4 earlier events to finish, and no worker");
    assert_fails(ncs_run_start(control, "jobs", 20), NCS_TIMEOUT, "group \"farm\"");
    send_samples(source, 5, 6);

    worker late = farm_hire(s, "late", 0);
    WAIT_UNTIL(recorder_lines(late.seen, "run stop jobs: after 4 events") == 1);
    assert_samples(late.seen, 1, 4);
    assert_int_equal(farm_count(s, "dismissed"), 2);
}

static void terminate_reaches_every_worker_and_gives_their_counts(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    const char *const names[] = {"a", "b", "c"};
    worker workers[3];
    for (int i = 0; i < 3; i++) workers[i] = farm_hire(s, names[i], 0);
    send_samples(source, 1, 100);
    char *text = NULL;
    assert_ok(ncs_run_terminate(site_client(s, NULL), "jobs", PATIENCE_MS, &text));
    json_t *group = report_find(site_parse(s, text), "name", "farm");
    ncs_free(text);

    assert_shared(s, workers, 3, 1, 100);
    assert_int_equal(report_integer(group, "events"), 100);
    for (int i = 0; i < 3; i++) {
        json_t *part = report_find(json_object_get(group, "workers"), "name", names[i]);
        size_t handled = recorder_count(workers[i].seen);
        assert_int_equal(report_integer(part, "events"), handled);
        const char *line = site_format(s, "run terminate jobs: after %zu events", handled);
        assert_int_equal(times_told(workers[i], line), 1);
        assert_int_equal(times_told(workers[i], "run "), 1);
    }
    send_samples(source, 101, 102);
    assert_int_equal(farm_count(s, "dismissed"), 2);
}

static void a_terminate_that_timed_out_tells_nobody_and_a_stop_can_follow(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    ncs_client *control = site_client(s, NULL);
    worker only = farm_hire(s, "only", 0);
    recorder_hold(only.seen);
    send_samples(source, 1, 2);
    assert_fails(ncs_run_terminate(control, "jobs", 20, NULL), NCS_TIMEOUT, "2 earlier events");
    assert_true(report_flag(farm_info(s), "stopped"));
    assert_int_equal(ncs_run_stop(control, "jobs", 0), NCS_TIMEOUT);
    recorder_release(only.seen);
    assert_ok(stop_run(control));
    assert_int_equal(times_told(only, "run stop jobs: after 2 events"), 1);
    assert_int_equal(times_told(only, "run terminate"), 0);
}

static void run_control_covers_every_group_of_the_channel(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    ncs_client *control = site_client(s, NULL);
    worker workers[] = {farm_hire(s, "a", 0),
                        farm_hire_with(s, (ncs_consumer_options){.group = "archive"}, NULL)};
    send_samples(source, 1, 20);
    assert_ok(stop_run(control));
    assert_ok(ncs_run_terminate(control, "jobs", PATIENCE_MS, NULL));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(times_told(workers[i], "run stop jobs: after 20 events"), 1);
        assert_int_equal(times_told(workers[i], "run terminate"), 1);
    }
}

static void run_control_needs_a_channel_with_a_group(site *s) {
    farm_start(s, "", NULL);
    ncs_client *control = site_client(s, NULL);
    assert_fails(stop_run(control), NCS_NOT_FOUND, "has no group");
    assert_fails(ncs_run_start(control, "absent", 0), NCS_NOT_FOUND, "absent");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(stop_reaches_every_worker_once_after_all_earlier_events),
        EVERY_SITE_TEST(events_between_stop_and_start_are_dismissed_and_counted),
        EVERY_SITE_TEST(a_stop_that_timed_out_still_arrives_when_due),
        EVERY_SITE_TEST(terminate_reaches_every_worker_and_gives_their_counts),
        EVERY_SITE_TEST(a_terminate_that_timed_out_tells_nobody_and_a_stop_can_follow),
        EVERY_SITE_TEST(run_control_covers_every_group_of_the_channel),
        EVERY_SITE_TEST(run_control_needs_a_channel_with_a_group),
    };
    return RUN_TESTS(tests);
}
