/* Durable consumers: their place while they are away, and who may have their name. */
#include "tests/system/persistence.h"

#include <string.h>

/* A holder of the name "logger" in a process of its own, which can be frozen. */
static process *start_holder(site *s) {
    process *holder = process_start(s, ARGS("ncs", "sub", "fridge", "probe.Sample", "--json",
                                            "--durable", "logger", "--as", "holder"));
    process_await_ready(holder);
    return holder;
}

static json_t *only_consumer(site *s) {
    json_t *info = site_info(s, "fridge");
    assert_int_equal(report_length(info, "consumers"), 1);
    return json_array_get(json_object_get(info, "consumers"), 0);
}

static void an_absent_consumer_is_listed_and_keeps_its_place_past_the_grace_period(site *s) {
    site_configure(s, "fridge", PERSISTENT_CONNECTIONS);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "100ms"));
    ncs_client *client = site_client(s, NULL);
    process_kill(start_holder(s));
    process *passing = process_start(s, ARGS("ncs", "sub", "fridge", "--as", "passing"));
    process_await_ready(passing);
    process_kill(passing);
    WAIT_UNTIL(!site_consumer_info(s, "fridge", "passing"));
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 20);

    json_t *info = only_consumer(s);
    assert_string_equal(report_text(info, "durable"), "logger");
    assert_false(report_flag(info, "connected"));
    assert_int_equal(report_integer(info, "pending"), 20);
    recorder *seen = fridge_collect(s, "logger");
    assert_samples(seen, 1, 20);
    assert_int_equal(count_redelivered(seen), 0);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
}

static void kick_removes_an_absent_consumer_for_good(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "logger");
    fridge_enrol(s, client, "other");
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 5);
    assert_ok(ncs_admin_kick(client, "fridge", "logger"));
    site_restart_service(s);

    assert_string_equal(report_text(only_consumer(s), "durable"), "other");
    assert_int_equal(recorder_count(fridge_collect(s, "logger")), 0);
    assert_samples(fridge_collect(s, "other"), 1, 5);
}

static void kick_closes_a_connected_consumer_and_takes_its_place(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    recorder *seen = recorder_new(s);
    assert_ok(ncs_consumer_suspend(fridge_resume(client, "logger", seen)));
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 5);
    assert_ok(ncs_admin_kick(client, "fridge", "logger"));
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CLOSED) == 1);
    site_restart_service(s);
    assert_int_equal(report_length(site_info(s, "fridge"), "consumers"), 0);
    assert_int_equal(report_integer(site_info(s, "fridge"), "pending"), 0);
}

typedef struct quitter {
    recorder *seen;
    ncs_consumer *consumer;
    int64_t last;
} quitter;

static void suspend_at_last(const ncs_event *event, void *user) {
    const quitter *self = user;
    const Probe__Sample *sample = ncs_event_body(event);
    if (sample->number == self->last) (void)ncs_consumer_suspend(self->consumer);
    record_event(event, self->seen);
}

static void a_clean_close_in_mid_stream_leaves_nothing_marked(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "logger");
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 400);

    quitter *q = site_alloc(s, sizeof *q);
    q->seen = recorder_new(s);
    for (int turn = 1; turn <= 4; turn++) {
        q->last = INT64_C(100) * turn;
        assert_ok(fridge_claim(site_client(s, NULL), "logger", q->seen, &q->consumer));
        assert_ok(ncs_subscribe(q->consumer, SAMPLE, suspend_at_last, q, NULL));
        assert_ok(ncs_consumer_ready(q->consumer));
        WAIT_UNTIL((int64_t)recorder_count(q->seen) >= q->last);
        assert_ok(ncs_consumer_close(&q->consumer));
        if (turn > 1) site_restart_service(s);
        assert_samples(q->seen, 1, q->last);
        assert_int_equal(fridge_count(s, "logger", "pending"), 400 - q->last);
    }
    assert_int_equal(count_redelivered(q->seen), 0);
}

static void a_durable_name_needs_a_persistent_channel(site *s) {
    ncs_client *client = fridge_start(s, "Priority: 1\n");
    open_supplier(client, "fridge", NULL, NULL);
    ncs_consumer *consumer = NULL;
    assert_fails(fridge_claim(client, "logger", recorder_new(s), &consumer), NCS_UNSUPPORTED,
                 "ConnectionReliability: Persistent");
    assert_null(consumer);
    assert_int_equal(report_length(site_info(s, "fridge"), "consumers"), 0);
}

static void a_malformed_durable_name_is_refused(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    ncs_consumer *consumer = NULL;
    assert_fails(fridge_claim(client, "two words", recorder_new(s), &consumer), NCS_INVALID,
                 "durable name");
}

static void a_second_claimant_is_refused_while_the_holder_answers(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    recorder *seen = recorder_new(s);
    ncs_consumer *holder = fridge_resume(client, "logger", seen), *second = NULL;
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    assert_fails(fridge_claim(site_client(s, NULL), "logger", recorder_new(s), &second),
                 NCS_CONFLICT, "is in use by");
    assert_fails(fridge_claim(client, "logger", recorder_new(s), &second), NCS_CONFLICT,
                 "is in use by");

    /* A busy handler is not a dead holder. */
    recorder_hold(seen);
    send_samples(supplier, 1, 5);
    WAIT_UNTIL(recorder_count(seen) == 1);
    assert_fails(fridge_claim(site_client(s, NULL), "logger", recorder_new(s), &second),
                 NCS_CONFLICT, "is in use by");
    recorder_release(seen);
    drain_consumer(holder);
    assert_samples(seen, 1, 5);
    assert_int_equal(recorder_states(seen, NCS_STATE_CLOSED), 0);
}

static void check_fencing(site *s, bool with_restart) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    process *holder = start_holder(s);
    process_freeze(holder);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 5);

    recorder *seen = recorder_new(s);
    int64_t claimed = now_ms();
    ncs_consumer *heir = fridge_resume(client, "logger", seen);
    assert_true(now_ms() - claimed >= 990);
    drain_consumer(heir);
    assert_samples(seen, 1, 5);
    assert_int_equal(count_redelivered(seen), 5);
    assert_ok(ncs_consumer_close(&heir));
    send_samples(supplier, 6, 10);
    if (with_restart) site_restart_service(s);

    process_thaw(holder);
    assert_int_equal(process_wait(holder), 1);
    assert_contains(process_err(holder), "taken over");
    assert_samples(fridge_collect(s, "logger"), 6, 10);
}

static void a_stopped_holder_is_replaced_and_fenced_off(site *s) {
    check_fencing(s, false);
}

static void a_replaced_holder_stays_fenced_off_after_a_restart(site *s) {
    check_fencing(s, true);
}

static void a_backlog_outlasts_the_timeout_of_the_old_connection(site *s) {
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--client-timeout", "3s", "--grace", "100ms"));
    ncs_client *client = site_client(s, NULL);
    process *holder = start_holder(s);
    process_freeze(holder);
    /* It falls silent later than the holder, so its removal shows that the holder's time is up. */
    process *witness = process_start(s, ARGS("ncs", "sub", "fridge", "--as", "witness"));
    process_await_ready(witness);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 50);

    recorder *seen = recorder_new(s);
    ncs_consumer *returned = NULL;
    assert_ok(fridge_claim(client, "logger", seen, &returned));
    process_freeze(witness);
    assert_ok(ncs_consumer_suspend(returned));
    assert_ok(ncs_subscribe(returned, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(returned));
    send_samples(supplier, 51, 100);
    WAIT_UNTIL(!site_consumer_info(s, "fridge", "witness"));
    process_kill(holder);

    assert_true(report_flag(only_consumer(s), "connected"));
    assert_int_equal(report_integer(only_consumer(s), "pending"), 100);
    assert_ok(ncs_consumer_resume(returned));
    drain_consumer(returned);
    assert_samples(seen, 1, 100);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
    assert_int_equal(recorder_states(seen, NCS_STATE_RECONNECTING), 0);
}

static void a_holder_that_timed_out_returns_to_its_place(site *s) {
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--client-timeout", "1s", "--grace", "100ms"));
    process *holder = start_holder(s);
    process_freeze(holder);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_samples(supplier, 1, 5);
    WAIT_UNTIL(!report_flag(only_consumer(s), "connected"));
    send_samples(supplier, 6, 10);

    process_thaw(holder);
    WAIT_UNTIL(report_integer(only_consumer(s), "pending") == 0);
    assert_int_equal(process_stop(holder), 0);
    int64_t next = 1;
    for (char *rest = site_format(s, "%s", process_out(holder)), *line;
         *(line = strsep(&rest, "\n"));)
        assert_int_equal(report_integer(site_parse(s, line), "count"), next++);
    assert_int_equal(next, 11);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(an_absent_consumer_is_listed_and_keeps_its_place_past_the_grace_period),
        SITE_TEST(kick_removes_an_absent_consumer_for_good),
        SITE_TEST(kick_closes_a_connected_consumer_and_takes_its_place),
        SITE_TEST(a_clean_close_in_mid_stream_leaves_nothing_marked),
        EVERY_SITE_TEST(a_durable_name_needs_a_persistent_channel),
        SITE_TEST(a_malformed_durable_name_is_refused),
        EVERY_SITE_TEST(a_second_claimant_is_refused_while_the_holder_answers),
        SITE_TEST(a_stopped_holder_is_replaced_and_fenced_off),
        SITE_TEST(a_replaced_holder_stays_fenced_off_after_a_restart),
        SITE_TEST(a_backlog_outlasts_the_timeout_of_the_old_connection),
        SITE_TEST(a_holder_that_timed_out_returns_to_its_place),
    };
    return RUN_TESTS(tests);
}
