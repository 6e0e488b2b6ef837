/* Load-balanced groups: which worker gets an event, and what happens when none is ready. */
#include "tests/system/farm.h"
#include "tests/system/scene.h"

static void each_event_goes_to_one_worker_and_to_every_ordinary_consumer(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    worker workers[] = {farm_hire(s, "a", 0), farm_hire(s, "b", 4), farm_hire(s, "c", 50)};
    recorder *seen = recorder_new(s);
    ncs_consumer *monitor = open_listener(site_client(s, NULL), "jobs", "monitor", seen);
    send_samples(source, 1, 1000);
    worker_catch_up(workers[0]);
    drain_consumer(monitor);
    assert_shared(s, workers, 3, 1, 1000);
    assert_samples(seen, 1, 1000);
    for (size_t i = 0; i < 3; i++) {
        assert_true(recorder_count(workers[i].seen) > 0);
        assert_int_equal(recorder_lines(workers[i].seen, "loss"), 0);
    }
}

static void each_group_gets_every_event(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    worker farm[] = {farm_hire(s, "a", 0), farm_hire(s, "b", 0)};
    worker other = farm_hire_with(s, (ncs_consumer_options){.group = "archive"}, NULL);
    send_samples(source, 1, 50);
    worker_catch_up(farm[0]);
    worker_catch_up(other);
    assert_shared(s, farm, 2, 1, 50);
    assert_samples(other.seen, 1, 50);
}

static void the_worker_ready_longest_gets_the_event(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    worker workers[3];
    const ncs_event **jobs[3];
    for (int i = 0; i < 3; i++) workers[i] = farm_hire_polled(s, NULL, 0);
    send_samples(source, 1, 3);
    for (int i = 0; i < 3; i++) jobs[i] = worker_take(s, workers[i], i + 1);

    const int order[] = {2, 0, 1};
    for (int i = 0; i < 3; i++) {
        worker_finish(jobs[order[i]]);
        WAIT_UNTIL(farm_count(s, "ready") == i + 1);
    }
    send_samples(source, 4, 6);
    for (int i = 0; i < 3; i++) worker_take(s, workers[order[i]], i + 4);
}

static void a_worker_holds_no_more_than_its_capacity(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    worker small = farm_hire_polled(s, "small", 0), large = farm_hire_polled(s, "large", 3);
    send_samples(source, 1, 10);
    assert_int_equal(report_integer(farm_worker_info(s, "small"), "pending"), 1);
    assert_int_equal(report_integer(farm_worker_info(s, "large"), "pending"), 3);
    const ncs_event **job = worker_take(s, small, 1), *none = NULL;
    for (int number = 2; number <= 4; number++) worker_take(s, large, number);
    assert_int_equal(ncs_receive(small.consumer, 0, &none), NCS_TIMEOUT);
    assert_int_equal(ncs_receive(large.consumer, 0, &none), NCS_TIMEOUT);
    worker_finish(job);
    worker_take(s, small, 5);
}

static void a_suspended_worker_is_passed_over(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    worker resting = farm_hire(s, "resting", 0), busy = farm_hire(s, "busy", 0);
    assert_ok(ncs_consumer_suspend(resting.consumer));
    WAIT_UNTIL(farm_count(s, "ready") == 1);
    send_samples(source, 1, 5);
    worker_catch_up(busy);
    assert_samples(busy.seen, 1, 5);

    assert_ok(ncs_admin_suspend(site_client(s, NULL), "jobs", "busy"));
    assert_ok(ncs_consumer_resume(resting.consumer));
    send_samples(source, 6, 10);
    worker_catch_up(resting);
    assert_samples(resting.seen, 6, 10);
}

static void a_strict_group_holds_events_for_its_first_worker(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM, NULL);
    send_samples(source, 1, 20);
    assert_int_equal(report_length(farm_info(s), "workers"), 0);
    assert_false(report_flag(farm_info(s), "lax"));
    assert_int_equal(farm_count(s, "pending"), 20);
    worker first = farm_hire(s, "first", 0);
    worker_catch_up(first);
    assert_samples(first.seen, 1, 20);
    assert_int_equal(farm_count(s, "discarded"), 0);
}

static void a_lax_group_dismisses_what_no_worker_is_ready_for(site *s) {
    ncs_supplier *source = farm_start(s, LAX_FARM, NULL);
    send_samples(source, 1, 5);
    assert_true(report_flag(farm_info(s), "lax"));
    assert_int_equal(farm_count(s, "dismissed"), 5);

    worker only = farm_hire_polled(s, "only", 0);
    send_samples(source, 6, 9);
    worker_finish(worker_take(s, only, 6));
    WAIT_UNTIL(farm_count(s, "ready") == 1);
    send_samples(source, 10, 10);
    worker_take(s, only, 10);
    assert_int_equal(farm_count(s, "dismissed"), 8);
    assert_int_equal(farm_count(s, "pending"), 1);
}

static void a_group_takes_only_what_its_filter_matches(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM, NULL);
    worker workers[2];
    for (int i = 0; i < 2; i++)
        workers[i] = farm_hire_with(s, (ncs_consumer_options){0}, "$number > 10 and $number <= 30");
    send_alarms(source, 3);
    send_samples(source, 1, 40);
    worker_catch_up(workers[0]);
    assert_shared(s, workers, 2, 11, 30);
    assert_int_equal(farm_count(s, "discarded"), 0);
}

static void each_worker_gets_what_its_own_filter_matches(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM, NULL);
    worker older = farm_hire_with(s, (ncs_consumer_options){0}, "$number == 1");
    worker newer = farm_hire_with(s, (ncs_consumer_options){0}, "$number > 2");
    assert_ok(ncs_consumer_suspend(older.consumer));
    send_samples(source, 1, 5);
    worker_catch_up(newer);
    assert_samples(newer.seen, 3, 5);
    assert_int_equal(farm_count(s, "pending"), 1);

    assert_ok(ncs_consumer_resume(older.consumer));
    worker_catch_up(older);
    assert_samples(older.seen, 1, 1);
}

static void a_filter_that_fails_is_reported_to_a_worker(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    worker only = farm_hire_with(s, (ncs_consumer_options){0}, "$numbre > 1");
    send_samples(source, 1, 3);
    WAIT_UNTIL(recorder_lines(only.seen, "numbre") == 1);
    assert_int_equal(farm_count(s, "pending"), 0);
}

static void a_job_that_no_worker_subscribes_to_waits_until_it_is_kicked(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM, NULL);
    send_alarms(source, 2);
    send_samples(source, 1, 3);
    worker only = farm_hire(s, "only", 0);
    worker_catch_up(only);
    assert_samples(only.seen, 1, 3);
    assert_int_equal(farm_count(s, "pending"), 2);
    assert_int_equal(farm_count(s, "discarded"), 0);
    assert_int_equal(farm_count(s, "events"), 3);

    const json_t *absent = json_array_get(json_object_get(farm_info(s), "absent"), 0);
    const char *id = site_format(s, "%d", (int)json_integer_value(json_object_get(absent, "id")));
    assert_ok(ncs_admin_kick(site_client(s, NULL), "jobs", id));
    worker_catch_up(only);
    assert_int_equal(farm_count(s, "pending"), 0);
    assert_int_equal(farm_discards(s, "kicked"), 2);
}

static void a_limit_discards_the_waiting_events_of_a_group(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM "MaxEventsPerConsumer: 4\n", NULL);
    send_samples(source, 1, 10);
    worker only = farm_hire(s, "only", 0);
    worker_catch_up(only);
    assert_samples(only.seen, 7, 10);
    assert_int_equal(farm_discards(s, "limit"), 6);
}

static void jobs_go_out_in_the_order_of_the_channel(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM "OrderPolicy: PriorityOrder\n", NULL);
    const int64_t priorities[] = {0, 5, -1, 9};
    for (int i = 0; i < 4; i++) send_with(source, i + 1, "Priority", priorities[i]);
    worker only = farm_hire(s, "only", 0);
    worker_catch_up(only);
    assert_string_equal(handled_numbers(s, only.seen), "4 2 1 3");
}

static ncs_status await_worker(void *source) {
    return ncs_supplier_await_worker(source, PATIENCE_MS);
}

static void a_supplier_can_wait_for_a_ready_worker(site *s) {
    ncs_supplier *source = farm_start(s, "", NULL);
    assert_fails(ncs_supplier_await_worker(source, 20), NCS_TIMEOUT, "no worker of group \"farm\"");
    task *waiting = task_start(s, await_worker, source);
    worker only = farm_hire_polled(s, "only", 2);
    task_expect(waiting, NCS_OK);

    send_samples(source, 1, 1);
    assert_ok(ncs_supplier_await_worker(source, 0));
    publish_samples(source, 2, 2);
    assert_fails(ncs_supplier_await_worker(source, 20), NCS_TIMEOUT, "no worker");
    worker_finish(worker_take(s, only, 1));
    assert_ok(await_worker(source));
}

static void a_supplier_that_waits_for_workers_has_nothing_dismissed(site *s) {
    ncs_supplier *source = farm_start(s, LAX_FARM, NULL);
    worker workers[] = {farm_hire(s, "a", 0), farm_hire(s, "b", 2)};
    for (int number = 1; number <= 300; number++) {
        assert_ok(await_worker(source));
        publish_samples(source, number, number);
    }
    assert_ok(ncs_flush(source, PATIENCE_MS));
    worker_catch_up(workers[0]);
    assert_int_equal(farm_count(s, "dismissed"), 0);
    assert_shared(s, workers, 2, 1, 300);
}

static bool close_poller(void *slot) {
    ncs_poller_close(slot);
    return true;
}

static void a_poller_finds_a_supplier_ready_when_a_worker_is(site *s) {
    ncs_supplier *source = farm_start(s, STRICT_FARM, NULL);
    ncs_poller **poller = site_alloc(s, sizeof(void *));
    assert_ok(ncs_poller_open(poller));
    site_defer(s, STAGE_PROCESSES, close_poller, poller);
    assert_ok(ncs_poller_add_supplier(*poller, source, NULL));
    assert_int_equal(ncs_poller_wait(*poller, 0, NULL), NCS_TIMEOUT);

    worker only = farm_hire_polled(s, "only", 0);
    for (int number = 1; number <= 3; number++) {
        assert_ok(ncs_poller_wait(*poller, PATIENCE_MS, NULL));
        send_samples(source, number, number);
        assert_int_equal(ncs_poller_wait(*poller, 0, NULL), NCS_TIMEOUT);
        worker_finish(worker_take(s, only, number));
    }
}

static void options_that_do_not_fit_a_group_are_refused(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = NULL;
    ncs_consumer_options options = {.size = sizeof options, .group = "two words"};
    assert_fails(ncs_consumer_open(client, "jobs", &options, &consumer), NCS_INVALID, "group name");
    options.group = options.durable = "farm";
    assert_fails(ncs_consumer_open(client, "jobs", &options, &consumer), NCS_INVALID, "`durable`");
    options.durable = NULL;
    options.from = NCS_FROM_LAST;
    assert_fails(ncs_consumer_open(client, "jobs", &options, &consumer), NCS_INVALID, "`from`");
    assert_fails(ncs_supplier_await_worker(open_supplier(client, "jobs", NULL, NULL), 0),
                 NCS_INVALID, "no `group`");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(each_event_goes_to_one_worker_and_to_every_ordinary_consumer),
        EVERY_SITE_TEST(each_group_gets_every_event),
        EVERY_SITE_TEST(the_worker_ready_longest_gets_the_event),
        EVERY_SITE_TEST(a_worker_holds_no_more_than_its_capacity),
        EVERY_SITE_TEST(a_suspended_worker_is_passed_over),
        EVERY_SITE_TEST(a_strict_group_holds_events_for_its_first_worker),
        EVERY_SITE_TEST(a_lax_group_dismisses_what_no_worker_is_ready_for),
        EVERY_SITE_TEST(a_group_takes_only_what_its_filter_matches),
        EVERY_SITE_TEST(each_worker_gets_what_its_own_filter_matches),
        EVERY_SITE_TEST(a_filter_that_fails_is_reported_to_a_worker),
        EVERY_SITE_TEST(a_job_that_no_worker_subscribes_to_waits_until_it_is_kicked),
        EVERY_SITE_TEST(a_limit_discards_the_waiting_events_of_a_group),
        EVERY_SITE_TEST(jobs_go_out_in_the_order_of_the_channel),
        EVERY_SITE_TEST(a_supplier_can_wait_for_a_ready_worker),
        EVERY_SITE_TEST(a_supplier_that_waits_for_workers_has_nothing_dismissed),
        EVERY_SITE_TEST(a_poller_finds_a_supplier_ready_when_a_worker_is),
        EVERY_SITE_TEST(options_that_do_not_fit_a_group_are_refused),
    };
    return RUN_TESTS(tests);
}
