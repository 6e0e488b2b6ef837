/* Slow links, and connections that go half-open. */
#include "tests/system/harness.h"
#include "tests/system/relay.h"

/* The large event takes one and a half times as long as the service and the client wait. */
enum { RATE = 500000, LARGE = 750000, TIMEOUT_MS = 1000 };

typedef struct slow_site {
    relay *link;
    recorder *large, *small;
    ncs_client *sender, *receiver;
} slow_site;

/* Each of the two clients has a connection with the whole rate. */
static slow_site start_slow_site(site *s) {
    site_start_naming(s, NULL);
    const char *front = site_reserve_endpoint(s);
    site_start_service(s, ARGS("--advertise", front, "--client-timeout", "1s"));
    slow_site made = {.link = relay_start(s, front, s->service_endpoint),
                      .large = recorder_new(s),
                      .small = recorder_new(s)};
    made.sender = site_client(s, NULL);
    made.receiver = site_client(s, NULL);
    relay_shape(made.link, 5, RATE);
    return made;
}

static void small_events_pass_a_large_one_in_both_directions(site *s) {
    slow_site t = start_slow_site(s);
    open_listener(t.receiver, "camera", NULL, t.large);
    open_listener(t.receiver, "mount", NULL, t.small);
    ncs_supplier *camera = open_supplier(t.sender, "camera", NULL, NULL);
    ncs_supplier *mount = open_supplier(t.sender, "mount", NULL, NULL);
    assert_ok(publish_sample(camera, 0, 1, LARGE));
    publish_samples(camera, 2, 3);

    /* One at a time, so that few would pass if each waited for much of the large event. */
    size_t passed[2] = {0, 0}, sent = 0;
    while (!recorder_count(t.large)) {
        passed[supplier_stats(camera).accepted > 0]++;
        sent++;
        publish_samples(mount, (int64_t)sent, (int64_t)sent);
        WAIT_UNTIL(recorder_count(t.small) == sent);
    }
    WAIT_UNTIL(recorder_count(t.large) == 3);
    assert_samples(t.large, 1, 3);
    require(recorder_event(t.large, 0).size >= LARGE);
    require(passed[0] >= 4 && passed[1] >= 4);
    assert_int_equal(relay_admitted(t.link), 2);
}

static void progress_alone_keeps_every_timeout_from_running_out(site *s) {
    slow_site t = start_slow_site(s);
    open_listener(t.receiver, "camera", NULL, t.large);
    ncs_supplier *camera = open_supplier(t.sender, "camera", NULL, NULL);
    assert_ok(publish_sample(camera, 0, 1, LARGE));
    assert_ok(ncs_supplier_finish(camera, TIMEOUT_MS));
    WAIT_UNTIL(recorder_count(t.large) == 1);
    assert_int_equal(recorder_lines(t.large, ""), 0);
    assert_int_equal(relay_admitted(t.link), 2);
}

/* Half-open connections */

static ncs_client *default_client(site *s, const char *naming) {
    ncs_client **slot = site_client_slot(s);
    assert_ok(ncs_client_open(naming, NULL, slot));
    return *slot;
}

static void everyone_returns_from_a_half_open_connection_and_loses_nothing(site *s) {
    site_start_naming(s, NULL);
    const char *naming = site_reserve_endpoint(s), *front = site_reserve_endpoint(s);
    relay *to_naming = relay_start(s, naming, s->naming_endpoint);
    s->naming_endpoint = naming;
    site_start_service(s, ARGS("--advertise", front));
    relay *to_service = relay_start(s, front, s->service_endpoint);
    recorder *seen = recorder_new(s), *worked = recorder_new(s), *told = recorder_new(s);
    open_listener(default_client(s, naming), "fridge", NULL, seen);
    ncs_consumer_options options = recorder_consumer_options(worked, NULL);
    options.group = "crew";
    ncs_consumer *worker = NULL;
    assert_ok(ncs_consumer_open(default_client(s, naming), "fridge", &options, &worker));
    assert_ok(ncs_subscribe(worker, SAMPLE, record_event, worked, NULL));
    assert_ok(ncs_consumer_ready(worker));
    ncs_supplier *supplier = open_supplier(default_client(s, naming), "fridge", NULL, told);
    ncs_client *late = default_client(s, naming);

    relay_forget(to_naming);
    relay_forget(to_service);
    int64_t start = now_ms();
    publish_samples(supplier, 1, 100);
    /* Within its timeout, although it asks on a dead connection first. */
    open_supplier(late, "fridge", NULL, NULL);
    WAIT_UNTIL(recorder_count(seen) == 100 && recorder_count(worked) == 100);
    assert_in_range(now_ms() - start, 0, 12000);
    assert_samples(seen, 1, 100);
    assert_samples(worked, 1, 100);
    assert_int_equal(recorder_lines(seen, "loss"), 0);
    process_await_err(s->service, "registered with naming");
}

static void a_consumer_returns_before_a_short_client_timeout_ends_its_place(site *s) {
    site_start_naming(s, NULL);
    const char *front = site_reserve_endpoint(s);
    site_start_service(s, ARGS("--advertise", front, "--client-timeout", "5s"));
    relay *link = relay_start(s, front, s->service_endpoint);
    recorder *seen = recorder_new(s);
    open_listener(default_client(s, s->naming_endpoint), "fridge", NULL, seen);
    relay_forget(link);
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, 3);
    WAIT_UNTIL(recorder_count(seen) == 3 || recorder_lines(seen, "loss"));
    assert_samples(seen, 1, 3);
}

static void a_frozen_service_keeps_its_connections(site *s) {
    site_start_naming(s, NULL);
    relay *link = relay_start_with_service(s, "1h");
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    open_listener(client, "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    process_freeze(s->service);
    WAIT_UNTIL(relay_admitted(link) == 2);
    process_thaw(s->service);
    WAIT_UNTIL(relay_connections(link) == 1);
    send_samples(supplier, 1, 3);
    WAIT_UNTIL(recorder_count(seen) == 3);
    assert_int_equal(recorder_lines(seen, ""), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(small_events_pass_a_large_one_in_both_directions),
        SITE_TEST(progress_alone_keeps_every_timeout_from_running_out),
        SITE_TEST(everyone_returns_from_a_half_open_connection_and_loses_nothing),
        SITE_TEST(a_consumer_returns_before_a_short_client_timeout_ends_its_place),
        SITE_TEST(a_frozen_service_keeps_its_connections),
    };
    return RUN_TESTS(tests);
}
