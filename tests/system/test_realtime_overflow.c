/* A real-time supplier whose events cannot leave, or come too fast: each is accounted for. */
#include "tests/system/realtime.h"
#include "tests/system/scene.h"

enum { CAPACITY = 8, THREADS = 4, EVENTS_A_THREAD = 20000 };

typedef struct setup {
    recorder *seen;
    ncs_consumer *consumer;
    logbook *book;
    ncs_realtime *supplier;
} setup;

static setup start(site *s, ncs_overflow overflow, size_t capacity) {
    site_start(s);
    setup made = {.seen = recorder_new(s), .book = logbook_new(s)};
    made.consumer = open_listener(site_client(s, NULL), "fridge", NULL, made.seen);
    ncs_realtime_options options = {.capacity = capacity, .overflow = overflow};
    made.supplier = open_realtime(site_client(s, NULL), made.book, options);
    return made;
}

static void an_overflow_names_the_events_that_were_really_dropped(site *s) {
    setup t = start(s, NCS_OVERFLOW_DROP_OLDEST, CAPACITY);
    begin_outage(s, t.book);
    stage_samples(t.supplier, 1, CAPACITY);
    WAIT_UNTIL(t.book->queued_count == CAPACITY);
    uint64_t number = 0;
    assert_ok(stage_sample(t.supplier, 0, CAPACITY + 1, &number));
    assert_int_equal(number, CAPACITY + 1);
    expect_fates(t.book, 1, 1, NCS_FATE_REFUSED);
    assert_non_null(recorder_line(t.book->told, "refused 1+1: dropped from the full ring"));

    stage_samples(t.supplier, CAPACITY + 2, 20);
    expect_fates(t.book, 1, 12, NCS_FATE_REFUSED);
    ncs_realtime_stats stats = realtime_stats(t.supplier);
    assert_int_equal(stats.published, 20);
    assert_int_equal(stats.dropped, 12);
    assert_int_equal(stats.refused, 12);
    assert_int_equal(stats.rejected, 0);
    assert_int_equal(stats.pending, CAPACITY);
    assert_int_equal(stats.queue_length, CAPACITY);

    site_restart_service(s);
    assert_fails(ncs_realtime_flush(t.supplier, PATIENCE_MS), NCS_FULL, "12 of 20");
    assert_ok(ncs_realtime_flush(t.supplier, PATIENCE_MS));
    expect_fates(t.book, 13, 20, NCS_FATE_ACCEPTED);
    drain_consumer(t.consumer);
    assert_samples(t.seen, 13, 20);
    assert_int_equal(recorder_event(t.seen, 0).count, 13);
    assert_ok(ncs_realtime_close(&t.supplier));
}

static void a_full_ring_rejects_and_counts_new_events_by_default(site *s) {
    setup t = start(s, 0, CAPACITY);
    begin_outage(s, t.book);
    stage_samples(t.supplier, 1, CAPACITY);
    for (int i = 0; i < 3; i++)
        assert_fails(stage_sample(t.supplier, 0, 99, NULL), NCS_FULL, "capacity");
    assert_fails(ncs_realtime_flush(t.supplier, 50), NCS_UNREACHABLE, "fridge");
    assert_int_equal(ncs_realtime_queue_length(t.supplier), CAPACITY);
    ncs_realtime_stats stats = realtime_stats(t.supplier);
    assert_int_equal(stats.published, CAPACITY);
    assert_int_equal(stats.rejected, 3);
    assert_int_equal(stats.dropped, 0);

    site_restart_service(s);
    expect_fates(t.book, 1, CAPACITY, NCS_FATE_ACCEPTED);
    stage_samples(t.supplier, CAPACITY + 1, CAPACITY + 1);
    assert_ok(ncs_realtime_flush(t.supplier, PATIENCE_MS));
    drain_consumer(t.consumer);
    assert_samples(t.seen, 1, CAPACITY + 1);
    assert_int_equal(recorder_event(t.seen, CAPACITY).count, CAPACITY + 1);
}

static void an_event_keeps_the_time_of_its_publish_call(site *s) {
    setup t = start(s, 0, CAPACITY);
    begin_outage(s, t.book);
    int64_t before = utc_ns();
    stage_samples(t.supplier, 1, 1);
    int64_t after = utc_ns();
    site_restart_service(s);
    WAIT_UNTIL(recorder_count(t.seen) == 1);
    assert_in_range(recorder_event(t.seen, 0).time, before, after);
}

static void a_full_channel_leaves_the_newest_events_in_the_ring(site *s) {
    site_configure(s, "fridge", "MaxQueueLength: 2\n");
    setup t = start(s, NCS_OVERFLOW_DROP_OLDEST, CAPACITY);
    assert_ok(ncs_consumer_suspend(t.consumer));
    stage_samples(t.supplier, 1, 3);
    WAIT_UNTIL(t.book->queued[3] && t.book->fates[2] && !ncs_realtime_queue_length(t.supplier));
    stage_samples(t.supplier, 4, 30);
    expect_fates(t.book, 4, 22, NCS_FATE_REFUSED);

    assert_ok(ncs_consumer_resume(t.consumer));
    expect_fates(t.book, 23, 30, NCS_FATE_ACCEPTED);
    drain_consumer(t.consumer);
    assert_string_equal(handled_numbers(s, t.seen), "1-3 23-30");
}

typedef struct publisher {
    ncs_realtime *supplier;
    int64_t source;
    uint64_t numbers[EVENTS_A_THREAD]; /* 0 for a call that failed */
    uint64_t published, rejected;
} publisher;

/* Ends early, and well, if the supplier finishes. */
static ncs_status publish_all(void *object) {
    publisher *p = object;
    for (int64_t i = 0; i < EVENTS_A_THREAD; i++) {
        ncs_status status = stage_sample(p->supplier, p->source, i, &p->numbers[i]);
        if (status == NCS_CLOSED) break;
        if (status && status != NCS_FULL) return status;
        p->published += status == NCS_OK;
        p->rejected += status == NCS_FULL;
        if (i % 100 == 0) pause_ms(1);
    }
    return NCS_OK;
}

/* The consumer gets just the events that were told as accepted, in the order of their numbers. */
static void race(site *s, ncs_overflow overflow, bool finish_early) {
    setup t = start(s, overflow, 64);
    publisher *all = site_alloc(s, THREADS * sizeof *all);
    task *tasks[THREADS];
    for (int i = 0; i < THREADS; i++) {
        all[i].supplier = t.supplier;
        all[i].source = i;
        tasks[i] = task_start(s, publish_all, &all[i]);
    }
    WAIT_UNTIL(realtime_stats(t.supplier).accepted > 0);
    if (finish_early) (void)ncs_realtime_finish(t.supplier, PATIENCE_MS);
    uint64_t published = 0, rejected = 0;
    for (int i = 0; i < THREADS; i++) {
        task_expect(tasks[i], NCS_OK);
        published += all[i].published;
        rejected += all[i].rejected;
    }
    ncs_status status = ncs_realtime_finish(t.supplier, PATIENCE_MS);
    ncs_realtime_stats stats = realtime_stats(t.supplier);
    assert_int_equal(status != NCS_OK, stats.dropped > 0);
    assert_int_equal(stats.published, published);
    assert_int_equal(stats.rejected, rejected);
    assert_int_equal(stats.accepted + stats.dropped, published);
    assert_int_equal(overflow == NCS_OVERFLOW_DROP_OLDEST ? stats.rejected : stats.dropped, 0);
    assert_ok(ncs_realtime_close(&t.supplier));
    assert_int_equal(recorder_fates(t.book->told, NCS_FATE_REFUSED), stats.dropped);
    assert_int_equal(t.book->misreports, 0);

    drain_consumer(t.consumer);
    assert_int_equal(recorder_count(t.seen), stats.accepted);
    uint64_t last = 0;
    int64_t next_of[THREADS] = {0};
    for (size_t i = 0; i < stats.accepted; i++) {
        recorded_event event = recorder_event(t.seen, i);
        uint64_t number = all[event.source].numbers[event.number];
        require(number > last && event.number >= next_of[event.source]);
        assert_int_equal(t.book->fates[number], NCS_FATE_ACCEPTED);
        last = number;
        next_of[event.source] = event.number + 1;
    }
}

static void threads_that_drop_each_others_events_keep_their_order(site *s) {
    race(s, NCS_OVERFLOW_DROP_OLDEST, false);
}

static void threads_that_are_rejected_lose_nothing_that_they_published(site *s) {
    race(s, NCS_OVERFLOW_REJECT_NEW, false);
}

static void finishing_under_publishing_threads_strands_no_event(site *s) {
    race(s, NCS_OVERFLOW_DROP_OLDEST, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(an_overflow_names_the_events_that_were_really_dropped),
        SITE_TEST(a_full_ring_rejects_and_counts_new_events_by_default),
        SITE_TEST(an_event_keeps_the_time_of_its_publish_call),
        SITE_TEST(a_full_channel_leaves_the_newest_events_in_the_ring),
        SITE_TEST(threads_that_drop_each_others_events_keep_their_order),
        SITE_TEST(threads_that_are_rejected_lose_nothing_that_they_published),
        SITE_TEST(finishing_under_publishing_threads_strands_no_event),
    };
    return RUN_TESTS(tests);
}
