/* Batch handlers, and the pacing of deliveries. */
#include "tests/system/scene.h"

#include <stdatomic.h>

enum { MAX_BATCHES = 256 };

typedef struct batches {
    recorder *seen;
    ncs_consumer *consumer;
    ncs_status (*after_first)(struct batches *);
    atomic_int outcome;
    size_t sizes[MAX_BATCHES];
    atomic_size_t count;
    atomic_size_t unpacked;
    atomic_bool released;
} batches;

static void record_batch(const ncs_event *const *events, size_t count, void *user) {
    batches *b = user;
    for (size_t i = 0; i < count; i++) {
        record_event(events[i], b->seen);
        if (ncs_event_body(events[i])) b->unpacked++;
    }
    if (b->count == 0 && b->after_first) b->outcome = (int)b->after_first(b);
    if (b->count < MAX_BATCHES) b->sizes[b->count] = count;
    b->count++;
}

static batches *new_batches(const scene *c, recorder *seen) {
    batches *b = site_alloc(c->site, sizeof *b);
    b->seen = seen;
    b->consumer = c->consumer;
    return b;
}

static batches *subscribe_in_batches(const scene *c, size_t max_batch,
                                     ncs_status (*after_first)(batches *)) {
    batches *b = new_batches(c, c->seen);
    b->after_first = after_first;
    ncs_subscribe_options options = {.size = sizeof options, .max_batch = max_batch};
    assert_ok(ncs_subscribe_batch(c->consumer, SAMPLE, record_batch, b, &options));
    return b;
}

static const char *sizes_of(site *s, const batches *b) {
    const char *text = "";
    for (size_t i = 0; i < b->count && i < MAX_BATCHES; i++)
        text = site_format(s, "%s%s%zu", text, i ? " " : "", b->sizes[i]);
    return text;
}

/* Each from a new supplier, so that no two travel together. */
static void send_lone_samples(const scene *c, int64_t first, int64_t last) {
    for (int64_t i = first; i <= last; i++)
        send_samples(open_supplier(c->client, "fridge", NULL, NULL), i, i);
}

/* Each event is flushed, as otherwise timing decides how many travel together. */
static void a_batch_handler_gets_what_has_arrived_in_up_to_256_deliveries(site *s) {
    scene c = scene_start(s, "");
    batches *b = subscribe_in_batches(&c, 0, NULL);
    scene_stall(&c);
    for (int i = 2; i <= 301; i++) send_samples(c.supplier, i, i);
    recorder_release(c.seen);
    assert_lost(&c, "");
    assert_handled(&c, "1-301");
    assert_string_equal(sizes_of(s, b), "1 256 44");
}

/* Pacing releases all the events at once, however many deliveries they take. */
static void a_batch_has_at_most_1024_events_by_default(site *s) {
    scene c = scene_start(s, "PacingInterval: 1h\n");
    batches *b = subscribe_in_batches(&c, 0, NULL);
    send_samples(c.supplier, 1, 1500);
    scene_reload(&c, "PacingInterval: 1ms\n");
    assert_lost(&c, "");
    assert_handled(&c, "1-1500");
    assert_string_equal(sizes_of(s, b), "1024 476");
}

static void a_subscription_can_ask_for_smaller_batches(site *s) {
    scene c = scene_start(s, "");
    batches *b = subscribe_in_batches(&c, 7, NULL);
    scene_stall(&c);
    send_samples(c.supplier, 2, 21);
    recorder_release(c.seen);
    drain_consumer(c.consumer);
    assert_handled(&c, "1-21");
    assert_string_equal(sizes_of(s, b), "1 7 7 6");
}

static void a_batch_ends_where_another_subscription_s_event_comes(site *s) {
    scene c = scene_start(s, "");
    batches *samples = subscribe_in_batches(&c, 0, NULL);
    batches *alarms = new_batches(&c, c.seen);
    assert_ok(ncs_subscribe_bytes_batch(c.consumer, "probe.A*", record_batch, alarms, NULL));
    scene_stall(&c);
    send_samples(c.supplier, 2, 4);
    send_alarms(c.supplier, 2);
    send_samples(c.supplier, 5, 6);
    recorder_release(c.seen);
    drain_consumer(c.consumer);
    assert_handled(&c, "1-4 0 0 5-6");
    assert_string_equal(sizes_of(s, samples), "1 3 2");
    assert_string_equal(sizes_of(s, alarms), "2");
    assert_int_equal(samples->unpacked, 6);
    assert_int_equal(alarms->unpacked, 0);
    assert_string_equal(recorder_event(c.seen, 4).type, ALARM->name);
    assert_int_not_equal(recorder_event(c.seen, 4).size, 0);
}

static void lone_events_of_several_suppliers_are_held_until_they_fill_a_batch(site *s) {
    scene c = scene_start(s, "MaximumBatchSize: 4\nPacingInterval: 1h\n");
    batches *b = subscribe_in_batches(&c, 100, NULL);
    send_lone_samples(&c, 1, 11);
    WAIT_UNTIL(report_integer(scene_info(&c), "delivered") == 8);
    assert_int_equal(report_integer(scene_info(&c), "pending"), 3);
    assert_string_equal(sizes_of(s, b), "4 4");
    send_samples(c.supplier, 12, 20);
    assert_lost(&c, "");
    assert_handled(&c, "1-20");
    assert_string_equal(sizes_of(s, b), "4 4 4 4 4");
}

static void a_batch_that_does_not_fill_leaves_after_the_pacing_interval(site *s) {
    scene c = scene_start(s, "MaximumBatchSize: 100\nPacingInterval: 2s\n");
    batches *b = subscribe_in_batches(&c, 0, NULL);
    int64_t start = now_ms();
    send_lone_samples(&c, 1, 3);
    drain_consumer(c.consumer);
    assert_handled(&c, "1-3");
    assert_string_equal(sizes_of(s, b), "3");
    assert_true(recorder_event(c.seen, 0).handled_ms - start >= 2000);
}

static void pacing_holds_events_for_a_plain_handler_too(site *s) {
    scene c = scene_start(s, "PacingInterval: 300ms\n");
    int64_t start = now_ms();
    send_samples(c.supplier, 1, 5);
    drain_consumer(c.consumer);
    assert_handled(&c, "1-5");
    assert_true(recorder_event(c.seen, 0).handled_ms - start >= 300);
}

static ncs_status suspend_own_consumer(batches *b) {
    return ncs_consumer_suspend(b->consumer);
}

static ncs_status close_own_consumer(batches *b) {
    return ncs_consumer_close(&b->consumer);
}

static void a_batch_handler_can_suspend_its_consumer(site *s) {
    scene c = scene_start(s, "MaximumBatchSize: 12\nPacingInterval: 1h\n");
    batches *b = subscribe_in_batches(&c, 5, suspend_own_consumer);
    send_samples(c.supplier, 1, 12);
    WAIT_UNTIL(report_integer(scene_info(&c), "delivered") == 5);
    assert_ok((ncs_status)b->outcome);
    assert_fails(ncs_consumer_drain(c.consumer, 100), NCS_TIMEOUT, "suspended");
    assert_handled(&c, "1-5");
    scene_resume(&c);
    assert_handled(&c, "1-12");
    assert_string_equal(sizes_of(s, b), "5 5 2");
    assert_lost(&c, "");
}

static void note_release(void *user) {
    batches *b = user;
    b->released = true;
}

static void a_batch_handler_can_close_its_consumer(site *s) {
    scene c = scene_start(s, "MaximumBatchSize: 12\nPacingInterval: 1h\n");
    batches *b = new_batches(&c, c.seen);
    b->after_first = close_own_consumer;
    ncs_subscribe_options options = {
        .size = sizeof options, .max_batch = 5, .release = note_release};
    assert_ok(ncs_subscribe_batch(c.consumer, SAMPLE, record_batch, b, &options));
    send_samples(c.supplier, 1, 12);
    WAIT_UNTIL(b->released);
    assert_ok((ncs_status)b->outcome);
    assert_handled(&c, "1-5");
    assert_null(scene_info(&c));
    assert_int_equal(report_integer(site_info(s, "fridge"), "pending"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_batch_handler_gets_what_has_arrived_in_up_to_256_deliveries),
        SITE_TEST(a_batch_has_at_most_1024_events_by_default),
        EVERY_SITE_TEST(a_subscription_can_ask_for_smaller_batches),
        EVERY_SITE_TEST(a_batch_ends_where_another_subscription_s_event_comes),
        EVERY_SITE_TEST(lone_events_of_several_suppliers_are_held_until_they_fill_a_batch),
        EVERY_SITE_TEST(a_batch_that_does_not_fill_leaves_after_the_pacing_interval),
        EVERY_SITE_TEST(pacing_holds_events_for_a_plain_handler_too),
        EVERY_SITE_TEST(a_batch_handler_can_suspend_its_consumer),
        EVERY_SITE_TEST(a_batch_handler_can_close_its_consumer),
    };
    return RUN_TESTS(tests);
}
