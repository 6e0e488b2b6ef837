/* A message is lost, and then the one who could have sent it again dies or leaves. */
#include "tests/system/farm.h"
#include "tests/system/persistence.h"
#include "tests/system/relay.h"

#define LIMITED PERSISTENT_EVENTS "MaxEventsPerConsumer: 2\n"

static relay *start_relayed(site *s, const char *channel, const char *yaml) {
    site_configure(s, channel, yaml);
    site_start_naming(s, NULL);
    return relay_start_with_service(s, "1h");
}

static void a_job_that_is_resent_to_a_new_service_is_marked(site *s) {
    relay *between = start_relayed(s, "jobs", STRICT_FARM);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "jobs", NULL, NULL);
    send_samples(supplier, 1, 1);
    relay_deafen(between);
    publish_samples(supplier, 2, 2);
    worker first = farm_hire(s, "first", 0);
    WAIT_UNTIL(recorder_count(first.seen) == 2);
    assert_ok(ncs_consumer_close(&first.consumer));

    relay_restart_service(between, s);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    send_samples(supplier, 3, 3);
    worker second = farm_hire(s, "second", 0);
    worker_catch_up(second);
    assert_samples(second.seen, 2, 3);
    assert_true(recorder_event(second.seen, 0).redelivered);
    assert_false(recorder_event(second.seen, 1).redelivered);
}

/* It has handled samples 1 to 3, of which the restarted service knows nothing, and is suspended. */
static ncs_consumer *open_ahead_of_the_service(site *s, recorder *seen) {
    relay *between = start_relayed(s, "fridge", PERSISTENT_EVENTS);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = fridge_resume(client, "logger", seen);
    recorder_hold(seen);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 3);
    relay_set(between, RELAY_DROP_TO_SERVICE);
    recorder_release(seen);
    WAIT_UNTIL(consumer_stats(consumer).handled == 3);
    process_kill(s->service);
    relay_cut(between, RELAY_PASS);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_RECONNECTING) > 0);
    assert_ok(ncs_consumer_suspend(consumer));
    relay_restart_service(between, s);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) > 0);
    return consumer;
}

static void closing_before_the_repeats_have_passed_says_that_they_may_come_again(site *s) {
    ncs_consumer *consumer = open_ahead_of_the_service(s, recorder_new(s));
    assert_fails(ncs_consumer_close(&consumer), NCS_UNREACHABLE, "may come again");
    assert_int_equal(count_redelivered(fridge_collect(s, "logger")), 3);
}

static void closing_after_them_is_exact(site *s) {
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_ahead_of_the_service(s, seen);
    assert_ok(ncs_consumer_resume(consumer));
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    assert_samples(seen, 1, 3);
    assert_int_equal(recorder_count(fridge_collect(s, "logger")), 0);
}

static void discards_are_told_once_though_the_notice_and_the_service_are_lost(site *s) {
    relay *between = start_relayed(s, "fridge", LIMITED);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    assert_ok(ncs_consumer_suspend(consumer));
    relay_deafen(between);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_samples(supplier, 1, 5);
    send_alarms(supplier, 1); /* the discards are stored with it */
    for (size_t restarts = 1; restarts <= 2; restarts++) {
        relay_restart_service(between, s);
        WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) >= restarts);
        assert_ok(ncs_consumer_resume(consumer));
        drain_consumer(consumer);
        assert_samples(seen, 4, 5);
        assert_int_equal(recorder_lost(seen, NCS_LOSS_LIMIT), 3);
    }
}

/* Never polled, it is sent what there is to tell, and tells its program nothing. */
static void open_and_close_unheard(ncs_client *client) {
    ncs_consumer_options options = {sizeof options, .durable = "logger", .polled = true};
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(client, "fridge", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, NULL, NULL, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    assert_ok(ncs_consumer_close(&consumer));
}

static void discards_that_one_program_never_heard_of_are_told_to_the_next(site *s) {
    ncs_client *client = fridge_start(s, LIMITED);
    fridge_enrol(s, client, "logger");
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 5);
    open_and_close_unheard(client);
    assert_int_equal(recorder_lost(fridge_collect(s, "logger"), NCS_LOSS_LIMIT), 3);
    assert_int_equal(recorder_lost(fridge_collect(s, "logger"), NCS_LOSS_LIMIT), 0);
}

static void a_gap_that_one_program_never_heard_of_is_told_to_the_next(site *s) {
    fridge_enrol(s, fridge_start(s, PERSISTENT_CONNECTIONS), "logger");
    site_restart_service(s);
    open_and_close_unheard(site_client(s, NULL));
    assert_int_equal(recorder_losses(fridge_collect(s, "logger"), NCS_LOSS_GAP), 1);
    assert_int_equal(recorder_losses(fridge_collect(s, "logger"), NCS_LOSS_GAP), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_job_that_is_resent_to_a_new_service_is_marked),
        SITE_TEST(closing_before_the_repeats_have_passed_says_that_they_may_come_again),
        SITE_TEST(closing_after_them_is_exact),
        SITE_TEST(discards_are_told_once_though_the_notice_and_the_service_are_lost),
        SITE_TEST(discards_that_one_program_never_heard_of_are_told_to_the_next),
        SITE_TEST(a_gap_that_one_program_never_heard_of_is_told_to_the_next),
    };
    return RUN_TESTS(tests);
}
