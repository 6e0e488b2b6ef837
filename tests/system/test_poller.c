/* The poller, and receiving events one by one. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "tests/system/harness.h"

static bool close_poller(void *slot) {
    ncs_poller_close(slot);
    return true;
}

static ncs_poller **new_poller(site *s) {
    ncs_poller **slot = site_alloc(s, sizeof(void *));
    assert_ok(ncs_poller_open(slot));
    site_defer(s, STAGE_PROCESSES, close_poller, slot);
    return slot;
}

/* With no recorder, its subscription has no handler. `poller` may be NULL. */
static ncs_consumer *join(ncs_poller *poller, ncs_client *client, const char *channel,
                          recorder *r) {
    ncs_consumer_options options = {.size = sizeof options, .name = channel, .polled = true};
    if (r) options.on_loss = record_loss;
    options.user = r;
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(client, channel, &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, r ? record_event : NULL, r, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    if (poller) assert_ok(ncs_poller_add_consumer(poller, consumer, NULL));
    return consumer;
}

/* An answer comes after the deliveries sent before it, so those are then in the inbox. */
static void await_arrival(ncs_consumer *consumer) {
    assert_ok(ncs_consumer_ready(consumer));
}

static bool ready_at(const ncs_poller *poller, size_t position) {
    bool ready = false;
    assert_ok(ncs_poller_is_ready(poller, position, &ready));
    return ready;
}

static int64_t receive_number(ncs_consumer *consumer) {
    const ncs_event *event = NULL;
    assert_ok(ncs_receive(consumer, PATIENCE_MS, &event));
    int64_t number = ((const Probe__Sample *)ncs_event_body(event))->number;
    ncs_event_release(&event);
    assert_null(event);
    return number;
}

static bool is_readable(const ncs_poller *poller, int timeout_ms) {
    return poll(&(struct pollfd){.fd = ncs_poller_fd(poller), .events = POLLIN}, 1, timeout_ms) ==
           1;
}

static void results_are_checked_by_position_or_by_channel(site *s) {
    site_start(s);
    ncs_poller *poller = *new_poller(s);
    ncs_client *client = site_client(s, NULL);
    join(poller, client, "a", NULL);
    ncs_consumer *first = join(poller, client, "b", NULL);
    ncs_consumer *second = join(poller, site_client(s, NULL), "b", NULL);
    assert_fails(ncs_poller_wait(poller, 0, NULL), NCS_TIMEOUT, "nothing became ready");
    send_samples(open_supplier(client, "b", NULL, NULL), 1, 1);
    await_arrival(second);
    assert_int_equal(receive_number(first), 1);

    size_t count = 0;
    bool ready = true;
    assert_ok(ncs_poller_wait(poller, NCS_FOREVER, &count));
    assert_int_equal(count, 1);
    assert_true(!ready_at(poller, 0) && !ready_at(poller, 1) && ready_at(poller, 2));
    assert_ok(ncs_poller_is_ready_on(poller, "b", 0, &ready));
    assert_false(ready);
    assert_ok(ncs_poller_is_ready_on(poller, "b", 1, &ready));
    assert_true(ready);
    assert_fails(ncs_poller_is_ready(poller, 3, &ready), NCS_NOT_FOUND, "no position 3");
    assert_fails(ncs_poller_is_ready_on(poller, "b", 2, &ready), NCS_NOT_FOUND, "it has 2");
    assert_fails(ncs_poller_is_ready_on(poller, "c", 0, &ready), NCS_NOT_FOUND, "\"c\"");
}

static void a_wait_lasts_its_timeout(site *s) {
    ncs_poller *poller = *new_poller(s);
    int64_t start = now_ms();
    assert_fails(ncs_poller_wait(poller, 60, NULL), NCS_TIMEOUT, "60 ms");
    assert_true(now_ms() - start >= 60);
}

static void dispatching_takes_turns_between_channels(site *s) {
    site_start(s);
    ncs_poller *poller = *new_poller(s);
    ncs_client *client = site_client(s, NULL);
    recorder *flood = recorder_new(s), *trickle = recorder_new(s);
    ncs_consumer *consumer = join(poller, client, "flood", flood);
    join(poller, client, "trickle", trickle);
    send_samples(open_supplier(client, "flood", NULL, NULL), 1, 1000);
    send_samples(open_supplier(client, "trickle", NULL, NULL), 1, 3);
    await_arrival(consumer);
    assert_int_equal(recorder_count(flood), 0);
    for (size_t round = 1, handled = 0; round <= 1000; round++) {
        assert_ok(ncs_poller_dispatch(poller, PATIENCE_MS, &handled));
        assert_int_equal(handled, round <= 3 ? 2 : 1);
    }
    assert_samples(flood, 1, 1000);
    assert_samples(trickle, 1, 3);
    drain_consumer(consumer);
}

static void local_and_remote_channels_mix(site *s) {
    site_start(s);
    ncs_poller *poller = *new_poller(s);
    ncs_client **local = site_client_slot(s);
    assert_ok(ncs_client_open("local:", NULL, local));
    ncs_client *clients[] = {site_client(s, NULL), *local};
    recorder *recorders[] = {recorder_new(s), recorder_new(s)};
    for (int i = 0; i < 2; i++) {
        join(poller, clients[i], "a", recorders[i]);
        send_samples(open_supplier(clients[i], "a", NULL, NULL), 10 * i + 1, 10 * i + 5);
    }
    while (recorder_count(recorders[0]) + recorder_count(recorders[1]) < 10)
        assert_ok(ncs_poller_dispatch(poller, PATIENCE_MS, NULL));
    assert_samples(recorders[0], 1, 5);
    assert_samples(recorders[1], 11, 15);
}

static void a_received_event_is_acknowledged_only_when_released(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = join(NULL, client, "a", NULL);
    const ncs_event *held = NULL, *late = NULL;
    assert_fails(ncs_receive(consumer, 0, &held), NCS_TIMEOUT, "no event came");
    send_samples(open_supplier(client, "a", "source", NULL), 1, 4);
    assert_ok(ncs_receive(consumer, PATIENCE_MS, &held));
    assert_int_equal(receive_number(consumer), 2);
    assert_int_equal(receive_number(consumer), 3);
    assert_fails(ncs_consumer_drain(consumer, 50), NCS_TIMEOUT, "did not drain");
    WAIT_UNTIL(report_integer(site_consumer_info(s, "a", "a"), "delivered") == 2);
    assert_int_equal(report_integer(site_consumer_info(s, "a", "a"), "pending"), 2);
    ncs_event_release(&held);
    WAIT_UNTIL(report_integer(site_consumer_info(s, "a", "a"), "delivered") == 3);

    assert_ok(ncs_receive(consumer, PATIENCE_MS, &late));
    assert_ok(ncs_consumer_close(&consumer));
    assert_string_equal(ncs_event_supplier(late), "source");
    assert_string_equal(ncs_event_channel(late), "a");
    assert_int_equal(ncs_event_count(late), 4);
    ncs_event_release(&late);
}

static void a_supplier_is_ready_while_it_has_room(site *s) {
    site_configure(s, "a", "MaxQueueLength: 1");
    site_start(s);
    ncs_poller *poller = *new_poller(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = join(NULL, client, "a", NULL);
    ncs_supplier_options options = {.size = sizeof options, .buffer_size = 4000};
    ncs_supplier *supplier = NULL;
    size_t position = 1;
    assert_ok(ncs_supplier_open(client, "a", &options, &supplier));
    assert_ok(ncs_poller_add_supplier(poller, supplier, &position));
    assert_ok(ncs_poller_wait(poller, 0, NULL));
    assert_true(ready_at(poller, position));
    assert_ok(ncs_poller_watch(poller, position, false));
    assert_fails(ncs_poller_wait(poller, 0, NULL), NCS_TIMEOUT, "");
    assert_ok(ncs_poller_watch(poller, position, true));

    assert_ok(publish_sample(supplier, 0, 1, 10));
    assert_ok(publish_sample(supplier, 0, 2, 3000));
    assert_fails(ncs_poller_wait(poller, 50, NULL), NCS_TIMEOUT, "");
    assert_int_equal(receive_number(consumer), 1);
    assert_ok(ncs_poller_wait(poller, PATIENCE_MS, NULL));
    assert_true(ready_at(poller, position));
}

static void the_descriptor_is_readable_only_while_there_is_work(site *s) {
    site_start(s);
    ncs_poller *poller = *new_poller(s);
    ncs_client *client = site_client(s, NULL);
    recorder *r = recorder_new(s);
    ncs_consumer *consumer = join(poller, client, "a", r);
    ncs_supplier *supplier = open_supplier(client, "a", NULL, NULL);
    assert_fails(ncs_poller_wait(poller, 0, NULL), NCS_TIMEOUT, "");
    /* This spans several of the idle consumer's checks with naming. */
    assert_false(is_readable(poller, 350));
    send_samples(supplier, 1, 2);
    await_arrival(consumer);
    for (int i = 0; i < 2; i++) {
        assert_true(is_readable(poller, 0));
        assert_ok(ncs_poller_dispatch(poller, 0, NULL));
    }
    assert_fails(ncs_poller_dispatch(poller, 0, NULL), NCS_TIMEOUT, "");
    assert_false(is_readable(poller, 0));
    assert_samples(r, 1, 2);
}

static _Atomic(ncs_poller *) signalled;

static void on_signal(int number) {
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it is made for this */
    ncs_poller_wake(signalled);
}

static void *wake_later(void *poller) {
    pause_ms(20);
    ncs_poller_wake(poller);
    return NULL;
}

static void a_thread_or_a_signal_wakes_it(site *s) {
    ncs_poller *poller = *new_poller(s);
    signalled = poller;
    pthread_t thread;
    require(pthread_create(&thread, NULL, wake_later, poller) == 0);
    ncs_status status = ncs_poller_wait(poller, PATIENCE_MS, NULL);
    pthread_join(thread, NULL);
    assert_int_equal(status, NCS_INTERRUPTED);

    /* A wake that comes before the wait is not lost, and is spent by it. */
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    signal(SIGUSR1, SIG_DFL);
    assert_fails(ncs_poller_wait(poller, PATIENCE_MS, NULL), NCS_INTERRUPTED, "woken");
    assert_fails(ncs_poller_wait(poller, 0, NULL), NCS_TIMEOUT, "");
}

static void a_polled_consumer_survives_a_restart_and_is_told_of_the_gap(site *s) {
    site_start(s);
    ncs_poller *poller = *new_poller(s);
    ncs_client *client = site_client(s, NULL);
    recorder *r = recorder_new(s);
    join(poller, client, "a", r);
    ncs_supplier *supplier = open_supplier(client, "a", NULL, NULL);
    site_restart_service(s);
    send_samples(supplier, 1, 5);
    while (recorder_count(r) < 5) assert_ok(ncs_poller_dispatch(poller, PATIENCE_MS, NULL));
    assert_samples(r, 1, 5);
    assert_int_equal(recorder_losses(r, NCS_LOSS_GAP), 1);
}

static void an_entry_that_cannot_be_dispatched_is_reported_once(site *s) {
    site_start(s);
    ncs_poller *poller = *new_poller(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *bare = join(poller, client, "a", NULL);
    ncs_consumer *closed = join(poller, client, "a", NULL);
    join(poller, client, "b", recorder_new(s));
    send_samples(open_supplier(client, "a", NULL, NULL), 1, 1);
    assert_ok(ncs_consumer_close(&closed));
    assert_fails(ncs_poller_dispatch(poller, PATIENCE_MS, NULL), NCS_INVALID, "ncs_receive");
    assert_int_equal(receive_number(bare), 1);
    assert_ok(ncs_admin_destroy(client, "b"));
    assert_fails(ncs_poller_dispatch(poller, PATIENCE_MS, NULL), NCS_CLOSED, "destroyed");
    assert_fails(ncs_poller_dispatch(poller, 0, NULL), NCS_TIMEOUT, "");
}

static void only_a_polled_consumer_is_polled_and_by_one_poller(site *s) {
    site_start(s);
    ncs_poller *poller = *new_poller(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *threaded = open_consumer(client, "a", NULL, recorder_new(s));
    const ncs_event *event = NULL;
    assert_fails(ncs_poller_add_consumer(poller, threaded, NULL), NCS_INVALID, "`polled`");
    assert_fails(ncs_receive(threaded, 0, &event), NCS_INVALID, "`polled`");
    assert_fails(ncs_subscribe(threaded, SAMPLE, NULL, NULL, NULL), NCS_INVALID, "handler");
    ncs_consumer *polled = join(poller, client, "a", NULL);
    assert_fails(ncs_poller_add_consumer(*new_poller(s), polled, NULL), NCS_INVALID, "already");
}

typedef struct everything {
    ncs_poller **poller;
    ncs_client **client;
    ncs_status status;
} everything;

static void close_everything(const ncs_event *event, void *user) {
    (void)event;
    everything *all = user;
    ncs_poller_close(all->poller);
    all->status = ncs_client_close(all->client);
}

static void a_handler_can_close_the_poller_and_the_client(site *s) {
    site_start(s);
    everything all = {new_poller(s), site_client_slot(s), NCS_BUSY};
    assert_ok(ncs_client_open(NULL, NULL, all.client));
    ncs_consumer *consumer = join(*all.poller, *all.client, "a", NULL);
    join(*all.poller, *all.client, "a", NULL);
    assert_ok(ncs_subscribe(consumer, SAMPLE, close_everything, &all, NULL));
    send_samples(open_supplier(*all.client, "a", NULL, NULL), 1, 10);
    size_t handled = 0;
    await_arrival(consumer);
    assert_ok(ncs_poller_dispatch(*all.poller, PATIENCE_MS, &handled));
    assert_int_equal(handled, 1);
    assert_int_equal(all.status, NCS_OK);
    assert_null(*all.poller);
}

static void the_example_serves_both_channels(site *s) {
    site_start(s);
    outcome ran =
        process_run(s, NULL, ARGS("sh", "-c", "exec \"${NCS_BUILD:-build}/examples/poller\""));
    assert_int_equal(ran.status, 0);
    assert_contains(ran.out, "fridge.north: 3.7");
    assert_contains(ran.out, "fridge.south: 3.7");
}

static void draining_needs_no_poll_once_every_event_is_handled(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = join(NULL, client, "fridge", NULL);
    drain_consumer(consumer);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 1);
    assert_fails(ncs_consumer_drain(consumer, 50), NCS_TIMEOUT, "did not drain");
    assert_int_equal(receive_number(consumer), 1);
    assert_ok(ncs_supplier_close(&supplier)); /* of which the consumer gets a notice */
    drain_consumer(consumer);
    drain_consumer(consumer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(results_are_checked_by_position_or_by_channel),
        SITE_TEST(local_and_remote_channels_mix),
        SITE_TEST(a_wait_lasts_its_timeout),
        EVERY_SITE_TEST(dispatching_takes_turns_between_channels),
        EVERY_SITE_TEST(a_received_event_is_acknowledged_only_when_released),
        EVERY_SITE_TEST(a_supplier_is_ready_while_it_has_room),
        SITE_TEST(the_descriptor_is_readable_only_while_there_is_work),
        SITE_TEST(a_thread_or_a_signal_wakes_it),
        SITE_TEST(a_polled_consumer_survives_a_restart_and_is_told_of_the_gap),
        SITE_TEST(an_entry_that_cannot_be_dispatched_is_reported_once),
        SITE_TEST(only_a_polled_consumer_is_polled_and_by_one_poller),
        SITE_TEST(a_handler_can_close_the_poller_and_the_client),
        SITE_TEST(the_example_serves_both_channels),
        EVERY_SITE_TEST(draining_needs_no_poll_once_every_event_is_handled),
    };
    return RUN_TESTS(tests);
}
