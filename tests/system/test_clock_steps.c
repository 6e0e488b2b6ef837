/* Setting the date, forwards or back, neither fires nor stalls a timeout. This program runs itself
 * again under shim/clock.c, which its daemons inherit. */
#include "tests/system/persistence.h"
#include "tests/system/relay.h"
#include "tests/system/scene.h"
#include "tests/system/shim/clock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { WEEK = 7 * 24 * 3600, HOUR_MS = 3600000, SHORT_MS = 300 };

static atomic_llong *step;

static bool restore_date(void *unused) {
    (void)unused;
    *step = 0;
    return true;
}

static void step_date(site *s, long long seconds) {
    site_defer(s, STAGE_MEMORY, restore_date, NULL);
    int64_t before = utc_ns();
    *step = seconds;
    assert_true(llabs((utc_ns() - before) / 1000000000 - seconds) < 3600);
}

/* Shows that the service runs under the shim, and has been round its loop since the step. */
static void expect_stepped_service(site *s) {
    open_supplier(site_client(s, NULL), "witness", NULL, NULL);
    struct tm created = {0};
    require(strptime(report_text(site_info(s, "witness"), "created"), "%FT%T", &created));
    assert_true(llabs(timegm(&created) - time(NULL)) < 3600);
}

static size_t count_retained(site *s, ncs_client *client) {
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = {sizeof options, .from = NCS_FROM_START};
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(client, "fridge", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    return recorder_count(seen);
}

static ncs_status drain_for_an_hour(void *consumer) {
    return ncs_consumer_drain(consumer, HOUR_MS);
}

static void a_step_forwards_expires_no_event_and_ends_no_wait(site *s) {
    scene c = scene_start(s, "Timeout: 1h\nMaxProcessTime: 1h\nMaxEventsPerConsumer: 4\n");
    scene_stall(&c);
    send_samples(c.supplier, 2, 4); /* one waits in the client, and two in the service */
    task *draining = task_start(s, drain_for_an_hour, c.consumer);
    step_date(s, WEEK);
    expect_stepped_service(s);
    recorder_release(c.seen);
    task_expect(draining, NCS_OK);
    drain_consumer(c.consumer);
    assert_handled(&c, "1-4");
    assert_lost(&c, "");
    assert_int_equal(consumer_stats(c.consumer).slow_handlers, 0);
}

static void a_step_forwards_ends_no_grace_period_and_no_pacing(site *s) {
    site_configure(s, "paced", "PacingInterval: 1h\n");
    site_start_naming(s, NULL);
    relay *between = relay_start_with_service(s, "1h");
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s), *paced = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    open_listener(client, "paced", NULL, paced);
    send_samples(open_supplier(client, "paced", NULL, NULL), 1, 1);
    relay_cut(between, RELAY_REFUSE);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_RECONNECTING) > 0);
    step_date(s, WEEK);
    relay_set(between, RELAY_PASS);
    expect_stepped_service(s);
    drain_consumer(consumer);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
    assert_int_equal(recorder_count(paced), 0);
}

static void a_step_forwards_ends_no_retention(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS "Retention: 1h\n");
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 3);
    step_date(s, WEEK);
    send_samples(supplier, 4, 4);
    assert_int_equal(count_retained(s, client), 4);
    site_restart_service(s);
    assert_int_equal(count_retained(s, site_client(s, NULL)), 4);
}

/* The numbers of the samples that were accepted in the hour around that time, as digits. */
static int history_around(ncs_client *client, int64_t time) {
    const int64_t half = 1800 * 1000000000LL;
    ncs_history_options options = {sizeof options, time - half, time + half, .descriptor = SAMPLE};
    ncs_history *history = NULL;
    assert_ok(ncs_history_open(client, "fridge", &options, &history));
    int digits = 0;
    for (const ncs_event *event = NULL; !ncs_history_next(history, &event) && event;)
        digits = 10 * digits + (int)((const Probe__Sample *)ncs_event_body(event))->number;
    ncs_history_close(&history);
    return digits;
}

static void history_goes_by_the_date_that_each_event_was_given(site *s) {
    ncs_supplier *supplier =
        open_supplier(fridge_start(s, PERSISTENT_EVENTS "Retention: 1h\n"), "fridge", NULL, NULL);
    int64_t now = utc_ns(), week = WEEK * 1000000000LL;
    static const int steps[] = {0, WEEK, -WEEK, 0, -WEEK};
    for (int i = 0; i < 5; i++) {
        *step = 0;
        step_date(s, steps[i]);
        send_samples(supplier, i + 1, i + 1);
    }
    for (int run = 0; run < 2; run++) {
        if (run) site_restart_service(s);
        ncs_client *client = site_client(s, NULL);
        assert_int_equal(history_around(client, now), 14);
        assert_int_equal(history_around(client, now + week), 2);
        assert_int_equal(history_around(client, now - week), 35);
    }
}

static void a_step_back_prolongs_no_retention(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS "Retention: 500ms\n");
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 3);
    step_date(s, -WEEK);
    WAIT_UNTIL(count_retained(s, client) == 0);
}

static void short_timeouts_run_out(site *s, long long seconds) {
    site_configure(s, "paced", "PacingInterval: 300ms\n");
    scene c = scene_start(s, "Timeout: 300ms\n");
    recorder *paced = recorder_new(s);
    open_listener(c.client, "paced", NULL, paced);
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_samples(open_supplier(c.client, "paced", NULL, NULL), 1, 1);
    send_samples(c.supplier, 1, 2);
    send_with(c.supplier, 3, NCS_HEADER_TIMEOUT, 0);
    step_date(s, seconds);
    int64_t start = now_ms();
    assert_fails(ncs_consumer_drain(c.consumer, SHORT_MS), NCS_TIMEOUT, "");
    assert_true(now_ms() - start >= SHORT_MS);
    WAIT_UNTIL(recorder_count(paced) == 1 && recorder_lost(c.seen, NCS_LOSS_EXPIRED) == 2);
}

static void short_timeouts_run_out_after_a_step_forwards(site *s) {
    short_timeouts_run_out(s, WEEK);
}

static void short_timeouts_run_out_after_a_step_back(site *s) {
    short_timeouts_run_out(s, -WEEK);
}

/* The new channel's creation time is then before the old one's. */
static void after_a_step_back_a_frozen_service_is_still_replaced(site *s) {
    scene c = scene_start(s, "");
    process *frozen = s->service;
    process_freeze(frozen);
    step_date(s, -WEEK);
    publish_samples(c.supplier, 1, 1);
    s->data = site_format(s, "%s/other", s->folder);
    site_start_service(s, NULL);
    assert_ok(ncs_flush(c.supplier, PATIENCE_MS));
    WAIT_UNTIL(recorder_states(c.seen, NCS_STATE_CONNECTED) > 0);
    process_kill(frozen);
}

static void after_a_step_back_a_grace_period_still_ends(site *s) {
    site_start_naming(s, NULL);
    relay *between = relay_start_with_service(s, "500ms");
    open_listener(site_client(s, NULL), "fridge", "gui", recorder_new(s));
    relay_cut(between, RELAY_REFUSE);
    step_date(s, -WEEK);
    process_await_err(s->service, "removed consumer \"gui\"");
}

static int run_again_under_shim(char **argv) {
    const char *build = getenv("NCS_BUILD"), *given = getenv("ASAN_OPTIONS");
    char text[4096];
    int file = memfd_create("clock-step", 0); /* every descendant has it under this number */
    if (file < 0 || ftruncate(file, sizeof *step) != 0) return 1;
    snprintf(text, sizeof text, "/proc/self/fd/%d", file);
    setenv(CLOCK_CONTROL, text, 1);
    snprintf(text, sizeof text, "%s/tests/system/clock.so", build ? build : "build");
    setenv("LD_PRELOAD", text, 1);
    /* AddressSanitizer otherwise insists on being the first library. */
    snprintf(text, sizeof text, "%s:verify_asan_link_order=0", given ? given : "");
    setenv("ASAN_OPTIONS", text, 1);
    execv(THIS_PROGRAM, argv);
    return 1;
}

int main(int argc, char **argv) {
    (void)argc;
    const char *control = getenv(CLOCK_CONTROL);
    if (!control) return run_again_under_shim(argv);
    int file = open(control, O_RDWR | O_CLOEXEC);
    if (file < 0) return 1;
    step = mmap(NULL, sizeof *step, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (step == MAP_FAILED) return 1;

    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_step_forwards_expires_no_event_and_ends_no_wait),
        SITE_TEST(a_step_forwards_ends_no_grace_period_and_no_pacing),
        SITE_TEST(a_step_forwards_ends_no_retention),
        SITE_TEST(history_goes_by_the_date_that_each_event_was_given),
        SITE_TEST(a_step_back_prolongs_no_retention),
        EVERY_SITE_TEST(short_timeouts_run_out_after_a_step_forwards),
        EVERY_SITE_TEST(short_timeouts_run_out_after_a_step_back),
        SITE_TEST(after_a_step_back_a_frozen_service_is_still_replaced),
        SITE_TEST(after_a_step_back_a_grace_period_still_ends),
    };
    return RUN_TESTS(tests);
}
