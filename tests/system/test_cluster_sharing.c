/* A service on an etcd that another program uses too. */
#include "tests/system/cli.h"
#include "tests/system/cluster.h"

/* The key "/patroni/config", in base64. */
#define FOREIGN_KEY "\"key\": \"L3BhdHJvbmkvY29uZmln\""

static const char *revision_in(const json_t *answer) {
    return report_text(json_object_get(answer, "header"), "revision");
}

static void assert_names_the_cause(const char *text) {
    assert_contains(text, "/patroni/config");
    assert_contains(text, "--auto-compaction-retention");
    assert_contains(text, "--etcd-compact-shared");
}

static bool is_held_back(ncs_supplier *supplier, int64_t *last) {
    if (ncs_flush(supplier, 100)) return strstr(ncs_last_error(), "history grows");
    assert_ok(publish_noise(supplier, ++*last));
    return false;
}

static void history_is_kept_and_suppliers_wait_until_it_is_compacted(site *s) {
    etcd_nodes *etcd = etcd_nodes_start(1, ARGS("--quota-backend-bytes=8000000"));
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, etcd);
    const char *old =
        revision_in(site_ask_etcd(s, etcd, "kv/put", "{" FOREIGN_KEY ", \"value\": \"b2xk\"}"));
    site_ask_etcd(s, etcd, "kv/put", "{" FOREIGN_KEY ", \"value\": \"bmV3\"}");
    site_configure(s, "fridge", "EventReliability: Persistent\n");
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--etcd", etcd->urls));
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);

    int64_t last = 0;
    WAIT_WITHIN(CLUSTER_PATIENCE_MS, is_held_back(supplier, &last));
    assert_names_the_cause(ncs_last_error());
    assert_names_the_cause(run_ncs(s, 0, "top", "--once").out);
    assert_null(json_object_get(site_ask_etcd(s, etcd, "maintenance/status", "{}"), "errors"));
    send_samples(open_supplier(client, "weather", NULL, NULL), 1, 3);

    const json_t *read = site_ask_etcd(s, etcd, "kv/range",
                                       site_format(s, "{" FOREIGN_KEY ", \"revision\": %s}", old));
    assert_string_equal(report_text(json_array_get(json_object_get(read, "kvs"), 0), "value"),
                        "b2xk");

    site_ask_etcd(s, etcd, "kv/compaction",
                  site_format(s, "{\"revision\": %s}", revision_in(read)));
    assert_ok(ncs_flush(supplier, CLUSTER_PATIENCE_MS));
    process_await_err(s->service, "history has been compacted");
    assert_null(strstr(run_ncs(s, 0, "top", "--once").out, "history"));
    drain_consumer(consumer);
    assert_samples(seen, 1, last);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(history_is_kept_and_suppliers_wait_until_it_is_compacted),
    };
    return RUN_TESTS(tests);
}
