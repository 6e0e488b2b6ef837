/* The overview tells the truth about faults: in the page, the JSON API, ncs top and the metrics. */
#include <signal.h>

#include "tests/system/cli.h"
#include "tests/system/cluster.h"
#include "tests/system/http.h"
#include "tests/system/page.h"

#define VERDICT ".heading .badge"
#define SITE_BACKLOG ".trends figure:last-child strong"

static process *browse(site *s) {
    process *server = site_start_browser(s, NULL);
    page_open(s, http_url(s, server, ""));
    return server;
}

static const char *fetch(site *s, process *server, const char *path) {
    return http_get(s, http_url(s, server, path)).body;
}

static bool holds(site *s, const char *condition) {
    return json_is_true(page_run(s, site_format(s, "return %s", condition), NULL));
}

static bool backlog_ends_in_a_gap(site *s) {
    return holds(s, "Number.isNaN(Chart.getChart(document.querySelectorAll('.trends canvas')[1])"
                    "?.data.datasets[0].data.at(-1)?.y)");
}

static void assert_fits_a_phone(site *s) {
    page_resize(s, 320, 700);
    WAIT_UNTIL(holds(s, "document.documentElement.scrollWidth <= 320"));
    json_t *cut = page_run(s,
                           "return [...document.querySelectorAll('.card, .table, td, figcaption')]"
                           ".filter((each) => each.scrollWidth > each.clientWidth + 1)"
                           ".map((each) => each.textContent).join('|')",
                           NULL);
    assert_string_equal(json_string_value(cut), "");
}

static void a_new_site_shows_its_first_event_and_then_each_outage(site *s) {
    site_start(s);
    process *server = browse(s);
    AWAIT_TEXT(s, "#channels code", "ncs pub");
    const char *command = site_format(s, "%s%s", built_program(s, "ncs"),
                                      page_text(s, "#channels code") + strlen("ncs"));
    assert_int_equal(process_run(s, NULL, ARGS("bash", "-c", command)).status, 0);
    AWAIT_TEXT(s, "#channels [data-title=Accepted]", "1");
    WAIT_UNTIL(holds(s, "Chart.getChart(document.querySelector('.trends canvas'))"
                        ".data.datasets[0].data.some((point) => point.y > 0)"));

    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    process_kill(s->naming);
    AWAIT_TEXT(s, "#link", "Naming is down");
    send_samples(supplier, 1, 77);
    AWAIT_TEXT(s, "#channels [data-key=c] [data-title=Accepted]", "77");
    assert_string_equal(page_text(s, "#services .state .badge"), "up");
    assert_contains(fetch(s, server, "metrics"), "\nncs_naming_up 0\n");
    assert_contains(fetch(s, server, "metrics"), "\nncs_service_up{service=\"default\"} 1\n");
    assert_contains(fetch(s, server, "api/channels/c"), "\"accepted\":77");
    assert_int_equal(report_length(site_parse(s, fetch(s, server, "healthz")), "causes"), 1);

    site_restart_naming(s);
    AWAIT_TEXT(s, "#link", "Live");
    process_kill(s->service);
    AWAIT_TEXT(s, "#link", "Service \"default\" is down");
    WAIT_UNTIL(backlog_ends_in_a_gap(s));
    assert_string_equal(page_text(s, SITE_BACKLOG), "–");
    assert_null(strstr(fetch(s, server, "metrics"), "\nncs_service_channels{"));
    assert_quiet_console(s);
}

static void a_frozen_service_is_not_live_in_a_channels_tab(site *s) {
    site_start(s);
    open_supplier(site_client(s, NULL), "c", "sensor", NULL);
    process *server = browse(s);
    page_click(s, "#channels tbody a");
    AWAIT_TEXT(s, "#suppliers", "sensor");
    process_freeze(s->service);
    AWAIT_TEXT(s, "#link", "Stale");
    WAIT_UNTIL(strstr(fetch(s, server, "healthz"), "it gives no answer"));
    WAIT_UNTIL(backlog_ends_in_a_gap(s));
    process_thaw(s->service);
    AWAIT_TEXT(s, "#link", "Live");
    assert_quiet_console(s);
}

static void clients_in_trouble_show_and_durable_ones_may_be_away(site *s) {
    site_configure(s, "full", "MaxQueueLength: 1\n");
    site_configure(s, "log", "EventReliability: Persistent\n");
    site_start(s);
    for (int i = 0; i < 3; i++)
        process_stop(start_sub(s, "log", site_format(s, "--durable=night%d", i)));
    process *worker = start_sub(s, "jobs", "--group=farm", "--as=reducer");
    start_sub(s, "runs", "--group=builders");
    process *server = browse(s);
    AWAIT_TEXT(s, "#consumers", "away");
    assert_string_equal(page_text(s, VERDICT), "all is well");

    ncs_client *client = site_client(s, NULL);
    process_freeze(worker);
    send_samples(open_supplier(client, "jobs", NULL, NULL), 1, 1);
    run_ncs(s, 0, "run", "stop", "runs");
    assert_ok(ncs_consumer_suspend(open_listener(client, "full", "gui", recorder_new(s))));
    publish_samples(open_supplier(client, "full", "camera", NULL), 1, 5);
    site_configure(s, "full", "MaxQueLength: 1\n");
    process_signal(s->service, SIGHUP);
    AWAIT_TEXT(s, "#suppliers", "held back");
    AWAIT_TEXT(s, "#groups", "stopped");
    AWAIT_TEXT(s, "#services", "reload refused");
    AWAIT_TEXT(s, "#workers", "stalled");
    assert_contains(fetch(s, server, "metrics"), "\nncs_worker_trouble{");
    assert_contains(squeezed(s, run_ncs(s, 0, "top", "--once").out), " reducer farm jobs ");
    assert_fits_a_phone(s);

    run_ncs(s, 0, "kick", "jobs", page_text(s, "#workers [data-title=ID]"));
    AWAIT_TEXT(s, "#lost", "reducer");
    page_click(s, "#lost tbody a");
    AWAIT_TEXT(s, "#lost", "kicked");
    AWAIT_TEXT(s, "#groups", "Handled");
    assert_fits_a_phone(s);
    process_kill(worker);
    assert_quiet_console(s);
}

static void clients_that_time_out_stay_listed(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--client-timeout=2s"));
    process *server = browse(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    process *clients[] = {
        process_start(s, ARGS("ncs", "pub", "c", "--events", "--as=sensor")),
        start_sub(s, "c", "--as=viewer"),
        start_sub(s, "jobs", "--group=farm", "--as=reducer"),
    };
    WAIT_UNTIL(report_length(site_info(s, "c"), "suppliers") == 2);
    for (size_t i = 0; i < 3; i++) process_freeze(clients[i]);
    send_samples(supplier, 1, 12);
    AWAIT_TEXT(s, "#lost [data-key^='c consumer']", "timeout12");
    AWAIT_TEXT(s, "#lost [data-key^='c supplier']", "timeoutunknown");
    AWAIT_TEXT(s, "#lost [data-key^='jobs worker']", "reducer");
    assert_string_equal(page_text(s, VERDICT), "needs attention");
    assert_contains(fetch(s, server, "metrics"), "channel=\"c\",trouble=\"lost-client\"} 1\n");
    const char *top = squeezed(s, run_ncs(s, 0, "top", "--once").out);
    assert_contains(top, "\nviewer consumer c ");
    assert_contains(top, " timeout 12\n");
    for (size_t i = 0; i < 3; i++) process_kill(clients[i]);
    assert_quiet_console(s);
}

static void a_frozen_responder_shows_as_stalled(site *s) {
    site_start(s);
    process *responder = start_sub(s, "dome", "Open", "--respond", "--exec=:");
    browse(s);
    page_click(s, "#channels tbody a");
    AWAIT_TEXT(s, "#responders [data-title=Answered]", "0");
    assert_null(strstr(page_text(s, "#responders"), "stalled"));
    process_freeze(responder);
    run_ncs(s, 4, "request", "dome", "Open", "--timeout=2s");
    AWAIT_TEXT(s, "#responders .state .badge", "stalled");
    assert_string_equal(page_text(s, "#requests [data-title='Maybe begun']"), "1");
    process_kill(responder);
    assert_quiet_console(s);
}

/* The long lease keeps the instance active without etcd. */
static void a_standby_shows_and_so_does_its_loss(site *s) {
    static const char *const flags[] = {"--etcd-lease", "1h", NULL};
    etcd_nodes *etcd = etcd_nodes_start(1, NULL);
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, etcd);
    cluster *c = cluster_new(s, etcd, flags);
    cluster_start(c);
    browse(s);
    AWAIT_TEXT(s, "#services", site_format(s, "standby at %s", process_endpoint(c->instances[1])));
    process_kill(c->instances[1]);
    AWAIT_TEXT(s, "#services", "no standby");
    etcd_nodes_kill(etcd, 0);
    AWAIT_TEXT(s, "#services", "standbys unknown");
    assert_null(strstr(page_text(s, "#services"), "no standby"));
    process_kill(c->instances[0]);
    assert_quiet_console(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_new_site_shows_its_first_event_and_then_each_outage),
        SITE_TEST(a_frozen_service_is_not_live_in_a_channels_tab),
        SITE_TEST(clients_in_trouble_show_and_durable_ones_may_be_away),
        SITE_TEST(clients_that_time_out_stay_listed),
        SITE_TEST(a_frozen_responder_shows_as_stalled),
        SITE_TEST(a_standby_shows_and_so_does_its_loss),
    };
    select_tests();
    return cmocka_run_group_tests(tests, page_start, page_stop) != 0;
}
