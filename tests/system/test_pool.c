/* The handler pool: caps, fairness, order, jobs, and closing. */
#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tests/system/harness.h"

/* Counts calls, and how many overlap. While `shut`, each waits. */
typedef struct gate {
    atomic_bool shut;
    atomic_int inside, most_inside, done;
} gate;

static void pass(void *user) {
    gate *self = user;
    int inside = ++self->inside, most = self->most_inside;
    while (inside > most && !atomic_compare_exchange_weak(&self->most_inside, &most, inside)) {
    }
    while (self->shut) pause_ms(1);
    self->inside--;
    self->done++;
}

static void pass_event(const ncs_event *event, void *user) {
    (void)event;
    pass(user);
}

static bool open_gate(void *self) {
    ((gate *)self)->shut = false;
    return true;
}

static gate *new_gate(site *s, bool shut) {
    gate *self = site_alloc(s, sizeof *self);
    self->shut = shut;
    site_defer(s, STAGE_UNBLOCK, open_gate, self);
    return self;
}

static bool close_pool(void *slot) {
    return ncs_pool_close(slot) == NCS_OK;
}

static ncs_pool **new_pool(site *s, uint32_t threads) {
    ncs_pool **slot = site_alloc(s, sizeof(void *));
    assert_ok(
        ncs_pool_open(&(ncs_pool_options){sizeof(ncs_pool_options), threads, PATIENCE_MS}, slot));
    site_defer(s, STAGE_PROCESSES, close_pool, slot);
    return slot;
}

static ncs_consumer *join(ncs_client *client, const char *channel, ncs_pool *pool, uint32_t cap,
                          ncs_handler_fn *handler, void *user) {
    ncs_consumer_options options = {
        .size = sizeof options, .name = channel, .pool = pool, .pool_cap = cap};
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(client, channel, &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, handler, user, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    return consumer;
}

static void the_fair_cap_leaves_a_thread_for_the_last_user(site *s) {
    (void)s;
    static const uint32_t cases[][3] = {{5, 3, 2}, {4, 3, 1}, {8, 2, 7}, {9, 5, 2},
                                        {2, 9, 1}, {1, 2, 1}, {6, 1, 6}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(ncs_pool_fair_cap(cases[i][0], cases[i][1]), cases[i][2]);
}

static void a_third_consumer_is_served_while_two_are_stuck_at_their_cap(site *s) {
    site_start(s);
    ncs_pool *pool = *new_pool(s, 5);
    ncs_client *client = site_client(s, NULL);
    const char *channels[] = {"a", "b", "c"};
    gate *gates[3];
    ncs_consumer *consumers[3];
    for (int i = 0; i < 3; i++) {
        gates[i] = new_gate(s, i < 2);
        consumers[i] =
            join(client, channels[i], pool, ncs_pool_fair_cap(5, 3), pass_event, gates[i]);
        send_samples(open_supplier(client, channels[i], NULL, NULL), 1, 200);
        WAIT_UNTIL(i < 2 ? gates[i]->inside == 2 : gates[i]->done == 200);
    }
    assert_int_equal(gates[0]->done + gates[1]->done, 0);
    for (int i = 0; i < 3; i++) {
        open_gate(gates[i]);
        drain_consumer(consumers[i]);
        assert_int_equal(gates[i]->done, 200);
        assert_in_range(gates[i]->most_inside, i < 2 ? 2 : 1, 2);
        assert_int_equal(consumer_stats(consumers[i]).handled, 200);
    }
}

static void the_default_cap_keeps_order(site *s) {
    site_start(s);
    ncs_pool *pool = *new_pool(s, 4);
    ncs_client *client = site_client(s, NULL);
    recorder *recorders[6];
    ncs_consumer *consumers[6];
    for (int i = 0; i < 6; i++)
        consumers[i] = join(client, "a", pool, 0, record_event, recorders[i] = recorder_new(s));
    send_samples(open_supplier(client, "a", NULL, NULL), 1, 3000);
    for (int i = 0; i < 6; i++) {
        drain_consumer(consumers[i]);
        assert_samples(recorders[i], 1, 3000);
    }
}

static int thread_count(void) {
    DIR *tasks = opendir("/proc/self/task");
    require(tasks);
    int count = 0;
    for (const struct dirent *each; (each = readdir(tasks));) count += each->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static void a_thousand_consumers_need_no_threads_of_their_own(site *s) {
    site_start(s);
    ncs_pool *pool = *new_pool(s, 3);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *supplier = open_supplier(client, "a", NULL, NULL);
    gate *all = new_gate(s, true);
    int before = thread_count();
    for (int i = 0; i < 1000; i++) join(client, "a", pool, 1, pass_event, all);
    send_samples(supplier, 1, 5);
    WAIT_UNTIL(all->inside == 3);
    /* The client's callback thread may have started, to warn of the handlers that wait. */
    assert_in_range(thread_count(), 1, before + 1);
    open_gate(all);
    WAIT_UNTIL(all->done == 5000);
    assert_int_equal(all->most_inside, 3);
}

typedef struct witness {
    const gate *flood;
    atomic_int flood_done; /* when the witness was served, plus 1 */
} witness;

static void note_flood(void *user) {
    witness *self = user;
    self->flood_done = self->flood->done + 1;
}

static void a_flood_gives_up_its_thread_after_one_event(site *s) {
    site_start(s);
    ncs_pool *pool = *new_pool(s, 1);
    ncs_client *client = site_client(s, NULL);
    gate *flood = new_gate(s, true);
    ncs_consumer *consumer = join(client, "a", pool, 1, pass_event, flood);
    send_samples(open_supplier(client, "a", NULL, NULL), 1, 1000);
    WAIT_UNTIL(flood->inside == 1);
    witness *other = site_alloc(s, sizeof *other);
    other->flood = flood;
    ncs_job_queue *queue = NULL;
    assert_ok(ncs_job_queue_open(pool, NULL, &queue));
    assert_ok(ncs_job_submit(queue, note_flood, other));
    open_gate(flood);
    assert_ok(ncs_job_queue_close(&queue));
    assert_int_equal(other->flood_done - 1, 1);
    drain_consumer(consumer);
    assert_int_equal(flood->done, 1000);
}

static void hold_the_first(const ncs_event *event, void *gates) {
    pass(((gate **)gates)[ncs_event_count(event) > 1]);
}

static void overlapping_handlers_acknowledge_all_but_one_that_runs(site *s) {
    site_configure(s, "a", "MaxProcessTime: 50ms");
    site_start(s);
    ncs_pool *pool = *new_pool(s, 2);
    ncs_client *client = site_client(s, NULL);
    gate **gates = site_alloc(s, 2 * sizeof(void *));
    gates[0] = new_gate(s, true);
    gates[1] = new_gate(s, false);
    ncs_consumer *consumer = join(client, "a", pool, 2, hold_the_first, gates);
    send_samples(open_supplier(client, "a", NULL, NULL), 1, 50);
    WAIT_UNTIL(gates[1]->done == 49);
    /* The count of slow handlers travels in the acknowledgement. */
    WAIT_UNTIL(report_integer(site_consumer_info(s, "a", "a"), "slow_handlers") >= 1);
    WAIT_UNTIL(report_integer(site_consumer_info(s, "a", "a"), "delivered") == 49);
    assert_int_equal(report_integer(site_consumer_info(s, "a", "a"), "pending"), 1);
    open_gate(gates[0]);
    drain_consumer(consumer);
    assert_int_equal(report_integer(site_consumer_info(s, "a", "a"), "delivered"), 50);
}

static void a_job_queue_is_capped_and_refuses_when_full(site *s) {
    ncs_pool **pool = new_pool(s, 4);
    gate *jobs = new_gate(s, true);
    ncs_job_queue *queue = NULL;
    assert_ok(ncs_job_queue_open(
        *pool, &(ncs_job_queue_options){sizeof(ncs_job_queue_options), 2, 3}, &queue));
    for (int i = 0; i < 2; i++) assert_ok(ncs_job_submit(queue, pass, jobs));
    WAIT_UNTIL(jobs->inside == 2);
    for (int i = 0; i < 3; i++) assert_ok(ncs_job_submit(queue, pass, jobs));
    assert_fails(ncs_job_submit(queue, pass, jobs), NCS_FULL, "3 jobs wait");
    assert_fails(ncs_pool_close(pool), NCS_INVALID, "close those first");
    open_gate(jobs);
    assert_ok(ncs_job_queue_close(&queue));
    assert_int_equal(jobs->done, 5);
    assert_int_equal(jobs->most_inside, 2);
}

static void jobs_that_outlast_the_close_still_run(site *s) {
    (void)s;
    static gate jobs = {.shut = true};
    ncs_pool *pool = NULL;
    ncs_job_queue *queue = NULL;
    assert_ok(ncs_pool_open(&(ncs_pool_options){sizeof(ncs_pool_options), 1, 20}, &pool));
    assert_ok(ncs_job_queue_open(pool, NULL, &queue));
    for (int i = 0; i < 3; i++) assert_ok(ncs_job_submit(queue, pass, &jobs));
    int threads = thread_count();
    assert_fails(ncs_job_queue_close(&queue), NCS_TIMEOUT, "3 jobs");
    assert_fails(ncs_pool_close(&pool), NCS_TIMEOUT, "did not return");
    assert_null(pool);
    open_gate(&jobs);
    WAIT_UNTIL(jobs.done == 3 && thread_count() < threads);
}

typedef struct closer {
    _Atomic(ncs_consumer *) consumer;
    atomic_int status, closed;
} closer;

static void close_own(const ncs_event *event, void *user) {
    (void)event;
    closer *self = user;
    ncs_consumer *own = atomic_exchange(&self->consumer, NULL);
    if (!own) return;
    self->status = ncs_consumer_close(&own);
    self->closed = 1;
}

static void a_pooled_handler_can_close_its_consumer(site *s) {
    site_start(s);
    ncs_pool **pool = new_pool(s, 3);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *supplier = open_supplier(client, "a", NULL, NULL);
    for (uint32_t cap = 1; cap <= 3; cap++) {
        closer *self = site_alloc(s, sizeof *self);
        self->consumer = join(client, "a", *pool, cap, close_own, self);
        send_samples(supplier, 1, 100);
        WAIT_UNTIL(self->closed);
        assert_int_equal(self->status, NCS_OK);
    }
    assert_ok(ncs_pool_close(pool));
}

static void the_example_serves_every_consumer(site *s) {
    site_start(s);
    outcome ran =
        process_run(s, NULL, ARGS("sh", "-c", "exec \"${NCS_BUILD:-build}/examples/pool\""));
    assert_int_equal(ran.status, 0);
    assert_string_equal(ran.out, "100 handled\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_fair_cap_leaves_a_thread_for_the_last_user),
        EVERY_SITE_TEST(a_third_consumer_is_served_while_two_are_stuck_at_their_cap),
        EVERY_SITE_TEST(the_default_cap_keeps_order),
        SITE_TEST(a_thousand_consumers_need_no_threads_of_their_own),
        SITE_TEST(a_flood_gives_up_its_thread_after_one_event),
        EVERY_SITE_TEST(overlapping_handlers_acknowledge_all_but_one_that_runs),
        SITE_TEST(a_job_queue_is_capped_and_refuses_when_full),
        SITE_TEST(jobs_that_outlast_the_close_still_run),
        SITE_TEST(a_pooled_handler_can_close_its_consumer),
        SITE_TEST(the_example_serves_every_consumer),
    };
    return RUN_TESTS(tests);
}
