/* The manual's alert rules, run by promtool on what /metrics gives during real faults. Each scrape
 * stands for ten minutes, which is longer than any rule's `for` or window of increase. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/system/cli.h"
#include "tests/system/cluster.h"
#include "tests/system/http.h"
#include "tests/system/text_file.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PERSISTENT "EventReliability: Persistent\n"
#define RETAINED PERSISTENT "Retention: 1h\n"

enum { MINUTES = 10 };

/* A site, and its scrapes so far. */
typedef struct scraped_site {
    site *site;
    ncs_client *client;
    process *browser;
    cluster *cluster; /* NULL without etcd */
    const char *scrapes[16];
    size_t count;
    const char *awaited, *latest; /* the last sign and the last answer, for a failure's report */
} scraped_site;

typedef struct fault {
    const char *alert;
    const char *channel; /* "" for a daemon's fault */
    void (*cause)(scraped_site *self, const char *channel);
    const char *sign;     /* a pattern for the line of /metrics that shows it */
    const char *settings; /* of the channel, or NULL */
} fault;

/* Scrapes */

static bool report_scrape(void *object) {
    const scraped_site *self = object;
    fprintf(stderr, "--- the last scrape, after a wait for %s\n%s", self->awaited, self->latest);
    return true;
}

static scraped_site *watch_site(site *s) {
    scraped_site *self = site_alloc(s, sizeof *self);
    *self = (scraped_site){.site = s, .awaited = "", .latest = ""};
    self->client = site_client(s, NULL);
    self->browser = site_start_browser(s, NULL);
    site_defer(s, STAGE_REPORT, report_scrape, self);
    return self;
}

static scraped_site *start_site(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--disk", "1M", "--client-timeout", "10min"));
    return watch_site(s);
}

static const char *scrape(scraped_site *self) {
    self->latest = http_get(self->site, http_url(self->site, self->browser, "metrics")).body;
    return self->latest;
}

static bool shows(scraped_site *self, const char *channel, const char *sign) {
    char *rest = site_format(self->site, "%s", scrape(self));
    const char *label = *channel ? site_format(self->site, "channel=\"%s\"", channel) : "";
    for (char *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, label) && !fnmatch(sign, line, 0)) return true;
    return false;
}

static void await_sign(scraped_site *self, const char *channel, const char *sign) {
    self->awaited = sign;
    WAIT_UNTIL(shows(self, channel, sign));
}

/* The scrapes as promtool's input_series. */
static json_t *input_series(scraped_site *self) {
    site *s = self->site;
    json_t *by_name = site_parse(s, "{}"), *list = json_array(), *values = NULL;
    for (size_t i = 0; i < self->count; i++) {
        char *rest = site_format(s, "%s", self->scrapes[i]);
        for (char *line; (line = strsep(&rest, "\n")) && *line;) {
            if (*line == '#') continue;
            char *value = strrchr(line, ' ');
            *value++ = '\0';
            if (!json_object_get(by_name, line)) json_object_set_new(by_name, line, json_object());
            json_object_set_new(json_object_get(by_name, line), site_format(s, "%zu", i),
                                json_string(value));
        }
    }
    const char *name = NULL;
    json_object_foreach (by_name, name, values) {
        const char *text = "";
        for (size_t i = 0; i < self->count; i++) {
            const char *value =
                json_string_value(json_object_get(values, site_format(s, "%zu", i)));
            text = value ? site_format(s, "%s %s+0x%d", text, value, MINUTES - 1)
                         : site_format(s, "%s stale _x%d", text, MINUTES - 1);
        }
        json_array_append_new(list, json_pack("{ss ss}", "series", name, "values", text + 1));
    }
    return list;
}

static const char *manual_rules(site *s) {
    return text_file_block(s, "docs/operating/monitoring.md", "yaml");
}

/* Adds a scrape. While it stands, the alerts of these faults must fire, and no others. */
static void assert_alerts(scraped_site *self, const fault *faults, size_t count) {
    site *s = self->site;
    require(self->count < COUNT(self->scrapes));
    self->scrapes[self->count++] = scrape(self);

    json_t *expected = json_array();
    for (const fault *f = faults; count--; f++) {
        const char *channel = *f->channel ? site_format(s, ",channel=\"%s\"", f->channel) : "";
        const char *labels = site_format(s, "{alertname=\"%s\"%s}", f->alert, channel);
        json_array_append_new(expected, json_pack("{ss si}", "labels", labels, "value", 1));
    }
    const char *firing = site_format(
        s, "group by (alertname, channel) (last_over_time(ALERTS{alertstate='firing'}[%dm30s]))",
        MINUTES - 1);
    /* JSON is YAML too. */
    json_t *test = json_pack("{s[s] s[{ss so s[{ss ss so}]}]}", "rule_files",
                             site_write(s, "rules.yml", manual_rules(s)), "tests", "interval", "1m",
                             "input_series", input_series(self), "promql_expr_test", "expr", firing,
                             "eval_time", site_format(s, "%zum", self->count * MINUTES - 1),
                             "exp_samples", expected);
    const char *file = site_format(s, "%s/test.yml", s->folder);
    require(json_dump_file(test, file, JSON_INDENT(1)) == 0);
    json_decref(test);
    outcome result = process_run(
        s, NULL, ARGS(built_program(s, "../tests/system/promtool"), "test", "rules", file));
    if (result.status) FAIL("scrape %zu: %s%s", self->count, result.out, result.err);
}

/* Faults of channels */

static void publish(scraped_site *self, const char *channel) {
    send_samples(open_supplier(self->client, channel, NULL, NULL), 1, 1);
}

static void freeze_consumer(scraped_site *self, const char *channel) {
    process_freeze(start_sub(self->site, channel));
    publish(self, channel);
}

static void freeze_worker(scraped_site *self, const char *channel) {
    process_freeze(start_sub(self->site, channel, "--group=farm"));
    publish(self, channel);
}

static void stop_durable_consumer(scraped_site *self, const char *channel) {
    process_stop(start_sub(self->site, channel, "--durable=logger"));
    publish(self, channel);
}

static void stop_last_worker(scraped_site *self, const char *channel) {
    process_stop(start_sub(self->site, channel, "--group=farm"));
    publish(self, channel);
}

static void fail_in_consumer(scraped_site *self, const char *channel) {
    start_sub(self->site, channel, "--durable=logger", "--exec=exit 3");
    publish(self, channel);
}

static void fail_in_worker(scraped_site *self, const char *channel) {
    start_sub(self->site, channel, "--group=farm", "--exec=exit 3");
    publish(self, channel);
}

static void give_up_in_consumer(scraped_site *self, const char *channel) {
    start_sub(self->site, channel, "--durable=logger", "--max-deliveries=1", "--exec=exit 3");
    publish(self, channel);
}

static void overflow_queue(scraped_site *self, const char *channel) {
    recorder *r = recorder_new(self->site);
    assert_ok(ncs_consumer_suspend(open_listener(self->client, channel, NULL, r)));
    send_samples(open_supplier(self->client, channel, NULL, NULL), 1, 2);
}

static void hold_supplier_back(scraped_site *self, const char *channel) {
    recorder *r = recorder_new(self->site);
    assert_ok(ncs_consumer_suspend(open_listener(self->client, channel, NULL, r)));
    publish(self, channel);
    process_start(self->site, ARGS("ncs", "pub", channel, "Sample", "{}", "--wait=10min"));
}

static void freeze_responder(scraped_site *self, const char *channel) {
    process_freeze(start_sub(self->site, channel, "Open", "--respond", "--exec=:"));
    run_ncs(self->site, 4, "request", channel, "Open", "--timeout=500ms");
}

/* The request of freeze_responder has timed out, and its responder still holds it. */
static void leave_responder_frozen(scraped_site *self, const char *channel) {
    await_sign(self, channel, "ncs_responder_pending_requests* 1");
}

static void retain(scraped_site *self, const char *channel, size_t size) {
    assert_ok(publish_sample(open_supplier(self->client, channel, NULL, NULL), 0, 1, size));
}

static void fill_channel(scraped_site *self, const char *channel) {
    retain(self, channel, 720000);
}

/* One channel alone may not take enough of the budget for its alert. */
static void fill_disk(scraped_site *self, const char *channel) {
    (void)channel;
    await_sign(self, "filling", "ncs_channel_accepted_events_total* 1");
    retain(self, "archive", 165000);
}

static void refuse_reload(scraped_site *self, const char *channel) {
    (void)channel;
    site_configure(self->site, "misspelt", "MaxQueLength: 1\n");
    run_ncs(self->site, 1, "reload");
}

/* The alerts of the first few come from counters, and end by themselves. */
enum { PASSING_FAULTS = 2 };

static const fault faults[] = {
    {"NcsEventsDiscarded", "lossy", overflow_queue, "ncs_channel_discarded_events_total* 1",
     "MaxEventsPerConsumer: 1"},
    {"NcsRequestUnanswered", "dome", freeze_responder, "*maybe_begun\"} 1", NULL},
    {"NcsResponderStalled", "dome", leave_responder_frozen, "ncs_responder_trouble*stalled*", NULL},
    {"NcsConsumerStalled", "frozen", freeze_consumer, "ncs_consumer_trouble*stalled*", NULL},
    {"NcsConsumerAway", "left", stop_durable_consumer, "ncs_consumer_trouble*disconnected*",
     PERSISTENT},
    {"NcsGroupStalled", "stuck", freeze_worker, "ncs_group_trouble*stalled*", NULL},
    {"NcsGroupStalled", "deserted", stop_last_worker, "ncs_group_trouble*disconnected*",
     PERSISTENT},
    {"NcsFailing", "failing", fail_in_consumer, "ncs_consumer_trouble*trouble=\"failing*",
     PERSISTENT},
    {"NcsFailing", "failing-jobs", fail_in_worker, "ncs_group_trouble*trouble=\"failing*",
     "Groups: {farm: {MaxDeliveries: 0}}"},
    {"NcsDeadLetters", "dead", give_up_in_consumer, "ncs_consumer_dead_letters* 1", PERSISTENT},
    {"NcsDeadLetters", "dead-jobs", fail_in_worker, "ncs_group_dead_letters* 1",
     "Groups: {farm: {MaxDeliveries: 1}}"},
    {"NcsSupplierHeldBack", "full", hold_supplier_back, "ncs_supplier_waiting* 1",
     "MaxQueueLength: 1"},
    {"NcsSilent", "quiet", publish, "ncs_silent_since_seconds*", "ExpectedInterval: 100ms"},
    {"NcsChannelFilling", "filling", fill_channel, "ncs_channel_trouble*trouble=\"filling*",
     RETAINED},
    {"NcsDiskBudgetNearlySpent", "", fill_disk, "ncs_service_disk_bytes* [89]?????", NULL},
    {"NcsReloadRefused", "", refuse_reload, "ncs_service_reload_refused* 1", NULL},
};

static void each_fault_fires_its_alert_and_no_other(site *s) {
    site_configure(s, "archive", RETAINED);
    for (size_t i = 0; i < COUNT(faults); i++)
        if (faults[i].settings) site_configure(s, faults[i].channel, faults[i].settings);
    scraped_site *self = start_site(s);
    await_sign(self, "", "ncs_service_up* 1");
    assert_false(shows(self, "", "ncs_service_standbys*"));
    assert_alerts(self, NULL, 0);

    /* The channels are new, so no scrape has their counters at 0. */
    for (size_t i = 0; i < COUNT(faults); i++) faults[i].cause(self, faults[i].channel);
    for (size_t i = 0; i < COUNT(faults); i++) await_sign(self, faults[i].channel, faults[i].sign);
    assert_alerts(self, faults, COUNT(faults));
    assert_contains(run_ncs(s, 0, "info", "dome").out, "stalled");
    assert_contains(run_ncs(s, 0, "top", "--once", "dome").out, "stalled");
    assert_alerts(self, faults + PASSING_FAULTS, COUNT(faults) - PASSING_FAULTS);

    publish(self, "lossy");
    freeze_responder(self, "dome");
    await_sign(self, "lossy", "ncs_channel_discarded_events_total* 2");
    await_sign(self, "dome", "*maybe_begun\"} 2");
    assert_alerts(self, faults, COUNT(faults));
}

/* Faults of daemons, which follow one another */

static void kill_service(scraped_site *self, const char *channel) {
    (void)channel;
    process_kill(self->site->service);
}

/* The service is back before the next scrape, and has by then had fewer events than last time. */
static void crash_service(scraped_site *self, const char *channel) {
    kill_service(self, channel);
    await_sign(self, "", "ncs_service_up* 0");
    site_restart_service(self->site);
    int events = (int)(COUNT(self->scrapes) - self->count);
    send_samples(open_supplier(self->client, channel, NULL, NULL), 1, events);
    await_sign(self, channel,
               site_format(self->site, "ncs_channel_accepted_events_total* %d", events));
}

static void kill_naming(scraped_site *self, const char *channel) {
    (void)channel;
    process_kill(self->site->naming);
}

static void restart_all_but_service(scraped_site *self, const char *channel) {
    kill_service(self, channel);
    site_restart_naming(self->site);
    self->browser = site_start_browser(self->site, NULL);
}

static void start_and_kill_service(scraped_site *self, const char *channel) {
    site_restart_service(self->site);
    await_sign(self, "", "ncs_service_up* 1");
    kill_service(self, channel);
}

static const fault outages[] = {
    {"NcsGap", "c", crash_service, "ncs_channel_gaps_total* 1", NULL},
    {"NcsGap", "c", crash_service, "ncs_channel_gaps_total* 1", NULL},
    {"NcsDaemonDown", "", kill_naming, "ncs_naming_up 0", NULL},
    {"NcsServiceMissing", "", restart_all_but_service, "ncs_naming_up 1", NULL},
    {"NcsDaemonDown", "", start_and_kill_service, "ncs_service_up* 0", NULL},
};

static void each_outage_fires_its_alert_and_no_other(site *s) {
    scraped_site *self = start_site(s);
    open_listener(self->client, "c", NULL, recorder_new(s));
    await_sign(self, "c", "ncs_channel_gaps_total* 0");
    assert_alerts(self, NULL, 0);
    for (const fault *f = outages; f < outages + COUNT(outages); f++) {
        f->cause(self, f->channel);
        await_sign(self, f->channel, f->sign);
        assert_alerts(self, f, 1);
    }
}

/* Faults of a cluster */

static scraped_site *start_cluster(site *s, etcd_nodes *etcd, const char *const *flags) {
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, etcd);
    cluster *c = cluster_new(s, etcd, flags);
    cluster_start(c);
    scraped_site *self = watch_site(s);
    self->cluster = c;
    await_sign(self, "", "ncs_service_standbys* 1");
    return self;
}

static void kill_standby(scraped_site *self, const char *channel) {
    (void)channel;
    process_kill(self->cluster->instances[1]);
}

static void kill_one_naming_daemon(scraped_site *self, const char *channel) {
    (void)channel;
    process_kill(self->cluster->naming[1]);
}

static const fault lost_redundancy[] = {
    {"NcsNamingDaemonDown", "", kill_one_naming_daemon, "ncs_naming_daemon_up* 0", NULL},
    {"NcsNoStandby", "", kill_standby, "ncs_service_standbys* 0", NULL},
};

static json_t *standbys_in(site *s, const char *overview) {
    const json_t *services = json_object_get(site_parse(s, overview), "services");
    return json_object_get(json_array_get(services, 0), "standbys");
}

static json_t *standbys_in_overview(scraped_site *self) {
    site *s = self->site;
    return standbys_in(s, http_get(s, http_url(s, self->browser, "api/overview")).body);
}

static void assert_standby(scraped_site *self, size_t index) {
    site *s = self->site;
    const char *endpoint = process_endpoint(self->cluster->instances[index]);
    const json_t *expected = site_parse(s, site_format(s, "[\"%s\"]", endpoint));
    WAIT_UNTIL(json_equal(standbys_in_overview(self), expected));
    assert_contains(run_ncs(s, 0, "top", "--once").out,
                    site_format(s, "Service default has 1 standby: %s\n", endpoint));
}

/* The long lease keeps the instance active without etcd, and must not keep a dead standby listed.
 */
static void lost_redundancy_is_shown_and_fires_its_alerts(site *s) {
    static const char *const flags[] = {"--etcd-lease", "1h", NULL};
    scraped_site *self = start_cluster(s, etcd_nodes_start(1, NULL), flags);
    cluster *c = self->cluster;
    assert_standby(self, 1);
    assert_alerts(self, NULL, 0);
    for (size_t i = 0; i < COUNT(lost_redundancy); i++) {
        lost_redundancy[i].cause(self, "");
        await_sign(self, "", lost_redundancy[i].sign);
        assert_alerts(self, lost_redundancy, i + 1);
    }
    assert_contains(run_ncs(s, 0, "top", "--once").out, "Service default has no standby.");
    assert_int_equal(http_get(s, http_url(s, self->browser, "healthz")).status, 200);

    /* A standby that takes over does not count itself. */
    cluster_start_instance(c, 1);
    await_sign(self, "", "ncs_service_standbys* 1");
    assert_int_equal(process_stop(c->instances[0]), 0);
    process_await_err(c->naming[0], site_format(s, "is at %s", process_endpoint(c->instances[1])));
    json_t *standbys = NULL;
    WAIT_UNTIL(
        json_is_array(standbys = standbys_in(s, run_ncs(s, 0, "top", "--once", "--json").out)));
    assert_json(s, standbys, "[]");

    etcd_nodes_kill(c->etcd, 0);
    WAIT_UNTIL(json_is_null(standbys_in_overview(self)));
    assert_false(shows(self, "", "ncs_service_standbys*"));
    assert_contains(run_ncs(s, 0, "top", "--once").out, "cannot tell whether it has a standby");
    process_kill(c->instances[1]);
}

static void publish_beside_another_program(scraped_site *self, const char *channel) {
    (void)channel;
    ncs_supplier *supplier = open_supplier(self->client, "bulk", NULL, NULL);
    for (int i = 0; i < 10; i++) {
        assert_ok(publish_noise(supplier, i));
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
    }
}

static const fault shared_etcd = {"NcsEtcdHistoryGrowing", "", publish_beside_another_program,
                                  "ncs_service_etcd_history_growing* 1", NULL};

static void growing_history_fires_its_alert_and_no_other(site *s) {
    etcd_nodes *etcd = etcd_nodes_start(1, ARGS("--quota-backend-bytes=8000000"));
    site_ask_etcd(s, etcd, "kv/put", "{\"key\": \"Zm9v\"}");
    site_configure(s, "bulk", PERSISTENT);
    scraped_site *self = start_cluster(s, etcd, NULL);
    await_sign(self, "", "ncs_service_etcd_history_growing* 0");
    open_listener(self->client, "bulk", NULL, recorder_new(s));
    shared_etcd.cause(self, shared_etcd.channel);
    await_sign(self, shared_etcd.channel, shared_etcd.sign);
    assert_alerts(self, &shared_etcd, 1);
}

static void a_healthy_site_fires_no_alert(site *s) {
    site_configure(s, "kept", RETAINED "ExpectedInterval: 1h\n");
    site_configure(s, "idle", PERSISTENT);
    scraped_site *self = start_site(s);
    process_stop(start_sub(s, "idle", "--durable=away"));
    process_stop(start_sub(s, "idle", "--group=off-duty"));
    start_sub(s, "idle", "--group=waiting");
    start_sub(s, "kept", "--durable=logger");
    start_sub(s, "kept", "--group=farm");
    start_sub(s, "weather", "--max-rate=0.001");
    start_sub(s, "dome", "Open", "--respond", "--exec=:");
    for (int round = 1; round <= 2; round++) {
        process *passing = start_sub(s, "weather", "--count=1");
        send_samples(open_supplier(self->client, "weather", NULL, NULL), 1, 100);
        assert_int_equal(process_wait(passing), 0);
        run_ncs(s, 0, "request", "dome", "Open");
        run_ncs(s, 0, "reload");
        publish(self, "kept");
        await_sign(self, "kept", site_format(s, "ncs_group_delivered_events_total* %d", round));
        assert_alerts(self, NULL, 0);
    }
}

static bool has_alert(const fault *list, size_t count, const char *alert) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(list[i].alert, alert)) return true;
    return false;
}

static void every_rule_has_a_fault(site *s) {
    for (const char *at = manual_rules(s); (at = strstr(at, "alert: "));) {
        at += strlen("alert: ");
        const char *alert = site_format(s, "%.*s", (int)strcspn(at, "\n"), at);
        if (!has_alert(faults, COUNT(faults), alert) &&
            !has_alert(outages, COUNT(outages), alert) && !has_alert(&shared_etcd, 1, alert) &&
            !has_alert(lost_redundancy, COUNT(lost_redundancy), alert))
            FAIL("no fault here fires %s", alert);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(each_fault_fires_its_alert_and_no_other),
        SITE_TEST(each_outage_fires_its_alert_and_no_other),
        SITE_TEST(lost_redundancy_is_shown_and_fires_its_alerts),
        SITE_TEST(growing_history_fires_its_alert_and_no_other),
        SITE_TEST(a_healthy_site_fires_no_alert),
        SITE_TEST(every_rule_has_a_fault),
    };
    return RUN_TESTS(tests);
}
