/* Handlers of every kind that fail at random, while connections break and the service is killed.
 *
 * STORM_SEED chooses other faults. */
#include <ncs/poller.h>
#include <unistd.h>

#include "tests/system/relay.h"
#include "tests/system/tries.h"

enum { ROUNDS = 10, PER_ROUND = 300, SAMPLES = ROUNDS * PER_ROUND, REJECTED_EVERY = 100 };

typedef struct storm {
    relay *relay;
    uint64_t faults;
    ncs_poller *poller;
    atomic_bool over;

    pthread_mutex_t lock; /* for the rest */
    uint64_t failures;
    bool rejects, releases;
    int handled[SAMPLES + 1];
    int64_t last, out_of_order;
} storm;

static int64_t number_of(const ncs_event *event) {
    return ((const Probe__Sample *)ncs_event_body(event))->number;
}

static void try_batch(const ncs_event *const *events, size_t count, void *user) {
    storm *self = user;
    pthread_mutex_lock(&self->lock);
    bool fails = draw_below(&self->failures, count > 1 ? 4 : 30) == 0;
    for (size_t i = 0; i < count; i++) {
        int64_t number = number_of(events[i]);
        if (fails) {
            ncs_event_retry(events[i], FAILURE_REASON, 1);
        } else if (self->rejects && number % REJECTED_EVERY == 0) {
            ncs_event_reject(events[i], FAILURE_REASON);
        } else {
            self->handled[number]++;
            self->out_of_order += self->rejects && number < self->last;
            self->last = number;
        }
    }
    pthread_mutex_unlock(&self->lock);
    for (size_t i = count; i > 0 && self->releases; i--) {
        const ncs_event *held = events[i - 1];
        ncs_event_release(&held);
    }
}

static void try_one(const ncs_event *event, void *user) {
    try_batch(&event, 1, user);
}

static ncs_status run_poller(void *user) {
    storm *self = user;
    while (!self->over) ncs_poller_dispatch(self->poller, 100, NULL);
    ncs_poller_close(&self->poller);
    return NCS_OK;
}

static bool stop_poller(void *user) {
    storm *self = user;
    self->over = true;
    return true;
}

static void start_poller(site *s, storm *self, ncs_consumer *consumer) {
    assert_ok(ncs_poller_open(&self->poller));
    assert_ok(ncs_poller_add_consumer(self->poller, consumer, NULL));
    site_defer(s, STAGE_UNBLOCK, stop_poller, self);
    task_start(s, run_poller, self);
}

static void cause_fault(site *s, storm *self) {
    static const relay_mode modes[] = {RELAY_PASS, RELAY_DROP_TO_SERVICE, RELAY_DROP_TO_CLIENTS};
    relay_set(self->relay, modes[draw_below(&self->faults, 3)]);
    usleep(draw_below(&self->faults, 20000));
    relay_cut(self->relay, RELAY_PASS);
    if (draw_below(&self->faults, 2)) relay_restart_service(self->relay, s);
}

static storm *storm_start(site *s) {
    storm *self = site_alloc(s, sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    self->faults = self->failures = number_from_environment("STORM_SEED", 1);
    self->rejects = true;
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
    self->relay = relay_start_with_service(s, "30s");
    return self;
}

static void expect_handled_once(storm *self, int times_if_rejected) {
    int64_t wrong = 0;
    pthread_mutex_lock(&self->lock);
    for (int64_t number = SAMPLES; number > 0; number--)
        if (self->handled[number] != (number % REJECTED_EVERY ? 1 : times_if_rejected))
            wrong = number;
    self->rejects = false;
    pthread_mutex_unlock(&self->lock);
    if (wrong) fail_msg("sample %d was handled %d times", (int)wrong, self->handled[wrong]);
}

/* A batch size of 0 is a handler of single events. */
static storm *weather(site *s, ncs_consumer_options options, ncs_subscribe_options batches) {
    storm *self = storm_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = NULL;
    options.size = sizeof options;
    options.durable = "logger";
    batches.size = sizeof batches;
    self->releases = options.explicit_ack;
    assert_ok(ncs_consumer_open(client, "fridge", &options, &consumer));
    assert_ok(batches.max_batch ? ncs_subscribe_batch(consumer, SAMPLE, try_batch, self, &batches)
                                : ncs_subscribe(consumer, SAMPLE, try_one, self, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    if (options.polled) start_poller(s, self, consumer);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    for (int64_t first = 1; first < SAMPLES; first += PER_ROUND) {
        send_samples(supplier, first, first + PER_ROUND - 1);
        cause_fault(s, self);
    }
    drain_consumer(consumer);
    expect_handled_once(self, 0);
    assert_int_equal(dead_count(s), SAMPLES / REJECTED_EVERY);

    assert_ok(ncs_admin_retry_dead(site_client(s, NULL), "fridge", NULL, NULL, NULL));
    cause_fault(s, self);
    drain_consumer(consumer);
    expect_handled_once(self, 1);
    assert_ok(ncs_consumer_close(&consumer));
    assert_int_equal(fridge_count(s, "logger", "delivered"), SAMPLES);
    assert_int_equal(fridge_count(s, "logger", "discarded"), 0);
    assert_int_equal(fridge_count(s, "logger", "retrying"), 0);
    assert_int_equal(dead_count(s), 0);
    return self;
}

#define BATCHES(...) ((ncs_subscribe_options){__VA_ARGS__})

static void a_handler_gets_each_event_once_and_in_order(site *s) {
    assert_int_equal(weather(s, OPTIONS(0), BATCHES(0))->out_of_order, 0);
}

static void so_does_a_batch_handler(site *s) {
    assert_int_equal(weather(s, OPTIONS(0), BATCHES(.max_batch = 20))->out_of_order, 0);
}

static void so_does_one_that_waits_for_its_batch(site *s) {
    storm *done = weather(s, OPTIONS(0), BATCHES(.max_batch = 70, .max_wait_ms = 50));
    assert_int_equal(done->out_of_order, 0);
}

static void so_does_one_that_a_poller_calls(site *s) {
    storm *done = weather(s, OPTIONS(.polled = true), BATCHES(.max_batch = 70, .max_wait_ms = 50));
    assert_int_equal(done->out_of_order, 0);
}

static void events_that_are_released_in_reverse_come_once(site *s) {
    weather(s, OPTIONS(.explicit_ack = true), BATCHES(.max_batch = 20));
}

static bool close_pool(void *slot) {
    return !ncs_pool_close(slot);
}

static void events_that_overlap_in_a_pool_come_once(site *s) {
    ncs_pool **pool = site_alloc(s, sizeof(void *));
    assert_ok(ncs_pool_open(&(ncs_pool_options){sizeof(ncs_pool_options), .threads = 4}, pool));
    site_defer(s, STAGE_PROCESSES, close_pool, pool);
    weather(s, OPTIONS(.pool = *pool, .pool_cap = 4), BATCHES(0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_handler_gets_each_event_once_and_in_order),
        SITE_TEST(so_does_a_batch_handler),
        SITE_TEST(so_does_one_that_waits_for_its_batch),
        SITE_TEST(so_does_one_that_a_poller_calls),
        SITE_TEST(events_that_are_released_in_reverse_come_once),
        SITE_TEST(events_that_overlap_in_a_pool_come_once),
    };
    return RUN_TESTS(tests);
}
