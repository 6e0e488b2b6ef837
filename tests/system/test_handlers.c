/* Handlers may be slow, take locks and call the library, and nobody else suffers for it. */
#include "tests/system/harness.h"

#include <pthread.h>
#include <stdatomic.h>

/* What a handler needs to act on its own consumer, and what came of that. */
typedef struct actor {
    recorder *seen;
    ncs_client *client;
    ncs_consumer *consumer;
    ncs_supplier *supplier;
    pthread_mutex_t lock;
    atomic_bool started;
    atomic_bool finished;
    ncs_status status;
} actor;

/* Its consumer is suspended, so that several events can wait before the first is handled. */
static actor *open_actor(site *s, ncs_client *client, ncs_handler_fn *handler) {
    actor *a = site_alloc(s, sizeof *a);
    a->seen = recorder_new(s);
    a->client = client;
    pthread_mutex_init(&a->lock, NULL);
    a->consumer = open_consumer(client, "fridge", "actor", a->seen);
    assert_ok(ncs_subscribe(a->consumer, SAMPLE, handler, a, NULL));
    assert_ok(ncs_consumer_ready(a->consumer));
    assert_ok(ncs_consumer_suspend(a->consumer));
    return a;
}

static void send_and_resume(site *s, actor *a, int64_t count) {
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, count);
    assert_ok(ncs_consumer_resume(a->consumer));
}

static void finish_act(actor *a, ncs_status status) {
    a->status = status;
    a->finished = true;
}

static void sleep_five_seconds(const ncs_event *event, void *user) {
    (void)event;
    actor *a = user;
    a->started = true;
    pause_ms(5000);
    a->finished = true;
}

static void a_sleeping_handler_draws_a_warning_and_delays_no_other_consumer(site *s) {
    site_start(s);
    recorder *log = recorder_new(s);
    recorder *seen = recorder_new(s);
    ncs_client_options options = recorder_client_options(log);
    ncs_client *client = site_client(s, &options);
    actor *sleeper = open_actor(s, client, sleep_five_seconds);
    send_and_resume(s, sleeper, 1);
    WAIT_UNTIL(sleeper->started);

    ncs_consumer *other = open_consumer(client, "fridge", NULL, seen);
    assert_ok(ncs_subscribe(other, ALARM, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(other));
    send_alarms(open_supplier(client, "fridge", NULL, NULL), 100);
    drain_consumer(other);
    assert_int_equal(recorder_count(seen), 100);

    WAIT_UNTIL(recorder_lines(log, "MaxProcessTime") > 0);
    assert_false(sleeper->finished);
    const char *warning = recorder_line(log, "MaxProcessTime");
    assert_contains(warning, "warning: ");
    assert_contains(warning, "fridge");
    assert_contains(warning, "probe.Sample");
    assert_contains(warning, "2s");

    drain_consumer(sleeper->consumer);
    assert_int_equal(consumer_stats(sleeper->consumer).slow_handlers, 1);
    assert_int_equal(consumer_stats(other).slow_handlers, 0);
    WAIT_UNTIL(report_integer(site_consumer_info(s, "fridge", "actor"), "slow_handlers") == 1);
}

static void a_type_can_have_its_own_process_time(site *s) {
    site_configure(s, "fridge",
                   "MaxProcessTime: 50ms\n"
                   "Events:\n"
                   "  Sample:\n"
                   "    MaxProcessTime: 1h\n"
                   "  probe.Alarm:\n"
                   "    MaxProcessTime: 300ms\n");
    site_start(s);
    recorder *log = recorder_new(s);
    recorder *held = recorder_new(s);
    ncs_client_options options = recorder_client_options(log);
    ncs_client *client = site_client(s, &options);
    ncs_consumer *patient = open_listener(client, "fridge", NULL, held);
    ncs_consumer *hurried = NULL;
    assert_ok(ncs_listen(client, "fridge", ALARM, record_event, held, &hurried));
    recorder_hold(held);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 1);
    WAIT_UNTIL(recorder_count(held) == 1);
    send_alarms(supplier, 1);

    WAIT_UNTIL(recorder_lines(log, "probe.Alarm") > 0);
    assert_contains(recorder_line(log, "probe.Alarm"), "300ms");
    recorder_release(held);
    drain_consumer(patient);
    drain_consumer(hurried);
    assert_int_equal(recorder_lines(log, "probe.Sample"), 0);
    assert_int_equal(consumer_stats(patient).slow_handlers, 0);
    assert_int_equal(consumer_stats(hurried).slow_handlers, 1);
}

static void take_the_lock(const ncs_event *event, void *user) {
    actor *a = user;
    a->started = true;
    pthread_mutex_lock(&a->lock);
    record_event(event, a->seen);
    pthread_mutex_unlock(&a->lock);
}

static void subscribing_while_holding_the_lock_that_a_handler_wants_does_not_hang(site *s) {
    site_start(s);
    recorder *alarms = recorder_new(s);
    actor *a = open_actor(s, site_client(s, NULL), take_the_lock);
    pthread_mutex_lock(&a->lock);
    send_and_resume(s, a, 3);
    WAIT_UNTIL(a->started);
    ncs_status added = ncs_subscribe(a->consumer, ALARM, record_event, alarms, NULL);
    ncs_status replaced = ncs_subscribe(a->consumer, SAMPLE, take_the_lock, a, NULL);
    pthread_mutex_unlock(&a->lock);
    assert_ok(added);
    assert_ok(replaced);

    send_alarms(open_supplier(a->client, "fridge", NULL, NULL), 2);
    drain_consumer(a->consumer);
    assert_samples(a->seen, 1, 3);
    assert_int_equal(recorder_count(alarms), 2);
}

static void unsubscribe_itself(const ncs_event *event, void *user) {
    actor *a = user;
    record_event(event, a->seen);
    finish_act(a, ncs_unsubscribe(a->consumer, ncs_event_type_name(event), NULL));
}

static void a_handler_can_unsubscribe_itself_while_other_types_go_on(site *s) {
    site_start(s);
    recorder *alarms = recorder_new(s);
    actor *a = open_actor(s, site_client(s, NULL), unsubscribe_itself);
    assert_ok(ncs_subscribe(a->consumer, ALARM, record_event, alarms, NULL));
    send_and_resume(s, a, 10);
    send_alarms(open_supplier(a->client, "fridge", NULL, NULL), 5);
    drain_consumer(a->consumer);
    assert_ok(a->status);
    assert_samples(a->seen, 1, 1);
    assert_int_equal(recorder_count(alarms), 5);
}

static void close_the_consumer(const ncs_event *event, void *user) {
    actor *a = user;
    ncs_consumer *consumer = a->consumer;
    ncs_status status = ncs_consumer_close(&consumer);
    record_event(event, a->seen); /* the event is still borrowed */
    finish_act(a, status);
}

static void a_handler_can_close_its_consumer_while_others_go_on(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    actor *a = open_actor(s, site_client(s, NULL), close_the_consumer);
    ncs_consumer *other = open_listener(a->client, "fridge", NULL, seen);
    send_and_resume(s, a, 10);
    WAIT_UNTIL(a->finished);
    assert_ok(a->status);
    WAIT_UNTIL(!site_consumer_info(s, "fridge", "actor"));

    send_samples(open_supplier(a->client, "fridge", NULL, NULL), 11, 20);
    drain_consumer(other);
    assert_samples(seen, 1, 20);
    assert_samples(a->seen, 1, 1);
}

static void close_the_client(const ncs_event *event, void *user) {
    actor *a = user;
    pthread_mutex_lock(&a->lock);
    ncs_status status = ncs_client_close(&a->client);
    pthread_mutex_unlock(&a->lock);
    record_event(event, a->seen);
    finish_act(a, status);
}

static void a_handler_can_close_its_client(site *s) {
    site_start(s);
    ncs_client *client = NULL;
    assert_ok(ncs_client_open(s->naming_endpoint, NULL, &client));
    actor *a = open_actor(s, client, close_the_client);
    open_supplier(client, "fridge", "sibling", NULL);
    pthread_mutex_lock(&a->lock);
    send_and_resume(s, a, 10);
    pthread_mutex_unlock(&a->lock);

    WAIT_UNTIL(a->finished);
    assert_ok(a->status);
    assert_null(a->client);
    WAIT_UNTIL(!site_consumer_info(s, "fridge", "actor"));
    WAIT_UNTIL(!site_supplier_info(s, "fridge", "sibling"));
    assert_samples(a->seen, 1, 1);
}

static void forward_to_the_mount(const ncs_event *event, void *user) {
    actor *a = user;
    ncs_status status = a->status;
    if (!a->supplier) status = ncs_supplier_open(a->client, "mount", NULL, &a->supplier);
    if (status == NCS_OK) status = ncs_publish(a->supplier, ncs_event_body(event), NULL);
    if (status == NCS_OK) status = ncs_flush(a->supplier, PATIENCE_MS);
    finish_act(a, status);
}

static void a_handler_can_open_a_supplier_and_publish(site *s) {
    site_start(s);
    actor *a = open_actor(s, site_client(s, NULL), forward_to_the_mount);
    ncs_consumer *mount = open_listener(a->client, "mount", NULL, a->seen);
    send_and_resume(s, a, 20);
    drain_consumer(a->consumer);
    assert_ok(a->status);
    drain_consumer(mount);
    assert_samples(a->seen, 1, 20);
}

static void drain_itself(const ncs_event *event, void *user) {
    (void)event;
    actor *a = user;
    finish_act(a, ncs_consumer_drain(a->consumer, NCS_FOREVER));
}

static void a_handler_may_not_wait_for_itself(site *s) {
    site_start(s);
    actor *a = open_actor(s, site_client(s, NULL), drain_itself);
    send_and_resume(s, a, 1);
    WAIT_UNTIL(a->finished);
    assert_int_equal(a->status, NCS_INVALID);
}

static void note_release(void *user) {
    ((actor *)user)->finished = true;
}

static void closing_gives_up_on_a_stuck_handler_in_time(site *s) {
    site_start(s);
    ncs_client_options options = {.size = sizeof options, .timeout_ms = 1000};
    actor *a = open_actor(s, site_client(s, &options), take_the_lock);
    ncs_subscribe_options released = {.size = sizeof released, .release = note_release};
    assert_ok(ncs_subscribe(a->consumer, SAMPLE, take_the_lock, a, &released));
    recorder_hold(a->seen);
    send_and_resume(s, a, 5);
    WAIT_UNTIL(recorder_count(a->seen) == 1);

    assert_fails(ncs_consumer_close(&a->consumer), NCS_TIMEOUT, "handler");
    assert_null(a->consumer);
    assert_false(a->finished);
    recorder_release(a->seen);
    WAIT_UNTIL(a->finished);
    assert_samples(a->seen, 1, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_sleeping_handler_draws_a_warning_and_delays_no_other_consumer),
        EVERY_SITE_TEST(a_type_can_have_its_own_process_time),
        EVERY_SITE_TEST(subscribing_while_holding_the_lock_that_a_handler_wants_does_not_hang),
        EVERY_SITE_TEST(a_handler_can_unsubscribe_itself_while_other_types_go_on),
        EVERY_SITE_TEST(a_handler_can_close_its_consumer_while_others_go_on),
        EVERY_SITE_TEST(a_handler_can_close_its_client),
        EVERY_SITE_TEST(a_handler_can_open_a_supplier_and_publish),
        EVERY_SITE_TEST(a_handler_may_not_wait_for_itself),
        EVERY_SITE_TEST(closing_gives_up_on_a_stuck_handler_in_time),
    };
    return RUN_TESTS(tests);
}
