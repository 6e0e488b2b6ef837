/* What a stop with SIGTERM keeps, and which events it marks as redelivered. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/system/tries.h"

static void stop_and_start(site *s) {
    assert_int_equal(process_stop(s->service), 0);
    site_restart_service(s);
}

static void await_return(recorder *seen, size_t times) {
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) == times);
}

static ncs_consumer *suspended_listener(site *s, recorder *seen) {
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", "gui", seen);
    assert_ok(ncs_consumer_suspend(consumer));
    return consumer;
}

static void a_backlog_in_memory_and_on_disk_outlasts_two_stops(site *s) {
    enum { EVENTS = 100000 };
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--memory", "1M"));
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = suspended_listener(s, seen);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_samples(supplier, 1, EVENTS);
    process *first = s->service;
    stop_and_start(s);
    assert_contains(process_err(first), "100000 pending events; they are kept for the next start");
    send_samples(supplier, EVENTS + 1, EVENTS + 5);
    stop_and_start(s);
    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    assert_samples(seen, 1, EVENTS + 5);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
    assert_int_equal(fridge_count(s, "gui", "delivered"), EVENTS + 5);
    assert_int_equal(report_integer(site_info(s, "fridge"), "gaps"), 0);
}

static void a_crash_after_the_next_start_is_a_gap_and_brings_nothing_back(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = suspended_listener(s, seen);
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, 5);
    stop_and_start(s);
    site_restart_service(s);
    assert_ok(ncs_consumer_resume(consumer));
    WAIT_UNTIL(recorder_losses(seen, NCS_LOSS_GAP) == 1);
    drain_consumer(consumer);
    assert_int_equal(recorder_count(seen), 0);
}

static void a_stop_that_was_cut_short_counts_what_it_lost(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_CONNECTIONS);
    fridge_enrol(s, client, "logger");
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 5);
    assert_int_equal(process_stop(s->service), 0);
    /* The token is the last thing that a stop writes. */
    assert_int_equal(remove(site_format(s, "%s/default/backlog.saved", s->data)), 0);
    site_restart_service(s);
    assert_int_equal(report_integer(json_object_get(site_info(s, "fridge"), "discards"), "restart"),
                     5);
    assert_int_equal(recorder_losses(fridge_collect(s, "logger"), NCS_LOSS_GAP), 1);
}

static void a_kill_during_the_stop_keeps_all_or_tells_of_a_gap(site *s) {
    enum { EVENTS = 30000 };
    uint64_t random = number_from_environment("NCS_SEED", 1);
    site_start(s);
    for (int round = 0; round < 8; round++) {
        recorder *seen = recorder_new(s);
        ncs_consumer *consumer = suspended_listener(s, seen);
        ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
        send_samples(supplier, 1, EVENTS);
        assert_ok(ncs_supplier_close(&supplier));
        process_signal(s->service, SIGTERM);
        pause_ms((int)draw_below(&random, 30));
        kill(process_pid(s->service), SIGKILL); /* it may have ended already */
        process_wait(s->service);
        site_restart_service(s);
        await_return(seen, 1);
        assert_ok(ncs_consumer_resume(consumer));
        drain_consumer(consumer);
        if (!recorder_losses(seen, NCS_LOSS_GAP)) assert_samples(seen, 1, EVENTS);
        assert_ok(ncs_consumer_close(&consumer));
    }
}

static void a_consumer_that_does_not_return_is_counted(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "200ms"));
    process *reader = process_start(s, ARGS("ncs", "sub", "fridge", "--as", "gui"));
    process_await_ready(reader);
    process_freeze(reader);
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, 5);
    stop_and_start(s);
    process_await_err(s->service, "discarded 5 pending events");
    process_kill(reader);
}

static void last_events_jobs_and_dead_letters_are_kept(site *s) {
    ncs_client *client = fridge_start(s, "KeepLast: true\n");
    tries *t = tries_new(s, 2, 2);
    t->rejects = true;
    ncs_consumer *worker = tries_open(client, t, OPTIONS(.group = "farm"));
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 3);
    drain_consumer(worker);
    assert_ok(ncs_consumer_suspend(worker));
    send_samples(supplier, 4, 6);
    stop_and_start(s);
    await_return(t->handled, 1);
    assert_ok(ncs_consumer_resume(worker));
    drain_consumer(worker);
    assert_string_equal(tries_text(s, t), "1 2 3 4 5 6");
    assert_int_equal(recorder_losses(t->handled, NCS_LOSS_GAP), 0);
    assert_string_equal(dead_numbers(s, NULL, NULL), "2");
    tries *late = tries_new(s, 0, 0);
    drain_consumer(tries_open(client, late, OPTIONS(.from = NCS_FROM_LAST)));
    assert_string_equal(tries_text(s, late), "6");
}

static void a_worker_is_told_of_a_crash_once_whatever_clean_stops_follow(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "1min"));
    process *late = process_start(s, ARGS("ncs", "sub", "fridge", "--group", "farm"));
    process_await_ready(late);
    process_freeze(late);
    tries *t = tries_new(s, 0, 0);
    ncs_consumer *worker = tries_open(site_client(s, NULL), t, OPTIONS(.group = "farm"));
    site_restart_service(s);
    await_return(t->handled, 1);
    for (size_t stops = 1; stops <= 2; stops++) {
        stop_and_start(s);
        await_return(t->handled, 1 + stops);
    }
    drain_consumer(worker);
    assert_int_equal(recorder_losses(t->handled, NCS_LOSS_GAP), 1);
    process_signal(late, SIGCONT);
    process_await_err(late, "there may be a gap");
}

static void a_crash_leaves_no_backlog_file_to_open(site *s) {
    site_start(s);
    process_kill(s->service);
    const char *path = site_write(s, "data/default/backlog.db", "left by a crash");
    site_restart_service(s);
    assert_int_equal(process_stop(s->service), 0);
    assert_int_not_equal(stat(path, &(struct stat){0}), 0);
}

/* A program takes three events of a long backlog and is killed, after the service has gone. */
static recorder *collect_after(site *s, const char *yaml, void (*restart)(site *s)) {
    ncs_client *client = fridge_start(s, yaml);
    fridge_enrol(s, client, "logger");
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    /* These three then leave together. One that shared a long batch might wait for a write. */
    send_samples(supplier, 1, 3);
    send_samples(supplier, 4, 50000);
    ncs_client_options options = {.size = sizeof options, .no_reconnect = true};
    tries *t = tries_new(s, 0, 0);
    recorder_hold(t->handled);
    tries_open(site_client(s, &options), t, OPTIONS(.durable = "logger", .prefetch = 3));
    WAIT_UNTIL(t->count == 1);
    restart(s);
    recorder *seen = fridge_collect(s, "logger");
    assert_int_equal(recorder_count(seen), 50000);
    return seen;
}

static void only_what_was_sent_is_marked(site *s) {
    assert_int_equal(count_redelivered(collect_after(s, PERSISTENT_EVENTS, stop_and_start)), 3);
}

static void only_what_was_sent_is_marked_under_an_order_policy(site *s) {
    assert_int_equal(count_redelivered(collect_after(
                         s, PERSISTENT_EVENTS "OrderPolicy: PriorityOrder\n", stop_and_start)),
                     3);
}

static void only_what_was_sent_is_marked_on_a_best_effort_channel(site *s) {
    assert_int_equal(count_redelivered(collect_after(s, PERSISTENT_CONNECTIONS, stop_and_start)),
                     3);
}

static void a_crash_marks_little_more(site *s) {
    recorder *seen = collect_after(s, PERSISTENT_EVENTS, site_restart_service);
    assert_in_range(count_redelivered(seen), 3, 3 * 1024);
    assert_true(recorder_event(seen, 2).redelivered);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_backlog_in_memory_and_on_disk_outlasts_two_stops),
        SITE_TEST(a_crash_after_the_next_start_is_a_gap_and_brings_nothing_back),
        SITE_TEST(a_stop_that_was_cut_short_counts_what_it_lost),
        SITE_TEST(a_kill_during_the_stop_keeps_all_or_tells_of_a_gap),
        SITE_TEST(a_consumer_that_does_not_return_is_counted),
        SITE_TEST(last_events_jobs_and_dead_letters_are_kept),
        SITE_TEST(a_worker_is_told_of_a_crash_once_whatever_clean_stops_follow),
        SITE_TEST(a_crash_leaves_no_backlog_file_to_open),
        SITE_TEST(only_what_was_sent_is_marked),
        SITE_TEST(only_what_was_sent_is_marked_under_an_order_policy),
        SITE_TEST(only_what_was_sent_is_marked_on_a_best_effort_channel),
        SITE_TEST(a_crash_marks_little_more),
    };
    return RUN_TESTS(tests);
}
