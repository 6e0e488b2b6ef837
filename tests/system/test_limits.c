/* Limits on pending events: who waits, what is discarded, and who is told. */
#include "tests/system/peer.h"
#include "tests/system/scene.h"

#include <string.h>

/* Samples 41 to 45 have both the highest priority and the latest deadline. */
static void send_a_hundred_while_suspended(const scene *c, const char *header) {
    assert_ok(ncs_consumer_suspend(c->consumer));
    for (int64_t number = 1; number <= 100; number++) {
        int64_t rank = number >= 41 && number <= 45 ? 9 : 1 + number % 7;
        ncs_property value = {header, NCS_INTEGER, {.integer = rank}};
        if (strcmp(header, NCS_HEADER_TIMEOUT) == 0) value.value.integer *= HOUR_NS;
        assert_ok(publish_with(c->supplier, number, value));
    }
    assert_ok(ncs_flush(c->supplier, PATIENCE_MS));
    scene_resume(c);
}

static void check_policy(site *s, const char *policy, const char *header, const char *kept) {
    scene c =
        scene_start(s, site_format(s, "MaxEventsPerConsumer: 5\nDiscardPolicy: %s\n", policy));
    send_a_hundred_while_suspended(&c, header);
    assert_handled(&c, kept);
    assert_lost(&c, "limit 95");
}

static void any_order_keeps_the_newest(site *s) {
    check_policy(s, "AnyOrder", NCS_HEADER_PRIORITY, "96-100");
}

static void fifo_order_keeps_the_newest(site *s) {
    check_policy(s, "FifoOrder", NCS_HEADER_PRIORITY, "96-100");
}

static void lifo_order_keeps_the_oldest(site *s) {
    check_policy(s, "LifoOrder", NCS_HEADER_PRIORITY, "1-5");
}

static void priority_order_keeps_the_most_urgent(site *s) {
    check_policy(s, "PriorityOrder", NCS_HEADER_PRIORITY, "41-45");
}

static void deadline_order_keeps_those_that_last_longest(site *s) {
    check_policy(s, "DeadlineOrder", NCS_HEADER_TIMEOUT, "41-45");
}

static void events_in_flight_count_towards_the_limit_and_take_half_of_it(site *s) {
    scene c = scene_start(s, "MaxEventsPerConsumer: 10\n");
    scene_stall(&c);
    send_samples(c.supplier, 2, 5);
    send_samples(c.supplier, 6, 100);
    assert_int_equal(report_integer(scene_info(&c), "pending"), 10);
    recorder_release(c.seen);
    assert_lost(&c, "limit 90");
    assert_handled(&c, "1-5 96-100");
}

static void a_consumer_s_own_limit_and_policy_affect_it_alone(site *s) {
    ncs_consumer_options own = {.max_events = 5, .discard = NCS_DISCARD_LOWEST_PRIORITY};
    scene c = scene_start_with(s, "DiscardPolicy: LifoOrder\n", own);
    recorder *all = recorder_new(s);
    ncs_consumer *archive = open_listener(c.client, "fridge", "archive", all);
    assert_ok(ncs_consumer_suspend(archive));
    send_a_hundred_while_suspended(&c, NCS_HEADER_PRIORITY);
    assert_handled(&c, "41-45");
    assert_lost(&c, "limit 95");
    assert_ok(ncs_consumer_resume(archive));
    drain_consumer(archive);
    assert_samples(all, 1, 100);
}

static void a_consumer_s_own_limit_takes_the_channel_s_policy_and_survives_a_restart(site *s) {
    scene c =
        scene_start_with(s, "DiscardPolicy: LifoOrder\n", (ncs_consumer_options){.max_events = 3});
    scene_restart(&c);
    send_a_hundred_while_suspended(&c, NCS_HEADER_PRIORITY);
    assert_handled(&c, "1-3");
    assert_lost(&c, "limit 97");
}

static void a_consumer_cannot_raise_the_channel_s_limit(site *s) {
    scene c =
        scene_start_with(s, "MaxEventsPerConsumer: 2\n", (ncs_consumer_options){.max_events = 50});
    send_a_hundred_while_suspended(&c, NCS_HEADER_PRIORITY);
    assert_handled(&c, "99-100");
    assert_lost(&c, "limit 98");
}

static void an_unknown_discard_policy_is_refused(site *s) {
    site_start(s);
    ncs_consumer_options options = {.size = sizeof options, .discard = (ncs_discard)5};
    ncs_consumer *consumer = NULL;
    assert_fails(ncs_consumer_open(site_client(s, NULL), "fridge", &options, &consumer),
                 NCS_INVALID, "ncs_discard");
}

static void await_held_back(site *s, const char *supplier) {
    WAIT_UNTIL(
        json_is_string(json_object_get(site_supplier_info(s, "fridge", supplier), "waiting")));
}

static void what_a_full_channel_does_not_take_is_reported_as_refused(site *s) {
    scene c = scene_start(s, "MaxQueueLength: 10\n");
    scene_stall(&c);
    publish_samples(c.supplier, 2, 30);
    await_held_back(s, "sensor");
    WAIT_UNTIL(supplier_stats(c.supplier).accepted == 10);
    assert_fails(ncs_supplier_finish(c.supplier, 100), NCS_FULL, "20 ");
    assert_ok(ncs_supplier_close(&c.supplier));
    assert_int_equal(recorder_fates(c.told, NCS_FATE_ACCEPTED), 10);
    assert_int_equal(recorder_fates(c.told, NCS_FATE_REFUSED), 20);
    recorder_release(c.seen);
    assert_lost(&c, "");
    assert_handled(&c, "1-10");
}

static void a_supplier_that_was_held_back_goes_on_when_there_is_room(site *s) {
    scene c = scene_start(s, "MaxQueueLength: 10\n");
    scene_stall(&c);
    publish_samples(c.supplier, 2, 300);
    await_held_back(s, "sensor");
    recorder_release(c.seen);
    assert_ok(ncs_flush(c.supplier, PATIENCE_MS));
    assert_lost(&c, "");
    assert_handled(&c, "1-300");
}

static void a_full_channel_that_rejects_nothing_discards_instead(site *s) {
    scene c = scene_start(s, "MaxQueueLength: 10\nRejectNewEvents: false\n");
    scene_stall(&c);
    send_samples(c.supplier, 2, 5);
    send_samples(c.supplier, 6, 30);
    recorder_release(c.seen);
    assert_lost(&c, "limit 20");
    assert_handled(&c, "1-5 26-30");
}

static void the_error_of_a_full_channel_names_the_consumer_and_the_limit(site *s) {
    scene c = scene_start(s, "MaxQueueLength: 10\n");
    ncs_supplier_options options = {
        .size = sizeof options, .name = "small", .buffer_size = 16384, .timeout_ms = 1000};
    ncs_supplier *small = NULL;
    assert_ok(ncs_supplier_open(c.client, "fridge", &options, &small));
    assert_ok(ncs_consumer_suspend(c.consumer));
    publish_samples(small, 1, 11);
    await_held_back(s, "small");

    ncs_status status = NCS_OK;
    for (int64_t i = 12; i < 1000 && !status; i++) status = publish_sample(small, 0, i, 1000);
    assert_fails(status, NCS_FULL, "channel \"fridge\" is full: consumer \"gui\"");
    assert_contains(ncs_last_error(), "has 10 events pending, and MaxQueueLength is 10");
    assert_fails(ncs_flush(small, 0), NCS_FULL, "consumer \"gui\"");

    send_samples(open_supplier(c.client, "mount", NULL, NULL), 1, 100);
    scene_resume(&c);
    assert_ok(ncs_flush(small, PATIENCE_MS));
}

static void a_frozen_consumer_s_place_is_freed_at_the_client_timeout(site *s) {
    site_configure(s, "fridge", "MaxConsumers: 1\n");
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--client-timeout", "2s", "--grace", "1h"));
    ncs_client *client = site_client(s, NULL);
    peer *sleeper = peer_start(s, "sleeper", "fridge");
    peer_do(sleeper, "consume");
    int64_t before_its_last_word = now_ms();
    peer_do(sleeper, "drain");
    process_freeze(sleeper->process);

    ncs_consumer *newcomer = NULL;
    assert_fails(ncs_consumer_open(client, "fridge", NULL, &newcomer), NCS_LIMIT, "MaxConsumers");
    WAIT_WITHIN(6000, ncs_consumer_open(client, "fridge", NULL, &newcomer) == NCS_OK);
    assert_true(now_ms() - before_its_last_word >= 2000);
    assert_null(site_consumer_info(s, "fridge", "sleeper"));

    process_thaw(sleeper->process);
    assert_ok(ncs_consumer_close(&newcomer));
    WAIT_UNTIL(peer_printed(sleeper, "gap") == 1);
    peer_finish(sleeper);
}

static void every_reason_for_a_loss_is_told_and_the_counts_add_up(site *s) {
    scene c = scene_start(s, "MaxEventsPerConsumer: 8\n");
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_samples(c.supplier, 1, 12);
    assert_ok(ncs_admin_purge(c.client, "fridge", NULL));
    for (int64_t i = 13; i <= 15; i++) send_with(c.supplier, i, NCS_HEADER_TIMEOUT, 1);
    WAIT_UNTIL(report_integer(scene_info(&c), "pending") == 0);
    ncs_type *type = NULL;
    assert_ok(ncs_type_from_descriptor(SAMPLE, &type));
    ncs_status status = ncs_publish_bytes(c.supplier, type, "\xff\xff", 2, NULL);
    ncs_type_release(&type);
    assert_ok(status);
    send_samples(c.supplier, 17, 18);

    scene_resume(&c);
    assert_handled(&c, "17-18");
    assert_lost(&c, "unreadable 1 limit 4 expired 3 purged 8");
    assert_int_equal(report_integer(site_info(s, "fridge"), "accepted"), 2 + 1 + 4 + 3 + 8);
}

static void without_a_callback_a_discard_is_logged(site *s) {
    scene c = scene_start(s, "");
    ncs_consumer_options options = {.size = sizeof options, .name = "mute", .max_events = 1};
    ncs_consumer *mute = NULL;
    assert_ok(ncs_consumer_open(c.client, "fridge", &options, &mute));
    assert_ok(ncs_subscribe(mute, SAMPLE, record_event, recorder_new(s), NULL));
    assert_ok(ncs_consumer_suspend(mute));
    assert_ok(ncs_consumer_ready(mute));
    send_samples(c.supplier, 1, 2);
    WAIT_UNTIL(recorder_line(c.seen, "warning: consumer \"mute\""));
    assert_contains(recorder_line(c.seen, "warning: consumer \"mute\""), "1 event on channel");
}

int main(int argc, char **argv) {
    if (argc > 1) return peer_main(argv);
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(any_order_keeps_the_newest),
        EVERY_SITE_TEST(fifo_order_keeps_the_newest),
        EVERY_SITE_TEST(lifo_order_keeps_the_oldest),
        EVERY_SITE_TEST(priority_order_keeps_the_most_urgent),
        EVERY_SITE_TEST(deadline_order_keeps_those_that_last_longest),
        EVERY_SITE_TEST(events_in_flight_count_towards_the_limit_and_take_half_of_it),
        EVERY_SITE_TEST(a_consumer_s_own_limit_and_policy_affect_it_alone),
        SITE_TEST(a_consumer_s_own_limit_takes_the_channel_s_policy_and_survives_a_restart),
        EVERY_SITE_TEST(a_consumer_cannot_raise_the_channel_s_limit),
        EVERY_SITE_TEST(an_unknown_discard_policy_is_refused),
        EVERY_SITE_TEST(what_a_full_channel_does_not_take_is_reported_as_refused),
        EVERY_SITE_TEST(a_supplier_that_was_held_back_goes_on_when_there_is_room),
        EVERY_SITE_TEST(a_full_channel_that_rejects_nothing_discards_instead),
        EVERY_SITE_TEST(the_error_of_a_full_channel_names_the_consumer_and_the_limit),
        SITE_TEST(a_frozen_consumer_s_place_is_freed_at_the_client_timeout),
        EVERY_SITE_TEST(every_reason_for_a_loss_is_told_and_the_counts_add_up),
        EVERY_SITE_TEST(without_a_callback_a_discard_is_logged),
    };
    return RUN_TESTS(tests);
}
