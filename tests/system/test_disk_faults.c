/* A persistent channel on a disk that stalls or fails, by means of the library in shim/. */
#include "tests/system/persistence.h"
#include "tests/system/scene.h"
#include "tests/system/shimmed_disk.h"
#include "tests/system/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The timeout of a call that must not succeed. */
enum { BRIEF_MS = 300 };

typedef struct rig {
    disk_control *disk;
    ncs_client *client;
    ncs_supplier *supplier;
    ncs_consumer *consumer;
    recorder *seen;
} rig;

/* A later restart gives a service with a sound disk. */
static disk_control *start_shimmed_service(site *s) {
    disk_control *disk = shimmed_disk_begin(s);
    s->service = site_launch_service(s, site_reserve_endpoint(s), NULL);
    shimmed_disk_end();
    process_await_ready(s->service);
    return disk;
}

/* Samples 1 to 5 have been handled, and are owed to "absent". The supplier and the consumer share a
 * connection, so an answer on it comes after all that was sent to either. */
static rig rig_start_with(site *s, const char *yaml) {
    site_configure(s, "fridge", yaml);
    site_start_naming(s, NULL);
    rig r = {.disk = start_shimmed_service(s), .seen = recorder_new(s)};
    r.client = site_client(s, NULL);
    fridge_enrol(s, r.client, "absent");
    r.consumer = open_listener(r.client, "fridge", "gui", r.seen);
    r.supplier = open_supplier(r.client, "fridge", "sensor", NULL);
    send_samples(r.supplier, 1, 5);
    drain_consumer(r.consumer);
    return r;
}

static rig rig_start(site *s) {
    return rig_start_with(s, PERSISTENT_EVENTS);
}

static void assert_nothing_moved(site *s, const rig *r) {
    char *info = NULL;
    assert_ok(ncs_admin_info(r->client, "fridge", &info));
    json_t *report = site_parse(s, info);
    ncs_free(info);
    assert_int_equal(report_integer(report, "accepted"), 5);
    assert_int_equal(supplier_stats(r->supplier).accepted, 5);
    assert_int_equal(recorder_count(r->seen), 5);
}

static void assert_all_arrive_once(site *s, const rig *r, int64_t last) {
    assert_ok(ncs_flush(r->supplier, PATIENCE_MS));
    drain_consumer(r->consumer);
    assert_samples(r->seen, 1, last);
    assert_int_equal(consumer_stats(r->consumer).gaps, 0);
    site_restart_service(s);
    assert_int_equal(report_integer(site_info(s, "fridge"), "accepted"), last);
    assert_samples(fridge_collect(s, "absent"), 1, last);
}

static void publish_marked_sample(const rig *r) {
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.number = 6;
    ncs_publish_options marked = {.size = sizeof marked, .name = DISK_MARKER};
    assert_ok(ncs_publish(r->supplier, &sample.base, &marked));
}

/* Returns once sample 6 has been written, and its sync is stalled. */
static void stall_on_sample(const rig *r) {
    r->disk->hold = true;
    publish_marked_sample(r);
    WAIT_UNTIL(r->disk->held == 1);
}

static void an_event_is_neither_accepted_nor_delivered_before_its_sync_returns(site *s) {
    rig r = rig_start(s);
    stall_on_sample(&r);
    publish_samples(r.supplier, 7, 10);
    assert_int_equal(ncs_flush(r.supplier, BRIEF_MS), NCS_TIMEOUT);
    assert_nothing_moved(s, &r);
    mend_disk(r.disk);
    assert_all_arrive_once(s, &r, 10);
}

static void an_event_written_but_never_accepted_is_stored_once_when_resent(site *s) {
    rig r = rig_start(s);
    stall_on_sample(&r);
    publish_samples(r.supplier, 7, 10);
    assert_nothing_moved(s, &r);
    site_restart_service(s);
    assert_all_arrive_once(s, &r, 10);
}

static void a_stalled_sync_does_not_hold_up_other_channels(site *s) {
    rig r = rig_start(s);
    stall_on_sample(&r);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(r.client, "plain", NULL, seen);
    send_samples(open_supplier(r.client, "plain", NULL, NULL), 1, 100);
    drain_consumer(consumer);
    assert_samples(seen, 1, 100);
    assert_nothing_moved(s, &r);
}

static ncs_status make_ready(void *consumer) {
    return ncs_consumer_ready(consumer);
}

static ncs_status close_consumer(void *slot) {
    return ncs_consumer_close(slot);
}

static void ready_and_a_durable_close_wait_for_the_disk(site *s) {
    rig r = rig_start(s);
    ncs_consumer *joining = open_consumer(r.client, "fridge", "joining", recorder_new(s));
    ncs_consumer **leaving = site_alloc(s, sizeof(ncs_consumer *));
    *leaving = fridge_resume(r.client, "leaving", recorder_new(s));
    stall_on_sample(&r);
    task *ready = task_start(s, make_ready, joining);
    task *closed = task_start(s, close_consumer, leaving);
    WAIT_UNTIL(report_flag(site_consumer_info(s, "fridge", "joining"), "ready"));
    WAIT_UNTIL(!report_flag(site_consumer_info(s, "fridge", "leaving"), "connected"));
    assert_int_equal(ncs_flush(r.supplier, BRIEF_MS), NCS_TIMEOUT);
    assert_false(task_done(ready) || task_done(closed));
    mend_disk(r.disk);
    task_expect(ready, NCS_OK);
    task_expect(closed, NCS_OK);
}

/* Publishes samples 6 to 10 onto a disk that fails. */
static void check_held_back(site *s, const rig *r, const char *cause) {
    publish_samples(r->supplier, 6, 10);
    WAIT_UNTIL(
        json_is_string(json_object_get(site_supplier_info(s, "fridge", "sensor"), "waiting")));
    assert_fails(ncs_flush(r->supplier, BRIEF_MS), NCS_FULL, cause);
    assert_contains(ncs_last_error(), "store.db");
    process_await_err(s->service, cause);
    int failed = r->disk->failed;
    WAIT_UNTIL(r->disk->failed >= failed + 3);
    assert_nothing_moved(s, r);
}

static void check_resumption(site *s, const rig *r) {
    mend_disk(r->disk);
    send_samples(r->supplier, 11, 15);
    process_await_err(s->service, "can be written again");
    assert_all_arrive_once(s, r, 15);
}

static void a_write_error_holds_suppliers_back_until_it_passes(site *s) {
    rig r = rig_start(s);
    r.disk->write_error = EIO;
    check_held_back(s, &r, strerror(EIO));
    check_resumption(s, &r);
}

static void a_full_disk_holds_suppliers_back_until_there_is_room(site *s) {
    rig r = rig_start(s);
    r.disk->write_error = ENOSPC;
    check_held_back(s, &r, "the disk is full");
    check_resumption(s, &r);
}

static void a_sync_error_holds_suppliers_back_until_it_passes(site *s) {
    rig r = rig_start(s);
    r.disk->sync_error = EIO;
    check_held_back(s, &r, strerror(EIO));
    check_resumption(s, &r);
}

static void a_crash_during_write_errors_loses_and_repeats_nothing(site *s) {
    rig r = rig_start(s);
    r.disk->write_error = EIO;
    check_held_back(s, &r, strerror(EIO));
    site_restart_service(s);
    assert_all_arrive_once(s, &r, 10);
}

static void a_crash_during_sync_errors_loses_and_repeats_nothing(site *s) {
    rig r = rig_start(s);
    r.disk->sync_error = EIO;
    check_held_back(s, &r, strerror(EIO));
    site_restart_service(s);
    assert_all_arrive_once(s, &r, 10);
}

static void errors_in_the_middle_of_traffic_lose_and_repeat_nothing(site *s) {
    rig r = rig_start(s);
    assert_ok(ncs_consumer_close(&r.consumer));
    assert_samples(fridge_collect(s, "absent"), 1, 5);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(r.client, "fridge", NULL, seen);
    stream *flow = stream_start(s, r.supplier);
    uint64_t random = number_from_environment("NCS_SEED", 1);
    for (int round = 0; round < 12; round++) {
        int goal = r.disk->failed + 1 + (int)draw_below(&random, 3);
        r.disk->spared = (int)draw_below(&random, 12);
        if (round % 3 == 0)
            r.disk->sync_error = EIO;
        else
            r.disk->write_error = round % 3 == 1 ? EIO : ENOSPC;
        WAIT_UNTIL(r.disk->failed >= goal);
        mend_disk(r.disk);
        assert_ok(ncs_flush(r.supplier, PATIENCE_MS));
    }
    int64_t last = stream_finish(flow);
    drain_consumer(consumer);
    assert_samples(seen, 1, last);
    site_restart_service(s);
    assert_samples(fridge_collect(s, "absent"), 1, last);
}

/* Samples 6 to 10 wait for the disk when the consumer becomes ready, and are accepted afterwards.
 */
static recorder *join_while_the_disk_takes_no_events(site *s, ncs_from from) {
    rig r = rig_start_with(s, PERSISTENT_EVENTS "KeepLast: true\nRetention: 1h\n");
    r.disk->marked_error = ENOSPC;
    publish_marked_sample(&r);
    publish_samples(r.supplier, 7, 10);
    process_await_err(s->service, "the disk is full");
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, "joining");
    options.from = from;
    ncs_consumer *joining = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "fridge", &options, &joining));
    assert_ok(ncs_subscribe(joining, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(joining));
    assert_nothing_moved(s, &r);
    mend_disk(r.disk);
    send_samples(r.supplier, 11, 15);
    drain_consumer(joining);
    assert_int_equal(consumer_stats(joining).gaps, 0);
    assert_int_equal(fridge_count(s, "joining", "discarded"), 0);
    return seen;
}

static void a_consumer_that_is_ready_on_a_full_disk_gets_all_accepted_later(site *s) {
    assert_samples(join_while_the_disk_takes_no_events(s, NCS_FROM_NOW), 6, 15);
}

static void so_does_one_that_starts_from_the_last_event(site *s) {
    const char *numbers = handled_numbers(s, join_while_the_disk_takes_no_events(s, NCS_FROM_LAST));
    if (strcmp(numbers, "5-15") != 0) assert_string_equal(numbers, "6-15");
}

static void the_last_event_is_the_last_one_accepted_while_newer_ones_wait(site *s) {
    assert_samples(join_while_the_disk_takes_no_events(s, NCS_FROM_LAST), 5, 15);
}

static void so_does_one_that_replays_from_the_start(site *s) {
    assert_samples(join_while_the_disk_takes_no_events(s, NCS_FROM_START), 1, 15);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(an_event_is_neither_accepted_nor_delivered_before_its_sync_returns),
        SITE_TEST(an_event_written_but_never_accepted_is_stored_once_when_resent),
        SITE_TEST(a_stalled_sync_does_not_hold_up_other_channels),
        SITE_TEST(ready_and_a_durable_close_wait_for_the_disk),
        SITE_TEST(a_write_error_holds_suppliers_back_until_it_passes),
        SITE_TEST(a_full_disk_holds_suppliers_back_until_there_is_room),
        SITE_TEST(a_sync_error_holds_suppliers_back_until_it_passes),
        SITE_TEST(a_crash_during_write_errors_loses_and_repeats_nothing),
        SITE_TEST(a_crash_during_sync_errors_loses_and_repeats_nothing),
        SITE_TEST(errors_in_the_middle_of_traffic_lose_and_repeat_nothing),
        SITE_TEST(a_consumer_that_is_ready_on_a_full_disk_gets_all_accepted_later),
        SITE_TEST(so_does_one_that_starts_from_the_last_event),
        SITE_TEST(the_last_event_is_the_last_one_accepted_while_newer_ones_wait),
        SITE_TEST(so_does_one_that_replays_from_the_start),
    };
    return RUN_TESTS(tests);
}
