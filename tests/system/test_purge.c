/* What ncs purge says agrees with what the consumers were told and with ncs info. */
#include "tests/system/outcomes.h"
#include "tests/system/scene.h"

/* The scene's consumer has handled 1 and 2, its handler is stuck in 3, and 4 to 10 wait. */
static scene stall_in_the_third(site *s) {
    scene c = scene_start(s, BEST_EFFORT);
    send_samples(c.supplier, 1, 2);
    drain_consumer(c.consumer);
    WAIT_UNTIL(report_integer(scene_info(&c), "delivered") == 2);
    recorder_hold(c.seen);
    send_samples(c.supplier, 3, 10);
    WAIT_UNTIL(recorder_count(c.seen) == 3);
    return c;
}

/* The purge has reached the scene's client when that gets such an answer. */
static bool is_purging(const scene *c) {
    char *text = NULL;
    assert_ok(ncs_admin_info(c->client, "fridge", &text));
    json_t *info = site_parse(c->site, text);
    ncs_free(text);
    return report_integer(info, "purging") > 0;
}

static void a_purge_waits_for_a_slow_handler_and_counts_its_event_as_handled(site *s) {
    scene c = stall_in_the_third(s);
    process *purge = process_start(s, ARGS("ncs", "purge", "fridge", "--wait=1min"));
    WAIT_UNTIL(is_purging(&c));
    recorder_release(c.seen);
    assert_int_equal(process_wait(purge), 0);
    assert_string_equal(process_out(purge), "purged 7 pending events from fridge\n"
                                            "1 event had reached a handler, and got handled\n");
    assert_lost(&c, "purged 7");
    assert_handled(&c, "1-3");
}

static void a_handler_that_outlasts_the_wait_leaves_its_events_open(site *s) {
    scene c = stall_in_the_third(s);
    json_t *report = site_parse(s, run_ncs(s, 0, "purge", "fridge", "--wait=50ms", "--json").out);
    assert_int_equal(report_integer(report, "purged"), 0);
    assert_int_equal(report_integer(report, "handled"), 0);
    assert_int_equal(report_integer(report, "open"), 8);
    assert_true(is_purging(&c));
    recorder_release(c.seen);
    assert_lost(&c, "purged 7");
    assert_false(is_purging(&c));
}

static void a_frozen_consumers_events_are_open_until_it_answers(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    process *reader = start_reader(s, "--prefetch=4");
    process_freeze(reader);
    channel_send(s, 1, 10);
    assert_string_equal(run_ncs(s, 0, "purge", "c", "--wait=50ms").out,
                        "purged 6 pending events from c\n"
                        "4 events may have reached a consumer that has not answered; \"ncs info\" "
                        "will count each as purged or handled\n");
    assert_int_equal(channel_discards(s, "purged"), 6);
    assert_int_equal(channel_count(s, "purging"), 4);

    process_thaw(reader);
    WAIT_UNTIL(channel_count(s, "purging") == 0);
    int64_t handled = channel_count(s, "delivered");
    assert_int_equal(printed_count(reader), handled);
    assert_int_equal(channel_discards(s, "purged"), 10 - handled);
    WAIT_UNTIL(told_count(s, reader, TOLD_PURGED) == 10 - handled);
}

static void a_second_purge_also_says_what_is_still_open(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    process_freeze(start_reader(s, "--prefetch=4"));
    channel_send(s, 1, 10);
    run_ncs(s, 0, "purge", "c", "--wait=0");
    json_t *report = site_parse(s, run_ncs(s, 0, "purge", "c", "--wait=0", "--json").out);
    assert_int_equal(report_integer(report, "purged"), 0);
    assert_int_equal(channel_count(s, "purging"), 4);
    assert_int_equal(report_integer(report, "open"), 4);
}

static void open_events_whose_consumer_dies_are_not_reported_as_handled(site *s) {
    channel_start(s, BEST_EFFORT, ARGS("--grace", "200ms"));
    process *reader = start_reader(s, "--prefetch=4");
    process_freeze(reader);
    channel_send(s, 1, 10);
    process *purge = process_start(s, ARGS("ncs", "purge", "c", "--wait=1min", "--json"));
    WAIT_UNTIL(channel_count(s, "purging") == 4);
    process_kill(reader);
    json_t *report = json_array_get(printed_events(s, purge), 0);
    assert_int_equal(channel_count(s, "delivered"), 0);
    assert_int_equal(channel_count(s, "discarded"), 10);
    assert_int_equal(report_integer(report, "handled"), 0);
    assert_int_equal(report_integer(report, "purged"), channel_discards(s, "purged"));
}

static void a_purge_names_what_keep_last_held(site *s) {
    channel_start(s, PERSISTENT_EVENTS "KeepLast: true\n", NULL);
    channel_send(s, 1, 3);
    run_ncs(s, 0, "pub", "c", "Alarm", "{}", PROBE_PROTO);
    assert_string_equal(run_ncs(s, 0, "purge", "c").out,
                        "purged 0 pending events from c\nremoved 2 events that KeepLast held\n");
    site_restart_service(s);
    process *reader = start_reader(s, "--from=last");
    channel_send(s, 4, 4);
    await_printed(s, reader, "4");
}

static void a_purge_names_the_jobs_that_it_leaves(site *s) {
    channel_start(s, BEST_EFFORT, NULL);
    process *worker = start_worker(s, "--prefetch=2");
    process_freeze(worker);
    channel_send(s, 1, 10);
    assert_string_equal(run_ncs(s, 0, "purge", "c").out,
                        "purged 8 pending events from c\nleft 2 jobs with workers\n");
    process_thaw(worker);
    await_printed(s, worker, "1-2");
    WAIT_UNTIL(told_count(s, worker, TOLD_PURGED) == 8);
    assert_int_equal(channel_discards(s, "purged"), 8);
}

static void a_purge_of_one_type_leaves_the_others_also_in_the_history(site *s) {
    channel_start(s, PERSISTENT_EVENTS "Retention: 1h\n", NULL);
    assert_int_equal(process_stop(start_reader(s, "--durable=logger")), 0);
    channel_send(s, 1, 2);
    feed_ncs(s, 0, "{}\n{}\n{}\n", "pub", "c", "Alarm", PROBE_PROTO);
    channel_send(s, 3, 4);
    assert_refused(s, 2, "--schema needs --type", "purge", "c", "--schema=0");
    assert_refused(s, 1, "did you mean \"probe.Alarm\"?", "purge", "c", "--type=Alram");
    assert_refused(s, 1, "with the schema 0", "purge", "c", "--type=Alarm", "--schema=0");
    assert_contains(run_ncs(s, 0, "purge", "c", "--type=Alarm").out, "purged 3 pending events");
    site_restart_service(s);

    await_printed(s, start_reader(s, "--from=start"), "1-4");
    process *logger = start_reader(s, "--durable=logger");
    await_printed(s, logger, "1-4");
    WAIT_UNTIL(told_count(s, logger, TOLD_PURGED) == 3);
    assert_int_equal(channel_discards(s, "purged"), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_purge_waits_for_a_slow_handler_and_counts_its_event_as_handled),
        SITE_TEST(a_handler_that_outlasts_the_wait_leaves_its_events_open),
        SITE_TEST(a_frozen_consumers_events_are_open_until_it_answers),
        SITE_TEST(a_second_purge_also_says_what_is_still_open),
        SITE_TEST(open_events_whose_consumer_dies_are_not_reported_as_handled),
        SITE_TEST(a_purge_names_what_keep_last_held),
        SITE_TEST(a_purge_names_the_jobs_that_it_leaves),
        SITE_TEST(a_purge_of_one_type_leaves_the_others_also_in_the_history),
    };
    return RUN_TESTS(tests);
}
