/* Events that a program settles later: explicit acknowledgement, and batches that it waits for. */
#include "tests/system/relay.h"
#include "tests/system/tries.h"

enum { HELD = 5000 };

typedef struct holder {
    const ncs_event *events[HELD];
    _Atomic size_t count, calls;
} holder;

static bool release_all(void *user) {
    holder *self = user;
    ncs_events_release(self->events, self->count);
    return true;
}

static holder *holder_new(site *s) {
    holder *self = site_alloc(s, sizeof *self);
    site_defer(s, STAGE_PROCESSES, release_all, self);
    return self;
}

static void hold(const ncs_event *event, void *user) {
    holder *self = user;
    self->events[self->count] = event;
    self->count++;
}

static void count_batch(const ncs_event *const *events, size_t count, void *user) {
    holder *self = user;
    (void)events;
    self->calls++;
    self->count += count;
}

static ncs_consumer *open_logger(ncs_client *client, ncs_consumer_options options) {
    ncs_consumer *consumer = NULL;
    options.size = sizeof options;
    options.name = options.durable = "logger";
    assert_ok(ncs_consumer_open(client, "fridge", &options, &consumer));
    return consumer;
}

static ncs_consumer *hold_samples(ncs_client *client, holder *held, int64_t last) {
    ncs_consumer *consumer = open_logger(client, OPTIONS(.explicit_ack = true));
    assert_ok(ncs_subscribe(consumer, SAMPLE, hold, held, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, last);
    WAIT_UNTIL((int64_t)held->count == last);
    return consumer;
}

static void what_is_unsettled_at_a_close_stays_owed(site *s) {
    holder *held = holder_new(s);
    ncs_consumer *consumer = hold_samples(fridge_start(s, PERSISTENT_EVENTS), held, 6);
    ncs_event_release(&held->events[4]);
    ncs_event_reject(held->events[2], "no");
    ncs_event_release(&held->events[2]);
    ncs_event_release(&held->events[0]);
    assert_ok(ncs_consumer_close(&consumer));
    site_restart_service(s);

    tries *next = tries_new(s, 0, 0);
    drain_consumer(tries_open(site_client(s, NULL), next, OPTIONS(.durable = "logger")));
    assert_string_equal(tries_text(s, next), "2 4 6");
    assert_int_equal(count_redelivered(next->handled), 3);
    assert_string_equal(dead_numbers(s, NULL, NULL), "3");
}

static void many_are_held_and_settled_backwards(site *s) {
    holder *held = holder_new(s);
    ncs_consumer *consumer = hold_samples(fridge_start(s, PERSISTENT_EVENTS), held, HELD);
    assert_int_equal(fridge_count(s, "logger", "pending"), HELD);
    for (size_t i = HELD; i--;) ncs_event_release(&held->events[i]);
    drain_consumer(consumer);
    assert_int_equal(fridge_count(s, "logger", "delivered"), HELD);
}

static void an_event_that_is_held_through_a_restart_gets_its_outcome(site *s) {
    holder *held = holder_new(s);
    ncs_consumer *consumer = hold_samples(fridge_start(s, PERSISTENT_EVENTS), held, 3);
    site_restart_service(s);
    WAIT_UNTIL(report_flag(site_consumer_info(s, "fridge", "logger"), "connected"));
    assert_int_equal(fridge_count(s, "logger", "pending"), 3);
    ncs_event_reject(held->events[1], "no");
    ncs_events_release(held->events, 3);
    /* If the service had not yet sent it again, the rejected one comes once more. */
    WAIT_UNTIL(held->count > 3 || dead_count(s) == 1);
    if (held->count > 3) ncs_event_reject(held->events[3], "no");
    ncs_event_release(&held->events[3]);
    drain_consumer(consumer);
    assert_string_equal(dead_numbers(s, NULL, NULL), "2");
    assert_int_equal(fridge_count(s, "logger", "delivered"), 2);
}

static void a_received_batch_is_owed_until_it_is_released(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    ncs_consumer *consumer = open_logger(client, OPTIONS(.polled = true));
    assert_ok(ncs_subscribe(consumer, SAMPLE, NULL, NULL, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    const ncs_event *first[1000], *second[1000];
    size_t count = 0;
    assert_fails(ncs_receive_batch(consumer, 1, first, 1000, &count), NCS_TIMEOUT, "no event");
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 2500);
    assert_ok(ncs_receive_batch(consumer, PATIENCE_MS, first, 1000, &count));
    assert_int_equal(count, 1000);
    assert_ok(ncs_receive_batch(consumer, PATIENCE_MS, second, 1000, &count));
    ncs_events_release(first, 1000);
    assert_ok(ncs_consumer_close(&consumer));
    ncs_events_release(second, count);
    assert_samples(fridge_collect(s, "logger"), 1001, 2500);
}

/* The service sends the first again, with those after the second, before it hears of the second. */
static void a_batch_that_is_retried_in_parts_keeps_its_order(site *s) {
    site_configure(s, "fridge", PERSISTENT_CONNECTIONS);
    site_start_naming(s, NULL);
    relay *link = relay_start_with_service(s, "30s");
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_logger(client, OPTIONS(.polled = true));
    assert_ok(ncs_subscribe(consumer, SAMPLE, NULL, NULL, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 3);
    const ncs_event *events[3];
    size_t count = 0;
    assert_ok(ncs_receive_batch(consumer, PATIENCE_MS, events, 2, &count));

    relay_set(link, RELAY_HOLD_TO_CLIENTS);
    for (size_t i = 0; i < count; i++) {
        ncs_event_retry(events[i], FAILURE_REASON, 1);
        ncs_event_release(&events[i]);
        int64_t pause_is_over = now_ms() + 50;
        WAIT_UNTIL(now_ms() > pause_is_over);
    }
    relay_set(link, RELAY_PASS);

    assert_ok(ncs_receive_batch(consumer, PATIENCE_MS, events, 3, &count));
    const char *order = "";
    for (size_t i = 0; i < count; i++)
        order = site_format(s, "%s %d#%u", order,
                            (int)((const Probe__Sample *)ncs_event_body(events[i]))->number,
                            ncs_event_deliveries(events[i]));
    ncs_events_release(events, count);
    assert_string_equal(order, " 1#2 2#2 3#1");
}

static void a_batch_handler_waits_for_a_full_batch_or_its_time(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_CONNECTIONS);
    holder *full = site_alloc(s, sizeof *full), *late = site_alloc(s, sizeof *late);
    ncs_consumer *consumer = open_logger(client, OPTIONS(0));
    ncs_subscribe_options options = {
        .size = sizeof options, .max_batch = 5, .max_wait_ms = 3600000};
    assert_ok(ncs_subscribe_batch(consumer, SAMPLE, count_batch, full, &options));
    options.max_wait_ms = 20;
    assert_ok(ncs_subscribe_batch(consumer, ALARM, count_batch, late, &options));
    assert_ok(ncs_consumer_ready(consumer));
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    for (int64_t i = 1; i <= 10; i++) send_samples(supplier, i, i);
    send_alarms(supplier, 2);
    WAIT_UNTIL(late->count == 2);
    assert_int_equal(full->count, 10);
    assert_int_equal(full->calls, 2);

    send_samples(supplier, 11, 12);
    assert_ok(ncs_consumer_close(&consumer));
    assert_int_equal(fridge_count(s, "logger", "pending"), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(what_is_unsettled_at_a_close_stays_owed),
        SITE_TEST(many_are_held_and_settled_backwards),
        SITE_TEST(an_event_that_is_held_through_a_restart_gets_its_outcome),
        SITE_TEST(a_received_batch_is_owed_until_it_is_released),
        SITE_TEST(a_batch_that_is_retried_in_parts_keeps_its_order),
        SITE_TEST(a_batch_handler_waits_for_a_full_batch_or_its_time),
    };
    return RUN_TESTS(tests);
}
