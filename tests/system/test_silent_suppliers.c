/* A consumer's `on_supplier`, and the trouble `silent`, with real daemons. */
#include <pthread.h>
#include <stdio.h>

#include <ncs/binding.h>

#include "tests/system/cli.h"
#include "tests/system/cluster.h"
#include "tests/system/persistence.h"
#include "tests/system/relay.h"

/* It writes down each notice, with the count of those present, and each event. */
typedef struct watchdog {
    site *site;
    ncs_consumer *consumer;
    pthread_mutex_t lock;
    char text[4096], id[33], message[1024];
    uint32_t pid;
} watchdog;

static void on_supplier(const ncs_supplier_notice *notice, void *user) {
    watchdog *self = user;
    pthread_mutex_lock(&self->lock);
    size_t used = strlen(self->text);
    snprintf(self->text + used, sizeof self->text - used, "%s:%s%s%s=%d ",
             ncs_supplier_change_name(notice->kind), notice->supplier ? notice->supplier : "-",
             notice->type ? "/" : "", notice->type ? notice->type : "", (int)notice->present);
    snprintf(self->id, sizeof self->id, "%s", notice->id ? notice->id : "");
    snprintf(self->message, sizeof self->message, "%s", notice->message);
    self->pid = notice->pid;
    pthread_mutex_unlock(&self->lock);
}

static void on_event(const ncs_event *event, void *user) {
    (void)event;
    watchdog *self = user;
    pthread_mutex_lock(&self->lock);
    size_t used = strlen(self->text);
    snprintf(self->text + used, sizeof self->text - used, "event ");
    pthread_mutex_unlock(&self->lock);
}

static watchdog *open_watchdog(site *s, ncs_consumer_options options, bool subscribes) {
    watchdog *self = site_alloc(s, sizeof *self);
    self->site = s;
    pthread_mutex_init(&self->lock, NULL);
    options.size = sizeof options;
    options.on_supplier = on_supplier;
    options.user = self;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "fridge", &options, &self->consumer));
    if (subscribes) assert_ok(ncs_subscribe(self->consumer, SAMPLE, on_event, self, NULL));
    assert_ok(ncs_consumer_ready(self->consumer));
    return self;
}

static const char *told(watchdog *self) {
    pthread_mutex_lock(&self->lock);
    const char *text = site_format(self->site, "%s", self->text);
    pthread_mutex_unlock(&self->lock);
    return text;
}

/* Waits for that much text, which must be all since the last call. */
static void expect_told(watchdog *self, const char *text) {
    for (int64_t end = now_ms() + PATIENCE_MS; strlen(told(self)) < strlen(text) && now_ms() < end;)
        pause_ms(10);
    assert_string_equal(told(self), text);
    pthread_mutex_lock(&self->lock);
    memmove(self->text, self->text + strlen(text), strlen(self->text + strlen(text)) + 1);
    pthread_mutex_unlock(&self->lock);
}

/* A supplier in a process of its own, which has published one event. */
static process *start_supplier(site *s, const char *name) {
    process *made =
        process_start(s, ARGS("ncs", "pub", "fridge", "probe.Sample", PROBE_PROTO, "--as", name));
    process_write(made, "{}\n");
    json_t *info = NULL;
    WAIT_UNTIL((info = site_supplier_info(s, "fridge", name)) && report_integer(info, "published"));
    return made;
}

static void start_with_grace(site *s, const char *yaml) {
    site_configure(s, "fridge", yaml);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "3s"));
}

static void a_slow_consumer_is_told_in_order_with_the_events(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    watchdog *dog = open_watchdog(s, (ncs_consumer_options){0}, true);
    expect_told(dog, "present:-=0 ");
    assert_ok(ncs_consumer_suspend(dog->consumer));
    ncs_supplier *supplier = open_supplier(client, "fridge", "a", NULL);
    send_samples(supplier, 1, 2);
    assert_ok(ncs_supplier_close(&supplier));
    assert_ok(ncs_consumer_resume(dog->consumer));
    drain_consumer(dog->consumer);
    assert_string_equal(told(dog), "joined:a=1 event event closed:a=0 ");
    assert_int_equal(strlen(dog->id), 32);
}

static void a_polled_consumer_is_told_inside_its_calls(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *a = open_supplier(client, "fridge", "a", NULL);
    open_supplier(client, "fridge", "b", NULL);
    watchdog *dog = open_watchdog(s, (ncs_consumer_options){.polled = true}, false);
    const ncs_event *event = NULL;
    WAIT_UNTIL(ncs_receive(dog->consumer, 10, &event) == NCS_TIMEOUT && strstr(told(dog), ":b"));
    expect_told(dog, "present:a=2 present:b=2 ");
    assert_ok(ncs_supplier_close(&a));
    ncs_bundle *bundle = NULL;
    WAIT_UNTIL(ncs_bundle_take(dog->consumer, 10, &bundle) == NCS_TIMEOUT && *told(dog));
    expect_told(dog, "closed:a=1 ");
}

static void count_close(const ncs_supplier_notice *notice, void *closed) {
    *(_Atomic int *)closed += notice->kind == NCS_SUPPLIER_CLOSED;
}

static void notices_go_on_beyond_the_first_window(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    _Atomic int *closed = site_alloc(s, sizeof *closed);
    ncs_consumer_options options = {sizeof options, .on_supplier = count_close,
                                    .user = (void *)closed};
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(client, "fridge", &options, &consumer));
    assert_ok(ncs_consumer_ready(consumer));
    for (int i = 0; i < 400; i++) {
        ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
        assert_ok(ncs_supplier_close(&supplier));
    }
    WAIT_UNTIL(*closed == 400);

    options.group = "farm";
    assert_fails(ncs_consumer_open(client, "fridge", &options, &consumer), NCS_INVALID,
                 "takes no `on_supplier`");
}

static void a_killed_supplier_is_lost_long_before_its_place_lapses(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace", "1h"));
    watchdog *dog = open_watchdog(s, (ncs_consumer_options){0}, true);
    process *a = start_supplier(s, "a");
    pid_t pid = process_pid(a);
    process_kill(a);
    expect_told(dog, "present:-=0 joined:a=1 event lost:a=0 ");
    assert_int_equal(dog->pid, pid);
    assert_contains(dog->message, "supplier \"a\" (");
}

/* The one that is killed shows when a verdict on the other would have come. */
static void broken_connections_are_no_alarm(site *s) {
    site_start_naming(s, NULL);
    relay *link = relay_start_with_service(s, "10s");
    watchdog *dog = open_watchdog(s, (ncs_consumer_options){0}, false);
    start_supplier(s, "a");
    process *b = start_supplier(s, "b");
    expect_told(dog, "present:-=0 joined:a=1 joined:b=2 ");
    relay_cut(link, RELAY_PASS);
    site_await_clients(s, "fridge", 2, 1);
    process_kill(b);
    expect_told(dog, "lost:b=1 ");
}

static void a_restart_tells_only_of_the_supplier_that_died_meanwhile(site *s) {
    start_with_grace(s, "{}");
    watchdog *dog = open_watchdog(s, (ncs_consumer_options){0}, false);
    process *a = start_supplier(s, "a"), *b = start_supplier(s, "b");
    expect_told(dog, "present:-=0 joined:a=1 joined:b=2 ");
    process_kill(s->service);
    process_kill(b);
    site_restart_service(s);
    expect_told(dog, "lost:b=1 ");
    process_close_input(a);
    expect_told(dog, "closed:a=0 ");
}

static void a_fail_over_tells_only_of_the_supplier_that_died_with_it(site *s) {
    static const char *const flags[] = {"--grace", "3s", NULL};
    site_configure(s, "dome", "ExpectedInterval: 200ms");
    cluster *c = cluster_new(s, site_start_etcd(s), flags);
    cluster_start(c);
    watchdog *dog = open_watchdog(s, (ncs_consumer_options){0}, false);
    process *a = start_supplier(s, "a"), *b = start_supplier(s, "b");
    expect_told(dog, "present:-=0 joined:a=1 joined:b=2 ");
    process_kill(c->instances[cluster_active(c)]);
    process_kill(b);
    expect_told(dog, "lost:b=1 ");
    process_close_input(a);
    expect_told(dog, "closed:a=0 ");
    WAIT_UNTIL(report_length(site_info(s, "dome"), "silent") == 1);
}

static void a_close_that_waits_for_stored_events_outlasts_a_crash(site *s) {
    start_with_grace(s, PERSISTENT_EVENTS);
    ncs_supplier *a = open_supplier(site_client(s, NULL), "fridge", "a", NULL);
    watchdog *dog = open_watchdog(s, (ncs_consumer_options){.durable = "dog"}, true);
    assert_ok(ncs_consumer_suspend(dog->consumer));
    send_samples(a, 1, 2);
    assert_ok(ncs_supplier_close(&a));
    open_supplier(site_client(s, NULL), "fridge", "b", NULL);
    expect_told(dog, "present:a=1 joined:b=2 ");
    site_restart_service(s);
    assert_ok(ncs_consumer_resume(dog->consumer));
    expect_told(dog, "event event closed:a=1 ");
}

static void a_quiet_supplier_is_silent_until_it_resumes(site *s) {
    site_configure(s, "fridge", "Events:\n  Sample: {ExpectedInterval: 200ms}\n");
    site_start(s);
    ncs_supplier *a = open_supplier(site_client(s, NULL), "fridge", "a", NULL);
    send_samples(a, 1, 1);
    watchdog *dog = open_watchdog(s, (ncs_consumer_options){0}, true);
    expect_told(dog, "present:a=1 silent:a/probe.Sample=1 ");
    assert_contains(dog->message, "its ExpectedInterval is 200ms");
    const json_t *silent = json_array_get(json_object_get(site_info(s, "fridge"), "silent"), 0);
    assert_string_equal(report_text(silent, "supplier"), "a");
    assert_string_equal(report_text(silent, "type"), "probe.Sample");
    if (!s->local) {
        assert_contains(squeezed(s, run_ncs(s, 0, "info", "fridge").out), "ID SILENT HOST");
        const char *page = run_ncs(s, 0, "top", "fridge", "--once").out;
        assert_contains(page, " silent\n");
        assert_contains(page, " probe.Sample ");
    }
    send_samples(a, 2, 2);
    expect_told(dog, "resumed:a/probe.Sample=1 event silent:a/probe.Sample=1 ");
}

static size_t count_silences(site *s) {
    return report_length(site_info(s, "fridge"), "silent");
}

static void a_silence_outlasts_a_restart_and_is_not_told_again(site *s) {
    start_with_grace(s, "ExpectedInterval: 200ms");
    ncs_supplier *a = open_supplier(site_client(s, NULL), "fridge", "a", NULL);
    send_samples(a, 1, 1);
    watchdog *dog = open_watchdog(s, (ncs_consumer_options){0}, false);
    expect_told(dog, "present:a=1 silent:a/probe.Sample=1 ");
    site_restart_service(s);
    site_await_clients(s, "fridge", 1, 1);
    WAIT_UNTIL(count_silences(s) == 1);
    send_samples(a, 2, 2);
    expect_told(dog, "resumed:a/probe.Sample=1 silent:a/probe.Sample=1 ");
}

static void a_channel_to_which_nobody_returns_is_silent_after_a_restart(site *s) {
    start_with_grace(s, "ExpectedInterval: 200ms");
    run_ncs(s, 0, "pub", "fridge", "probe.Sample", "{}", PROBE_PROTO);
    site_restart_service(s);
    WAIT_UNTIL(count_silences(s) == 1);
    const json_t *silent = json_array_get(json_object_get(site_info(s, "fridge"), "silent"), 0);
    assert_true(json_is_null(json_object_get(silent, "supplier")));
}

/* The interval runs out while the service is stopped, and the next event comes only after that. */
static void a_pause_of_the_service_is_no_silence(site *s) {
    start_with_grace(s, "ExpectedInterval: 3s");
    ncs_supplier *a = open_supplier(site_client(s, NULL), "fridge", "a", NULL);
    watchdog *dog = open_watchdog(s, (ncs_consumer_options){0}, true);
    send_samples(a, 1, 1);
    process_freeze(s->service);
    int64_t frozen = now_ms();
    WAIT_UNTIL(now_ms() > frozen + 4500);
    process_thaw(s->service);
    site_info(s, "fridge");
    send_samples(a, 2, 2);
    expect_told(dog, "present:a=1 event event ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_slow_consumer_is_told_in_order_with_the_events),
        EVERY_SITE_TEST(a_polled_consumer_is_told_inside_its_calls),
        EVERY_SITE_TEST(notices_go_on_beyond_the_first_window),
        SITE_TEST(a_killed_supplier_is_lost_long_before_its_place_lapses),
        SITE_TEST(broken_connections_are_no_alarm),
        SITE_TEST(a_restart_tells_only_of_the_supplier_that_died_meanwhile),
        SITE_TEST(a_fail_over_tells_only_of_the_supplier_that_died_with_it),
        SITE_TEST(a_close_that_waits_for_stored_events_outlasts_a_crash),
        EVERY_SITE_TEST(a_quiet_supplier_is_silent_until_it_resumes),
        SITE_TEST(a_silence_outlasts_a_restart_and_is_not_told_again),
        SITE_TEST(a_channel_to_which_nobody_returns_is_silent_after_a_restart),
        SITE_TEST(a_pause_of_the_service_is_no_silence),
    };
    return RUN_TESTS(tests);
}
