/* Events that are sent twice are handled once, whether or not the channel keeps their order. */
#include "tests/system/relay.h"
#include "tests/system/scene.h"
#include "tests/system/stream.h"

#include <inttypes.h>

#define BY_PRIORITY "OrderPolicy: PriorityOrder\n"

static relay *start_relayed(site *s, const char *yaml) {
    site_configure(s, "fridge", yaml);
    site_start_naming(s, NULL);
    return relay_start_with_service(s, "1h");
}

/* A supplier that hears of no acceptance after sample 1's, and so sends all later ones again. */
static ncs_supplier *open_deaf_supplier(site *s, relay *between) {
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    send_samples(supplier, 1, 1);
    relay_deafen(between);
    return supplier;
}

static void await_accepted(site *s, int64_t count) {
    WAIT_UNTIL(report_integer(site_info(s, "fridge"), "accepted") == count);
}

static void after_a_restart_a_resent_event_never_follows_a_later_one(site *s) {
    relay *between = start_relayed(s, "");
    ncs_supplier *supplier = open_deaf_supplier(s, between);
    publish_samples(supplier, 2, 2);
    await_accepted(s, 2);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    publish_samples(supplier, 3, 3);
    WAIT_UNTIL(recorder_count(seen) == 1);
    assert_int_equal(supplier_stats(supplier).pending, 2);

    relay_restart_service(between, s);
    send_samples(supplier, 4, 4);
    drain_consumer(consumer);
    assert_int_equal(report_integer(site_info(s, "fridge"), "accepted"), 3);
    assert_string_equal(handled_numbers(s, seen), "3-4");
}

static void an_overtaken_event_that_is_resent_is_handled_and_the_other_is_not_again(site *s) {
    relay *between = start_relayed(s, BY_PRIORITY);
    ncs_supplier *supplier = open_deaf_supplier(s, between);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, NULL);
    options.prefetch = 1;
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "fridge", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_suspend(consumer));
    assert_ok(ncs_consumer_ready(consumer));
    publish_samples(supplier, 2, 2);
    ncs_property urgent = {NCS_HEADER_PRIORITY, NCS_INTEGER, {.integer = 1}};
    assert_ok(publish_with(supplier, 3, urgent));
    await_accepted(s, 3);
    recorder_hold(seen);
    assert_ok(ncs_consumer_resume(consumer));
    WAIT_UNTIL(recorder_count(seen) == 1);

    relay_restart_service(between, s);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    recorder_release(seen);
    drain_consumer(consumer);
    assert_string_equal(handled_numbers(s, seen), "3 2");
}

static ncs_status publish_shuffled(ncs_supplier *supplier, int64_t number) {
    ncs_property priority = {NCS_HEADER_PRIORITY, NCS_INTEGER, {.integer = number * 7 % 11}};
    return publish_with(supplier, number, priority);
}

/* Lets a backlog form, so that events overtake each other, and returns while it is worked off. */
static void stir(stream *flow, recorder *seen) {
    recorder_hold(seen);
    stream_advance(flow, 400);
    size_t handled = recorder_count(seen);
    recorder_release(seen);
    WAIT_UNTIL(recorder_count(seen) >= handled + 50);
}

/* None came twice, some came out of order, and none from `first_safe` to `last` is missing. */
static void assert_each_once(site *s, recorder *seen, int64_t first_safe, int64_t last) {
    bool *handled = site_alloc(s, (size_t)last + 1);
    size_t overtaken = 0;
    int64_t previous = 0;
    for (size_t i = 0; i < recorder_count(seen); i++) {
        int64_t number = recorder_event(seen, i).number;
        require(number >= 1 && number <= last);
        if (handled[number]) FAIL("sample %" PRId64 " was handled twice", number);
        handled[number] = true;
        if (number < previous) overtaken++;
        previous = number;
    }
    assert_int_not_equal(overtaken, 0);
    for (int64_t number = first_safe; number <= last; number++)
        if (!handled[number]) FAIL("sample %" PRId64 " is missing", number);
}

static void connections_cut_under_reordered_traffic_lose_and_repeat_nothing(site *s) {
    relay *between = start_relayed(s, BY_PRIORITY);
    recorder *seen = recorder_new(s);
    recorder *told = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", "gui", seen);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, told);
    stream *flow = stream_start_with(s, supplier, publish_shuffled);
    const relay_mode before_the_cut[] = {RELAY_PASS, RELAY_DROP_TO_SERVICE, RELAY_DROP_TO_CLIENTS};
    for (size_t cuts = 1; cuts <= 6; cuts++) {
        stir(flow, seen);
        relay_set(between, before_the_cut[cuts % 3]);
        stream_advance(flow, 50);
        relay_cut(between, RELAY_PASS);
        WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) >= cuts);
        WAIT_UNTIL(recorder_states(told, NCS_STATE_CONNECTED) >= cuts);
    }
    int64_t last = stream_finish(flow);
    drain_consumer(consumer);
    assert_each_once(s, seen, 1, last);
    assert_int_equal(recorder_lines(seen, "loss "), 0);
    assert_int_equal(report_integer(site_consumer_info(s, "fridge", "gui"), "delivered"), last);
}

static void restarts_under_reordered_traffic_repeat_nothing_and_each_gap_is_told(site *s) {
    enum { RESTARTS = 4 };
    scene c = scene_start(s, BY_PRIORITY);
    stream *flow = stream_start_with(s, c.supplier, publish_shuffled);
    int64_t first_safe = 1;
    for (int i = 0; i < RESTARTS; i++) {
        stir(flow, c.seen);
        process_kill(s->service);
        first_safe = stream_published(flow) + 2;
        scene_restart(&c);
    }
    stir(flow, c.seen);
    int64_t last = stream_finish(flow);
    drain_consumer(c.consumer);
    assert_each_once(s, c.seen, first_safe, last);
    assert_int_equal(recorder_losses(c.seen, NCS_LOSS_GAP), RESTARTS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(after_a_restart_a_resent_event_never_follows_a_later_one),
        SITE_TEST(an_overtaken_event_that_is_resent_is_handled_and_the_other_is_not_again),
        SITE_TEST(connections_cut_under_reordered_traffic_lose_and_repeat_nothing),
        SITE_TEST(restarts_under_reordered_traffic_repeat_nothing_and_each_gap_is_told),
    };
    return RUN_TESTS(tests);
}
