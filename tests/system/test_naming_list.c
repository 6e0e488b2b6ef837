/* Several naming daemons: services register with each, and clients use whichever answers. */
#include <stdlib.h>

#include "tests/system/cli.h"
#include "tests/system/http.h"
#include "tests/system/keys.h"
#include "tests/system/stream.h"

typedef struct pair {
    const char *endpoints[2];
    process *daemons[2];
} pair;

static pair reserve_pair(site *s) {
    pair both = {.endpoints = {s->naming_endpoint, site_reserve_endpoint(s)}};
    site_list_naming(s, both.endpoints[0], both.endpoints[1]);
    return both;
}

static void start_one(site *s, pair *both, size_t which) {
    both->daemons[which] = site_start_naming_at(s, both->endpoints[which], s->cdb, NULL);
}

static void await_service(site *s, const pair *both, size_t which) {
    process_await_err(both->daemons[which], site_format(s, "is at %s", s->service_endpoint));
}

static pair start_pair(site *s) {
    pair both = reserve_pair(s);
    for (size_t i = 0; i < 2; i++) start_one(s, &both, i);
    site_start_service(s, NULL);
    for (size_t i = 0; i < 2; i++) await_service(s, &both, i);
    return both;
}

static void pass_one_event(site *s, ncs_client *client, const char *channel) {
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, channel, NULL, seen);
    send_samples(open_supplier(client, channel, NULL, NULL), 1, 1);
    drain_consumer(consumer);
    assert_samples(seen, 1, 1);
}

/* The service's restart makes every client need naming, while only one daemon can answer. */
static void lose_one_under_traffic(site *s, size_t which, void (*strike)(process *)) {
    pair both = start_pair(s);
    recorder *seen = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "fridge", NULL, seen);
    stream *flow = stream_start(s, supplier);
    stream_advance(flow, 200);
    strike(both.daemons[which]);
    pass_one_event(s, client, "opened_later");
    pass_one_event(s, site_client(s, NULL), "by_a_new_client");
    stream_advance(flow, 200);
    int64_t last = stream_finish(flow);
    drain_consumer(consumer);
    assert_int_equal(recorder_lines(seen, ""), 0);

    site_restart_service(s);
    send_samples(supplier, last + 1, last + 10);
    WAIT_UNTIL(recorder_count(seen) >= (size_t)last + 10);
    assert_samples(seen, 1, last + 10);
    process_kill(both.daemons[which]);
}

static void the_first_may_be_killed_under_traffic(site *s) {
    lose_one_under_traffic(s, 0, process_kill);
}

static void the_first_may_freeze_under_traffic(site *s) {
    lose_one_under_traffic(s, 0, process_freeze);
}

static void the_second_may_freeze_under_traffic(site *s) {
    lose_one_under_traffic(s, 1, process_freeze);
}

/* A wait for it in each call would add up to more than a test's patience. */
static void a_frozen_one_is_not_waited_for_again(site *s) {
    pair both = start_pair(s);
    open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    process_freeze(both.daemons[0]);
    int calls = 0;
    WAIT_UNTIL(site_info(s, "fridge") && ++calls == 120);

    process_thaw(both.daemons[0]);
    process_kill(both.daemons[1]);
    /* After a long freeze the service has to register again. */
    WAIT_UNTIL(process_run(s, NULL, ARGS("ncs", "info", "fridge")).status == 0);
}

/* The pause is how slow it is. */
static ncs_status thaw_later(void *daemon) {
    pause_ms(900);
    kill(process_pid(daemon), SIGCONT);
    return NCS_OK;
}

static void a_slow_one_is_used_when_it_is_all_there_is(site *s) {
    pair both = start_pair(s);
    ncs_client_options patient = recorder_client_options(recorder_new(s));
    patient.timeout_ms = PATIENCE_MS;
    ncs_client *client = site_client(s, &patient);
    process_kill(both.daemons[0]);
    process_freeze(both.daemons[1]);
    task *thaw = task_start(s, thaw_later, both.daemons[1]);
    pass_one_event(s, client, "fridge");
    task_expect(thaw, NCS_OK);
}

static ncs_status open_fridge(ncs_client *client) {
    ncs_supplier *supplier = NULL;
    return ncs_supplier_open(client, "fridge", NULL, &supplier);
}

static ncs_status list_fridge(ncs_client *client) {
    char *text = NULL;
    ncs_status status = ncs_admin_channels(client, &text);
    bool listed = text && strstr(text, "fridge");
    ncs_free(text);
    assert_true(status || listed);
    return status;
}

/* A daemon is passed over after 600 ms of silence, so only a slower attempt may fail. */
static bool hears_both(site *s, ncs_status (*attempt)(ncs_client *)) {
    int64_t began = now_ms();
    ncs_status status = attempt(site_client(s, NULL));
    if (now_ms() - began < 600) assert_ok(status);
    return !status;
}

static void one_that_knows_nothing_does_not_hide_one_that_does(site *s) {
    pair both = reserve_pair(s);
    for (size_t i = 0; i < 2; i++) start_one(s, &both, i);
    site_write(s, "cdb/services.yaml", "Default: default\n");
    keys_reload(both.daemons[0]);
    s->naming_endpoint = both.endpoints[1];
    site_start_service(s, NULL);
    for (size_t i = 0; i < 2; i++) {
        site_list_naming(s, both.endpoints[i], both.endpoints[1 - i]);
        WAIT_UNTIL(hears_both(s, open_fridge));
        WAIT_UNTIL(hears_both(s, list_fridge));
    }
    assert_refused(s, 1, "\"default\" is not running", "ls", "--naming", both.endpoints[0]);
}

static void a_service_is_ready_with_one_and_registers_with_a_latecomer(site *s) {
    pair both = reserve_pair(s);
    start_one(s, &both, 1);
    site_start_service(s, NULL);
    open_supplier(site_client(s, NULL), "early", NULL, NULL);
    start_one(s, &both, 0);
    await_service(s, &both, 0);
    open_supplier(site_client(s, NULL), "late", NULL, NULL);
    WAIT_UNTIL(json_array_size(site_names(s)) == 4);
    process_kill(both.daemons[1]);
    WAIT_UNTIL(json_array_size(site_names(s)) == 4);
}

static void a_namesake_at_one_daemon_does_not_end_a_service(site *s) {
    pair both = start_pair(s);
    process *first = s->service;
    process_kill(both.daemons[1]);
    process_await_err(first, "no naming daemon");
    process_freeze(first);
    /* Or the first's registration there would lapse while the others start. */
    process_freeze(both.daemons[0]);
    start_one(s, &both, 1);
    s->naming_endpoint = both.endpoints[1];
    s->data = site_format(s, "%s/elsewhere", s->folder);
    const char *endpoint = s->service_endpoint;
    site_start_service(s, NULL);
    process_thaw(first);
    process_thaw(both.daemons[0]);
    process_await_err(first, "gives the name to another");

    assert_int_equal(process_stop(s->service), 0);
    process_await_err(both.daemons[1], site_format(s, "is at %s", endpoint));
}

static void the_error_names_every_daemon(site *s) {
    pair both = reserve_pair(s);
    start_one(s, &both, 1);
    process_freeze(both.daemons[1]);
    ncs_client_options options = {.size = sizeof options, .timeout_ms = 300};
    assert_fails(ncs_client_open(NULL, &options, site_client_slot(s)), NCS_UNREACHABLE,
                 site_format(s, "at %s: no answer within 300ms", both.endpoints[1]));
    assert_contains(ncs_last_error(), both.endpoints[0]);
    process_kill(both.daemons[1]);
    for (size_t i = 0; i < 2; i++)
        assert_refused(s, 1, site_format(s, "%s: nothing answers", both.endpoints[i]), "ls");
}

static void a_list_reads_as_people_type_it(site *s) {
    site_start(s);
    const char *live = s->naming_endpoint, *dead = site_reserve_endpoint(s);
    run_ncs(s, 0, "ls", "--naming", site_format(s, " %s ,\t%s, %s,\r\n", dead, live, live));
    assert_refused(s, 2, "bad endpoint \"here\"", "ls", "--naming",
                   site_format(s, "%s,here", live));
    assert_refused(s, 2, "put commas", "ls", "--naming", site_format(s, "%s %s", live, dead));
    assert_refused(s, 2, "bad endpoint", "ls", "--naming", " , ");
    assert_refused(s, 2, "inside one program", "ls", "--naming", site_format(s, "%s,local:", live));
    assert_refused(s, 2, "longer than", "ls", "--naming", site_format(s, "ipc://%0300d", 0));

    const char *list = live;
    for (int i = 1; i < 8; i++) list = site_format(s, "%s,%s", site_reserve_endpoint(s), list);
    run_ncs(s, 0, "ls", "--naming", list);
    s->naming_endpoint = site_format(s, "%s,%s", list, dead);
    assert_refused(s, 2, "at most 8", "ls", "--naming", s->naming_endpoint);
    process *service = site_launch_service(s, site_reserve_endpoint(s), ARGS("--name", "other"));
    assert_int_equal(process_wait(service), 2);
    assert_contains(process_err(service), "at most 8");
}

static void one_with_the_wrong_key_is_only_an_outage(site *s) {
    GRANT(s, "user", "Publish: c, Subscribe: c");
    pair both = reserve_pair(s);
    const char *const keys[] = {"other", "naming"};
    for (size_t i = 0; i < 2; i++)
        site_start_naming_at(s, both.endpoints[i], s->cdb,
                             ARGS("--key", key_secret_file(s, keys[i])));
    process_await_err(site_start_service(s, ARGS(KEY_FLAGS(s, "service"))), "wrong server key");
    recorder *log = recorder_new(s);
    pass_one_event(s, keys_client(s, "user", log), "c");
    WAIT_UNTIL(recorder_lines(log, "wrong server key") == 1);
    assert_contains(recorder_line(log, "wrong server key"), both.endpoints[0]);
    assert_refused(s, 1, "denies access", "ls", KEY_FLAGS(s, "stranger"));
}

static bool page_has(site *s, process *browser, const char *path, long status, const char *text) {
    http_answer answer = http_get(s, http_url(s, browser, path));
    return answer.status == status && strstr(answer.body, text);
}

static void the_site_is_healthy_while_one_answers_and_shows_the_other(site *s) {
    pair both = start_pair(s);
    process *browser = site_start_browser(s, NULL);
    process_kill(both.daemons[0]);
    for (size_t i = 0; i < 2; i++) {
        const char *line =
            site_format(s, "ncs_naming_daemon_up{endpoint=\"%s\"} %zu\n", both.endpoints[i], i);
        WAIT_UNTIL(page_has(s, browser, "metrics", 200, line));
    }
    assert_true(page_has(s, browser, "healthz", 200, "ok"));
    assert_contains(run_ncs(s, 0, "top", "--once").out,
                    site_format(s, "Naming at %s is down", both.endpoints[0]));
    process_kill(both.daemons[1]);
    for (size_t i = 0; i < 2; i++)
        WAIT_UNTIL(page_has(s, browser, "healthz", 503, both.endpoints[i]));
}

static void ncs_up_listens_on_the_first_and_registers_with_all(site *s) {
    pair both = reserve_pair(s);
    start_one(s, &both, 1);
    process *up = once_ready(process_start(s, ARGS("ncs", "up", "--no-browser")));
    process_await_err(both.daemons[1], "service \"default\" is at");
    process_await_err(up, "service \"default\" is at");
    for (size_t i = 0; i < 2; i++)
        run_ncs(s, 0, "pub", "c", "Tick", "{}", "--naming", both.endpoints[i]);
    assert_null(strstr(process_err(up), "export NCS_NAMING"));
    assert_int_equal(process_stop(up), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_first_may_be_killed_under_traffic),
        SITE_TEST(the_first_may_freeze_under_traffic),
        SITE_TEST(the_second_may_freeze_under_traffic),
        SITE_TEST(a_frozen_one_is_not_waited_for_again),
        SITE_TEST(a_slow_one_is_used_when_it_is_all_there_is),
        SITE_TEST(one_that_knows_nothing_does_not_hide_one_that_does),
        SITE_TEST(a_service_is_ready_with_one_and_registers_with_a_latecomer),
        SITE_TEST(a_namesake_at_one_daemon_does_not_end_a_service),
        SITE_TEST(the_error_names_every_daemon),
        SITE_TEST(a_list_reads_as_people_type_it),
        SITE_TEST(one_with_the_wrong_key_is_only_an_outage),
        SITE_TEST(the_site_is_healthy_while_one_answers_and_shows_the_other),
        SITE_TEST(ncs_up_listens_on_the_first_and_registers_with_all),
    };
    return RUN_TESTS(tests);
}
